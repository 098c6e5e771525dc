//! `callback: {rabbitmq: …}`.

use lapin::ExchangeKind;
use serde_json::{Value, json};

use super::wire::{Network, Wire};
use super::{ROUTE, metric, new_queue, publish, route_from};
use crate::support::broker::{Broker, Kind, Queue};
use crate::support::mock::{EAGER, Fate, MockA, MockB, route};
use crate::support::{Proxy, eventually};

fn callback(queue: &Queue, exchange: &str) -> String {
    let (url, key) = (queue.url(), &queue.name);
    format!("callback: {{rabbitmq: {{url: '{url}', exchange: '{exchange}', routing_key: {key}}}}}")
}

/// A proxy that owes A the outcome of the item `A`, or has told it.
async fn owing(b: &MockB, callback: &str) -> Proxy {
    let proxy =
        Proxy::before(b.address, &route(EAGER, &format!("answer: accepted, {callback}"))).await;
    MockA::new(proxy.address).push("A").await.unwrap();
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 1})).await;
    proxy
}

async fn tries(proxy: &Proxy, result: &str) -> Option<u64> {
    metric(proxy, &format!(r#"alerts_total{{target="callback of orders",result="{result}"}}"#))
        .await
}

async fn expect_not_told(proxy: &Proxy, why: &str) {
    eventually(why, async || proxy.log(), |log| log.contains(why)).await;
    assert_eq!(tries(proxy, "sent").await, Some(0));
    assert_ne!(proxy.get("routes/orders").await["backlog_bytes"], 0);
}

/// Takes the outcomes from the queue, such as `A SUCCESS`.
async fn fetch_told(queue: &Queue) -> Vec<String> {
    let mut told = Vec::new();
    for message in queue.fetch().await {
        assert_eq!(message.properties.delivery_mode(), &Some(2), "it is persistent");
        assert_eq!(message.properties.content_type(), &Some("application/json".into()));
        let body: Value = serde_json::from_slice(&message.data).unwrap();
        assert_eq!((&body["type"], &body["route"]), (&json!("outcomes"), &json!(ROUTE)));
        let words = |it: &Value| format!("{} {}", it["key"], it["status"]).replace('"', "");
        told.extend(body["items"].as_array().unwrap().iter().map(words));
    }
    told.sort();
    told
}

async fn expect_told(proxy: &Proxy, queue: &Queue, wanted: &[&str]) {
    let backlog = async || proxy.get("routes/orders").await["backlog_bytes"].take();
    eventually("the batches to close", backlog, |bytes| *bytes == 0).await;
    assert_eq!(fetch_told(queue).await, wanted);
}

#[tokio::test]
async fn every_message_of_one_queue_has_its_outcome_in_another() {
    let (queue, outcomes) = (new_queue(Kind::Classic).await, new_queue(Kind::Quorum).await);
    publish(&queue, "done late failed").await;
    let b = MockB::start();
    b.each(|order, seen| match (order.id.as_str(), seen) {
        ("late", 1) => Fate::Unmentioned,
        ("failed", _) => Fate::Failed("no"),
        _ => Fate::Done,
    });
    let proxy = Proxy::before(b.address, &route_from(&queue, "", &callback(&outcomes, ""))).await;
    let mut told = Vec::new();
    let look = async || {
        told.extend(fetch_told(&outcomes).await);
        told.sort();
        told.clone()
    };
    eventually("outcomes", look, |told| *told == ["done SUCCESS", "failed ERROR", "late SUCCESS"])
        .await;
    proxy.act(ROUTE, json!({"action": "discard", "filter": {"key": "failed"}})).await;
    expect_told(&proxy, &outcomes, &["failed DISCARDED"]).await;
}

#[tokio::test]
async fn a_missing_exchange_and_a_returned_message_have_told_nobody() {
    let queue = new_queue(Kind::Classic).await;
    let exchange = format!("to-{}", queue.name);
    let b = MockB::start();
    let mut proxy = owing(&b, &callback(&queue, &exchange)).await;
    expect_not_told(&proxy, "NOT_FOUND").await;
    let name = || exchange.as_str().into();
    let kind = ExchangeKind::Direct;
    let (options, table) = Default::default();
    queue.with_channel(async |it| it.exchange_declare(name(), kind, options, table).await).await;
    expect_not_told(&proxy, "returned the message").await;

    proxy.restart().await;
    let key = || queue.name.as_str().into();
    let (options, table) = Default::default();
    queue.with_channel(async |it| it.queue_bind(key(), name(), key(), options, table).await).await;
    expect_told(&proxy, &queue, &["A SUCCESS"]).await;
}

#[tokio::test]
async fn a_full_queue_has_told_nobody() {
    let limits = [
        ("x-max-length", 1.into()),
        ("x-overflow", lapin::types::AMQPValue::LongString("reject-publish".into())),
    ];
    let queue = Broker::shared().await.queue_with(Kind::Classic, &limits).await;
    queue.publish(["filler"]).await;
    let b = MockB::start();
    let proxy = owing(&b, &callback(&queue, "")).await;
    expect_not_told(&proxy, "refused the message").await;
    let name = queue.name.as_str().into();
    queue.with_channel(async |it| it.queue_purge(name, Default::default()).await).await;
    expect_told(&proxy, &queue, &["A SUCCESS"]).await;
}

#[tokio::test]
async fn a_message_that_the_broker_never_confirmed_is_published_again() {
    let queue = new_queue(Kind::Quorum).await;
    let wire = Wire::to(&queue).await;
    let b = MockB::start();
    let proxy = owing(&b, &wire.put_into(&callback(&queue, ""))).await;
    expect_told(&proxy, &queue, &["A SUCCESS"]).await;
    wire.set(Network::Deaf);
    MockA::new(proxy.address).push("B").await.unwrap();
    eventually("a failed try", async || tries(&proxy, "failed").await, |it| *it > Some(0)).await;
    wire.set(Network::Well);
    expect_told(&proxy, &queue, &["B SUCCESS"]).await;
}

#[tokio::test]
async fn consuming_goes_on_while_the_broker_takes_no_messages() {
    let broker = Broker::start().await;
    let queue = broker.queue(Kind::Classic).await;
    let outcomes = broker.queue(Kind::Classic).await;
    publish(&queue, "A B").await;
    broker.control(&["set_vm_memory_high_watermark", "0"]).await;
    let b = MockB::start();
    let route = route_from(&queue, "batch: {max: 1}, prefetch: 1", &callback(&outcomes, ""));
    let proxy = Proxy::before(b.address, &route).await;
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 2})).await;
    expect_not_told(&proxy, "short of memory or disk").await;

    broker.control(&["set_vm_memory_high_watermark", "0.9"]).await;
    publish(&queue, "C").await;
    proxy.expect_totals(ROUTE, json!({"received": 3, "SUCCESS": 3})).await;
    let backlog = async || proxy.get("routes/orders").await["backlog_bytes"].take();
    eventually("the batches to close", backlog, |bytes| *bytes == 0).await;
    let mut told = fetch_told(&outcomes).await;
    // The broker may have kept the message that it had not confirmed.
    told.dedup();
    assert_eq!(told, ["A SUCCESS", "B SUCCESS", "C SUCCESS"]);
}
