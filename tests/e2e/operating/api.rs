//! The API by itself: its document, its views for the console, and its limits.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::start;
use crate::support::mock::Fate;
use crate::support::{PATIENCE, http_client};

#[tokio::test]
async fn every_endpoint_is_documented_answers_and_needs_the_token() {
    let (a, proxy, _b) = start("").await;
    a.push("A=0").await.unwrap();
    let document = proxy.get("openapi.json").await;
    let manual = include_str!("../../../docs/operating.md");
    let paths = document["paths"].as_object().unwrap();
    for (path, methods) in paths {
        assert!(manual.contains(&format!(" {path}`")), "docs/operating.md lacks {path}");
        let filled =
            path.replace("{route}", "orders").replace("{batch}", "1").replace("{position}", "0");
        let filled = format!("/api/v1{filled}");
        let body = if path.ends_with("actions") { json!({"action": "resume"}) } else { json!({}) };
        for method in [Method::GET, Method::POST, Method::PUT, Method::DELETE] {
            let answer = proxy.request(method.clone(), &filled).json(&body).send().await.unwrap();
            let is_documented = methods.get(method.as_str().to_lowercase()).is_some();
            assert_eq!(answer.status(), if is_documented { 200 } else { 405 }, "{method} {path}");
            let bare = http_client().request(method, format!("http://{}{filled}", proxy.admin));
            assert_eq!(bare.send().await.unwrap().status(), 401, "{path}");
        }
    }
    let rows =
        manual.lines().filter(|line| line.starts_with("| `GET /") || line.starts_with("| `POST /"));
    assert_eq!(rows.count(), paths.len());
    let text = document.to_string();
    for reference in text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}

#[tokio::test]
async fn reasons_and_batches_sum_the_ledger_up() {
    let (a, proxy, b) = start("").await;
    proxy.cli("pause").ok().await;
    b.each(|order, _| match order.amount {
        2 => Fate::Failed("bad"),
        3 => Fate::Failed("bad price"),
        9 => Fate::Unmentioned,
        _ => Fate::Done,
    });
    for call in ["A B C D=3 E=3 F=9", "G", "H=2 I=3"] {
        a.push(call).await.unwrap();
    }
    proxy.expect_totals("orders", json!({"SENDING": 0})).await;
    let pick = |list: &Value, names: &[&str]| -> Value {
        let row = |row: &Value| names.iter().map(|name| row[name].clone()).collect::<Value>();
        list.as_array().unwrap().iter().map(row).collect()
    };
    let groups =
        pick(&proxy.get("routes/orders/reasons").await["groups"], &["status", "reason", "items"]);
    assert_eq!(
        groups,
        json!([["ERROR", "bad price", 3], ["BLOCKED", null, 1], ["ERROR", "bad", 1]])
    );
    assert_eq!(proxy.items("orders", "reason=bad").await.len(), 4);
    assert_eq!(proxy.items("orders", "reason=bad&exact_reason=true").await.len(), 1);

    let page = proxy.get("routes/orders/batches?limit=1").await;
    let runs = pick(&page["batches"][0]["runs"], &["first", "len", "status", "listed"]);
    assert_eq!(
        runs,
        json!([[0, 3, "SUCCESS", false], [3, 2, "ERROR", true], [5, 1, "BLOCKED", true]])
    );
    assert_eq!(page["next"], "3-0");
    let all = proxy.get("routes/orders/batches?history=true&cursor=2-0").await;
    assert_eq!(pick(&all["batches"], &["batch", "len"]), json!([[2, 1], [3, 2]]));

    proxy.cli("resume").ok().await;
    let newest = proxy.get("routes/orders/audit?limit=1").await;
    let older = proxy
        .get(&format!("routes/orders/audit?cursor={}", newest["next"].as_str().unwrap()))
        .await;
    assert_eq!(pick(&newest["records"], &["action"]), json!([["resume"]]));
    assert_eq!(pick(&older["records"], &["action"]), json!([["pause"]]));
}

#[tokio::test]
async fn a_wrong_request_is_refused_with_the_cause() {
    let (a, proxy, _b) = start("").await;
    a.push("A=0").await.unwrap();
    assert_eq!(proxy.items("orders", "status=&cause&key=A&limit=&cursor=").await.len(), 1);
    for (path, status, cause) in [
        ("items?stauts=ERROR", 400, "stauts"),
        ("items?status=BROKEN", 400, "SENDING, BLOCKED"),
        ("items?batch=x", 400, "batch"),
        ("items?limit=0", 400, "from 1 to"),
        ("items?limit=1&limit=2", 400, "twice"),
        ("items?cursor=x", 400, "`next`"),
        ("items/1/x", 400, "x"),
        ("items/1/1", 404, "no such item"),
        ("audit?status=ERROR", 400, "`status`"),
        ("export?format=xls", 400, "jsonl, csv"),
    ] {
        let answer = proxy.request(Method::GET, &format!("/api/v1/routes/orders/{path}"));
        let answer = answer.send().await.unwrap();
        assert_eq!(answer.status(), status, "{path}");
        let body: Value = answer.json().await.unwrap();
        assert!(body["error"].as_str().unwrap().contains(cause), "{path}: {body}");
    }
}

#[tokio::test]
async fn slow_and_huge_requests_are_cut_off() {
    let (_a, proxy, _b) = start("").await;
    let mut slow = TcpStream::connect(proxy.admin).await.unwrap();
    slow.write_all(b"GET /healthz HTTP/1.1\r\n").await.unwrap();
    // The refusal may come as a reset, since the rest of the request is not read.
    let huge_body = proxy.request(Method::POST, "/api/v1/routes/orders/items");
    let huge_body = huge_body.body(" ".repeat(9 << 20) + "{}").send().await;
    assert!(huge_body.ok().is_none_or(|answer| answer.status() == 413));
    let huge_head = proxy.request(Method::GET, "/healthz").header("x", "x".repeat(200_000));
    assert!(huge_head.send().await.ok().is_none_or(|answer| answer.status() == 431));
    proxy.cli("status").ok().await;
    _ = tokio::time::timeout(PATIENCE, slow.read_to_end(&mut Vec::new())).await.unwrap();
}
