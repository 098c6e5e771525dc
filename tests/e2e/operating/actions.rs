//! Retry, resolve, discard and pause.

use serde_json::json;

use super::{calls_from, start, start_with};
use crate::support::mock::{EAGER, Fate, MockA, route};
use crate::support::{Dubbo, Proxy, Scenario, Way, Wire};

#[tokio::test]
async fn a_retry_goes_in_tranches_and_is_safe_to_repeat() {
    let (a, proxy, b) = start("").await;
    a.push("A=0 B C=0").await.unwrap();
    a.push("D=0").await.unwrap();
    let stuck = "A ERROR failed, B SUCCESS, C ERROR failed, D ERROR failed";
    proxy.expect_ledger(stuck).await;
    b.each(|_, _| Fate::Done);

    let retry = |more| proxy.cli(&format!("retry --route orders --status ERROR {more}"));
    assert_eq!(retry("--dry-run").ok().await, "Would retry 3 items.\n");
    proxy.expect_ledger(stuck).await;
    assert!(retry("--limit 1 --note first").ok().await.starts_with("Retried 1 item.\nMore"));
    proxy.expect_ledger("A SUCCESS, B SUCCESS, C ERROR failed, D ERROR failed").await;

    let (one, other) = tokio::join!(retry("").json(), retry("").json());
    assert_eq!(one["changed"].as_u64().unwrap() + other["changed"].as_u64().unwrap(), 2);
    proxy.expect_ledger("A SUCCESS, B SUCCESS, C SUCCESS, D SUCCESS").await;
    assert_eq!(b.calls().len(), 5);

    let audit = proxy.cli("audit").json().await;
    let records = audit["records"].as_array().unwrap();
    assert_eq!(records.len(), 3, "a dry run leaves no record");
    let first = ["who", "action", "note", "changed", "filter"].map(|name| &records[2][name]);
    assert_eq!(json!(first), json!(["alice", "retry", "first", 1, {"status": "ERROR"}]));
    assert!(proxy.cli("audit").ok().await.contains("status=ERROR  first"));
}

#[tokio::test]
async fn resolve_and_discard_close_only_what_is_selected() {
    let (a, proxy, b) = start("").await;
    a.push("A=0 B=0 C=0 D=0 E").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 4})).await;
    proxy.cli("discard").refused("needs a selection").await;
    proxy.cli("discard --reason=").refused("--reason").await;
    let all = json!({"action": "discard", "filter": {"reason": "", "history": true}});
    let refusal = proxy.request(reqwest::Method::POST, "/api/v1/routes/orders/actions").json(&all);
    assert_eq!(refusal.send().await.unwrap().status(), 400);
    assert_eq!(proxy.cli("discard --until 1h").ok().await, "Discarded 0 items.\n");
    assert_eq!(proxy.cli("discard --since 1h --dry-run").json().await["matched"], 4);
    assert_eq!(proxy.cli("resolve --reason amount --dry-run").json().await["changed"], 0);

    std::fs::write(proxy.folder.path().join("k.csv"), "\u{feff}订单号\r\nB\r\n\r\n C\r\nE\r\n")
        .unwrap();
    let said = proxy.cli("discard --keys k.csv").ok().await;
    let wanted = "Discarded 2 items.\nSkipped 1 item: closed, or with B now.\n";
    assert_eq!(said, format!("{wanted}Keys that selected nothing: 订单号\n"));
    assert_eq!(proxy.cli("resolve --key A --key B").json().await["changed"], 1);
    assert_eq!(proxy.cli("resolve --key A --key B").json().await["changed"], 0);
    proxy.expect_ledger("A SUCCESS, B DISCARDED, C DISCARDED, D ERROR failed, E SUCCESS").await;
    assert_eq!(b.calls().len(), 1);
}

#[tokio::test]
async fn a_pause_holds_resends_across_a_restart() {
    let (a, mut proxy, b) = start("").await;
    assert!(proxy.cli("pause --dry-run").ok().await.contains("would be paused"));
    assert!(proxy.cli("pause").ok().await.contains("are now paused"));
    assert!(proxy.cli("pause").ok().await.contains("were already paused"));
    a.push("A=9 B=0").await.unwrap();
    proxy.expect_ledger("A BLOCKED, B ERROR failed").await;
    b.each(|_, _| Fate::Done);
    proxy.restart().await;

    assert!(proxy.cli("retry --key B").ok().await.contains("waiting: paused"));
    MockA::new(proxy.address).push("C").await.unwrap();
    assert!(proxy.cli("status").ok().await.contains("paused"));
    proxy.expect_ledger("A BLOCKED, B BLOCKED, C SUCCESS").await;
    assert_eq!(calls_from(&b, 1), "C=1");
    proxy.cli("resume").ok().await;
    proxy.expect_ledger("A SUCCESS, B SUCCESS, C SUCCESS").await;
}

#[tokio::test]
async fn a_bulk_retry_never_sends_old_over_new() {
    let (a, proxy, b) = start("").await;
    a.push("A=0 B=0 C=0").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 3})).await;
    b.each(|_, _| Fate::Done);
    a.push("A=2").await.unwrap();
    // One newer item comes before the retry, and one between it and the resend.
    proxy.cli("pause").ok().await;
    proxy.cli("retry --status ERROR").ok().await;
    a.push("B=2").await.unwrap();
    proxy.cli("resume").ok().await;
    let parked = "A ERROR overtaken, B ERROR overtaken, C SUCCESS, A SUCCESS, B SUCCESS";
    proxy.expect_ledger(parked).await;
    let said = proxy.cli("retry --key A --key B --status ERROR").ok().await;
    assert!(said.starts_with("Retried 0 items.\nSkipped 2") && said.contains("--cause"), "{said}");
    assert_eq!(calls_from(&b, 1), "A=2, B=2, C=0");

    proxy.cli("retry --key A --cause overtaken").ok().await;
    proxy.expect_ledger(&parked.replace("A ERROR overtaken", "A SUCCESS")).await;
    assert_eq!(calls_from(&b, 4), "A=0");
}

#[tokio::test]
async fn a_rejected_item_is_retried_only_by_its_cause() {
    let (a, proxy, _b) = start_with(&route(EAGER, "").replace("ERROR", "REJECTED")).await;
    a.push("A=0").await.unwrap();
    proxy.expect_ledger("A ERROR rejected").await;
    assert_eq!(proxy.cli("retry").json().await["skipped"], 1);
    proxy.cli("retry --cause rejected --set item.amount=1").ok().await;
    proxy.expect_ledger("A SUCCESS").await;
}

#[tokio::test]
async fn a_mend_is_tried_on_every_batch_first_and_keeps_the_original() {
    let (a, proxy, b) = start("").await;
    let order = |id: usize| json!({"$class": "com.acme.Order", "id": id.to_string(), "amount": 0, "size": 1});
    // More batches than a page, and the last of them has no `size`.
    let calls = (0..130).map(|id| a.call("push", json!([order(id)]), json!({})));
    futures_util::future::try_join_all(calls).await.unwrap();
    a.push("A=0 B=0").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 132})).await;
    proxy.cli("retry --status ERROR --set item.size=2").refused("batch 131 cannot be").await;
    proxy.cli("retry --key A --set item.amount=lots").refused("number").await;
    proxy.cli("retry --key A --set item.id=Z").refused("key").await;
    proxy.cli("retry --key A --set item.amount").refused("item.amount=12.50").await;
    assert_eq!(proxy.cli("audit").json().await["records"], json!([]));

    proxy.cli("retry --key A --set item.amount=7 --note typo").ok().await;
    proxy.expect_totals("orders", json!({"ERROR": 131, "SUCCESS": 1})).await;
    assert_eq!(calls_from(&b, 131), "A=7");
    let shown = &proxy.cli("show A").json().await[0];
    assert_eq!(shown["patches"], json!([{"path": "item.amount", "value": "7"}]));
    assert_eq!(shown["item"]["amount"], 0);
}

#[tokio::test]
async fn a_mend_keeps_the_java_type() {
    let triple = Way::new(Dubbo::V3_3, Wire::TripleWrapper);
    for way in [Way::DEFAULT, Way::DEFAULT.fastjson2(), triple] {
        let scenario = Scenario::new(way).await;
        let proxy = Proxy::before(scenario.b(), &way.orders_route()).await;
        scenario.script(json!({"items": {"G": ["no", "no", "done"]}})).await;
        scenario.push(proxy.address, &["F", "G"]).await.returned();
        proxy.expect_ledger("F SUCCESS, G ERROR failed").await;
        let sent = proxy.cli("show G").json().await[0]["item"].take();
        let fields = ["quantity", "amount", "priority", "note"];
        let mend = |values: [String; 4]| {
            let sets =
                fields.iter().zip(values).map(|(name, to)| format!("--set=item.{name}={to}"));
            sets.fold(proxy.cli("retry --key G"), |cli, set| cli.arg(&set)).ok()
        };

        // fastjson2 writes an enum as its ordinal.
        let low = if sent["priority"].is_number() { "0" } else { "LOW" };
        mend(["41", "12.50", low, "7"].map(String::from)).await;
        assert_eq!(scenario.received(2).await[1].changed, ["G"]);
        proxy.expect_ledger("F SUCCESS, G ERROR failed").await;
        // Java's `equals` holds again only if the int, BigDecimal, enum and String all are such.
        mend(fields.map(|it| sent[it].as_str().map_or(sent[it].to_string(), String::from))).await;
        assert_eq!(scenario.received(3).await[2].changed, [""; 0]);
        proxy.expect_ledger("F SUCCESS, G SUCCESS").await;
    }
}
