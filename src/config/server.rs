//! Wires the settings into a running proxy.

mod drain;
mod reload;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
pub use drain::DrainSettings;
use futures_util::future::join_all;
use tokio::task::JoinSet;

use super::ports::Ports;
use super::{Config, RoutePlan, Settings};
use crate::admin::Admin;
use crate::delivery::{Delivery, Route, Storage};
use crate::discovery::Registrations;
use crate::metrics::Metrics;
use crate::net::ClientTls;
use crate::proxy::{Destination, Proxy, Router};
use crate::units::Secret;
use crate::upstream::{Dialler, Upstream};

pub struct Server {
    pub address: SocketAddr,
    pub admin_address: SocketAddr,
    pub token: Secret,
    /// Those in force.
    settings: Settings,
    port_stays_open: bool,
    proxy: Arc<Proxy>,
    admin: Arc<Admin>,
    delivery: Arc<Delivery>,
    registrations: Registrations,
    listeners: JoinSet<()>,
    chores: JoinSet<()>,
}

impl Server {
    /// The ports are bound first, so that consumers can connect while the store opens.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let Config { settings, routes, targets, security } = config;
        let ports = Ports::open(&settings).await?;
        let (address, admin_address) = (ports.calls.local_addr()?, ports.admin.local_addr()?);
        let offers = settings.offers(&address.into()).map_err(anyhow::Error::msg)?;
        let token = settings.read_or_make_token()?;
        let metrics = Arc::new(Metrics::default());
        let admin = Admin::new(settings.admin.all_tokens(&token), security.admin, metrics.clone());
        let (mut listeners, mut chores) = (JoinSet::new(), JoinSet::new());
        listeners.spawn(admin.clone().serve(ports.admin));

        let storage = Storage::new(
            settings.open_store_to_serve().await?,
            metrics.store_commit_seconds.clone(),
        );
        let nothing_yet = Delivery::new(storage, Vec::new(), Vec::new(), metrics.clone());
        let upstreams = upstreams_of(&settings, &security.upstreams, |_| None);
        // A registry that is away must not keep calls from being recorded.
        join_all(upstreams.iter().map(|upstream| upstream.find_providers(address))).await;
        let (router, delivery) = connect_routes(routes, upstreams, &nothing_yet)?;
        delivery.prepare().await?;
        delivery.start_chores(settings.store.value.history(), targets, &mut chores);
        crate::call::memory::set_limit(settings.buffered_bytes_max());
        let (bytes_max, connections) = (settings.message_bytes_max(), metrics.connections.clone());
        let proxy = Arc::new(Proxy::new(router, security.calls, bytes_max, connections));
        listeners.spawn(proxy.clone().serve(ports.calls));
        admin.delivery.store(Some(delivery.clone()));
        Ok(Self {
            address,
            admin_address,
            token,
            settings,
            port_stays_open: ports.stays_open,
            proxy,
            admin,
            delivery,
            registrations: Registrations::start(offers),
            listeners,
            chores,
        })
    }
}

/// `kept` gives an upstream that is to go on as it is.
fn upstreams_of(
    settings: &Settings,
    tls: &BTreeMap<String, ClientTls>,
    kept: impl Fn(&str) -> Option<Arc<Upstream>>,
) -> Vec<Arc<Upstream>> {
    let upstreams = settings.upstreams.iter().map(|(name, upstream)| {
        kept(name).unwrap_or_else(|| {
            let dialler = Dialler::new(settings.message_bytes_max(), tls.get(name).cloned());
            Arc::new(Upstream::dialled(name, &upstream.value, dialler))
        })
    });
    upstreams.collect()
}

fn connect_routes(
    plans: Vec<RoutePlan>,
    upstreams: Vec<Arc<Upstream>>,
    earlier: &Delivery,
) -> anyhow::Result<(Router, Arc<Delivery>)> {
    let Delivery { storage, metrics, .. } = earlier;
    let (mut routes, mut patterns) = (Vec::new(), Vec::new());
    for plan in plans {
        let upstream = upstreams.iter().find(|upstream| upstream.name == plan.upstream);
        let upstream = upstream.context("a route has no upstream")?.clone();
        let earlier = earlier.route(&plan.name).map(Arc::as_ref);
        let tracked = (plan.tracked)
            .map(|it| Route::new(it, upstream.clone(), earlier, storage.clone(), metrics));
        routes.extend(tracked.clone());
        let metrics = metrics.for_calls(&plan.name);
        patterns.push((plan.pattern, Destination { upstream, tracked, metrics }));
    }
    let only = upstreams.first().filter(|_| upstreams.len() == 1).cloned();
    let otherwise = only.map(|upstream| Destination {
        upstream,
        tracked: None,
        metrics: metrics.for_calls(""),
    });
    let router = Router::new(patterns, otherwise, metrics.for_calls(""));
    Ok((router, earlier.successor(routes, upstreams)))
}
