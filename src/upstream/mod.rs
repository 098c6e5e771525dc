//! Connections to B.

mod breaker;
mod dial;
mod dubbo_link;
mod http_call;
mod http_link;
mod pacer;
mod pool;
mod throttle;

use std::sync::Arc;

use backorder_codec::{Reply, Request};
pub use breaker::Breaker;
pub use dial::Dialler;
pub use dubbo_link::DubboLink;
pub use http_link::{Exchange, HttpLink, InFlight};
pub use pacer::Pacer;
pub use pool::Pool;
use schemars::JsonSchema;
use serde::Deserialize;
pub use throttle::Throttle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::call::{Answer, Failure, FailureKind};
use crate::net::ClientTlsSettings;
use crate::units::{Address, Period, Rate};

/// One system B.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpstreamSettings {
    /// Its providers. Each call goes to the one with the fewest calls in flight.
    pub addresses: Vec<Address>,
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
        Self { addresses: vec![address], timeout: Self::default_timeout(), rate: None, tls: None }
    }

    fn default_timeout() -> Period {
        Period(30_000)
    }
}

pub struct Upstream {
    pub name: String,
    pub timeout: Period,
    pub breaker: Breaker,
    pub throttle: Option<Throttle>,
    pub dialler: Arc<Dialler>,
    pub dubbo: Arc<Pool<DubboLink>>,
    pub relayed_http: Pool<HttpLink>,
    /// Apart from the relayed calls, whose stalled streams could use up a connection's window.
    tracked_http: Pool<HttpLink>,
}

impl Upstream {
    /// For settings with no `tls`.
    pub fn new(name: &str, settings: &UpstreamSettings, message_bytes_max: usize) -> Self {
        Self::dialled(name, settings, Dialler::new(message_bytes_max, None))
    }

    /// Connects when the first call comes.
    pub fn dialled(name: &str, settings: &UpstreamSettings, dialler: Arc<Dialler>) -> Self {
        Self {
            name: name.to_owned(),
            timeout: settings.timeout,
            breaker: Breaker::default(),
            throttle: settings.rate.map(Throttle::new),
            dubbo: Arc::new(Pool::new(&settings.addresses, &dialler)),
            relayed_http: Pool::new(&settings.addresses, &dialler),
            tracked_http: Pool::new(&settings.addresses, &dialler),
            dialler,
        }
    }

    /// Sends a whole call and waits for its whole reply. Nothing is sent after `deadline`.
    pub async fn send(&self, request: &Request, deadline: Instant) -> Answer {
        match request {
            Request::Dubbo(request) => {
                let (done, answer) = oneshot::channel();
                self.dubbo.send(request, true, deadline, Box::new(|reply| _ = done.send(reply)));
                let stopped = || Failure::new(FailureKind::Lost, "the proxy is stopping");
                answer
                    .await
                    .map_err(|_| stopped())?
                    .transpose()
                    .ok_or_else(stopped)?
                    .map(Reply::Dubbo)
            }
            Request::Http(request) => {
                self.tracked_http.call(request, deadline).await.map(Reply::Http)
            }
        }
    }
}

fn timed_out(address: &Address) -> Failure {
    let why = format!("{address} did not reply within the upstream's timeout");
    Failure::new(FailureKind::TimedOut, why)
}
