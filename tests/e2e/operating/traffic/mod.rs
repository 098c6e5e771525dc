//! `backorder traffic`, its hints, and the access log.

mod access_log;
mod hints;

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::start;
use crate::support::Dubbo::V3_3;
use crate::support::mock::{MockA, MockB, Reaction, SERVICE};
use crate::support::{Call, Cli, Proxy, Scenario, Way, Wire, closed_port, eventually, http_client};

/// Waits for these rows, in any order. Each is `METHOD CALLS ERRORS ROUTE`, with the treatment where
/// there is no route.
async fn expect_rows(proxy: &Proxy, wanted: &[&str]) {
    let row = |it: &Value| {
        let method = it["method"].as_str().unwrap_or("?");
        let route = it["route"].as_str().or(it["treatment"].as_str()).unwrap();
        format!("{method} {} {} {route}", it["calls"], it["errors"])
    };
    let look = async || -> Vec<_> {
        proxy.get("traffic").await["methods"].as_array().unwrap().iter().map(row).collect()
    };
    let agree = |rows: &Vec<String>| {
        rows.len() == wanted.len() && rows.iter().all(|row| wanted.contains(&row.as_str()))
    };
    eventually(&format!("{wanted:?}"), look, agree).await;
}

#[tokio::test]
async fn values_and_exceptions_are_counted_on_every_way_in() {
    let triple = Way::new(V3_3, Wire::TripleWrapper);
    for way in [Way::DEFAULT, Way::DEFAULT.fastjson2().generic(), triple, triple.generic()] {
        let scenario = Scenario::new(way).await;
        let proxy = Proxy::before(scenario.b(), &way.orders_route()).await;
        for method in ["echo", "echo", "fail"] {
            let call = Call::new(proxy.address, &format!("PlainService.{method}"));
            scenario.call(&call.args(json!(["x"]))).await;
        }
        scenario.push(proxy.address, &["A"]).await.returned();
        scenario.script(json!({"calls": [{"throwing": "boom"}]})).await;
        scenario.push(proxy.address, &["B"]).await;
        expect_rows(&proxy, &["echo 2 0 relayed", "fail 1 1 relayed", "push 2 1 orders"]).await;
    }
}

#[tokio::test]
async fn one_way_calls_streams_and_json_are_counted() {
    let scenario = Scenario::new(Way::DEFAULT).await;
    let proxy = Proxy::before(scenario.b(), "").await;
    let call = Call::new(proxy.address, "PlainService.ignore").args(json!(["x"]));
    scenario.call(&call.with("return", false)).await.returned();
    expect_rows(&proxy, &["ignore 1 0 relayed"]).await;

    let scenario = Scenario::new(Way::new(V3_3, Wire::TripleProtobuf)).await;
    let proxy = Proxy::before(scenario.b(), "").await;
    for (method, fail) in [("upload", ""), ("download", ""), ("download", "midway")] {
        let call = Call::new(proxy.address, &format!("streams.StreamService.{method}"));
        scenario.stream(&call, json!({"count": 3, "size": 1, "fail": fail})).await;
    }
    for path in ["com.acme.PlainService/echo", "com.acme.PlainService/fail", "No/such", ""] {
        let post = http_client().post(format!("http://{}/{path}", proxy.address));
        let post = post.header("scenario", &scenario.name).json(&json!(["x"]));
        post.send().await.unwrap().bytes().await.unwrap();
    }
    let rows = ["upload 1 0", "download 2 1", "echo 1 0", "fail 1 1", "such 1 1", "? 1 1"];
    let rows = rows.map(|row| format!("{row} relayed"));
    expect_rows(&proxy, &rows.each_ref().map(String::as_str)).await;
}

#[tokio::test]
async fn the_proxys_own_refusals_are_errors() {
    let (_held, nobody) = closed_port();
    let proxy = Proxy::start(&format!(
        "max_message: 1KiB\n\
         upstreams: {{b: {{addresses: ['{nobody}']}}, c: {{addresses: ['{nobody}']}}}}\n\
         routes: [{{name: reads, service: {SERVICE}, method: find, upstream: b}}]"
    ))
    .await;
    let a = MockA::new(proxy.address);
    let large = json!(["x".repeat(2000)]);
    for (method, arg) in [("find", json!([])), ("other", json!([])), ("other", large.clone())] {
        a.call(method, arg, json!({})).await.unwrap_err();
    }
    let post = http_client().post(format!("http://{}/{SERVICE}/find", proxy.address));
    assert_eq!(post.json(&large).send().await.unwrap().status(), 400);
    expect_rows(&proxy, &["find 2 2 reads", "other 1 1 refused", "? 1 1 refused"]).await;
}

#[tokio::test]
async fn counts_survive_a_reload_and_follow_the_route_that_now_takes_the_calls() {
    let (a, mut proxy, b) = start("").await;
    a.push("A").await.unwrap();
    b.react(|_| Reaction::Status(70));
    a.call("refund", json!([]), json!({})).await.unwrap_err();
    b.react(|_| Reaction::Usual);
    expect_rows(&proxy, &["push 1 0 orders", "refund 1 1 relayed"]).await;
    let since = proxy.get("traffic").await["since"].take();

    proxy.edit("method: push", "method: refund");
    proxy.cli("reload").ok().await;
    expect_rows(&proxy, &["push 1 0 relayed", "refund 1 1 orders"]).await;
    a.push("B").await.unwrap();
    expect_rows(&proxy, &["push 2 0 relayed", "refund 1 1 orders"]).await;
    assert_eq!(proxy.cli("traffic").token(Proxy::VIEWER).json().await["since"], since);
}

#[tokio::test]
async fn the_command_shows_a_bare_relay_and_keeps_names_text() {
    let b = MockB::start();
    let folder = tempfile::tempdir().unwrap();
    let settings = format!("run --to {} --listen 127.0.0.1:0 --admin 127.0.0.1:0", b.address);
    let mut relay = Cli::new(folder.path(), &settings).token(Proxy::TOKEN).0;
    let mut relay = relay.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(relay.stdout.take().unwrap()).lines();
    let ready = lines.next_line().await.unwrap().unwrap();
    let (address, admin) = ready["listening on ".len()..].split_once(", admin on ").unwrap();
    let traffic =
        || Cli::new(folder.path(), &format!("traffic --admin {admin}")).token(Proxy::TOKEN).ok();
    assert!(traffic().await.starts_with("No call has reached this replica since 2"));

    let a = MockA::new(address.parse().unwrap());
    a.call("wipe\u{1b}[2J\n", json!([]), json!({"version": "2.0"})).await.unwrap();
    let said = traffic().await;
    let cells: Vec<_> = said.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(cells[..4], ["com.acme.OrderService:2.0", r"wipe\u001b[2J\u000a", "1", "0"]);
    assert!(cells[4].ends_with('s') && cells[6..] == ["-", "(relayed)"], "{said}");
}
