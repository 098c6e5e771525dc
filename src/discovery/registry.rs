//! What discovery needs of ZooKeeper and of Nacos.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::RegistrySettings;
use super::catalog::MayHide;
use super::entry::{Export, Skipped};
use super::instance::Instance;
use super::nacos::Nacos;
use super::offer::OwnEntry;
use super::zookeeper::ZooKeeper;

const ANSWER_TIME_MAX: Duration = Duration::from_secs(8);

/// Ends when what was read may no longer be true.
pub(super) type Stale = BoxFuture<'static, ()>;

/// The entries of each service or application, each usable or skipped.
pub(super) type ByName<T> = BTreeMap<String, Vec<Result<T, Skipped>>>;

/// A registry's client. Call [`connect`](Self::connect) before each round of requests. A read adds to
/// `changes` what ends when it should be made again.
#[async_trait]
pub(super) trait Registry: Send + Sync {
    async fn connect(&mut self) -> Result<()>;

    /// The providers of B's services at interface level.
    async fn exports(&self, changes: &mut Vec<Stale>) -> Result<ByName<Export>>;

    /// The applications that may provide B's services.
    async fn applications(&self, changes: &mut Vec<Stale>) -> Result<BTreeSet<String>>;

    /// Whether [`applications`](Self::applications) are only those that have provided one.
    fn maps_services(&self) -> bool;

    /// Where [`exports`](Self::exports) may leave out a provider that an operator has disabled.
    async fn may_hide(&self) -> Result<MayHide> {
        Ok(MayHide::new())
    }

    /// An application that there was no time to read is left out.
    async fn instances(
        &self,
        applications: Vec<String>,
        changes: &mut Vec<Stale>,
    ) -> Result<ByName<Instance>>;

    /// May be repeated.
    async fn register(&self, entry: &OwnEntry) -> Result<Stale>;

    /// Whether an entry that is registered takes the place of the last one of its service.
    fn replaces_entries(&self) -> bool;

    async fn deregister(&self, entry: &OwnEntry) -> Result<()>;
}

/// Never ends if there are none.
pub(super) fn first_of(mut changes: Vec<Stale>) -> Stale {
    changes.push(std::future::pending().boxed());
    FuturesUnordered::from_iter(changes).into_future().map(drop).boxed()
}

pub(super) fn open(settings: &RegistrySettings) -> Box<dyn Registry> {
    match settings.nacos.is_empty() {
        true => Box::new(ZooKeeper::new(settings.clone())),
        false => Box::new(Nacos::new(settings.clone())),
    }
}

/// Puts a timeout on `request`, since neither client has one.
pub(super) async fn in_time<T>(
    settings: &RegistrySettings,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    let answer = tokio::time::timeout(ANSWER_TIME_MAX, request).await;
    answer
        .with_context(|| format!("{settings} does not answer"))?
        .with_context(|| settings.to_string())
}
