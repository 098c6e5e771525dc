//! One line for each call, on stdout.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::mock::{EAGER, MockA, MockB, Reaction, SERVICE, route};
use crate::support::{Proxy, http_client};

#[tokio::test(flavor = "multi_thread")]
async fn each_call_has_a_line_with_no_payload_by_the_time_the_proxy_has_stopped() {
    let b = MockB::start();
    let mut proxy = Proxy::unstarted(&format!(
        "log: {{format: json, access: true}}\nupstreams: {{b: {{addresses: ['{}']}}}}\nroutes:\n{}",
        b.address,
        route(EAGER, "")
    ));
    let mut lines = BufReader::new(proxy.spawn().stdout.take().unwrap()).lines();
    let ready = lines.next().unwrap().unwrap();
    let address = ready["listening on ".len()..].split_once(',').unwrap().0;
    let a = MockA::new(address.parse().unwrap());
    let orders = json!([{"id": "hunter2", "amount": 1}]);
    a.call("push", orders.clone(), json!({"token": "hunter2"})).await.unwrap();
    for method in ["push", "find"] {
        let post = http_client().post(format!("http://{address}/{SERVICE}/{method}?key=hunter2"));
        post.json(&json!([orders])).send().await.unwrap().bytes().await.unwrap();
    }
    b.react(|_| Reaction::Throw("hunter2"));
    a.call("find", orders, json!({})).await.unwrap();
    proxy.signal("TERM");
    proxy.expect_exit().await;

    let mut calls = Vec::new();
    for line in lines.map(Result::unwrap) {
        assert!(!line.contains("hunter2"), "{line}");
        let line: Value = serde_json::from_str(&line).unwrap();
        let common = json!([line["caller"], line["service"], line["provider"]]);
        assert_eq!(common, json!(["127.0.0.1", SERVICE, b.address]), "{line}");
        for figure in ["duration_ms", "call_bytes", "reply_bytes"] {
            assert!(line[figure].as_f64().unwrap() > 0.0, "{line}");
        }
        line["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        let words = ["protocol", "method", "route", "outcome"].map(|it| line[it].as_str());
        calls.push(words.map(|word| word.unwrap_or("-")).join(" "));
    }
    calls.sort();
    let wanted = [
        "dubbo find - threw",
        "dubbo push orders returned",
        "http find - returned",
        "http push orders returned",
    ];
    assert_eq!(calls, wanted);
}
