//! The dubbo:// connections to one upstream's providers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use backorder_codec::dubbo;
use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::dubbo_link::{Link, OnReply};
use crate::call::Failure;
use crate::units::Address;

/// How often a provider that is away is tried while others take the calls.
const REDIAL_INTERVAL: Duration = Duration::from_secs(1);

pub struct DubboPool {
    providers: Vec<Arc<Provider>>,
    /// Spreads calls among providers that are equally busy.
    turn: AtomicUsize,
}

struct Provider {
    address: Address,
    body_len_max: usize,
    link: Mutex<Option<Arc<Link>>>,
    redial_at: Mutex<Instant>,
    /// Held while dialling; keeps the last failure for those who waited for that try.
    dialling: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl DubboPool {
    pub fn new(addresses: &[Address], body_len_max: usize) -> Self {
        let provider = |address: &Address| Provider {
            address: address.clone(),
            body_len_max,
            link: Mutex::default(),
            redial_at: Mutex::new(Instant::now()),
            dialling: tokio::sync::Mutex::default(),
        };
        Self { providers: addresses.iter().map(provider).map(Arc::new).collect(), turn: 0.into() }
    }

    /// Never waits: where no connection is ready, a task of its own does.
    pub fn send(
        self: &Arc<Self>,
        call: &dubbo::Request,
        two_way: bool,
        deadline: Instant,
        done: OnReply,
    ) {
        if let Some(link) = self.least_busy() {
            return link.send(call, two_way, deadline, done);
        }
        let (pool, call) = (self.clone(), call.clone());
        tokio::spawn(async move {
            match tokio::time::timeout_at(deadline, pool.any_link()).await {
                Ok(Ok(link)) if Instant::now() < deadline => {
                    link.send(&call, two_way, deadline, done);
                }
                Ok(Err(failure)) => done(Err(failure)),
                _ => done(Err(Failure::not_sent("no provider could take the call in time"))),
            }
        });
    }

    fn least_busy(&self) -> Option<Arc<Link>> {
        let ready = |link: &Arc<Link>| link.takes_calls() && link.outbox.has_room();
        if let [only] = &self.providers[..] {
            return only.open_link().filter(ready);
        }
        let first = self.turn.fetch_add(1, Relaxed).checked_rem(self.providers.len())?;
        let (before, after) = self.providers.split_at(first);
        let links = after.iter().chain(before).filter_map(Provider::open_link_or_redial);
        links.filter(ready).min_by_key(|link| link.calls_in_flight())
    }

    async fn any_link(&self) -> Result<Arc<Link>, Failure> {
        if self.providers.is_empty() {
            return Err(Failure::not_sent("the upstream has no provider"));
        }
        let tries = self.providers.iter().map(|provider| {
            Box::pin(async {
                let link = provider.dial().await?;
                link.outbox.room().await;
                let leaving =
                    || Failure::not_sent(format!("{} is shutting down", provider.address));
                link.takes_calls().then_some(link).ok_or_else(leaving)
            })
        });
        let (first, _) = select_ok(tries).await?;
        Ok(self.least_busy().unwrap_or(first))
    }
}

impl Provider {
    fn open_link(&self) -> Option<Arc<Link>> {
        self.link.lock().clone().filter(|link| !link.is_closed())
    }

    fn open_link_or_redial(self: &Arc<Self>) -> Option<Arc<Link>> {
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

    async fn dial(&self) -> Result<Arc<Link>, Failure> {
        let asked_at = Instant::now();
        let mut last_failure = self.dialling.lock().await;
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(at, _)| *at > asked_at) {
            return Err(failure.clone());
        }
        let socket = super::connect(&self.address).await.inspect_err(|failure| {
            if last_failure.replace((Instant::now(), failure.clone())).is_none() {
                tracing::warn!("{failure}");
            }
        })?;
        tracing::info!("connected to {}", self.address);
        *last_failure = None;
        let link = Link::start(self.address.clone(), socket, self.body_len_max);
        *self.link.lock() = Some(link.clone());
        Ok(link)
    }
}
