//! A message that cannot be an item is kept as an ERROR, and costs no other.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::{Value, json};

use super::wire::{Network, Wire};
use super::{ROUTE, expect_all_acknowledged, new_queue, publish, route_from};
use crate::support::broker::Kind;
use crate::support::mock::{MockB, orders};
use crate::support::producer::{Compression, Form, Producer};
use crate::support::{Proxy, Webhook, eventually};

/// The ERROR items, with their content.
async fn exported(proxy: &Proxy) -> Vec<Value> {
    let lines = proxy.cli("export --status ERROR").ok().await;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn assert_reasons(items: &[Value], wanted: &[&str]) {
    assert_eq!(items.len(), wanted.len(), "{items:?}");
    for (item, words) in items.iter().zip(wanted) {
        assert_eq!(item["cause"], "unreadable");
        assert!(item["reason"].as_str().unwrap().contains(words), "{words}: {}", item["reason"]);
    }
}

#[tokio::test]
async fn each_is_an_error_that_names_its_cause_and_can_be_exported() {
    let queue = new_queue(Kind::Quorum).await;
    let large = json!({"id": "large", "note": "x".repeat(70_000)});
    publish(&queue, "A").await;
    queue.publish(["<order/>", "", r#"{"id": "x"}, {"id": "y"}"#, &large.to_string()]).await;
    Producer::of(Form::Json)
        .compressed(Compression::Gzip)
        .send(&queue, std::slice::from_ref(&large))
        .await;
    Producer::of(Form::Java).send(&queue, &[json!({"userId": 7, "name": "Ann"})]).await;
    let marked = BasicProperties::default().with_content_encoding("gzip".into());
    queue.publish_with(marked, ["{}"]).await;
    publish(&queue, "B").await;

    let b = MockB::start();
    let webhook = Webhook::start().await;
    let settings =
        format!("{}max_message: 64KiB\n{}", route_from(&queue, "", ""), webhook.settings());
    let mut proxy = Proxy::before(b.address, &settings).await;
    proxy.expect_totals(ROUTE, json!({"received": 9, "SUCCESS": 2, "ERROR": 7})).await;
    eventually("alerts", async || webhook.items().len(), |count| *count > 0).await;
    expect_all_acknowledged(&mut proxy, &queue).await;
    proxy.restart().await;

    let items = exported(&proxy).await;
    let converter = "Jackson2JsonMessageConverter";
    let causes = ["not JSON", "not JSON", "not JSON", "too large", "too large", converter, "gzip"];
    assert_reasons(&items, &causes);
    let kept = |nth: usize| &items[nth]["args"][0];
    assert_eq!(kept(0)["text"], "<order/>");
    assert_eq!(kept(3)["text"], large.to_string());
    assert_eq!(kept(4)["content_encoding"], "gzip, UTF-8");
    assert_eq!(kept(5)["content_type"], "application/x-java-serialized-object");
    let java = BASE64_STANDARD.decode(kept(5)["base64"].as_str().unwrap()).unwrap();
    assert!(java.starts_with(b"\xac\xed") && java.ends_with(b"Ann"), "{java:?}");
    let shown = proxy.cli(&format!("show --batch {}", items[0]["batch"])).ok().await;
    assert!(shown.contains("<order/>") && shown.contains("not JSON"), "{shown}");
    assert_eq!(b.calls().concat(), orders("A B"));
}

#[tokio::test]
async fn no_action_sends_one_to_b() {
    let queue = new_queue(Kind::Classic).await;
    queue.publish(["{"]).await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    proxy.expect_totals(ROUTE, json!({"ERROR": 1})).await;
    let filter = json!({"batch": proxy.items(ROUTE, "").await[0]["batch"]});
    for action in ["rejudge", "retry", "replay"] {
        proxy.act(ROUTE, json!({"action": action, "filter": filter})).await;
        proxy.expect_totals(ROUTE, json!({"SENDING": 0, "BLOCKED": 0, "SUCCESS": 0})).await;
    }
    assert!(exported(&proxy).await.iter().all(|item| item["args"][0]["text"] == "{"));
    proxy.act(ROUTE, json!({"action": "discard", "filter": {"status": "ERROR"}})).await;
    proxy.expect_totals(ROUTE, json!({"ERROR": 0})).await;
    assert_eq!(b.invocations(), [""; 0]);
}

#[tokio::test]
async fn json_that_the_mapping_cannot_take_costs_only_itself() {
    let queue = new_queue(Kind::Classic).await;
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let order = |id| format!(r#"{{"id": "{id}", "amount": 1}}"#);
    queue.publish([&order("A"), r#"{"amount": 5}"#, &order("B"), &deep, "null", &order("C")]).await;
    let b = MockB::start();
    let route = route_from(&queue, "batch: {max: 6, wait: 10s}", "");
    let proxy = Proxy::before(b.address, &route).await;
    proxy.expect_totals(ROUTE, json!({"received": 6, "SUCCESS": 3, "ERROR": 3})).await;
    assert_eq!(b.done(), orders("A B C"));
    assert_eq!(b.calls().concat(), b.done());
    let items = exported(&proxy).await;
    let exported = json!(items).to_string();
    assert!(exported.contains(r#"{"amount":5}"#) && exported.contains(&deep), "{exported:.3000}");
}

#[tokio::test]
async fn a_bad_message_in_one_of_springs_batches_costs_only_itself() {
    let queue = new_queue(Kind::Classic).await;
    let values = [json!({"id": "A", "amount": 1}), json!("oops"), json!({"id": "B", "amount": 1})];
    Producer::of(Form::Text).batched(3).compressed(Compression::Gzip).send(&queue, &values).await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    proxy.expect_totals(ROUTE, json!({"received": 3, "SUCCESS": 2, "ERROR": 1})).await;
    assert_eq!(exported(&proxy).await[0]["args"][0]["text"], "oops");
}

#[tokio::test]
async fn a_routes_masks_hide_what_cannot_be_parsed() {
    let queue = new_queue(Kind::Classic).await;
    queue.publish([r#"{"id": "A", "card": "4111"#, r#"{"card": "4111"}"#]).await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, "", "mask: [item.card]")).await;
    proxy.expect_totals(ROUTE, json!({"ERROR": 2})).await;
    let mut seen = json!(exported(&proxy).await).to_string() + &proxy.log();
    for batch in [1, 2] {
        seen += &proxy.cli(&format!("show --batch {batch}")).ok().await;
    }
    assert!(!seen.contains("\"4111") && seen.contains("***"), "{seen}");
    proxy.kill();
    proxy.restart_with("queue:", "show_unreadable: true, queue:").await;
    assert_eq!(exported(&proxy).await[0]["args"][0]["text"], r#"{"id": "A", "card": "4111"#);
}

#[tokio::test]
async fn it_does_not_hold_back_the_resend_of_an_earlier_item() {
    let queue = new_queue(Kind::Classic).await;
    let mut b = MockB::start();
    b.go_away().await;
    publish(&queue, "A").await;
    let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    proxy.expect_totals(ROUTE, json!({"BLOCKED": 1})).await;
    queue.publish(["oops", "{}"]).await;
    proxy.expect_totals(ROUTE, json!({"received": 3})).await;
    b.come_back();
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 1, "ERROR": 2})).await;
}

#[tokio::test]
async fn properties_that_are_not_text_do_not_stop_the_queue() {
    for kind in [Kind::Classic, Kind::Quorum] {
        let queue = new_queue(kind).await;
        let wire = Wire::to(&queue).await;
        wire.set(Network::Garbling);
        let mut headers = FieldTable::default();
        headers.insert("~~".into(), AMQPValue::Boolean(true));
        let binary = BasicProperties::default().with_correlation_id("~~".into());
        let binary = binary.with_content_type("~~".into()).with_headers(headers);
        let garbled = queue.through(wire.address.port());
        garbled.publish_with(binary, [r#"{"id": "A", "amount": 1}"#]).await;
        publish(&queue, "B").await;
        let b = MockB::start();
        let mut proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
        proxy.expect_totals(ROUTE, json!({"received": 2, "SUCCESS": 2})).await;
        expect_all_acknowledged(&mut proxy, &queue).await;
    }
}
