//! Finding B, and being found.

mod apart;
mod many;
mod rollout;

use std::fs;
use std::sync::Arc;

use serde_json::json;

use crate::support::mock::{EAGER, MockA, MockB, Reaction, route};
use crate::support::namespace::isolated;
use crate::support::registry::Kind;
use crate::support::{Proxy, closed_port, eventually};
use rollout::{Level, play};

#[tokio::test]
async fn zookeeper_by_interface() {
    isolated(play(Kind::ZooKeeper, Level::Interface)).await;
}

#[tokio::test]
async fn zookeeper_by_application() {
    isolated(play(Kind::ZooKeeper, Level::Application)).await;
}

#[tokio::test]
#[ignore = "scripts/test-nacos builds the server and runs it"]
async fn nacos_by_interface() {
    isolated(play(Kind::Nacos, Level::Interface)).await;
}

#[tokio::test]
#[ignore = "scripts/test-nacos builds the server and runs it"]
async fn nacos_by_application() {
    isolated(play(Kind::Nacos, Level::Application)).await;
}

#[tokio::test]
async fn zookeeper_with_many_services() {
    isolated(many::play(Kind::ZooKeeper, "dubbo")).await;
}

#[tokio::test]
#[ignore = "scripts/test-nacos builds the server and runs it"]
async fn nacos_with_many_services() {
    isolated(many::play(Kind::Nacos, "tri")).await;
}

#[tokio::test]
async fn a_name_gives_its_addresses() {
    let b = MockB::start();
    let upstreams = format!("upstreams: {{b: {{dns: 'localhost:{}'}}}}", b.address.port());
    let proxy = Proxy::start(&format!("{upstreams}\nroutes:\n{}", route(EAGER, ""))).await;
    MockA::new(proxy.address).push("A B").await.unwrap();
    proxy.expect_totals("orders", json!({"received": 2, "SUCCESS": 2})).await;
}

#[tokio::test]
async fn a_name_that_leads_to_the_proxy_is_not_followed() {
    let mut proxy = Proxy::start("upstreams: {b: {dns: '127.0.0.1:1'}}").await;
    let own = proxy.address.to_string();
    proxy.restart_with("127.0.0.1:1", &own).await;
    let refusal = MockA::new(proxy.address).push("A").await.unwrap_err();
    assert!(refusal.contains(&format!("{own} is this proxy")), "{refusal}");
}

#[tokio::test]
async fn a_reload_to_a_registry_that_is_away_keeps_the_providers() {
    let b = MockB::start();
    let (_port, away) = closed_port();
    let found = format!("dns: '{}'", b.address);
    let proxy = Proxy::start(&format!("upstreams: {{b: {{{found}}}}}")).await;
    let file = proxy.folder.path().join("backorder.yaml");
    let registry = format!("registry: {{zookeeper: ['{away}'], service: a.B}}");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(&found, &registry)).unwrap();
    proxy.signal("HUP");
    let refused =
        |log: &String| log.contains("nothing was changed: upstream `b`: no provider is known");
    eventually("the refusal", async || proxy.log(), refused).await;
    MockA::new(proxy.address).push("A").await.unwrap();
}

#[tokio::test]
async fn a_resend_goes_to_another_provider() {
    let both = [MockB::start(), MockB::start()];
    let seen = Arc::new(parking_lot::Mutex::new(vec![]));
    for (index, b) in both.iter().enumerate() {
        let seen = seen.clone();
        b.react(move |orders| {
            let mut seen = seen.lock();
            let is_new = seen.iter().all(|(id, _)| *id != orders[0].id);
            seen.push((orders[0].id.clone(), index));
            if is_new && orders[0].id.starts_with("fails") {
                // An error about the call, so that neither provider is left out for its health.
                Reaction::Status(70)
            } else {
                Reaction::Usual
            }
        });
    }
    let addresses = format!("['{}', '{}']", both[0].address, both[1].address);
    let routes = route("mode: subset", "");
    let proxy =
        Proxy::start(&format!("upstreams: {{b: {{addresses: {addresses}}}}}\nroutes:\n{routes}"))
            .await;
    let a = MockA::new(proxy.address);
    let mut sent = 0;
    while !(0..2).all(|b| seen.lock().iter().any(|(_, index)| *index == b)) {
        sent += 1;
        a.push(&format!("warm{sent}")).await.unwrap();
    }
    for number in 0..10 {
        a.push(&format!("fails{number}")).await.unwrap_err();
        a.push(&format!("fine{number}")).await.unwrap();
    }
    proxy.expect_totals("orders", json!({"SUCCESS": sent + 20})).await;
    for number in 0..10 {
        let seen = seen.lock();
        let at: Vec<_> = seen.iter().filter(|it| it.0 == format!("fails{number}")).collect();
        assert!(at.len() == 2 && at[0].1 != at[1].1, "{at:?}");
    }
}
