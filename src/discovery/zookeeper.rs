//! Dubbo's layout in ZooKeeper.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::join_all;
use zookeeper_client::{Acls, Client, CreateMode, Error, OneshotWatcher};

use super::RegistrySettings;
use super::catalog::SERVICES_MAX;
use super::entry::{Export, Skipped, is_plain};
use super::instance::Instance;
use super::offer::OwnEntry;
use super::registry::{ByName, Registry, Stale, first_of};

/// How long the entry of a proxy that crashed stays.
const SESSION_TIMEOUT: Duration = Duration::from_secs(15);
const REREAD_INTERVAL: Duration = Duration::from_secs(60);
/// More than are taken, since a service's node stays when the service is gone.
const SERVICE_NODES_MAX: usize = 4 * SERVICES_MAX;
/// What Dubbo keeps beside the services.
const OTHER_NODES: [&str; 3] = ["config", "mapping", "metadata"];
const UNREADABLE: &str = "an entry may not be read";

pub(super) struct ZooKeeper {
    settings: RegistrySettings,
    client: Option<Client>,
}

impl ZooKeeper {
    pub fn new(settings: RegistrySettings) -> Self {
        Self { settings, client: None }
    }

    fn client(&self) -> Result<&Client> {
        self.client.as_ref().context("not connected")
    }

    fn root(&self, default: &'static str) -> &str {
        self.settings.registry_group.as_deref().unwrap_or(default).trim_matches('/')
    }

    fn providers(&self, service: &str) -> String {
        let service = form_urlencoded::byte_serialize(service.as_bytes());
        format!("/{}/{}/providers", self.root("dubbo"), service.collect::<String>())
    }

    /// The services that the settings name, and those in `folder` that they match.
    async fn services_in(&self, folder: &str, changes: &mut Vec<Stale>) -> Result<Vec<String>> {
        let mut services: Vec<_> = self.settings.service.literals().map(String::from).collect();
        if self.settings.service.has_pattern() {
            let (mut nodes, watcher) = children(self.client()?, folder).await?;
            changes.push(changed(watcher));
            nodes.sort();
            let names = nodes.iter().filter(|node| !OTHER_NODES.contains(&node.as_str()));
            let names =
                names.map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
            let is_matched = |name: &str| self.settings.covers(name) && !self.settings.names(name);
            services.extend(names.filter(|name| is_matched(name)).map(String::from));
        }
        services.truncate(SERVICE_NODES_MAX);
        Ok(services)
    }

    /// Ends when the session changes, and now and then in case a change was missed.
    fn session_change(&self) -> Result<Stale> {
        let mut session = self.client()?.state_watcher();
        Ok(async move { _ = tokio::time::timeout(REREAD_INTERVAL, session.changed()).await }
            .boxed())
    }
}

#[async_trait]
impl Registry for ZooKeeper {
    async fn connect(&mut self) -> Result<()> {
        if self.client.as_ref().is_some_and(|it| !it.state().is_terminated()) {
            return Ok(());
        }
        let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT);
        if let (Some(user), Some(password)) = (&self.settings.user, &self.settings.password) {
            let login = format!("{user}:{}", password.expose());
            connector = connector.with_auth("digest", login.as_bytes());
        }
        let servers = self.settings.server_list();
        self.client = Some(connector.with_fail_eagerly().connect(&servers).await?);
        Ok(())
    }

    async fn exports(&self, changes: &mut Vec<Stale>) -> Result<ByName<Export>> {
        let client = self.client()?;
        changes.push(self.session_change()?);
        let services = self.services_in(&format!("/{}", self.root("dubbo")), changes).await?;
        let folders: Vec<_> = services.iter().map(|service| self.providers(service)).collect();
        let reads = join_all(folders.iter().map(|folder| children(client, folder))).await;
        let mut exports = ByName::new();
        for (service, read) in services.into_iter().zip(reads) {
            let found = match read {
                Ok((names, watcher)) => {
                    changes.push(changed(watcher));
                    names.iter().map(|name| Export::from_node(name)).collect()
                }
                Err(error) if is_refusal(&error) && !self.settings.has_one_service() => {
                    vec![Err(UNREADABLE.into())]
                }
                Err(error) => return Err(error.into()),
            };
            exports.insert(service, found);
        }
        Ok(exports)
    }

    async fn applications(&self, changes: &mut Vec<Stale>) -> Result<BTreeSet<String>> {
        let client = self.client()?;
        let folder = format!("/{}/mapping", self.root("dubbo"));
        let services = match self.services_in(&folder, changes).await {
            Err(error) if error.downcast_ref().is_some_and(is_refusal) => Vec::new(),
            services => services?,
        };
        let paths: Vec<_> = services.iter().map(|service| format!("{folder}/{service}")).collect();
        let mut applications = BTreeSet::new();
        for read in join_all(paths.iter().map(|path| data(client, path))).await {
            match read {
                Ok((names, watcher)) => {
                    changes.push(changed(watcher));
                    let names = String::from_utf8_lossy(&names);
                    let names = names.split(',').map(str::trim);
                    applications.extend(
                        names.filter(|it| !it.is_empty() && is_plain(it)).map(String::from),
                    );
                }
                Err(error) if is_refusal(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(applications)
    }

    fn maps_services(&self) -> bool {
        true
    }

    async fn instances(
        &self,
        applications: Vec<String>,
        changes: &mut Vec<Stale>,
    ) -> Result<ByName<Instance>> {
        let client = self.client()?;
        changes.push(self.session_change()?);
        let root = self.root("services");
        let folders: Vec<_> = applications.iter().map(|it| format!("/{root}/{it}")).collect();
        let reads = join_all(folders.iter().map(|folder| instances_in(client, folder))).await;
        let mut instances = ByName::new();
        for (application, read) in applications.into_iter().zip(reads) {
            let found = match read {
                Ok((found, change)) => {
                    changes.push(change);
                    found
                }
                Err(error) if is_refusal(&error) && self.settings.application.is_none() => {
                    vec![Err(UNREADABLE.into())]
                }
                Err(error) => return Err(error.into()),
            };
            instances.insert(application, found);
        }
        Ok(instances)
    }

    async fn register(&self, entry: &OwnEntry) -> Result<Stale> {
        let client = self.client()?;
        let folder = self.providers(&entry.service);
        // As Dubbo does, with a login the nodes are for that login alone.
        let acls =
            || if self.settings.user.is_some() { Acls::creator_all() } else { Acls::anyone_all() };
        let path = format!("{folder}/{}", entry.node());
        // If the node is an expired session's, the watcher tells when it goes.
        let (node, mut watcher) = client.check_and_watch_stat(&path).await?;
        if node.is_none() {
            client.mkdir(&folder, &CreateMode::Persistent.with_acls(acls())).await?;
            match client.create(&path, &[], &CreateMode::Ephemeral.with_acls(acls())).await {
                Ok(_) | Err(Error::NodeExists) => {}
                Err(error) => return Err(error.into()),
            }
            watcher = client.get_and_watch_data(&path).await?.2;
        }
        Ok(first_of(vec![changed(watcher), self.session_change()?]))
    }

    fn replaces_entries(&self) -> bool {
        false
    }

    async fn deregister(&self, entry: &OwnEntry) -> Result<()> {
        let path = format!("{}/{}", self.providers(&entry.service), entry.node());
        match self.client()?.delete(&path, None).await {
            Ok(()) | Err(Error::NoNode) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

async fn instances_in(
    client: &Client,
    folder: &str,
) -> Result<(Vec<Result<Instance, Skipped>>, Stale), Error> {
    let (names, watcher) = children(client, folder).await?;
    let paths: Vec<_> = names.iter().map(|name| format!("{folder}/{name}")).collect();
    let mut instances = Vec::new();
    let mut changes = vec![changed(watcher)];
    // An instance that changes its services writes the new revision in place.
    for read in join_all(paths.iter().map(|path| client.get_and_watch_data(path))).await {
        match read {
            Ok((data, _, watcher)) => {
                instances.push(Instance::from_curator(&data));
                changes.push(changed(watcher));
            }
            Err(Error::NoNode) => {}
            Err(error) if is_refusal(&error) => instances.push(Err(UNREADABLE.into())),
            Err(error) => return Err(error),
        }
    }
    Ok((instances, first_of(changes)))
}

/// A folder that is not there yet is empty.
async fn children(client: &Client, folder: &str) -> Result<(Vec<String>, OneshotWatcher), Error> {
    match client.list_and_watch_children(folder).await {
        Err(Error::NoNode) => match client.check_and_watch_stat(folder).await? {
            (None, watcher) => Ok((Vec::new(), watcher)),
            (Some(_), _) => client.list_and_watch_children(folder).await,
        },
        listed => listed,
    }
}

/// A node that is not there yet is empty.
async fn data(client: &Client, path: &str) -> Result<(Vec<u8>, OneshotWatcher), Error> {
    match client.check_and_watch_stat(path).await? {
        (None, watcher) => Ok((Vec::new(), watcher)),
        (Some(_), watcher) => Ok((client.get_data(path).await?.0, watcher)),
    }
}

/// Whether the error is about one node, and says nothing of the others.
fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::NoAuth | Error::BadArguments(_))
}

fn changed(watcher: OneshotWatcher) -> Stale {
    watcher.changed().map(drop).boxed()
}
