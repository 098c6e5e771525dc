//! What a batch puts in the store's indexes and totals.

use std::ops::{AddAssign, Index as Get, IndexMut, Sub};

use super::item::{Alerting, RestingStatus, Watching};
use super::{Batch, Cause, Item, ItemHashes, Phase, Status};
use crate::item::ItemHash;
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
    /// - `quiet`: batches with an open item that no alert names; the rank is since when.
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
        Quiet = "quiet",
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
        Damaged = "damaged",
        ReceiptBytes = "receipt_bytes",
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

/// An identity or content hash whose next appearance a batch must hear of.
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
    /// All of an item that shows in a footprint. Neighbouring items mostly share it.
    #[inline]
    fn mark(&self) -> impl Eq {
        (
            self.resting_status,
            self.sending,
            self.alerting,
            self.watching,
            self.uncompared,
            self.owed,
        )
    }

    fn watch(&self, hash: ItemHash) -> Option<Watch> {
        match self.watching {
            Watching::Nothing => None,
            Watching::SameContent if hash.has_content() => Some(Watch(hash.content)),
            // Equal content has the same key, so the key stands in until the content is worked out.
            Watching::SameKey | Watching::SameContent => Some(Watch(hash.identity)),
        }
    }

    fn count_in(&self, counters: &mut Counters, len: i64) {
        counters.0[self.status() as usize] += len;
        if self.resting_status == RestingStatus::Error(Cause::Unreadable) || self.is_damaged() {
            counters[Counter::Unreadable] += len;
        }
        if self.is_damaged() {
            counters[Counter::Damaged] += len;
        }
        if self.alerting != Alerting::Quiet {
            counters[Counter::Alerted] += len;
        }
        match self.watching {
            Watching::Nothing => {}
            Watching::SameKey => counters[Counter::KeyWatches] += len,
            Watching::SameContent => counters[Counter::ContentWatches] += len,
        }
    }
}

/// Flags that hold for at least one item of a batch.
#[derive(Default)]
struct AnyItem {
    blocked: bool,
    error: bool,
    wants_alert: bool,
    alert_queued: bool,
    uncompared: bool,
    has_news: bool,
}

impl AnyItem {
    fn add(&mut self, item: &Item) {
        self.blocked |= item.resting_status == RestingStatus::Blocked;
        self.error |= item.status() == Status::Error;
        self.wants_alert |= item.alerting == Alerting::Wanted;
        self.alert_queued |= item.alerting == Alerting::Queued;
        self.uncompared |= item.uncompared;
        self.has_news |= item.has_news_for_a();
    }
}

impl Batch {
    pub fn footprint(&self, hashes: &ItemHashes) -> Footprint {
        let mut counters = Counters::default();
        let mut any = AnyItem::default();
        for run in self.items.chunk_by(|one, next| one.mark() == next.mark()) {
            run[0].count_in(&mut counters, run.len() as i64);
            any.add(&run[0]);
        }
        counters[Counter::Received] = self.items.len() as i64;
        counters[self.bytes_counter()] = self.charge.total as i64;
        let has_watches = counters[Counter::KeyWatches] + counters[Counter::ContentWatches] > 0;
        let watches = if has_watches { self.watches(hashes, |_| true) } else { Vec::new() };
        Footprint { entries: self.entries(&any, hashes), watches, counters }
    }

    pub(super) fn bytes_counter(&self) -> Counter {
        if self.closed_at().is_some() { Counter::HistoryBytes } else { Counter::BacklogBytes }
    }

    /// The watches that a hit may have ended, and that are to be set again.
    pub fn watches_to_renew(&self, hashes: &ItemHashes) -> Vec<Watch> {
        self.watches(hashes, |item| item.uncompared)
    }

    fn watches(&self, hashes: &ItemHashes, wanted: impl Fn(&Item) -> bool) -> Vec<Watch> {
        let items = self.items.iter().zip(hashes.iter()).filter(|(item, _)| wanted(item));
        let mut watches: Vec<_> = items.filter_map(|(item, hash)| item.watch(hash)).collect();
        watches.sort_unstable();
        watches.dedup();
        watches
    }

    fn entries(&self, any: &AnyItem, hashes: &ItemHashes) -> Vec<(Index, u64)> {
        let is_first_send = matches!(self.phase, Phase::FirstSend { .. });
        let entries = [
            self.lease().map(|_| (Index::Sending, if is_first_send { 0 } else { 1 })),
            (any.blocked && !is_first_send).then_some((Index::Blocked, 0)),
            any.error.then_some((Index::Error, 0)),
            self.due().map(|due| (Index::Due, due)),
            any.uncompared.then_some((Index::Uncompared, 0)),
            // The comparison may yet close the item, and then nobody need hear of it.
            (any.wants_alert && !any.uncompared).then_some((Index::Alert, 0)),
            any.alert_queued.then_some((Index::Alert, self.alert_queued_at)),
            self.closed_at().map(|_| (Index::History, 0)),
            any.has_news.then_some((Index::Callback, 0)),
            self.answers_for().map(|hash| (Index::Succeeded, hash as u64)),
        ];
        let lanes = self.open_lanes(hashes).into_iter().map(|lane| (Index::Lane, lane));
        let quiet = self.quiet_since.filter(|_| !is_first_send).map(|since| (Index::Quiet, since));
        entries.into_iter().flatten().chain(lanes).chain(quiet).collect()
    }

    /// The hash of the batch's call, if the answer that A got holds for an equal call.
    fn answers_for(&self) -> Option<u128> {
        let hash = self.origin.call_hash?;
        // Under `answer: accepted` A never saw B's reply, so it does not matter which send succeeded.
        let holds = (self.origin.accepted || self.succeeded_at_once) && self.all_succeeded();
        holds.then_some(hash)
    }
}
