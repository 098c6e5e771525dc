//! Dubbo's layout in Nacos.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use nacos_sdk::api::naming::{NamingService, NamingServiceBuilder, ServiceInstance};
use nacos_sdk::api::props::ClientProps;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::RegistrySettings;
use super::catalog::{MayHide, SERVICES_MAX};
use super::entry::{Export, OutOfService, Skipped, address_of, plain_version};
use super::instance::Instance;
use super::offer::OwnEntry;
use super::polling::{Polling, Round};
use super::registry::{ByName, Registry, Stale};

/// A subscription would hide an outage, and make the client write the providers' tokens to disk.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Slows the polls down where there are over a hundred names to read.
const POLL_TIME_PER_NAME: Duration = Duration::from_millis(10);
/// A round of reads can take twice this, which is still within the time of a look-up.
const READ_TIME_MAX: Duration = Duration::from_millis(3900);
/// For what may have nothing to do with B. A start or a reload waits for that too.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(2);
const LIST_INTERVAL: Duration = Duration::from_secs(5);
const PAGE_LEN: i32 = 1000;
const PAGES_MAX: i32 = 100;
const REGISTER_INTERVAL: Duration = Duration::from_secs(10);

type Connecting = Shared<BoxFuture<'static, Result<NamingService, String>>>;

/// A client cannot be closed, so there is one for each set of servers, namespace and login.
static CLIENTS: Mutex<BTreeMap<[String; 4], Connecting>> = Mutex::new(BTreeMap::new());

pub(super) struct Nacos {
    settings: RegistrySettings,
    client: Option<NamingService>,
    /// Every name in the registry, and when they were listed.
    names: tokio::sync::Mutex<Option<(Vec<String>, Instant)>>,
    interfaces: tokio::sync::Mutex<Polling<Instance>>,
    applications: tokio::sync::Mutex<Polling<Instance>>,
}

impl Nacos {
    pub fn new(settings: RegistrySettings) -> Self {
        let time_max = if settings.application.is_some() { READ_TIME_MAX } else { SEARCH_TIME_MAX };
        Self {
            settings,
            client: None,
            names: None.into(),
            interfaces: Polling::new(READ_TIME_MAX).into(),
            applications: Polling::new(time_max).into(),
        }
    }

    fn client(&self) -> Result<&NamingService> {
        self.client.as_ref().context("not connected")
    }

    fn group(&self) -> Option<String> {
        self.settings.registry_group.clone()
    }

    /// Whether the names at interface level cannot be told from the settings alone.
    fn needs_list(&self) -> bool {
        self.settings.service.has_pattern() || self.settings.fixed_version().is_none()
    }

    async fn names(&self) -> Result<Vec<String>> {
        let mut known = self.names.lock().await;
        if let Some((names, _)) = known.as_ref().filter(|(_, at)| at.elapsed() < LIST_INTERVAL) {
            return Ok(names.clone());
        }
        let names = if self.needs_list() {
            self.list_names().await?
        } else if let Ok(Ok(names)) = timeout(SEARCH_TIME_MAX, self.list_names()).await {
            names
        } else {
            // A login may be allowed to read B's services and nothing else.
            known.take().map(|(names, _)| names).unwrap_or_default()
        };
        *known = Some((names.clone(), Instant::now()));
        Ok(names)
    }

    async fn list_names(&self) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for page in 1..=PAGES_MAX {
            let (names, count) =
                self.client()?.get_service_list(page, PAGE_LEN, self.group()).await?;
            let is_last = names.len() < PAGE_LEN as usize || page * PAGE_LEN >= count;
            all.extend(names);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    /// The service and the version of a name at interface level, if its providers are wanted.
    fn service_of<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let ["providers", service, version, group] = name.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let version = plain_version(version);
        let is_wanted = self.settings.covers(service)
            && group == self.settings.group
            && self.settings.fixed_version().is_none_or(|it| it == version);
        is_wanted.then_some((service, version))
    }

    async fn read(&self, name: String) -> Result<Vec<Result<Instance, Skipped>>> {
        let client = self.client()?;
        let all = client.get_all_instances(name, self.group(), Vec::new(), false).await?;
        let read = |instance: ServiceInstance| {
            let ServiceInstance { ip: host, port, metadata, enabled, healthy, .. } = instance;
            let port = port.to_string();
            address_of(&host, &port)?;
            let out_of_service = match (enabled, healthy) {
                (true, true) => None,
                (true, false) => Some(OutOfService::Unhealthy),
                (false, _) => Some(OutOfService::Disabled),
            };
            Ok(Instance { host, port, metadata, out_of_service })
        };
        Ok(all.into_iter().map(read).collect())
    }

    async fn poll(
        &self,
        polling: &tokio::sync::Mutex<Polling<Instance>>,
        names: Vec<String>,
        changes: &mut Vec<Stale>,
    ) -> Round<Instance> {
        if !names.is_empty() {
            changes.push(sleep(POLL_INTERVAL.max(POLL_TIME_PER_NAME * names.len() as u32)).boxed());
        }
        changes.push(sleep(LIST_INTERVAL).boxed());
        polling.lock().await.read_each(names, |name| self.read(name).boxed()).boxed().await
    }
}

async fn connect(
    [servers, namespace, user, password]: [String; 4],
) -> Result<NamingService, String> {
    // With a cache to load, the client starts though the servers are away. This cache is always
    // empty.
    let props = ClientProps::new().load_cache_at_start(true).cache_dir("/dev/null");
    let props =
        props.env_first(false).app_name("backorder").server_addr(servers).namespace(namespace);
    let builder = match user.is_empty() {
        true => NamingServiceBuilder::new(props),
        false => NamingServiceBuilder::new(props.auth_username(user).auth_password(password))
            .enable_auth_plugin_http(),
    };
    builder.build().await.map_err(|error| error.to_string())
}

fn name_of(service: &str, version: &str, group: &str) -> String {
    format!("providers:{service}:{version}:{group}")
}

fn instance_of(entry: &OwnEntry) -> ServiceInstance {
    ServiceInstance {
        ip: entry.address.host().into(),
        port: entry.address.port().into(),
        metadata: entry.parameters.clone().into_iter().collect(),
        ..ServiceInstance::default()
    }
}

#[async_trait]
impl Registry for Nacos {
    async fn connect(&mut self) -> Result<()> {
        let RegistrySettings { namespace, user, password, .. } = self.settings.clone();
        let password = password.map(|password| password.expose().to_owned());
        let servers = Some(self.settings.server_list());
        let key = [servers, namespace, user, password].map(Option::unwrap_or_default);
        let connecting = CLIENTS
            .lock()
            .entry(key.clone())
            .or_insert_with(|| connect(key).boxed().shared())
            .clone();
        self.client = Some(connecting.await.map_err(|why| anyhow!(why))?);
        Ok(())
    }

    async fn exports(&self, changes: &mut Vec<Stale>) -> Result<ByName<Export>> {
        let RegistrySettings { service, version, group, .. } = &self.settings;
        let version = version.as_deref().unwrap_or_default();
        let mut names: BTreeSet<_> =
            service.literals().map(|it| name_of(it, version, group)).collect();
        if self.needs_list() {
            let listed = self.names().await?.into_iter().filter(|it| self.service_of(it).is_some());
            names.extend(listed.collect::<BTreeSet<_>>().into_iter().take(2 * SERVICES_MAX));
        }
        let mut exports = ByName::new();
        let round = self.poll(&self.interfaces, names.into_iter().collect(), changes).await;
        for (name, instances) in round.failure.map_or(Ok(round.found), Err)? {
            let Some((service, _)) = self.service_of(&name) else { continue };
            let found = instances.into_iter().map(|it| it.map(Instance::into_export));
            exports.entry(service.into()).or_default().extend(found);
        }
        Ok(exports)
    }

    /// Dubbo's mapping is in the config service, which cannot be listed, so these are all of them.
    async fn applications(&self, _: &mut Vec<Stale>) -> Result<BTreeSet<String>> {
        let names = self.names().await?.into_iter();
        Ok(names.filter(|name| !name.contains(':') && !name.trim().is_empty()).collect())
    }

    fn maps_services(&self) -> bool {
        false
    }

    /// Nacos gives no disabled instance, but lists a name until a minute or two after its last
    /// instance has left.
    async fn may_hide(&self) -> Result<MayHide> {
        let mut listed = MayHide::new();
        for (service, version) in self.names().await?.iter().filter_map(|it| self.service_of(it)) {
            listed.entry(service.into()).or_default().insert(version.into());
        }
        Ok(listed)
    }

    async fn instances(
        &self,
        applications: Vec<String>,
        changes: &mut Vec<Stale>,
    ) -> Result<ByName<Instance>> {
        let round = self.poll(&self.applications, applications, changes).await;
        // Unless it is named, an application may be anyone's.
        round.failure.filter(|_| self.settings.application.is_some()).map_or(Ok(round.found), Err)
    }

    async fn register(&self, entry: &OwnEntry) -> Result<Stale> {
        let name = name_of(&entry.service, &entry.version, &entry.group);
        self.client()?.register_instance(name, self.group(), instance_of(entry)).await?;
        Ok(sleep(REGISTER_INTERVAL).boxed())
    }

    fn replaces_entries(&self) -> bool {
        true
    }

    async fn deregister(&self, entry: &OwnEntry) -> Result<()> {
        let name = name_of(&entry.service, &entry.version, &entry.group);
        Ok(self.client()?.deregister_instance(name, self.group(), instance_of(entry)).await?)
    }
}
