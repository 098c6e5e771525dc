//! One provider's [`Health`], shared by its connections and the calls on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use backorder_codec::{Fault, ReplyClass};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::health::{Health, Signal};
use crate::call::Outcome;
use crate::units::Address;

pub struct HealthMonitor {
    pub address: Address,
    /// Set if this is the health of one of many services at the address.
    part: Option<Part>,
    health: Mutex<Health>,
    /// A copy of [`Health::is_faultless`], so that calls to such a provider take no lock and read no
    /// clock.
    is_faultless: AtomicBool,
}

struct Part {
    service: String,
    /// The health of the address, by the calls of all its services.
    whole: Arc<HealthMonitor>,
}

impl HealthMonitor {
    pub fn new(address: &Address) -> Arc<Self> {
        Self::of(address, None)
    }

    /// The health of one of this provider's services, whose failures the others' answers do not hide.
    pub fn for_service(self: &Arc<Self>, service: &str) -> Arc<Self> {
        Self::of(&self.address, Some(Part { service: service.into(), whole: self.clone() }))
    }

    fn of(address: &Address, part: Option<Part>) -> Arc<Self> {
        Arc::new(Self {
            address: address.clone(),
            part,
            health: Mutex::default(),
            is_faultless: AtomicBool::new(true),
        })
    }

    fn whole(&self) -> Option<&Self> {
        self.part.as_ref().map(|part| &*part.whole)
    }

    fn holds(&self, test: fn(&Health, Instant) -> bool) -> bool {
        self.is_faultless.load(Relaxed) || test(&self.health.lock(), Instant::now())
    }

    pub fn is_healthy(&self) -> bool {
        self.holds(Health::is_healthy) && self.whole().is_none_or(Self::is_healthy)
    }

    pub fn takes_calls(&self) -> bool {
        self.holds(Health::takes_calls) && self.whole().is_none_or(Self::takes_calls)
    }

    pub fn on_call(&self, deadline: Instant) {
        if let Some(whole) = self.whole() {
            whole.on_call(deadline);
        }
        if !self.is_faultless.load(Relaxed) {
            self.update(|health, now| health.on_call(now, deadline));
        }
    }

    pub fn on_signal(&self, signal: Signal) {
        if let Some(whole) = self.whole() {
            // A service that is known to fail must not get the others left out again and again.
            let is_old_news =
                signal == Signal::Failed && !self.holds(Health::is_healthy) && whole.is_healthy();
            if !is_old_news {
                whole.on_signal(signal);
            }
        }
        if signal != Signal::Answered || !self.is_faultless.load(Relaxed) {
            self.update(|health, now| health.on_signal(signal, now));
        }
    }

    fn update(&self, change: impl FnOnce(&mut Health, Instant)) {
        let now = Instant::now();
        let mut health = self.health.lock();
        let was_healthy = health.is_healthy(now);
        change(&mut health, now);
        let is_healthy = health.is_healthy(now);
        self.is_faultless.store(health.is_faultless(), Relaxed);
        drop(health);
        let service = self.part.as_ref().map(|part| &part.service);
        match (was_healthy, is_healthy) {
            (true, false) => {
                tracing::warn!(service, "{} is failing, and is left out", self.address)
            }
            (false, true) => tracing::info!(service, "{} is well again", self.address),
            _ => {}
        }
    }
}

impl From<Fault> for Signal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Provider => Self::Failed,
            Fault::Content | Fault::Call => Self::Inconclusive,
        }
    }
}

impl From<ReplyClass> for Signal {
    fn from(class: ReplyClass) -> Self {
        match class {
            ReplyClass::Returned | ReplyClass::Threw => Self::Answered,
            ReplyClass::Failed(error) => error.fault.into(),
        }
    }
}

impl From<&Outcome> for Signal {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Replied(_) => Self::Answered,
            Outcome::NotSent(fault, _) | Outcome::Unknown(fault, _) => (*fault).into(),
        }
    }
}
