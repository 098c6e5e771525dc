//! Several replicas on Redis, and one queue.

use std::collections::BTreeMap;

use serde_json::json;

use super::{ROUTE, expect_received, expect_state, new_queue, on_redis, publish, route_from};
use crate::support::broker::Kind;
use crate::support::mock::{Fate, MockB};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, eventually};

const ACCOUNTS: i64 = 20;
const PHASE_LEN: i64 = 200;

/// Waits until one consumes and the others stand by, and takes that one out.
async fn take_consumer(proxies: &mut Vec<Proxy>) -> Proxy {
    let look = async || {
        let mut states = Vec::new();
        for proxy in proxies.iter() {
            states.push(proxy.get("routes/orders").await["queue"]["state"].take());
        }
        states
    };
    let is_settled = |states: &Vec<_>| {
        let count = |state| states.iter().filter(|it| **it == json!(state)).count();
        count("consuming") == 1 && count("standby") == states.len() - 1
    };
    let states = eventually("one consumer", look, is_settled).await;
    proxies.remove(states.iter().position(|state| state == "consuming").unwrap())
}

/// An order's id is its account here, and its amount counts up.
#[tokio::test(flavor = "multi_thread")]
async fn order_by_keeps_the_queues_order_through_a_stop_and_a_kill() {
    let queue = new_queue(Kind::Quorum).await;
    let redis = Server::start(SYNCED).await;
    let b = MockB::start();
    b.each(|_, seen| if seen % 7 == 0 { Fate::Unmentioned } else { Fate::Done });
    let route = route_from(&queue, "batch: {max: 5}, prefetch: 15", "order_by: item.id");
    let settings = on_redis(&redis, &b, &route);
    let start = || Proxy::start(&settings);
    let mut proxies = Vec::from(<[_; 3]>::from(tokio::join!(start(), start(), start())));
    for (phase, signal) in (0..).zip(["TERM", "KILL"]) {
        let consumer = take_consumer(&mut proxies).await;
        let amounts = phase * PHASE_LEN..(phase + 1) * PHASE_LEN;
        let text: String = amounts.map(|it| format!("{}={it} ", it % ACCOUNTS)).collect();
        publish(&queue, &text).await;
        expect_received(&consumer, (phase * PHASE_LEN + 20) as u64).await;
        consumer.signal(signal);
        if signal == "TERM" {
            { consumer }.expect_exit().await;
        }
    }
    expect_state(&proxies[0], "consuming").await;
    publish(&queue, &format!("0={}", 2 * PHASE_LEN)).await;
    let is_last = |order: &crate::support::mock::Order| order.amount == 2 * PHASE_LEN;
    eventually("the last", async || b.done().iter().any(is_last), |seen| *seen).await;
    proxies[0].expect_totals(ROUTE, json!({"SENDING": 0, "BLOCKED": 0, "ERROR": 0})).await;

    let mut accounts = BTreeMap::<i64, Vec<i64>>::new();
    for order in b.done() {
        accounts.entry(order.id.parse().unwrap()).or_default().push(order.amount);
    }
    assert_eq!(accounts.len() as i64, ACCOUNTS);
    for (account, mut amounts) in accounts {
        // What was with B at the kill, or was done but not acknowledged, comes again. With 15
        // messages held and 20 accounts, that is one version of each at most.
        amounts.dedup();
        let sent: Vec<_> = (account..=2 * PHASE_LEN).step_by(ACCOUNTS as usize).collect();
        assert_eq!(amounts, sent);
    }
}

#[tokio::test]
async fn order_by_waits_for_the_queues_other_consumer_to_go() {
    let queue = new_queue(Kind::Classic).await;
    let (one, other) = (MockB::start(), MockB::start());
    let mut listener = Proxy::before(one.address, &route_from(&queue, "", "")).await;
    queue.expect_consumers(1).await;
    let proxy = Proxy::before(other.address, &route_from(&queue, "", "order_by: item.id")).await;
    expect_state(&proxy, "waiting").await;
    assert_eq!(queue.consumers().await, 1);
    listener.kill();
    expect_state(&proxy, "consuming").await;
}
