//! What Redis really spends, beside what `max_backlog` and `history.max_size` count.

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::support::mock::{EAGER, Fate, MockA, MockB, route};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, eventually};

/// Audit records, digests, buffers and the like.
const UNCOUNTED_MAX: u64 = 256 << 10;

fn used_memory(redis: &Server) -> u64 {
    let info: String = redis.ask("INFO memory");
    info.lines().find_map(|line| line.strip_prefix("used_memory:")).unwrap().parse().unwrap()
}

/// The keys are random, so that compression cannot hide them.
async fn push_many(proxy: &Proxy, calls: usize, items: usize) {
    let a = &MockA::new(proxy.address);
    let push = |_| async move {
        let keys: Vec<_> = (0..items).map(|_| format!("{:x}", fastrand::u128(..))).collect();
        a.push(&keys.join(" ")).await.unwrap();
    };
    stream::iter(0..calls).for_each_concurrent(8, push).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_spends_no_more_than_is_counted_and_not_much_less() {
    for (calls, items, fails) in
        [(3000, 1, false), (2000, 1, true), (400, 100, false), (200, 100, true)]
    {
        let redis = Server::start(SYNCED).await;
        let b = MockB::start();
        b.each(move |_, _| if fails { Fate::Failed("no") } else { Fate::Done });
        let settings = format!("{}store: {{redis: '{}'}}", route(EAGER, ""), redis.url());
        let mut proxy = Proxy::before(b.address, &settings).await;
        let empty = used_memory(&redis);
        push_many(&proxy, calls, items).await;
        let status = if fails { "ERROR" } else { "SUCCESS" };
        proxy.expect_totals("orders", json!({status: calls * items})).await;
        let route = proxy.get("routes/orders").await;
        let counted: u64 =
            ["backlog_bytes", "history_bytes"].iter().map(|it| route[it].as_u64().unwrap()).sum();
        proxy.kill();
        let what = format!("{calls} calls of {items} {status} to take about {counted} bytes");
        let is_near = |spent: &u64| (counted / 3 * 2..=counted + UNCOUNTED_MAX).contains(spent);
        eventually(&what, async || used_memory(&redis).saturating_sub(empty), is_near).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn small_calls_never_fill_a_redis_that_has_twice_the_history() {
    let history = 2 << 20;
    let redis = Server::start(SYNCED).await;
    let b = MockB::start();
    let store = format!("store: {{redis: '{}', history: {{max_size: {history}B}}}}", redis.url());
    let proxy = Proxy::before(b.address, &(route(EAGER, "") + &store)).await;
    redis.ask::<()>(&format!("CONFIG SET maxmemory {}", used_memory(&redis) + 2 * history));
    push_many(&proxy, 8000, 1).await;
    proxy.expect_totals("orders", json!({"SUCCESS": 8000})).await;
}
