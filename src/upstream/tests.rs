//! Pools whose list changes, against providers on loopback.

use std::time::Duration;

use backorder_codec::dubbo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};

use super::*;
use crate::discovery::{Catalog, Entry, Listing};
use crate::framed::{Inbox, Outbox, Received};

const PATIENCE: Duration = Duration::from_secs(60);

/// Serves one connection, and answers each call with its name once it has a permit.
struct Fake {
    entry: Entry,
    permits: Arc<Semaphore>,
    /// Closed when the connection ends.
    calls: mpsc::UnboundedReceiver<dubbo::Request>,
}

async fn fake(name: &'static str, permits: usize) -> Fake {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let entry = Entry::at(listener.local_addr().unwrap().into());
    let permits = Arc::new(Semaphore::new(permits));
    let (seen, calls) = mpsc::unbounded_channel();
    let gate = permits.clone();
    tokio::spawn(async move {
        let (reader, writer) = listener.accept().await.unwrap().0.into_split();
        let mut inbox = Inbox::new(reader, 1 << 20, PATIENCE);
        let outbox = Outbox::default();
        let answer = async {
            while let Ok(Some(Received::Frame(frame))) = inbox.next().await {
                _ = seen.send(dubbo::Request { serialization: dubbo::HESSIAN2, body: frame.body });
                gate.acquire().await.unwrap().forget();
                outbox.push_reply(frame.header.id, &dubbo::Reply::from_json(&json!(name)).unwrap());
            }
        };
        tokio::select! { () = answer => {}, _ = outbox.drain(writer) => {} }
    });
    Fake { entry, permits, calls }
}

fn upstream(more: &str) -> Upstream {
    upstream_of("a.B", more)
}

fn upstream_of(service: &str, more: &str) -> Upstream {
    let yaml = format!("registry: {{zookeeper: ['127.0.0.1:1'], service: {service}, {more}}}");
    Upstream::new("b", &serde_saphyr::from_str(&yaml).unwrap(), 1 << 20)
}

fn list(upstream: &Upstream, fakes: &[&Fake]) {
    list_services(upstream, vec![("a.B", fakes.iter().map(|fake| fake.entry.clone()).collect())]);
}

fn list_services(upstream: &Upstream, services: Vec<(&str, Vec<Entry>)>) {
    let listing = |(name, entries): (&str, _)| {
        (name.to_owned(), Listing { sought: name.into(), entries, ..Listing::default() })
    };
    let registry = upstream.registry().cloned().map(Arc::new);
    let services = services.into_iter().map(listing).collect();
    upstream.take(Ok(Arc::new(Catalog { registry, services, ..Catalog::default() })));
}

async fn call(upstream: &Upstream, service: &str, attachments: Value) -> String {
    let call = dubbo::Request::from_json(service, "m", "", &[], &attachments).unwrap().into();
    match upstream.send(&call, Instant::now() + PATIENCE).await {
        Ok(reply) => {
            let reply = reply.decode(&call, None).unwrap();
            reply.tree.text(reply.value).unwrap().into_owned()
        }
        Err(failure) => failure.to_string(),
    }
}

#[tokio::test]
async fn a_provider_that_leaves_finishes_its_calls_and_is_then_let_go() {
    let upstream = upstream("");
    let mut old = fake("old", 0).await;
    let new = fake("new", 9).await;
    list(&upstream, &[&old]);
    let replace = async {
        old.calls.recv().await.unwrap();
        list(&upstream, &[&new]);
        assert_eq!(call(&upstream, "a.B", json!({})).await, "new");
        old.permits.add_permits(1);
    };
    assert_eq!(tokio::join!(call(&upstream, "a.B", json!({})), replace).0, "old");
    assert_eq!(tokio::time::timeout(PATIENCE / 2, old.calls.recv()).await, Ok(None));
    list(&upstream, &[]);
    let refusal = call(&upstream, "a.B", json!({})).await;
    assert_eq!(refusal, "no dubbo:// provider of a.B: none is registered");
}

#[tokio::test]
async fn tags_route_as_in_dubbo() {
    let upstream = upstream("");
    let plain = fake("plain", 99).await;
    let mut grey = fake("grey", 99).await;
    grey.entry.tag = Some("grey".into());
    list(&upstream, &[&plain, &grey]);
    let tagged = async |attachments| call(&upstream, "a.B", attachments).await;
    for _ in 0..10 {
        assert_eq!(tagged(json!({"dubbo.tag": "grey"})).await, "grey");
        assert_eq!(tagged(json!({"dubbo.tag": "red"})).await, "plain");
        assert_eq!(tagged(json!({})).await, "plain");
    }
    list(&upstream, &[&plain]);
    let forced = tagged(json!({"dubbo.tag": "grey", "dubbo.force.tag": "true"})).await;
    assert!(forced.contains("forces"), "{forced}");
}

#[tokio::test]
async fn only_calls_to_the_service_get_its_group_and_token() {
    let upstream = upstream("group: blue, register: {group: own, protocol: dubbo}");
    let mut b = fake("b", 9).await;
    b.entry.token = "hush".parse().ok();
    list(&upstream, &[&b]);
    for (service, group, sent) in [
        ("a.B", "own", [Some("blue"), Some("hush")]),
        ("a.B", "red", [Some("red"), Some("hush")]),
        ("a.Other", "own", [Some("own"), None]),
    ] {
        call(&upstream, service, json!({"group": group})).await;
        let seen = b.calls.recv().await.unwrap();
        let seen = ["group", "token"].map(|name| seen.attachment(name).unwrap());
        assert_eq!(seen.each_ref().map(Option::as_deref), sent);
    }
}

#[tokio::test]
async fn each_service_and_version_has_its_own_providers_on_shared_connections() {
    let upstream = upstream_of("a.*", "");
    let mut shop = fake("shop", 99).await;
    let bank = fake("bank", 99).await;
    let users = Entry { token: "hush".parse().ok(), ..shop.entry.clone() };
    let stock =
        |fake: &Fake, version: &str| Entry { version: version.into(), ..fake.entry.clone() };
    let grey = Entry { tag: Some("grey".into()), ..bank.entry.clone() };
    let stock = vec![stock(&shop, "1"), stock(&bank, "2")];
    list_services(&upstream, vec![("a.Users", vec![users, grey]), ("a.Stock", stock)]);
    for _ in 0..5 {
        for (service, attachments, answer) in [
            ("a.Users", json!({}), "shop"),
            ("a.Users", json!({"dubbo.tag": "grey"}), "bank"),
            ("a.Stock", json!({"version": "1", "dubbo.tag": "grey"}), "shop"),
            ("a.Stock", json!({"version": "2"}), "bank"),
            ("a.Stock", json!({}), "has version \"1\""),
            ("a.Gone", json!({}), "no dubbo:// provider of a.Gone with group"),
            ("b.Other", json!({}), "the upstream's `service` is a.*"),
        ] {
            let said = call(&upstream, service, attachments).await;
            assert!(said.contains(answer), "{service}: {said}");
        }
    }
    for token in [Some("hush"), None] {
        assert_eq!(shop.calls.recv().await.unwrap().attachment("token").unwrap().as_deref(), token);
    }
}

#[tokio::test]
async fn the_breaker_opens_only_when_no_service_has_a_provider() {
    let upstream = upstream_of("a.*", "");
    let shop = fake("shop", 0).await;
    let call = dubbo::Request::from_json("a.Gone", "m", "", &[], &json!({})).unwrap().into();
    for (users, opens) in [(vec![shop.entry.clone()], false), (vec![], true)] {
        list_services(&upstream, vec![("a.Users", users)]);
        for _ in 0..10 {
            let mut dispatch = Dispatch::default();
            let deadline = Instant::now() + PATIENCE;
            let answer = upstream.send_with(&mut dispatch, &call, SendTicket::default(), deadline);
            let outcome = Outcome::of(&call, &answer.await);
            upstream.observe(&call, &dispatch, &outcome);
        }
        assert_eq!(upstream.breaker.is_open(), opens);
    }
}

#[tokio::test]
async fn following_ends_with_the_upstream() {
    let settings = serde_saphyr::from_str("dns: 127.0.0.1:1").unwrap();
    let upstream = Arc::new(Upstream::new("b", &settings, 1 << 20));
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    for _ in 0..2 {
        upstream.find_providers(([127, 0, 0, 1], 2).into()).await.unwrap();
    }
    assert_eq!(tasks(), 1);
    drop(upstream);
    let ended = async {
        while tasks() > 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(PATIENCE, ended).await.unwrap();
}

#[test]
fn a_triple_call_with_no_version_goes_to_the_only_one_unless_it_may_mean_another() {
    let upstream = upstream_of("a.*", "register: {group: own, protocol: tri}");
    let version_for = |versions: &[&str], headers: &[(&'static str, &str)]| {
        let entry = Entry::at("127.0.0.1:1".parse().unwrap());
        let entries = versions.iter().map(|&it| Entry { version: it.into(), ..entry.clone() });
        list_services(&upstream, vec![("a.B", entries.collect())]);
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let headers = http::HeaderMap::from_iter(headers);
        let pool = &upstream.tracked_http;
        let constraints = pool.constraints_of("/a.B/m", &headers, Instant::now());
        pool.has_healthy_provider(&constraints)
            .then(|| constraints.target.unwrap().version.to_string())
    };
    assert_eq!(version_for(&["2.0.0"], &[]).unwrap(), "2.0.0");
    assert_eq!(version_for(&["2.0.0"], &[("tri-service-version", "*")]).unwrap(), "2.0.0");
    assert_eq!(version_for(&["2.0.0"], &[("tri-service-version", "3.0.0")]), None);
    assert_eq!(version_for(&["2.0.0"], &[("tri-service-group", "own")]), None);
    assert_eq!(version_for(&["2.0.0", "3.0.0"], &[]), None);
    assert_eq!(version_for(&["1.0.0", "2.0.0"], &[]).unwrap(), "");
    assert_eq!(version_for(&["2.0.0"], &[]), None, "1.0.0 is only away");
}
