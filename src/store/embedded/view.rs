//! Reads the store as it stands: the deltas, laid over the index.

use std::collections::BTreeSet;

use itertools::{EitherOrBoth, Itertools, process_results};
use redb::{AccessGuard, ReadableTable};
use smallvec::SmallVec;

use super::delta::{Bits, Blob, Delta, Note, Parts, RouteId, entry_key};
use super::fault::Fault;
use super::layers::Older;
use super::page::{self, PAGE_LEN, PartKey, Record};
use super::watcher::Watcher;
use crate::ledger::{BatchNumber, Counters, Index};
use crate::store::{Entry, Stamp};

/// What the filters have for so many hashes stays in the processor's cache.
const HASHES_A_PASS: usize = 128;

#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The writer's own group, which is not yet durable.
    pub pending: Option<&'a Delta>,
    pub active: &'a Delta,
    pub older: &'a Older,
}

/// The page that was read last, since neighbours are mostly read together.
#[derive(Default)]
pub struct LastPage<'a>(Option<((u64, u64), Option<Page<'a>>)>);

type Page<'a> = AccessGuard<'a, &'static [u8]>;

impl<'a> LastPage<'a> {
    fn find(
        &mut self,
        older: &'a Older,
        (route, batch): (RouteId, BatchNumber),
        part: PartKey,
    ) -> Result<Option<Record>, Fault> {
        let key = (route.0, batch / PAGE_LEN);
        let (_, page) = match &mut self.0 {
            Some(last) if last.0 == key => last,
            other => other.insert((key, older.index.pages.get(key)?)),
        };
        Ok(page.as_ref().and_then(|page| page::find(page.value(), page::place(batch, part))))
    }
}

type Rows<'a, K, V> = Box<dyn Iterator<Item = (K, V)> + 'a>;

/// Joins two sorted sequences. `both` gets the values under a key that each has.
fn overlay<'a, K: Ord + 'a, V: 'a>(
    older: Rows<'a, K, V>,
    newer: impl Iterator<Item = (K, V)> + 'a,
    both: fn(V, V) -> V,
) -> Rows<'a, K, V> {
    let pairs = older.merge_join_by(newer, |old, new| old.0.cmp(&new.0));
    Box::new(pairs.map(move |pair: EitherOrBoth<_>| {
        pair.reduce(|(key, old), (_, new)| (key, both(old, new)))
    }))
}

impl<'a> View<'a> {
    /// Oldest first.
    #[inline]
    fn deltas(self) -> impl DoubleEndedIterator<Item = &'a Delta> {
        self.older.frozen.iter().map(|delta| &**delta).chain([self.active]).chain(self.pending)
    }

    /// The newest change to the batch that has `part`.
    fn changed(self, batch: (RouteId, BatchNumber), part: PartKey) -> Option<&'a Parts> {
        let mut changes = self.deltas().rev().filter_map(|delta| delta.batches.get(&batch));
        changes.find(|parts| parts.get(part).is_some())
    }

    /// The part of each of the first batches: all of them, or as many as reach `bytes_max`.
    pub fn parts(
        self,
        route: RouteId,
        part: PartKey,
        batches: &[BatchNumber],
        bytes_max: usize,
    ) -> Result<Vec<Option<Blob>>, Fault> {
        let mut found = Vec::with_capacity(batches.len());
        let mut bytes = 0;
        let mut last_page = LastPage::default();
        for &batch in batches {
            let blob = self.part((route, batch), part, &mut last_page)?;
            bytes += blob.as_ref().map_or(0, |blob| blob.pointer.len as usize);
            found.push(blob);
            if bytes >= bytes_max {
                break;
            }
        }
        Ok(found)
    }

    fn part(
        self,
        batch: (RouteId, BatchNumber),
        part: PartKey,
        last_page: &mut LastPage<'a>,
    ) -> Result<Option<Blob>, Fault> {
        let blob_in = |parts: &Parts| parts.get(part).cloned().flatten();
        if let Some(parts) = self.changed(batch, part) {
            return Ok(blob_in(parts));
        }
        let absorbed = self.older.absorbed.batches.get(&batch).and_then(blob_in);
        if let Some(blob) = absorbed.filter(Blob::is_held) {
            return Ok(Some(blob));
        }
        let record = last_page.find(self.older, batch, part)?;
        Ok(record.and_then(|record| record.pointer()).map(Blob::at))
    }

    pub fn stamp(
        self,
        batch: (RouteId, BatchNumber),
        last_page: &mut LastPage<'a>,
    ) -> Result<Option<Stamp>, Fault> {
        if let Some(parts) = self.changed(batch, PartKey::STATE) {
            return Ok(parts.stamp);
        }
        Ok(last_page.find(self.older, batch, PartKey::STAMP)?.and_then(|record| record.stamp()))
    }

    /// Up to `limit` entries from `from` on whose rank is `rank_max` or less.
    pub fn scan(
        self,
        route: RouteId,
        index: Index,
        from: Entry,
        rank_max: u64,
        limit: usize,
    ) -> Result<Vec<Entry>, Fault> {
        let last = Entry::at(rank_max, BatchNumber::MAX);
        let keys = entry_key(route, index, from)..=entry_key(route, index, last);
        Ok(process_results(self.older.index.entries.range(keys.clone())?, |rows| {
            let row = |(key, bits): (AccessGuard<_>, AccessGuard<u64>)| {
                (key.value(), Bits { entered: bits.value(), left: 0 })
            };
            let mut rows: Rows<_, _> = Box::new(rows.map(row));
            for delta in self.deltas() {
                let changes = delta.entries.range(keys.clone()).map(|(key, bits)| (*key, *bits));
                rows = overlay(rows, changes, Bits::then);
            }
            let entries = rows.flat_map(|((_, _, rank, page), bits)| {
                let batch = move |bit: u32| Entry::at(rank, page * PAGE_LEN + u64::from(bit));
                bits_in(bits.entered).map(batch)
            });
            entries.filter(|entry| *entry >= from).take(limit).collect()
        })?)
    }

    /// Those of `hashes` that some batch may watch, which is far quicker than asking for each.
    pub fn maybe_watched(self, mut hashes: impl Iterator<Item = u128>) -> Vec<u128> {
        let runs = &self.older.index.watch_runs;
        let deltas: SmallVec<[_; 16]> = self.deltas().filter(|it| !it.watches.is_empty()).collect();
        let may_be_watched = |hash: &u128| {
            runs.may_have(*hash) || deltas.iter().any(|delta| delta.watches.contains_key(hash))
        };
        let mut found = Vec::new();
        loop {
            let some: SmallVec<[_; HASHES_A_PASS]> = hashes.by_ref().take(HASHES_A_PASS).collect();
            if some.is_empty() {
                return found;
            }
            runs.prefetch(some.iter().copied());
            found.extend(some.iter().copied().filter(may_be_watched));
        }
    }

    /// The batches that watch `hash`, ascending.
    #[inline]
    pub fn watchers(self, hash: u128) -> Result<Vec<BatchNumber>, Fault> {
        let mut batches = Vec::new();
        let mut apply = |watcher: Watcher| match (
            batches.binary_search(&watcher.batch()),
            watcher.is_watching(),
        ) {
            (Err(at), true) => batches.insert(at, watcher.batch()),
            (Ok(at), false) => _ = batches.remove(at),
            _ => {}
        };
        let index = &self.older.index;
        index.watch_runs.look_up(&index.watch_blocks, hash, &mut apply)?;
        self.deltas().for_each(|delta| {
            delta.watches.get(&hash).into_iter().flatten().copied().for_each(&mut apply);
        });
        Ok(batches)
    }

    /// Up to `limit` notes with `from <= key < until`, or as many as reach `bytes_max`.
    pub fn notes(
        self,
        route: RouteId,
        [from, until]: [&str; 2],
        limit: usize,
        bytes_max: usize,
    ) -> Result<Vec<(String, Note)>, Fault> {
        if from >= until {
            return Ok(Vec::new());
        }
        let rows = self.older.index.notes.range((route.0, from)..(route.0, until))?;
        let rows = rows.map(|row| {
            let (key, note) = row?;
            Ok::<_, Fault>((key.value().1.to_owned(), Some(postcard::from_bytes(note.value())?)))
        });
        let keys = (route, from.to_owned())..(route, until.to_owned());
        process_results(rows, |rows| {
            let mut rows: Rows<_, _> = Box::new(rows);
            for delta in self.deltas() {
                let changes = delta.notes.range(keys.clone());
                let changes = changes.map(|((_, key), note)| (key.clone(), note.clone()));
                rows = overlay(rows, changes, |_, newer| newer);
            }
            let mut bytes = 0;
            let notes = rows.filter_map(|(key, note)| Some((key, note?))).take(limit);
            let has_room = |(_, note): &(String, Note)| {
                bytes += match note {
                    Note::Small(value) => value.len(),
                    Note::Large(blob) => blob.pointer.len as usize,
                };
                bytes < bytes_max
            };
            notes.take_while_inclusive(has_room).collect()
        })
    }

    pub fn counters(self, route: &str) -> Result<Counters, Fault> {
        if let Some(totals) = self.deltas().rev().find_map(|delta| delta.totals.get(route)) {
            return Ok(counters_of(totals));
        }
        let row = self.older.index.totals.get(route)?;
        Ok(row.map(|row| counters_of(&row.value())).unwrap_or_default())
    }

    pub fn routes(self) -> Result<Vec<String>, Fault> {
        let mut names: BTreeSet<_> =
            self.deltas().flat_map(|delta| delta.totals.keys().cloned()).collect();
        for row in self.older.index.totals.iter()? {
            names.insert(row?.0.value().to_owned());
        }
        Ok(names.into_iter().collect())
    }
}

/// A counter that is newer than the stored totals is 0.
pub fn counters_of(totals: &[i64]) -> Counters {
    Counters(std::array::from_fn(|at| totals.get(at).copied().unwrap_or_default()))
}

pub fn bits_in(word: u64) -> impl Iterator<Item = u32> {
    let nonzero = |word: u64| (word != 0).then_some(word);
    let words = std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)));
    words.map(u64::trailing_zeros)
}
