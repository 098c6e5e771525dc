//! The console in headless Chromium. This sets the scene, and tests/console plays in it.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::mock::{EAGER, Fate, MockA, MockB, Order, orders, route};
use crate::support::{Proxy, Webhook, eventually};

const MARKUP_KEY: &str = "<img src=x onerror=alert(1)>/#?&";
const MARKUP_REASON: &str = "<b>bold</b> <script>alert(2)</script> &amp;";

fn fate(order: &Order, seen: u32) -> Fate {
    match order.amount {
        _ if order.id == MARKUP_KEY => Fate::Failed(MARKUP_REASON),
        1000.. => Fate::Failed("credit limit exceeded"),
        2 if seen == 1 => Fate::Failed("unknown warehouse"),
        3 => Fate::Unmentioned,
        _ => Fate::Done,
    }
}

/// The last batch has 50,000 items, of which 2,500 fail the first time.
async fn fill_ledger(a: &MockA) {
    let order = |id: &str, amount: u32| {
        json!({"$class": "com.acme.Order", "id": id, "amount": amount,
               "customer": 9_007_199_254_740_993_i64, "remark": "Ring twice.\r\n<i>Fragile</i>"})
    };
    let first = json!([order("SO-1", 10), order("SO-2", 4200), order(MARKUP_KEY, 10)]);
    a.call("push", first, json!({})).await.unwrap();
    a.push("A B C D=3 E F=3 G H=5000 I J").await.unwrap();
    let amount = |at: u32| if at % 1000 >= 950 { 2 } else { 1 };
    let large = (0..50_000).map(|at| json!({"id": format!("L{at}"), "amount": amount(at)}));
    a.call("push", Value::from_iter(large), json!({})).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_finds_mends_and_retries_errors_in_a_browser() {
    let b = MockB::start();
    b.each(fate);
    let slow = "mode: subset, backoff: {first: 1h, max: 1h}, rate: 100000/s";
    let idle = route(slow, "").replace("orders", "退款").replace("push", "refund");
    let proxy = Proxy::before(b.address, &(route(slow, "") + &idle)).await;
    let a = MockA::new(proxy.address);
    fill_ledger(&a).await;
    for method in ["refunds", MARKUP_KEY] {
        a.call(method, json!([]), json!({"version": "2.0.0"})).await.unwrap();
    }
    proxy.expect_totals("orders", json!({"ERROR": 2503, "BLOCKED": 2})).await;

    let scene = json!({
        "url": format!("http://{}/", proxy.admin), "operator": Proxy::TOKEN, "reader": Proxy::VIEWER,
        "markupKey": MARKUP_KEY, "markupReason": MARKUP_REASON,
        "screenshots": concat!(env!("CARGO_TARGET_TMPDIR"), "/console"),
    });
    let mut node = Command::new("node");
    node.arg("tests/console/console.test.js").env("SCENE", scene.to_string()).kill_on_drop(true);
    let run = node.output().await.expect("node is missing: run scripts/test");
    let said = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
    assert!(run.status.success(), "{said}\n(scripts/test installs what these tests need)");

    let mut mended = b.calls().concat();
    mended.retain(|order| order.id == "SO-2");
    assert_eq!(mended, orders("SO-2=4200 SO-2=420 SO-2=420"), "sent, mended once, replayed once");
}

#[tokio::test]
async fn an_alert_links_to_its_route() {
    let b = MockB::start();
    let webhook = Webhook::start().await;
    b.each(fate);
    let mut proxy = Proxy::before(b.address, &(route(EAGER, "") + &webhook.settings())).await;
    proxy.admin_settings = "url: 'https://ops.example/backorder'".into();
    proxy.restart().await;
    MockA::new(proxy.address).push("A=1000").await.unwrap();
    let alerts = eventually("an alert", async || webhook.alerts(), |all| !all.is_empty()).await;
    assert_eq!(alerts[0]["console"], "https://ops.example/backorder/#/orders");
}
