//! Tells the providers' health and the breaker how each tracked call ended.

use std::sync::Arc;
use std::time::Duration;

use backorder_codec::{Fault, Request};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::breaker::Breaker;
use super::monitor::HealthMonitor;
use super::pool::Constraints;
use super::{Dispatch, Upstream};
use crate::call::Outcome;

/// How long an answer shows that the upstream has a provider that is healthy.
const ANSWER_AGE_MAX: Duration = Duration::from_secs(10);

/// An upstream's [`Breaker`], shared by its routes.
#[derive(Default)]
pub struct SharedBreaker(Mutex<Shared>);

#[derive(Default)]
struct Shared {
    breaker: Breaker,
    /// Calls in a protocol or with a tag that no provider has must not pause the others.
    last_answer: Option<(Arc<HealthMonitor>, Instant)>,
}

/// Keeps the breaker from closing by time. Drop it after [`Upstream::observe`].
pub struct Probe<'a>(&'a SharedBreaker);

impl SharedBreaker {
    pub fn why_open(&self) -> Option<Arc<str>> {
        self.0.lock().breaker.why_open(Instant::now())
    }

    pub fn is_open(&self) -> bool {
        self.why_open().is_some()
    }

    /// The part of their rate that resends may use now.
    pub fn ramp(&self) -> f64 {
        self.0.lock().breaker.ramp(Instant::now())
    }

    pub fn begin_probe(&self) -> Probe<'_> {
        self.0.lock().breaker.begin_probe(Instant::now());
        Probe(self)
    }

    fn on_answer(&self, provider: Option<&Arc<HealthMonitor>>) {
        let now = Instant::now();
        let mut shared = self.0.lock();
        shared.breaker.on_answer(now);
        shared.last_answer = provider.map(|provider| (provider.clone(), now));
    }

    fn on_failure(&self, why: &Arc<str>, call_has_healthy_provider: bool) {
        let now = Instant::now();
        let mut shared = self.0.lock();
        let others_have_one = (shared.last_answer.as_ref())
            .is_some_and(|(provider, at)| now < *at + ANSWER_AGE_MAX && provider.is_healthy());
        shared.breaker.on_failure(why, call_has_healthy_provider || others_have_one, now);
    }
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        self.0.0.lock().breaker.end_probe();
    }
}

impl Upstream {
    /// Follows each [`send_with`](Self::send_with). The text of `outcome` goes into alerts, so it
    /// must be masked.
    pub fn observe(&self, request: &Request, dispatch: &Dispatch, outcome: &Outcome) {
        let request = dispatch.converted.as_ref().unwrap_or(request);
        let provider = dispatch.provider.as_ref();
        if let Some(provider) = provider {
            provider.on_signal(outcome.into());
        }
        match outcome {
            Outcome::Replied(_) => self.breaker.on_answer(provider),
            Outcome::NotSent(Fault::Provider, why) | Outcome::Unknown(Fault::Provider, why) => {
                // A call that found no provider at all has tried each.
                let has_healthy_provider = provider.is_some() && self.has_healthy_provider(request);
                self.breaker
                    .on_failure(why, has_healthy_provider || self.has_healthy_service(request));
            }
            Outcome::NotSent(..) | Outcome::Unknown(..) => {}
        }
    }

    fn has_healthy_provider(&self, request: &Request) -> bool {
        let deadline = Instant::now();
        if let Some(carried) = &self.carried {
            return carried.has_healthy_provider(&Constraints {
                target: None,
                tag: None,
                avoid: None,
                deadline,
            });
        }
        match request {
            Request::Dubbo(call) => {
                self.dubbo.has_healthy_provider(&self.dubbo.constraints_of(call, deadline))
            }
            Request::Http(call) => {
                let pool = &self.tracked_http;
                pool.has_healthy_provider(&pool.constraints_of(&call.path, &call.headers, deadline))
            }
        }
    }

    /// Whether the upstream has many services, and resends go on for those that are up.
    pub fn has_services_up(&self) -> bool {
        self.dubbo.has_many_services && !self.breaker.is_open()
    }

    /// Whether the call is to one of many services, and none of its providers is healthy.
    pub(super) fn is_service_failing(&self, request: &Request) -> bool {
        self.dubbo.has_many_services && !self.has_healthy_provider(request)
    }

    /// Whether all the providers of the call's service are left out for now.
    pub(super) fn is_service_left_out(&self, request: &Request) -> bool {
        let deadline = Instant::now();
        match request {
            Request::Dubbo(call) => {
                self.dubbo.are_all_left_out(&self.dubbo.constraints_of(call, deadline))
            }
            Request::Http(call) => {
                let pool = &self.tracked_http;
                pool.are_all_left_out(&pool.constraints_of(&call.path, &call.headers, deadline))
            }
        }
    }

    /// A service that is down must not pause the resends of the upstream's other services.
    fn has_healthy_service(&self, request: &Request) -> bool {
        match request {
            Request::Dubbo(_) => self.dubbo.has_healthy_service(),
            Request::Http(_) => self.tracked_http.has_healthy_service(),
        }
    }
}
