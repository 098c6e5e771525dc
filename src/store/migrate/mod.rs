//! Copies a stopped ledger from one store to another, a page at a time.
//!
//! The target carries a mark from before its first write until after its last. A marked store is
//! never served, and the next migration into it clears it first.

mod pages;

use std::time::Duration;

use bytes::Bytes;

use self::pages::{Notes, Stored, Walk, read_to_copy};
use super::{Change, Commit, Entry, NO_ROUTE, NoteChange, Part, Store, StoreError, Writes};
use crate::ledger::{BatchNumber, Counter, Counters, Footprint, Index};

const MARK: &str = "migration";
const PAGE: usize = 128;
/// A running replica writes a note more than once a second.
const QUIET_FOR: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    pub routes: usize,
    pub batches: u64,
    pub open_items: i64,
}

fn refuse<T>(why: impl Into<String>) -> Result<T, StoreError> {
    Err(StoreError::Unusable(why.into()))
}

/// Call this before serving a store.
pub async fn check_whole(store: &(dyn Store + 'static)) -> Result<(), StoreError> {
    match store.note(NO_ROUTE, MARK).await? {
        Some(_) => refuse("the store holds half a ledger: run `backorder migrate` into it again"),
        None => Ok(()),
    }
}

/// A snapshot that any use of the ledger changes.
#[derive(PartialEq)]
struct Snapshot {
    totals: Vec<(String, Counters)>,
    notes: u64,
}

impl Snapshot {
    async fn of(store: &dyn Store) -> Result<Self, StoreError> {
        let mut totals = Vec::new();
        for route in store.routes().await? {
            let counters = store.counters(&route).await?;
            totals.push((route, counters));
        }
        let mut notes = Notes::of(store, NO_ROUTE);
        let mut hash = 0;
        while let Some(page) = notes.next().await? {
            for (_, value) in page {
                hash = xxhash_rust::xxh3::xxh3_64_with_seed(&value, hash);
            }
        }
        Ok(Self { totals, notes: hash })
    }

    fn has_calls(&self) -> bool {
        self.totals.iter().any(|(_, counters)| *counters != Counters::default())
    }
}

/// Leaves `source` as it is.
pub async fn migrate(
    source: &(dyn Store + 'static),
    target: &(dyn Store + 'static),
) -> Result<Copied, StoreError> {
    const IN_USE: &str = "the source is in use: stop every replica first";
    check_whole(source).await?;
    let snapshot = Snapshot::of(source).await?;
    let target_snapshot = Snapshot::of(target).await?;
    let mark = target.note(NO_ROUTE, MARK).await?;
    if !snapshot.has_calls() {
        return refuse("the source has never recorded a call: check its `store`");
    }
    if mark.is_none() && target_snapshot.has_calls() {
        return refuse("the target already holds a ledger: choose another `path` or `prefix`");
    }
    // A store that is not shared is locked by whoever has it open.
    if source.is_shared() || target.is_shared() {
        tokio::time::sleep(QUIET_FOR).await;
    }
    if Snapshot::of(source).await? != snapshot {
        return refuse(IN_USE);
    }
    if Snapshot::of(target).await? != target_snapshot {
        return refuse("the target is in use: stop every replica and any other migration first");
    }

    let mut copy = Migration { source, target, mark };
    copy.renew_mark().await?;
    for (route, _) in &target_snapshot.totals {
        copy.clear(route).await?;
    }
    let mut copied = Copied::default();
    for (route, totals) in &snapshot.totals {
        copied.batches += copy.route(route, *totals).await?;
        if route != NO_ROUTE {
            copied.routes += 1;
        }
        copied.open_items += totals.open();
    }
    if Snapshot::of(source).await? != snapshot {
        return refuse(IN_USE);
    }
    target.commit(NO_ROUTE, NoteChange::swap(MARK, copy.mark, None).into()).await?;
    Ok(copied)
}

struct Migration<'s> {
    source: &'s dyn Store,
    target: &'s dyn Store,
    mark: Option<Bytes>,
}

impl Migration<'_> {
    /// Shows that the target is in use, and fails if another migration has taken it.
    async fn renew_mark(&mut self) -> Result<(), StoreError> {
        let new = Some(Bytes::from(fastrand::u64(..).to_string()));
        let old = std::mem::replace(&mut self.mark, new.clone());
        self.target.commit(NO_ROUTE, NoteChange::swap(MARK, old, new).into()).await
    }

    async fn write(&self, route: &str, changes: Vec<Change>) -> Result<(), StoreError> {
        self.target.commit(route, Commit { changes, ..Commit::default() }).await
    }

    /// Removes what an interrupted migration, or a proxy that took no calls, has left.
    async fn clear(&mut self, route: &str) -> Result<(), StoreError> {
        let mut walk = Walk::of(self.target, route);
        while let Some(page) = walk.next().await? {
            let remove = |stored: &Stored| {
                let mut writes = Writes::between(&stored.footprint, &Footprint::default());
                writes.deltas = Counters::default();
                writes.delete = Part::all(stored.journal_len).collect();
                stored.change(writes)
            };
            self.write(route, page.iter().map(remove).collect()).await?;
            self.renew_mark().await?;
        }
        while let hits = self.target.scan(route, Index::Hit, Entry::default(), PAGE).await?
            && !hits.is_empty()
        {
            let seen = hits.chunk_by(|a, b| a.rank == b.rank).map(|run| Change {
                batch: run[0].rank,
                hits_seen: run.iter().map(|hit| hit.batch).collect(),
                ..Change::default()
            });
            self.write(route, seen.collect()).await?;
        }
        self.set_notes(self.target, route, |_| None).await?;
        let deltas = Counters::default() - self.target.counters(route).await?;
        self.target.commit(route, Commit { deltas, ..Commit::default() }).await
    }

    /// Sets in the target each note that `from` has, but for the mark.
    async fn set_notes(
        &self,
        from: &dyn Store,
        route: &str,
        value: fn(Bytes) -> Option<Bytes>,
    ) -> Result<(), StoreError> {
        let mut pages = Notes::of(from, route);
        while let Some(mut page) = pages.next().await? {
            page.retain(|(key, _)| (route, key.as_str()) != (NO_ROUTE, MARK));
            let notes = page.into_iter().map(|(key, old)| NoteChange::set(key, value(old)));
            let commit = Commit { notes: notes.collect(), ..Commit::default() };
            self.target.commit(route, commit).await?;
        }
        Ok(())
    }

    /// Returns how many batches it copied.
    async fn route(&mut self, route: &str, totals: Counters) -> Result<u64, StoreError> {
        self.hits(route).await?;
        let mut walk = Walk::of(self.source, route);
        let mut batches = 0;
        let mut found = Counters::default();
        while let Some(page) = walk.next().await? {
            self.batches(route, &page).await?;
            page.iter().for_each(|stored| found += stored.footprint.counters);
            batches += page.len() as u64;
            self.renew_mark().await?;
        }
        for counter in [Counter::Sending, Counter::Blocked, Counter::Error] {
            if found[counter] != totals[counter] {
                return refuse(format!(
                    "the source is in use or damaged: `{route}` counts {} items as {counter}, \
                     and {} were found",
                    totals[counter], found[counter]
                ));
            }
        }
        self.set_notes(self.source, route, Some).await?;
        self.target.commit(route, Commit { deltas: totals, ..Commit::default() }).await?;
        Ok(batches)
    }

    /// A hit is an entry of the later batch, so it is written while no batch has a state.
    async fn hits(&self, route: &str) -> Result<(), StoreError> {
        let mut from = Entry::default();
        loop {
            let mut hits = self.source.scan(route, Index::Hit, from, PAGE).await?;
            let Some(last) = hits.last() else { return Ok(()) };
            from = last.next();
            hits.sort_by_key(|hit| hit.batch);
            let entered = hits.chunk_by(|a, b| a.batch == b.batch).map(|run| {
                let enter = run.iter().map(|hit| (Index::Hit, hit.rank)).collect();
                let writes = Writes { enter, ..Writes::default() };
                Change { batch: run[0].batch, writes, ..Change::default() }
            });
            self.write(route, entered.collect()).await?;
        }
    }

    /// The states and indexes go first, so that `clear` can find whatever else was written.
    async fn batches(&self, route: &str, page: &[Stored]) -> Result<(), StoreError> {
        let create = |stored: &Stored| {
            let mut writes = Writes::between(&Footprint::default(), &stored.footprint);
            writes.deltas = Counters::default();
            writes.put.push((Part::State, stored.state.clone()));
            writes.put.extend(stored.hashes.clone().map(|hashes| (Part::Hashes, hashes)));
            Change { expect: None, ..stored.change(writes) }
        };
        self.write(route, page.iter().map(create).collect()).await?;
        self.part(route, Part::Call, page.iter().collect()).await?;
        self.part(route, Part::Keys, page.iter().collect()).await?;
        for number in 0..page.iter().map(|stored| stored.journal_len).max().unwrap_or(0) {
            let having = page.iter().filter(|stored| stored.journal_len > number);
            self.part(route, Part::Journal(number), having.collect()).await?;
        }
        Ok(())
    }

    async fn part(&self, route: &str, part: Part, mut of: Vec<&Stored>) -> Result<(), StoreError> {
        while !of.is_empty() {
            let numbers: Vec<BatchNumber> = of.iter().map(|stored| stored.number).collect();
            let values = read_to_copy(self.source, route, part, &numbers).await?;
            let changes = of.drain(..values.len()).zip(values).filter_map(|(stored, value)| {
                Some(stored.change(Writes { put: vec![(part, value?)], ..Writes::default() }))
            });
            let changes = changes.collect();
            self.write(route, changes).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
