//! One fault after another under steady load, on proxies that live through it all.
//! `BACKORDER_SOAK_SECONDS` says for how long; by default, until each fault has come once.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use super::clock::Clock;
use super::disk::SmallDisk;
use super::saboteur::{ProviderFault, Saboteur};
use super::traffic::{self, Audit, Traffic};
use super::{Plan, Rig, Store, consumer, length, on_both_stores};
use crate::support::Proxy;
use crate::support::mock::MockB;
use crate::support::namespace::with_own_mounts;

/// A run that is shorter ends before caches and allocators have reached their size.
const WARM_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Provider(ProviderFault),
    ProviderAway,
    DeafConsumer,
    Freeze,
    Reload,
    ClockJump,
    /// The disk, or Redis's `maxmemory`.
    StoreFull,
    KillRedis,
    KillReplica,
}

struct Scene {
    rig: Rig,
    b: MockB,
    saboteur: Saboteur,
    clock: Clock,
    disk: Option<SmallDisk>,
    /// On Redis, a second proxy.
    replica: Option<Proxy>,
}

impl Scene {
    async fn start(store: Store) -> Self {
        let b = traffic::provider();
        let saboteur = Saboteur::before(b.address).await;
        let plan = Plan { timeout: "1s", history: "max_size: 128KiB", ..Plan::default() };
        let mut rig = Rig::unstarted(store, saboteur.address, plan).await;
        let clock = Clock::of(&mut rig).await;
        let disk = (store == Store::Embedded).then(|| SmallDisk::over(&rig.data(), 256));
        let mut replica = (store == Store::Redis).then(|| Rig::replica(&rig.settings));
        for proxy in std::iter::once(&mut rig.proxy).chain(&mut replica) {
            proxy.restart().await;
        }
        Self { rig, b, saboteur, clock, disk, replica }
    }

    fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let mut faults = vec![ProviderAway, DeafConsumer, Freeze, Reload, ClockJump, StoreFull];
        faults.extend(ProviderFault::ALL.map(Provider));
        faults.extend(self.replica.iter().flat_map(|_| [KillRedis, KillReplica]));
        fastrand::shuffle(&mut faults);
        faults
    }

    async fn suffer(&mut self, fault: Fault, span: Duration) {
        match fault {
            Fault::Provider(provider_fault) => {
                self.saboteur.set(Some(provider_fault));
                sleep(span).await;
                self.saboteur.set(None);
            }
            Fault::ProviderAway => {
                self.b.go_away().await;
                sleep(span).await;
                self.b.come_back();
            }
            Fault::DeafConsumer => {
                let mut deaf = consumer::deaf_consumer(self.rig.proxy.address).await;
                deaf.write_all(&consumer::call("relayed", json!([])).repeat(200)).await.unwrap();
                sleep(span).await;
            }
            Fault::Freeze => {
                self.rig.proxy.signal("STOP");
                sleep(span * 2).await;
                self.rig.proxy.signal("CONT");
            }
            Fault::Reload => self.rig.proxy.signal("HUP"),
            Fault::ClockJump => self.clock.set(fastrand::i64(-86_400..86_400)),
            Fault::StoreFull => {
                self.set_full(true);
                sleep(span).await;
                self.set_full(false);
            }
            Fault::KillRedis => {
                self.rig.redis().kill();
                sleep(span).await;
                self.rig.redis().restart().await;
            }
            Fault::KillReplica => self.replica.as_mut().unwrap().restart().await,
        }
    }

    fn set_full(&mut self, is_full: bool) {
        match &self.disk {
            Some(disk) if is_full => disk.fill(),
            Some(disk) => disk.make_room(),
            None => self.rig.redis().ask(&format!("CONFIG SET maxmemory {}", u8::from(is_full))),
        }
    }

    /// What the person on call does. The store may still be coming back, so a refusal is no matter.
    async fn tidy(&self) {
        let unreadable = json!({"cause": "unreadable"});
        for (action, filter) in [("retry", unreadable), ("discard", traffic::hopeless())] {
            let request = self.rig.proxy.request(Method::POST, "/api/v1/routes/orders/actions");
            let request = request.json(&json!({"action": action, "filter": filter}));
            let _: Value = request.send().await.unwrap().json().await.unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mixed_faults_leave_memory_flat_and_totals_that_add_up() {
    let span = Duration::from_secs(length("BACKORDER_SOAK_SECONDS", 0));
    with_own_mounts(on_both_stores(|store| soak(store, span))).await;
}

async fn soak(store: Store, span: Duration) {
    let mut scene = Scene::start(store).await;
    let began = Instant::now();
    let proxies = std::iter::once(&scene.rig.proxy).chain(&scene.replica);
    let traffic = Traffic::start(&proxies.map(|proxy| proxy.address).collect::<Vec<_>>());
    let mut resident = Vec::new();
    while resident.is_empty() || began.elapsed() < span {
        for fault in scene.faults() {
            scene.suffer(fault, Duration::from_millis(fastrand::u64(200..2000))).await;
            traffic.expect_service().await;
            scene.tidy().await;
            sleep((span / 400).min(Duration::from_secs(3))).await;
            resident.push(scene.rig.proxy.resident_bytes());
        }
    }
    let took = began.elapsed();
    scene.rig.expect_readiness("ready\n").await;
    let Audit { totals, answered_calls, items, kept } = traffic.audit(&scene.rig, &scene.b).await;
    let quarters = medians_of_quarters(&resident);
    println!(
        "{store:?}: {} faults in {took:.0?}. {answered_calls} calls were answered: {totals}. \
         Resident memory by quarter: {:?}, at most {}",
        resident.len(),
        quarters.map(|bytes| ByteSize(bytes).to_string()),
        ByteSize(*resident.iter().max().unwrap()),
    );
    let has_receipts = scene.rig.proxy.get("routes/orders").await["receipt_bytes"] != 0;
    assert!(kept < items || has_receipts, "the history was never trimmed");
    let allowance = if took < WARM_AFTER { 32 << 20 } else { quarters[1] / 10 + (2 << 20) };
    assert!(quarters[3] <= quarters[1] + allowance, "memory grew");
}

fn medians_of_quarters(samples: &[u64]) -> [u64; 4] {
    std::array::from_fn(|quarter| {
        let [from, until] = [quarter, quarter + 1].map(|it| samples.len() * it / 4);
        let mut samples = samples[from..until].to_vec();
        samples.sort_unstable();
        samples[samples.len() / 2]
    })
}
