//! `status`, `ls`, `show` and `export`, and how the commands find the proxy.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{start, start_with};
use crate::support::mock::{EAGER, Fate, route};
use crate::support::{Cli, Proxy, closed_port};

#[tokio::test]
async fn an_alerts_commands_show_what_is_stuck_and_why() {
    let other = route(EAGER, "").replace("orders", "other").replace("push", "pull");
    let (a, proxy, b) = start_with(&(route(EAGER, "") + &other)).await;
    a.push("A=0 订单=0 C").await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 2})).await;

    let status = proxy.cli("status").ok().await;
    assert!(
        status.contains("\nother ") && status.contains("2      ERROR (failed)  no amount"),
        "{status}"
    );
    assert_eq!(proxy.cli("status --route orders").json().await[0]["totals"]["ERROR"], 2);
    proxy.cli("ls").refused("orders, other").await;
    proxy.cli("ls --route order").refused("orders, other").await;
    let listed = proxy.cli("ls --route orders --status error").ok().await;
    let starts = [
        "BATCH  POSITION  KEY   METHOD  STATUS",
        "1      0         A     push    ERROR",
        "1      1         订单  push    ERROR",
    ];
    assert_eq!(listed.lines().count(), 3);
    assert!(listed.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{listed}");
    assert_eq!(proxy.cli("ls --route orders --limit 1").json().await["next"], "1-1");

    proxy.cli("resolve --route orders --key A --note phoned").ok().await;
    let shown = &proxy.cli("show A").json().await[0];
    let timeline = shown["timeline"].as_array().unwrap().iter();
    let timeline: Value =
        timeline.map(|it| json!([it["event"], it["status"], it["note"]])).collect();
    let wanted =
        json!([["received", null, null], ["sent", "ERROR", null], ["acted", "SUCCESS", "phoned"]]);
    assert_eq!(timeline, wanted);
    let sent = json!([shown["attempts"], shown["caller"], shown["provider"]]);
    assert_eq!(sent, json!([1, "127.0.0.1", b.address]));
    assert!(shown["closed_at"].is_string());
    assert_eq!(shown["item"], json!({"$class": "com.acme.Order", "id": "A", "amount": 0}));
    assert_eq!(shown["call"]["args"][0][1]["id"], "订单");
    proxy.cli("show Z").refused("no such item").await;
}

#[tokio::test]
async fn text_from_a_or_b_stays_text_in_a_terminal_and_a_spreadsheet() {
    let (a, proxy, b) = start("").await;
    b.each(|_, _| Fate::Failed("=cmd()\u{1b}[2J\u{9b}1m\r\n\u{202e}x"));
    let keys = ["=1+1", "'a", "-5", "a,\"b\"", "\u{1b}]0;x\u{7}", " @x"];
    a.call("push", keys.map(|id| json!({"id": id, "amount": 1})).into(), json!({})).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 6})).await;
    for line in ["status", "ls", "ls --json", "show --batch 1", "show -5 --json"] {
        let said = proxy.cli(line).ok().await;
        let moves = |it: char| (it.is_control() && it != '\n') || it == '\u{202e}';
        assert!(said.contains("\\u001b[2J\\u009b1m") && !said.contains(moves), "{line}: {said}");
    }

    proxy.cli("export -o all.CSV").ok().await;
    proxy.cli("export -o all.jsonl").ok().await;
    let mut csv = csv::Reader::from_path(proxy.folder.path().join("all.CSV")).unwrap();
    let rows: Vec<_> = csv.records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][2], &rows[0][5][..4]), (6, "'=1+1", "'=cm"));
    assert!(!rows.iter().flatten().any(|cell| cell.trim().starts_with(['=', '+', '-', '@'])));
    for file in ["all.CSV", "all.jsonl"] {
        let report = proxy.cli("retry --dry-run --keys").arg(file).json().await;
        assert_eq!(json!([report["matched"], report["unmatched_keys"]]), json!([6, []]));
    }
}

#[tokio::test]
async fn a_long_export_is_whole_and_a_closed_pipe_ends_it_quietly() {
    let (a, proxy, _b) = start("").await;
    a.push(&(0..3000).map(|id| format!("{id}=0 ")).collect::<String>()).await.unwrap();
    proxy.expect_totals("orders", json!({"ERROR": 3000})).await;
    assert_eq!(proxy.cli("export --dry-run").ok().await, "Would export 3000 items.\n");
    let exported = proxy.cli("export --status ERROR --note review").ok().await;
    let audit = proxy.get("routes/orders/audit").await;
    let [record] = &audit["records"].as_array().unwrap()[..] else { panic!("{audit}") };
    let told = json!([record["action"], record["who"], record["note"], record["changed"]]);
    assert_eq!(told, json!(["export", "alice", "review", 3000]));
    let lines = exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(lines.map(|it| it["item"]["id"].clone()).eq((0..3000).map(|id| json!(id.to_string()))));

    for line in ["export", "ls --limit 3000", "ls --limit 3000 --json", "demo"] {
        let Cli(mut command) = proxy.cli(line);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let ended = child.wait_with_output().await.unwrap();
        assert!(ended.status.success() && ended.stderr.is_empty(), "{line}: {ended:?}");
    }
}

#[tokio::test]
async fn the_commands_find_the_proxy_by_its_file() {
    let (_a, proxy, _b) = start("").await;
    let home = tempfile::tempdir().unwrap();
    let admin = proxy.admin;
    let here = home.path();
    let file = home.path().join("backorder.yaml");
    Cli::new(here, "status").refused("set BACKORDER_TOKEN").await;

    // The secrets of other settings need not be in the operator's shell.
    let rest = "store: {path: kept}\nnotify: {ops: {type: slack, url: '${SLACK_URL}'}}";
    std::fs::write(&file, format!("admin: {{listen: '{admin}'}}\n{rest}")).unwrap();
    std::fs::create_dir(here.join("kept")).unwrap();
    std::fs::write(here.join("kept/admin.token"), format!("{}\n", Proxy::TOKEN)).unwrap();
    assert!(Cli::new(here, "status").ok().await.contains("orders"));
    Cli::new(&here.join("kept"), "ls --config ../backorder.yaml").ok().await;
    Cli::new(here, &format!("status --admin {admin}")).refused("set BACKORDER_TOKEN").await;
    Cli::new(here, "status").token("wrong").refused("does not know this token").await;

    std::fs::write(&file, format!("admin:\n  listen: {admin}\n  token: ${{UNSET}}")).unwrap();
    Cli::new(here, "status").refused("not set here").await;
    Cli::new(here, "status").token(Proxy::VIEWER).ok().await;
    let (_held, nobody) = closed_port();
    proxy.cli(&format!("status --admin http://{nobody}")).refused("no answer from a proxy").await;
    assert!(Cli::new(here, "completions bash").ok().await.contains("--dry-run"));
}
