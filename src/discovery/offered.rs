//! Which services the proxy registers for. Pure: a catalog and `now` go in.
//!
//! A service with no provider is either down, which is when A needs the proxy most, or retired. It
//! counts as retired once its application runs without it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::catalog::SERVICES_MAX;
use super::entry::is_plain;
use super::inherited::Inherited;
use super::{Catalog, Entry, Protocol, RegistrySettings};
use crate::units::Millis;

/// An application registers its services one by one when it starts, and removes them so.
pub(super) const RETIRE_TIME: Millis = 20_000;
/// An application that is shut down for good leaves no sign of that.
pub(super) const ABSENCE_MAX: Millis = 7 * 86_400_000;
pub(super) const ENTRIES_MAX: usize = 2 * SERVICES_MAX;

/// A service and its version.
type Key = (String, String);

#[derive(Default)]
pub(super) struct Offered(BTreeMap<Key, Service>);

#[derive(Default, Serialize, Deserialize)]
struct Service {
    inherited: Inherited,
    /// None if the service is only known from the registry's list.
    last_provider: Option<Provider>,
    absent_since: Option<Millis>,
    /// Since when its application has been running without it.
    #[serde(skip)]
    left_out_since: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
struct Provider {
    application: String,
    address: String,
    started_at: Option<Millis>,
}

impl Offered {
    /// What cannot be read is forgotten, and found again when B is up.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let services: Vec<(Key, Service)> = serde_json::from_slice(bytes).unwrap_or_default();
        Self(services.into_iter().take(ENTRIES_MAX).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&Vec::from_iter(&self.0)).unwrap_or_default()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= ENTRIES_MAX
    }

    pub fn update(&mut self, catalog: &Catalog, protocol: Protocol, now: Millis) {
        let Some(wanted) = catalog.registry.as_deref() else { return };
        self.0.retain(|(service, version), _| {
            wanted.covers(service) && wanted.fixed_version().is_none_or(|it| it == version)
        });
        let provided = leading_providers(catalog, wanted, protocol);
        if self.0.is_empty() && provided.is_empty() && catalog.provided().next().is_none() {
            self.assume_listed(catalog, wanted);
        }
        let mut running = HashMap::<&str, Vec<&Entry>>::new();
        for entry in catalog.provided().flat_map(|(_, listing)| &listing.entries) {
            running.entry(&entry.application).or_default().push(entry);
        }
        self.0.retain(|key, service| {
            // A service that is written out keeps its last version.
            let is_needed = wanted.names(&key.0) && !provided.keys().any(|other| other.0 == key.0);
            provided.contains_key(key)
                || service.stays_while_absent(&running, now)
                || is_needed
                || catalog.may_hide_providers(&key.0, &key.1)
        });
        for (key, entry) in provided {
            if !self.is_full() || self.0.contains_key(&key) {
                self.0.insert(key, Service::provided_by(entry));
            }
        }
    }

    /// Each service and version to register, with what A inherits.
    pub fn entries<'a>(
        &'a self,
        wanted: &'a RegistrySettings,
    ) -> Vec<(&'a str, &'a str, Inherited)> {
        let is_unseen = |name: &&str| self.0.keys().all(|(service, _)| service != name);
        let version = wanted.fixed_version().unwrap_or_default();
        let unseen = wanted.service.literals().filter(is_unseen);
        let unseen = unseen.map(|name| (name, version, Inherited::default()));
        let seen = self.0.iter().map(|(key, it)| (&*key.0, &*key.1, it.inherited.clone()));
        unseen.chain(seen).collect()
    }

    /// At a first start while all of B is down, the registry's list is all that is known.
    fn assume_listed(&mut self, catalog: &Catalog, wanted: &RegistrySettings) {
        let version = wanted.fixed_version().unwrap_or_default();
        let listed = catalog.services.keys().filter(|it| is_plain(it) && !wanted.names(it));
        self.0.extend(listed.map(|it| ((it.clone(), version.into()), Service::default())));
    }
}

impl Service {
    fn provided_by(entry: &Entry) -> Self {
        let provider = Provider {
            application: entry.application.clone(),
            address: entry.address.to_string(),
            started_at: entry.started_at,
        };
        Self {
            inherited: entry.inherited.clone(),
            last_provider: Some(provider),
            ..Self::default()
        }
    }

    /// `running` has the providers of each application.
    fn stays_while_absent(&mut self, running: &HashMap<&str, Vec<&Entry>>, now: Millis) -> bool {
        let is_left_out = match &self.last_provider {
            Some(last) => {
                let others = running.get(last.application.as_str());
                others.is_some_and(|others| others.iter().any(|other| last.gave_way_to(other)))
            }
            None => !running.is_empty(),
        };
        self.left_out_since = is_left_out.then(|| self.left_out_since.unwrap_or(now));
        let absent_since = *self.absent_since.get_or_insert(now);
        now.saturating_sub(absent_since) < ABSENCE_MAX
            && self.left_out_since.is_none_or(|since| now.saturating_sub(since) < RETIRE_TIME)
    }
}

impl Provider {
    /// An older instance elsewhere says nothing: it may never have had the service.
    fn gave_way_to(&self, other: &Entry) -> bool {
        let is_newer = !self.application.is_empty() && other.started_at > self.started_at;
        is_newer || other.address.as_str() == self.address
    }
}

/// For each service and version, the provider whose parameters A inherits: the newest of those that
/// take calls with no tag. One that is out of service counts last, and shows that its service is not
/// retired.
fn leading_providers<'a>(
    catalog: &'a Catalog,
    wanted: &RegistrySettings,
    protocol: Protocol,
) -> BTreeMap<Key, &'a Entry> {
    let rank =
        |entry: &Entry| (entry.out_of_service.is_none(), entry.tag == wanted.tag, entry.started_at);
    let mut leading = BTreeMap::new();
    for (service, listing) in
        catalog.services.iter().filter(|it| is_plain(it.0) || wanted.names(it.0))
    {
        let is_usable = |it: &&Entry| wanted.version.is_some() || is_plain(&it.version);
        for entry in listing.registered(protocol).filter(is_usable) {
            let best = leading.entry((service.to_owned(), entry.version.clone())).or_insert(entry);
            if rank(entry) > rank(best) {
                *best = entry;
            }
        }
    }
    leading
}
