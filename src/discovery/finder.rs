//! Looks for an upstream's providers, and again whenever they may have changed.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::entry::address_of;
use super::registry::Stale;
use super::search::Search;
use super::{CallProvider, Catalog, Entry, Listing, RegistrySettings};
use crate::units::Address;

pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const RESOLVE_INTERVAL: Duration = Duration::from_secs(5);
/// Keeps a rollout of many providers from making one read for each.
const READ_SPACING: Duration = Duration::from_millis(100);
/// A registry that has just come back may be empty only because B has not registered again.
const RECOVERY_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Source {
    Dns(Address),
    Registry(Box<RegistrySettings>),
}

enum Backend {
    Dns(Address),
    Registry(Box<Search>),
}

pub struct Finder {
    backend: Backend,
    /// Where the proxy itself listens.
    listen: SocketAddr,
}

impl Finder {
    pub fn new(source: Source, listen: SocketAddr, call_provider: CallProvider) -> Self {
        let backend = match source {
            Source::Dns(name) => Backend::Dns(name),
            Source::Registry(settings) => {
                Backend::Registry(Box::new(Search::new(*settings, call_provider)))
            }
        };
        Self { backend, listen }
    }

    pub async fn look_up_once(mut self) -> Result<Catalog> {
        Ok(self.look_up().await?.0)
    }

    /// Follows the providers for ever. `on_change` gets each new catalog, or why there is none while
    /// there has never been one.
    pub async fn follow(
        mut self,
        upstream: String,
        on_change: impl Fn(Result<Arc<Catalog>, String>),
    ) {
        let mut last = None::<Arc<Catalog>>;
        let mut failed_at = None::<Instant>;
        let mut is_failing = false;
        loop {
            match self.look_up().await {
                Ok((mut catalog, mut stale)) => {
                    if is_failing {
                        is_failing = false;
                        tracing::info!(upstream, "providers can be looked up again");
                    }
                    let is_recovering = failed_at.is_some_and(|at| at.elapsed() < RECOVERY_TIME);
                    if is_recovering && last.as_ref().is_some_and(|last| catalog.keep_lost(last)) {
                        stale = sleep(RETRY_INTERVAL).boxed();
                    }
                    if last.as_deref() != Some(&catalog) {
                        let catalog = Arc::new(catalog);
                        on_change(Ok(catalog.clone()));
                        log_changes(&upstream, last.as_deref(), &catalog);
                        last = Some(catalog);
                    }
                    tokio::join!(stale, sleep(READ_SPACING));
                }
                Err(error) => {
                    failed_at = Some(Instant::now());
                    if last.is_none() {
                        on_change(Err(format!("no provider is known yet: {error:#}")));
                    }
                    if !is_failing {
                        is_failing = true;
                        tracing::warn!(upstream, "keeping the providers last found: {error:#}");
                    }
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    async fn look_up(&mut self) -> Result<(Catalog, Stale)> {
        match &mut self.backend {
            Backend::Dns(name) => resolve(name, self.listen).await,
            Backend::Registry(search) => search.look_up(|at| reaches(at, self.listen)).await,
        }
    }
}

async fn resolve(name: &Address, listen: SocketAddr) -> Result<(Catalog, Stale)> {
    let found = tokio::net::lookup_host(name.as_str()).await;
    let found = found.with_context(|| format!("cannot resolve {name}"))?;
    let found =
        found.map(|at| address_of(&at.ip().to_string(), &at.port().to_string()).map(Entry::at));
    let listing = Listing::new(name.to_string(), found, |address| reaches(address, listen));
    let catalog = Catalog { services: [(String::new(), listing)].into(), ..Catalog::default() };
    Ok((catalog, sleep(RESOLVE_INTERVAL).boxed()))
}

/// Whether dialling `address` would reach the socket that is bound to `listen`.
pub(super) fn reaches(address: &Address, listen: SocketAddr) -> bool {
    let Ok(address) = address.as_str().parse::<SocketAddr>() else { return false };
    let ip = address.ip();
    // Only this machine's own addresses can be bound.
    let is_local = || UdpSocket::bind((ip, 0)).is_ok();
    address.port() == listen.port()
        && (ip == listen.ip()
            || ip.is_unspecified()
            || (listen.ip().is_unspecified() && is_local()))
}

fn log_changes(upstream: &str, last: Option<&Catalog>, catalog: &Catalog) {
    let registry = catalog.registry.as_deref();
    if let Some(registry) = registry.filter(|it| it.service.has_pattern())
        && catalog.provided().next().is_none()
    {
        let sought = registry.sought(&registry.service.to_string(), registry.fixed_version());
        tracing::warn!(upstream, "no provider of {sought}");
    }
    if last.is_none_or(|last| last.skipped != catalog.skipped) {
        catalog.skipped.iter().for_each(|why| tracing::warn!(upstream, "skipped: {why}"));
    }
    for (service, listing) in &catalog.services {
        let before = last.and_then(|last| last.services.get(service));
        // A registry lists services that have been gone for years.
        let is_missed = registry.is_none_or(|it| it.names(service))
            || before.is_some_and(|it| !it.entries.is_empty());
        match listing.entries.len() {
            _ if before == Some(listing) => {}
            0 if is_missed => tracing::warn!(upstream, "{}", listing.why_none(None)),
            0 => {}
            providers => {
                let skipped = listing.skipped.len();
                tracing::info!(upstream, service, providers, skipped, "found providers");
                listing.skipped.iter().for_each(|why| tracing::debug!(upstream, "skipped: {why}"));
            }
        }
    }
}
