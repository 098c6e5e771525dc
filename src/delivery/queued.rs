//! A call made of a queue's messages. It is recorded and sent as an accepted call is, but in two
//! steps, since its messages are acknowledged in between.

use backorder_codec::Request;
use xxhash_rust::xxh3::xxh3_64;

use super::arrival::Arrival;
use super::intake::{self, Forwarding};
use super::state::Delivery;
use crate::call::{Answer, Order, blocking};
use crate::item::ItemHash;
use crate::ledger::BatchNumber;
use crate::mapping::Items;
use crate::route::RoutePermit;
use crate::store::{LoadedBatch, NoteChange, StoreError, unless_damaged};

/// More than any store holds, and still exact in Redis's scripts.
const NO_BACKLOG_LIMIT: u64 = 1 << 52;
/// Written, and never read.
const RETRY_NOTE: &str = "queue/retry";

pub struct Queued<'a> {
    delivery: &'a Delivery,
    arrival: Arrival<'a>,
}

pub enum NotRecorded {
    /// The route has gone, or has another `request`.
    RouteChanged,
    /// `max_buffered` is used up for now.
    NoMemory,
    Store(StoreError),
}

/// A durable call, which its [`Queued`] is yet to [send](Queued::send).
pub struct Recorded<'a> {
    loaded: LoadedBatch,
    forwarding: Forwarding<'a>,
    _permit: RoutePermit,
}

impl Recorded<'_> {
    pub fn batch(&self) -> BatchNumber {
        self.loaded.number
    }
}

impl<'a> Queued<'a> {
    /// Nobody could be told of a refusal, so a call that is past a limit is unreadable too.
    pub fn read(delivery: &'a Delivery, call: Request) -> Self {
        Self { delivery, arrival: Arrival::read_or_explain(&delivery.route, call, None).0 }
    }

    /// A call that is to be one ERROR item.
    pub fn unreadable(delivery: &'a Delivery, call: Request, why: String) -> Self {
        Self { delivery, arrival: Arrival::unreadable(call, delivery.route.origin(), why) }
    }

    pub fn is_readable(&self) -> bool {
        self.arrival.items.is_ok()
    }

    /// None also if the call can be parsed, and only does not fit the mapping.
    pub fn why_undecodable(&self) -> Option<&str> {
        let Arrival { call, items, .. } = &self.arrival;
        let why = items.as_ref().err()?;
        let proto = self.delivery.route.settings.mapping.proto();
        blocking::run_if_large(call.size(), || call.decode(proto).is_err()).then_some(why)
    }

    /// One for each item, or none if the route has no key.
    pub fn hashes(&self) -> &[ItemHash] {
        self.arrival.items.as_ref().map_or(&[], Items::hashes)
    }

    pub fn may_repeat_a_key(&self) -> bool {
        self.arrival.items.as_ref().is_ok_and(Items::has_repeats)
    }

    /// A hash of each item's key, and then of each item's value under `order_by`. With no key the
    /// whole call stands in, so that equal calls always share one.
    pub fn keys(&self) -> Vec<u64> {
        let keys = self.hashes().iter().map(|hash| hash.identity as u64);
        let whole = self.hashes().is_empty().then(|| xxh3_64(&self.arrival.call.to_stored()));
        keys.chain(whole).chain(self.arrival.terms.lanes.iter().copied()).collect()
    }

    /// The batch that a failed [`record`](Self::record) has left all the same, which the worker will
    /// send. No equal call may have been recorded since the batch `after`.
    pub async fn find_recorded(
        &self,
        after: BatchNumber,
    ) -> Result<Option<BatchNumber>, StoreError> {
        let route = &self.delivery.route;
        let ledger = &route.ledger;
        // Once a later write is durable, so is whatever the failed one has left.
        let write = NoteChange::set(RETRY_NOTE, Some(after.to_be_bytes().to_vec().into()));
        ledger.storage.commit(route.name(), write.into()).await?;
        let stored = self.arrival.call.to_stored();
        for number in after + 1..=ledger.counters().await?.last_batch() {
            let call = unless_damaged(ledger.call(number).await)?.flatten();
            if call.is_some_and(|call| call.to_stored() == stored)
                && let Some(loaded) = ledger.load(number).await?
                && loaded.batch.origin().replay_of.is_none()
            {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// Calls of one `order` are recorded, and leave, in the order in which this is first polled. It
    /// may be called again after a failure.
    pub async fn record(
        &mut self,
        order: &Order,
        may_pass_max_backlog: bool,
    ) -> Result<Recorded<'a>, NotRecorded> {
        let route = &*self.delivery.route;
        let to_record = order.to_record(route.name());
        let to_send = order.to_send(&route.upstream.name);
        self.arrival.take_memory().map_err(|_| NotRecorded::NoMemory)?;
        let _permit = route.enter().await.ok_or(NotRecorded::RouteChanged)?;
        self.arrival.origin.received_at = route.now();
        let forwarding = match self.is_readable() {
            true => intake::admit(self.delivery, &self.arrival, to_send).await,
            false => Forwarding::ByWorker,
        };
        let bytes_max =
            if may_pass_max_backlog { NO_BACKLOG_LIMIT } else { route.settings.backlog_bytes_max };
        to_record.wait().await;
        let loaded = intake::record(route, &self.arrival, &forwarding, bytes_max, to_record).await;
        Ok(Recorded { loaded: loaded.map_err(NotRecorded::Store)?, forwarding, _permit })
    }

    /// Ends once B's result is in the ledger, or at once if the call is left to the worker.
    pub async fn send(mut self, recorded: Recorded<'a>) {
        let Recorded { loaded, forwarding, _permit } = recorded;
        let nobody = None::<fn(Answer)>;
        intake::forward(self.delivery, &mut self.arrival, loaded, forwarding, None, nobody).await;
    }
}
