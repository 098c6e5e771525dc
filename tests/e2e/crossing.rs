//! Older content that is still with B when newer content for its key comes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::mock::{EAGER, Fate, MockA, MockB, Reaction, route};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, Webhook, eventually};

const HANG: Duration = Duration::from_secs(4);

/// B hangs on the `nth` call that it gets, and answers all others at once.
fn hang_on_call(b: &MockB, nth: usize) {
    let mut calls = 0;
    b.react(move |_| {
        calls += 1;
        if calls == nth { Reaction::Late(HANG) } else { Reaction::Usual }
    });
}

async fn expect_crossing(proxy: &Proxy, webhook: &Webhook, successes: u64) {
    let told = eventually("an alert", async || webhook.items(), |items| !items.is_empty()).await;
    let named = |item: &Value| json!([item["batch"], item["key"], item["cause"]]);
    assert_eq!(told.iter().map(named).collect::<Vec<_>>(), [json!([1, "order", "overtaken"])]);
    assert!(told[0]["reason"].as_str().unwrap().contains("may now hold the older"), "{told:?}");
    proxy.expect_totals("orders", json!({"ERROR": 1, "SUCCESS": successes})).await;
    for action in ["retry", "rejudge"] {
        assert_eq!(proxy.act("orders", json!({"action": action})).await["changed"], 0, "{action}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_a_gave_up_on_and_that_b_confirms_after_newer_content_needs_a_person() {
    let redis = Server::start(SYNCED).await;
    for store in [String::new(), format!("store: {{redis: '{}'}}\n", redis.url())] {
        let b = MockB::start();
        hang_on_call(&b, 1);
        let webhook = Webhook::start().await;
        let proxy =
            Proxy::before(b.address, &(route(EAGER, "") + &webhook.settings() + &store)).await;
        let a = MockA::new(proxy.address);
        let meanwhile = async {
            b.expect_calls(1).await;
            a.push("order=2 same=1").await
        };
        tokio::try_join!(a.push("order=1 same=1 untouched=1"), meanwhile).unwrap();
        expect_crossing(&proxy, &webhook, 4).await;

        // The steps that the reason gives.
        let newer = json!({"batch": 2, "key": "order"});
        assert_eq!(
            proxy.act("orders", json!({"action": "replay", "filter": newer})).await["changed"],
            1
        );
        proxy.act("orders", json!({"action": "resolve", "filter": {"status": "ERROR"}})).await;
        proxy.expect_totals("orders", json!({"received": 6, "SUCCESS": 6})).await;
        assert_eq!(b.done().last().unwrap().amount, 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resend_that_b_confirms_after_newer_content_needs_a_person() {
    let b = MockB::start();
    b.each(|_, seen| if seen == 1 { Fate::Unmentioned } else { Fate::Done });
    hang_on_call(&b, 2);
    let webhook = Webhook::start().await;
    let proxy = Proxy::before(b.address, &(route(EAGER, "") + &webhook.settings())).await;
    let a = MockA::new(proxy.address);
    a.push("order=1 untouched=1").await.unwrap();
    b.expect_calls(2).await;
    a.push("order=2").await.unwrap();
    expect_crossing(&proxy, &webhook, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_reply_is_no_error_if_b_confirms_the_newer_content_later_still() {
    let b = MockB::start();
    b.react(|call| Reaction::Late(HANG / 2 * call[0].amount as u32));
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    let a = MockA::new(proxy.address);
    tokio::try_join!(biased; a.push("order=1"), a.push("order=2")).unwrap();
    proxy.expect_totals("orders", json!({"SUCCESS": 2})).await;
}

/// Only a lower limit is checked, which a slow machine cannot break.
#[tokio::test(flavor = "multi_thread")]
async fn a_live_call_waits_for_a_resend_of_its_key() {
    const RESEND_TIME: Duration = Duration::from_millis(400);
    let b = MockB::start();
    b.each(|_, seen| if seen == 1 { Fate::Unmentioned } else { Fate::Done });
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    b.react(move |_| {
        noted.lock().push(Instant::now());
        if noted.lock().len() == 2 { Reaction::Late(RESEND_TIME) } else { Reaction::Usual }
    });
    let proxy = Proxy::before(b.address, &route(EAGER, "")).await;
    let a = MockA::new(proxy.address);
    a.push("order=1").await.unwrap();
    b.expect_calls(2).await;
    a.push("order=2").await.unwrap();
    let arrivals = arrivals.lock();
    assert!(arrivals[2] - arrivals[1] >= RESEND_TIME);
}

/// None of the three calls is recorded with its content, since no key has come again by then.
#[tokio::test(flavor = "multi_thread")]
async fn equal_content_between_an_item_and_a_newer_one_is_found_in_the_stored_calls() {
    let b = MockB::start();
    let mut calls = 0;
    b.react(move |_| {
        calls += 1;
        if calls == 1 { Reaction::Silence } else { Reaction::Usual }
    });
    let upstream = format!("{{addresses: ['{}'], timeout: {}s}}", b.address, HANG.as_secs());
    let settings = format!("upstreams:\n  b: {upstream}\nroutes:\n{}", route(EAGER, ""));
    let proxy = Proxy::start(&settings).await;
    let a = MockA::new(proxy.address);
    let meanwhile = async {
        b.expect_calls(1).await;
        a.push("repeated=1").await.unwrap();
        a.push("repeated=2 changed=2").await.unwrap();
    };
    let (first, ()) = tokio::join!(a.push("repeated=1 changed=1 alone=1"), meanwhile);
    first.unwrap_err();
    let older = "repeated SUPERSEDED, changed ERROR overtaken, alone SUCCESS";
    let newer = "repeated SUCCESS, repeated SUCCESS, changed SUCCESS";
    proxy.expect_ledger(&format!("{older}, {newer}")).await;

    // From now on a call must be recorded with its content, which `changed` watches.
    a.push("changed=1").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 0, "SUPERSEDED": 2})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resend_that_crosses_newer_content_ends_its_stored_reply() {
    let b = MockB::start();
    b.each(
        |order, seen| if order.amount == 1 && seen == 1 { Fate::Unmentioned } else { Fate::Done },
    );
    hang_on_call(&b, 2);
    let proxy = Proxy::before(b.address, &route(EAGER, "dedupe: 10m")).await;
    let a = MockA::new(proxy.address);
    a.push("order=1").await.unwrap();
    b.expect_calls(2).await;
    a.push("order=2").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 1, "SUCCESS": 1})).await;
    a.push("order=2").await.unwrap();
    assert_eq!(b.calls().len(), 4);
}
