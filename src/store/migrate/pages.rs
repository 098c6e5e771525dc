//! Reads all of a route's batches and notes, in pages of bounded size.

use bytes::Bytes;

use super::PAGE;
use crate::ledger::{Batch, BatchNumber, Footprint, Index, Prints};
use crate::store::{Change, Entry, Part, STAMP_LEN, Store, StoreError, Writes};

/// Every batch is in at least one of these, and in each at most once.
const INDEXES: [Index; 5] =
    [Index::Sending, Index::Blocked, Index::Error, Index::History, Index::Callback];
/// A page ends once it has so many, since Redis serves nobody else while it writes them.
const PAGE_WATCHES: usize = 20_000;

pub struct Stored {
    pub number: BatchNumber,
    pub state: Bytes,
    pub prints: Option<Bytes>,
    pub footprint: Footprint,
    pub journal_len: u32,
}

impl Stored {
    pub fn change(&self, writes: Writes) -> Change {
        let expect = self.state.first_chunk().copied();
        Change { batch: self.number, expect, writes, ..Change::default() }
    }
}

pub struct Walk<'s> {
    store: &'s dyn Store,
    route: &'s str,
    indexes: &'static [Index],
    from: Entry,
}

impl<'s> Walk<'s> {
    pub fn of(store: &'s dyn Store, route: &'s str) -> Self {
        Self { store, route, indexes: &INDEXES, from: Entry::default() }
    }

    /// A batch comes once, under the first index that it is in. A page may be empty.
    pub async fn next(&mut self) -> Result<Option<Vec<Stored>>, StoreError> {
        let Some((&index, rest)) = self.indexes.split_first() else { return Ok(None) };
        let entries = self.store.scan(self.route, index, self.from, PAGE).await?;
        if entries.is_empty() {
            (self.indexes, self.from) = (rest, Entry::default());
        }
        let numbers: Vec<_> = entries.iter().map(|entry| entry.batch).collect();
        let states = self.store.read(self.route, Part::State, &numbers).await?;
        let prints = self.store.read(self.route, Part::Prints, &numbers).await?;
        let (mut page, mut watches) = (Vec::new(), 0);
        for ((entry, state), prints) in entries.into_iter().zip(states).zip(prints) {
            self.from = entry.next();
            let state = state.unwrap_or_default();
            let batch = Batch::decode(state.get(STAMP_LEN..).unwrap_or_default())?;
            let footprint = batch.footprint(&Prints(prints.clone().unwrap_or_default()));
            let mut indexes = footprint.entries.iter().map(|(index, _)| *index);
            if indexes.find(|index| INDEXES.contains(index)) == Some(index) {
                watches += footprint.watches.len();
                let journal_len = batch.journal_len();
                page.push(Stored { number: entry.batch, state, prints, footprint, journal_len });
            }
            if watches >= PAGE_WATCHES {
                break;
            }
        }
        Ok(Some(page))
    }
}

pub struct Notes<'s> {
    store: &'s dyn Store,
    route: &'s str,
    from: String,
}

impl<'s> Notes<'s> {
    pub fn of(store: &'s dyn Store, route: &'s str) -> Self {
        Self { store, route, from: String::new() }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<(String, Bytes)>>, StoreError> {
        let page = self.store.notes(self.route, &self.from, "\u{10ffff}", PAGE).await?;
        let Some((last, _)) = page.last() else { return Ok(None) };
        self.from = format!("{last}\0");
        Ok(Some(page))
    }
}
