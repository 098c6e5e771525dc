//! What is written to a store. A change carries its own index entries and totals.

use std::sync::Arc;

use bytes::Bytes;

use crate::call::Ticket;
use crate::ledger::{BatchNumber, Counters, Footprint, Index, ItemHashes, Watch};

pub const STAMP_LEN: usize = 8;

/// The random first bytes of a [`Part::State`], new with each write.
pub type Stamp = [u8; STAMP_LEN];

/// One of the values kept for a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    State,
    Hashes,
    Call,
    /// The text by which a search finds each item. A batch of format 1 has none.
    Keys,
    Journal(u32),
}

impl Part {
    /// All that a batch can have.
    pub fn all(journal_len: u32) -> impl Iterator<Item = Self> {
        let fixed = [Self::State, Self::Hashes, Self::Call, Self::Keys];
        fixed.into_iter().chain((0..journal_len).map(Self::Journal))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    pub rank: u64,
    pub batch: BatchNumber,
}

impl Entry {
    pub fn at(rank: u64, batch: BatchNumber) -> Self {
        Self { rank, batch }
    }

    /// The first batch of `rank` in what a scan from the start of that rank found.
    pub fn first_of(rank: u64, found: &[Self]) -> Option<BatchNumber> {
        found.first().filter(|entry| entry.rank == rank).map(|entry| entry.batch)
    }

    /// Where a scan goes on after this entry.
    pub fn next(self) -> Self {
        Self { batch: self.batch.saturating_add(1), ..self }
    }
}

/// What is written for one batch. Removals come before additions.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    pub put: Vec<(Part, Bytes)>,
    /// Each value of `put` has been through [`Store::compress`](super::Store::compress).
    pub is_compressed: bool,
    pub delete: Vec<Part>,
    /// Index entries of this batch, by their rank.
    pub enter: Vec<(Index, u64)>,
    pub leave: Vec<(Index, u64)>,
    pub watch: Vec<Watch>,
    /// Of the batches that then have one of `watch`, all but the newest are hit by the newest. Without
    /// this, a key that fails in a thousand calls at once has a thousand watchers to rewrite for each.
    pub keeps_newest_watcher: bool,
    pub unwatch: Vec<Watch>,
    pub deltas: Counters,
}

impl Writes {
    pub fn between(before: &Footprint, after: &Footprint) -> Self {
        Self {
            enter: missing_from(&before.entries, &after.entries),
            leave: missing_from(&after.entries, &before.entries),
            watch: missing_from(&before.watches, &after.watches),
            unwatch: missing_from(&after.watches, &before.watches),
            deltas: after.counters - before.counters,
            ..Self::default()
        }
    }
}

fn missing_from<T: Ord + Copy>(sorted: &[T], values: &[T]) -> Vec<T> {
    values.iter().copied().filter(|value| sorted.binary_search(value).is_err()).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub writes: Writes,
    /// The hashes to look up among the watches. Contents need no look-up while the route's
    /// `ContentWatches` is 0, nor identities while its `KeyWatches` is 0 too. A shared store always
    /// gets both.
    pub hashes: ItemHashes,
    /// The record is refused if the route's `BacklogBytes` is already this much.
    pub backlog_bytes_max: u64,
    /// The store drops the ticket once no record that comes later can get a lower number.
    pub ticket: Option<Arc<Ticket>>,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub batch: BatchNumber,
    /// The stamp that the batch's state must have; none if it must have no state.
    pub expect: Option<Stamp>,
    /// The change conflicts if [`Index::Hit`] has more entries than this whose rank is this batch.
    pub hits_max: Option<usize>,
    /// The later batches whose hits on this one are removed.
    pub hits_seen: Vec<BatchNumber>,
    pub writes: Writes,
}

impl Change {
    /// Enters hits that were found elsewhere. Their later batches must have no state yet.
    pub fn of_hits(mut hits: Vec<Entry>) -> Vec<Self> {
        hits.sort_by_key(|hit| hit.batch);
        let entered = hits.chunk_by(|a, b| a.batch == b.batch).map(|run| {
            let enter = run.iter().map(|hit| (Index::Hit, hit.rank)).collect();
            let writes = Writes { enter, ..Writes::default() };
            Self { batch: run[0].batch, writes, ..Self::default() }
        });
        entered.collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Exactly(Option<Bytes>),
}

/// A note is a small value under a text key, for what belongs to no one batch.
#[derive(Clone, Debug)]
pub struct NoteChange {
    pub key: String,
    pub expect: Expect,
    /// None deletes the note.
    pub value: Option<Bytes>,
}

impl NoteChange {
    pub fn set(key: impl Into<String>, value: Option<Bytes>) -> Self {
        Self { key: key.into(), expect: Expect::Anything, value }
    }

    /// As [`swap`](Self::swap), for a note that is never empty. One that was read as empty is
    /// damaged, and would match nothing.
    pub fn replace(key: impl Into<String>, read: Option<Bytes>, to: Option<Bytes>) -> Self {
        if read.as_ref().is_some_and(Bytes::is_empty) {
            return Self::set(key, to);
        }
        Self::swap(key, read, to)
    }

    pub fn swap(key: impl Into<String>, from: Option<Bytes>, to: Option<Bytes>) -> Self {
        Self { key: key.into(), expect: Expect::Exactly(from), value: to }
    }
}

/// No batch and no note appears twice.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    pub changes: Vec<Change>,
    pub notes: Vec<NoteChange>,
    /// Added to the route's totals beside the changes' own deltas.
    pub deltas: Counters,
}

impl From<Change> for Commit {
    fn from(change: Change) -> Self {
        Self { changes: vec![change], ..Self::default() }
    }
}

impl From<NoteChange> for Commit {
    fn from(note: NoteChange) -> Self {
        Self { notes: vec![note], ..Self::default() }
    }
}
