//! Writes that the index has yet to take in: those of one group, or of many merged.
//!
//! Most of what a call writes is replaced or removed within a moment, and so never reaches the index.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry as MapEntry;

use bytes::Bytes;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::page::{PAGE_LEN, PartKey};
use super::segment::Pointer;
use super::watcher::Watcher;
use crate::ledger::{BatchNumber, Index};
use crate::store::{Entry, Stamp};

/// About what one row of a delta takes in memory, without its value.
const ROW_BYTES: usize = 80;

/// The hash of a route's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RouteId(#[serde(with = "postcard::fixint::le")] pub u64);

impl RouteId {
    pub fn of(route: &str) -> Self {
        Self(xxh3_64(route.as_bytes()))
    }

    /// The hash under which the route watches `hash`.
    pub fn scope(self, hash: u128) -> u128 {
        hash ^ u128::from(self.0)
    }
}

/// A value in a segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub pointer: Pointer,
    /// A copy, while the value is recent.
    #[serde(skip)]
    pub held: Option<Bytes>,
}

impl Blob {
    pub fn at(pointer: Pointer) -> Self {
        Self { pointer, held: None }
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Note {
    /// Kept in the index itself.
    Small(Bytes),
    Large(Blob),
}

impl Note {
    pub fn blob(&self) -> Option<&Blob> {
        match self {
            Self::Small(_) => None,
            Self::Large(blob) => Some(blob),
        }
    }
}

/// The parts of one batch that have changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parts {
    /// Sorted. None stands for a part that was removed.
    pub changed: Vec<(PartKey, Option<Blob>)>,
    /// The stamp of the state, if that is among them.
    pub stamp: Option<Stamp>,
}

impl Parts {
    pub fn get(&self, part: PartKey) -> Option<&Option<Blob>> {
        let at = self.changed.binary_search_by_key(&part, |(part, _)| *part).ok()?;
        Some(&self.changed[at].1)
    }

    pub fn set(&mut self, part: PartKey, blob: Option<Blob>, stamp: Option<Stamp>) {
        if part == PartKey::STATE {
            self.stamp = stamp;
        }
        match self.changed.binary_search_by_key(&part, |(part, _)| *part) {
            Ok(at) => self.changed[at].1 = blob,
            Err(at) => self.changed.insert(at, (part, blob)),
        }
    }
}

/// The route, the index, the rank, and a page of batches.
pub type EntryKey = (u64, u8, u64, u64);

pub fn entry_key(route: RouteId, index: Index, entry: Entry) -> EntryKey {
    (route.0, index as u8, entry.rank, entry.batch / PAGE_LEN)
}

/// The batches of one page that have entered an index at some rank, and those that have left it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bits {
    pub entered: u64,
    pub left: u64,
}

impl Bits {
    pub fn then(self, newer: Self) -> Self {
        Self {
            entered: self.entered & !newer.left | newer.entered,
            left: self.left & !newer.entered | newer.left,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Delta {
    pub batches: HashMap<(RouteId, BatchNumber), Parts>,
    pub entries: BTreeMap<EntryKey, Bits>,
    pub watches: HashMap<u128, SmallVec<[Watcher; 2]>>,
    /// None stands for a note that was removed.
    pub notes: BTreeMap<(RouteId, String), Option<Note>>,
    /// Each route's counters, whole.
    pub totals: BTreeMap<String, Vec<i64>>,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.rows() == 0
    }

    fn rows(&self) -> usize {
        let Self { batches, entries, watches, notes, totals } = self;
        batches.len() + entries.len() + watches.len() + notes.len() + totals.len()
    }

    /// About how much memory the delta takes.
    pub fn bytes(&self) -> usize {
        let held = |blob: &Blob| blob.held.as_ref().map_or(0, Bytes::len);
        let parts = self.batches.values().flat_map(|parts| &parts.changed);
        let parts = parts.map(|(_, blob)| ROW_BYTES + blob.as_ref().map_or(0, held));
        let notes = self.notes.values().flatten().map(|note| match note {
            Note::Small(value) => value.len(),
            Note::Large(blob) => held(blob),
        });
        self.rows() * ROW_BYTES + parts.chain(notes).sum::<usize>()
    }

    pub fn parts(&mut self, route: RouteId, batch: BatchNumber) -> &mut Parts {
        self.batches.entry((route, batch)).or_default()
    }

    pub fn set_entry(&mut self, route: RouteId, index: Index, entry: Entry, is_present: bool) {
        let bit = 1 << (entry.batch % PAGE_LEN);
        let change = match is_present {
            true => Bits { entered: bit, left: 0 },
            false => Bits { entered: 0, left: bit },
        };
        self.change_bits(entry_key(route, index, entry), change);
    }

    pub fn has_entered(&self, route: RouteId, index: Index, entry: Entry) -> bool {
        let bits = self.entries.get(&entry_key(route, index, entry));
        bits.is_some_and(|bits| bits.entered >> (entry.batch % PAGE_LEN) & 1 == 1)
    }

    fn change_bits(&mut self, key: EntryKey, change: Bits) {
        let bits = self.entries.entry(key).or_default();
        *bits = bits.then(change);
    }

    pub fn set_watcher(&mut self, hash: u128, newer: Watcher) {
        let mut watchers = match self.watches.entry(hash) {
            MapEntry::Vacant(none) => return none.insert(SmallVec::new()).push(newer),
            MapEntry::Occupied(watchers) => watchers,
        };
        let list = watchers.get_mut();
        match list.binary_search_by_key(&newer.batch(), |older| older.batch()) {
            Err(at) => list.insert(at, newer),
            Ok(at) => match list[at].then(newer) {
                Some(both) => list[at] = both,
                None if list.len() == 1 => _ = watchers.remove(),
                None => _ = list.remove(at),
            },
        }
    }

    /// Lays `newer` over this delta, and leaves it empty.
    pub fn merge(&mut self, newer: &mut Self) {
        for (key, parts) in newer.batches.drain() {
            match self.batches.entry(key) {
                MapEntry::Vacant(none) => _ = none.insert(parts),
                MapEntry::Occupied(mut older) => {
                    for (part, blob) in parts.changed {
                        older.get_mut().set(part, blob, parts.stamp);
                    }
                }
            }
        }
        for (key, change) in std::mem::take(&mut newer.entries) {
            self.change_bits(key, change);
        }
        for (hash, watchers) in newer.watches.drain() {
            watchers.into_iter().for_each(|watcher| self.set_watcher(hash, watcher));
        }
        self.notes.extend(std::mem::take(&mut newer.notes));
        self.totals.extend(std::mem::take(&mut newer.totals));
    }

    /// Takes its copies from the bytes of its segment. Returns whether every value is whole.
    pub fn hold_values(&mut self, segment: &[u8]) -> bool {
        let mut is_whole = true;
        let mut hold = |blob: &mut Blob, is_wanted: bool| {
            let value = blob.pointer.value_in(segment, 0);
            is_whole &= value.is_some();
            blob.held = value.filter(|_| is_wanted).map(Bytes::copy_from_slice);
        };
        for (part, blob) in self.batches.values_mut().flat_map(|parts| &mut parts.changed) {
            if let Some(blob) = blob {
                hold(blob, part.lives_with_states());
            }
        }
        for note in self.notes.values_mut() {
            if let Some(Note::Large(blob)) = note {
                hold(blob, true);
            }
        }
        is_whole
    }
}
