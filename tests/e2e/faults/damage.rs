//! Store files that are damaged, cut short, emptied or missing.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::shown::{difference, everything};
use super::{Files, Plan, Rig, Store, read_files, tireless_route};
use crate::support::mock::{Fate, MockB};
use crate::support::{Webhook, eventually};

const BLOCK: usize = 4096;

pub fn restore(folder: &Path, files: &Files) {
    _ = fs::remove_dir_all(folder);
    fs::create_dir(folder).unwrap();
    files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
}

/// Each way to harm a file, with what is then left of it.
pub fn harms(whole: &[u8]) -> Vec<(String, Option<Vec<u8>>)> {
    let changed = |name: String, change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = whole.to_vec();
        change(&mut bytes);
        (name, Some(bytes))
    };
    let head = whole.len().min(BLOCK);
    let tail = whole.len().saturating_sub(BLOCK);
    let mut harms = vec![
        ("missing".into(), None),
        changed("emptied".into(), &Vec::clear),
        changed("halved".into(), &|it| it.truncate(it.len() / 2)),
        changed("a block short".into(), &|it| it.truncate(tail)),
        changed("first block zeroed".into(), &|it| it[..head].fill(0)),
        changed("last block zeroed".into(), &|it| it[tail..].fill(0)),
    ];
    // Every copy of a text at once, since some copies are stale.
    for text in ["order-1", "order-3", "out of stock"] {
        let places = || memchr::memmem::find_iter(whole, text);
        let flip = |it: &mut Vec<u8>| places().for_each(|at| it[at] ^= 1);
        harms.extend(places().next().map(|_| changed(format!("`{text}` changed"), &flip)));
    }
    let used: Vec<_> = (0..whole.len()).filter(|at| whole[*at] != 0).collect();
    for at in (0..6).filter_map(|sixth| used.get(used.len() * sixth / 6)) {
        harms.push(changed(format!("a bit of byte {at} flipped"), &|it| it[*at] ^= 4));
    }
    harms
}

async fn push_two(rig: &Rig, first: u32) {
    for call in first..first + 2 {
        rig.push(&format!("order-{call}=0 fine-{call} other-{call}")).await.unwrap();
    }
    rig.proxy.expect_totals("orders", json!({"ERROR": first + 2, "SENDING": 0})).await;
}

/// Returns what the API showed before the kill.
pub async fn crashed(store: Store, b: &MockB, routes: &str) -> (Rig, Value) {
    b.each(|order, _| if order.amount == 0 { Fate::Failed("out of stock") } else { Fate::Done });
    let mut rig = Rig::start(store, b.address, Plan { routes, ..Plan::default() }).await;
    push_two(&rig, 0).await;
    // A start makes a checkpoint.
    rig.proxy.restart().await;
    let work = async |rig: &Rig| {
        push_two(rig, 2).await;
        everything(&rig.proxy).await.unwrap()
    };
    let shown = rig.crash_before_a_checkpoint(work).await;
    (rig, shown)
}

#[tokio::test(flavor = "multi_thread")]
async fn harm_to_any_embedded_file_is_named_or_changes_nothing() {
    let b = MockB::start();
    let (mut rig, before) = crashed(Store::Embedded, &b, "").await;
    let files = read_files(&rig.data());
    let mut named = 0;
    for (path, whole) in files.iter().filter(|(_, whole)| !whole.is_empty()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        for (provider_fault, left) in harms(whole) {
            restore(&rig.data(), &files);
            left.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
            fs::write(rig.proxy.folder.path().join("log"), "").unwrap();
            let shown = match rig.proxy.try_restart().await {
                true => everything(&rig.proxy).await,
                false => {
                    assert!(rig.proxy.log().contains("backorder repair"));
                    Err(rig.proxy.log())
                }
            };
            rig.proxy.kill();
            // A damaged value turns its own items ERROR, with the file in their reason.
            let shown = shown.and_then(|shown| match shown.to_string() {
                text if text.contains(name) => Err(text),
                _ => Ok(shown),
            });
            named += u32::from(shown.is_err());
            match shown {
                Ok(shown) => {
                    assert_eq!(difference(&before, &shown), None, "{name}: {provider_fault}")
                }
                Err(said) => assert!(said.contains(name), "{name}: {provider_fault}: {said}"),
            }
        }
    }
    assert!(named >= 20, "only {named} harms met anything");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_torn_write_that_nobody_was_told_of_is_dropped() {
    let b = MockB::start();
    let (mut rig, before) = crashed(Store::Embedded, &b, "").await;
    let logs = read_files(&rig.data()).into_iter();
    let (last, log) =
        logs.filter(|it| it.0.extension().is_some_and(|it| it == "log")).max().unwrap();
    fs::write(last, [&log[..], &log[..100]].concat()).unwrap();
    for _ in 0..2 {
        rig.proxy.restart().await;
        assert_eq!(difference(&before, &everything(&rig.proxy).await.unwrap()), None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_that_go_while_the_proxy_runs_stop_its_intake() {
    for ending in ["log", "redb"] {
        let b = MockB::start();
        let rig = Rig::start(Store::Embedded, b.address, Plan::default()).await;
        rig.push("A").await.unwrap();
        for (path, _) in read_files(&rig.data()) {
            if path.extension().is_some_and(|it| it == ending) {
                fs::remove_file(path).unwrap();
            }
        }
        let refusal = eventually("a refusal", async || rig.push("B").await, Result::is_err).await;
        assert!(refusal.unwrap_err().contains(&format!(".{ending}")));
        rig.expect_readiness(&format!(".{ending}")).await;
    }
}

/// With the proxy down, Redis killed, and the memo up to date. Returns the AOF's folder too.
async fn crashed_redis(b: &MockB, webhook: &Webhook) -> (Rig, PathBuf) {
    let (mut rig, _) = crashed(Store::Redis, b, &(tireless_route("") + &webhook.settings())).await;
    rig.proxy.restart().await;
    push_two(&rig, 4).await;
    let memo = async || {
        let files = fs::read_dir(rig.data()).into_iter().flatten().map(|it| it.unwrap().path());
        let memos = files.filter(|path| path.extension().is_some_and(|it| it == "json"));
        memos.map(|path| fs::read_to_string(path).unwrap()).collect::<String>()
    };
    eventually("the memo", memo, |memo| memo.contains(r#""orders":6"#)).await;
    rig.proxy.kill();
    rig.redis().kill();
    let folder = rig.redis().folder().join("appendonlydir");
    (rig, folder)
}

fn change_aof(folder: &Path, change: impl Fn(&mut Vec<u8>)) {
    let is_incremental = |path: &Path| path.to_str().unwrap().ends_with("incr.aof");
    let (path, mut aof) = read_files(folder).into_iter().find(|it| is_incremental(&it.0)).unwrap();
    change(&mut aof);
    fs::write(path, aof).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_aof_that_lost_batches_while_the_proxy_was_down_is_told() {
    let harms: [fn(&Path); 3] = [
        |folder| fs::remove_dir_all(folder).unwrap(),
        |folder| change_aof(folder, Vec::clear),
        |folder| {
            change_aof(folder, |aof| aof.truncate(memchr::memmem::find(aof, b"order-5").unwrap()))
        },
    ];
    let tests = harms.map(async |provider_fault| {
        let b = MockB::start();
        let webhook = Webhook::start().await;
        let (mut rig, folder) = crashed_redis(&b, &webhook).await;
        provider_fault(&folder);
        rig.redis().restart().await;
        rig.proxy.restart().await;
        let told = |alerts: &Vec<Value>| alerts.iter().any(|it| it["type"] == "ledger_lost");
        eventually("an alert", async || webhook.alerts(), told).await;
        assert!(rig.proxy.log().contains("ERROR"));
    });
    futures_util::future::join_all(tests).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_byte_in_the_aof_is_named_and_never_sent() {
    let b = MockB::start();
    let webhook = Webhook::start().await;
    let (mut rig, folder) = crashed_redis(&b, &webhook).await;
    let files = read_files(&folder);
    let calls = b.calls().len();
    // The first is in a call, the second in states and replies, and the third is the format.
    for (text, after) in [("order-5", 0), ("out of stock", 0), (":format\r\n$18\r\n", 14)] {
        restore(&folder, &files);
        change_aof(&folder, |aof| {
            let places: Vec<_> = memchr::memmem::find_iter(aof, text).collect();
            assert!(!places.is_empty(), "{text}");
            places.into_iter().for_each(|at| aof[at + after] ^= 0x40);
        });
        rig.redis().restart().await;
        if rig.proxy.try_restart().await {
            if text == "order-5" {
                rig.act("retry", json!({"batch": 6})).await;
                rig.proxy.expect_totals("orders", json!({"ERROR": 6})).await;
            }
            // Only a sample cannot be made without its call and its reply.
            let refusal = everything(&rig.proxy).await.unwrap_err();
            assert!(refusal.contains("damaged") && refusal.contains("{orders}:"), "{refusal}");
            rig.expect_ready().await;
        } else {
            assert!(after > 0 && rig.proxy.log().contains("has format"));
        }
        rig.proxy.kill();
        rig.redis().kill();
    }
    assert_eq!(b.calls().len(), calls);
}
