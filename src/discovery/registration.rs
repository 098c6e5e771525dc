//! Keeps the proxy's own entries in their registries.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::offer::OwnEntry;
use super::offered::{ENTRIES_MAX, Offered};
use super::publisher::Publisher;
use super::{Catalog, Offer};
use crate::supervisor::supervise;
use crate::units::Millis;

const LEAVE_TIME_MAX: Duration = Duration::from_secs(2);
const MEMORY_TIME_MAX: Duration = Duration::from_secs(2);
/// How often services that have no provider are judged again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

/// Keeps what was registered, for a proxy that starts while B is down.
#[async_trait]
pub trait Memory: Send + Sync {
    async fn load(&self) -> Result<Vec<u8>>;

    async fn save(&self, bytes: Vec<u8>) -> Result<()>;
}

/// An upstream that registers.
#[derive(Clone)]
pub struct Registrant {
    pub offer: Offer,
    pub catalog: watch::Receiver<Arc<Catalog>>,
    pub memory: Arc<dyn Memory>,
}

pub struct Registrations {
    /// Dropping one makes its task leave the registry.
    registrants: Vec<watch::Sender<Registrant>>,
    tasks: JoinSet<()>,
}

impl Registrations {
    /// A registry that is away is tried until it is back.
    pub fn start(registrants: Vec<Registrant>) -> Self {
        let mut tasks = JoinSet::new();
        let started_at = now_ms();
        let registrants: Vec<_> = registrants.into_iter().map(watch::Sender::new).collect();
        for registrant in &registrants {
            let catalog = registrant.borrow().catalog.borrow().clone();
            let services = catalog.registry.as_ref().map(|it| it.service.to_string());
            let name = format!("registration of {}", services.unwrap_or_default());
            tasks.spawn(supervise(name, stay_registered(registrant.subscribe(), started_at)));
        }
        Self { registrants, tasks }
    }

    /// After a reload, which leaves the offers and their order as they were.
    pub fn follow(&self, registrants: Vec<Registrant>) {
        for (sender, registrant) in self.registrants.iter().zip(registrants) {
            sender.send_replace(registrant);
        }
    }

    /// Whether there was an entry to remove. One that cannot be removed ends with the process.
    pub async fn leave(&mut self) -> bool {
        let had_entries = !self.tasks.is_empty();
        self.registrants.clear();
        _ = timeout(LEAVE_TIME_MAX, std::mem::take(&mut self.tasks).join_all()).await;
        had_entries
    }
}

async fn stay_registered(registrant: watch::Receiver<Registrant>, started_at: Millis) {
    let offer = registrant.borrow().offer.clone();
    let (wanted, published) = watch::channel(None);
    let mut publisher = Publisher::new(offer.clone());
    tokio::select! {
        () = choose_entries(registrant, started_at, wanted) => {}
        () = publisher.follow(published) => {}
    }
    let Offer { registry, group, .. } = offer;
    match publisher.publish(&[]).await {
        Ok(_) => tracing::info!(group, "left {registry}"),
        Err(error) => tracing::warn!(group, "cannot leave {registry}: {error:#}"),
    }
}

/// Ends when the proxy is to leave.
async fn choose_entries(
    mut registrant: watch::Receiver<Registrant>,
    started_at: Millis,
    wanted: watch::Sender<Option<Vec<OwnEntry>>>,
) {
    let mut current = registrant.borrow_and_update().clone();
    let loaded = timeout(MEMORY_TIME_MAX, current.memory.load()).await;
    let mut offered = Offered::from_bytes(&loaded.ok().and_then(Result::ok).unwrap_or_default());
    // Nothing is saved until it changes, so a memory that could not be read is not wiped.
    let mut saved = offered.to_bytes();
    let mut was_full = false;
    loop {
        let catalog = current.catalog.borrow_and_update().clone();
        offered.update(&catalog, current.offer.protocol, now_ms());
        if offered.is_full() && !was_full {
            tracing::warn!("only {ENTRIES_MAX} services and versions are registered");
        }
        was_full = offered.is_full();
        let entries = catalog.registry.iter().flat_map(|settings| offered.entries(settings));
        let entries = entries.map(|(service, version, inherited)| {
            current.offer.entry(service, version, &inherited, started_at)
        });
        let entries = Some(entries.collect());
        if *wanted.borrow() != entries {
            wanted.send_replace(entries);
        }
        let bytes = offered.to_bytes();
        let rest = async {
            if bytes != saved {
                let saving = timeout(MEMORY_TIME_MAX, current.memory.save(bytes.clone()));
                if let Ok(Ok(())) = saving.await {
                    saved = bytes;
                }
            }
            tokio::select! {
                Ok(()) = current.catalog.changed() => {}
                () = sleep(REVIEW_INTERVAL) => {}
            }
        };
        tokio::select! {
            () = rest => {}
            changed = registrant.changed() => match changed {
                Ok(()) => current = registrant.borrow_and_update().clone(),
                Err(_) => return,
            },
        }
    }
}

fn now_ms() -> Millis {
    jiff::Timestamp::now().as_millisecond() as Millis
}
