//! `backorder backup` of a proxy that is at work.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Plan, Rig, Store};
use crate::support::mock::{Fate, MockA, MockB};
use crate::support::{Proxy, eventually};

/// Serves the backup `name` in place of the proxy's own store.
async fn restore(rig: &mut Rig, name: &str) -> bool {
    rig.proxy.kill();
    fs::remove_dir_all(rig.data()).unwrap();
    fs::rename(rig.proxy.folder.path().join(name), rig.data()).unwrap();
    rig.proxy.try_restart().await
}

#[tokio::test(flavor = "multi_thread")]
async fn backups_under_load_hold_every_call_confirmed_before_them() {
    let b = MockB::start();
    b.each(|order, _| if order.amount == 0 { Fate::Failed("out of stock") } else { Fate::Done });
    // The history is trimmed all the while.
    let plan = Plan { history: "max_size: 1MiB", ..Plan::default() };
    let mut rig = Rig::start(Store::Embedded, b.address, plan).await;
    let confirmed = Mutex::new(Vec::new());
    let is_done = AtomicBool::new(false);
    let load = (0..4).map(async |caller| {
        let a = MockA::new(rig.proxy.address);
        for nth in (0..).take_while(|_| !is_done.load(Relaxed)) {
            let key = format!("order-{caller}-{nth}");
            a.push(&format!("{key}={}", nth % 8)).await.unwrap();
            confirmed.lock().push(key);
        }
    });
    let backups = async {
        let mut counts = vec![0];
        for nth in 1..=6 {
            let has_grown = |count: &usize| *count > counts[nth - 1];
            counts.push(eventually("calls", async || confirmed.lock().len(), has_grown).await);
            rig.proxy.cli(&format!("backup copy-{nth}")).ok().await;
        }
        is_done.store(true, Relaxed);
        counts
    };
    let (_, counts) = tokio::join!(futures_util::future::join_all(load), backups);
    for (nth, count) in counts.into_iter().enumerate().skip(1) {
        assert!(restore(&mut rig, &format!("copy-{nth}")).await);
        let export = rig.proxy.cli("export --history").ok().await;
        let key = |line| serde_json::from_str::<Value>(line).unwrap()["key"].take();
        let keys: HashSet<Value> = export.lines().map(key).collect();
        for key in &confirmed.lock()[..count] {
            assert!(keys.contains(&json!(key)), "backup {nth} lacks {key}");
        }
        rig.proxy.expect_totals("orders", json!({})).await;
        assert_eq!(rig.proxy.get("routes/orders").await["damaged_items"], 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_backup_resends_nothing_until_a_person_resumes() {
    let b = MockB::start();
    b.each(|_, _| Fate::Unmentioned);
    let mut rig = Rig::start(Store::Embedded, b.address, Plan::default()).await;
    rig.push("A=1").await.unwrap();
    assert!(rig.proxy.cli("backup copy").ok().await.contains("paused in the copy: orders"));
    assert_eq!(rig.proxy.get("routes/orders").await["paused"], false);
    let copy = rig.proxy.folder.path().join("copy");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(copy.clone()), 0o700);
    assert!(fs::read_dir(&copy).unwrap().all(|file| mode(file.unwrap().path()) == 0o600));

    assert!(restore(&mut rig, "copy").await);
    b.each(|_, _| Fate::Done);
    assert_eq!(rig.proxy.get("routes/orders").await["paused"], true);
    assert!(rig.proxy.cli("audit").ok().await.contains("is a backup"));
    rig.push("B=1").await.unwrap();
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 1, "SENDING": 0})).await;
    rig.act("resume", json!({})).await;
    rig.act("retry", json!({"batch": 1})).await;
    rig.proxy.expect_totals("orders", json!({"SUCCESS": 2})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_refused_where_it_would_be_wrong() {
    let b = MockB::start();
    let rig = Rig::start(Store::Embedded, b.address, Plan::default()).await;
    rig.proxy.cli("backup data").refused("not empty").await;
    rig.proxy.cli("backup copy").token(Proxy::VIEWER).refused("read-only").await;
    assert!(!rig.proxy.folder.path().join("copy").exists());
    let reply = rig.proxy.request(Method::GET, "/api/v1/backup").send().await.unwrap();
    assert_eq!(reply.headers()["cache-control"], "no-store");

    let shared = Rig::start(Store::Redis, b.address, Plan::default()).await;
    shared.proxy.cli("backup copy").refused("Redis").await;
}
