//! What a batch puts in the store's indexes and totals.

use std::ops::{AddAssign, Index as Get, IndexMut, Sub};

use super::item::{Alerting, Standing, Watching};
use super::{Batch, Cause, Item, Prints, Status};
use crate::item::{Position, Print};
use crate::units::word;

word! {
    /// An ordered set of `(rank, batch)`. The rank is 0 unless said here.
    ///
    /// - `sending`: leased batches; rank 0 for a first send, 1 for a resend.
    /// - `blocked`, `error`: batches with such items, once their first send has ended.
    /// - `due`: batches to resend; the rank is when.
    /// - `uncompared`: batches still to be compared with later ones.
    /// - `hit`: written by the store; the rank is a watching batch, the batch a later one.
    /// - `alert`: rank 0 for an alert that is wanted, else when it went into a digest.
    /// - `history`: closed batches.
    /// - `callback`: batches with an outcome that A has yet to hear.
    /// - `succeeded`: batches that can answer for an equal call; the rank is of the call's hash.
    /// - `lane`: ordered batches, once for each lane in which they have an open item.
    pub enum Index {
        Sending = "sending",
        Blocked = "blocked",
        Error = "error",
        Due = "due",
        Uncompared = "uncompared",
        Hit = "hit",
        Alert = "alert",
        History = "history",
        Callback = "callback",
        Succeeded = "succeeded",
        Lane = "lane",
    }
}

word! {
    /// The first six are the totals of each [`Status`], in its order.
    pub enum Counter {
        Sending = "sending",
        Blocked = "blocked",
        Error = "error",
        Success = "success",
        Superseded = "superseded",
        Discarded = "discarded",
        Received = "received",
        Unreadable = "unreadable",
        Alerted = "alerted",
        BacklogBytes = "backlog_bytes",
        HistoryBytes = "history_bytes",
        KeyWatches = "key_watches",
        ContentWatches = "content_watches",
        LastBatch = "last_batch",
    }
}

/// A route's totals, or a change to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters(pub [i64; Counter::ALL.len()]);

impl Counters {
    pub fn of(&self, status: Status) -> i64 {
        self.0[status as usize]
    }

    pub fn open(&self) -> i64 {
        Status::ALL.iter().filter(|status| status.is_open()).map(|status| self.of(*status)).sum()
    }

    pub fn last_batch(&self) -> u64 {
        self[Counter::LastBatch].unsigned_abs()
    }
}

impl Get<Counter> for Counters {
    type Output = i64;
    fn index(&self, counter: Counter) -> &i64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    fn index_mut(&mut self, counter: Counter) -> &mut i64 {
        &mut self.0[counter as usize]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, delta)| *total += delta);
    }
}

impl Sub for Counters {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

/// An identity or content hash whose next appearances a batch must hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch(pub u128);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Sorted, each with its rank.
    pub entries: Vec<(Index, u64)>,
    /// Sorted, with no repeats.
    pub watches: Vec<Watch>,
    pub counters: Counters,
}

impl Item {
    /// All of an item that shows in a footprint. Most neighbours have the same.
    #[inline]
    fn mark(&self) -> impl Eq {
        (self.standing, self.sending, self.alerting, self.watching, self.uncompared, self.owed)
    }
}

impl Batch {
    pub fn footprint(&self, prints: &Prints) -> Footprint {
        let mut counters = Counters::default();
        let mut watches = Vec::new();
        let (mut blocked, mut error, mut wanted, mut queued) = (false, false, false, false);
        let (mut uncompared, mut has_news, mut end) = (false, false, 0);
        for run in self.items.chunk_by(|one, next| one.mark() == next.mark()) {
            let (item, len) = (&run[0], run.len() as i64);
            let positions = end..end + run.len() as Position;
            end = positions.end;
            counters.0[item.status() as usize] += len;
            counters[Counter::Unreadable] +=
                len * i64::from(item.standing == Standing::Error(Cause::Unreadable));
            counters[Counter::Alerted] += len * i64::from(item.alerting != Alerting::Quiet);
            blocked |= item.standing == Standing::Blocked;
            error |= item.status() == Status::Error;
            wanted |= item.alerting == Alerting::Wanted;
            queued |= item.alerting == Alerting::Queued;
            uncompared |= item.uncompared;
            has_news |= item.has_news_for_a();
            let (counter, hash): (_, fn(Print) -> u128) = match item.watching {
                Watching::Nothing => continue,
                Watching::SameKey => (Counter::KeyWatches, |print| print.identity),
                Watching::SameContent => (Counter::ContentWatches, |print| print.content),
            };
            counters[counter] += len;
            watches.extend(positions.filter_map(|at| prints.get(at)).map(hash).map(Watch));
        }
        watches.sort_unstable();
        watches.dedup();
        counters[Counter::Received] = self.items.len() as i64;
        let closed = self.closed_at.is_some();
        let bytes = if closed { Counter::HistoryBytes } else { Counter::BacklogBytes };
        counters[bytes] = self.stored_bytes as i64;

        // Only a first send has a lease and was never due.
        let first_send = self.lease.is_some() && self.due.is_none();
        let entries = [
            self.lease.map(|_| (Index::Sending, u64::from(!first_send))),
            (blocked && !first_send).then_some((Index::Blocked, 0)),
            error.then_some((Index::Error, 0)),
            self.due().map(|due| (Index::Due, due)),
            uncompared.then_some((Index::Uncompared, 0)),
            // The comparison may yet close the item, and then nobody need hear of it.
            (wanted && !uncompared).then_some((Index::Alert, 0)),
            queued.then_some((Index::Alert, self.alert_queued_at)),
            closed.then_some((Index::History, 0)),
            has_news.then_some((Index::Callback, 0)),
            self.answers_for().map(|hash| (Index::Succeeded, hash as u64)),
        ];
        let lanes = self.open_lanes(prints).into_iter().map(|lane| (Index::Lane, lane));
        Footprint {
            entries: entries.into_iter().flatten().chain(lanes).collect(),
            watches,
            counters,
        }
    }

    /// The hash of its call, if what A was answered holds for an equal one: every item succeeded,
    /// and B's first reply said so, unless A never saw that reply.
    fn answers_for(&self) -> Option<u128> {
        let succeeded = || self.items.iter().all(|item| item.status() == Status::Success);
        self.origin
            .call_hash
            .filter(|_| (self.origin.accepted || self.journal_len == 1) && succeeded())
    }
}
