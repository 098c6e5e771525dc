//! A clock that jumps. libfaketime shows it to the proxy and to Redis alone.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

use super::{Plan, Rig, on_both_stores};
use crate::support::eventually;
use crate::support::mock::{Fate, MockB, Reaction};
use crate::support::namespace::{INSIDE, with_own_mounts};

const DAY: i64 = 86_400;

fn environment(more: &[(&str, &str)]) -> Vec<(String, String)> {
    let library = std::env::var("LIBFAKETIME").unwrap_or_else(|_| {
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH)
    });
    assert!(Path::new(&library).exists(), "install libfaketime, or name it in LIBFAKETIME");
    assert!(std::env::var_os(INSIDE).is_some(), "this needs `with_own_mounts`");
    // With libc's allocator ahead of it, Redis's jemalloc cannot ask for the time too early and hang.
    let libraries = format!("{library} libc.so.6");
    let usual = [("LD_PRELOAD", &*libraries)];
    usual.iter().chain(more).map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The environment of a process whose every clock runs five times as fast.
pub fn hurried() -> Vec<(String, String)> {
    environment(&[("FAKETIME", "+0 x5")])
}

/// The time of day. As with a real jump, the monotonic clock is left alone.
pub struct Clock(TempDir);

impl Clock {
    /// For the rig's Redis, and for its proxy from the next start on.
    pub async fn of(rig: &mut Rig) -> Self {
        let clock = Self(tempfile::tempdir().unwrap());
        clock.set(0);
        rig.proxy.env.extend(environment(&[
            ("FAKETIME_TIMESTAMP_FILE", clock.0.path().join("offset").to_str().unwrap()),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ]));
        if let Some(redis) = &mut rig.redis {
            redis.env = rig.proxy.env.clone();
            redis.restart().await;
        }
        clock
    }

    /// Seconds ahead of the true time. A running process sees it within 2 s.
    pub fn set(&self, ahead: i64) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, format!("{ahead:+}")).unwrap();
        fs::rename(draft, self.0.path().join("offset")).unwrap();
    }

    /// Waits until the ledger's clock has jumped too, as a new audit record shows.
    async fn jump(&self, rig: &Rig, days: i64) {
        self.set(days * DAY);
        let look = async || {
            rig.act("retry", json!({"key": "nothing"})).await;
            let audit = rig.proxy.get("routes/orders/audit?limit=1000").await;
            let times = audit["records"].as_array().unwrap().iter().map(|it| it["at"].as_str());
            let mut times = times.map(|at| at.unwrap().parse::<Timestamp>().unwrap().as_second());
            tokio::time::sleep(Duration::from_millis(100)).await;
            times.any(|at| (at - Timestamp::now().as_second() - days * DAY).abs() < 600)
        };
        eventually("the clock to jump", look, |jumped| *jumped).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jump_forward_takes_no_batch_from_its_sender_and_expires_no_open_item() {
    with_own_mounts(on_both_stores(async |store| {
        let b = MockB::start();
        let plan = Plan { timeout: "60s", ..Plan::default() };
        let mut rig = Rig::unstarted(store, b.address, plan).await;
        let clock = Clock::of(&mut rig).await;
        rig.proxy.restart().await;
        b.each(|order, _| if order.id == "open" { Fate::Failed("no") } else { Fate::Done });
        rig.push("open").await.unwrap();
        rig.push("closed").await.unwrap();
        b.react(|_| Reaction::Late(Duration::from_secs(6)));
        let (answer, ()) = tokio::join!(rig.push("slow"), async {
            b.expect_calls(3).await;
            clock.jump(&rig, 30).await;
        });
        answer.unwrap();
        rig.proxy.expect_totals("orders", json!({"ERROR": 1, "SUCCESS": 2})).await;
        assert_eq!(b.calls().len(), 3);

        // A start looks for history that is past its age.
        rig.proxy.restart().await;
        let closed = async || rig.proxy.items("orders", "key=closed").await;
        eventually("the history to expire", closed, Vec::is_empty).await;
        assert_eq!(rig.proxy.items("orders", "key=open").await[0]["status"], "ERROR");
    }))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jump_back_strands_no_resend_no_lease_and_no_leader() {
    with_own_mounts(on_both_stores(async |store| {
        let b = MockB::start();
        let mut rig = Rig::unstarted(store, b.address, Plan::default()).await;
        let clock = Clock::of(&mut rig).await;
        rig.proxy.restart().await;
        clock.jump(&rig, 1).await;
        rig.act("pause", json!({})).await;
        b.each(|_, seen| if seen == 1 { Fate::Unmentioned } else { Fate::Done });
        rig.push("waiting").await.unwrap();
        rig.proxy.expect_ledger("waiting BLOCKED").await;
        clock.jump(&rig, -1).await;
        rig.act("resume", json!({})).await;
        rig.proxy.expect_ledger("waiting SUCCESS").await;

        b.react(|_| Reaction::Silence);
        tokio::select! {
            answer = rig.push("leased") => panic!("{answer:?}"),
            _ = b.expect_calls(3) => {}
        }
        rig.proxy.kill();
        clock.set(-2 * DAY);
        b.react(|_| Reaction::Usual);
        rig.proxy.restart().await;
        rig.proxy.expect_ledger("waiting SUCCESS, leased SUCCESS").await;
    }))
    .await;
}
