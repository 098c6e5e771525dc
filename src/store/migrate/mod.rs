//! Moves a stopped ledger from one store to another, a page at a time.

mod marks;
mod pages;

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

pub use self::marks::check_servable;
use self::marks::{MOVED, Moved, UNFINISHED, check_whole};
use self::pages::{Notes, Stored, Walk, read_to_copy};
use super::{
    Change, Commit, Entry, NO_ROUTE, NoteChange, Part, Pricing, Store, StoreError, Writes,
    encoded_batch, stamp_of,
};
use crate::ledger::{Batch, BatchNumber, Charge, Counter, Counters, Footprint, Index, ItemHashes};

const IN_USE: &str = "the source is in use: stop every replica first";
const PAGE: usize = 128;
/// A running replica writes a note more than once a second.
const QUIET_FOR: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copied {
    pub routes: usize,
    pub batches: u64,
    pub open_items: i64,
}

fn refuse<T>(why: impl Into<String>) -> Result<T, StoreError> {
    Err(StoreError::Unusable(why.into()))
}

/// A snapshot that any use of the ledger changes.
#[derive(PartialEq)]
struct Snapshot {
    totals: Vec<(String, Counters)>,
    /// Of the totals, and the notes that belong to no route.
    fingerprint: u64,
}

impl Snapshot {
    async fn of(store: &dyn Store) -> Result<Self, StoreError> {
        let mut totals = Vec::new();
        let mut fingerprint = Xxh3::new();
        for route in store.routes().await? {
            let counters = store.counters(&route).await?;
            if counters != Counters::default() {
                counters.0.iter().for_each(|total| fingerprint.update(&total.to_le_bytes()));
            }
            totals.push((route, counters));
        }
        let mut notes = Notes::of(store, NO_ROUTE);
        while let Some(page) = notes.next().await? {
            for (_, value) in page.iter().filter(|(key, _)| key != MOVED) {
                fingerprint.update(value);
            }
        }
        Ok(Self { totals, fingerprint: fingerprint.digest() })
    }

    fn has_calls(&self) -> bool {
        self.totals.iter().any(|(_, counters)| *counters != Counters::default())
    }
}

#[derive(Default)]
pub struct MigrateOptions {
    /// The target, as people know it. The source names it when it refuses to be served.
    pub target_name: String,
    /// Copies a source that was moved before, and so lacks all that has happened since.
    pub even_if_moved: bool,
}

/// The target must be empty, half copied, or one whose ledger was moved. It is cleared first.
pub async fn migrate(
    source: &(dyn Store + 'static),
    target: &(dyn Store + 'static),
    options: &MigrateOptions,
) -> Result<Copied, StoreError> {
    check_whole(source).await?;
    let mark = target.note(NO_ROUTE, UNFINISHED).await?;
    match Moved::read(source).await? {
        Some(moved) if mark.as_ref() == Some(&moved.target_mark) => {
            return hand_over(source, target, moved).await;
        }
        Some(Moved { to, .. }) if !options.even_if_moved => {
            return refuse(format!(
                "the source's ledger was moved to {to}: serve that. If it is lost, \
                 `--even-if-moved` copies the source as it was then"
            ));
        }
        _ => {}
    }
    let snapshot = Snapshot::of(source).await?;
    let target_snapshot = Snapshot::of(target).await?;
    if !snapshot.has_calls() {
        return refuse("the source has never recorded a call: check its `store`");
    }
    if mark.is_none() && target_snapshot.has_calls() && Moved::read(target).await?.is_none() {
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
    // One Redis can go by several addresses.
    if source.note(NO_ROUTE, UNFINISHED).await? == copy.mark {
        target.commit(NO_ROUTE, NoteChange::swap(UNFINISHED, copy.mark, None).into()).await?;
        return refuse("the source and the target are the same store");
    }
    for (route, _) in &target_snapshot.totals {
        copy.clear(route).await?;
    }
    target.commit(NO_ROUTE, NoteChange::set(MOVED, None).into()).await?;
    let mut copied = Copied::default();
    for (route, totals) in &snapshot.totals {
        copied.batches += copy.route(route, *totals).await?;
        if route != NO_ROUTE {
            copied.routes += 1;
        }
        copied.open_items += totals.open();
    }
    let moved = Moved {
        to: options.target_name.clone(),
        target_mark: copy.mark.unwrap_or_default(),
        fingerprint: snapshot.fingerprint,
        copied,
    };
    moved.write(source).await?;
    hand_over(source, target, moved).await
}

/// No proxy can start on the source any more, so one that has not changed it by now never will.
async fn hand_over(
    source: &dyn Store,
    target: &dyn Store,
    moved: Moved,
) -> Result<Copied, StoreError> {
    if Snapshot::of(source).await?.fingerprint != moved.fingerprint {
        source.commit(NO_ROUTE, NoteChange::set(MOVED, None).into()).await?;
        return refuse(IN_USE);
    }
    let finished = NoteChange::swap(UNFINISHED, Some(moved.target_mark), None);
    target.commit(NO_ROUTE, finished.into()).await?;
    Ok(moved.copied)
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
        self.target.commit(NO_ROUTE, NoteChange::swap(UNFINISHED, old, new).into()).await
    }

    async fn write(&self, route: &str, changes: Vec<Change>) -> Result<(), StoreError> {
        self.target.commit(route, Commit { changes, ..Commit::default() }).await
    }

    /// Removes a moved ledger, or what an interrupted migration or a proxy with no calls has left.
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

    /// Sets in the target each note that `from` has, but for the marks.
    async fn set_notes(
        &self,
        from: &dyn Store,
        route: &str,
        value: fn(Bytes) -> Option<Bytes>,
    ) -> Result<(), StoreError> {
        let mut pages = Notes::of(from, route);
        while let Some(mut page) = pages.next().await? {
            page.retain(|(key, _)| route != NO_ROUTE || ![UNFINISHED, MOVED].contains(&&**key));
            let notes = page.into_iter().map(|(key, old)| NoteChange::set(key, value(old)));
            let commit = Commit { notes: notes.collect(), ..Commit::default() };
            self.target.commit(route, commit).await?;
        }
        Ok(())
    }

    /// Returns how many batches it copied.
    async fn route(&mut self, route: &str, mut totals: Counters) -> Result<u64, StoreError> {
        self.hits(route).await?;
        let mut walk = Walk::of(self.source, route);
        let mut batches = 0;
        let mut found = Counters::default();
        while let Some(page) = walk.next().await? {
            found += self.batches(route, &page).await?;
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
        for counter in [Counter::BacklogBytes, Counter::HistoryBytes] {
            totals[counter] = found[counter];
        }
        self.set_notes(self.source, route, Some).await?;
        self.target.commit(route, Commit { deltas: totals, ..Commit::default() }).await?;
        Ok(batches)
    }

    /// A hit is an entry of the later batch, so it is written while no batch has a state.
    async fn hits(&self, route: &str) -> Result<(), StoreError> {
        let mut from = Entry::default();
        loop {
            let hits = self.source.scan(route, Index::Hit, from, PAGE).await?;
            let Some(last) = hits.last() else { return Ok(()) };
            from = last.next();
            self.write(route, Change::of_hits(hits)).await?;
        }
    }

    /// The states and indexes go first, so that `clear` can find whatever else was written.
    /// Returns what the batches add to the target's totals.
    async fn batches(&self, route: &str, page: &[Stored]) -> Result<Counters, StoreError> {
        let create = |stored: &Stored| {
            let mut writes = Writes::between(&Footprint::default(), &stored.footprint);
            writes.deltas = Counters::default();
            writes.put.push((Part::State, stored.state.clone()));
            writes.put.extend(stored.hashes.clone().map(|hashes| (Part::Hashes, hashes)));
            Change { expect: None, ..stored.change(writes) }
        };
        self.write(route, page.iter().map(create).collect()).await?;
        let mut charges = vec![Charge::default(); page.len()];
        let journal_len = page.iter().map(|stored| stored.journal_len).max().unwrap_or(0);
        for part in [Part::Call, Part::Keys].into_iter().chain((0..journal_len).map(Part::Journal))
        {
            let has_it = |(stored, _): &(&Stored, _)| match part {
                Part::Journal(number) => number < stored.journal_len,
                _ => true,
            };
            self.part(route, part, page.iter().zip(&mut charges).filter(has_it).collect()).await?;
        }
        self.charge_anew(route, page, charges).await
    }

    async fn part(
        &self,
        route: &str,
        part: Part,
        mut of: Vec<(&Stored, &mut Charge)>,
    ) -> Result<(), StoreError> {
        let pricing = Pricing { store: self.target, route };
        while !of.is_empty() {
            let numbers: Vec<BatchNumber> = of.iter().map(|(stored, _)| stored.number).collect();
            let values = read_to_copy(self.source, route, part, &numbers).await?;
            let mut changes = Vec::new();
            for ((stored, charge), value) in of.drain(..values.len()).zip(values) {
                let Some(value) = value else { continue };
                let mut put = vec![(part, value)];
                pricing.charge_parts(charge, &mut put);
                changes.push(stored.change(Writes {
                    put,
                    is_compressed: true,
                    ..Writes::default()
                }));
            }
            self.write(route, changes).await?;
        }
        Ok(())
    }

    /// Writes the states again, at the target's prices.
    async fn charge_anew(
        &self,
        route: &str,
        page: &[Stored],
        charges: Vec<Charge>,
    ) -> Result<Counters, StoreError> {
        let pricing = Pricing { store: self.target, route };
        let mut totals = Counters::default();
        let mut changes = Vec::new();
        for (stored, charge) in page.iter().zip(charges) {
            let mut batch = Batch::decode(encoded_batch(&stored.state))?;
            *batch.charge_mut() = charge;
            let stamp = stamp_of(&stored.state).unwrap_or_default();
            let hashes = ItemHashes(stored.hashes.clone().unwrap_or_default());
            let (state, footprint) = pricing.state(stamp, &mut batch, &hashes)?;
            totals += footprint.counters;
            changes.push(
                stored.change(Writes { put: vec![(Part::State, state)], ..Writes::default() }),
            );
        }
        self.write(route, changes).await?;
        Ok(totals)
    }
}

#[cfg(test)]
mod tests;
