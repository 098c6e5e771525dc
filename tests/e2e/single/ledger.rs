use serde_json::{Value, json};

use super::{KEYED, ORDER, STRING, code, order, route, start};
use crate::support::mock::{MockA, MockB, orders};
use crate::support::{Proxy, Webhook, eventually};

#[tokio::test]
async fn three_tries_of_a_call_with_no_key_leave_one_open_item_which_survives_a_kill() {
    let (a, mut proxy, b) = start(503, "").await;
    for amount in [1, 1, 1, 2] {
        a.invoke("Orders.create", ORDER, order("A", amount)).await.unwrap();
    }
    a.invoke("Orders.find", STRING, json!(["A"])).await.unwrap();
    proxy.expect_totals("orders", json!({"received": 4, "SUPERSEDED": 2})).await;
    proxy.kill();
    b.react(|_| code(200));
    proxy.restart().await;
    proxy.expect_totals("orders", json!({"SUCCESS": 2, "SUPERSEDED": 2})).await;
    assert_eq!(proxy.get("routes/orders").await["mode"], "whole");
}

#[tokio::test]
async fn a_stuck_create_is_parked_once_a_cancel_for_its_key_has_passed() {
    let b = MockB::start();
    b.react(|sent| code(if sent.is_empty() { 200 } else { 503 }));
    let webhook = Webhook::start().await;
    let proxy = Proxy::before(b.address, &(route(KEYED) + &webhook.settings())).await;
    let a = MockA::new(proxy.address);
    a.invoke("Orders.create", ORDER, order("A", 1)).await.unwrap();
    a.invoke("Refunds.create", ORDER, order("A", 2)).await.unwrap();
    a.invoke("Orders.cancel", STRING, json!(["A"])).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1, "SUCCESS": 1})).await;
    let calls_before = b.calls().len();
    b.react(|_| code(200));
    proxy.expect_ledger("A ERROR overtaken, A SUCCESS, A SUCCESS").await;
    assert!(b.calls()[calls_before..].iter().all(|sent| *sent == orders("A=2")));

    let parked = proxy.items("orders", "status=ERROR").await.remove(0);
    assert_eq!(
        (&parked["service"], &parked["method"]),
        (&json!("com.acme.Orders"), &json!("create"))
    );
    let reason = parked["reason"].as_str().unwrap();
    assert!(reason.ends_with("the method, which is now cancel(java.lang.String)"), "{reason}");
    let names_it = |item: &Value| item["method"] == "com.acme.Orders.create";
    eventually("an alert", async || webhook.items(), |items| items.iter().any(names_it)).await;
}

#[tokio::test]
async fn under_supersede_newer_content_closes_the_older_call() {
    let (a, proxy, b) = start(503, &format!("{KEYED}, on_newer: supersede")).await;
    a.invoke("Orders.create", ORDER, order("A", 1)).await.unwrap();
    a.invoke("Orders.updateAmount", ORDER, order("A", 2)).await.unwrap();
    proxy.expect_totals("orders", json!({"SUPERSEDED": 1})).await;
    b.react(|_| code(200));
    proxy.expect_ledger("A SUPERSEDED, A SUCCESS").await;
    assert_eq!(b.calls().pop().unwrap(), orders("A=2"));
}

#[tokio::test]
async fn an_operator_selects_by_method_mends_any_argument_and_exports_them_all() {
    let (a, proxy, b) = start(400, "").await;
    a.invoke("Orders.updateStock", "Ljava/lang/String;I", json!(["sku-1", -5])).await.unwrap();
    a.invoke("Orders.cancel", STRING, json!(["A"])).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 2})).await;
    let listing = proxy.cli("ls --method Orders.updateStock").ok().await;
    assert!(listing.contains("updateStock") && !listing.contains("cancel"), "{listing}");
    let export = proxy.cli("export --method updateStock").ok().await;
    assert_eq!(serde_json::from_str::<Value>(&export).unwrap()["args"], json!(["sku-1", -5]));

    b.react(|_| code(200));
    let set = json!({"item": "sku-2", "args.1": "5"});
    proxy
        .act("orders", json!({"action": "retry", "filter": {"method": "updateStock"}, "set": set}))
        .await;
    proxy.expect_totals("orders", json!({"ERROR": 1, "SUCCESS": 1})).await;
    assert_eq!(b.invocations().pop().unwrap(), r#"updateStock ["sku-2",5]"#);
}

#[tokio::test]
async fn an_item_keeps_its_key_while_ignore_types_and_the_methods_change() {
    let (a, mut proxy, b) = start(400, "request: {}").await;
    a.invoke("Orders.create", ORDER, order("A", 1)).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    let key = proxy.items("orders", "").await[0]["key"].take();
    proxy.edit("method: [create, cancel, update*]", "method: create, types: [Order]");
    proxy.restart_with("request: {}", "request: {ignore: item.amount}").await;
    assert_eq!(proxy.items("orders", "").await[0]["key"], key);
    b.react(|_| code(200));
    proxy.act("orders", json!({"action": "retry", "filter": {"key": key}})).await;
    proxy.expect_totals("orders", json!({"SUCCESS": 1})).await;
}

#[tokio::test]
async fn an_overload_that_did_not_fit_is_delivered_once_its_line_is_added() {
    let (a, mut proxy, b) = start(503, "request: {key: item.id}").await;
    a.invoke("Orders.cancel", STRING, json!(["A"])).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    let reason = proxy.items("orders", "").await[0]["reason"].to_string();
    assert!(reason.contains("`types: [java.lang.String]`"), "{reason}");
    assert!(reason.contains("`key_for: {cancel: args.0}`"), "{reason}");
    b.react(|_| code(200));
    proxy.restart_with("request: {key: item.id}", KEYED).await;
    proxy.act("orders", json!({"action": "rejudge", "filter": {"status": "ERROR"}})).await;
    proxy.expect_ledger("A SUCCESS").await;
    assert_eq!(b.calls().len(), 2);
}

#[tokio::test]
async fn a_receipt_still_names_its_method() {
    let (a, proxy, _b) = {
        let b = MockB::start();
        b.react(|_| code(200));
        let settings = route(KEYED) + "store: {history: {max_size: 64KiB}}\n";
        let proxy = Proxy::before(b.address, &settings).await;
        (MockA::new(proxy.address), proxy, b)
    };
    a.invoke("Orders.cancel", STRING, json!(["first"])).await.unwrap();
    for nth in 0..150 {
        let args = json!([{"id": nth, "note": fastrand::u128(..).to_string().repeat(20)}]);
        a.invoke("Orders.create", ORDER, args).await.unwrap();
    }
    let look = async || proxy.items("orders", "history=true&method=cancel").await;
    let found =
        eventually("a receipt", look, |found| found.iter().any(|it| it["receipt"] == true)).await;
    assert_eq!(found.len(), 1);
    assert_eq!(
        (&found[0]["key"], &found[0]["service"]),
        (&json!("first"), &json!("com.acme.Orders"))
    );
}

#[tokio::test]
async fn only_the_same_method_takes_the_place_of_a_rejected_call() {
    let (a, proxy, b) = start(422, KEYED).await;
    for id in ["A", "B"] {
        a.invoke("Orders.create", ORDER, order(id, -1)).await.unwrap();
    }
    b.react(|_| code(200));
    a.invoke("Orders.create", ORDER, order("A", 1)).await.unwrap();
    a.invoke("Orders.updateAmount", ORDER, order("B", 1)).await.unwrap();
    proxy.expect_ledger("A SUPERSEDED, B ERROR overtaken, A SUCCESS, B SUCCESS").await;
}

#[tokio::test]
async fn a_mended_password_is_masked_like_the_one_that_a_sent() {
    let (a, proxy, _b) = start(400, "request: {key: args.0}").await;
    a.invoke("Users.updatePassword", &STRING.repeat(2), json!(["ann", "old-secret"]))
        .await
        .unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    proxy.cli("retry --key ann --set args.1=new-secret").ok().await;
    let shown = proxy.cli("show ann").ok().await;
    assert!(shown.contains("args.1") && !shown.contains("-secret"), "{shown}");
}
