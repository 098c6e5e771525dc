//! Replicas of the proxy on one ledger in Redis.

mod failover;
mod memory;
mod migrate;
mod trouble;
mod updates;

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::json;

use crate::support::mock::{EAGER, Fate, Load, MockA, MockB, route};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Dubbo, Proxy, Way, Webhook, Wire, eventually};

async fn three_replicas(settings: &str) -> [Proxy; 3] {
    let start = || Proxy::start(settings);
    tokio::join!(start(), start(), start()).into()
}

fn settings(redis: &Server, b: &MockB, upstream: &str, rest: &str) -> String {
    format!(
        "store: {{redis: '{}'}}\nupstreams: {{b: {{addresses: ['{}'], {upstream}}}}}\nroutes:\n{}{rest}",
        redis.url(),
        b.address,
        route(EAGER, "")
    )
}

async fn page(proxy: &Proxy, path: &str) -> String {
    proxy.request(Method::GET, path).send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn the_worked_example_with_java() {
    let redis = Server::start(SYNCED).await;
    let store = format!("store: {{redis: '{}'}}\n", redis.url());
    crate::worked_example::play(Way::new(Dubbo::V3_3, Wire::Dubbo), &store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_replica_alerts_and_any_answers_for_all() {
    let redis = Server::start(SYNCED).await;
    let b = MockB::start();
    let webhook = Webhook::start().await;
    b.each(|_, seen| if seen == 1 { Fate::Failed("out of stock") } else { Fate::Done });
    let proxies = three_replicas(&settings(&redis, &b, "", &webhook.settings())).await;
    for (proxy, key) in proxies.iter().zip(["A", "B", "C"]) {
        MockA::new(proxy.address).push(key).await.unwrap();
    }
    for proxy in &proxies {
        let all_notified = |items: &Vec<serde_json::Value>| {
            items.len() == 3 && items.iter().all(|item| item["notified"] == true)
        };
        eventually("the alerts", async || proxy.items("orders", "").await, all_notified).await;
    }
    proxies[1].act("orders", json!({"action": "retry", "filter": {"status": "ERROR"}})).await;
    proxies[2].expect_totals("orders", json!({"received": 3, "SUCCESS": 3})).await;
    assert_eq!((webhook.items().len(), b.calls().len()), (3, 6));
}

/// Only an upper limit is checked, which a slow machine cannot break.
#[tokio::test(flavor = "multi_thread")]
async fn replicas_share_the_rate_of_an_upstream() {
    let redis = Server::start(SYNCED).await;
    let b = MockB::start();
    let proxies = three_replicas(&settings(&redis, &b, "rate: 300/s", "")).await;
    let load = Load::start(&proxies.each_ref().map(|proxy| proxy.address));
    // By then each has heard of the others, and used up what it had saved.
    load.progress(240).await;
    let started = Instant::now();
    load.progress(180).await;
    assert!(started.elapsed() > Duration::from_secs(2), "900 items in {:?}", started.elapsed());
    load.expect_nothing_lost(&proxies[0], &b).await;
}
