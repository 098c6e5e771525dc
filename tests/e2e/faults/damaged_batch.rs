//! One changed byte in one part of one batch costs only that batch.

use std::fs;

use backorder::store::embedded::Embedded;
use backorder::store::{Part, Store as _};
use serde_json::{Value, json};

use super::{Plan, Rig, Store, on_both_stores, read_files};
use crate::support::mock::{Fate, MockA, MockB, Reaction, route};
use crate::support::{Webhook, eventually};

const ONLY_BY_RETRY: &str = "mode: subset, backoff: {first: 1h, max: 1h}, rate: 100000/s";
const SECRET: &str = "4111222233334444";

fn ten(name: &str) -> String {
    (0..10).map(|nth| format!("{name}-with-a-rather-long-key-{nth} ")).collect()
}

/// B confirms what begins with `done`, refuses what begins with `failed`, and forgets the rest.
fn choosy_b() -> MockB {
    let b = MockB::start();
    b.each(|order, _| match &order.id {
        id if id.starts_with("done") => Fate::Done,
        id if id.starts_with("failed") => Fate::Failed("card 4111222233334444 is blocked"),
        _ => Fate::Unmentioned,
    });
    b
}

impl Rig {
    async fn with_routes(store: Store, b: &MockB, routes: &str) -> Self {
        Self::start(store, b.address, Plan { routes, ..Plan::default() }).await
    }

    /// Kills the proxy, and flips a bit of a part of `orders`. Returns the file's or the key's name.
    async fn damage(&mut self, batch: u64, part: Part) -> String {
        self.proxy.kill();
        if let Some(redis) = &self.redis {
            let name = match part {
                Part::State => "s".into(),
                Part::Hashes => "p".into(),
                Part::Call => "c".into(),
                Part::Keys => "k".into(),
                Part::Journal(nth) => format!("j{nth}"),
            };
            let key = format!("backorder:{{orders}}:{name}:{batch}");
            assert!(redis.ask::<bool>(&format!("EXISTS {key}")), "{key}");
            redis.ask::<Vec<i64>>(&format!("BITFIELD {key} INCRBY u1 100 1"));
            return key;
        }
        let store = Embedded::open(&self.data()).unwrap();
        let value = store.read("orders", part, &[batch]).await.unwrap().remove(0).unwrap();
        drop(store);
        // The copy in the states, if there is one, is the one that is read.
        let mut files = Vec::from_iter(read_files(&self.data()));
        files.sort_by_key(|(path, _)| path.extension().is_none_or(|it| it != "states"));
        for (path, mut bytes) in files {
            if let Some(at) = memchr::memmem::rfind(&bytes, &value) {
                bytes[at + value.len() / 2] ^= 1;
                fs::write(&path, bytes).unwrap();
                return path.file_name().unwrap().to_str().unwrap().into();
            }
        }
        panic!("no segment has {part:?} of batch {batch}");
    }

    /// Waits until `len` items of the batch are ERROR with a reason that names it and `place`.
    async fn expect_damaged(&self, batch: u64, place: &str, len: usize) {
        let look =
            async || self.proxy.items("orders", &format!("batch={batch}&status=ERROR")).await;
        let all_named = |items: &Vec<Value>| {
            items.len() == len && items.iter().all(|item| names_damage(item, batch, place))
        };
        eventually("the damage to be named", look, all_named).await;
    }

    async fn expect_no_backlog(&self) {
        let look = async || self.proxy.get("routes/orders").await;
        eventually("no backlog", look, |it| it["backlog_bytes"] == 0 && it["damaged_items"] == 0)
            .await;
        self.proxy.expect_totals("orders", json!({"SENDING": 0, "BLOCKED": 0, "ERROR": 0})).await;
    }
}

fn names_damage(item: &Value, batch: u64, place: &str) -> bool {
    let reason = item["reason"].as_str().unwrap_or_default();
    item["cause"] == "unreadable"
        && reason.starts_with(&format!("batch {batch} of route orders is damaged"))
        && reason.contains(place)
}

async fn expect_told(webhook: &Webhook, what: &str, wanted: impl Fn(&Value) -> bool) {
    eventually(what, async || webhook.items(), |items| items.iter().any(&wanted)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn damaged_search_texts_cost_nothing() {
    let b = choosy_b();
    let mut rig = Rig::with_routes(Store::Redis, &b, &route(ONLY_BY_RETRY, "")).await;
    rig.push(&ten("first")).await.unwrap();
    rig.proxy.expect_totals("orders", json!({"BLOCKED": 10})).await;
    rig.damage(1, Part::Keys).await;
    rig.proxy.restart().await;
    assert_eq!(rig.proxy.items("orders", "search=LONG-KEY-7&status=BLOCKED").await.len(), 1);
    b.each(|_, _| Fate::Done);
    assert_eq!(rig.act("retry", json!({"search": "first"})).await, 10);
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 10})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_call_becomes_error_and_all_else_goes_on() {
    on_both_stores(async |store| {
        let b = choosy_b();
        let alerts = Webhook::start().await;
        let callbacks = Webhook::start().await;
        let callback = format!("callback: {{webhook: {{url: '{}', secret: s}}}}", callbacks.url());
        let orders = route(ONLY_BY_RETRY, &callback);
        let refunds = orders.replace("orders", "refunds").replace("push", "refund");
        let mut rig = Rig::with_routes(store, &b, &(orders + &refunds + &alerts.settings())).await;
        for name in ["first", "second", "third", "done"] {
            rig.push(&ten(name)).await.unwrap();
        }
        rig.proxy.expect_totals("orders", json!({"BLOCKED": 30, "SUCCESS": 10})).await;
        let of_first = rig.damage(1, Part::Call).await;
        let of_second = rig.damage(2, Part::Call).await;
        let of_closed = rig.damage(4, Part::Call).await;
        rig.proxy.restart().await;

        // A resend finds the first, and a listing the second.
        b.each(|order, _| if order.id == "failed" { Fate::Failed("no") } else { Fate::Done });
        rig.act("retry", json!({"batch": 1})).await;
        expect_told(&alerts, "an alert", |item| names_damage(item, 1, &of_first)).await;
        expect_told(&callbacks, "a callback", |item| names_damage(item, 1, &of_first)).await;
        let listed = rig.proxy.cli("ls --route orders").ok().await;
        assert!(listed.contains(&of_second) && listed.contains("third-"), "{listed}");
        expect_told(&alerts, "an alert", |item| names_damage(item, 2, &of_second)).await;
        rig.expect_damaged(1, &of_first, 10).await;
        rig.expect_damaged(2, &of_second, 10).await;
        rig.expect_ready().await;

        let refund = json!([{"$class": "com.acme.Order", "id": "failed", "amount": 1}]);
        MockA::new(rig.proxy.address).call("refund", refund, json!({})).await.unwrap();
        expect_told(&alerts, "the other route's alert", |item| item["key"] == "failed").await;
        rig.act("retry", json!({"batch": 3})).await;
        expect_told(&callbacks, "a neighbour's callback", |item| item["status"] == "SUCCESS").await;

        let shown = rig.proxy.cli("show --route orders --batch 4 --position 0").ok().await;
        assert!(shown.contains("SUCCESS") && shown.contains(&of_closed), "{shown}");
        let exported = rig.proxy.cli("export --route orders --batch 2").ok().await;
        assert_eq!(exported.lines().filter(|line| line.contains(&of_second)).count(), 10);
        assert_eq!(rig.act("replay", json!({"batch": 4})).await, 0);
        assert_eq!(rig.act("rejudge", json!({})).await, 0);
        let damage = "orders has 20 items that are ERROR because of damage";
        assert!(rig.proxy.cli("status").ok().await.contains(damage));
        assert!(rig.proxy.cli("doctor backorder.yaml").refused("failed").await.contains(damage));

        assert_eq!(rig.act("resolve", json!({"batch": 1})).await, 10);
        assert_eq!(rig.act("discard", json!({"batch": 2})).await, 10);
        rig.expect_no_backlog().await;
        rig.proxy.cli("doctor backorder.yaml").ok().await;
        assert_eq!(b.calls().len(), 6);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_uncovers_no_secret() {
    for part in [Part::Call, Part::Journal(0)] {
        on_both_stores(async |store| {
            let b = choosy_b();
            let mut rig = Rig::with_routes(store, &b, &route(ONLY_BY_RETRY, "")).await;
            rig.push(&format!("failed={SECRET} {}", ten("done"))).await.unwrap();
            rig.proxy.expect_totals("orders", json!({"ERROR": 1})).await;
            assert!(rig.proxy.cli("ls").ok().await.contains(SECRET));
            let place = rig.damage(1, part).await;
            let masks = "mask: [item.amount, reply.failed.*], method: push";
            rig.proxy.restart_with("method: push", masks).await;
            for command in ["ls", "status", "export", "show --batch 1 --position 0"] {
                let said = rig.proxy.cli(command).ok().await;
                assert!(!said.contains(SECRET), "{part:?}, {command}: {said}");
                assert!(!command.starts_with("show") || said.contains(&place), "{said}");
            }
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_journal_entry_changes_no_item() {
    on_both_stores(async |store| {
        let b = choosy_b();
        let mut rig = Rig::with_routes(store, &b, &route(ONLY_BY_RETRY, "dedupe: 1h")).await;
        rig.push(&ten("done")).await.unwrap();
        rig.push(&format!("late {}", ten("done-too"))).await.unwrap();
        rig.proxy.expect_totals("orders", json!({"SUCCESS": 20, "BLOCKED": 1})).await;
        rig.damage(1, Part::Journal(0)).await;
        let place = rig.damage(2, Part::Journal(0)).await;
        rig.proxy.restart().await;

        rig.push(&ten("done")).await.unwrap();
        assert_eq!(b.calls().len(), 3, "there was no reply to repeat");
        assert_eq!(rig.act("rejudge", json!({})).await, 0);
        b.each(|_, _| Fate::Done);
        rig.act("retry", json!({"key": "late"})).await;
        rig.expect_no_backlog().await;
        let timeline = rig.proxy.get("routes/orders/items/2/0").await["timeline"].take();
        let events = timeline.as_array().unwrap().iter().map(|it| it["event"].as_str().unwrap());
        assert_eq!(events.collect::<Vec<_>>(), ["received", "damaged", "acted", "sent"]);
        assert!(timeline[1]["reason"].as_str().unwrap().contains(&place));
        rig.expect_ready().await;
    })
    .await;
}

/// The first batch is with B when the proxy dies, so it is compared only after the damage.
async fn older_items_after_damage_to(store: Store, parts: &[Part]) -> Vec<String> {
    let b = MockB::start();
    b.react(|_| Reaction::Silence);
    let mut rig = Rig::start(store, b.address, Plan::default()).await;
    let a = MockA::new(rig.proxy.address);
    tokio::spawn(async move { a.push("changed=1 kept").await });
    b.expect_calls(1).await;
    b.react(|_| Reaction::Usual);
    rig.push(&format!("changed=2 {}", ten("done"))).await.unwrap();
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 11, "SENDING": 2})).await;
    for &part in parts {
        rig.damage(2, part).await;
    }
    rig.proxy.restart().await;
    rig.proxy.expect_totals("orders", json!({"SENDING": 0, "BLOCKED": 0})).await;
    assert_eq!(rig.proxy.items("orders", "batch=2&history=true&status=SUCCESS").await.len(), 11);
    assert!(b.calls()[2..].concat().iter().all(|order| order.id == "kept"));
    let items = rig.proxy.items("orders", "batch=1&history=true").await;
    let state = |item: &Value| item["cause"].as_str().or(item["status"].as_str()).unwrap().into();
    items.iter().map(state).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_batchs_damaged_hashes_still_keep_old_from_overwriting_new() {
    on_both_stores(async |store| {
        let (rebuilt, lost) = tokio::join!(
            older_items_after_damage_to(store, &[Part::Hashes]),
            older_items_after_damage_to(store, &[Part::Hashes, Part::Call]),
        );
        assert_eq!(rebuilt, ["overtaken", "SUCCESS"]);
        assert_eq!(lost, ["overtaken", "overtaken"]);
    })
    .await;
}

/// Batch 1 is blocked, and batch 2 waits behind it in a lane.
async fn damage_frees_the_lanes(store: Store, parts: &[Part]) {
    let b = choosy_b();
    let ordered = route(ONLY_BY_RETRY, "answer: accepted, order_by: item.id");
    let mut rig = Rig::with_routes(store, &b, &ordered).await;
    rig.push(&format!("shared=1 {}", ten("done"))).await.unwrap();
    rig.push("shared=2").await.unwrap();
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 10, "BLOCKED": 2})).await;
    let mut places = Vec::new();
    for &part in parts {
        places.push(rig.damage(1, part).await);
    }
    b.each(|_, _| Fate::Done);
    rig.proxy.restart().await;
    assert_eq!(rig.proxy.items("orders", "batch=1&history=true").await.len(), 11);
    rig.expect_damaged(1, &places[0], 1).await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 11, "ERROR": 1})).await;

    rig.act("retry", json!({"batch": 1})).await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 11, "ERROR": 1})).await;
    assert_eq!(b.calls().len(), 2, "the older version was sent after the newer");
    assert_eq!(rig.act("discard", json!({"batch": 1})).await, 1);
    rig.push(&format!("shared=3 {}", ten("done"))).await.unwrap();
    rig.expect_no_backlog().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_with_damaged_hashes_or_state_holds_up_no_lane() {
    for parts in [&[Part::Hashes][..], &[Part::Hashes, Part::Call]] {
        on_both_stores(|store| damage_frees_the_lanes(store, parts)).await;
    }
    for parts in [&[Part::State][..], &[Part::State, Part::Hashes]] {
        on_both_stores(async |store| damage_frees_the_lanes(store, parts).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_state_is_rebuilt_from_the_journal() {
    let b = choosy_b();
    let alerts = Webhook::start().await;
    let routes = route(ONLY_BY_RETRY, "") + &alerts.settings();
    let mut rig = Rig::with_routes(Store::Redis, &b, &routes).await;
    for orders in ["done-1 failed-1 late-1", "done-2", "late-3", "late-4", "done-5 late-5"] {
        rig.push(orders).await.unwrap();
    }
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 3, "ERROR": 1, "BLOCKED": 4})).await;
    let key = rig.damage(1, Part::State).await;
    rig.damage(2, Part::State).await;
    rig.redis().ask::<()>("SET backorder:{orders}:s:3 cut");
    rig.redis().ask::<()>("DEL backorder:{orders}:s:4");
    rig.proxy.restart().await;
    let ledger = "done-1 SUCCESS, failed-1 ERROR unreadable, late-1 ERROR unreadable, \
                  done-2 SUCCESS, late-3 ERROR unreadable, late-4 ERROR unreadable";
    rig.proxy.expect_ledger(&format!("{ledger}, done-5 SUCCESS, late-5 BLOCKED")).await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 3, "ERROR": 4, "BLOCKED": 1})).await;
    expect_told(&alerts, "an alert", |item| names_damage(item, 1, &key)).await;

    // With no journal either, nothing shows that B confirmed an item.
    rig.damage(5, Part::State).await;
    rig.damage(5, Part::Journal(0)).await;
    rig.proxy.restart().await;
    let last = "done-5 ERROR unreadable, late-5 ERROR unreadable";
    rig.proxy.expect_ledger(&format!("{ledger}, {last}")).await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 2, "ERROR": 6, "BLOCKED": 0})).await;
    rig.expect_ready().await;

    b.each(|_, _| Fate::Done);
    assert_eq!(rig.act("retry", json!({"status": "ERROR"})).await, 6);
    rig.expect_no_backlog().await;
    rig.damage(2, Part::State).await;
    rig.proxy.restart_with("history: {", "history: {keep: 1s").await;
    let parts = async || rig.redis.as_ref().unwrap().ask::<Vec<String>>("KEYS *}:[spcj]*:[0-9]");
    eventually("the history to be trimmed", parts, Vec::is_empty).await;
    assert_eq!(rig.proxy.get("routes/orders").await["history_bytes"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_state_that_is_damaged_while_its_batch_is_with_b_is_told_unasked() {
    on_both_stores(async |store| {
        let b = MockB::start();
        b.react(|_| Reaction::Silence);
        let alerts = Webhook::start().await;
        let routes = route(ONLY_BY_RETRY, "") + &alerts.settings();
        let mut rig = Rig::with_routes(store, &b, &routes).await;
        let a = MockA::new(rig.proxy.address);
        tokio::spawn(async move { a.push("A B").await });
        b.expect_calls(1).await;
        let key = rig.damage(1, Part::State).await;
        rig.proxy.restart().await;
        expect_told(&alerts, "an alert", |item| names_damage(item, 1, &key)).await;
        rig.proxy.expect_totals("orders", json!({"ERROR": 2, "SENDING": 0})).await;
        rig.act("discard", json!({"batch": 1})).await;
        rig.expect_no_backlog().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_is_missing_from_redis_hides_no_item() {
    let b = choosy_b();
    let mut rig = Rig::with_routes(Store::Redis, &b, &route(ONLY_BY_RETRY, "")).await;
    for orders in ["done", "late-2", "late-3"] {
        rig.push(orders).await.unwrap();
    }
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 1, "BLOCKED": 2})).await;
    for key in ["c:1", "c:2", "p:3"] {
        assert!(rig.redis().ask::<bool>(&format!("DEL backorder:{{orders}}:{key}")));
    }
    rig.proxy.expect_ledger("SUCCESS, ERROR unreadable, late-3 ERROR unreadable").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn migrate_copies_damaged_parts_as_damaged() {
    let b = choosy_b();
    let routes = route(ONLY_BY_RETRY, "");
    let mut source = Rig::with_routes(Store::Embedded, &b, &routes).await;
    let mut target = Rig::with_routes(Store::Redis, &b, &routes).await;
    target.proxy.kill();
    for name in ["first", "second", "done", "fourth"] {
        source.push(&ten(name)).await.unwrap();
    }
    source.proxy.expect_totals("orders", json!({"BLOCKED": 30, "SUCCESS": 10})).await;
    for (batch, part) in [(1, Part::Call), (2, Part::Hashes), (3, Part::Journal(0))] {
        source.damage(batch, part).await;
    }
    let to = target.proxy.folder.path().join("backorder.yaml");
    source.proxy.cli("migrate backorder.yaml").arg(to.to_str().unwrap()).ok().await;
    target.proxy.restart().await;
    target.expect_damaged(2, "migrate", 10).await;
    assert_eq!(target.proxy.items("orders", "history=true").await.len(), 40);
    target.expect_damaged(1, "migrate", 10).await;
    target.proxy.expect_totals("orders", json!({"BLOCKED": 10, "SUCCESS": 10})).await;
}
