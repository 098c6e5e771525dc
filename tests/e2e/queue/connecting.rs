//! Reconnecting, TLS, and what an operator sees of the queue.

use serde_json::json;

use super::wire::{Network, Wire};
use super::{ROUTE, expect_state, metric, new_queue, publish, route_from};
use crate::support::broker::{Broker, Kind};
use crate::support::mock::MockB;
use crate::support::{Certificates, Proxy, Webhook, eventually};

async fn expect_alerts(webhook: &Webhook, wanted: &[bool]) {
    let look = async || {
        let alerts = webhook.alerts().into_iter().filter(|alert| alert["type"] == "queue_stopped");
        alerts.map(|alert| alert["firing"] == true).collect::<Vec<_>>()
    };
    eventually("alerts", look, |seen| seen == wanted).await;
}

async fn expect_reason(proxy: &Proxy, words: &str) {
    let look = async || expect_state(proxy, "disconnected").await["reason"].to_string();
    eventually(words, look, |reason| reason.contains(words)).await;
}

#[tokio::test]
async fn a_lost_connection_is_told_of_and_made_again() {
    let queue = new_queue(Kind::Quorum).await;
    let wire = Wire::to(&queue).await;
    let b = MockB::start();
    let webhook = Webhook::start().await;
    let route = wire.put_into(&route_from(&queue, "", "alert_age: 2s"));
    let proxy = Proxy::before(b.address, &(route + &webhook.settings())).await;
    let consuming = async || metric(&proxy, r#"queue_consuming{route="orders"}"#).await;
    expect_state(&proxy, "consuming").await;
    assert_eq!(consuming().await, Some(1));

    wire.set(Network::Cut);
    expect_alerts(&webhook, &[true]).await;
    let text = webhook.alerts()[0]["text"].to_string();
    assert!(text.contains("is not consuming its queue") && text.contains(&queue.name), "{text}");
    assert_eq!(consuming().await, Some(0));
    assert!(proxy.cli("status").ok().await.contains("disconnected"));
    publish(&queue, "A").await;

    wire.set(Network::Well);
    proxy.expect_ledger("A SUCCESS").await;
    expect_alerts(&webhook, &[true, false]).await;
}

#[tokio::test]
async fn a_queue_may_be_missing_at_the_start_and_be_deleted_later() {
    for kind in [Kind::Classic, Kind::Quorum] {
        let queue = new_queue(kind).await;
        queue.delete().await;
        let b = MockB::start();
        let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
        for (count, key) in (1..).zip(["A", "B"]) {
            expect_reason(&proxy, "NOT_FOUND").await;
            queue.declare().await;
            publish(&queue, key).await;
            proxy.expect_totals(ROUTE, json!({"received": count, "SUCCESS": count})).await;
            queue.delete().await;
        }
    }
}

#[tokio::test]
async fn tls_trusts_only_its_authority_and_name() {
    let broker = Broker::shared().await;
    let queue = broker.queue(Kind::Classic).await;
    publish(&queue, "A").await;
    let b = MockB::start();
    let stranger = Certificates::new();
    let at = |certificates: &Certificates| certificates.0.path().display().to_string();
    let (ours, theirs) = (at(&broker.certificates), at(&stranger));
    let tls = format!("tls: {{ca_file: {theirs}/ca.pem, server_name: other.test}}");
    let route = route_from(&queue, &tls, "").replace(&queue.url(), &broker.tls_url());
    let mut proxy = Proxy::before(b.address, &route).await;
    expect_reason(&proxy, "invalid peer certificate").await;
    proxy.restart_with(&theirs, &ours).await;
    expect_reason(&proxy, "not valid for name").await;
    assert_eq!(queue.ready().await, 1);
    let mutual = format!("own.test, cert_file: {ours}/own.pem, key_file: {ours}/own.key");
    proxy.restart_with("other.test", &mutual).await;
    proxy.expect_ledger("A SUCCESS").await;
}

#[tokio::test]
async fn doctor_status_and_the_metrics_show_the_queue() {
    let queue = new_queue(Kind::Classic).await;
    publish(&queue, "A B").await;
    queue.publish(["oops"]).await;
    let b = MockB::start();
    let settings = format!("upstreams: {{b: {{addresses: ['{}']}}}}\nroutes:\n", b.address);
    let mut proxy = Proxy::unstarted(&(settings + &route_from(&queue, "", "")));
    proxy.edit("routes", "routes");
    let said = proxy.cli("doctor backorder.yaml").run().await.1;
    let name = format!("{} at {}", queue.name, queue.url());
    assert!(said.contains(&format!("{name} has 3 messages ready and 0 consumers")), "{said}");

    proxy.restart().await;
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 2, "ERROR": 1})).await;
    let ready = async || metric(&proxy, r#"queue_ready_messages{route="orders"}"#).await;
    eventually("an empty queue", ready, |count| *count == Some(0)).await;
    for (result, count) in [("readable", 2), ("unreadable", 1)] {
        let series = format!(r#"queue_messages_total{{route="orders",result="{result}"}}"#);
        assert_eq!(metric(&proxy, &series).await, Some(count));
    }
    assert_eq!(super::redelivered(&proxy).await, 0, "the doctor takes no message");
    let said = proxy.cli("status").ok().await;
    assert!(said.lines().any(|line| line.contains(&name) && line.ends_with("consuming")), "{said}");
}

#[tokio::test]
async fn a_refused_login_is_explained_and_its_password_is_shown_nowhere() {
    let queue = new_queue(Kind::Classic).await;
    let b = MockB::start();
    let webhook = Webhook::start().await;
    let callback = format!("callback: {{rabbitmq: {{url: '{}', routing_key: out}}}}", queue.url());
    let route = route_from(&queue, "", &format!("alert_age: 1s, {callback}"));
    let route = route.replace("amqp://", "amqp://guest:hunter2@");
    let settings = format!("{route}{}log: {{level: debug}}\n", webhook.settings());
    let mut proxy = Proxy::before(b.address, &settings).await;
    expect_reason(&proxy, "ACCESS_REFUSED").await;
    expect_alerts(&webhook, &[true]).await;
    let (_, doctor, complaint) = proxy.cli("doctor backorder.yaml").run().await;
    assert_eq!(doctor.matches("ACCESS_REFUSED").count(), 2, "{doctor}");
    let mut seen = vec![doctor, complaint, proxy.cli("status").ok().await];
    seen.extend([proxy.get("routes").await.to_string(), json!(webhook.alerts()).to_string()]);
    // A complaint about the file quotes its line.
    for (right, wrong) in [("queue: ", "queu: "), ("routing_key", "key"), ("amqp://", "http://")] {
        proxy.edit(right, wrong);
        let (code, out, error) = proxy.cli("reload").run().await;
        assert_eq!(code, Some(1), "{out}");
        seen.extend([out, error, proxy.cli("check backorder.yaml").run().await.2]);
        proxy.edit(wrong, right);
    }
    seen.push(proxy.log());
    for text in seen {
        assert!(!text.contains("hunter2"), "{text}");
    }
}
