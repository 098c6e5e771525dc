//! Messages are recorded, and the broker or the proxy does not hear so.

use std::time::{Duration, Instant};

use serde_json::json;

use super::wire::{Network, Wire};
use super::{
    ROUTE, expect_all_acknowledged, expect_state, keyless_route, new_queue, numbered, on_redis,
    publish, redelivered, route_from, take_by_position,
};
use crate::support::broker::{Kind, Queue};
use crate::support::mock::{MockB, Reaction, orders};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, eventually};

const BATCH: &str = "batch: {max: 4}";

/// `route` has [`BATCH`], which is another after the crash. `publishing` sends `count` messages.
async fn crash_unacknowledged(
    queue: &Queue,
    b: &MockB,
    route: &str,
    count: usize,
    publishing: impl Future<Output = ()>,
) -> Proxy {
    let wire = Wire::to(queue).await;
    let upstreams = format!("upstreams: {{b: {{addresses: ['{}'], timeout: 1s}}}}", b.address);
    let mut proxy = Proxy::start(&format!("{upstreams}\nroutes:\n{}", wire.put_into(route))).await;
    expect_state(&proxy, "consuming").await;
    wire.set(Network::Deaf);
    publishing.await;
    proxy.expect_totals(ROUTE, json!({"received": count})).await;
    proxy.kill();
    queue.expect_ready(count as u32).await;
    wire.set(Network::Well);
    proxy.restart_with(BATCH, "batch: {max: 3}").await;
    proxy.expect_totals(ROUTE, json!({"received": 2 * count, "SUPERSEDED": count})).await;
    assert_eq!(redelivered(&proxy).await, count as u64);
    proxy
}

async fn absent_b() -> MockB {
    let mut b = MockB::start();
    b.go_away().await;
    b
}

#[tokio::test]
async fn each_key_has_one_open_item_though_the_batches_fall_differently() {
    for kind in [Kind::Classic, Kind::Quorum] {
        let queue = new_queue(kind).await;
        let mut b = absent_b().await;
        let route = route_from(&queue, BATCH, "");
        let sent = numbered(0..10);
        let mut proxy = crash_unacknowledged(&queue, &b, &route, 10, publish(&queue, &sent)).await;
        b.come_back();
        proxy.expect_totals(ROUTE, json!({"SUCCESS": 10, "SUPERSEDED": 10})).await;
        let mut done = b.done();
        done.sort_by(|one, other| one.id.cmp(&other.id));
        assert_eq!(done, orders(&sent));
        expect_all_acknowledged(&mut proxy, &queue).await;
    }
}

#[tokio::test]
async fn with_no_key_equal_messages_stay_as_many_as_they_were() {
    let queue = new_queue(Kind::Quorum).await;
    let mut b = absent_b().await;
    take_by_position(&b);
    let route = keyless_route(&queue, BATCH);
    let proxy = crash_unacknowledged(&queue, &b, &route, 5, publish(&queue, "A A B A C")).await;
    b.come_back();
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 5, "SUPERSEDED": 5})).await;
    let mut done = b.calls().concat();
    done.sort_by(|one, other| one.id.cmp(&other.id));
    assert_eq!(done, orders("A A A B C"));
}

#[tokio::test]
async fn under_order_by_each_version_arrives_once_and_in_order() {
    let queue = new_queue(Kind::Quorum).await;
    let mut b = absent_b().await;
    let route = route_from(&queue, BATCH, "order_by: item.id");
    let sent = "A=1 A=2 A=1 A=1 A=3 A=2 A=4";
    let proxy = crash_unacknowledged(&queue, &b, &route, 7, publish(&queue, sent)).await;
    b.come_back();
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 7, "SUPERSEDED": 7})).await;
    assert_eq!(b.done(), orders(sent));
}

#[tokio::test]
async fn a_bad_message_is_one_error() {
    let queue = new_queue(Kind::Classic).await;
    let b = MockB::start();
    let route = route_from(&queue, BATCH, "");
    let publishing = queue.publish(["oops", "oops", r#"{"no": "key"}"#]);
    let proxy = crash_unacknowledged(&queue, &b, &route, 3, publishing).await;
    proxy.expect_totals(ROUTE, json!({"ERROR": 3})).await;
}

#[tokio::test]
async fn b_ends_on_the_last_version_of_a_key() {
    let queue = new_queue(Kind::Classic).await;
    let mut b = absent_b().await;
    let route = route_from(&queue, BATCH, "on_newer: supersede");
    let wire = Wire::to(&queue).await;
    let proxy = Proxy::before(b.address, &wire.put_into(&route)).await;
    expect_state(&proxy, "consuming").await;
    wire.set(Network::Deaf);
    publish(&queue, "A=1 A=2").await;
    proxy.expect_totals(ROUTE, json!({"received": 2})).await;
    wire.set(Network::Cut);
    expect_state(&proxy, "disconnected").await;
    wire.set(Network::Well);
    proxy.expect_totals(ROUTE, json!({"received": 4, "SUPERSEDED": 3})).await;
    b.come_back();
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 1})).await;
    assert_eq!(b.done(), orders("A=2"));
}

#[tokio::test]
async fn a_redelivery_does_not_close_an_equal_message_that_was_acknowledged() {
    let queue = new_queue(Kind::Classic).await;
    let redis = Server::start(SYNCED).await;
    let mut b = absent_b().await;
    take_by_position(&b);
    let mut proxy = Proxy::start(&on_redis(&redis, &b, &keyless_route(&queue, ""))).await;
    publish(&queue, "A").await;
    let is_noted = async || {
        let keys: Vec<String> = redis.ask("KEYS *notes*");
        keys.iter().any(|key| redis.ask(&format!("HEXISTS {key} queue/settled")))
    };
    eventually("the acknowledgement to be noted", is_noted, |it| *it).await;
    expect_all_acknowledged(&mut proxy, &queue).await;

    publish(&queue, "A").await;
    let name = queue.name.as_str().into();
    queue.with_channel(async |channel| channel.basic_get(name, Default::default()).await).await;
    proxy.restart().await;
    proxy.expect_totals(ROUTE, json!({"received": 2})).await;
    assert_eq!(redelivered(&proxy).await, 1);
    expect_all_acknowledged(&mut proxy, &queue).await;
    b.come_back();
    proxy.restart().await;
    proxy.expect_totals(ROUTE, json!({"SUCCESS": 2})).await;
}

#[tokio::test]
async fn a_record_whose_answer_is_lost_is_not_made_twice() {
    let queue = new_queue(Kind::Quorum).await;
    let redis = Server::start(SYNCED).await;
    let wire = Wire::to_port(redis.port).await;
    let b = MockB::start();
    take_by_position(&b);
    let settings = on_redis(&redis, &b, &keyless_route(&queue, ""));
    let mut proxy = Proxy::start(&wire.put_into(&settings)).await;
    expect_state(&proxy, "consuming").await;
    let keys = async || redis.ask::<usize>("DBSIZE");
    let before = keys().await;
    wire.set(Network::Mute);
    publish(&queue, "A").await;
    eventually("the record", keys, |now| *now > before).await;
    wire.set(Network::Cut);
    eventually("the failure", async || proxy.log(), |log| log.contains("not consuming")).await;
    wire.set(Network::Well);
    eventually("the call", async || b.calls().len(), |calls| *calls > 0).await;
    proxy.expect_totals(ROUTE, json!({"received": 1, "SUCCESS": 1})).await;
    assert_eq!(redelivered(&proxy).await, 0);
    expect_all_acknowledged(&mut proxy, &queue).await;
}

#[tokio::test]
async fn after_a_crash_a_newer_version_waits_for_the_call_that_b_may_still_be_running() {
    let queue = new_queue(Kind::Classic).await;
    let b = MockB::start();
    b.react(|_| Reaction::Silence);
    let upstreams = format!("upstreams: {{b: {{addresses: ['{}'], timeout: 3s}}}}", b.address);
    let route = route_from(&queue, "", "on_newer: supersede");
    let mut proxy = Proxy::start(&format!("{upstreams}\nroutes:\n{route}")).await;
    let published_at = Instant::now();
    publish(&queue, "A=1").await;
    b.expect_calls(1).await;
    proxy.kill();
    b.react(|_| Reaction::Usual);
    publish(&queue, "A=2").await;
    proxy.restart().await;
    eventually("the newer", async || b.done(), |done| done.contains(&orders("A=2")[0])).await;
    assert!(published_at.elapsed() >= Duration::from_secs(3), "it came within B's timeout");
    proxy.expect_totals(ROUTE, json!({"SENDING": 0, "BLOCKED": 0})).await;
    assert_eq!(b.done().last(), orders("A=2").last());
}
