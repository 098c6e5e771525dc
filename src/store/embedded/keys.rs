//! The keys of the index. Numbers are big-endian, so that keys sort as they do.

use std::ops::Deref;

use xxhash_rust::xxh3::xxh3_64;

use super::fault::Fault;
use super::index::Values;
use crate::ledger::{BatchNumber, Counters, Index};
use crate::store::{Entry, Part};

pub const COUNTERS: u8 = b'c';
const ENTRY: u8 = b'e';
const NOTE: u8 = b'n';
const PART: u8 = b'p';
pub const WATCH: u8 = b'w';

/// A key short enough to need no allocation.
pub struct Key([u8; 26], usize);

impl Key {
    fn of(pieces: &[&[u8]]) -> Self {
        let mut key = Self([0; 26], 0);
        for piece in pieces {
            key.0[key.1..][..piece.len()].copy_from_slice(piece);
            key.1 += piece.len();
        }
        key
    }
}

impl Deref for Key {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

/// The hash of a route's name.
#[derive(Clone, Copy)]
pub struct RouteKey(u64);

impl RouteKey {
    pub fn of(route: &str) -> Self {
        Self(xxh3_64(route.as_bytes()))
    }

    /// A batch's parts are neighbours, so that writing or removing it touches one page.
    pub fn part(self, batch: BatchNumber, part: Part) -> Key {
        let number = match part {
            Part::State => 0,
            Part::Prints => 1,
            Part::Call => 2,
            Part::Journal(number) => number.saturating_add(3),
        };
        Key::of(&[&[PART], &self.0.to_be_bytes(), &batch.to_be_bytes(), &number.to_be_bytes()])
    }

    pub fn entry(self, index: Index, Entry { rank, batch }: Entry) -> Key {
        let (route, rank, batch) = (self.0.to_be_bytes(), rank.to_be_bytes(), batch.to_be_bytes());
        Key::of(&[&[ENTRY], &route, &[index as u8], &rank, &batch])
    }

    pub fn watch_hash(self, hash: u128) -> u128 {
        hash ^ u128::from(self.0)
    }

    pub fn note(self, key: &str) -> Vec<u8> {
        [&[NOTE][..], &self.0.to_be_bytes(), key.as_bytes()].concat()
    }

    pub fn note_name(key: &[u8]) -> String {
        String::from_utf8_lossy(key.get(9..).unwrap_or_default()).into_owned()
    }

    pub fn first(
        self,
        values: &impl Values,
        index: Index,
        rank: u64,
    ) -> Result<Option<BatchNumber>, Fault> {
        Ok(Entry::first_of(rank, &self.scan(values, index, Entry::at(rank, 0), 1)?))
    }

    pub fn scan(
        self,
        values: &impl Values,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, Fault> {
        let (from, until) = (self.entry(index, from), self.entry(index, Entry::at(!0, !0)));
        values.between(&from, &until, limit, |key, _| {
            let both = last_16_bytes(key);
            Entry::at((both >> 64) as u64, both as u64)
        })
    }
}

/// The value is the batches that watch the hash.
pub fn watch(hash: u128) -> Key {
    Key::of(&[&[WATCH], &hash.to_be_bytes()])
}

pub fn last_16_bytes(key: &[u8]) -> u128 {
    key.last_chunk().copied().map_or(0, u128::from_be_bytes)
}

pub fn counters(route: &str) -> Vec<u8> {
    [&[COUNTERS], route.as_bytes()].concat()
}

pub fn pack(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(u64::to_be_bytes).collect()
}

pub fn unpack(packed: &[u8]) -> Vec<u64> {
    packed.as_chunks().0.iter().copied().map(u64::from_be_bytes).collect()
}

pub fn read_counters(values: &impl Values, route: &str) -> Result<Counters, Fault> {
    let (mut totals, stored) = (Counters::default(), values.inline(&counters(route), unpack)?);
    totals.0.iter_mut().zip(stored.unwrap_or_default()).for_each(|(it, value)| *it = value as i64);
    Ok(totals)
}
