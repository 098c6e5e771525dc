//! The walk of docs/first-route.md, against the Java pair.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout};

use crate::support::mock::{EAGER, MockA, MockB, route};
use crate::support::{Call, Cli, Dubbo, PATIENCE, Proxy, Scenario, Way, Wire};

mod application;
mod unread;

struct Learner {
    address: SocketAddr,
    process: Child,
    out: BufReader<ChildStdout>,
}

impl Learner {
    async fn start(folder: &Path, b: SocketAddr, more: &[&str]) -> Self {
        Self::run(folder, &format!("learn --to {b} --listen 127.0.0.1:0"), more).await
    }

    async fn run(folder: &Path, line: &str, more: &[&str]) -> Self {
        let Cli(mut command) = Cli::new(folder, line);
        let mut process =
            command.args(more).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut out = BufReader::new(process.stdout.take().unwrap());
        let mut line = String::new();
        tokio::time::timeout(PATIENCE, out.read_line(&mut line)).await.unwrap().unwrap();
        let address = line.strip_prefix("listening on ").unwrap().split_once(',').unwrap().0;
        Self { address: address.parse().unwrap(), process, out }
    }

    /// Presses Ctrl-C, and returns what it then prints.
    async fn finish(mut self) -> String {
        kill_process(Pid::from_raw(self.process.id().unwrap() as i32).unwrap(), Signal::INT)
            .unwrap();
        let mut report = String::new();
        tokio::time::timeout(PATIENCE, self.out.read_to_string(&mut report))
            .await
            .unwrap()
            .unwrap();
        assert!(self.process.wait().await.unwrap().success(), "{report}");
        report
    }
}

/// The draft in `folder`, with the one edit that turns resending on.
fn resending_draft(folder: &Path) -> String {
    let draft = fs::read_to_string(folder.join("backorder.yaml")).unwrap();
    draft[draft.find("upstreams:").unwrap()..].replace("mode: never", "mode: subset")
}

/// Checks that some line has each of `lines`, however its words are spaced.
#[track_caller]
fn assert_has(text: &str, lines: &[&str]) {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    for wanted in lines {
        assert!(
            text.lines().any(|line| squeeze(line).contains(wanted)),
            "no {wanted:?} in:\n{text}"
        );
    }
}

async fn walk(way: Way, sent_as: &str) {
    let scenario = Scenario::new(way).await;
    let home = tempfile::tempdir().unwrap();
    let proto = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/src/main/proto/orders.proto");
    let learner = Learner::start(home.path(), scenario.b(), &["--proto", proto]).await;
    let script = json!({"E": ["unmentioned"], "F": ["out of stock"], "H": ["unmentioned", "done"]});
    scenario.script(json!({"items": script})).await;
    for keys in [["A", "B", "C"], ["D", "E", "F"]] {
        let relayed = scenario.push(learner.address, &keys).await;
        assert_eq!(relayed, scenario.push(scenario.b(), &keys).await);
    }
    let report = learner.finish().await;
    assert_has(&report, &[&format!("push 2 {sent_as} batch"), "key: item.id"]);
    assert_has(&report, &[r#"reply.failed.* "F" => "out of stock""#]);
    assert!(!report.contains("No partial failure"), "{report}");
    Cli::new(home.path(), "check backorder.yaml").ok().await;

    let explained = Cli::new(home.path(), "explain").ok().await;
    let verdicts = [
        "0 D SUCCESS - reply.rows.0.verdict: SUCCESS",
        "1 E BLOCKED - reply.unmentioned: BLOCKED",
        "2 F ERROR out of stock reply.rows.1.verdict: ERROR",
        "a resend would have 1 item",
        "2 calls, 1 with a partial failure, 0 unreadable",
    ];
    assert_has(&explained, &verdicts);
    assert_eq!(scenario.received(4).await.len(), 4);

    let proxy = Proxy::start(&resending_draft(home.path())).await;
    scenario.push(proxy.address, &["G", "H"]).await.returned();
    let name = proxy.get("routes").await[0]["name"].take();
    proxy.expect_totals(name.as_str().unwrap(), json!({"received": 2, "SUCCESS": 2})).await;
    assert_eq!(scenario.received(6).await[5].keys, ["H"]);
    let stored = proxy.cli("explain --batch 1").ok().await;
    assert_has(&stored, &["1 H BLOCKED", "batch 1, reply 2", "1 H SUCCESS"]);
}

#[tokio::test]
async fn dubbo_hessian2() {
    walk(Way::DEFAULT, "dubbo hessian2").await;
}

#[tokio::test]
async fn dubbo_fastjson2() {
    walk(Way::DEFAULT.fastjson2(), "dubbo fastjson2").await;
}

#[tokio::test]
async fn dubbo_generic() {
    walk(Way::DEFAULT.generic(), "dubbo hessian2").await;
}

#[tokio::test]
async fn triple_wrapper() {
    walk(Way::new(Dubbo::V3_3, Wire::TripleWrapper), "triple hessian2").await;
}

#[tokio::test]
async fn triple_protobuf() {
    walk(Way::new(Dubbo::V3_3, Wire::TripleProtobuf), "triple protobuf").await;
}

#[tokio::test]
async fn triple_json() {
    walk(Way::new(Dubbo::V3_3, Wire::Json), "triple json").await;
}

#[tokio::test]
async fn samples_are_private_and_nothing_is_overwritten() {
    let scenario = Scenario::new(Way::DEFAULT).await;
    let home = tempfile::tempdir().unwrap();
    let learner = Learner::start(home.path(), scenario.b(), &[]).await;
    let call =
        Call::new(learner.address, "OrderService.push").sample("orders", &["A", "\u{1b}[2J"]);
    scenario.call(&call.attach("accessToken", "open-sesame")).await.returned();
    assert_eq!(scenario.received(1).await[0].attachments["accessToken"], "open-sesame");
    let report = learner.finish().await;
    assert_has(&report, &["No partial failure was seen"]);

    let file = home.path().join("samples/OrderService-push-01.sample");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let stored = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    assert!(stored.contains("accessToken") && !stored.contains("open-sesame"));
    let explained = Cli::new(home.path(), "explain").ok().await;
    assert_has(&explained, &["Never matched, so it may be misspelt: `reply.failed.*`"]);
    assert!(!(report + &explained).contains('\u{1b}'));

    Cli::new(home.path(), &format!("learn --to {}", scenario.b())).refused("already there").await;
    fs::write(file, "{}").unwrap();
    Cli::new(home.path(), "explain").refused("not a sample").await;
}

#[tokio::test]
async fn a_stored_batch_is_explained_by_another_file_and_keeps_its_masks() {
    let b = MockB::start();
    let proxy = Proxy::before(b.address, &route(EAGER, "mask: [item.id]")).await;
    MockA::new(proxy.address).push("hidden-id").await.unwrap();
    proxy.expect_totals("orders", json!({"SUCCESS": 1})).await;
    let running = fs::read_to_string(proxy.folder.path().join("backorder.yaml")).unwrap();
    let other = running.replace("mask: [item.id]", "");
    fs::write(proxy.folder.path().join("bare.yaml"), &other).unwrap();
    fs::write(proxy.folder.path().join("wrong.yaml"), other.replace("reply.done", "reply.ok"))
        .unwrap();

    let explained = proxy.cli("explain bare.yaml --batch 1").ok().await;
    assert!(explained.contains("SUCCESS") && !explained.contains("hidden-id"), "{explained}");
    let explained = proxy.cli("explain wrong.yaml --batch 1").refused("does not fit 1 call").await;
    assert_has(&explained, &["`reply.ok.*`: there is no `ok`", "with the fields done, failed"]);
    proxy.cli("explain --batch 2").refused("no such batch").await;
    proxy.cli("explain --batch 1").token(Proxy::VIEWER).refused("read-only").await;
    assert_eq!(b.calls().len(), 1);
}
