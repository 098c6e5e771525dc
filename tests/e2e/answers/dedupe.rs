use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::mock::{EAGER, Fate, MockA, MockB, Reaction, orders, route};
use crate::support::redis_server::{SYNCED, Server};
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
    for result in join_all((0..20).map(|_| a.push("A"))).await {
        assert_eq!(result.unwrap()["done"], json!(["A"]));
    }
    assert_eq!(b.calls().len(), 1);
    let push = async || a.push("A").await.map(|_| b.calls().len()).unwrap();
    eventually("the window to end", push, |calls| *calls == 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_has_had_other_content_on_any_replica_ends_the_stored_reply() {
    let redis = Server::start(SYNCED).await;
    // The longer run of other calls is one that a replica remembers.
    for others in [0, 100] {
        let b = MockB::start();
        let store = format!("store: {{redis: {{url: '{}', prefix: p{others}}}}}", redis.url());
        let settings = route(EAGER, "dedupe: 10m") + &store;
        let start = || Proxy::before(b.address, &settings);
        let (one, other) = tokio::join!(start(), start());
        let push = async |proxy: &Proxy, orders: &str| {
            MockA::new(proxy.address).push(orders).await.unwrap();
            proxy.expect_totals("orders", json!({"SENDING": 0})).await;
        };
        push(&one, "A=5 B").await;
        push(&one, "C=5").await;
        let a = MockA::new(other.address);
        for id in 0..others {
            a.push(&id.to_string()).await.unwrap();
        }
        push(&other, "B").await;
        push(&one, "A=5 B").await;
        push(&other, "A=3").await;
        for orders in ["A=5 B", "A=5 B", "C=5"] {
            push(&one, orders).await;
        }
        assert_eq!(b.calls()[2 + others..], ["B", "A=3", "A=5 B"].map(orders));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_shares_no_send_with_an_equal_one_from_before_other_content() {
    let b = MockB::start();
    b.react(|_| Reaction::Late(Duration::from_millis(300)));
    let proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
    let a = MockA::new(proxy.address);
    a.push("B=5").await.unwrap();
    proxy.expect_totals("orders", json!({"SUCCESS": 1})).await;
    let pipelined = ["A=5", "A=3", "A=5", "B=3", "B=5"];
    for result in join_all(pipelined.map(|orders| a.push(orders))).await {
        result.unwrap();
    }
    assert_eq!(b.calls()[1..], pipelined.map(orders));
}

async fn push_each(proxy: &Proxy, calls: &[&str]) {
    for orders in calls {
        MockA::new(proxy.address).push(orders).await.unwrap();
        proxy.expect_totals("orders", json!({"SENDING": 0})).await;
    }
}

#[tokio::test]
async fn a_call_that_holds_a_key_twice_leaves_b_with_the_last_content() {
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
    let calls = ["A=3 A=5", "A=3", "A=3 A=5"];
    push_each(&proxy, &calls).await;
    assert_eq!(b.calls(), calls.map(orders));
}

#[tokio::test]
async fn no_reply_is_repeated_across_a_call_that_other_settings_have_read() {
    let plain = "key: item.id}";
    let scoped = "key: item.id, scope: attachments.path}";
    for is_changed_back in [false, true] {
        let b = MockB::start();
        let mut proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
        push_each(&proxy, &["A=5"]).await;
        if !is_changed_back {
            push_each(&proxy, &["A=3"]).await;
        }
        proxy.restart_with(plain, scoped).await;
        if is_changed_back {
            push_each(&proxy, &["A=3"]).await;
            proxy.restart_with(scoped, plain).await;
        }
        push_each(&proxy, &["A=5", "A=5"]).await;
        assert_eq!(b.calls(), ["A=5", "A=3", "A=5"].map(orders));
    }
}

#[tokio::test]
async fn no_reply_is_repeated_across_an_unreadable_call() {
    let b = MockB::start();
    let routes = route(EAGER, "dedupe: 10m")
        .replace("key: item.id}", "key: item.id, parallel: args.0.0.tags.*}");
    let proxy = Proxy::before(b.address, &routes).await;
    let a = MockA::new(proxy.address);
    let push = async |amount: u8, tags: &[&str]| {
        let order = json!({"$class": "com.acme.Order", "id": "A", "amount": amount, "tags": tags});
        a.call("push", json!([order]), json!({})).await.unwrap();
        proxy.expect_totals("orders", json!({"SENDING": 0})).await;
    };
    push(5, &["one"]).await;
    push(3, &["one", "too many"]).await;
    push(5, &["one"]).await;
    push(5, &["one"]).await;
    proxy.expect_totals("orders", json!({"SUCCESS": 2, "ERROR": 1})).await;
    assert_eq!(b.calls(), ["A=5", "A=3", "A=5"].map(orders));
}

#[tokio::test]
async fn a_resend_of_older_content_ends_the_stored_reply() {
    for (on_newer, retry) in [
        ("park", json!({"action": "retry", "filter": {"cause": "overtaken"}})),
        ("keep_both", json!({"action": "retry"})),
    ] {
        let b = MockB::start();
        b.each(|order, _| if order.amount == 3 { Fate::Unmentioned } else { Fate::Done });
        let resend = "mode: subset, backoff: {first: 1h, max: 1h}";
        let more = format!("dedupe: 10m, on_newer: {on_newer}");
        let proxy = Proxy::before(b.address, &route(resend, &more)).await;
        push_each(&proxy, &["A=3", "A=5", "A=5"]).await;
        b.each(|_, _| Fate::Done);
        let act = async || proxy.act("orders", retry.clone()).await;
        eventually("a retry", act, |report| report["changed"] == 1).await;
        proxy.expect_totals("orders", json!({"SUCCESS": 2})).await;
        push_each(&proxy, &["A=5"]).await;
        assert_eq!(b.calls(), ["A=3", "A=5", "A=3", "A=5"].map(orders), "{on_newer}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_call_that_ends_after_a_newer_one_ends_the_stored_reply() {
    // The longer run of other calls is more than a replica remembers.
    for (newer, others, has_crossed) in [("A=5", 0, true), ("A=5", 100, true), ("B=5", 0, false)] {
        let b = MockB::start();
        let late = Duration::from_millis(if others > 0 { 2000 } else { 600 });
        b.react(move |it| if it[0].amount == 3 { Reaction::Late(late) } else { Reaction::Usual });
        let proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
        let a = MockA::new(proxy.address);
        let meanwhile = async {
            b.expect_calls(1).await;
            a.push(newer).await.unwrap();
            let ids: Vec<_> = (0..others).map(|id| format!("other-{id}")).collect();
            join_all(ids.iter().map(|id| a.push(id))).await;
        };
        let (older, ()) = tokio::join!(a.push("A=3"), meanwhile);
        older.unwrap();
        push_each(&proxy, &[newer]).await;
        assert_eq!(b.calls().len(), 2 + others + usize::from(has_crossed), "{newer}, {others}");
    }
}
