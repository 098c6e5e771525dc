//! The tables of the embedded store, and their keys.

use redb::{ReadableTable, StorageError, TableDefinition};
use xxhash_rust::xxh3::xxh3_64;

use crate::ledger::{BatchNumber, Counters, Index};
use crate::store::{Entry, Part};

/// A route's hash, a batch number and a journal number.
pub type PartKey = [u8; 20];
/// A route's hash, the index, a rank and a batch number.
pub type EntryKey = [u8; 25];
pub type Parts = TableDefinition<'static, &'static PartKey, &'static [u8]>;

pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
pub const COUNTERS: TableDefinition<&str, Vec<i64>> = TableDefinition::new("counters");
pub const ENTRIES: TableDefinition<&EntryKey, ()> = TableDefinition::new("entries");
/// The batches that watch a hash.
pub const WATCHES: TableDefinition<u128, Vec<BatchNumber>> = TableDefinition::new("watches");
pub const NOTES: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("notes");
/// A table for each kind of part, so that rewriting a state never moves a call.
pub const PARTS: [Parts; 4] = [
    TableDefinition::new("states"),
    TableDefinition::new("prints"),
    TableDefinition::new("calls"),
    TableDefinition::new("journal"),
];

#[derive(Clone, Copy)]
pub struct RouteKey(u64);

impl RouteKey {
    pub fn of(route: &str) -> Self {
        Self(xxh3_64(route.as_bytes()))
    }

    /// The table's place in [`PARTS`], and the key.
    pub fn part(self, batch: BatchNumber, part: Part) -> (usize, PartKey) {
        let (table, number) = match part {
            Part::State => (0, 0),
            Part::Prints => (1, 0),
            Part::Call => (2, 0),
            Part::Journal(number) => (3, number),
        };
        let mut key = PartKey::default();
        key[..8].copy_from_slice(&self.0.to_be_bytes());
        key[8..16].copy_from_slice(&batch.to_be_bytes());
        key[16..].copy_from_slice(&number.to_be_bytes());
        (table, key)
    }

    pub fn entry(self, index: Index, entry: Entry) -> EntryKey {
        let mut key = EntryKey::default();
        key[..8].copy_from_slice(&self.0.to_be_bytes());
        key[8] = index as u8;
        key[9..17].copy_from_slice(&entry.rank.to_be_bytes());
        key[17..].copy_from_slice(&entry.batch.to_be_bytes());
        key
    }

    pub fn watch(self, hash: u128) -> u128 {
        hash ^ u128::from(self.0)
    }

    pub fn scan(
        self,
        entries: &impl ReadableTable<&'static EntryKey, ()>,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StorageError> {
        let (first, last) = (self.entry(index, from), self.entry(index, Entry::at(!0, !0)));
        let read = |key: &EntryKey| {
            let [.., last_16] = key.as_rchunks::<16>().1 else { return Entry::default() };
            let both = u128::from_be_bytes(*last_16);
            Entry::at((both >> 64) as u64, both as u64)
        };
        entries.range(&first..=&last)?.take(limit).map(|row| Ok(read(row?.0.value()))).collect()
    }
}

pub fn read_counters(
    table: &impl ReadableTable<&'static str, Vec<i64>>,
    route: &str,
) -> Result<Counters, StorageError> {
    let mut counters = Counters::default();
    let stored = table.get(route)?.map(|row| row.value()).unwrap_or_default();
    counters.0.iter_mut().zip(stored).for_each(|(counter, value)| *counter = value);
    Ok(counters)
}
