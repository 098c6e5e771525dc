//! A tracked call from A: recorded first, then forwarded.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backorder_codec::Request;
use futures_util::future::{join_all, poll_immediate};
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::arrival::{Arrival, ProviderNote};
use super::attempt::Answered;
use super::dedupe::{Joined, Recorded};
use super::state::{Delivery, LIVE_SLOTS, SLOT_BYTES};
use super::{attempt, dedupe, holding};
use crate::call::{Answer, Failure, NOT_RECORDED, Order, SendTicket, Ticket, blocking};
use crate::ledger::{Batch, Event, ItemHashes, Mode};
use crate::mapping::Items;
use crate::route::{Route, RoutePermit};
use crate::store::{LoadedBatch, StoreError};
use crate::units::{Millis, Period};

const RECORDED: &str = "The outcome is unknown: the call is recorded and may be delivered later";
const RECORDED_ONLY: &str =
    "The outcome is unknown: the call is recorded and may be delivered later, by an operator";
const PERHAPS_RECORDED: &str =
    "The call was not forwarded. If its record got through, it may be delivered later";
/// How long a call waits for a resend of its key, at most. It never waits past half of A's timeout,
/// or half of the upstream's, within which the calls behind it on its connection must leave.
const RESEND_WAIT_MAX: Millis = 500;
/// A does not wait for an accepted call, so B's reply counts as late once it is this slow.
const ACCEPTED_LATE_AFTER: Millis = 100;

/// The right to bring one call to a tracked route.
pub struct Intake {
    delivery: Arc<Delivery>,
    permit: RoutePermit,
    provider_note: Option<ProviderNote>,
}

/// A call's place among those of its connection.
struct Tickets {
    to_deduplicate: Option<Ticket>,
    to_record: Ticket,
    to_send: SendTicket,
}

/// When a recorded call first goes to B.
pub(super) enum Forwarding<'a> {
    Now(SemaphorePermit<'a>, SendTicket),
    /// A is answered at once, and the worker sends the call.
    ByWorker,
    /// There is no room for the call, so it is recorded as blocked.
    Refused(Failure),
}

impl Intake {
    /// Waits while a reload decides on the route. None if the route has gone, or has another
    /// `request`.
    pub async fn enter(delivery: &Arc<Delivery>) -> Option<Self> {
        let permit = delivery.route.enter().await?;
        Some(Self { delivery: delivery.clone(), permit, provider_note: None })
    }

    /// The note has the provider of the first send before A is answered, if A waits for that send.
    pub fn note_provider(&mut self) -> ProviderNote {
        self.provider_note.get_or_insert_default().clone()
    }

    pub fn route_name(&self) -> &str {
        self.delivery.route.name()
    }

    /// Gives the call its place in `order`. The future gives A its answer as soon as there is one, and
    /// ends once the result is in the ledger. Run it as a task of its own, so that A going away does
    /// not end it.
    pub fn receive<F: FnOnce(Answer) + Send>(
        self,
        call: Request,
        order: &Order,
        answer_a: F,
    ) -> impl Future<Output = ()> + use<F> {
        let route = &self.delivery.route;
        let to_send = match route.upstream.throttle {
            Some(_) => order.to_send_of(&route.upstream.name, route.name()),
            None => order.to_send(&route.upstream.name),
        };
        let to_deduplicate = route.settings.dedupe.map(|_| order.to_deduplicate(route.name()));
        let tickets = Tickets { to_deduplicate, to_record: order.to_record(route.name()), to_send };
        let caller = order.caller();
        // Boxed, since spawning would copy so large a future three times.
        Box::pin(async move {
            receive(&self.delivery, call, caller, self.provider_note, tickets, answer_a).await;
            drop(self.permit);
        })
    }
}

async fn receive(
    delivery: &Delivery,
    call: Request,
    caller: Option<IpAddr>,
    provider_note: Option<ProviderNote>,
    tickets: Tickets,
    answer_a: impl FnOnce(Answer) + Send,
) {
    let route = &delivery.route;
    let mut arrival = match Arrival::read(route, call, caller) {
        Ok(arrival) => arrival,
        Err(refusal) => return answer_a(Err(refusal.and(NOT_RECORDED))),
    };
    arrival.provider_note = provider_note;
    match route.settings.dedupe {
        Some(window) => {
            Box::pin(deduplicate(delivery, &mut arrival, tickets, window, answer_a)).await
        }
        None => track(delivery, &mut arrival, tickets, None, answer_a).await,
    }
}

/// Gives A the answer to an equal call if that still holds, and else tracks the call.
async fn deduplicate(
    delivery: &Delivery,
    arrival: &mut Arrival<'_>,
    mut tickets: Tickets,
    window: Period,
    answer_a: impl FnOnce(Answer) + Send,
) {
    let state = &delivery.state;
    let hashes = match &arrival.items {
        Ok(items) => ItemHashes::pack(items.hashes(), false),
        // The call is forwarded all the same, and may have any key.
        Err(_) => ItemHashes::lost(false),
    };
    let ticket = tickets.to_deduplicate.take().unwrap_or_default();
    ticket.wait().await;
    let (joined, leader) = state.equal_calls.join(arrival.origin.call_hash, hashes);
    drop(ticket);
    let answer_all = |answer: Answer| {
        joined.share(&answer);
        answer_a(answer);
    };
    if let Some(mut leader) = leader {
        let holds = match leader.batch().await {
            Some(batch) => dedupe::still_holds(delivery, arrival, &joined, batch).await,
            None => true,
        };
        if holds {
            drop(tickets);
            let shared = leader.answer().await;
            state.deduplicated_calls.inc();
            return answer_all(shared);
        }
        joined.take_the_lead();
    } else if let Some(reply) = dedupe::stored_answer(delivery, arrival, &joined, window).await {
        state.deduplicated_calls.inc();
        return answer_all(Ok(reply));
    }
    track(delivery, arrival, tickets, Some(&joined), answer_all).await;
}

/// Records the call, makes its first attempt, and answers A.
async fn track(
    delivery: &Delivery,
    arrival: &mut Arrival<'_>,
    tickets: Tickets,
    joined: Option<&Joined<'_>>,
    answer_a: impl FnOnce(Answer) + Send,
) {
    let route = &*delivery.route;
    // The wait for B's rate comes first, so that it does not eat into the lease.
    let forwarding = admit(delivery, arrival, tickets.to_send).await;
    tickets.to_record.wait().await;
    let bytes_max = route.settings.backlog_bytes_max;
    let loaded = match record(route, arrival, &forwarding, bytes_max, tickets.to_record).await {
        Ok(loaded) => loaded,
        Err(error) => {
            let fate =
                if error == StoreError::BacklogFull { NOT_RECORDED } else { PERHAPS_RECORDED };
            return answer_a(Err(Failure::not_sent(error.to_string()).and(fate)));
        }
    };
    if let Some(joined) = joined {
        joined.note_batch(Recorded::of(&loaded));
    }
    let pending_answer_to_a = match arrival.terms.accepted.take() {
        Some(reply) => {
            answer_a(Ok(reply));
            None
        }
        None => Some(answer_a),
    };
    forward(delivery, arrival, loaded, forwarding, joined, pending_answer_to_a).await;
}

/// Makes the first attempt of a recorded call, and answers A if it still waits.
pub(super) async fn forward(
    delivery: &Delivery,
    arrival: &mut Arrival<'_>,
    loaded: LoadedBatch,
    forwarding: Forwarding<'_>,
    joined: Option<&Joined<'_>>,
    pending_answer_to_a: Option<impl FnOnce(Answer) + Send>,
) {
    let route = &*delivery.route;
    let (_slots, from_b) = match forwarding {
        Forwarding::ByWorker => return,
        Forwarding::Refused(failure) => (None, Answered::new(&arrival.call, Err(failure))),
        Forwarding::Now(slots, ticket) => {
            wait_for_resends_of_its_keys(delivery, &loaded, arrival.terms.timeout()).await;
            let from_b = attempt::send(delivery, &loaded, &arrival.call, ticket).await;
            if let Some(joined) = joined.filter(|_| arrival.origin.keyed) {
                Box::pin(dedupe::after_first_send(delivery, arrival, &loaded, joined)).await;
            }
            (Some(slots), from_b)
        }
    };
    arrival.note_provider(from_b.provider.as_deref());
    let now = route.now();
    let mut ended =
        attempt::judge(delivery, &loaded, &arrival.call, arrival.items.as_ref(), &from_b, now);
    ended.is_late = is_late(arrival, now);

    let number = loaded.number;
    let is_held = arrival.origin.held_until > 0 && ended.result.blocks_any();
    let answering = async {
        let Some(answer_a) = pending_answer_to_a else { return };
        if is_held && let Some(merged) = Box::pin(holding::hold(route, number, arrival)).await {
            answer_a(Ok(merged.reply));
            return Box::pin(holding::note_answer(route, merged.told)).await;
        }
        let fate = if route.rules().mode == Mode::Never { RECORDED_ONLY } else { RECORDED };
        answer_a(from_b.answer.map_err(|failure| failure.and(fate)));
    };
    tokio::join!(biased; answering, attempt::write(route, loaded, &ended));
}

pub(super) async fn admit<'a>(
    delivery: &'a Delivery,
    arrival: &Arrival<'_>,
    mut ticket: SendTicket,
) -> Forwarding<'a> {
    let Delivery { route, state, .. } = delivery;
    let upstream = &route.upstream;
    // A does not wait for an accepted call, so it need not hurry past whatever holds others up.
    if arrival.origin.accepted
        && (!arrival.terms.lanes.is_empty()
            || upstream.throttle.is_some()
            || upstream.breaker.is_open()
            || route.pause.is_set())
    {
        return Forwarding::ByWorker;
    }
    let slots = (1 + arrival.call.size() / SLOT_BYTES) as u32;
    let Ok(slots) = state.live_slots.try_acquire_many(slots.min(LIVE_SLOTS)) else {
        if arrival.origin.accepted {
            return Forwarding::ByWorker;
        }
        return Forwarding::Refused(Failure::not_sent(
            "too many of this route's calls are waiting for B",
        ));
    };
    if let Some(throttle) = &upstream.throttle {
        let items = arrival.items.as_ref().map_or(1, Items::len);
        let no_room = || {
            Forwarding::Refused(Failure::not_sent("the upstream's rate left no room for the call"))
        };
        // A call that cannot fit in time would use up rate, and hold resends to half, for nothing.
        if upstream.rate().is_some_and(|rate| rate.time_for(items) > upstream.timeout.duration()) {
            return no_room();
        }
        let mut turn = pin!(throttle.admit_live(&state.rate_share, items));
        if poll_immediate(&mut turn).await.is_none() {
            ticket.step_aside();
            // Under `dedupe` the call may have spent some of its time waiting for an equal one.
            let waited = route.now().saturating_sub(arrival.origin.received_at);
            let left = Duration::from_millis(upstream.timeout.0.saturating_sub(waited));
            if timeout(left, turn).await.is_err() {
                return no_room();
            }
        }
    }
    Forwarding::Now(slots, ticket)
}

pub(super) async fn record(
    route: &Route,
    arrival: &Arrival<'_>,
    forwarding: &Forwarding<'_>,
    backlog_bytes_max: u64,
    ticket: Ticket,
) -> Result<LoadedBatch, StoreError> {
    let (batch, stored, hashes) = blocking::run_if_large(arrival.call.size(), || {
        let stored = arrival.call.to_stored();
        let hashes = arrival.hashes_to_record(route);
        let bytes = (stored.len() + hashes.0.len()) as u64;
        let mut batch = match &arrival.items {
            Ok(items) => Batch::new(arrival.origin.clone(), items.len(), bytes),
            Err(why) => Batch::unreadable(&arrival.origin, why.as_str().into(), bytes),
        };
        let event = match forwarding {
            Forwarding::ByWorker => Event::Accepted { lanes: arrival.terms.lanes.clone() },
            Forwarding::Now(..) | Forwarding::Refused(_) => {
                Event::Forwarded(attempt::new_lease(route, false))
            }
        };
        route.apply(&mut batch, event);
        (batch, stored, hashes)
    });
    let texts = arrival.search_texts.clone();
    route.ledger.record(batch, stored, hashes, texts, backlog_bytes_max, ticket).await
}

/// B could apply a resend that it already has after this call, and so end on the older content.
async fn wait_for_resends_of_its_keys(
    delivery: &Delivery,
    loaded: &LoadedBatch,
    timeout_of_a: Millis,
) {
    let resends = delivery.state.resent_keys.resends_of(&loaded.hashes);
    if !resends.is_empty() {
        let shorter_timeout = timeout_of_a.min(delivery.route.upstream.timeout.0);
        let wait_max = Duration::from_millis(RESEND_WAIT_MAX.min(shorter_timeout / 2));
        let ended = join_all(resends.iter().map(|resend| resend.cancelled()));
        _ = Box::pin(timeout(wait_max, ended)).await;
    }
}

/// Whether A may have gone on to newer content while this call was with B.
fn is_late(arrival: &Arrival, now: Millis) -> bool {
    // A's clock started a little before this one.
    let given_up_after = arrival.terms.timeout() / 10 * 9;
    let late_after = if arrival.origin.accepted { ACCEPTED_LATE_AFTER } else { given_up_after };
    now.saturating_sub(arrival.origin.received_at) >= late_after
}
