//! One send of a batch, first or later: [`send`] it under a lease, [`judge`] the answer, and [`write`]
//! the result into the ledger.

use std::sync::Arc;
use std::time::Duration;

use backorder_codec::{Fault, Reply, Request};
use bytes::Bytes;
use futures_util::future::Either;
use tokio::time::Instant;

use super::dedupe;
use super::state::Delivery;
use crate::call::{Answer, Failure, FailureKind, Outcome, SendTicket, blocking};
use crate::discovery::plain_version;
use crate::ledger::{Event, Lease, Phase, SendResult};
use crate::mapping::Items;
use crate::route::{Route, boxed_fields, judging, masked};
use crate::store::{LoadedBatch, SaveOptions, StoreError};
use crate::telemetry::{Attempt, Timer};
use crate::units::{Millis, Rate};
use crate::upstream::Dispatch;

/// A lease outlasts the upstream's timeout by the time for two writes.
const LEASE_MARGIN: Millis = 3000;
/// The end of a lease is kept free for writing the result.
const WRITE_MARGIN: Millis = 500;
const REWRITE_INTERVAL: Duration = Duration::from_millis(250);
/// A result is held this long past its lease. After that the batch is simply resent.
const REWRITE_GRACE: Millis = 10_000;

/// The answer to a send, and what it says of the call.
pub struct Answered {
    pub answer: Answer,
    outcome: Outcome,
    was_probe: bool,
    pub provider: Option<Arc<str>>,
}

impl Answered {
    pub fn new(call: &Request, answer: Answer) -> Self {
        Self { outcome: Outcome::of(call, &answer), answer, was_probe: false, provider: None }
    }
}

/// How a send ended.
pub struct Ended {
    pub result: SendResult,
    /// B's reply, as the journal keeps it.
    pub reply: Option<Bytes>,
    pub at: Millis,
    /// A had given up on its call by then.
    pub is_late: bool,
    pub provider: Option<Arc<str>>,
    /// The send found its service down still.
    pub was_probe: bool,
    /// The earliest time for the next try, if the call's service is down.
    pub not_before: Option<Millis>,
}

pub fn new_lease(route: &Route, probe: bool) -> Lease {
    let since = route.now();
    let until = since + route.upstream.timeout.0 + LEASE_MARGIN;
    Lease { token: fastrand::u128(..), since, until, probe }
}

/// Sends `call`, unless the lease has run out meanwhile, as it has on a replica that was frozen.
pub async fn send(
    delivery: &Delivery,
    leased: &LoadedBatch,
    call: &Request,
    ticket: SendTicket,
) -> Answered {
    let Delivery { route, state, .. } = delivery;
    if route.settings.dedupe.is_some()
        && let Err(error) = Box::pin(dedupe::before_resend(delivery, leased, call)).await
    {
        return Answered::new(call, Err(Failure::not_sent(error.to_string())));
    }
    let upstream = &route.upstream;
    let lease = leased.batch.lease();
    let until = lease.map_or(0, |lease| lease.until);
    let left = until.saturating_sub(route.now() + WRITE_MARGIN).min(upstream.timeout.0);
    if left == 0 {
        let failure = Failure::not_sent("the batch's lease ran out before it could be sent");
        return Answered::new(call, Err(failure));
    }
    let timer = Timer::start();
    let deadline = Instant::now() + Duration::from_millis(left);
    let _probe = lease.is_some_and(|lease| lease.probe).then(|| upstream.breaker.begin_probe());
    let mut dispatch = Dispatch::avoiding(state.failed_at.take(leased.number));
    if matches!(leased.batch.phase(), Phase::Resending { lease, .. } if !lease.probe) {
        dispatch.spare_failing_service();
    }
    let sending = match &route.settings.conversion {
        None => Either::Left(upstream.send_with(&mut dispatch, call, ticket, deadline)),
        // Boxed, so that the calls of other routes need not have room for it.
        Some(conversion) => Either::Right(Box::pin(conversion.send_with(
            upstream,
            &mut dispatch,
            call,
            ticket,
            deadline,
        ))),
    };
    let Some(answer) = state.given_up.run_until_cancelled(sending).await else {
        let failure = Failure::new(FailureKind::Lost, "the proxy stopped before B had replied");
        return Answered::new(call, Err(failure));
    };
    let mut answered = Answered::new(call, answer);
    answered.provider = dispatch.provider();
    answered.was_probe = dispatch.was_probe(&answered.outcome);
    let outcome = masked::masked_outcome(route, call, &answered.answer, &answered.outcome);
    upstream.observe(call, &dispatch, &outcome);
    if !matches!(outcome, Outcome::Replied(_))
        && let Some(provider) = dispatch.last_tried()
    {
        state.failed_at.note(leased.number, provider);
    }
    if let Some(timer) = timer {
        let attempt = Attempt {
            route: route.name(),
            upstream: &upstream.name,
            number: leased.number,
            batch: &leased.batch,
            call,
        };
        timer.stop(&attempt, &outcome);
    }
    answered
}

/// What the answer to `call`, which held `items`, means for each of them.
pub fn judge(
    delivery: &Delivery,
    leased: &LoadedBatch,
    call: &Request,
    items: Result<&Items<'_>, &String>,
    answered: &Answered,
    at: Millis,
) -> Ended {
    let &Answered { ref answer, ref outcome, was_probe, ref provider } = answered;
    let route = &delivery.route;
    let size = call.size() + answer.as_ref().map_or(0, Reply::size);
    blocking::run_if_large(size, || {
        let (mut result, reply) = match (outcome.clone(), answer) {
            (Outcome::NotSent(_, why), _) => (SendResult::NotSent(why), None),
            (Outcome::Unknown(Fault::Content, why), _) => (SendResult::Undecodable(why), None),
            (Outcome::Unknown(_, why), _) => (SendResult::Unknown(why), None),
            (Outcome::Replied(_), Err(failure)) => {
                (SendResult::Unknown(failure.text.clone()), None)
            }
            (Outcome::Replied(class), Ok(reply)) => {
                let sent = leased.batch.count_on_the_wire(route.rules());
                (judging::judge(items, sent, |items| items.judge_as(reply, class)), Some(reply))
            }
        };
        if let SendResult::Judged { items, others_pass, .. } = &mut result {
            *others_pass = delivery.state.calls_taken.note(items);
        }
        if let Ok(items) = items {
            masked::mask_reasons(route, &mut result, items, reply);
        }
        let reply = reply.map(Reply::to_stored);
        let is_unserved =
            (was_probe || !result.may_have_reached_b()) && route.upstream.has_services_up();
        let not_before = is_unserved.then(|| at + wait_of_unserved(delivery, leased, call));
        let provider = provider.clone();
        Ended { result, reply, at, is_late: false, provider, was_probe, not_before }
    })
}

fn wait_of_unserved(delivery: &Delivery, leased: &LoadedBatch, call: &Request) -> Millis {
    let route = &delivery.route;
    let items = leased.batch.count_on_the_wire(route.rules());
    let own = route.settings.resend_rate;
    let is_slower = |rate: &Rate| {
        rate.per.duration() / rate.items.max(1) > own.per.duration() / own.items.max(1)
    };
    let rate = route.upstream.rate().filter(is_slower).unwrap_or(own);
    let target = call.target().ok();
    let service = target.as_ref().map(|it| (&it.service, plain_version(&it.version)));
    delivery.unserved.wait(service, items, rate, Instant::now())
}

/// Ends the lease. Keeps trying for as long as the lease is this send's own.
///
/// If items stay blocked, the save wakes the worker: see `RouteLedger::after_write`.
pub async fn write(route: &Route, mut loaded: LoadedBatch, ended: &Ended) {
    let Some(&lease) = loaded.batch.lease() else { return };
    let Ended { result, reply, at, is_late, provider, was_probe, not_before } = ended;
    let provider = provider.as_ref();
    boxed_fields::save(&route.ledger, route.settings.mapping.boxed_fields()).await;
    // An outage would fill the journal with tries that change nothing, so it gets only the first.
    let is_probe = lease.probe || *was_probe;
    let in_vain = reply.is_none() && (is_probe || matches!(result, SendResult::NotSent(_)));
    let is_journalled = !in_vain || loaded.batch.journal_len() == 0;
    let event = is_journalled.then(|| loaded.batch.sent(reply.clone(), route.rules()));
    loop {
        if *was_probe {
            route.apply(&mut loaded.batch, Event::ResendIsProbe);
        }
        let jitter = fastrand::f64();
        route.apply(
            &mut loaded.batch,
            Event::SendEnded { result, jitter, is_late: *is_late, provider },
        );
        if let Some(until) = *not_before {
            route.apply(&mut loaded.batch, Event::Postponed { until });
        }
        let options =
            SaveOptions { event: event.clone(), event_at: Some(*at), ..SaveOptions::default() };
        let Err(error) = route.ledger.save(&mut loaded, options).await else { return };
        match Box::pin(load_again(route, loaded, lease, error)).await {
            Some(again) => loaded = again,
            None => return,
        }
    }
}

/// The batch after a write that failed with `error`. None once `lease` is no longer its lease.
async fn load_again(
    route: &Route,
    stale: LoadedBatch,
    lease: Lease,
    mut error: StoreError,
) -> Option<LoadedBatch> {
    let LoadedBatch { number, call, .. } = stale;
    loop {
        if error != StoreError::Conflict {
            if route.now() > lease.until + REWRITE_GRACE {
                tracing::warn!(route = route.name(), number, "a result was not written");
                return None;
            }
            tokio::time::sleep(REWRITE_INTERVAL).await;
        }
        match route.ledger.load(number).await {
            Ok(again) => {
                let mut again = again.filter(|again| again.batch.lease() == Some(&lease))?;
                again.call = call;
                return Some(again);
            }
            Err(unread) => error = unread,
        }
    }
}
