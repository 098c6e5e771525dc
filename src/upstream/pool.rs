//! One connection to each of an upstream's providers, and the choice among them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use backorder_codec::Target;
use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::call_rewrite::CallRewrite;
use super::directory::Directory;
use super::health::Signal;
use super::monitor::HealthMonitor;
use super::provider_set::Member;
use super::{Dialer, UpstreamSettings};
use crate::call::{Failure, SendTicket};
use crate::discovery::{Catalog, Protocol, Tag};
use crate::framed::Outbox;
use crate::net::Socket;
use crate::units::Address;

/// The least time between two tries to connect to a provider while others take the calls.
const REDIAL_INTERVAL: Duration = Duration::from_secs(1);

/// A connection to a provider, which many calls share.
pub trait Link: Send + Sync + 'static {
    /// The protocols that the link asks for in a TLS handshake.
    const ALPN: &[&str] = &[];

    fn dial(
        health: Arc<HealthMonitor>,
        dialer: &Dialer,
    ) -> impl Future<Output = Result<Arc<Self>, Failure>> + Send {
        async {
            let socket = dialer.connect(&health.address, Self::ALPN).await?;
            Self::start(health, socket, dialer.body_len_max).await
        }
    }

    fn start(
        health: Arc<HealthMonitor>,
        socket: Socket,
        body_len_max: usize,
    ) -> impl Future<Output = Result<Arc<Self>, Failure>> + Send;

    /// True once the link will never take another call. The pool then replaces it.
    fn is_closed(&self) -> bool;

    fn takes_calls(&self) -> bool {
        !self.is_closed()
    }

    fn is_ready(&self) -> bool {
        self.takes_calls() && self.outbox().has_room()
    }

    fn health(&self) -> &Arc<HealthMonitor>;

    fn calls_in_flight(&self) -> usize;

    fn outbox(&self) -> &Outbox;
}

pub struct Pool<L> {
    providers: Vec<Arc<Provider<L>>>,
    /// Takes the place of `providers` where they are discovered.
    discovered: ArcSwapOption<Directory<L>>,
    /// Whether each call must be read for its service.
    pub(super) has_many_services: bool,
    dialer: Arc<Dialer>,
    /// Spreads calls among providers that are equally busy.
    turn: AtomicUsize,
}

pub(super) struct Provider<L> {
    pub health: Arc<HealthMonitor>,
    dialer: Arc<Dialer>,
    link: Mutex<Option<Arc<L>>>,
    redial_at: Mutex<Instant>,
    /// Held while dialling; keeps the last failure for those who waited for that try.
    dial_lock: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

/// What a call asks of its provider.
pub(super) struct Constraints<'a> {
    /// None unless the upstream has many services and the call can be read.
    pub target: Option<Target<'a>>,
    pub tag: Option<Tag>,
    /// A provider that is taken only if no other is ready and as healthy.
    pub avoid: Option<Address>,
    pub deadline: Instant,
}

impl Constraints<'_> {
    /// The lowest is preferred: whether the provider is left out, then whether it is avoided.
    pub fn rank(&self, health: &HealthMonitor) -> (bool, bool) {
        (!health.takes_calls(), self.avoid.as_ref() == Some(&health.address))
    }
}

pub(super) struct Chosen<L> {
    pub link: Arc<L>,
    /// Stands in for the link's health where the provider was discovered.
    pub service_health: Option<Arc<HealthMonitor>>,
    pub rewrite: Option<Arc<CallRewrite>>,
}

impl<L: Link> Chosen<L> {
    /// What is to be told how the call ends.
    pub fn health(&self) -> &Arc<HealthMonitor> {
        self.service_health.as_ref().unwrap_or(self.link.health())
    }
}

impl<L: Link> Pool<L> {
    pub fn new(settings: &UpstreamSettings, dialer: &Arc<Dialer>) -> Self {
        Self {
            providers: settings.addresses.iter().map(|at| Provider::new(at, dialer)).collect(),
            discovered: ArcSwapOption::empty(),
            has_many_services: settings.registry.as_ref().is_some_and(|it| !it.has_one_service()),
            dialer: dialer.clone(),
            turn: 0.into(),
        }
    }

    /// Changes to the providers that discovery found, or to none for the reason given.
    pub(super) fn take(&self, found: Result<Arc<Catalog>, String>, protocol: Protocol) {
        let last = self.discovered.load_full();
        let new_provider = |address: &Address| Provider::new(address, &self.dialer);
        let next = Directory::new(found, protocol, last.as_deref(), new_provider);
        self.discovered.store(Some(Arc::new(next)));
    }

    /// Reads no more of a call than can matter: a dubbo:// call's attachments are expensive.
    pub(super) fn constraints<'a>(
        &self,
        deadline: Instant,
        target: impl FnOnce() -> Option<Target<'a>>,
        may_force_tag: impl FnOnce() -> bool,
        attachment: impl Fn(&str) -> Option<String>,
    ) -> Constraints<'a> {
        if !self.providers.is_empty() {
            return Constraints { target: None, tag: None, avoid: None, deadline };
        }
        let mut target = self.has_many_services.then(target).flatten();
        let discovered = self.discovered.load();
        if let Some((target, discovered)) = target.as_mut().zip(discovered.as_ref()) {
            discovered.fill_in_version(target, &attachment);
        }
        let has_tags =
            discovered.as_ref().and_then(|it| it.providers_for(target.as_ref())?.has_tags);
        let matters = has_tags.is_some_and(|has_tags| has_tags || may_force_tag());
        let name = matters.then(|| attachment(Tag::NAME)).flatten().filter(|it| !it.is_empty());
        let is_forced = || attachment(Tag::FORCE).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let tag = name.map(|name| Tag { name, forced: is_forced() });
        Constraints { target, tag, avoid: None, deadline }
    }

    /// Whether any provider that the call can go to is healthy.
    pub(super) fn has_healthy_provider(&self, constraints: &Constraints) -> bool {
        match &*self.discovered.load() {
            Some(discovered) => (discovered.providers_for(constraints.target.as_ref()))
                .is_some_and(|providers| providers.has_healthy_provider(constraints.tag.as_ref())),
            None => self.providers.iter().any(|provider| provider.is_healthy()),
        }
    }

    /// Whether the call has providers, and each is waiting for its next trial.
    pub(super) fn are_all_left_out(&self, constraints: &Constraints) -> bool {
        let discovered = self.discovered.load();
        let found =
            discovered.as_ref().and_then(|it| it.providers_for(constraints.target.as_ref()));
        let fit = found.iter().flat_map(|found| found.fit_for(constraints.tag.as_ref()));
        fit.map(|member| member.health.takes_calls()).max() == Some(false)
    }

    /// Whether one of many services has a provider that is healthy.
    pub(super) fn has_healthy_service(&self) -> bool {
        self.discovered.load().as_ref().is_some_and(|it| it.has_healthy_service())
    }

    /// A link for a call that may leave now. Drop `ticket` once the call is queued on it.
    pub(super) async fn link_in_turn(
        &self,
        constraints: &Constraints<'_>,
        ticket: &SendTicket,
    ) -> Result<Chosen<L>, Failure> {
        // The link comes first, so that the calls which wait share one try to dial it.
        let chosen = self.link(constraints).await?;
        if ticket.is_first() {
            return Ok(chosen);
        }
        Box::pin(ticket.wait(constraints.deadline)).await?;
        if chosen.link.takes_calls() { Ok(chosen) } else { self.link(constraints).await }
    }

    /// The least busy link, which is dialled or waited for if none is ready.
    async fn link(&self, constraints: &Constraints<'_>) -> Result<Chosen<L>, Failure> {
        if let Some(chosen) = self.least_busy(constraints) {
            return Ok(chosen);
        }
        match Box::pin(tokio::time::timeout_at(constraints.deadline, self.any_link(constraints)))
            .await
        {
            Ok(Ok(chosen)) if Instant::now() < constraints.deadline => Ok(chosen),
            Ok(Err(failure)) => Err(failure),
            _ => Err(Failure::not_sent("no provider could take the call in time")),
        }
    }

    /// The least busy link that is ready. The call must then be sent on it, since it may be its
    /// provider's trial.
    pub(super) fn least_busy(&self, constraints: &Constraints) -> Option<Chosen<L>> {
        self.choose(constraints).inspect(|chosen| chosen.health().on_call(constraints.deadline))
    }

    fn choose(&self, constraints: &Constraints) -> Option<Chosen<L>> {
        let ready = |link: &Arc<L>| link.is_ready();
        let plain = |link| Chosen { link, service_health: None, rewrite: None };
        if let [only] = &self.providers[..] {
            return only.open_link().filter(ready).map(plain);
        }
        if self.providers.is_empty() {
            let discovered = self.discovered.load();
            return discovered
                .as_ref()?
                .providers_for(constraints.target.as_ref())?
                .choose(constraints);
        }
        let first = self.turn.fetch_add(1, Relaxed).checked_rem(self.providers.len())?;
        let (before, after) = self.providers.split_at(first);
        let links = after.iter().chain(before).filter_map(Provider::open_link_or_redial);
        let rank = |link: &Arc<L>| (constraints.rank(link.health()), link.calls_in_flight());
        links.filter(ready).min_by_key(rank).map(plain)
    }

    async fn any_link(&self, constraints: &Constraints<'_>) -> Result<Chosen<L>, Failure> {
        let discovered = self.discovered.load_full();
        let mut tries = Vec::new();
        for provider in &self.providers {
            tries.push(Box::pin(provider.ready_link(None)));
        }
        let found =
            discovered.as_ref().and_then(|it| it.providers_for(constraints.target.as_ref()));
        let members = found.iter().flat_map(|found| found.fit_for(constraints.tag.as_ref()));
        for member in members.collect::<Vec<_>>() {
            tries.push(Box::pin(member.provider.ready_link(Some(member))));
        }
        if tries.is_empty() {
            let why = discovered.as_ref().map(|discovered| discovered.why_none(constraints));
            return Err(why.unwrap_or_else(|| Failure::not_sent("the upstream has no provider")));
        }
        let (first, _) = select_ok(tries).await?;
        Ok(self.least_busy(constraints).unwrap_or(first))
    }
}

impl<L: Link> Provider<L> {
    fn new(address: &Address, dialer: &Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self {
            health: HealthMonitor::new(address),
            dialer: dialer.clone(),
            link: Mutex::default(),
            redial_at: Mutex::new(Instant::now()),
            dial_lock: tokio::sync::Mutex::default(),
        })
    }

    async fn ready_link(&self, member: Option<&Member<L>>) -> Result<Chosen<L>, Failure> {
        let link = self.dial().await?;
        link.outbox().room().await;
        let leaving = || Failure::not_sent(format!("{} is shutting down", self.health.address));
        let service_health = member.map(|member| member.health.clone());
        let rewrite = member.and_then(|member| member.rewrite.clone());
        link.takes_calls().then_some(Chosen { link, service_health, rewrite }).ok_or_else(leaving)
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.health.is_healthy() && self.open_link().is_none_or(|link| link.takes_calls())
    }

    pub(super) fn is_ready(&self) -> bool {
        self.open_link().is_some_and(|link| link.is_ready())
    }

    fn open_link(&self) -> Option<Arc<L>> {
        self.link.lock().clone().filter(|link| !link.is_closed())
    }

    pub(super) fn open_link_or_redial(self: &Arc<Self>) -> Option<Arc<L>> {
        self.open_link().or_else(|| {
            let now = Instant::now();
            let mut redial_at = self.redial_at.lock();
            if now >= *redial_at && self.health.takes_calls() {
                *redial_at = now + REDIAL_INTERVAL;
                let provider = self.clone();
                tokio::spawn(async move { provider.dial().await.map(drop) });
            }
            None
        })
    }

    async fn dial(&self) -> Result<Arc<L>, Failure> {
        let asked_at = Instant::now();
        let mut last_failure = self.dial_lock.lock().await;
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(at, _)| *at > asked_at) {
            return Err(failure.clone());
        }
        let link = L::dial(self.health.clone(), &self.dialer).await.inspect_err(|failure| {
            let is_first_failure = last_failure.is_none();
            *last_failure = Some((Instant::now(), failure.clone()));
            if is_first_failure {
                tracing::warn!("{failure}");
            }
            self.health.on_signal(Signal::Unreachable);
        })?;
        tracing::info!("connected to {}", self.health.address);
        *last_failure = None;
        *self.link.lock() = Some(link.clone());
        Ok(link)
    }
}
