//! One connection to each of an upstream's providers, and the choice among them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Dialler;
use crate::call::Failure;
use crate::framed::Outbox;
use crate::net::Socket;
use crate::units::Address;

/// How often a provider that is away is tried while others take the calls.
const REDIAL_INTERVAL: Duration = Duration::from_secs(1);

/// A connection to a provider, which many calls share.
pub trait Link: Send + Sync + 'static {
    /// What it asks for in a TLS handshake.
    const ALPN: &[&str] = &[];

    fn start(
        address: Address,
        socket: Socket,
        body_len_max: usize,
    ) -> impl Future<Output = Result<Arc<Self>, Failure>> + Send;

    /// True once it will never take another call. It is then replaced.
    fn is_closed(&self) -> bool;

    fn takes_calls(&self) -> bool {
        !self.is_closed()
    }

    fn calls_in_flight(&self) -> usize;

    fn outbox(&self) -> &Outbox;
}

pub struct Pool<L> {
    providers: Vec<Arc<Provider<L>>>,
    /// Spreads calls among providers that are equally busy.
    turn: AtomicUsize,
}

struct Provider<L> {
    address: Address,
    dialler: Arc<Dialler>,
    link: Mutex<Option<Arc<L>>>,
    redial_at: Mutex<Instant>,
    /// Held while dialling; keeps the last failure for those who waited for that try.
    dialling: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl<L: Link> Pool<L> {
    pub fn new(addresses: &[Address], dialler: &Arc<Dialler>) -> Self {
        let provider = |address: &Address| Provider {
            address: address.clone(),
            dialler: dialler.clone(),
            link: Mutex::default(),
            redial_at: Mutex::new(Instant::now()),
            dialling: tokio::sync::Mutex::default(),
        };
        Self { providers: addresses.iter().map(provider).map(Arc::new).collect(), turn: 0.into() }
    }

    /// The least busy link, which is dialled or waited for if none is ready.
    pub async fn link(&self, deadline: Instant) -> Result<Arc<L>, Failure> {
        if let Some(link) = self.least_busy() {
            return Ok(link);
        }
        match Box::pin(tokio::time::timeout_at(deadline, self.any_link())).await {
            Ok(Ok(link)) if Instant::now() < deadline => Ok(link),
            Ok(Err(failure)) => Err(failure),
            _ => Err(Failure::not_sent("no provider could take the call in time")),
        }
    }

    pub fn least_busy(&self) -> Option<Arc<L>> {
        let ready = |link: &Arc<L>| link.takes_calls() && link.outbox().has_room();
        if let [only] = &self.providers[..] {
            return only.open_link().filter(ready);
        }
        let first = self.turn.fetch_add(1, Relaxed).checked_rem(self.providers.len())?;
        let (before, after) = self.providers.split_at(first);
        let links = after.iter().chain(before).filter_map(Provider::open_link_or_redial);
        links.filter(ready).min_by_key(|link| link.calls_in_flight())
    }

    async fn any_link(&self) -> Result<Arc<L>, Failure> {
        if self.providers.is_empty() {
            return Err(Failure::not_sent("the upstream has no provider"));
        }
        let tries = self.providers.iter().map(|provider| {
            Box::pin(async {
                let link = provider.dial().await?;
                link.outbox().room().await;
                let leaving =
                    || Failure::not_sent(format!("{} is shutting down", provider.address));
                link.takes_calls().then_some(link).ok_or_else(leaving)
            })
        });
        let (first, _) = select_ok(tries).await?;
        Ok(self.least_busy().unwrap_or(first))
    }
}

impl<L: Link> Provider<L> {
    fn open_link(&self) -> Option<Arc<L>> {
        self.link.lock().clone().filter(|link| !link.is_closed())
    }

    fn open_link_or_redial(self: &Arc<Self>) -> Option<Arc<L>> {
        self.open_link().or_else(|| {
            let (now, mut redial_at) = (Instant::now(), self.redial_at.lock());
            if now >= *redial_at {
                *redial_at = now + REDIAL_INTERVAL;
                let provider = self.clone();
                tokio::spawn(async move { provider.dial().await.map(drop) });
            }
            None
        })
    }

    async fn dial(&self) -> Result<Arc<L>, Failure> {
        let asked_at = Instant::now();
        let mut last_failure = self.dialling.lock().await;
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(at, _)| *at > asked_at) {
            return Err(failure.clone());
        }
        let start = async {
            let socket = self.dialler.connect(&self.address, L::ALPN).await?;
            L::start(self.address.clone(), socket, self.dialler.body_len_max).await
        };
        let link = start.await.inspect_err(|failure| {
            if last_failure.replace((Instant::now(), failure.clone())).is_none() {
                tracing::warn!("{failure}");
            }
        })?;
        tracing::info!("connected to {}", self.address);
        *last_failure = None;
        *self.link.lock() = Some(link.clone());
        Ok(link)
    }
}
