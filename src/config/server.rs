//! Wires the settings into a running proxy.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use super::{Config, RoutePlan, Settings};
use crate::admin::Admin;
use crate::delivery::{Delivery, Route, Storage};
use crate::metrics::Metrics;
use crate::proxy::{Destination, Proxy, Router};
use crate::units::{Address, Secret};
use crate::upstream::Upstream;

const ACCEPT_QUEUE: u32 = 4096;
/// Within the 30 s that Kubernetes gives a pod.
const STOP_TIME_MAX: Duration = Duration::from_secs(10);

pub struct Server {
    pub address: SocketAddr,
    pub admin_address: SocketAddr,
    pub token: Secret,
    delivery: Arc<Delivery>,
    listeners: JoinSet<()>,
    chores: JoinSet<()>,
}

impl Server {
    /// The ports are bound first, so that consumers can connect while the store opens.
    pub async fn start(Config { settings, routes, targets }: Config) -> anyhow::Result<Self> {
        let (listener, admin_listener) =
            (bind(&settings.listen).await?, bind(&settings.admin.listen).await?);
        let (address, admin_address) = (listener.local_addr()?, admin_listener.local_addr()?);
        let token = settings.read_or_make_token()?;
        let tokens = settings.admin.all_tokens(&token);
        let metrics = Arc::new(Metrics::default());
        let admin = Arc::new(Admin { tokens, metrics: metrics.clone(), delivery: OnceLock::new() });
        let mut listeners = JoinSet::new();
        listeners.spawn(admin.clone().serve(admin_listener));

        let storage =
            Storage::new(settings.open_store().await?, metrics.store_commit_seconds.clone());
        let (router, delivery) = connect_routes(&settings, routes, storage, &metrics)?;
        let chores = delivery.start(settings.store.value.history(), targets).await?;
        let (message_bytes_max, connections) =
            (settings.message_bytes_max(), metrics.connections.clone());
        listeners.spawn(
            Arc::new(Proxy { router, message_bytes_max, connections, tap: None }).serve(listener),
        );
        _ = admin.delivery.set(delivery.clone());
        Ok(Self { address, admin_address, token, delivery, listeners, chores })
    }

    /// Takes no more connections, and gives the sends under way time to end.
    pub async fn stop(mut self) {
        self.listeners.shutdown().await;
        self.chores.shutdown().await;
        self.delivery.finish_sends(STOP_TIME_MAX).await;
    }
}

pub(super) async fn bind(address: &Address) -> anyhow::Result<TcpListener> {
    let bind = async {
        let local = tokio::net::lookup_host(address.as_str()).await?.next();
        let local = local.context("the name has no address")?;
        let socket = if local.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(local)?;
        anyhow::Ok(socket.listen(ACCEPT_QUEUE)?)
    };
    bind.await.with_context(|| format!("cannot listen on {address}"))
}

fn connect_routes(
    settings: &Settings,
    plans: Vec<RoutePlan>,
    storage: Arc<Storage>,
    metrics: &Arc<Metrics>,
) -> anyhow::Result<(Router, Arc<Delivery>)> {
    let upstreams = settings.upstreams.iter().map(|(name, upstream)| {
        (name, Arc::new(Upstream::new(name, &upstream.value, settings.message_bytes_max())))
    });
    let upstreams: BTreeMap<_, _> = upstreams.collect();
    let (mut routes, mut patterns) = (Vec::new(), Vec::new());
    for plan in plans {
        let upstream = upstreams.get(&plan.upstream).context("a route has no upstream")?.clone();
        let tracked =
            plan.tracked.map(|it| Route::new(it, upstream.clone(), storage.clone(), metrics));
        routes.extend(tracked.clone());
        let metrics = metrics.for_calls(&plan.name);
        patterns.push((plan.pattern, Destination { upstream, tracked, metrics }));
    }
    let upstreams: Vec<_> = upstreams.into_values().collect();
    let only = upstreams.first().filter(|_| upstreams.len() == 1).cloned();
    let otherwise = only.map(|upstream| Destination {
        upstream,
        tracked: None,
        metrics: metrics.for_calls(""),
    });
    let router = Router::new(patterns, otherwise, metrics.for_calls(""));
    Ok((router, Delivery::new(storage, routes, upstreams, metrics.clone())))
}
