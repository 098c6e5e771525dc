//! A pool's providers at one moment, by service and version.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use backorder_codec::Target;
use foldhash::fast::RandomState;
use itertools::Itertools;

use super::call_rewrite::{CallRewrite, GROUP_HEADERS};
use super::monitor::HealthMonitor;
use super::pool::{Constraints, Link, Provider};
use super::provider_set::{Member, ProviderSet};
use crate::call::{Failure, FailureKind};
use crate::discovery::{Catalog, DEFAULT_VERSION, Protocol, plain_version};
use crate::units::Address;

pub(super) struct Directory<L> {
    /// Or why there is none yet.
    catalog: Result<Arc<Catalog>, String>,
    protocol: Protocol,
    /// By address. All the services at an address share its connection.
    providers: HashMap<String, Arc<Provider<L>>>,
    /// With many services, by address, service and version.
    healths: HashMap<[String; 3], Arc<HealthMonitor>>,
    services: Services<L>,
    /// The services that have had a provider with no version, or with the default one.
    had_default: HashSet<String>,
    /// Each other service that has just one version.
    only_versions: HashMap<String, String, RandomState>,
}

enum Services<L> {
    /// With one service or a DNS name, every call goes to the same providers, and is not read.
    One(Option<ProviderSet<L>>),
    Many(HashMap<String, Vec<Version<L>>, RandomState>),
}

struct Version<L> {
    /// None if the settings fix the version.
    name: Option<String>,
    providers: ProviderSet<L>,
}

impl<L: Link> Directory<L> {
    /// Providers that were in `last` keep their connections. The others' close when their calls have
    /// ended.
    pub fn new(
        catalog: Result<Arc<Catalog>, String>,
        protocol: Protocol,
        last: Option<&Self>,
        new_provider: impl Fn(&Address) -> Arc<Provider<L>>,
    ) -> Self {
        let mut next = Self {
            catalog: catalog.clone(),
            protocol,
            providers: HashMap::new(),
            healths: HashMap::new(),
            services: Services::One(None),
            had_default: HashSet::new(),
            only_versions: HashMap::default(),
        };
        let Ok(found) = &catalog else { return next };
        let registry = found.registry.as_deref();
        let calls_choose = registry.is_some_and(|it| it.fixed_version().is_none());
        let mut by_service = HashMap::default();
        for (service, listing) in found.provided() {
            let mut by_version = BTreeMap::<_, Vec<_>>::new();
            for entry in listing.speaking(protocol) {
                let provider =
                    next.providers.entry(entry.address.to_string()).or_insert_with(|| {
                        let kept = last.and_then(|last| last.providers.get(entry.address.as_str()));
                        kept.cloned().unwrap_or_else(|| new_provider(&entry.address))
                    });
                let mut health = provider.health.clone();
                if found.only().is_none() {
                    let key = [entry.address.as_str(), service, &entry.version].map(String::from);
                    let kept = last.and_then(|last| last.healths.get(&key)).cloned();
                    health = kept.unwrap_or_else(|| health.for_service(service));
                    next.healths.insert(key, health.clone());
                }
                let rewrite = registry.and_then(|it| CallRewrite::new(it, service, entry));
                let member = Member {
                    entry: entry.clone(),
                    provider: provider.clone(),
                    health,
                    rewrite: rewrite.map(Arc::new),
                };
                by_version
                    .entry(calls_choose.then(|| entry.version.clone()))
                    .or_default()
                    .push(member);
            }
            let version =
                |(name, members)| Version { name, providers: ProviderSet::new(members, registry) };
            by_service.insert(
                service.to_owned(),
                by_version.into_iter().map(version).collect::<Vec<_>>(),
            );
        }
        next.services = match found.only() {
            Some(_) => {
                Services::One(by_service.into_values().flatten().next().map(|it| it.providers))
            }
            None => Services::Many(by_service),
        };
        if calls_choose && protocol == Protocol::Triple {
            next.find_only_versions(found, last);
        }
        next
    }

    fn find_only_versions(&mut self, found: &Catalog, last: Option<&Self>) {
        for (service, listing) in &found.services {
            let entries = listing.registered(self.protocol);
            let hidden = found.may_hide.get(service).into_iter().flatten();
            let versions = entries.map(|entry| &entry.version).chain(hidden);
            let versions: BTreeSet<_> = versions.map(String::as_str).collect();
            if ["", DEFAULT_VERSION].iter().any(|version| versions.contains(version))
                || last.is_some_and(|last| last.had_default.contains(service))
            {
                self.had_default.insert(service.clone());
            } else if let Ok(only) = versions.into_iter().exactly_one() {
                self.only_versions.insert(service.clone(), only.into());
            }
        }
    }

    /// A Triple provider runs a call that names no version on the version that it has. But a call that
    /// was meant for a version whose providers are away must wait for them.
    pub fn fill_in_version(&self, target: &mut Target, header: impl Fn(&str) -> Option<String>) {
        if let Some(only) = self.only_versions.get(&*target.service)
            && plain_version(&target.version).is_empty()
        {
            // A call in the proxy's own group came by an entry, which had the version that it means.
            let registry = self.catalog.as_ref().ok().and_then(|it| it.registry.as_deref());
            let is_in = |own| GROUP_HEADERS.iter().any(|it| header(it).as_deref() == Some(own));
            if !registry.and_then(|it| it.groups().1).is_some_and(is_in) {
                target.version = only.clone().into();
            }
        }
    }

    /// Whether a call's service decides where it goes.
    pub fn has_many_services(&self) -> bool {
        matches!(self.services, Services::Many(_))
    }

    pub fn providers_for(&self, target: Option<&Target>) -> Option<&ProviderSet<L>> {
        match &self.services {
            Services::One(providers) => providers.as_ref(),
            Services::Many(services) => {
                let target = target?;
                let versions = services.get(&*target.service)?;
                let find = |asked: &str| {
                    versions.iter().find(|it| it.name.as_ref().is_none_or(|name| name == asked))
                };
                let asked = plain_version(&target.version);
                let may_mean_default = asked.is_empty() && self.protocol == Protocol::Triple;
                let found =
                    find(asked).or_else(|| may_mean_default.then(|| find(DEFAULT_VERSION))?);
                found.map(|version| &version.providers)
            }
        }
    }

    /// Whether one of many services has a provider that is healthy.
    pub fn has_healthy_service(&self) -> bool {
        self.has_many_services() && self.providers.values().any(|provider| provider.is_healthy())
    }

    /// For a call that no provider fits.
    pub fn why_none(&self, constraints: &Constraints) -> Failure {
        let target = constraints.target.as_ref();
        let protocol = Some(self.protocol);
        match (&self.catalog, target) {
            (Err(why), _) => Failure::not_sent(why.as_str()),
            _ if self.providers_for(target).is_some() => {
                ProviderSet::<L>::why_none_fits(constraints.tag.as_ref())
            }
            (Ok(catalog), Some(Target { service, version, .. })) => {
                Failure::not_sent(catalog.why_none(service, plain_version(version), protocol))
            }
            (Ok(_), None) if self.has_many_services() => Failure::new(
                FailureKind::BadCall,
                "the call's service cannot be read, so none of the upstream's can be chosen",
            ),
            (Ok(catalog), None) => Failure::not_sent(catalog.why_none("", "", protocol)),
        }
    }
}
