use serde_json::json;

use super::{KEYED, ORDER, STRING, code, order, start};
use crate::support::Proxy;
use crate::support::mock::{MockA, MockB, Reaction};
use crate::support::{Webhook, eventually};

#[tokio::test]
async fn accepted_calls_of_several_methods_reach_b_in_their_order() {
    let more = format!(
        "{KEYED}, answer: accepted, accept_with: {{code: 202}}, order_by: attachments.path"
    );
    let (a, proxy, mut b) = start(200, &more).await;
    b.go_away().await;
    let mut sent = Vec::new();
    for id in ["A", "B", "C"] {
        let calls = [("create", ORDER, order(id, 1)), ("cancel", STRING, json!([id]))];
        for (method, descriptor, args) in calls {
            sent.push(format!("{method} {args}"));
            let answer = a.invoke(&format!("Orders.{method}"), descriptor, args).await;
            assert_eq!(answer, Ok(json!({"code": 202})));
        }
    }
    b.come_back();
    proxy.expect_totals("orders", json!({"SUCCESS": 6})).await;
    assert_eq!(b.invocations(), sent);
}

#[tokio::test]
async fn a_method_of_another_shape_keeps_the_order_of_its_key_and_has_its_own_answer() {
    for order_by in ["item.id", "item.amount"] {
        let more = format!(
            "{KEYED}, answer: accepted, accept_with: {{code: 202}}, accept_for: {{cancel: true}}, \
             order_by: {order_by}"
        );
        let (a, proxy, b) = start(503, &more).await;
        assert_eq!(a.invoke("Orders.create", ORDER, order("A", 1)).await, Ok(json!({"code": 202})));
        assert_eq!(a.invoke("Orders.cancel", STRING, json!(["A"])).await, Ok(json!(true)));
        eventually("a resend", async || b.calls().len(), |calls| *calls >= 2).await;
        b.react(|_| code(200));
        proxy.expect_totals("orders", json!({"SUCCESS": 2})).await;
        let mut seen = b.invocations();
        seen.dedup();
        assert_eq!(seen, [format!("create {}", order("A", 1)), r#"cancel ["A"]"#.to_owned()]);
    }
}

#[tokio::test]
async fn an_order_by_that_does_not_fit_is_named() {
    let (a, proxy, _b) = start(200, "answer: accepted, order_by: item.id").await;
    a.invoke("Orders.cancel", STRING, json!(["A"])).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1})).await;
    let reason = proxy.items("orders", "status=ERROR").await[0]["reason"].to_string();
    assert!(reason.contains("`order_by`: `item.id`"), "{reason}");
}

#[tokio::test]
async fn a_held_call_gets_the_reply_that_settled_it() {
    for last in [200, 400] {
        let (a, _proxy, b) = start(503, "answer: merged, hold: {deadline: 60s}").await;
        let mut codes = [503, 503, last].into_iter();
        b.react(move |_| code(codes.next().unwrap()));
        assert_eq!(a.invoke("Orders.create", ORDER, order("A", 1)).await.unwrap()["code"], last);
    }
}

#[tokio::test]
async fn dedupe_answers_an_equal_call_until_another_method_has_had_its_key() {
    let (a, proxy, b) = start(200, &format!("{KEYED}, dedupe: 10m")).await;
    for (nth, method) in (1..).zip(["create", "create", "updateAmount", "create"]) {
        a.invoke(&format!("Orders.{method}"), ORDER, order("A", 1)).await.unwrap();
        let reached_b = if nth == 1 { 1 } else { nth - 1 };
        proxy.expect_totals("orders", json!({"SUCCESS": reached_b})).await;
        assert_eq!(b.calls().len(), reached_b);
    }
}

#[tokio::test]
async fn a_callback_names_the_method_and_for_want_of_a_key_the_arguments() {
    let webhook = Webhook::start().await;
    let callback = format!("callback: {{webhook: {{url: '{}', secret: s}}}}", webhook.url());
    let (a, _proxy, _b) = start(200, &format!("answer: accepted, {callback}")).await;
    a.invoke("Orders.cancel", STRING, json!(["A"])).await.unwrap();
    let told = eventually("a callback", async || webhook.items(), |told| !told.is_empty()).await;
    let told = ["method", "args", "status"].map(|name| told[0][name].clone());
    assert_eq!(told, [json!("cancel"), json!(r#"["A"]"#), json!("SUCCESS")]);
}

#[tokio::test]
async fn with_no_key_any_call_between_two_equal_ones_ends_the_stored_reply() {
    let (a, proxy, b) = start(200, "dedupe: 10m").await;
    for (method, reached_b) in [("create", 1), ("create", 1), ("cancel", 2), ("create", 3)] {
        a.invoke(&format!("Orders.{method}"), STRING, json!(["A"])).await.unwrap();
        proxy.expect_totals("orders", json!({"SUCCESS": reached_b})).await;
        assert_eq!(b.calls().len(), reached_b);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_key_an_older_call_that_ends_after_a_newer_one_ends_the_stored_reply() {
    let b = MockB::start();
    let mut delays = [600].into_iter();
    b.react(move |_| Reaction::Late(std::time::Duration::from_millis(delays.next().unwrap_or(0))));
    let route = "  - {name: orders, service: com.acme.*, method: update*, dedupe: 10m, \
                 reply: {verdict: SUCCESS, read_if: always}, resend: {mode: whole}}\n";
    let proxy = Proxy::before(b.address, route).await;
    let a = MockA::new(proxy.address);
    let update = async |amount| a.invoke("Orders.update", ORDER, order("A", amount)).await.unwrap();
    let meanwhile = async {
        b.expect_calls(1).await;
        update(5).await
    };
    tokio::join!(update(3), meanwhile);
    proxy.expect_totals("orders", json!({"SUCCESS": 2})).await;
    update(5).await;
    assert_eq!(b.calls().len(), 3);
}
