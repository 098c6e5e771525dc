//! `backorder repair` after each kind of harm, with a real proxy on what it leaves.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::damage::{crashed, harms, restore};
use super::shown::{difference, everything};
use super::{Files, Plan, Rig, Store, read_files};
use crate::support::eventually;
use crate::support::mock::{Fate, MockB};

async fn repair(rig: &Rig) -> String {
    rig.proxy.cli("repair backorder.yaml").ok().await
}

fn sorted_files(folder: &Path) -> Files {
    let mut files = read_files(folder);
    files.sort();
    files
}

fn remove_all(folder: &Path, ending: &str) {
    let files = read_files(folder).into_iter().map(|(path, _)| path);
    files
        .filter(|it| it.to_str().unwrap().ends_with(ending))
        .for_each(|it| fs::remove_file(it).unwrap());
}

/// Stops it with all that it wrote in the index.
async fn stop(rig: &mut Rig) {
    rig.proxy.signal("TERM");
    rig.proxy.expect_exit().await;
}

async fn is_paused(rig: &Rig) -> bool {
    rig.proxy.get("routes/orders").await["paused"] == true
}

#[tokio::test(flavor = "multi_thread")]
async fn a_healthy_store_is_left_as_it_is() {
    let b = MockB::start();
    let (mut rig, _) = crashed(Store::Embedded, &b, "").await;
    let before = sorted_files(&rig.data());
    assert!(repair(&rig).await.contains("is healthy"));
    assert!(sorted_files(&rig.data()) == before);
    rig.proxy.restart().await;
    rig.proxy.cli("repair backorder.yaml").refused("has it open").await;
    rig.proxy.kill();
    fs::remove_dir_all(rig.data()).unwrap();
    rig.proxy.cli("repair backorder.yaml").refused("there is no store").await;

    let shared = Rig::start(Store::Redis, b.address, Plan::default()).await;
    shared.proxy.cli("repair backorder.yaml").refused("redis-check-aof").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_harm_to_any_file_each_item_is_kept_or_its_loss_is_told() {
    let b = MockB::start();
    let (mut rig, before) = crashed(Store::Embedded, &b, "").await;
    let items = before["routes/orders/items?history=true"]["items"].as_array().unwrap();
    let calls = b.calls().len();
    let files = read_files(&rig.data());
    let mut repairs = 0;
    for (path, whole) in files.iter().filter(|(_, whole)| !whole.is_empty()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        for (harm, left) in harms(whole) {
            restore(&rig.data(), &files);
            left.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
            let report = repair(&rig).await;
            let case = format!("{name}, {harm}: {report}");
            assert!(rig.proxy.try_restart().await, "{case}");
            if report.contains("is healthy") {
                let shown = everything(&rig.proxy).await.unwrap();
                assert_eq!(difference(&before, &shown), None, "{case}");
                rig.proxy.kill();
                continue;
            }
            repairs += 1;
            assert!(report.contains(name) || name.ends_with(".log"), "{case}");
            let found = rig.proxy.items("orders", "history=true").await;
            let tells_loss = report.contains("lost whole") || report.contains("may be missing");
            for item in items {
                let is_it = |it: &&Value| {
                    it["batch"] == item["batch"] && it["position"] == item["position"]
                };
                match found.iter().find(is_it) {
                    Some(it) if it["status"] == item["status"] => {}
                    Some(it) if it["status"] == "ERROR" && report.contains("ERROR") => {}
                    Some(it) => {
                        assert!(it["status"] != "SUCCESS" && is_paused(&rig).await, "{case}")
                    }
                    None => assert!(tells_loss, "{item} has vanished: {case}"),
                }
            }
            rig.proxy.expect_totals("orders", json!({})).await;
            rig.proxy.kill();
            assert!(repair(&rig).await.contains("is healthy"), "{case}");
        }
    }
    assert!(repairs >= 20, "only {repairs} harms met anything");
    assert_eq!(b.calls().len(), calls);
}

/// `K` and `A` wait on a paused route.
async fn with_a_backlog(b: &MockB, history: &str) -> Rig {
    b.each(|order, _| if order.amount == 0 { Fate::Unmentioned } else { Fate::Done });
    let rig = Rig::start(Store::Embedded, b.address, Plan { history, ..Plan::default() }).await;
    rig.act("pause", json!({})).await;
    rig.push("K=0 A=0").await.unwrap();
    rig.proxy.expect_ledger("K BLOCKED, A BLOCKED").await;
    rig
}

#[tokio::test(flavor = "multi_thread")]
async fn an_item_that_a_lost_call_may_have_overtaken_is_not_resent() {
    lose_the_latest_call(true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_is_it_resent_when_confirmed_is_lost_with_the_call() {
    lose_the_latest_call(false).await;
}

async fn lose_the_latest_call(keeps_confirmed: bool) {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "").await;
    stop(&mut rig).await;
    let before = read_files(&rig.data());
    rig.proxy.restart().await;
    rig.push("K=2").await.unwrap();
    rig.proxy.kill();
    let confirmed = fs::read(rig.data().join("confirmed")).unwrap();
    restore(&rig.data(), &before);
    fs::write(rig.data().join("confirmed"), confirmed).unwrap();
    if !keeps_confirmed {
        remove_all(&rig.data(), "confirmed");
    }
    assert!(!rig.proxy.try_restart().await && rig.proxy.log().contains("backorder repair"));

    let report = repair(&rig).await;
    assert!(report.contains("may be missing") && report.contains("Paused: orders"), "{report}");
    rig.proxy.restart().await;
    rig.act("resume", json!({})).await;
    rig.proxy.expect_ledger("K ERROR overtaken, A ERROR overtaken").await;
    assert_eq!(b.calls().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_index_is_made_again_with_its_watches() {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "").await;
    rig.push("done").await.unwrap();
    stop(&mut rig).await;
    remove_all(&rig.data(), "ledger.redb");
    assert!(!rig.proxy.try_restart().await && rig.proxy.log().contains("backorder repair"));
    let damaged = sorted_files(&rig.data());
    let report = repair(&rig).await;
    assert!(report.contains("kept 2 batches, with 2 open items"), "{report}");
    for (path, bytes) in damaged.iter().filter(|(path, _)| !path.ends_with("lock")) {
        let kept = rig.data().join("damaged-1").join(path.file_name().unwrap());
        assert!(fs::read(kept).unwrap() == *bytes);
    }

    rig.proxy.restart().await;
    assert!(rig.proxy.cli("audit").ok().await.contains("backorder repair"));
    rig.push("K=2").await.unwrap();
    b.each(|_, _| Fate::Done);
    rig.act("resume", json!({})).await;
    rig.proxy.expect_ledger("K ERROR overtaken, A SUCCESS, done SUCCESS, K SUCCESS").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn receipts_outlast_the_index_and_trimmed_batches_stay_trimmed() {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "max_size: 64KiB").await;
    for nth in 0..200 {
        rig.push(&format!("done-{nth}")).await.unwrap();
    }
    let first = async || rig.proxy.items("orders", "key=done-0").await;
    eventually("a receipt", first, |items| items[0]["receipt"] == true).await;
    stop(&mut rig).await;
    remove_all(&rig.data(), "ledger.redb");
    let report = repair(&rig).await;
    assert!(!report.contains("ERROR"), "{report}");
    rig.proxy.restart().await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 200, "received": 202})).await;
    assert_eq!(rig.proxy.items("orders", "history=true&limit=1000").await.len(), 202);
    assert_eq!(rig.proxy.items("orders", "key=done-0").await[0]["receipt"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_receipts_are_told_as_receipts() {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "max_size: 512KiB").await;
    // A small chunk would be kept in the index.
    let mut rng = fastrand::Rng::with_seed(1);
    for nth in 0..30 {
        let keys: Vec<_> = (0..300).map(|_| format!("{:x}", rng.u128(..))).collect();
        rig.push(&format!("done-{nth} {}", keys.join(" "))).await.unwrap();
    }
    let first = async || rig.proxy.items("orders", "key=done-0").await;
    eventually("a receipt", first, |items| items[0]["receipt"] == true).await;
    stop(&mut rig).await;
    remove_all(&rig.data(), ".archive");
    remove_all(&rig.data(), ".log");
    let report = repair(&rig).await;
    assert_eq!(report.matches("receipts").count(), 1, "{report}");
    assert!(
        report.contains("closed items: batch 2") && report.contains("received from"),
        "{report}"
    );
    assert!(report.contains("send them again: batch 1\n"), "{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_whose_state_is_lost_waits_for_a_person() {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "").await;
    rig.push("done").await.unwrap();
    stop(&mut rig).await;
    // The log has a copy of each state, and only a state names the provider.
    remove_all(&rig.data(), ".states");
    let provider = b.address.to_string();
    for (path, mut log) in read_files(&rig.data()) {
        if path.extension().is_some_and(|it| it == "log") {
            let places: Vec<_> = memchr::memmem::find_iter(&log, &provider).collect();
            places.into_iter().for_each(|at| log[at] ^= 1);
            fs::write(path, log).unwrap();
        }
    }
    let report = repair(&rig).await;
    assert!(report.contains("from the journal, so open items are ERROR: batch 1\n"), "{report}");
    assert!(report.contains("from the journal, but no item is open: batch 2\n"), "{report}");
    assert_eq!(report.matches(".states").count(), 1, "{report}");
    rig.proxy.restart().await;
    b.each(|_, _| Fate::Done);
    rig.act("resume", json!({})).await;
    rig.proxy.expect_ledger("K ERROR unreadable, A ERROR unreadable, done SUCCESS").await;
    assert_eq!(b.calls().len(), 2);
    rig.act("retry", json!({"batch": 1})).await;
    rig.proxy.expect_ledger("K SUCCESS, A SUCCESS, done SUCCESS").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_that_was_killed_is_finished_by_the_next() {
    let b = MockB::start();
    let mut rig = with_a_backlog(&b, "").await;
    stop(&mut rig).await;
    remove_all(&rig.data(), "ledger.redb");
    repair(&rig).await;
    let data = rig.data();
    let old = read_files(&data.join("damaged-1"));
    let new = read_files(&data);
    let put = |files: &[(PathBuf, Vec<u8>)], folder: &str| {
        fs::create_dir_all(data.join(folder)).unwrap();
        for (path, bytes) in files {
            fs::write(data.join(folder).join(path.file_name().unwrap()), bytes).unwrap();
        }
    };
    let (report, old): (Files, Files) =
        old.into_iter().partition(|it| it.0.ends_with("report.txt"));
    for step in ["repair.work", "repair.whole", "repair.arriving"] {
        restore(&data, &Vec::new());
        match step {
            "repair.work" => {
                put(&old, "");
                put(&new[1..], "repair.work/repair.whole");
            }
            "repair.whole" => {
                put(&old[..1], "repair.damaged");
                put(&old[1..], "");
                put(&[&new[..], &report].concat(), step);
            }
            _ => {
                put(&[&old[..], &report].concat(), "repair.damaged");
                put(&new[..2], "");
                put(&new[2..], step);
            }
        }
        assert!(!rig.proxy.try_restart().await, "{step}");
        assert!(repair(&rig).await.contains("kept 1 batch, with 2 open items"), "{step}");
        assert_eq!(read_files(&data.join("damaged-1")).len(), old.len() + 1, "{step}");
        rig.proxy.restart().await;
        rig.proxy.expect_ledger("K BLOCKED, A BLOCKED").await;
        rig.proxy.kill();
    }
}
