//! A proxy that only relays, and copies the calls to a listener.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::drain::REGISTRY_NOTICE;
use super::ports;
use super::wiring::upstreams_of;
use crate::config::Config;
use crate::discovery::{Memory, Registrant, Registrations};
use crate::metrics::Metrics;
use crate::proxy::{Destination, Proxy, Router, Tap, TappedCall};
use crate::supervisor::{self, supervise};
use crate::traffic::{Handling, Traffic};

/// A relay with a tap. It has no store and no admin port.
pub struct TappedRelay {
    pub address: SocketAddr,
    pub tap: Arc<Tap>,
    registrations: Registrations,
    _serving: JoinSet<()>,
}

impl TappedRelay {
    /// Every call goes to the first upstream, whatever the routes are.
    pub async fn start(
        config: Config,
    ) -> anyhow::Result<(Self, mpsc::UnboundedReceiver<TappedCall>)> {
        let Config { settings, security, .. } = config;
        supervisor::enable();
        let listener = ports::bind(&settings.listen).await?;
        let address = listener.local_addr()?;
        let offers = settings.offers(&address.into()).map_err(anyhow::Error::msg)?;
        let upstreams = upstreams_of(&settings, &security.upstreams, |_| None);
        let upstream = upstreams.first().context("there is no upstream")?.clone();
        // A registry that is away is logged, and tried until it is back.
        _ = upstream.find_providers(address).await;
        let catalog = upstream.catalog();
        let metrics = Metrics::default();
        let message_bytes_max = settings.message_bytes_max();
        crate::call::memory::set_limit(settings.buffered_bytes_max());
        let calls = metrics.for_calls("");
        let handling = Handling::Relayed(None);
        let only = Destination {
            upstream,
            tracked: None,
            conversion: None,
            metrics: calls.clone(),
            handling,
        };
        let (tap, tapped_calls) = Tap::new(message_bytes_max);
        let router = Router::new(Vec::new(), Some(only), calls);
        let traffic = Traffic::new(None);
        let mut proxy =
            Proxy::new(router, security.calls, message_bytes_max, metrics.connections, traffic);
        proxy.tap = Some(tap.clone());
        let mut serving = JoinSet::new();
        serving.spawn(supervise("listener", Arc::new(proxy).serve(listener)));
        let registrant =
            |offer| Registrant { offer, catalog: catalog.clone(), memory: Arc::new(NoMemory) };
        let registrations = Registrations::start(offers.into_iter().map(registrant).collect());
        Ok((Self { address, tap, registrations, _serving: serving }, tapped_calls))
    }

    /// Calls are still relayed, until consumers have heard of it and after.
    pub async fn leave_registry(&mut self) {
        if self.registrations.leave().await {
            tokio::time::sleep(REGISTRY_NOTICE).await;
        }
    }
}

/// With no store, only the services that B provides now are registered.
struct NoMemory;

#[async_trait]
impl Memory for NoMemory {
    async fn load(&self) -> anyhow::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    async fn save(&self, _: Vec<u8>) -> anyhow::Result<()> {
        Ok(())
    }
}
