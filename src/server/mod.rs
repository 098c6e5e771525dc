//! The life of a proxy: start, reload and drain.

mod drain;
mod generation;
mod ports;
mod registering;
mod reload;
mod run;
mod tapped;
mod wiring;

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task::JoinSet;

pub use self::generation::Generation;
use self::ports::Ports;
use self::registering::registrants;
pub use self::run::{run, stop_signal};
pub use self::tapped::TappedRelay;
use self::wiring::{connect_routes, traffic_of, upstreams_of};
use crate::admin::Admin;
use crate::config::{Config, Settings, open_store_to_serve, read_or_make_token};
use crate::discovery::Registrations;
use crate::metrics::Metrics;
use crate::proxy::Proxy;
use crate::store::Storage;
use crate::supervisor::{self, supervise};
use crate::telemetry::Exporter;
use crate::units::Secret;

pub struct Server {
    pub address: SocketAddr,
    pub admin_address: SocketAddr,
    pub token: Secret,
    /// The settings in force.
    settings: Settings,
    port_stays_open: bool,
    proxy: Arc<Proxy>,
    admin: Arc<Admin>,
    generation: Arc<Generation>,
    registrations: Registrations,
    storage: Arc<Storage>,
    listeners: JoinSet<()>,
    tasks: JoinSet<()>,
    traces: Option<Exporter>,
}

impl Server {
    /// The ports are bound first, so that consumers can connect while the store opens. From
    /// now on the death of a long-lived task ends the process.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let Config { settings, routes, targets, security } = config;
        supervisor::enable();
        let traces = settings.traces.as_ref().map(Exporter::start).transpose()?;
        let ports = Ports::open(&settings).await?;
        let address = ports.calls.local_addr()?;
        let admin_address = ports.admin.local_addr()?;
        let offers = settings.offers(&address.into()).map_err(anyhow::Error::msg)?;
        let token = read_or_make_token(&settings)?;
        let metrics = Arc::new(Metrics::default());
        let traffic = traffic_of(&settings, &metrics)?;
        let tokens = settings.admin.all_tokens(&token);
        let admin = Admin::new(tokens, security.admin, metrics.clone(), traffic.clone());
        let mut listeners = JoinSet::new();
        listeners.spawn(supervise("admin listener", admin.clone().serve(ports.admin)));

        let storage = Storage::new(
            open_store_to_serve(&settings).await?,
            metrics.store_commit_seconds.clone(),
        );
        let nothing_yet = Generation::empty(storage.clone(), metrics.clone());
        let upstreams = upstreams_of(&settings, &security.upstreams, |_| None);
        // A registry that is away must not keep calls from being recorded.
        join_all(upstreams.iter().map(|upstream| upstream.find_providers(address))).await;
        let (router, generation) = connect_routes(routes, upstreams, &nothing_yet)?;
        generation.prepare().await?;
        let mut tasks = JoinSet::new();
        generation.start_tasks(settings.store.value.history(), targets, &mut tasks);
        crate::call::memory::set_limit(settings.buffered_bytes_max());
        let bytes_max = settings.message_bytes_max();
        let connections = metrics.connections.clone();
        let proxy = Arc::new(Proxy::new(router, security.calls, bytes_max, connections, traffic));
        listeners.spawn(supervise("listener", proxy.clone().serve(ports.calls)));
        admin.operations.store(Some(generation.operations.clone()));
        let registrants = registrants(&offers, &generation.upstreams, &storage);
        Ok(Self {
            address,
            admin_address,
            token,
            settings,
            port_stays_open: ports.stays_open,
            proxy,
            admin,
            generation,
            registrations: Registrations::start(registrants),
            storage,
            listeners,
            tasks,
            traces,
        })
    }
}
