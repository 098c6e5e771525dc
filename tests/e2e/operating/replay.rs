//! Closed items, sent again.

use serde_json::json;

use super::{calls_from, start, start_with};
use crate::support::mock::{EAGER, route};
use crate::support::redis_server::{SYNCED, Server};

#[tokio::test]
async fn a_replay_sends_each_item_once_and_none_that_is_out_of_date() {
    let (a, proxy, b) = start("").await;
    a.push("A B C D=0").await.unwrap();
    a.push("A=2").await.unwrap();
    proxy.expect_totals("orders", json!({"SUCCESS": 4, "ERROR": 1})).await;
    proxy.cli("replay").refused("needs a selection").await;
    let preview = proxy.cli("replay --since 1h --dry-run").json().await;
    assert_eq!(json!([preview["matched"], preview["skipped"]]), json!([3, 2]));
    proxy.expect_totals("orders", json!({"received": 5})).await;

    // The first item is out of date, and must not use up the limit.
    assert_eq!(proxy.cli("replay --since 1h --limit 1").json().await["changed"], 1);
    proxy.expect_totals("orders", json!({"received": 6, "SUCCESS": 5})).await;
    assert_eq!(proxy.cli("replay --batch 1").json().await["changed"], 1);
    proxy.expect_totals("orders", json!({"received": 7, "SUCCESS": 6})).await;
    assert_eq!(proxy.cli("replay --since 1h").json().await["changed"], 1);
    proxy.expect_totals("orders", json!({"received": 8, "SUCCESS": 7})).await;
    assert_eq!(proxy.cli("replay --since 1h").json().await["changed"], 0);
    assert_eq!(calls_from(&b, 2), "B=1, C=1, A=2");

    let shown = proxy.cli("show B").ok().await;
    assert!(shown.contains("replay by alice") && shown.contains("replay from batch 1"), "{shown}");
    assert_eq!(proxy.cli("replay --batch 3").json().await["changed"], 1);
}

#[tokio::test]
async fn a_waiting_replay_yields_to_a_newer_item() {
    let (a, proxy, b) = start("").await;
    a.push("A B").await.unwrap();
    proxy.expect_ledger("A SUCCESS, B SUCCESS").await;
    proxy.cli("pause").ok().await;
    proxy.cli("replay --batch 1").ok().await;
    a.push("A=2").await.unwrap();
    proxy.cli("resume").ok().await;
    proxy.expect_ledger("A SUCCESS, B SUCCESS, A ERROR overtaken, B SUCCESS, A SUCCESS").await;
    assert_eq!(calls_from(&b, 1), "A=2, B=1");
}

#[tokio::test]
async fn a_replay_carries_the_mend_and_can_bring_back_a_discarded_item() {
    let (a, proxy, b) = start("").await;
    a.push("A=0 B=0").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 2})).await;
    proxy.cli("discard --key B").ok().await;
    proxy.cli("retry --key A --set item.amount=5").ok().await;
    proxy.expect_ledger("A SUCCESS, B DISCARDED").await;
    proxy.cli("replay --batch 1").ok().await;
    proxy.expect_ledger("A SUCCESS, B DISCARDED, A SUCCESS").await;
    proxy.cli("replay --status discarded").ok().await;
    proxy.expect_ledger("A SUCCESS, B DISCARDED, A SUCCESS, B ERROR failed").await;
    assert_eq!(calls_from(&b, 2), "A=5, B=0");
}

#[tokio::test]
async fn a_whole_batch_is_replayed_only_if_none_of_it_is_out_of_date() {
    let (a, proxy, b) = start_with(&route(&EAGER.replace("subset", "whole"), "")).await;
    for call in ["A B", "C D", "B=2"] {
        a.push(call).await.unwrap();
    }
    proxy.expect_totals("orders", json!({"SUCCESS": 5})).await;
    let report = proxy.cli("replay --key A --key C").json().await;
    assert_eq!(json!([report["changed"], report["skipped"]]), json!([1, 1]));
    proxy.expect_totals("orders", json!({"SUCCESS": 7})).await;
    assert_eq!(calls_from(&b, 3), "C=1 D=1");
}

#[tokio::test]
async fn many_replays_keep_the_ledgers_order_on_either_store() {
    let redis = Server::start(SYNCED).await;
    for store in [String::new(), format!("store: {{redis: '{}'}}\n", redis.url())] {
        let (a, proxy, _b) = start_with(&(route(EAGER, "") + &store)).await;
        let calls = (0..200).map(|id| id.to_string()).map(async |id| a.push(&id).await.unwrap());
        futures_util::future::join_all(calls).await;
        proxy.expect_totals("orders", json!({"SUCCESS": 200})).await;
        assert_eq!(proxy.cli("replay --status SUCCESS").json().await["changed"], 200);
        proxy.expect_totals("orders", json!({"received": 400, "SUCCESS": 400})).await;
        let items = proxy.items("orders", "history=true&limit=400").await;
        let keys: Vec<_> = items.iter().map(|item| &item["key"]).collect();
        assert_eq!(keys[..200], keys[200..]);
        assert_eq!(proxy.cli("rejudge --dry-run").json().await["matched"], 0);
        assert_eq!(proxy.cli("audit").json().await["records"][0]["changed"], 200);
    }
}
