//! The newest word on each part and note, and every place where its value may be. It is kept in a
//! scratch file, so that memory does not grow with the ledger.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use crate::ledger::Index;
use crate::store::embedded::delta::{Blob, Delta, EntryKey, Note};
use crate::store::embedded::fault::Fault;
use crate::store::embedded::page::PartKey;
use crate::store::embedded::segment::{Pointer, Position};

/// By route and batch: [`FoundParts`], in postcard.
pub const BATCHES: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("batches");
/// By route and key: a [`Found`], in postcard.
pub const FOUND_NOTES: TableDefinition<(u64, &str), &[u8]> = TableDefinition::new("notes");
pub const FOUND_ENTRIES: TableDefinition<EntryKey, u64> = TableDefinition::new("entries");
/// No state says what the first has, and no journal what the second has.
const KEPT_INDEXES: [u8; 2] = [Index::Hit as u8, Index::Callback as u8];
const COPIES_MAX: usize = 8;

pub type FoundParts = BTreeMap<PartKey, Found>;

/// The index or the frame that speaks of a value.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Source {
    pub sequence: u64,
    /// For a frame of the log.
    pub logged_at: Option<Position>,
}

#[derive(Serialize, Deserialize)]
pub enum Content {
    Removed,
    Inline(Bytes),
    /// The store itself reads the first.
    Copies(Vec<Pointer>),
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub source: Source,
    pub content: Content,
}

impl Content {
    fn of_blob(blob: Option<&Blob>) -> Self {
        match blob {
            None => Self::Removed,
            // Format 1 kept short values in its rows, and they have no place in a segment.
            Some(Blob { pointer, held: Some(value) }) if pointer.position.segment.number == 0 => {
                Self::Inline(value.clone())
            }
            Some(blob) => Self::Copies(vec![blob.pointer]),
        }
    }

    fn of_note(note: Option<&Note>) -> Self {
        match note {
            Some(Note::Small(value)) => Self::Inline(value.clone()),
            note => Self::of_blob(note.and_then(Note::blob)),
        }
    }
}

/// With no `source`, `content` counts only as one more copy of what is known.
fn merged(known: Option<Found>, content: Content, source: Option<Source>) -> Option<Found> {
    let Some(mut known) = known else { return Some(Found { source: source?, content }) };
    let newer = source.filter(|source| source.sequence >= known.source.sequence);
    let value_of = |copies: &[Pointer]| copies.first().map(|it| (it.len, it.checksum));
    match (&mut known.content, content) {
        (Content::Copies(copies), Content::Copies(more)) if value_of(copies) == value_of(&more) => {
            copies.extend(more);
            copies.dedup();
            copies.truncate(COPIES_MAX);
        }
        (old, new) if newer.is_some() => *old = new,
        _ => {}
    }
    known.source = newer.unwrap_or(known.source);
    Some(known)
}

pub struct Catalog<'t> {
    batches: Table<'t, (u64, u64), &'static [u8]>,
    notes: Table<'t, (u64, &'static str), &'static [u8]>,
    entries: Table<'t, EntryKey, u64>,
    pub totals: BTreeMap<String, (Source, Vec<i64>)>,
    pub routes: BTreeSet<u64>,
}

impl<'t> Catalog<'t> {
    pub fn new(transaction: &'t WriteTransaction) -> Result<Self, Fault> {
        Ok(Self {
            batches: transaction.open_table(BATCHES)?,
            notes: transaction.open_table(FOUND_NOTES)?,
            entries: transaction.open_table(FOUND_ENTRIES)?,
            totals: BTreeMap::new(),
            routes: BTreeSet::new(),
        })
    }

    /// `source` is none for a frame that the index has taken in. Give the log in its order.
    pub fn add(&mut self, delta: &Delta, source: Option<Source>) -> Result<(), Fault> {
        for ((route, batch), parts) in &delta.batches {
            let key = (route.0, *batch);
            let row = self.batches.get(key)?.map(|row| postcard::from_bytes(row.value()));
            let mut known: FoundParts = row.transpose()?.unwrap_or_default();
            for (part, blob) in &parts.changed {
                let found = merged(known.remove(part), Content::of_blob(blob.as_ref()), source);
                known.extend(found.map(|found| (*part, found)));
            }
            if !known.is_empty() {
                self.batches.insert(key, &postcard::to_stdvec(&known)?[..])?;
                self.routes.insert(route.0);
            }
        }
        for ((route, key), note) in &delta.notes {
            let key = (route.0, &**key);
            let known = self.notes.get(key)?.map(|row| postcard::from_bytes(row.value()));
            if let Some(found) = merged(known.transpose()?, Content::of_note(note.as_ref()), source)
            {
                self.notes.insert(key, &postcard::to_stdvec(&found)?[..])?;
                self.routes.insert(route.0);
            }
        }
        let Some(source) = source else { return Ok(()) };
        for (key, change) in delta.entries.iter().filter(|(key, _)| KEPT_INDEXES.contains(&key.1)) {
            let old = self.entries.get(key)?.map_or(0, |bits| bits.value());
            self.entries.insert(key, old & !change.left | change.entered)?;
        }
        for (route, totals) in &delta.totals {
            self.totals.insert(route.clone(), (source, totals.clone()));
        }
        Ok(())
    }
}
