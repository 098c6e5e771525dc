//! The task of one resend: lease the batch, cut its stored call, and make the attempt.

use std::collections::HashSet;
use std::sync::Arc;

use backorder_codec::Request;

use super::choosing::{Ready, choose};
use crate::call::SendTicket;
use crate::delivery::attempt::{self, Ended};
use crate::delivery::credit::Reservation;
use crate::delivery::resent_keys::Registration;
use crate::delivery::state::Delivery;
use crate::delivery::window::Slot;
use crate::item::ItemHash;
use crate::ledger::{BatchNumber, Event, Index, ItemHashes, Mode, SendResult};
use crate::route::{KeptMessage, Route};
use crate::store::{Entry, LoadedBatch, Part, SaveOptions, StoreError, batches_of};
use crate::units::Millis;

const LEASE_TRIES_MAX: usize = 8;
/// A batch with more hits than this waits for its comparison.
const HITS_MAX: usize = 256;
/// How long a batch rests when other writers have kept it from being leased.
const CONFLICT_WAIT: Millis = 10;
/// How long a batch rests when the store has refused its lease.
const FAILURE_WAIT: Millis = 1000;

pub struct Resend {
    pub ready: Ready,
    pub allowance: Allowance,
    pub ticket: SendTicket,
}

/// What lets a resend go.
pub enum Allowance {
    Credit(Reservation),
    /// A probe of an open breaker keeps to no rate.
    Probe,
}

impl Allowance {
    fn spend(self, items: u64) {
        if let Self::Credit(reservation) = self {
            reservation.spend(items);
        }
    }
}

struct Leased<'a> {
    loaded: LoadedBatch,
    _keys: Registration<'a>,
}

/// About how many bytes a resend holds: the stored call, the cut one, and the items' states.
pub fn memory_for(ready: &Ready) -> usize {
    const TASK_BYTES: usize = 8 << 10;
    const ITEM_BYTES: usize = 96;
    let batch = &ready.loaded.batch;
    TASK_BYTES + 2 * batch.stored_bytes() as usize + batch.items().len() * ITEM_BYTES
}

pub fn spawn(delivery: &Arc<Delivery>, resend: Resend, slot: Slot) {
    delivery.state.leasing.lock().insert(resend.ready.loaded.number);
    tokio::spawn(run(delivery.clone(), resend, slot));
}

async fn run(
    delivery: Arc<Delivery>,
    Resend { ready, allowance, mut ticket }: Resend,
    mut slot: Slot,
) {
    let route = &delivery.route;
    let number = ready.loaded.number;
    let leased = lease(&delivery, ready, allowance, &mut ticket).await;
    delivery.state.leasing.lock().remove(&number);
    let mut leased = match leased {
        Ok(Some(leased)) => leased,
        // A timer that fired meanwhile was passed over.
        Ok(None) => return set_timer(route, number, CONFLICT_WAIT),
        Err(error) => {
            route.ledger.storage.note_failure(&error);
            return set_timer(route, number, FAILURE_WAIT);
        }
    };
    let ended = match cut_call(route, &mut leased.loaded).await {
        Ok(call) => send(&delivery, &leased.loaded, &call, ticket, &mut slot).await,
        Err(result) => {
            drop(ticket);
            Ended {
                result,
                reply: None,
                at: route.now(),
                is_late: false,
                provider: None,
                was_probe: false,
                not_before: None,
            }
        }
    };
    attempt::write(route, leased.loaded, &ended).await;
}

fn set_timer(route: &Route, number: BatchNumber, wait: Millis) {
    let now = route.now();
    route.ledger.wakeups.set_timer(number, now + wait, now);
}

/// After a conflict the items are chosen again, with the credit that the batch has, and without
/// waiting for a comparison. So updates to some of its keys cannot keep the others from being sent.
async fn lease<'a>(
    delivery: &'a Delivery,
    mut ready: Ready,
    allowance: Allowance,
    ticket: &mut SendTicket,
) -> Result<Option<Leased<'a>>, StoreError> {
    let route = &delivery.route;
    let mut hits_checked = 0;
    for _ in 0..LEASE_TRIES_MAX {
        let cost = ready.cost(route);
        let Ready { mut loaded, chosen } = ready;
        let lease = attempt::new_lease(route, matches!(allowance, Allowance::Probe));
        route.apply(&mut loaded.batch, Event::ResendBegan { chosen: &chosen, lease });
        let keys =
            delivery.state.resent_keys.register(lease.token, hashes_on_the_wire(route, &loaded));
        let options = SaveOptions { hits_max: Some(hits_checked), ..SaveOptions::default() };
        let saved = route.ledger.save(&mut loaded, options).await;
        if saved != Err(StoreError::Conflict) {
            // Spent on a failure too, so that a store that refuses writes is tried at the rate.
            allowance.spend(cost);
            return saved.map(|()| Some(Leased { loaded, _keys: keys }));
        }
        drop(keys);
        // Later resends need not wait for this one.
        *ticket = SendTicket::default();
        let Allowance::Credit(reservation) = &allowance else { break };
        let Some(again) = Box::pin(choose_again(route, loaded.number)).await? else { break };
        (ready, hits_checked) = again;
        ready.cut_to(route, reservation.items());
        if ready.cost(route) > reservation.items() || route.pause.is_set() {
            break;
        }
    }
    route.ledger.wakeups.uncompared.notify_one();
    Ok(None)
}

/// The items that can go although the batch has hits, and the number of those hits.
///
/// The stored call is not carried over: after Redis has lost batches, the number may be another's.
async fn choose_again(
    route: &Route,
    number: BatchNumber,
) -> Result<Option<(Ready, usize)>, StoreError> {
    let ledger = &route.ledger;
    let batch = Vec::from_iter(ledger.load(number).await?);
    let Some(mut ready) = choose(route, batch, route.now()).await?.pop() else { return Ok(None) };
    let mut hits = ledger.scan(Index::Hit, Entry::at(number, 0), HITS_MAX).await?;
    hits.retain(|hit| hit.rank == number);
    // A whole call holds every key that can be hit.
    if !hits.is_empty() && route.rules().mode == Mode::Whole {
        return Ok(None);
    }
    let later = batches_of(&hits);
    let mut unread = &later[..];
    let mut later_keys = HashSet::new();
    while !unread.is_empty() {
        for (_, hashes) in ledger.read_some(Part::Hashes, &mut unread).await? {
            let Ok(Some(hashes)) = hashes else { return Ok(None) };
            let hashes = ItemHashes(hashes);
            if hashes.is_lost() {
                return Ok(None);
            }
            later_keys.extend(hashes.iter().map(|hash| hash.identity));
        }
    }
    let own = &ready.loaded.hashes;
    ready.chosen.retain(|at| own.get(*at).is_some_and(|it| !later_keys.contains(&it.identity)));
    Ok((!ready.chosen.is_empty()).then_some((ready, hits.len())))
}

/// Under `order_by` a later call waits in the ledger, so no live call asks for these.
fn hashes_on_the_wire(route: &Route, leased: &LoadedBatch) -> Vec<ItemHash> {
    if !leased.batch.origin().keyed || leased.batch.is_ordered() {
        return Vec::new();
    }
    let positions = leased.batch.on_the_wire(route.rules()).into_iter();
    positions.filter_map(|position| leased.hashes.get(position)).collect()
}

/// The call that resends the leased items, or else the result of not being able to make it.
async fn cut_call(route: &Route, leased: &mut LoadedBatch) -> Result<Request, SendResult> {
    let unsent = |error: StoreError| match error {
        StoreError::Damaged(why) => SendResult::Unreadable(why.into()),
        error => {
            route.ledger.storage.note_failure(&error);
            SendResult::NotSent(error.to_string().into())
        }
    };
    if leased.call.is_none() {
        leased.call = route.ledger.part(leased.number, Part::Call).await.map_err(unsent)?;
    }
    let stored = route.ledger.call_from(leased.number, leased.call.clone()).map_err(unsent)?;
    let stored =
        stored.ok_or_else(|| SendResult::Unreadable("the stored call is missing".into()))?;
    if KeptMessage::of_call(&stored).is_some() {
        return Err(SendResult::NotSent("a message that is not a call is never sent".into()));
    }
    let batch = &leased.batch;
    if batch.origin().read_by.is_none() {
        return Ok(stored);
    }
    let cut = route.cut(batch, &stored, &batch.on_the_wire(route.rules()), batch.patches());
    cut.map_err(|why| SendResult::Unreadable(why.into()))
}

async fn send(
    delivery: &Delivery,
    leased: &LoadedBatch,
    call: &Request,
    ticket: SendTicket,
    slot: &mut Slot,
) -> Ended {
    let Delivery { route, state, .. } = delivery;
    let answered = slot.wait_for_b(attempt::send(delivery, leased, call, ticket)).await;
    let ended_at = route.now();
    let ended = attempt::judge(
        delivery,
        leased,
        call,
        route.read_without_contents(call).as_ref(),
        &answered,
        ended_at,
    );
    match ended.result {
        // One service's outage says nothing of how many resends the others can take.
        _ if ended.not_before.is_some() => {}
        SendResult::NotSent(_) | SendResult::Unknown(_) => state.window.on_failure(),
        _ => state.window.on_reply(),
    }
    let sent = leased.batch.on_the_wire(route.rules());
    if !leased.batch.is_first_delivery(&sent) && !matches!(ended.result, SendResult::NotSent(_)) {
        state.resent_items.inc_by(sent.len() as u64);
    }
    ended
}
