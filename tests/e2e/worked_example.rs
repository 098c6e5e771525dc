//! The ledger's worked example, items A to J, row by row.

use serde_json::{Value, json};

use crate::support::Dubbo::{V2_7, V3_1, V3_2, V3_3};
use crate::support::{Proxy, Scenario, Way, Webhook, Wire, eventually};

macro_rules! ways {
    ($($name:ident: $way:expr,)*) => {$(
        #[tokio::test]
        async fn $name() {
            play($way, "").await;
        }
    )*};
}

ways! {
    dubbo_3_3_hessian2: Way::new(V3_3, Wire::Dubbo),
    dubbo_3_3_hessian2_generic: Way::new(V3_3, Wire::Dubbo).generic(),
    dubbo_3_3_fastjson2: Way::new(V3_3, Wire::Dubbo).fastjson2(),
    dubbo_3_3_fastjson2_generic: Way::new(V3_3, Wire::Dubbo).fastjson2().generic(),
    dubbo_3_2_hessian2: Way::new(V3_2, Wire::Dubbo),
    dubbo_3_2_hessian2_generic: Way::new(V3_2, Wire::Dubbo).generic(),
    dubbo_3_2_fastjson2: Way::new(V3_2, Wire::Dubbo).fastjson2(),
    dubbo_3_2_fastjson2_generic: Way::new(V3_2, Wire::Dubbo).fastjson2().generic(),
    dubbo_3_1_hessian2: Way::new(V3_1, Wire::Dubbo),
    dubbo_3_1_hessian2_generic: Way::new(V3_1, Wire::Dubbo).generic(),
    dubbo_2_7_hessian2: Way::new(V2_7, Wire::Dubbo),
    dubbo_2_7_hessian2_generic: Way::new(V2_7, Wire::Dubbo).generic(),
    triple_3_3_hessian2: Way::new(V3_3, Wire::TripleWrapper),
    triple_3_3_hessian2_generic: Way::new(V3_3, Wire::TripleWrapper).generic(),
    triple_3_3_fastjson2: Way::new(V3_3, Wire::TripleWrapper).fastjson2(),
    triple_3_3_fastjson2_generic: Way::new(V3_3, Wire::TripleWrapper).fastjson2().generic(),
    triple_3_3_protobuf: Way::new(V3_3, Wire::TripleProtobuf),
    triple_3_3_stubs: Way::new(V3_3, Wire::TripleStub),
    triple_3_2_hessian2: Way::new(V3_2, Wire::TripleWrapper),
    triple_3_2_hessian2_generic: Way::new(V3_2, Wire::TripleWrapper).generic(),
    triple_3_2_fastjson2: Way::new(V3_2, Wire::TripleWrapper).fastjson2(),
    triple_3_2_fastjson2_generic: Way::new(V3_2, Wire::TripleWrapper).fastjson2().generic(),
    triple_3_2_protobuf: Way::new(V3_2, Wire::TripleProtobuf),
    triple_3_1_hessian2: Way::new(V3_1, Wire::TripleWrapper),
    triple_3_1_hessian2_generic: Way::new(V3_1, Wire::TripleWrapper).generic(),
    triple_3_1_protobuf: Way::new(V3_1, Wire::TripleProtobuf),
    triple_3_1_stubs: Way::new(V3_1, Wire::TripleStub),
    json_3_3: Way::new(V3_3, Wire::Json),
    json_to_dubbo_3_3: Way::new(V3_3, Wire::JsonToDubbo),
    json_to_dubbo_3_2: Way::new(V3_2, Wire::JsonToDubbo),
    json_to_dubbo_2_7: Way::new(V2_7, Wire::JsonToDubbo),
    go_dubbo_hessian2: Way::new(V3_3, Wire::Dubbo).to_go(),
    go_triple_hessian2: Way::new(V3_3, Wire::TripleWrapper).to_go(),
    go_triple_protobuf: Way::new(V3_3, Wire::TripleProtobuf).to_go(),
    go_json: Way::new(V3_3, Wire::Json).to_go(),
}

const KEYS: [&str; 10] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"];

struct Row {
    listed: &'static str,
    /// All alerts so far.
    alerts: &'static str,
    resent_next: &'static [&'static str],
}

const ROWS: [Row; 3] = [
    Row {
        listed: "D BLOCKED 1, E SUCCESS 1, F BLOCKED 1, G SUCCESS 1, H ERROR 1, I SUCCESS 1, J SUCCESS 1",
        alerts: "H ERROR 1",
        resent_next: &["D", "F"],
    },
    Row {
        listed: "D SUCCESS 1, E SUCCESS 2, F BLOCKED 2, G SUCCESS 2, H ERROR 2, I SUCCESS 2, J SUCCESS 2",
        alerts: "H ERROR 1",
        resent_next: &["F"],
    },
    Row { listed: "F BLOCKED 3, H ERROR 3", alerts: "H ERROR 1, F BLOCKED 3", resent_next: &["F"] },
];

/// `more_settings` are further sections of the YAML, such as `store`.
pub async fn play(way: Way, more_settings: &str) {
    let scenario = Scenario::new(way).await;
    let webhook = Webhook::start().await;
    let settings = way.orders_route() + &webhook.settings() + more_settings;
    let proxy = Proxy::before(scenario.b(), &settings).await;
    let items = json!({
        "D": ["unmentioned", "done"],
        "F": ["unmentioned", "unmentioned", "unmentioned", "done"],
        "H": ["out of stock", "done"],
    });
    // B holds each reply, so the ledger stands still while a row is checked.
    scenario.script(json!({"items": items, "hold": true})).await;

    let (answer, ()) = tokio::join!(scenario.push(proxy.address, &KEYS), async {
        scenario.received(1).await;
        proxy.expect_totals("orders", json!({"received": 10, "SENDING": 10})).await;
        scenario.release().await;
    });
    let answer = answer.returned();
    assert_eq!(answer["done"], json!(["A", "B", "C", "E", "G", "I", "J"]));
    assert_eq!(answer["failed"], json!({"H": "out of stock"}));

    for (done, row) in ROWS.iter().enumerate() {
        if done > 0 {
            scenario.release().await;
        }
        assert_eq!(scenario.received(done + 2).await[done + 1].keys, row.resent_next);
        // The blocked items are those that B now holds.
        let listed = row.listed.replace("BLOCKED", "SENDING");
        assert_eq!(summary(&proxy.items("orders", "").await), listed);
        eventually(row.alerts, async || summary(&webhook.items()), |seen| seen == row.alerts).await;
    }
    let failed = &proxy.items("orders", "status=ERROR").await[0];
    assert_eq!((&failed["cause"], &failed["reason"]), (&json!("failed"), &json!("out of stock")));

    proxy.act("orders", json!({"action": "retry", "filter": {"status": "ERROR"}})).await;
    scenario.script(json!({"items": items})).await;
    proxy.expect_totals("orders", json!({"received": 10, "SUCCESS": 10})).await;
    assert_eq!(summary(&proxy.items("orders", "").await), "");
    assert_eq!(proxy.items("orders", "key=A").await[0]["status"], "SUCCESS", "from the history");
    assert_eq!(summary(&webhook.items()), ROWS[2].alerts);
    check_what_b_saw(&scenario).await;
}

async fn check_what_b_saw(scenario: &Scenario) {
    let calls = scenario.received(5).await;
    let sent: Vec<_> = calls.iter().map(|call| call.keys.concat()).collect();
    assert_eq!(sent, ["ABCDEFGHIJ", "DF", "F", "F", "H"]);
    for call in &calls {
        assert!(call.changed.is_empty(), "not what A sent: {call:?}");
        let trace = call.attachments.iter().find(|(name, _)| name.eq_ignore_ascii_case("TraceId"));
        assert_eq!(trace.map(|(_, value)| value.as_str()), Some("t-1"), "{call:?}");
        assert!(calls[0].attachments.contains_key(trace.unwrap().0), "the case changed: {call:?}");
    }
}

fn summary(items: &[Value]) -> String {
    let line = |item: &Value| format!("{} {} {}", item["key"], item["status"], item["count"]);
    items.iter().map(line).collect::<Vec<_>>().join(", ").replace('"', "")
}
