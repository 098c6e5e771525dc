//! From a message to B.

use serde_json::json;

use super::{
    ROUTE, expect_all_acknowledged, expect_state, keyless_route, new_queue, numbered, publish,
    route_from, single_route, take_by_position, value_of,
};
use crate::support::Proxy;
use crate::support::broker::Kind;
use crate::support::mock::{Fate, MockA, MockB, orders};
use crate::support::producer::{Compression, Form, Producer};

#[tokio::test]
async fn messages_reach_b_in_batches_and_only_the_unsettled_come_again() {
    for kind in [Kind::Classic, Kind::Quorum] {
        let queue = new_queue(kind).await;
        publish(&queue, &numbered(0..200)).await;
        let b = MockB::start();
        b.each(|order, seen| match (order.id.as_str(), seen) {
            ("7", 1) => Fate::Unmentioned,
            ("8", _) => Fate::Failed("no such customer"),
            _ => Fate::Done,
        });
        let route = route_from(&queue, "batch: {max: 50, wait: 10s}", "");
        let mut proxy = Proxy::before(b.address, &route).await;
        proxy.expect_totals(ROUTE, json!({"received": 200, "SUCCESS": 199, "ERROR": 1})).await;
        let (batches, resends): (Vec<_>, Vec<_>) =
            b.calls().into_iter().partition(|it| it.len() == 50);
        assert_eq!(batches.concat(), orders(&numbered(0..200)));
        assert_eq!(resends, [orders("7")]);
        expect_all_acknowledged(&mut proxy, &queue).await;
    }
}

#[tokio::test]
async fn a_lone_message_does_not_wait_for_a_full_batch() {
    let queue = new_queue(Kind::Classic).await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    expect_state(&proxy, "consuming").await;
    publish(&queue, "A").await;
    proxy.expect_ledger("A SUCCESS").await;
}

#[tokio::test]
async fn with_no_items_each_message_is_one_call() {
    let queue = new_queue(Kind::Classic).await;
    publish(&queue, "A B=2").await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &single_route(&queue, "key: item.id")).await;
    proxy.expect_ledger("A SUCCESS, B SUCCESS").await;
    assert_eq!(b.calls(), ["A", "B=2"].map(orders));
}

#[tokio::test]
async fn every_version_of_a_key_in_one_batch_reaches_b_in_order() {
    let queue = new_queue(Kind::Classic).await;
    publish(&queue, "A=1 B A=2 C A=3 A=3").await;
    let b = MockB::start();
    let route = route_from(&queue, "batch: {max: 6, wait: 10s}", "");
    let proxy = Proxy::before(b.address, &route).await;
    proxy.expect_totals(ROUTE, json!({"received": 6, "SUCCESS": 6})).await;
    assert_eq!(b.calls(), ["A=1 B", "A=2 C", "A=3", "A=3"].map(orders));
}

#[tokio::test]
async fn a_blocked_version_is_not_resent_over_the_next_in_its_batch() {
    let queue = new_queue(Kind::Classic).await;
    publish(&queue, "A=1 A=2").await;
    let b = MockB::start();
    b.each(|order, _| if order.amount == 1 { Fate::Unmentioned } else { Fate::Done });
    let route = route_from(&queue, "batch: {max: 2, wait: 10s}", "");
    let proxy = Proxy::before(b.address, &route).await;
    proxy.expect_ledger("A ERROR overtaken, A SUCCESS").await;
    assert_eq!(b.calls().last(), Some(&orders("A=2")));
}

#[tokio::test]
async fn with_no_key_equal_messages_are_as_many_items() {
    let queue = new_queue(Kind::Classic).await;
    publish(&queue, "A A A").await;
    let mut b = MockB::start();
    take_by_position(&b);
    b.go_away().await;
    let proxy = Proxy::before(b.address, &keyless_route(&queue, "batch: {max: 2}")).await;
    proxy.expect_totals(ROUTE, json!({"received": 3, "SUPERSEDED": 0})).await;
    b.come_back();
    proxy.expect_totals(ROUTE, json!({"received": 3, "SUCCESS": 3})).await;
    assert_eq!(b.calls().concat(), orders("A A A"));
}

#[tokio::test]
async fn equal_messages_each_reach_b_as_single_calls_and_under_order_by() {
    let queues = [new_queue(Kind::Classic).await, new_queue(Kind::Classic).await];
    let routes = [single_route(&queues[0], ""), route_from(&queues[1], "", "order_by: item.id")];
    for (queue, route) in queues.iter().zip(routes) {
        publish(queue, "A A A").await;
        let b = MockB::start();
        let proxy = Proxy::before(b.address, &route).await;
        proxy.expect_totals(ROUTE, json!({"received": 3, "SUCCESS": 3})).await;
        assert_eq!(b.done(), orders("A A A"));
    }
}

#[tokio::test]
async fn springs_json_is_read_in_every_packing() {
    let queue = new_queue(Kind::Quorum).await;
    let json = Producer::of(Form::Json);
    let producers = [
        json,
        Producer::of(Form::Text),
        json.batched(3),
        json.compressed(Compression::Gzip),
        json.compressed(Compression::Zip),
        json.compressed(Compression::Deflate),
        json.batched(10).compressed(Compression::Gzip),
        json.batched(10).compressed(Compression::Zip),
        Producer::of(Form::Text).batched(2).compressed(Compression::Deflate),
    ];
    let mut sent = Vec::new();
    for (nth, producer) in producers.into_iter().enumerate() {
        let some = orders(&format!("{nth}a {nth}张三={} {nth}c {nth}d", i64::MAX));
        producer.send(&queue, &some.iter().map(value_of).collect::<Vec<_>>()).await;
        sent.extend(some);
    }
    let b = MockB::start();
    // Spring's batches and the proxy's do not line up.
    let mut proxy = Proxy::before(b.address, &route_from(&queue, "batch: {max: 3}", "")).await;
    proxy.expect_totals(ROUTE, json!({"received": sent.len(), "SUCCESS": sent.len()})).await;
    assert_eq!(b.done(), sent);
    expect_all_acknowledged(&mut proxy, &queue).await;
}

#[tokio::test]
async fn a_call_from_a_is_relayed_past_a_route_with_a_queue() {
    let queue = new_queue(Kind::Classic).await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    assert_eq!(MockA::new(proxy.address).push("A").await.unwrap()["done"], json!(["A"]));
    proxy.expect_totals(ROUTE, json!({"received": 0})).await;
}
