//! Ledgers that earlier versions wrote, in `tests/stored`. Every later version must open them whole.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use backorder::store::FORMAT_VERSION;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::clock::Clock;
use super::shown::{difference, everything};
use super::{Plan, Rig, Store, on_both_stores};
use crate::support::mock::{Fate, MockA, MockB, Reaction};
use crate::support::namespace::with_own_mounts;
use crate::support::redis_server::Server;
use crate::support::{Webhook, closed_port, eventually};

const RELEASED_FORMATS: [u64; 1] = [1];
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const HOUR: i64 = 3600;
/// In the archive: when it was written, and all that the API showed then.
const SHOWN: &str = "shown.json";
/// In the archive: Redis's keys as commands in hex, which any version of Redis can load.
const COMMANDS: &str = "redis.json";

const EARLIER: &str = "done-1 SUCCESS, done-2 SUCCESS, fine SUCCESS, failed ERROR failed, \
    rejected ERROR rejected, misread ERROR unreadable, ERROR unreadable, exhausted ERROR exhausted, \
    overtaken ERROR overtaken, overtaken SUCCESS, repeated SUPERSEDED, repeated ERROR failed, \
    discarded DISCARDED, resolved SUCCESS, mended BLOCKED";

fn archive(format: u64, store: Store) -> PathBuf {
    Path::new(STORED).join(format!("format-{format}-{store:?}.tar.gz").to_lowercase())
}

fn tar(rig: &Rig, archive: &Path, how: &str, rest: &[&str]) {
    let mut tar = Command::new("tar");
    tar.current_dir(rig.data()).arg(how).arg(archive).args(rest);
    assert!(tar.status().unwrap().success(), "{}", archive.display());
}

async fn rig(store: Store, b: &MockB, webhook: SocketAddr) -> Rig {
    let plan =
        Plan { timeout: "1h", routes: include_str!("../../stored/routes.yaml"), history: "" };
    let mut rig = Rig::unstarted(store, b.address, plan).await;
    rig.proxy.env.push(("WEBHOOK".into(), format!("http://{webhook}/")));
    fs::create_dir(rig.data()).unwrap();
    rig
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_of_every_format_opens_whole_and_is_resent_from() {
    with_own_mounts(async {
        for format in RELEASED_FORMATS {
            on_both_stores(|store| open(format, store)).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ledger_of_format_1_is_repaired_before_or_after_its_upgrade() {
    let b = MockB::start();
    let (_port, nobody) = closed_port();
    for is_upgraded in [false, true] {
        let mut rig = rig(Store::Embedded, &b, nobody).await;
        let repair = async |rig: &Rig| {
            let mut command = rig.proxy.cli("repair backorder.yaml");
            command.0.envs(rig.proxy.env.clone());
            command.ok().await
        };
        unpack(&rig, 1, Store::Embedded);
        let released = super::read_files(&rig.data());
        rig.proxy.restart().await;
        let open = async |rig: &Rig| {
            let mut items = rig.proxy.items("orders", "").await;
            items.retain(|item| item["closed_at"].is_null());
            items.iter().map(|item| item["key"].clone()).collect::<Vec<_>>()
        };
        let before = open(&rig).await;
        rig.proxy.kill();
        if !is_upgraded {
            super::damage::restore(&rig.data(), &released);
        }
        assert!(repair(&rig).await.contains("is healthy"));
        fs::remove_file(rig.data().join("ledger.redb")).unwrap();
        let report = repair(&rig).await;
        rig.proxy.restart().await;
        assert!(before.len() > 5, "{before:?}");
        assert_eq!(open(&rig).await, before, "{report}");
    }
    assert_eq!(b.calls().len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_waiting_items_of_format_1_are_as_old_as_their_calls() {
    with_own_mounts(on_both_stores(grow_old)).await;
}

/// The routes are paused, so nothing else writes these batches.
async fn grow_old(store: Store) {
    let b = MockB::start();
    let (_port, nobody) = closed_port();
    let mut rig = rig(store, &b, nobody).await;
    let then = unpack(&rig, 1, store)["at"].as_i64().unwrap();
    let webhook = Webhook::start().await;
    rig.proxy.env.push(("WEBHOOK".into(), webhook.url()));
    let clock = Clock::of(&mut rig).await;
    start_at(&mut rig, &clock, then + 11 * 60).await;
    let told = async || {
        let mut items = webhook.items();
        items.retain(|item| item["waits"] == "paused");
        let mut keys: Vec<_> = items.iter().filter_map(|item| item["key"].as_str()).collect();
        keys.sort_unstable();
        keys.join(" ")
    };
    eventually("the alerts", told, |keys| keys == "blocked first mended second watched").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_closed_items_of_format_1_are_searched_and_leave_receipts() {
    with_own_mounts(on_both_stores(leave_receipts)).await;
}

async fn leave_receipts(store: Store) {
    let b = MockB::start();
    let (_port, nobody) = closed_port();
    let mut rig = rig(store, &b, nobody).await;
    let then = unpack(&rig, 1, store)["at"].as_i64().unwrap();
    rig.proxy.edit("history: {", "history: {max_size: 64KiB");
    let clock = Clock::of(&mut rig).await;
    start_at(&mut rig, &clock, then + 2 * HOUR).await;
    let found = async || rig.proxy.items("orders", "search=ONE-2").await;
    assert_eq!(found().await[0]["receipt"], false);
    super::history::flood(&rig).await;
    let receipt = found().await.remove(0);
    assert_eq!(receipt["receipt"], true);
    assert_eq!(receipt["key"], "done-2");
    assert_eq!(receipt["status"], "SUCCESS");
}

/// Returns what [`SHOWN`] holds.
fn unpack(rig: &Rig, format: u64, store: Store) -> Value {
    tar(rig, &archive(format, store), "-xzf", &["--no-same-owner"]);
    let read = |name| serde_json::from_slice(&fs::read(rig.data().join(name)).unwrap()).unwrap();
    if let Some(redis) = &rig.redis {
        load(redis, read(COMMANDS));
    }
    read(SHOWN)
}

async fn open(format: u64, store: Store) {
    let b = MockB::start();
    let (_port, nobody) = closed_port();
    let mut rig = rig(store, &b, nobody).await;
    let mut written = unpack(&rig, format, store);
    // An open batch is counted anew with its next write, which may come at once.
    for route in written["pages"]["routes"].as_array_mut().unwrap() {
        route.as_object_mut().unwrap().remove("backlog_bytes");
    }
    // The time of the writing, or the history and the audit records would have expired.
    let clock = Clock::of(&mut rig).await;
    let then = written["at"].as_i64().unwrap();
    start_at(&mut rig, &clock, then + 60).await;
    assert_eq!(difference(&written["pages"], &everything(&rig.proxy).await.unwrap()), None);

    let webhook = Webhook::start().await;
    rig.proxy.env.push(("WEBHOOK".into(), webhook.url()));
    start_at(&mut rig, &clock, then + 2 * HOUR).await;
    // The first is not deduplicated, since an unreadable call has followed its equal. The others are
    // known for what they are only by a stored hash: of a key, and of a content.
    for orders in ["done-1 done-2", "watched=2", "repeated=0"] {
        rig.push(orders).await.unwrap();
    }
    rig.act("retry", json!({"key": "failed"})).await;
    for route in ["orders", "queued"] {
        rig.proxy.act(route, json!({"action": "resume"})).await;
    }
    let earlier = (EARLIER.replace("failed ERROR failed", "failed SUCCESS"))
        .replace("repeated ERROR failed", "repeated SUPERSEDED")
        .replace("mended BLOCKED", "mended SUCCESS");
    let rest = "kept SUCCESS, blocked SUCCESS, watched ERROR overtaken, sending SUCCESS";
    let new = "done-1 SUCCESS, done-2 SUCCESS, watched SUCCESS, repeated SUCCESS";
    rig.proxy.expect_ledger(&format!("{earlier}, {rest}, {new}")).await;
    rig.proxy.expect_totals("queued", json!({"received": 2, "SUCCESS": 2})).await;

    let got = b.calls().into_iter().flatten().map(|it| format!("{}={}", it.id, it.amount));
    let (queued, mut others): (Vec<_>, Vec<_>) = got.partition(|it| it.ends_with("=7"));
    others.sort();
    assert_eq!(queued, ["first=7", "second=7"]);
    let resent = "blocked=9 done-1=1 done-2=1 failed=0 mended=5 repeated=0 sending=1 watched=2";
    assert_eq!(others.join(" "), resent);
    let told = |items: &Vec<Value>| {
        let has = |key, status| items.iter().any(|it| it["key"] == key && it["status"] == status);
        has("exhausted", "ERROR") && has("second", "SUCCESS")
    };
    eventually("the alert and the callback that were owed", async || webhook.items(), told).await;

    rig.act("discard", json!({"status": "ERROR"})).await;
    for route in ["routes/orders", "routes/queued"] {
        let backlog = async || rig.proxy.get(route).await["backlog_bytes"].take();
        eventually("no backlog", backlog, |bytes| *bytes == 0).await;
    }
}

async fn start_at(rig: &mut Rig, clock: &Clock, second: i64) {
    rig.proxy.kill();
    clock.set(second - Timestamp::now().as_second());
    if let Some(redis) = &mut rig.redis {
        redis.restart().await;
    }
    rig.proxy.restart().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it writes to tests/stored, for a new format"]
async fn write_this_format() {
    on_both_stores(write).await;
}

async fn write(store: Store) {
    let b = MockB::start();
    let (_port, nobody) = closed_port();
    let mut rig = rig(store, &b, nobody).await;
    rig.proxy.restart().await;
    play_until_paused(&rig, &b).await;
    let pages = rig.crash_before_a_checkpoint(async |rig| play_the_rest(rig, &b).await).await;
    let save = |name, it: Value| fs::write(rig.data().join(name), format!("{it:#}")).unwrap();
    save(SHOWN, json!({"at": Timestamp::now().as_second(), "pages": pages}));
    let files = match &rig.redis {
        None => vec!["--exclude=reserve", "."],
        Some(redis) => {
            save(COMMANDS, dump(redis));
            vec![SHOWN, COMMANDS]
        }
    };
    tar(&rig, &archive(FORMAT_VERSION, store), "-czf", &files);
}

async fn play_until_paused(rig: &Rig, b: &MockB) {
    b.each(|order, _| match order.amount {
        0 => Fate::Failed("no amount"),
        8 => Fate::Failed("invalid"),
        9 => Fate::Unmentioned,
        _ => Fate::Done,
    });
    b.react(|orders| match orders.first().map(|order| &*order.id) {
        Some("misread") => Reaction::Return(json!("no result")),
        Some("sending") => Reaction::Silence,
        _ => Reaction::Usual,
    });
    for orders in ["done-1 done-2", "fine failed=0", "rejected=8", "misread"] {
        rig.push(orders).await.unwrap();
    }
    MockA::new(rig.proxy.address).call("push", json!("no list"), json!({})).await.unwrap();
    for order in "exhausted=9 overtaken=0 overtaken=2 repeated=0".split(' ') {
        rig.push(order).await.unwrap();
    }
    rig.push("repeated=0 discarded=0 resolved=0 mended=0").await.unwrap();
    let settled = json!({"SENDING": 0, "BLOCKED": 0, "SUPERSEDED": 1});
    rig.proxy.expect_totals("orders", settled).await;
    for line in [
        "pause --route orders",
        "pause --route queued",
        "discard --route orders --key discarded --note cancelled",
        "resolve --route orders --key resolved --note phoned",
        "retry --route orders --key mended --set item.amount=5",
    ] {
        rig.proxy.cli(line).ok().await;
    }
    rig.proxy.expect_ledger(EARLIER).await;
}

/// Returns what the API shows in the end.
async fn play_the_rest(rig: &Rig, b: &MockB) -> Value {
    let a = MockA::new(rig.proxy.address);
    a.push("kept blocked=9 watched=9").await.unwrap();
    for id in ["first", "second"] {
        a.call("queue", json!([{"id": id, "amount": 7}]), json!({})).await.unwrap();
    }
    let calls = b.calls().len();
    tokio::spawn(async move { a.push("sending").await });
    b.expect_calls(calls + 1).await;
    let rest = "kept SUCCESS, blocked BLOCKED, watched BLOCKED, sending SENDING";
    rig.proxy.expect_ledger(&format!("{EARLIER}, {rest}")).await;
    // The chores get time to put the alerts in a digest, though the ledger is valid either way.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    everything(&rig.proxy).await.unwrap()
}

fn dump(redis: &Server) -> Value {
    let command = |key: String| {
        let ask = |command: &str| redis.ask::<Vec<Vec<u8>>>(&command.replace("KEY", &key));
        let (name, values) = match &*redis.ask::<String>(&format!("TYPE {key}")) {
            "string" => ("SET", ask("MGET KEY")),
            "hash" => ("HSET", ask("HGETALL KEY")),
            "zset" => ("ZADD", ask("ZRANGE KEY 0 -1 WITHSCORES").into_iter().rev().collect()),
            other => panic!("{key} is a {other}"),
        };
        json!([name, key, values.iter().map(hex::encode).collect::<Vec<_>>()])
    };
    redis.ask::<Vec<String>>("KEYS *").into_iter().map(command).collect()
}

fn load(redis: &Server, commands: Value) {
    let commands: Vec<(String, String, Vec<String>)> = serde_json::from_value(commands).unwrap();
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    for (name, key, values) in commands {
        let values: Vec<_> = values.iter().map(|value| hex::decode(value).unwrap()).collect();
        redis::cmd(&name).arg(key).arg(values).exec(&mut connection).unwrap();
    }
}
