//! The ledger on a route that converts. The worked example has its own file.

use serde_json::json;

use super::{Answer, post_with};
use crate::support::{Dubbo, Proxy, Scenario, Way, Wire};

on_each_release! {
    a_value_that_b_cannot_convert_costs_only_its_item_until_it_is_mended,
}

async fn start(dubbo: Dubbo) -> (Scenario, Proxy) {
    let way = Way::new(dubbo, Wire::JsonToDubbo);
    let scenario = Scenario::new(way).await;
    let proxy = Proxy::before(scenario.b(), &way.orders_route()).await;
    (scenario, proxy)
}

async fn push(scenario: &Scenario, proxy: &Proxy, body: &str) -> Answer {
    post_with(proxy, "OrderService/push", &[("scenario", &scenario.name)], body).await
}

async fn a_value_that_b_cannot_convert_costs_only_its_item_until_it_is_mended(dubbo: Dubbo) {
    let (scenario, proxy) = start(dubbo).await;
    let body = r#"[{"id": "A"}, {"id": "B", "quantity": 3000000000}, {"id": "C", "amount": 1.10},
        {"id": "D", "class": "com.acme.Order"}, {"id": "E"}]"#;
    push(&scenario, &proxy, body).await.expect_error(400, "`classes`");
    proxy.expect_totals("orders", json!({"received": 5, "SUCCESS": 3, "ERROR": 2})).await;
    let errors = proxy.items("orders", "status=ERROR").await;
    for (error, (key, says)) in errors.iter().zip([("B", "3000000000"), ("D", "`classes`")]) {
        assert!(error["key"] == key && error["reason"].to_string().contains(says), "{error}");
    }

    proxy.cli("retry --key B --set item.quantity=3000").ok().await;
    proxy.expect_totals("orders", json!({"SUCCESS": 4, "ERROR": 1})).await;
    let mut given: Vec<_> = scenario.received(1).await.into_iter().flat_map(|it| it.keys).collect();
    given.sort();
    assert_eq!(given, ["A", "B", "C", "E"], "each ran once");
}

#[tokio::test]
async fn a_blocked_item_is_resent_equal_after_a_kill() {
    let (scenario, mut proxy) = start(Dubbo::V3_3).await;
    proxy.restart_with("first: 20ms, max: 200ms", "first: 1h, max: 1h").await;
    scenario.script(json!({"items": {"B": ["unmentioned", "done"]}})).await;
    let body =
        r#"[[{"id": "A"}, {"id": "B", "quantity": 1000, "amount": 12345678901234567890.10}]]"#;
    assert_eq!(push(&scenario, &proxy, body).await.json(), json!({"done": ["A"], "failed": {}}));
    proxy.expect_ledger("A SUCCESS, B BLOCKED").await;

    proxy.restart().await;
    proxy.cli("retry --key B").ok().await;
    proxy.expect_ledger("A SUCCESS, B SUCCESS").await;
    let resent = &scenario.received(2).await[1];
    assert!(resent.keys == ["B"] && resent.changed.is_empty(), "{resent:?}");
}

#[tokio::test]
async fn a_merged_answer_has_the_resent_items() {
    let (scenario, mut proxy) = start(Dubbo::V3_3).await;
    proxy
        .restart_with(
            "protocol: dubbo",
            "protocol: dubbo\n    answer: merged\n    hold: {deadline: 20s}",
        )
        .await;
    scenario.script(json!({"items": {"B": ["unmentioned", "done"]}})).await;
    let answer = push(&scenario, &proxy, r#"[{"id": "A"}, {"id": "B"}]"#).await;
    assert_eq!(answer.json(), json!({"done": ["A", "B"], "failed": {}}));
}

#[tokio::test]
async fn a_field_that_the_exception_has_lost_gives_no_success() {
    let route = "  - name: lost
    service: com.acme.PlainService
    method: fail
    protocol: dubbo
    reply: {verdict: SUCCESS}
    on_throw: {verdict: [{if: {thrown.failedIds: {present: false}}, then: SUCCESS}, ERROR]}
    resend: {mode: whole}
";
    let proxy = super::gateway(Dubbo::V3_3, route).await;
    post_with(&proxy, "PlainService/fail", &[], r#"["no"]"#).await.expect_error(500, "no");
    proxy.expect_totals("lost", json!({"received": 1, "ERROR": 1})).await;
}

#[tokio::test]
async fn exceptions_are_judged_by_their_class_and_their_causes() {
    let route = |name: &str, service: &str, method: &str| {
        format!(
            "  - {{name: {name}, service: com.acme.{service}, method: {method}, protocol: dubbo, \
             reply: {{verdict: SUCCESS}}, resend: {{mode: whole, backoff: {{first: 1h, max: 1h}}}}}}\n"
        )
    };
    let routes =
        route("slow", "json.ValueService", "timeOut") + &route("bad", "PlainService", "fail");
    let proxy = super::gateway(Dubbo::V3_3, &routes).await;
    super::post(&proxy, "timeOut", "").await.expect_error(500, "no stock service");
    proxy.expect_totals("slow", json!({"received": 1, "BLOCKED": 1})).await;
    post_with(&proxy, "PlainService/fail", &[], r#"["no"]"#).await.expect_error(500, "no");
    proxy.expect_totals("bad", json!({"received": 1, "ERROR": 1})).await;
    let reason = proxy.items("bad", "").await[0]["reason"].to_string();
    assert!(reason.contains("IllegalStateException"), "{reason}");
}
