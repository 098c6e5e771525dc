//! Applies records and commits inside one write transaction.

use std::collections::HashMap;

use redb::{ReadableTable, StorageError, Table, TableError, WriteTransaction};

use super::tables::{self, EntryKey, PartKey, RouteKey};
use crate::ledger::{BatchNumber, Counter, Counters, Index};
use crate::store::{Commit, Entry, Expect, Part, Record, StoreError, Writes};

/// The outer error spoils the transaction. The inner one is a refusal that wrote nothing.
pub type Applied = Result<Result<BatchNumber, StoreError>, StorageError>;

pub struct Open<'t> {
    parts: [Table<'t, &'static PartKey, &'static [u8]>; 4],
    entries: Table<'t, &'static EntryKey, ()>,
    watches: Table<'t, u128, Vec<BatchNumber>>,
    notes: Table<'t, (&'static str, &'static str), &'static [u8]>,
    counters: Table<'t, &'static str, Vec<i64>>,
    /// Written once, when the transaction ends.
    totals: HashMap<String, Counters>,
}

impl<'t> Open<'t> {
    pub fn new(transaction: &'t WriteTransaction) -> Result<Self, TableError> {
        let [states, prints, calls, journal] = tables::PARTS.map(|t| transaction.open_table(t));
        Ok(Self {
            parts: [states?, prints?, calls?, journal?],
            entries: transaction.open_table(tables::ENTRIES)?,
            watches: transaction.open_table(tables::WATCHES)?,
            notes: transaction.open_table(tables::NOTES)?,
            counters: transaction.open_table(tables::COUNTERS)?,
            totals: HashMap::new(),
        })
    }

    pub fn finish(mut self) -> Result<(), StorageError> {
        for (route, totals) in &self.totals {
            self.counters.insert(route.as_str(), totals.0.to_vec())?;
        }
        Ok(())
    }

    fn add(&mut self, route: &str, deltas: Counters) -> Result<Counters, StorageError> {
        if let Some(totals) = self.totals.get_mut(route) {
            *totals += deltas;
            return Ok(*totals);
        }
        let mut totals = tables::read_counters(&self.counters, route)?;
        totals += deltas;
        self.totals.insert(route.to_owned(), totals);
        Ok(totals)
    }

    pub fn record(&mut self, route: &str, record: &Record) -> Applied {
        let key = RouteKey::of(route);
        let totals = self.add(route, Counters::default())?;
        if totals[Counter::BacklogBytes].unsigned_abs() >= record.backlog_bytes_max {
            return Ok(Err(StoreError::BacklogFull));
        }
        let batch = totals.last_batch() + 1;
        if totals[Counter::KeyWatches] > 0 {
            self.mark_hits(key, batch, record.hashes.iter().map(|print| print.identity))?;
        }
        if totals[Counter::ContentWatches] > 0 {
            self.mark_hits(key, batch, record.hashes.iter().map(|print| print.content))?;
        }
        self.write(key, batch, &record.writes)?;
        let mut deltas = record.writes.deltas;
        deltas[Counter::LastBatch] = 1;
        self.add(route, deltas)?;
        Ok(Ok(batch))
    }

    fn mark_hits(
        &mut self,
        key: RouteKey,
        batch: BatchNumber,
        hashes: impl Iterator<Item = u128>,
    ) -> Result<(), StorageError> {
        let mut watchers = Vec::new();
        for hash in hashes {
            watchers.extend(self.watches.get(key.watch(hash))?.iter().flat_map(|row| row.value()));
            watchers.dedup();
        }
        for watcher in watchers {
            self.entries.insert(&key.entry(Index::Hit, Entry::at(watcher, batch)), ())?;
        }
        Ok(())
    }

    pub fn commit(&mut self, route: &str, commit: &Commit) -> Applied {
        let key = RouteKey::of(route);
        if !self.is_as_expected(route, key, commit)? {
            return Ok(Err(StoreError::Conflict));
        }
        let mut deltas = commit.deltas;
        for change in &commit.changes {
            for &later in &change.hits_seen {
                self.entries.remove(&key.entry(Index::Hit, Entry::at(change.batch, later)))?;
            }
            self.write(key, change.batch, &change.writes)?;
            deltas += change.writes.deltas;
        }
        for note in &commit.notes {
            match &note.value {
                Some(value) => self.notes.insert((route, note.key.as_str()), &value[..])?,
                None => self.notes.remove((route, note.key.as_str()))?,
            };
        }
        self.add(route, deltas)?;
        Ok(Ok(0))
    }

    fn is_as_expected(
        &self,
        route: &str,
        key: RouteKey,
        commit: &Commit,
    ) -> Result<bool, StorageError> {
        for change in &commit.changes {
            let (table, state_key) = key.part(change.batch, Part::State);
            let state = self.parts[table].get(&state_key)?;
            if state.and_then(|state| state.value().first_chunk().copied()) != change.expect {
                return Ok(false);
            }
            if change.unless_hit {
                let first = key.scan(&self.entries, Index::Hit, Entry::at(change.batch, 0), 1)?;
                if first.iter().any(|hit| hit.rank == change.batch) {
                    return Ok(false);
                }
            }
        }
        for note in &commit.notes {
            if let Expect::Exactly(expected) = &note.expect {
                let found = self.notes.get((route, note.key.as_str()))?;
                if found.as_ref().map(|row| row.value()) != expected.as_deref() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn write(
        &mut self,
        key: RouteKey,
        batch: BatchNumber,
        writes: &Writes,
    ) -> Result<(), StorageError> {
        for &part in &writes.delete {
            let (table, part_key) = key.part(batch, part);
            self.parts[table].remove(&part_key)?;
        }
        for (part, value) in &writes.put {
            let (table, part_key) = key.part(batch, *part);
            self.parts[table].insert(&part_key, &value[..])?;
        }
        for &(index, rank) in &writes.leave {
            self.entries.remove(&key.entry(index, Entry::at(rank, batch)))?;
        }
        for &(index, rank) in &writes.enter {
            self.entries.insert(&key.entry(index, Entry::at(rank, batch)), ())?;
        }
        let unwatched = writes.unwatch.iter().map(|watch| (watch, None));
        for (watch, added) in unwatched.chain(writes.watch.iter().map(|w| (w, Some(batch)))) {
            let hash = key.watch(watch.0);
            let mut watchers = self.watches.get(hash)?.map(|row| row.value()).unwrap_or_default();
            watchers.retain(|watcher| *watcher != batch);
            watchers.extend(added);
            if watchers.is_empty() {
                self.watches.remove(hash)?;
            } else {
                self.watches.insert(hash, watchers)?;
            }
        }
        Ok(())
    }
}
