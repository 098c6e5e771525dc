//! Gets every recorded item to B, or to a person.
//!
//! Any replica takes calls ([`intake`]) and serves [`operations`]. The chores run on the leader
//! alone, but only to save work: stamps and leases keep the ledger right whoever writes.

mod alerting;
mod attempt;
mod book;
mod callbacks;
mod chore;
mod comparing;
mod dedupe;
mod holding;
mod intake;
pub mod operations;
mod recovery;
mod replicas;
mod route;
mod route_changes;
mod scheduler;
mod sending;
mod shown;
mod storage;
mod trimming;
mod turns;

use std::sync::Arc;
use std::time::Duration;

pub use alerting::Target;
pub use callbacks::{CallbackSettings, Recipient};
pub use holding::Hold;
use replicas::Replicas;
pub use route::{Answering, Route, RouteSettings};
pub use storage::Storage;
use tokio::task::JoinSet;
pub use trimming::History;

use crate::metrics::Metrics;
use crate::store::StoreError;
use crate::upstream::Upstream;

pub struct Delivery {
    pub storage: Arc<Storage>,
    pub routes: Vec<Arc<Route>>,
    pub upstreams: Vec<Arc<Upstream>>,
    pub metrics: Arc<Metrics>,
    replicas: Replicas,
}

impl Delivery {
    pub fn new(
        storage: Arc<Storage>,
        routes: Vec<Arc<Route>>,
        upstreams: Vec<Arc<Upstream>>,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        let replicas = Replicas::new(storage.clone());
        Arc::new(Self { storage, routes, upstreams, metrics, replicas })
    }

    /// Makes the ledger fit to serve, and starts the chores, which end when the set is dropped.
    pub async fn start(
        self: &Arc<Self>,
        history: History,
        targets: Vec<Target>,
    ) -> Result<JoinSet<()>, StoreError> {
        route_changes::check_and_note(&self.storage, &self.routes).await?;
        self.replicas.renew(&self.upstreams).await?;
        let mut tasks = JoinSet::new();
        for route in &self.routes {
            recovery::block_lost_sends(route).await?;
            tasks.spawn(chore::repeat(self.clone(), recovery::Recovery(route.clone())));
            tasks.spawn(chore::repeat(self.clone(), comparing::Comparing(route.clone())));
            tasks.spawn(chore::repeat(self.clone(), scheduler::Scheduler::new(route.clone())));
            tasks.spawn(chore::repeat(self.clone(), turns::Turns(route.clone())));
            callbacks::drop_unwanted(route).await?;
            if let Some(callbacks) = callbacks::Callbacks::of(route) {
                tasks.spawn(sending::keep_sending(self.clone(), callbacks));
            }
        }
        tasks.spawn(chore::repeat(self.clone(), trimming::Trimming::new(history)));
        tasks.spawn(replicas::keep_renewing(self.clone()));
        alerting::start(self, targets, &mut tasks);
        Ok(tasks)
    }

    pub fn route(&self, name: &str) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.name() == name)
    }

    /// Waits, for at most `patience`, until the sends under way have their results written.
    pub async fn finish_sends(&self, patience: Duration) {
        let finishing = self.routes.iter().map(|route| route.finish_sends());
        _ = tokio::time::timeout(patience, futures_util::future::join_all(finishing)).await;
    }
}
