//! No room for new calls, where an operator must still be able to make some.

use serde_json::json;

use super::{Plan, Rig, Store, on_both_stores, tireless_route};
use crate::support::eventually;
use crate::support::mock::{Fate, MockB};

/// Returns how many orders were taken before the refusal, which must name `limit`.
async fn push_until_refused(rig: &Rig, name: &str, limit: &str) -> u64 {
    for taken in 0..100 {
        if let Err(refusal) = rig.push(&format!("{name}-{taken}")).await {
            assert!(refusal.contains(limit), "{refusal}");
            rig.proxy.expect_totals("orders", json!({"ERROR": taken})).await;
            return taken;
        }
    }
    panic!("no call was refused");
}

fn b_that_fails_each_order_once() -> MockB {
    let b = MockB::start();
    b.each(|_, seen| if seen == 1 { Fate::Failed("no") } else { Fate::Done });
    b
}

#[tokio::test(flavor = "multi_thread")]
async fn at_max_backlog_discard_and_retry_each_make_room_even_after_a_kill() {
    on_both_stores(async |store| {
        let b = b_that_fails_each_order_once();
        let plan = Plan { routes: &tireless_route("max_backlog: 4KiB"), ..Plan::default() };
        let mut rig = Rig::start(store, b.address, plan).await;
        let first = push_until_refused(&rig, "first", "max_backlog").await;
        rig.proxy.restart().await;
        assert!(rig.push("refused").await.unwrap_err().contains("max_backlog"));
        assert_eq!(rig.act("discard", json!({"status": "ERROR"})).await, first);

        let second = push_until_refused(&rig, "second", "max_backlog").await;
        assert!(second > 0);
        assert_eq!(rig.act("retry", json!({})).await, second);
        let totals = json!({"received": first + second, "SUCCESS": second, "DISCARDED": first});
        rig.proxy.expect_totals("orders", totals).await;
        rig.push("room").await.unwrap();
        assert_eq!(b.calls().len() as u64, first + 2 * second + 1);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn at_maxmemory_discard_and_retry_work_even_after_a_kill() {
    let b = b_that_fails_each_order_once();
    let mut rig = Rig::start(Store::Redis, b.address, Plan::default()).await;
    rig.push("A B").await.unwrap();
    rig.proxy.expect_totals("orders", json!({"ERROR": 2})).await;
    rig.redis().ask::<()>("CONFIG SET maxmemory 1");
    rig.proxy.restart().await;
    assert!(rig.push("refused").await.unwrap_err().contains("maxmemory"));
    rig.act("discard", json!({"key": "A"})).await;
    rig.act("retry", json!({"key": "B"})).await;
    rig.proxy.expect_ledger("A DISCARDED, B SUCCESS").await;
    rig.redis().ask::<()>("CONFIG SET maxmemory 0");
    eventually("service", async || rig.push("C").await, Result::is_ok).await.unwrap();
}
