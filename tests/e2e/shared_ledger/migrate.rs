//! `backorder migrate`, between proxies that ran.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::mock::{Fate, MockA, MockB, route};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Proxy, eventually};

async fn migrate(from: &Path, to: &Path) -> Result<String, String> {
    let mut command = Command::new(crate::support::binary());
    let run = command.arg("migrate").args([from, to]).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if run.status.success() { Ok(text(run.stdout)) } else { Err(text(run.stderr)) }
}

async fn refusal_to_serve(proxy: &Proxy) -> String {
    let mut command = Command::new(crate::support::binary());
    let run = command.arg("run").arg(file(proxy)).kill_on_drop(true).output();
    let run = tokio::time::timeout(Duration::from_secs(30), run).await.unwrap().unwrap();
    assert!(!run.status.success());
    String::from_utf8(run.stderr).unwrap()
}

fn file(proxy: &Proxy) -> PathBuf {
    proxy.folder.path().join("backorder.yaml")
}

async fn ledger(proxy: &Proxy) -> Vec<Value> {
    let mut seen = vec![proxy.get("routes/orders").await["totals"].take()];
    for key in ["done", "forgotten", "failed", "repeated", "unwanted"] {
        seen.extend(proxy.items("orders", &format!("key={key}")).await);
    }
    seen
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_moves_to_redis_and_back_and_is_then_delivered() {
    let redis = Server::start(SYNCED).await;
    let b = MockB::start();
    b.each(|order, _| match order.id.as_str() {
        "done" => Fate::Done,
        "failed" | "unwanted" => Fate::Failed("no"),
        _ => Fate::Unmentioned,
    });
    let embedded = route("mode: subset, backoff: {first: 1h, max: 1h}", "alert_after: 9");
    let shared = format!("{embedded}store: {{redis: '{}'}}", redis.url());
    let start = |settings| Proxy::before(b.address, settings);
    let (mut first, mut second) = tokio::join!(start(&embedded), start(&shared));
    let a = MockA::new(first.address);
    a.push("done forgotten failed repeated unwanted").await.unwrap();
    a.push("repeated").await.unwrap();
    first.expect_totals("orders", json!({"BLOCKED": 2, "ERROR": 2, "SUPERSEDED": 1})).await;
    first.act("orders", json!({"action": "discard", "filter": {"key": "unwanted"}})).await;
    first.expect_totals("orders", json!({"DISCARDED": 1, "SUCCESS": 1})).await;
    let before = ledger(&first).await;

    let refusal = async |from, to| migrate(&file(from), &file(to)).await.unwrap_err();
    assert!(refusal(&first, &first).await.contains("the same store"));
    assert!(refusal(&first, &second).await.contains("another Backorder process"));
    first.kill();
    let why = migrate(&file(&first), &file(&second)).await.unwrap_err();
    assert!(why.contains("the target is in use"), "{why}");
    second.kill();
    let report = migrate(&file(&first), &file(&second)).await.unwrap();
    assert!(report.contains("batches: 2, open items: 3"), "{report}");
    second.restart().await;
    assert_eq!(ledger(&second).await, before);

    let why = refusal_to_serve(&first).await;
    assert!(why.contains(&format!("moved to Redis at {}", redis.address())), "{why}");

    let mut last = first;
    let why = migrate(&file(&second), &file(&last)).await.unwrap_err();
    assert!(why.contains("the source is in use"), "{why}");
    second.kill();
    migrate(&file(&second), &file(&last)).await.unwrap();
    assert!(refusal_to_serve(&second).await.contains(&*last.folder.path().to_string_lossy()));
    last.restart().await;
    assert_eq!(ledger(&last).await, before);

    b.each(|_, _| Fate::Done);
    for status in ["BLOCKED", "ERROR"] {
        last.act("orders", json!({"action": "retry", "filter": {"status": status}})).await;
    }
    eventually("the backlog", async || b.done().len(), |done| *done == 4).await;
    last.expect_totals("orders", json!({"received": 6, "SUCCESS": 4})).await;
}
