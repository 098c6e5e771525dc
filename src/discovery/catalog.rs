//! All that one look-up found for an upstream.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::entry::{Skipped, clip};
use super::{Entry, Listing, OutOfService, Protocol, RegistrySettings};

pub(super) const SERVICES_MAX: usize = 1024;

/// By service, the versions that may have disabled providers which the registry does not show.
pub type MayHide = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// What was looked for. None for DNS, whose one listing has no name.
    pub registry: Option<Arc<RegistrySettings>>,
    /// Each service that the settings name or the registry lists, with providers or without.
    pub services: BTreeMap<String, Listing>,
    /// What was left out before its services were known.
    pub skipped: Vec<Skipped>,
    pub may_hide: MayHide,
}

impl Catalog {
    /// With one service or a DNS name, the listing that takes every call.
    pub fn only(&self) -> Option<&Listing> {
        let is_for_one = self.registry.as_ref().is_none_or(|it| it.has_one_service());
        self.services.values().next().filter(|_| is_for_one)
    }

    /// The services that have a provider.
    pub fn provided(&self) -> impl Iterator<Item = (&str, &Listing)> {
        let provided = self.services.iter().filter(|(_, listing)| !listing.entries.is_empty());
        provided.map(|(service, listing)| (service.as_str(), listing))
    }

    pub fn may_hide_providers(&self, service: &str, version: &str) -> bool {
        self.may_hide.get(service).is_some_and(|versions| versions.contains(version))
    }

    /// The error text for a call that has no provider.
    pub fn why_none(&self, service: &str, version: &str, protocol: Option<Protocol>) -> String {
        let Some(registry) = self.registry.as_ref().filter(|_| self.only().is_none()) else {
            return self.only().map(|only| only.why_none(protocol)).unwrap_or_default();
        };
        let version = registry.fixed_version().unwrap_or(version);
        let sought = registry.sought(clip(service), Some(clip(version)));
        let listing = match self.services.get(service) {
            Some(listing) => listing.of_version(sought, version),
            None if registry.covers(service) => {
                Listing { sought, skipped: self.skipped.clone(), ..Listing::default() }
            }
            None => {
                let why = format!("the upstream's `service` is {}", registry.service);
                Listing { sought, skipped: vec![why], ..Listing::default() }
            }
        };
        listing.why_none(protocol)
    }

    /// Gives each service that has lost all its providers those of `last`. Returns whether there
    /// was one.
    pub(super) fn keep_lost(&mut self, last: &Self) -> bool {
        let is_disabled = |entry: &Entry| entry.out_of_service == Some(OutOfService::Disabled);
        let is_lost =
            |now: &Listing| now.entries.is_empty() && !now.out_of_service.iter().any(is_disabled);
        let mut has_kept = false;
        for (service, listing) in last.provided() {
            let has_room = self.services.len() < SERVICES_MAX;
            if self.services.get(service).map_or(has_room, is_lost) {
                self.services.insert(service.into(), listing.clone());
                has_kept = true;
            }
        }
        has_kept
    }
}
