//! One transaction on the index: takes in deltas, and counts what each segment is still needed for.

use std::collections::{BTreeMap, BTreeSet};

use redb::{ReadableTable, Table, WriteTransaction};

use super::appender::Appender;
use super::delta::{Blob, Delta, EntryKey, Note, Parts, RouteId};
use super::fault::Fault;
use super::index::{
    ENTRIES, LOG_POSITION, LOG_SEQUENCE, META, NOTES, NOTES_PAGE, OWNERS, PAGES, TOTALS, USAGE,
};
use super::page::{self, PAGE_LEN, PartKey, Place, Record};
use super::run::{BLOCKS, RUNS, RunTables};
use super::segment::{LogEnd, Pointer, Position, Segment};
use super::watches::{Merge, Runs};
use crate::ledger::{BatchNumber, Index};
use crate::store::Entry;

/// What outlasts a transaction.
pub struct Streams {
    pub states: Appender,
    pub archive: Appender,
    pub watch_runs: Runs,
}

impl Streams {
    pub fn for_part(&mut self, part: PartKey) -> &mut Appender {
        if part.lives_with_states() { &mut self.states } else { &mut self.archive }
    }
}

pub struct Update<'t> {
    pub streams: &'t mut Streams,
    meta: Table<'t, &'static str, u64>,
    pub pages: Table<'t, (u64, u64), &'static [u8]>,
    entries: Table<'t, EntryKey, u64>,
    pub notes: Table<'t, (u64, &'static str), &'static [u8]>,
    totals: Table<'t, &'static str, Vec<i64>>,
    watches: RunTables<'t>,
    pub usage: Table<'t, u64, (u32, u32)>,
    pub owners: Table<'t, (u64, u64, u64), ()>,
    tally: Tally,
}

/// How the bytes that are pointed to change in each segment, and who points there anew.
#[derive(Default)]
struct Tally {
    live: BTreeMap<Segment, i64>,
    owners: BTreeSet<(Segment, u64, u64)>,
}

impl Tally {
    fn add(&mut self, pointer: Pointer, (route, page): (u64, u64)) {
        *self.live.entry(pointer.position.segment).or_default() += weight(pointer);
        self.owners.insert((pointer.position.segment, route, page));
    }

    fn remove(&mut self, pointer: Pointer) {
        *self.live.entry(pointer.position.segment).or_default() -= weight(pointer);
    }
}

/// A value counts with its description in its frame, since a copy would need that again.
fn weight(pointer: Pointer) -> i64 {
    const DESCRIPTION_LEN: i64 = 32;
    i64::from(pointer.len) + DESCRIPTION_LEN
}

impl<'t> Update<'t> {
    pub fn begin(
        transaction: &'t WriteTransaction,
        streams: &'t mut Streams,
    ) -> Result<Self, Fault> {
        Ok(Self {
            streams,
            meta: transaction.open_table(META)?,
            pages: transaction.open_table(PAGES)?,
            entries: transaction.open_table(ENTRIES)?,
            notes: transaction.open_table(NOTES)?,
            totals: transaction.open_table(TOTALS)?,
            watches: RunTables {
                blocks: transaction.open_table(BLOCKS)?,
                runs: transaction.open_table(RUNS)?,
            },
            usage: transaction.open_table(USAGE)?,
            owners: transaction.open_table(OWNERS)?,
            tally: Tally::default(),
        })
    }

    /// `delta` has the writes of the log up to `end` that the index lacks.
    pub fn absorb(&mut self, delta: &Delta, end: LogEnd) -> Result<(), Fault> {
        self.streams.states.sequence = end.sequence;
        self.streams.archive.sequence = end.sequence;
        let mut batches: Vec<_> = delta.batches.iter().map(|(key, parts)| (*key, parts)).collect();
        batches.sort_unstable_by_key(|(key, _)| *key);
        let page_of = |((route, batch), _): &((RouteId, u64), _)| (route.0, batch / PAGE_LEN);
        let mut changes = Vec::new();
        for page in batches.chunk_by(|a, b| page_of(a) == page_of(b)) {
            changes.clear();
            for (batch, parts) in page {
                let is_closed = delta.has_entered(batch.0, Index::History, Entry::at(0, batch.1));
                self.place_parts(*batch, parts, is_closed, &mut changes)?;
            }
            self.change_page(page_of(&page[0]), &changes)?;
        }
        for (key, change) in &delta.entries {
            let old = self.entries.get(key)?.map_or(0, |bits| bits.value());
            match old & !change.left | change.entered {
                new if new == old => {}
                0 => _ = self.entries.remove(key)?,
                new => _ = self.entries.insert(key, new)?,
            }
        }
        for (key, note) in &delta.notes {
            let note = match note {
                Some(Note::Large(Blob { held: Some(value), .. })) => {
                    Some(self.streams.archive.add_note(key.clone(), Some(value))?)
                }
                note => note.clone(),
            };
            self.set_note(key.0, &key.1, note)?;
        }
        for (route, totals) in &delta.totals {
            self.totals.insert(&**route, totals)?;
        }
        self.streams.watch_runs.absorb(&mut self.watches, delta)?;
        self.meta.insert(LOG_POSITION, end.position.packed())?;
        self.meta.insert(LOG_SEQUENCE, end.sequence)?;
        self.note_end(end.position)?;
        self.count()
    }

    pub fn merge_watches(&mut self, merge: Merge) -> Result<(), Fault> {
        self.streams.watch_runs.merge(&mut self.watches, merge)
    }

    /// Adds the batch's records to `changes`. Its state and keys are copied out of the log, and so are
    /// the hashes of an open batch, which are read with its state.
    fn place_parts(
        &mut self,
        batch: (RouteId, BatchNumber),
        parts: &Parts,
        is_closed: bool,
        changes: &mut Vec<(Place, Option<Record>)>,
    ) -> Result<(), Fault> {
        if parts.get(PartKey::STATE).is_some() {
            let place = page::place(batch.1, PartKey::STAMP);
            changes.push((place, parts.stamp.map(|stamp| Record::of_stamp(place, stamp))));
        }
        for (part, blob) in &parts.changed {
            let is_copied = part.lives_with_states() || (*part == PartKey::HASHES && !is_closed);
            let pointer = match blob {
                Some(Blob { held: Some(value), .. }) if is_copied => {
                    Some(self.streams.states.add_part(batch, *part, Some(value))?)
                }
                blob => blob.as_ref().map(|blob| blob.pointer),
            };
            let place = page::place(batch.1, *part);
            changes.push((place, pointer.map(|pointer| Record::of_pointer(place, pointer))));
        }
        Ok(())
    }

    /// `changes` are sorted.
    pub fn change_page(
        &mut self,
        key: (u64, u64),
        changes: &[(Place, Option<Record>)],
    ) -> Result<(), Fault> {
        let old = self.pages.get(key)?;
        let new = page::changed(old.as_ref().map_or(&[], |old| old.value()), changes, |record| {
            record.pointer().into_iter().for_each(|pointer| self.tally.remove(pointer));
        });
        drop(old);
        let pointers = changes.iter().filter_map(|(_, record)| record.as_ref()?.pointer());
        pointers.for_each(|pointer| self.tally.add(pointer, key));
        match new.is_empty() {
            true => self.pages.remove(key)?,
            false => self.pages.insert(key, &new[..])?,
        };
        Ok(())
    }

    pub fn set_note(&mut self, route: RouteId, key: &str, note: Option<Note>) -> Result<(), Fault> {
        let old = match &note {
            Some(note) => self.notes.insert((route.0, key), &postcard::to_stdvec(note)?[..])?,
            None => self.notes.remove((route.0, key))?,
        };
        if let Some(old) = old
            && let Note::Large(blob) = postcard::from_bytes(old.value())?
        {
            self.tally.remove(blob.pointer);
        }
        if let Some(Note::Large(blob)) = note {
            self.tally.add(blob.pointer, (route.0, NOTES_PAGE));
        }
        Ok(())
    }

    /// The segment is at least this long. An empty one may have no file, and is left out.
    pub fn note_end(&mut self, end: Position) -> Result<(), Fault> {
        if end.offset == 0 {
            return Ok(());
        }
        self.change_usage(end.segment, |(len, live)| (len.max(end.offset), live))
    }

    fn change_usage(
        &mut self,
        segment: Segment,
        change: impl FnOnce((u32, u32)) -> (u32, u32),
    ) -> Result<(), Fault> {
        let old = self.usage.get(segment.packed())?.map(|row| row.value());
        self.usage.insert(segment.packed(), change(old.unwrap_or_default()))?;
        Ok(())
    }

    /// Makes the copies durable, and writes what each segment now holds. Call it before the commit.
    pub fn count(&mut self) -> Result<(), Fault> {
        for end in [self.streams.states.finish()?, self.streams.archive.finish()?].concat() {
            self.note_end(end)?;
        }
        let Tally { live, owners } = std::mem::take(&mut self.tally);
        for (segment, change) in live {
            self.change_usage(segment, |(len, live)| (len, (i64::from(live) + change) as u32))?;
        }
        for (segment, route, page) in owners {
            self.owners.insert((segment.packed(), route, page), ())?;
        }
        Ok(())
    }

    pub fn forget(&mut self, segment: Segment) -> Result<(), Fault> {
        self.usage.remove(segment.packed())?;
        Ok(self.owners.retain_in(owners_of(segment), |_, ()| false)?)
    }
}

pub fn owners_of(segment: Segment) -> std::ops::Range<(u64, u64, u64)> {
    (segment.packed(), 0, 0)..(segment.packed() + 1, 0, 0)
}
