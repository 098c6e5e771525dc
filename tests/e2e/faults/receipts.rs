//! What is left of items whose calls have left the history.

use serde_json::{Value, json};

use super::{Plan, Rig, Store, on_both_stores};
use crate::support::eventually;
use crate::support::mock::{EAGER, Fate, MockA, MockB, route};

const FILLER_CALLS: usize = 40;
const FILLER_ITEMS: usize = 50;

fn order(id: &str, mobile: &str, card: &str) -> Value {
    json!({"$class": "com.acme.Order", "id": id, "amount": 1, "mobile": mobile, "plastic": card})
}

/// Batch 1 has `Ünal-7`, which takes two attempts, a key that repeats its masked card, and an
/// error. It is closed last, after the batches behind it have left the history.
async fn rig_with_receipts(store: Store, b: &MockB) -> Rig {
    b.each(|order, sightings| match &*order.id {
        "Ünal-7" if sightings < 2 => Fate::Unmentioned,
        "bad" => Fate::Failed("no"),
        _ => Fate::Done,
    });
    let routes = route(EAGER, "mask: [item.plastic]")
        .replace("key: item.id", "key: item.id, find_by: [item.mobile, item.plastic]");
    let plan = Plan { history: "max_size: 64KiB", routes: &routes, ..Plan::default() };
    let rig = Rig::start(store, b.address, plan).await;
    let first = [
        order("Ünal-7", "13800138000", "6222021111"),
        order("pay-6222022222", "13900139000", "6222022222"),
        order("bad", "", ""),
    ];
    MockA::new(rig.proxy.address).call("push", json!(first), json!({})).await.unwrap();
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 2, "ERROR": 1})).await;
    assert_searches(&rig, false).await;
    fill(&rig, 0).await;
    assert_eq!(rig.act("discard", json!({"key": "bad"})).await, 1);
    fill(&rig, FILLER_CALLS).await;
    expect_receipt(&rig, "bad").await;
    rig
}

async fn fill(rig: &Rig, first_call: usize) {
    let a = MockA::new(rig.proxy.address);
    for call in first_call..first_call + FILLER_CALLS {
        let keys: Vec<_> = (0..FILLER_ITEMS).map(|item| format!("f-{call}-{item}")).collect();
        a.push(&keys.join(" ")).await.unwrap();
    }
    expect_receipt(rig, &format!("f-{first_call}-0")).await;
}

async fn expect_receipt(rig: &Rig, key: &str) {
    let look = async || rig.proxy.items("orders", &format!("key={key}")).await;
    eventually("a receipt", look, |items| items.len() == 1 && items[0]["receipt"] == true).await;
}

async fn keys(rig: &Rig, query: &str) -> Vec<String> {
    let items = rig.proxy.items("orders", query).await;
    items.iter().map(|item| item["key"].as_str().unwrap().into()).collect()
}

/// A search finds the same with the call and without it.
async fn assert_searches(rig: &Rig, is_receipt: bool) {
    for (query, found) in [
        ("search=üNAL", &["Ünal-7"][..]),
        ("search=NAL-", &["Ünal-7"]),
        ("search=0013800", &["Ünal-7"]),
        ("search=6222021111", &["Ünal-7"]),
        ("search=622202", &[]),
        ("search=pay-62", &[]),
        ("search=PAY-6222022222", &["***"]),
        ("key=pay-6222022222", &["***"]),
        ("search=-713", &[]),
        ("history=true&min_attempts=2", &["Ünal-7"]),
        ("batch=1&status=SUCCESS&closed_since=2020-01-01T00:00Z", &["Ünal-7", "***"]),
        ("closed_until=2020-01-01T00:00Z", &[]),
    ] {
        assert_eq!(keys(rig, query).await, found, "{query}");
    }
    let item = rig.proxy.get("routes/orders/items/1/0").await;
    assert_eq!(item["receipt"], is_receipt);
    assert_eq!(item["attempts"], 2);
    assert_eq!(item["find_by"], json!({"item.mobile": "13800138000", "item.plastic": "***"}));
    assert!(item["closed_at"].is_string(), "{item}");
    let export = rig.proxy.cli("export --batch 1").ok().await;
    assert_eq!(export.lines().count(), 3);
    assert!(!export.contains("622202"), "{export}");
}

#[tokio::test]
async fn a_receipt_is_found_shown_and_exported_as_its_item_was() {
    on_both_stores(async |store| {
        let b = MockB::start();
        let mut rig = rig_with_receipts(store, &b).await;
        rig.proxy.restart().await;
        assert_searches(&rig, true).await;
        assert_eq!(keys(&rig, "status=DISCARDED&history=true").await, ["bad"]);

        let proxy = &rig.proxy;
        assert!(proxy.cli("ls --search 1380013").ok().await.contains("(receipt only)"));
        assert!(proxy.cli("show Ünal-7").ok().await.contains("Only its receipt is left"));
        proxy.cli("show never-sent").refused("The history of orders reaches back to").await;
        assert!(proxy.cli("status").ok().await.contains("RECEIPTS SINCE"));
        let said = proxy.cli("replay --key Ünal-7 --key never-sent").ok().await;
        assert!(said.contains("Skipped 1 item: closed, and only a receipt"), "{said}");
        assert!(said.contains("Keys that selected nothing: never-sent\n"), "{said}");
        let route = proxy.get("routes/orders").await;
        let since = |name: &str| route[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(since("receipts_since") < since("calls_since"), "{route}");
    })
    .await;
}

#[tokio::test]
async fn pages_give_each_item_once_and_in_order_while_calls_turn_into_receipts() {
    on_both_stores(async |store| {
        let b = MockB::start();
        let rig = rig_with_receipts(store, &b).await;
        let items = 3 + 2 * FILLER_CALLS * FILLER_ITEMS;
        let list = async {
            let mut places = Vec::new();
            let mut cursor = String::new();
            while places.len() < items {
                let path = format!("routes/orders/items?history=true&limit=333&cursor={cursor}");
                let page = rig.proxy.get(&path).await;
                let place = |it: &Value| (it["batch"].as_u64(), it["position"].as_u64());
                places.extend(page["items"].as_array().unwrap().iter().map(place));
                let Some(next) = page["next"].as_str() else { break };
                cursor = next.into();
            }
            places
        };
        let (places, ()) = tokio::join!(list, fill(&rig, 2 * FILLER_CALLS));
        assert!(places.is_sorted_by(|one, next| one < next));
        let last = (Some(1 + 2 * FILLER_CALLS as u64), Some(FILLER_ITEMS as u64 - 1));
        assert_eq!(places.get(items - 1), Some(&last), "{store:?}");

        let all = items + FILLER_CALLS * FILLER_ITEMS;
        assert_eq!(rig.proxy.cli("export --history").ok().await.lines().count(), all);
    })
    .await;
}

#[tokio::test]
async fn later_settings_apply_to_receipts_and_keep_removes_them() {
    on_both_stores(async |store| {
        let b = MockB::start();
        let mut rig = rig_with_receipts(store, &b).await;
        rig.push("bad=2").await.unwrap();
        rig.proxy.expect_totals("orders", json!({"ERROR": 1})).await;
        rig.proxy.edit("mask: [", "mask: [item.id, ");
        rig.proxy.restart_with("find_by: [item.mobile,", "find_by: [item.amount,").await;
        let item = rig.proxy.get("routes/orders/items/1/0").await;
        assert_eq!(item["key"], "***");
        assert_eq!(item["find_by"], json!({"item.plastic": "***"}));
        assert!(keys(&rig, "search=nal-").await.is_empty());
        assert!(keys(&rig, "search=13800138000").await.is_empty());
        assert_eq!(keys(&rig, "key=Ünal-7").await, ["***"]);
        // An item that still has its call is found by the new path too.
        assert_eq!(keys(&rig, "search=2&status=ERROR").await, ["***"]);

        rig.proxy.restart_with("max_size: 64KiB", "keep: 1s").await;
        let route = async || rig.proxy.get("routes/orders").await;
        let route = eventually("an empty history", route, |it| it["history_bytes"] == 0).await;
        assert_eq!(route["receipts_since"], Value::Null);
        assert!(keys(&rig, "key=Ünal-7").await.is_empty());
    })
    .await;
}

#[tokio::test]
async fn the_reach_begins_after_expired_calls_when_an_older_one_is_closed() {
    on_both_stores(async |store| {
        let b = MockB::start();
        b.each(|order, _| if order.id == "bad" { Fate::Failed("no") } else { Fate::Done });
        let plan = Plan { history: "keep: 1s", routes: &route(EAGER, ""), ..Plan::default() };
        let mut rig = Rig::start(store, b.address, plan).await;
        rig.push("bad").await.unwrap();
        rig.push("good").await.unwrap();
        let look = async || rig.proxy.items("orders", "key=good").await;
        eventually("the call to expire", look, Vec::is_empty).await;
        rig.proxy.restart_with("keep: 1s", "keep: 1h").await;
        assert_eq!(rig.act("resolve", json!({"key": "bad"})).await, 1);
        let route = rig.proxy.get("routes/orders").await;
        let received = rig.proxy.get("routes/orders/items/1/0").await["received_at"].take();
        let time = |it: &Value| it.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(time(&route["receipts_since"]) > time(&received), "{route}");
        assert_eq!(route["calls_since"], route["receipts_since"]);
    })
    .await;
}
