//! What the commands say of a route that converts.

use serde_json::json;

use super::{VALUES, post, post_with};
use crate::support::{Dubbo, Provider, Proxy, Scenario, Way, Wire};

#[tokio::test]
async fn check_explain_and_traffic_know_the_routes() {
    let way = Way::new(Dubbo::V3_3, Wire::JsonToDubbo);
    let scenario = Scenario::new(way).await;
    let proxy = Proxy::before(scenario.b(), &(way.orders_route() + VALUES)).await;
    let said = proxy.cli("check backorder.yaml").ok().await;
    assert!(said.contains("1 of 2 routes tracked, 2 converting JSON to dubbo://"), "{said}");

    scenario.script(json!({"items": {"B": ["unmentioned", "done"]}})).await;
    scenario.push(proxy.address, &["A", "B"]).await;
    proxy.expect_ledger("A SUCCESS, B SUCCESS").await;
    let batch = &proxy.items("orders", "history=true").await[0]["batch"];
    let said = proxy.cli(&format!("explain backorder.yaml --batch {batch}")).ok().await;
    assert!(said.contains("A resend would have 1 item") && said.contains("0 unreadable"), "{said}");

    assert_eq!(post(&proxy, "none", "").await.text(), "none");
    post_with(&proxy, "PlainService/echo", &[], "[]").await.expect_error(400, "no route");
    let said = proxy.cli("traffic").ok().await;
    for (method, route) in
        [(" push ", "orders"), (" none ", "values (relayed)"), (" echo ", "- (refused)")]
    {
        let row = said.lines().find(|row| row.contains(method));
        assert!(row.is_some_and(|row| row.trim_end().ends_with(route)), "{said}");
    }
}

#[tokio::test]
async fn the_doctor_wants_a_provider_that_speaks_dubbo() {
    let b = Provider::shared(Dubbo::V3_3).await;
    let mut proxy = Proxy::before(b.address("dubbo"), VALUES).await;
    // The file gets the ports that the first start took.
    proxy.restart().await;
    assert!(proxy.cli("doctor backorder.yaml").ok().await.contains("answers dubbo://"));
    proxy.edit(&b.address("dubbo").to_string(), &b.address("tri").to_string());
    let said = proxy.cli("doctor backorder.yaml").refused("1 check failed").await;
    assert!(said.contains("only HTTP/2, but route values has `protocol: dubbo`"), "{said}");
}
