//! The ledger's limits, its history, and what a start refuses.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::mock::{EAGER, Fate, MockA, MockB, Reaction, route};
use crate::support::{Proxy, Webhook, any_port, eventually};

#[tokio::test]
async fn a_full_backlog_refuses_calls_but_not_state_changes() {
    let b = MockB::start();
    let webhook = Webhook::start().await;
    b.each(|_, _| Fate::Failed("no"));
    let settings = route(EAGER, "max_backlog: 2KiB") + &webhook.settings();
    let proxy = Proxy::before(b.address, &settings).await;
    let a = MockA::new(proxy.address);
    let mut taken = 0;
    let refusal = loop {
        match a.push(&format!("order-{taken}")).await {
            Ok(_) if taken < 100 => taken += 1,
            refused => break refused.unwrap_err(),
        }
    };
    assert!(refusal.contains("max_backlog") && refusal.contains("neither recorded"), "{refusal}");
    assert_eq!(b.calls().len(), taken);
    proxy.expect_totals("orders", json!({"received": taken, "ERROR": taken})).await;
    let told = async || {
        let alerts = webhook.alerts().into_iter().filter(|it| it["type"] == "backlog_half_full");
        alerts.map(|alert| alert["firing"].clone()).collect::<Value>()
    };
    eventually("an alert", told, |told| *told == json!([true])).await;

    b.each(|_, _| Fate::Done);
    proxy.act("orders", json!({"action": "retry"})).await;
    eventually("the end of the alert", told, |told| *told == json!([true, false])).await;
    a.push("room").await.unwrap();
}

#[tokio::test]
async fn the_history_drops_its_oldest_but_never_an_open_batch() {
    for history in ["max_size: 2KiB", "keep: 1s"] {
        let b = MockB::start();
        b.each(|order, _| if order.id == "open" { Fate::Failed("no") } else { Fate::Done });
        let settings = format!("{}store: {{history: {{{history}}}}}\n", route(EAGER, ""));
        let proxy = Proxy::before(b.address, &settings).await;
        let a = MockA::new(proxy.address);
        a.push("open kept").await.unwrap();
        for id in 0..30 {
            a.push(&id.to_string()).await.unwrap();
        }
        let has_no_call = |items: &Vec<Value>| items.iter().all(|item| item["receipt"] == true);
        eventually(history, async || proxy.items("orders", "key=9").await, has_no_call).await;
        proxy.expect_totals("orders", json!({"received": 32, "SUCCESS": 31, "ERROR": 1})).await;
        assert_eq!(proxy.items("orders", "key=kept").await[0]["status"], "SUCCESS");
        if history.starts_with("max_size") {
            assert_eq!(proxy.items("orders", "key=29").await[0]["batch"], 31);
        }
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_recorded_forwarded_and_never_a_success() {
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    let a = MockA::new(proxy.address);
    a.call("push", json!("not a list"), json!({})).await.unwrap();
    b.react(|_| Reaction::Return(json!({"done": ["A", "never sent"], "failed": {}})));
    a.push("A B").await.unwrap();
    proxy.expect_totals("orders", json!({"received": 3, "ERROR": 3})).await;
    assert_eq!(proxy.items("orders", "cause=unreadable").await.len(), 3);
    assert_eq!(b.calls().len(), 2);
}

#[tokio::test]
async fn a_listing_goes_on_where_its_cursor_says() {
    let b = MockB::start();
    b.each(|_, _| Fate::Failed("no"));
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    for call in ["A B C", "D", "E F G"] {
        MockA::new(proxy.address).push(call).await.unwrap();
    }
    proxy.expect_totals("orders", json!({"ERROR": 7})).await;
    let mut pages = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(from) = cursor {
        let page = proxy.get(&format!("routes/orders/items?status=&limit=2&cursor={from}")).await;
        let keys = page["items"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap());
        pages.push(keys.collect::<String>());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(pages, ["AB", "CD", "EF", "G"]);
}

#[tokio::test]
async fn a_start_that_would_strand_open_items_is_refused() {
    let b = MockB::start();
    b.each(|_, _| Fate::Failed("no"));
    let mut proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    MockA::new(proxy.address).push("A").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    proxy.kill();
    let file = proxy.folder.path().join("backorder.yaml");
    let settings = std::fs::read_to_string(&file).unwrap();
    for (old, new, why) in [
        ("item.id", "item.amount", "another `request`"),
        ("name: orders", "name: other", "no longer"),
    ] {
        std::fs::write(&file, settings.replace(old, new)).unwrap();
        let mut run = Command::new(crate::support::binary());
        let ended = run.arg("run").arg(&file).args(["--listen=127.0.0.1:0", "--admin=127.0.0.1:0"]);
        let ended = ended.output().unwrap();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.code() == Some(1) && said.contains(why), "{said}");
    }
    proxy.restart().await;
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
}

#[tokio::test]
async fn a_refused_alert_survives_a_restart_and_delays_no_other_target() {
    let b = MockB::start();
    let well = Webhook::start().await;
    let up = Arc::new(AtomicBool::new(false));
    let listener = tokio::net::TcpListener::bind(any_port()).await.unwrap();
    let sick =
        format!("  sick: {{type: webhook, url: 'http://{}/'}}\n", listener.local_addr().unwrap());
    let (tries, mut tried) = tokio::sync::mpsc::unbounded_channel();
    let is_up = up.clone();
    let answer = async move |body: String| {
        let status = if is_up.load(Relaxed) { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
        _ = tries.send((status, body));
        status
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    b.each(|_, _| Fate::Failed("no"));

    let mut alone = Proxy::before(b.address, &format!("{}notify:\n{sick}", route(EAGER, ""))).await;
    MockA::new(alone.address).push("lonely").await.unwrap();
    for _ in 0..2 {
        assert!(tried.recv().await.unwrap().1.contains("lonely"));
    }
    assert_eq!(alone.items("orders", "").await[0]["notified"], false);
    alone.kill();

    let both = Proxy::before(b.address, &(route(EAGER, "") + &well.settings() + &sick)).await;
    MockA::new(both.address).push("shared").await.unwrap();
    eventually("the well target's alert", async || well.items(), |items| items.len() == 1).await;

    up.store(true, Relaxed);
    alone.restart().await;
    let mut owed = vec!["lonely", "shared"];
    while !owed.is_empty() {
        let (status, body) =
            tokio::time::timeout(crate::support::PATIENCE, tried.recv()).await.unwrap().unwrap();
        owed.retain(|key| status != StatusCode::OK || !body.contains(key));
    }
    let listed = async || alone.items("orders", "").await;
    eventually("`notified`", listed, |items| items[0]["notified"] == true).await;
    assert_eq!(well.items().len(), 1);
}
