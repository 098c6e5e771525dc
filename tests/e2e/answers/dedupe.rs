use std::time::Duration;

use serde_json::json;

use crate::support::mock::{EAGER, Fate, MockA, MockB, Reaction, orders, route};
use crate::support::{Proxy, eventually};

#[tokio::test]
async fn only_an_equal_call_that_wholly_succeeded_is_answered_from_the_store() {
    let b = MockB::start();
    b.each(|order, _| if order.id == "bad" { Fate::Failed("no") } else { Fate::Done });
    let mut proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
    let first = MockA::new(proxy.address).push("A B").await.unwrap();
    MockA::new(proxy.address).push("C bad").await.unwrap();
    proxy.expect_totals("orders", json!({"SUCCESS": 3, "ERROR": 1})).await;
    proxy.restart().await;
    let a = MockA::new(proxy.address);
    assert_eq!(a.push("A B").await.unwrap(), first);
    a.push("A B=2").await.unwrap();
    a.push("C bad").await.unwrap();
    assert_eq!(b.calls(), ["A B", "C bad", "A B=2", "C bad"].map(orders));
}

#[tokio::test]
async fn equal_calls_share_a_send_and_reach_b_again_after_the_window() {
    let b = MockB::start();
    b.react(|_| Reaction::Late(Duration::from_millis(300)));
    let proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 5s")).await;
    let a = MockA::new(proxy.address);
    for result in futures_util::future::join_all((0..20).map(|_| a.push("A"))).await {
        assert_eq!(result.unwrap()["done"], json!(["A"]));
    }
    assert_eq!(b.calls().len(), 1);
    let push = async || a.push("A").await.map(|_| b.calls().len()).unwrap();
    eventually("the window to end", push, |calls| *calls == 2).await;
}
