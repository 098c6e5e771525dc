//! Reads a registry at both of Dubbo's levels, and makes one [`Catalog`] of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::catalog::{MayHide, SERVICES_MAX};
use super::entry::{Export, Skipped, address_of, plain_version};
use super::finder::RETRY_INTERVAL;
use super::instance::Instance;
use super::metadata::Revisions;
use super::registry::{self, ByName, Registry, Stale, first_of, in_time};
use super::{CallProvider, Catalog, Listing, RegistrySettings};
use crate::units::Address;

const APPLICATIONS_MAX: usize = 1024;
/// An application that shows none of B's services is read less and less often, up to this.
const UNRELATED_INTERVAL_MAX: Duration = Duration::from_secs(30);

pub(super) struct Search {
    wanted: Arc<RegistrySettings>,
    registry: Box<dyn Registry>,
    revisions: Revisions,
    /// Where a registry cannot say which applications are B's.
    relations: HashMap<String, Relation>,
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Provider,
    Unrelated { since: Instant, read_again_at: Instant },
}

impl Search {
    pub fn new(wanted: RegistrySettings, call_provider: CallProvider) -> Self {
        Self::in_registry(registry::open(&wanted), wanted, call_provider)
    }

    pub fn in_registry(
        registry: Box<dyn Registry>,
        wanted: RegistrySettings,
        call_provider: CallProvider,
    ) -> Self {
        let wanted = Arc::new(wanted);
        let revisions = Revisions::new(wanted.clone(), call_provider);
        Self { wanted, registry, revisions, relations: HashMap::new() }
    }

    pub async fn look_up(
        &mut self,
        is_listener: impl Fn(&Address) -> bool,
    ) -> Result<(Catalog, Stale)> {
        let wanted = self.wanted.clone();
        let mut changes = Vec::new();
        let mut exports = in_time(&wanted, self.read_exports(&mut changes)).await?;
        let instances = in_time(&wanted, self.read_instances(&mut changes)).await?;
        let may_hide = match wanted.application {
            Some(_) => MayHide::new(),
            None => in_time(&wanted, self.registry.may_hide()).await?,
        };
        let mut skipped = self.add_instances(instances, &may_hide, &mut exports).await;
        if self.revisions.is_incomplete() {
            changes.push(sleep(RETRY_INTERVAL).boxed());
        }
        let named = wanted.service.literals().map(|name| (name.to_owned(), Vec::new()));
        let mut found: Vec<_> =
            named.chain(exports).collect::<BTreeMap<_, _>>().into_iter().collect();
        if found.len() > SERVICES_MAX {
            found.sort_by_key(|(service, exports)| (!wanted.names(service), exports.is_empty()));
            found.truncate(SERVICES_MAX);
            skipped.push(format!("only {SERVICES_MAX} services are taken: narrow `service`"));
        }
        skipped.sort();
        skipped.dedup();
        let advertised = wanted.register.as_ref().and_then(|register| register.address.as_ref());
        let is_own = |address: &Address| advertised == Some(address) || is_listener(address);
        let list = |(service, exports): (String, Vec<Result<Export, Skipped>>)| {
            let entries = exports.into_iter().map(|export| export?.judge(&wanted));
            let entries = entries.chain(skipped.iter().cloned().map(Err));
            let sought = wanted.sought(&service, wanted.fixed_version());
            (service, Listing::new(sought, entries, is_own))
        };
        let services = found.into_iter().map(list).collect();
        let catalog = Catalog { registry: Some(wanted.clone()), services, skipped, may_hide };
        Ok((catalog, first_of(changes)))
    }

    async fn read_exports(&mut self, changes: &mut Vec<Stale>) -> Result<ByName<Export>> {
        self.registry.connect().await?;
        match self.wanted.application {
            Some(_) => Ok(ByName::new()),
            None => self.registry.exports(changes).await,
        }
    }

    async fn read_instances(&mut self, changes: &mut Vec<Stale>) -> Result<ByName<Instance>> {
        if let Some(application) = &self.wanted.application {
            return self.registry.instances(vec![application.clone()], changes).await;
        }
        let mut applications = self.registry.applications(changes).await?;
        let now = Instant::now();
        self.relations.retain(|application, _| applications.contains(application));
        applications.retain(|application| match self.relations.get(application) {
            Some(Relation::Unrelated { read_again_at, .. }) => *read_again_at <= now,
            Some(Relation::Provider) | None => true,
        });
        let applications = applications.into_iter().take(APPLICATIONS_MAX).collect();
        self.registry.instances(applications, changes).await
    }

    /// Adds what the instances export, and returns why some could not be read.
    async fn add_instances(
        &mut self,
        instances: ByName<Instance>,
        may_hide: &MayHide,
        exports: &mut ByName<Export>,
    ) -> Vec<Skipped> {
        let mut unasked = instances;
        let providers = take_out_listed(&mut unasked, exports);
        // The revisions of an application that was not read this time are kept.
        let was_skipped = |it: &str| self.relations.contains_key(it) && !unasked.contains_key(it);
        self.revisions.ask(&unasked, was_skipped).await;
        let mut skipped = Vec::new();
        for (application, instances) in unasked {
            let mut is_provider = providers.contains(&application)
                || self.relations.get(&application) == Some(&Relation::Provider)
                || self.wanted.application.is_some()
                || self.registry.maps_services();
            let is_running = !instances.is_empty();
            let mut reasons = Vec::new();
            for instance in instances {
                match instance.and_then(|it| self.revisions.exports_of(&application, &it)) {
                    Ok(found) => {
                        is_provider = true;
                        for (service, export) in found {
                            let export = unless_hidden(export, may_hide.get(&service));
                            exports.entry(service).or_default().push(export);
                        }
                    }
                    Err(why) => reasons.push(why),
                }
            }
            if is_provider {
                skipped.extend(reasons);
                self.relations.insert(application, Relation::Provider);
            } else if is_running {
                // One that has only just started may be about to export them.
                let now = Instant::now();
                let since = match self.relations.get(&application) {
                    Some(Relation::Unrelated { since, .. }) => *since,
                    Some(Relation::Provider) | None => now,
                };
                let read_again_at = now + ((now - since) / 4).min(UNRELATED_INTERVAL_MAX);
                self.relations.insert(application, Relation::Unrelated { since, read_again_at });
            }
        }
        skipped
    }
}

/// An instance that registers at both levels has said it all by interface. Takes those out, and
/// returns their applications.
fn take_out_listed(instances: &mut ByName<Instance>, exports: &ByName<Export>) -> HashSet<String> {
    let exports = exports.values().flatten().flatten();
    let addresses = exports.filter_map(|it| address_of(&it.host, &it.port).ok());
    let addresses: HashSet<_> = addresses.map(|it| it.to_string()).collect();
    let is_listed = |it: &Instance| it.addresses().any(|at| addresses.contains(at.as_str()));
    let mut applications = HashSet::new();
    for (application, instances) in instances {
        if instances.extract_if(.., |it| it.as_ref().is_ok_and(is_listed)).count() > 0 {
            applications.insert(application.clone());
        }
    }
    applications
}

/// A provider that is disabled by interface is still enabled as an instance of its application. In
/// `hiding_versions` it cannot be told from one that never registered by interface, unless that says so.
fn unless_hidden(
    export: Export,
    hiding_versions: Option<&BTreeSet<String>>,
) -> Result<Export, Skipped> {
    let get = |name| export.parameters.get(name).map_or("", String::as_str);
    if get("register-mode").eq_ignore_ascii_case("instance")
        || !hiding_versions.is_some_and(|it| it.contains(plain_version(get("version"))))
    {
        return Ok(export);
    }
    let address = address_of(&export.host, &export.port)?;
    Err(format!("{address} is disabled, or not registered by interface"))
}
