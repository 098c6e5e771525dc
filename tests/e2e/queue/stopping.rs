//! Consuming stops and starts, and no message goes back to its quorum queue.

use reqwest::Method;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use super::{
    ROUTE, expect_all_acknowledged, expect_received, expect_state, metric, new_queue, numbered,
    on_redis, publish, received, redelivered, route_from,
};
use crate::support::broker::{DELIVERY_LIMIT, Kind, Queue};
use crate::support::mock::{MockB, orders};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, eventually};

/// So small that thousands of messages take a while.
const SLOW: &str = "batch: {max: 2}, prefetch: 6, concurrency: 1";

async fn expect_each_once(proxy: &Proxy, b: &MockB, count: usize) {
    proxy.expect_totals(ROUTE, json!({"received": count, "SUCCESS": count})).await;
    assert_eq!(redelivered(proxy).await, 0);
    let mut done = b.done();
    done.sort_by_key(|order| order.id.parse::<usize>().unwrap());
    assert_eq!(done, orders(&numbered(0..count)));
}

/// Each of the `count` messages is then in the ledger or in the queue.
async fn expect_none_held(proxy: &Proxy, queue: &Queue, count: u64) {
    queue.expect_consumers(0).await;
    let look = async || received(proxy).await + u64::from(queue.ready().await);
    eventually("the held messages to be recorded", look, |seen| *seen == count).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn more_pauses_than_the_delivery_limit_lose_nothing() {
    let queue = new_queue(Kind::Quorum).await;
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route_from(&queue, SLOW, "")).await;
    let mut count = 0;
    for _ in 0..=DELIVERY_LIMIT {
        expect_state(&proxy, "consuming").await;
        publish(&queue, &numbered(count..count + 30)).await;
        count += 30;
        proxy.act(ROUTE, json!({"action": "pause"})).await;
        expect_state(&proxy, "paused").await;
        expect_none_held(&proxy, &queue, count as u64).await;
        proxy.act(ROUTE, json!({"action": "resume"})).await;
    }
    expect_each_once(&proxy, &b, count).await;
}

#[tokio::test]
async fn a_proxy_that_starts_paused_takes_nothing() {
    let queue = new_queue(Kind::Quorum).await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, "", "")).await;
    proxy.act(ROUTE, json!({"action": "pause"})).await;
    proxy.kill();
    queue.expect_consumers(0).await;
    publish(&queue, &numbered(0..3)).await;
    proxy.restart().await;
    expect_state(&proxy, "paused").await;
    assert_eq!((queue.ready().await, queue.consumers().await), (3, 0));
    proxy.act(ROUTE, json!({"action": "resume"})).await;
    expect_each_once(&proxy, &b, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_backlog_leaves_the_rest_in_the_queue() {
    let queue = new_queue(Kind::Quorum).await;
    publish(&queue, &numbered(0..2000)).await;
    let mut b = MockB::start();
    b.go_away().await;
    let route = route_from(&queue, "batch: {max: 20}", "max_backlog: 32KiB");
    let proxy = Proxy::before(b.address, &route).await;
    expect_state(&proxy, "backlog_full").await;
    expect_none_held(&proxy, &queue, 2000).await;
    assert!(queue.ready().await > 1000);
    b.come_back();
    expect_each_once(&proxy, &b, 2000).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_disk_acknowledges_nothing_and_gives_nothing_back() {
    let queue = new_queue(Kind::Quorum).await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, SLOW, "")).await;
    proxy.survives_file_limits = true;
    proxy.restart().await;
    expect_state(&proxy, "consuming").await;
    let limit_files_to = |current| {
        let pid = Pid::from_raw(proxy.id() as i32);
        prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    };
    limit_files_to(Some(1));
    publish(&queue, &numbered(0..50)).await;
    let consuming = async || metric(&proxy, r#"queue_consuming{route="orders"}"#).await;
    eventually("the stop", consuming, |gauge| *gauge == Some(0)).await;
    // It holds no more than its prefetch.
    assert!(queue.ready().await >= 44);
    assert_eq!(b.calls().len(), 0);
    limit_files_to(None);
    b.expect_calls(1).await;
    let readiness = async || proxy.request(Method::GET, "/readyz").send().await.unwrap().status();
    eventually("the store", readiness, |status| *status == 200).await;
    expect_each_once(&proxy, &b, 50).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_of_redis_gives_nothing_back() {
    let queue = new_queue(Kind::Quorum).await;
    let mut redis = Server::start(SYNCED).await;
    let b = MockB::start();
    let proxy = Proxy::start(&on_redis(&redis, &b, &route_from(&queue, SLOW, ""))).await;
    expect_state(&proxy, "consuming").await;
    // A message that is published in the very moment of the stop may come back, so none is.
    proxy.signal("STOP");
    redis.kill();
    publish(&queue, &numbered(0..50)).await;
    queue.expect_ready(44).await;
    proxy.signal("CONT");
    let is_told = |log: &String| log.contains("not consuming");
    eventually("the stop", async || proxy.log(), is_told).await;
    assert!(queue.ready().await >= 44 && b.calls().is_empty());
    redis.restart().await;
    expect_each_once(&proxy, &b, 50).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_records_and_acknowledges_all_that_it_holds() {
    let queue = new_queue(Kind::Quorum).await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, SLOW, "")).await;
    for count in [300, 600, 900] {
        let calls = b.calls().len();
        publish(&queue, &numbered(count - 300..count)).await;
        b.expect_calls(calls + 3).await;
        proxy.signal("TERM");
        proxy.expect_exit().await;
        let ready = queue.ready().await as usize;
        assert_eq!(b.done().len() + ready, count);
        proxy.restart().await;
    }
    expect_each_once(&proxy, &b, 900).await;
}

#[tokio::test]
async fn sigterm_does_not_wait_for_a_batch_to_fill() {
    let queue = new_queue(Kind::Quorum).await;
    publish(&queue, "A B").await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, "batch: {wait: 10s}", "")).await;
    queue.expect_ready(0).await;
    expect_all_acknowledged(&mut proxy, &queue).await;
    assert_eq!(b.calls(), [orders("A B")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn reloads_keep_each_message_once_and_can_change_the_queue() {
    let queue = new_queue(Kind::Quorum).await;
    let next = new_queue(Kind::Classic).await;
    publish(&queue, &numbered(0..600)).await;
    publish(&next, &numbered(600..610)).await;
    let b = MockB::start();
    let mut proxy = Proxy::before(b.address, &route_from(&queue, SLOW, "")).await;
    for size in 2..6 {
        expect_received(&proxy, size * 20).await;
        proxy.edit(&format!("{{max: {size}}}"), &format!("{{max: {}}}", size + 1));
        proxy.cli("reload").ok().await;
    }
    expect_each_once(&proxy, &b, 600).await;
    proxy.edit(&format!("queue: {},", queue.name), &format!("queue: {},", next.name));
    proxy.cli("reload").ok().await;
    expect_each_once(&proxy, &b, 610).await;
    queue.expect_consumers(0).await;

    proxy.edit(&super::from(&next, &SLOW.replace("max: 2", "max: 6")), "alert_after: 3");
    proxy.cli("reload").ok().await;
    next.expect_consumers(0).await;
    assert_eq!(proxy.get("routes/orders").await["queue"], json!(null));
}
