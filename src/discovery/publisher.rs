//! Adds and removes the proxy's own entries in one registry.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::sleep;

use super::Offer;
use super::finder::RETRY_INTERVAL;
use super::offer::OwnEntry;
use super::registry::{self, Registry, Stale, first_of, in_time};

pub(super) struct Publisher {
    offer: Offer,
    registry: Box<dyn Registry>,
    /// The entries that may be in the registry, and whether each is known to be.
    tried: Vec<(OwnEntry, bool)>,
}

impl Publisher {
    pub fn new(offer: Offer) -> Self {
        Self { registry: registry::open(&offer.registry), offer, tried: Vec::new() }
    }

    /// Keeps the registry in step with `wanted`, for ever.
    pub async fn follow(&mut self, mut wanted: watch::Receiver<Option<Vec<OwnEntry>>>) {
        let mut is_failing = false;
        loop {
            let entries = wanted.borrow_and_update().clone();
            let published = match entries {
                Some(entries) => self.publish(&entries).await,
                None => Ok(first_of(Vec::new())),
            };
            if let (Err(error), false) = (&published, is_failing) {
                let group = &self.offer.group;
                tracing::warn!(group, "cannot register; will try again: {error:#}");
            }
            is_failing = published.is_err();
            tokio::select! {
                () = published.unwrap_or_else(|_| sleep(RETRY_INTERVAL).boxed()) => {}
                Ok(()) = wanted.changed() => {}
            }
        }
    }

    /// Makes `entries` the proxy's only ones. An entry that is refused costs only itself.
    pub async fn publish(&mut self, entries: &[OwnEntry]) -> Result<Stale> {
        let settings = self.offer.registry.clone();
        let requests = async {
            self.registry.connect().await?;
            // The new entry comes before the old one goes, so that A always has one.
            let added = self.add(entries).await;
            let removed = self.remove_others(entries).await;
            removed.and(added)
        };
        in_time(&settings, requests).await
    }

    async fn add(&mut self, entries: &[OwnEntry]) -> Result<Stale> {
        for entry in entries {
            if self.tried.iter().all(|(tried, _)| tried != entry) {
                self.tried.push((entry.clone(), false));
            }
        }
        let wanted = self.tried.iter_mut().filter(|(entry, _)| entries.contains(entry));
        let wanted: Vec<_> = wanted.collect();
        let results = join_all(wanted.iter().map(|it| self.registry.register(&it.0))).await;
        for ((entry, is_registered), result) in wanted.into_iter().zip(&results) {
            if result.is_ok() && !*is_registered {
                let OwnEntry { service, version, group, address, .. } = entry;
                let registry = &self.offer.registry;
                tracing::info!(service, version, group, "registered as {address} in {registry}");
            }
            *is_registered = result.is_ok();
        }
        results.into_iter().collect::<Result<_>>().map(first_of)
    }

    async fn remove_others(&mut self, entries: &[OwnEntry]) -> Result<()> {
        let removals =
            self.tried.iter().map(|(entry, _)| self.remove_unless_wanted(entry, entries));
        let results = join_all(removals).await;
        let mut are_removed = results.iter().map(|result| matches!(result, Ok(true)));
        self.tried.retain(|_| are_removed.next() != Some(true));
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// Returns whether `entry` is gone.
    async fn remove_unless_wanted(&self, entry: &OwnEntry, wanted: &[OwnEntry]) -> Result<bool> {
        let is_registered = |entry: &OwnEntry| self.tried.iter().any(|it| it.0 == *entry && it.1);
        match wanted.iter().find(|it| it.is_for_same_service(entry)) {
            Some(next) if next == entry || !is_registered(next) => return Ok(false),
            Some(_) if self.registry.replaces_entries() => {}
            Some(_) => self.registry.deregister(entry).await?,
            None => {
                self.registry.deregister(entry).await?;
                let OwnEntry { service, version, group, .. } = entry;
                tracing::info!(service, version, group, "no longer registered");
            }
        }
        Ok(true)
    }
}
