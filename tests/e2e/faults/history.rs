//! The history under a flood: each route keeps its share, and a slow call does not lift the limit.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Plan, Rig, Store, on_both_stores};
use crate::support::eventually;
use crate::support::mock::{EAGER, Fate, MockA, MockB, Reaction, orders, route};

const HISTORY: &str = "max_size: 64KiB";
const HISTORY_BYTES: u64 = 64 << 10;
/// Their hashes alone are over the limit.
const FLOOD_CALLS: usize = 60;
const FLOOD_ITEMS: usize = 50;

/// Returns once the flood's first call has left the history, and the rest fits.
pub async fn flood(rig: &Rig) {
    let a = MockA::new(rig.proxy.address);
    for call in 0..FLOOD_CALLS {
        let keys: Vec<_> = (0..FLOOD_ITEMS).map(|item| format!("flood-{call}-{item}")).collect();
        a.push(&keys.join(" ")).await.unwrap();
    }
    let first = async || rig.proxy.items("orders", "key=flood-0-0").await;
    eventually("a receipt", first, |items| items.len() == 1 && items[0]["receipt"] == true).await;
    let bytes = async || {
        let routes = rig.proxy.get("routes").await;
        routes.as_array().unwrap().iter().map(|it| it["history_bytes"].as_u64().unwrap()).sum()
    };
    eventually("the history to fit", bytes, |bytes: &u64| *bytes <= HISTORY_BYTES).await;
}

#[tokio::test]
async fn a_flood_evicts_neither_a_quiet_routes_call_nor_its_dedupe() {
    on_both_stores(async |store| {
        let b = MockB::start();
        let payments =
            route(EAGER, "dedupe: 10m").replace("orders", "payments").replace("push", "pay");
        let routes = &(route(EAGER, "") + &payments);
        let rig =
            Rig::start(store, b.address, Plan { history: HISTORY, routes, ..Plan::default() })
                .await;
        let payment = json!([{"$class": "com.acme.Order", "id": "P", "amount": 1}]);
        let pay =
            async || MockA::new(rig.proxy.address).call("pay", payment.clone(), json!({})).await;
        pay().await.unwrap();
        flood(&rig).await;
        assert_eq!(rig.proxy.items("payments", "key=P").await[0]["receipt"], false, "{store:?}");
        pay().await.unwrap();
        assert_eq!(b.calls().iter().filter(|call| **call == orders("P")).count(), 1, "{store:?}");
        // The flood has what the quiet route leaves, and not only half.
        let flooded = rig.proxy.get("routes/orders").await;
        assert!(flooded["history_bytes"].as_u64().unwrap() > HISTORY_BYTES * 3 / 4, "{flooded}");
    })
    .await;
}

#[tokio::test]
async fn a_slow_call_whose_key_keeps_coming_holds_up_no_trimming() {
    on_both_stores(async |store| {
        let b = MockB::start();
        b.react(|call| if call.len() == 2 { Reaction::Silence } else { Reaction::Usual });
        let plan = Plan { timeout: "1h", history: HISTORY, ..Plan::default() };
        let rig = Rig::start(store, b.address, plan).await;
        let repeating = async {
            b.expect_calls(1).await;
            let a = MockA::new(rig.proxy.address);
            while a.push("hot").await.is_ok() {}
        };
        let trimmed = async {
            let first = async || rig.proxy.items("orders", "batch=200").await;
            eventually("a receipt", first, |items| items.iter().any(|it| it["receipt"] == true))
                .await;
        };
        tokio::select! {
            answer = rig.push("hot held") => panic!("{store:?} held nothing: {answer:?}"),
            () = repeating => panic!("{store:?} refused a call"),
            () = trimmed => {}
        }
    })
    .await;
}

/// B holds a call of `old`, `same` and `alone`. Meanwhile A sends the first anew and the second
/// again, and floods those calls out of the history. Returns the held items once they rest.
async fn outlast_the_history(store: Store, confirms: bool) -> (MockB, Vec<Value>) {
    const HELD_FOR: Duration = Duration::from_secs(12);
    let b = MockB::start();
    b.react(|call| if call.len() == 3 { Reaction::Late(HELD_FOR) } else { Reaction::Usual });
    b.each(
        move |order, _| {
            if confirms || order.id.starts_with("flood") { Fate::Done } else { Fate::Unmentioned }
        },
    );
    let plan = Plan { timeout: "30s", history: HISTORY, ..Plan::default() };
    let rig = Rig::start(store, b.address, plan).await;
    let meanwhile = async {
        b.expect_calls(1).await;
        let done = |key| Reaction::Return(json!({"done": [key], "failed": {}}));
        b.react(move |call| match &*call[0].id {
            "old" => done("old"),
            "same" => done("same"),
            "alone" => done("alone"),
            _ => Reaction::Usual,
        });
        rig.push("old=2").await.unwrap();
        rig.push("same").await.unwrap();
        flood(&rig).await;
        let held = rig.proxy.items("orders", "batch=1").await;
        assert!(held.iter().all(|item| item["status"] == "SENDING"), "{store:?}: {held:?}");
    };
    tokio::join!(rig.push("old same alone"), meanwhile).0.unwrap();
    rig.proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    let held = async || rig.proxy.items("orders", "batch=1").await;
    let held = eventually("rest", held, |items| items[2]["status"] == "SUCCESS").await;
    (b, held)
}

#[tokio::test]
async fn a_slow_call_that_fails_holds_up_no_trimming_and_is_never_resent_stale() {
    on_both_stores(async |store| {
        let (b, held) = outlast_the_history(store, false).await;
        assert_eq!(held[0]["cause"], "overtaken", "{store:?}");
        assert_eq!(held[1]["status"], "SUPERSEDED", "{store:?}");
        let mut calls = b.calls();
        calls.retain(|call| !call[0].id.starts_with("flood"));
        assert_eq!(calls, ["old same alone", "old=2", "same", "alone"].map(orders), "{store:?}");
    })
    .await;
}

#[tokio::test]
async fn a_slow_call_that_crosses_trimmed_newer_content_is_no_success() {
    on_both_stores(async |store| {
        let (_, held) = outlast_the_history(store, true).await;
        assert_eq!(held[0]["cause"], "overtaken", "{store:?}");
        assert!(held[0]["reason"].as_str().unwrap().contains("has left the history"), "{held:?}");
        assert_eq!(held[1]["status"], "SUCCESS", "{store:?}");
    })
    .await;
}
