//! Keeps an upstream's pools in step with discovery.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Dialer, Upstream, UpstreamSettings};
use crate::discovery::{Catalog, Finder, Protocol, RegistrySettings, Source};
use crate::supervisor::supervise;

/// How long a start waits for the first list.
const FIRST_LIST_TIME_MAX: Duration = Duration::from_secs(5);

impl UpstreamSettings {
    /// None for fixed addresses. `listen` is the proxy's own, which is never taken for B's.
    pub fn finder(&self, listen: SocketAddr, dialer: Arc<Dialer>) -> Option<Finder> {
        let registry = self.registry.clone().map(Source::Registry);
        let source = registry.or(self.dns.clone().map(Source::Dns))?;
        let direct = Self { dns: None, registry: None, ..self.clone() };
        let call_provider = move |address, call| -> BoxFuture<'static, _> {
            let settings = Self { addresses: vec![address], ..direct.clone() };
            let provider = Upstream::with_dialer("metadata", &settings, dialer.clone());
            let deadline = Instant::now() + settings.timeout.duration();
            Box::pin(async move { provider.send(&call, deadline).await })
        };
        Some(Finder::new(source, listen, Box::new(call_provider)))
    }
}

impl Upstream {
    /// Follows the providers until the upstream is dropped. If the first look-up fails, it returns
    /// the error and goes on following. Only the first call does anything.
    pub async fn find_providers(self: &Arc<Self>, listen: SocketAddr) -> Result<(), String> {
        let finder = self.settings.finder(listen, self.dialer.clone());
        let Some(finder) = finder.filter(|_| self.following.get().is_none()) else { return Ok(()) };
        let waiting = "no provider is known yet: the first look-up has had no answer";
        self.take(Err(waiting.into()));
        let upstream = Arc::downgrade(self);
        let (tell, mut told) = mpsc::channel(1);
        let mut task = JoinSet::new();
        let following = finder.follow(self.name.clone(), move |found| {
            if let Some(upstream) = upstream.upgrade() {
                upstream.take(found.clone());
            }
            _ = tell.try_send(found.map(drop));
        });
        task.spawn(supervise(format!("discovery of upstream {}", self.name), following));
        _ = self.following.set(task);
        let first = tokio::time::timeout(FIRST_LIST_TIME_MAX, told.recv()).await;
        first.ok().flatten().unwrap_or_else(|| Err(waiting.into()))
    }

    /// The group that B is sent for a call in `group`.
    pub fn group_for<'a>(&'a self, group: &'a str) -> &'a str {
        let registry = self.settings.registry.as_deref();
        let is_own =
            registry.and_then(|it| it.register.as_ref()).is_some_and(|it| it.group == group);
        registry.filter(|_| is_own).map_or(group, |registry| &registry.group)
    }

    pub fn registry(&self) -> Option<&RegistrySettings> {
        self.settings.registry.as_deref()
    }

    /// What discovery has found, now and from now on.
    pub fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    pub(super) fn take(&self, found: Result<Arc<Catalog>, String>) {
        self.dubbo.take(found.clone(), Protocol::Dubbo);
        self.relayed_http.take(found.clone(), Protocol::Triple);
        self.tracked_http.take(found.clone(), Protocol::Triple);
        if let Ok(catalog) = found {
            self.catalog.send_replace(catalog);
        }
    }
}
