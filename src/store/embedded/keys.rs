//! The keys of the index. Numbers are big-endian, so that keys sort as they do.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::fault::Fault;
use super::view::View;
use crate::ledger::{BatchNumber, Counters, Index};
use crate::store::{Entry, Part};

const COUNTERS: u8 = b'c';
const ENTRY: u8 = b'e';
const NOTE: u8 = b'n';
const PART: u8 = b'p';
const WATCH: u8 = b'w';

const SHORT_LEN: usize = 32;

/// Only a note's or a route's name is long enough to need an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// Filled up with zeros.
    Short([u8; SHORT_LEN], u8),
    Long(Arc<[u8]>),
}

impl Key {
    #[inline]
    pub fn of(pieces: &[&[u8]]) -> Self {
        let mut bytes = [0; SHORT_LEN];
        let mut len = 0;
        for piece in pieces {
            let Some(place) = bytes.get_mut(len..len + piece.len()) else {
                return Self::Long(pieces.concat().into());
            };
            place.copy_from_slice(piece);
            len += piece.len();
        }
        Self::Short(bytes, len as u8)
    }

    /// Whether the key is a hash, and so has no neighbour that is written with it.
    pub fn is_scattered(&self) -> bool {
        self.first() == Some(&WATCH)
    }
}

impl Deref for Key {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(bytes, len) => &bytes[..usize::from(*len)],
            Self::Long(bytes) => bytes,
        }
    }
}

/// The order of the bytes, found a word at a time.
impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (Self::Short(own, own_len), Self::Short(other, other_len)) = (self, other) else {
            return (**self).cmp(other);
        };
        let words = own.as_chunks::<8>().0.iter().zip(other.as_chunks().0);
        match words.into_iter().find(|(own, other)| own != other) {
            Some((own, other)) => u64::from_be_bytes(*own).cmp(&u64::from_be_bytes(*other)),
            None => own_len.cmp(other_len),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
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
            Part::Hashes => 1,
            Part::Call => 2,
            Part::Keys => u32::MAX,
            Part::Journal(number) => number.saturating_add(3),
        };
        Key::of(&[&[PART], &self.0.to_be_bytes(), &batch.to_be_bytes(), &number.to_be_bytes()])
    }

    pub fn entry(self, index: Index, Entry { rank, batch }: Entry) -> Key {
        let route = self.0.to_be_bytes();
        let rank = rank.to_be_bytes();
        let batch = batch.to_be_bytes();
        Key::of(&[&[ENTRY], &route, &[index as u8], &rank, &batch])
    }

    pub fn watch_hash(self, hash: u128) -> u128 {
        hash ^ u128::from(self.0)
    }

    pub fn note(self, key: &str) -> Key {
        Key::of(&[&[NOTE], &self.0.to_be_bytes(), key.as_bytes()])
    }

    pub fn note_name(key: &[u8]) -> String {
        String::from_utf8_lossy(key.get(9..).unwrap_or_default()).into_owned()
    }

    pub fn first(
        self,
        values: &View,
        index: Index,
        rank: u64,
    ) -> Result<Option<BatchNumber>, Fault> {
        Ok(Entry::first_of(rank, &self.scan(values, index, Entry::at(rank, 0), 1)?))
    }

    pub fn scan(
        self,
        values: &View,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, Fault> {
        let from = self.entry(index, from);
        let until = self.entry(index, Entry::at(!0, !0));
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

/// The range of the watches whose hash begins with `byte`.
pub fn watches_beginning(byte: u8) -> (Key, Key) {
    (Key::of(&[&[WATCH, byte]]), Key::of(&[&[WATCH, byte], &[u8::MAX; 16]]))
}

pub fn last_16_bytes(key: &[u8]) -> u128 {
    key.last_chunk().copied().map_or(0, u128::from_be_bytes)
}

pub fn counters(route: &str) -> Key {
    Key::of(&[&[COUNTERS], route.as_bytes()])
}

pub fn read_routes(values: &View) -> Result<Vec<String>, Fault> {
    let name = |key: &[u8], _: &[u8]| String::from_utf8_lossy(&key[1..]).into_owned();
    values.between(&counters(""), &Key::of(&[&[COUNTERS + 1]]), usize::MAX, name)
}

pub fn pack(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(u64::to_be_bytes).collect()
}

pub fn unpack(packed: &[u8]) -> Vec<u64> {
    packed.as_chunks().0.iter().copied().map(u64::from_be_bytes).collect()
}

pub fn read_counters(values: &View, route: &str) -> Result<Counters, Fault> {
    let mut totals = Counters::default();
    let stored = values.inline(&counters(route), unpack)?;
    totals.0.iter_mut().zip(stored.unwrap_or_default()).for_each(|(it, value)| *it = value as i64);
    Ok(totals)
}
