//! Turns records and commits into writes of keys.

use super::engine::Writing;
use super::fault::Fault;
use super::keys::{self, RouteKey};
use super::log::Kind;
use super::view::View;
use super::watch_filter::WatchFilter;
use crate::ledger::{BatchNumber, Counter, Counters, Index, Watch};
use crate::store::{Commit, Entry, Expect, Part, Record, StoreError, Writes};

/// A larger reply, or list of hashes, stays in the log alone.
const INLINE_BYTES_MAX: usize = 256;

/// The outer error spoils the group. The inner one is a refusal that wrote nothing.
pub type Applied = Result<Result<BatchNumber, StoreError>, Fault>;

pub struct Group<'g, 'a> {
    pub writing: &'g mut Writing<'a>,
    watch_filter: &'g mut WatchFilter,
    /// Each route's totals, and whether they must be written when the group ends.
    totals: Vec<(String, Counters, bool)>,
}

impl<'g, 'a> Group<'g, 'a> {
    pub fn new(writing: &'g mut Writing<'a>, watch_filter: &'g mut WatchFilter) -> Self {
        Self { writing, watch_filter, totals: Vec::new() }
    }

    pub fn finish(self) {
        for (route, totals, _) in self.totals.iter().filter(|(.., changed)| *changed) {
            let packed = keys::pack(totals.0.map(|total| total as u64));
            self.writing.write(Kind::Inline, keys::counters(route), &packed);
        }
    }

    fn values(&self) -> &View {
        &self.writing.view
    }

    /// Adds `deltas`, if any, and returns the totals.
    fn add(&mut self, route: &str, deltas: Option<Counters>) -> Result<Counters, Fault> {
        let known = self.totals.iter().position(|(name, ..)| name == route);
        if known.is_none() {
            self.totals.push((route.to_owned(), keys::read_counters(self.values(), route)?, false));
        }
        let at = known.unwrap_or(self.totals.len() - 1);
        let (_, totals, changed) = &mut self.totals[at];
        *changed |= deltas.is_some();
        *totals += deltas.unwrap_or_default();
        Ok(*totals)
    }

    pub fn record(&mut self, route: &str, record: &Record) -> Applied {
        let key = RouteKey::of(route);
        let totals = self.add(route, None)?;
        if totals[Counter::BacklogBytes].unsigned_abs() >= record.backlog_bytes_max {
            return Ok(Err(StoreError::BacklogFull));
        }
        let batch = totals.last_batch() + 1;
        if totals[Counter::KeyWatches] > 0 {
            self.mark_hits(key, batch, record.hashes.iter().map(|hash| hash.identity))?;
        }
        if totals[Counter::ContentWatches] > 0 {
            self.mark_hits(key, batch, record.hashes.iter().map(|hash| hash.content))?;
        }
        self.write(key, batch, &record.writes)?;
        let mut deltas = record.writes.deltas;
        deltas[Counter::LastBatch] = 1;
        self.add(route, Some(deltas))?;
        Ok(Ok(batch))
    }

    #[inline]
    fn watchers(&mut self, hash: u128) -> Result<Vec<BatchNumber>, Fault> {
        if !self.watch_filter.may_have(hash, &self.writing.view)? {
            return Ok(Vec::new());
        }
        Ok(self.values().inline(&keys::watch(hash), keys::unpack)?.unwrap_or_default())
    }

    fn mark_hits(
        &mut self,
        key: RouteKey,
        batch: BatchNumber,
        hashes: impl Iterator<Item = u128>,
    ) -> Result<(), Fault> {
        let mut watchers = std::collections::BTreeSet::new();
        for hash in hashes {
            let hash = key.watch_hash(hash);
            let hit = self.watchers(hash)?;
            if !hit.is_empty() {
                self.writing.write(Kind::Delete, keys::watch(hash), &[]);
                watchers.extend(hit);
            }
        }
        for watcher in watchers {
            self.writing.write(Kind::Inline, key.entry(Index::Hit, Entry::at(watcher, batch)), &[]);
        }
        Ok(())
    }

    pub fn commit(&mut self, route: &str, commit: &Commit) -> Applied {
        let key = RouteKey::of(route);
        if !self.is_as_expected(key, commit)? {
            return Ok(Err(StoreError::Conflict));
        }
        let mut deltas = commit.deltas;
        for change in &commit.changes {
            for &later in &change.hits_seen {
                let hit = key.entry(Index::Hit, Entry::at(change.batch, later));
                self.writing.write(Kind::Delete, hit, &[]);
            }
            self.write(key, change.batch, &change.writes)?;
            deltas += change.writes.deltas;
        }
        for note in &commit.notes {
            let kind = if note.value.is_some() { Kind::Inline } else { Kind::Delete };
            self.writing.write(kind, key.note(&note.key), note.value.as_deref().unwrap_or(&[]));
        }
        self.add(route, Some(deltas))?;
        Ok(Ok(0))
    }

    fn is_as_expected(&self, key: RouteKey, commit: &Commit) -> Result<bool, Fault> {
        let values = self.values();
        for change in &commit.changes {
            let state = key.part(change.batch, Part::State);
            if values.inline(&state, |it| it.first_chunk().copied())?.flatten() != change.expect {
                return Ok(false);
            }
            if let Some(hits_max) = change.hits_max {
                let hits =
                    key.scan(values, Index::Hit, Entry::at(change.batch, 0), hits_max + 1)?;
                if hits.get(hits_max).is_some_and(|hit| hit.rank == change.batch) {
                    return Ok(false);
                }
            }
        }
        for note in &commit.notes {
            if let Expect::Exactly(expected) = &note.expect
                && values.inline(&key.note(&note.key), <[u8]>::to_vec)?.as_deref()
                    != expected.as_deref()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn write(&mut self, key: RouteKey, batch: BatchNumber, writes: &Writes) -> Result<(), Fault> {
        for &part in &writes.delete {
            self.writing.write(Kind::Delete, key.part(batch, part), &[]);
        }
        for (part, value) in &writes.put {
            let inline = match part {
                Part::State => true,
                // Damage to the index stops the whole store, and damage to the log only a batch.
                Part::Call => false,
                Part::Hashes | Part::Keys | Part::Journal(_) => value.len() <= INLINE_BYTES_MAX,
            };
            let kind = if inline { Kind::Inline } else { Kind::Blob };
            self.writing.write(kind, key.part(batch, *part), value);
        }
        for (kind, entries) in [(Kind::Delete, &writes.leave), (Kind::Inline, &writes.enter)] {
            for &(index, rank) in entries {
                self.writing.write(kind, key.entry(index, Entry::at(rank, batch)), &[]);
            }
        }
        for (watches, added) in [(&writes.unwatch, None), (&writes.watch, Some(batch))] {
            for &Watch(hash) in watches {
                let hash = key.watch_hash(hash);
                let mut watchers = self.watchers(hash)?;
                if watchers.is_empty() {
                    self.watch_filter.add(hash);
                }
                watchers.retain(|watcher| *watcher != batch);
                watchers.extend(added);
                if added.is_some() && writes.keeps_newest_watcher {
                    let newest = watchers.iter().copied().fold(batch, Ord::max);
                    for older in watchers.extract_if(.., |watcher| *watcher < newest) {
                        let hit = key.entry(Index::Hit, Entry::at(older, newest));
                        self.writing.write(Kind::Inline, hit, &[]);
                    }
                }
                let kind = if watchers.is_empty() { Kind::Delete } else { Kind::Inline };
                self.writing.write(kind, keys::watch(hash), &keys::pack(watchers));
            }
        }
        Ok(())
    }
}
