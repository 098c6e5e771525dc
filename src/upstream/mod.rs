//! Connections to B.

mod breaker;
mod call_rewrite;
mod carried_link;
mod dial;
mod directory;
mod dubbo_link;
mod finding;
mod health;
mod http_call;
mod http_link;
mod json_to_dubbo;
mod monitor;
mod outage;
mod pacer;
mod pool;
mod provider_set;
#[cfg(test)]
mod tests;
mod throttle;

use std::sync::{Arc, OnceLock};

use backorder_codec::{Fault, Reply, Request, dubbo};
pub use carried_link::Carrier;
pub use dial::Dialer;
pub use dubbo_link::{DubboLink, OnReply};
pub use http_link::{Exchange, HttpLink, InFlight};
pub use json_to_dubbo::JsonToDubbo;
pub use outage::SharedBreaker;
pub use pacer::Pacer;
pub use pool::Pool;
use schemars::JsonSchema;
use serde::Deserialize;
pub use throttle::{RateShare, Throttle};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::carried_link::CarriedLink;
use self::monitor::HealthMonitor;
use crate::call::{Answer, Failure, FailureKind, Order, Outcome, SendTicket};
use crate::discovery::{Catalog, Offer, RegistrySettings};
use crate::net::ClientTlsSettings;
use crate::units::{Address, Period, Rate};

/// One system B.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpstreamSettings {
    /// Its providers. Each call goes to the one with the fewest calls in flight.
    #[serde(default)]
    pub addresses: Vec<Address>,
    /// In place of `addresses`: a name and port, whose every address is a provider.
    pub dns: Option<Address>,
    /// In place of `addresses`: where the providers register.
    pub registry: Option<Box<RegistrySettings>>,
    /// How long a reply is waited for.
    #[serde(default = "UpstreamSettings::default_timeout")]
    pub timeout: Period,
    /// The most tracked items that B is sent, live and resent together.
    pub rate: Option<Rate>,
    /// Speaks TLS to the providers. `{}` trusts the system's authorities.
    pub tls: Option<ClientTlsSettings>,
}

impl UpstreamSettings {
    /// One provider, and the defaults.
    pub fn at(address: Address) -> Self {
        Self {
            addresses: vec![address],
            dns: None,
            registry: None,
            timeout: Self::default_timeout(),
            rate: None,
            tls: None,
        }
    }

    /// What the proxy registers for this upstream, if anything.
    pub fn offer(&self, listen: &Address) -> Result<Option<Offer>, &'static str> {
        self.registry.as_ref().map_or(Ok(None), |it| Offer::new(it, listen))
    }

    fn default_timeout() -> Period {
        Period(30_000)
    }
}

/// Where one whole call should not go, and where it went.
#[derive(Default)]
pub struct Dispatch {
    /// A provider that is taken only if no other is ready and as healthy.
    avoid: Option<Address>,
    spares_failing_service: bool,
    is_trial: bool,
    provider: Option<Arc<HealthMonitor>>,
    /// What was sent in place of a call in another protocol.
    converted: Option<Request>,
}

impl Dispatch {
    pub fn avoiding(avoid: Option<Address>) -> Self {
        Self { avoid, ..Self::default() }
    }

    /// For a resend, which would otherwise use up its attempts on one of many services that fails,
    /// since the breaker stays closed for the others.
    pub fn spare_failing_service(&mut self) {
        self.spares_failing_service = true;
    }

    /// Whether the resend tried a service that has no healthy provider, and found it failing still.
    pub fn was_probe(&self, outcome: &Outcome) -> bool {
        self.is_trial && matches!(outcome, Outcome::Unknown(Fault::Provider, _))
    }

    /// The address of the provider that was tried.
    pub fn provider(&self) -> Option<Arc<str>> {
        self.provider.as_ref().map(|provider| provider.address.shared_text())
    }

    /// The provider that was tried, or else the one that is still to be avoided.
    pub fn last_tried(self) -> Option<Address> {
        self.provider.map(|provider| provider.address.clone()).or(self.avoid)
    }
}

pub struct Upstream {
    pub name: String,
    pub timeout: Period,
    pub breaker: SharedBreaker,
    pub throttle: Option<Throttle>,
    pub dialer: Arc<Dialer>,
    dubbo: Arc<Pool<DubboLink>>,
    pub relayed_http: Pool<HttpLink>,
    /// Apart from the relayed calls, whose stalled streams could use up a connection's window.
    tracked_http: Pool<HttpLink>,
    /// Takes the tracked calls if the dialler has a [`Carrier`].
    carried: Option<Pool<CarriedLink>>,
    settings: UpstreamSettings,
    /// What discovery last found.
    catalog: watch::Sender<Arc<Catalog>>,
    /// The task that follows discovery, which ends when this is dropped.
    following: OnceLock<JoinSet<()>>,
}

impl Upstream {
    /// For settings with no `tls`.
    pub fn new(name: &str, settings: &UpstreamSettings, message_bytes_max: usize) -> Self {
        Self::with_dialer(name, settings, Dialer::new(message_bytes_max, None))
    }

    /// Connects when the first call comes.
    pub fn with_dialer(name: &str, settings: &UpstreamSettings, dialer: Arc<Dialer>) -> Self {
        let registry = settings.registry.as_deref().cloned().map(Arc::new);
        Self {
            name: name.to_owned(),
            timeout: settings.timeout,
            breaker: SharedBreaker::default(),
            throttle: settings.rate.map(Throttle::new),
            dubbo: Arc::new(Pool::new(settings, &dialer)),
            relayed_http: Pool::new(settings, &dialer),
            tracked_http: Pool::new(settings, &dialer),
            carried: dialer.carrier.is_some().then(|| Pool::new(settings, &dialer)),
            dialer,
            settings: settings.clone(),
            catalog: watch::Sender::new(Arc::new(Catalog { registry, ..Catalog::default() })),
            following: OnceLock::new(),
        }
    }

    pub fn rate(&self) -> Option<Rate> {
        self.settings.rate
    }

    /// Sends a whole call and waits for its whole reply. Nothing is sent after `deadline`.
    pub async fn send(&self, request: &Request, deadline: Instant) -> Answer {
        let mut dispatch = Dispatch::default();
        let answer = self.send_with(&mut dispatch, request, SendTicket::default(), deadline).await;
        if let Some(provider) = dispatch.provider {
            provider.on_signal((&Outcome::of(request, &answer)).into());
        }
        answer
    }

    /// Passes a dubbo:// call on, after the earlier ones of its `order`. It never waits.
    pub fn relay_dubbo(
        &self,
        call: &dubbo::Request,
        two_way: bool,
        deadline: Instant,
        order: &Order,
        done: OnReply,
    ) {
        self.dubbo.relay(call, two_way, deadline, order, &self.name, done);
    }

    /// Sends a tracked call, whose outcome must then go to [`observe`](Self::observe).
    pub async fn send_with(
        &self,
        dispatch: &mut Dispatch,
        request: &Request,
        ticket: SendTicket,
        deadline: Instant,
    ) -> Answer {
        if let Some(carried) = &self.carried {
            return Box::pin(carried.call(request, deadline, dispatch, ticket)).await;
        }
        dispatch.is_trial = dispatch.spares_failing_service && self.is_service_failing(request);
        if dispatch.is_trial && self.is_service_left_out(request) {
            return Err(Failure::not_sent("every provider of the call's service is failing"));
        }
        match request {
            Request::Dubbo(call) => {
                self.dubbo.call(call, deadline, dispatch, ticket).await.map(Reply::Dubbo)
            }
            Request::Http(call) => {
                // Boxed, so that a dubbo:// call's task need not have room for it.
                let call = Box::pin(self.tracked_http.call(call, deadline, dispatch, ticket));
                call.await.map(Reply::Http)
            }
        }
    }
}

fn timed_out(address: &Address) -> Failure {
    let why = format!("{address} did not reply within the upstream's timeout");
    Failure::new(FailureKind::TimedOut, why)
}
