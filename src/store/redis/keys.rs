//! The names of keys. All of a route's share one hash tag, and so one node of a Cluster.
//!
//! | After `PREFIX:{ROUTE}:` | Type | Holds |
//! |---|---|---|
//! | `s:N`, `p:N`, `c:N`, `k:N`, `jK:N` | string | batch N's state, hashes, call, keys and journal entry K, packed |
//! | `totals` | string | the counters, 8 bytes each |
//! | `index:NAME` | sorted set | rank and batch, 8 bytes each, in the order of their bytes |
//! | `watches` | hash | for a hash of 16 bytes, the batches that watch it, 8 bytes each |
//! | `notes`, `note-keys` | hash, sorted set | the notes, and their order |

use std::borrow::Cow;

use crate::ledger::{BatchNumber, Index};
use crate::store::{Entry, Part};

pub const SLOTS: u16 = 16384;

/// Where the store keeps what it knows of itself. No route can have this name.
pub const OWN: &str = "$store";

pub struct Keys(String);

impl Keys {
    pub fn new(prefix: &str, route: &str) -> Self {
        Self(format!("{prefix}:{{{route}}}:"))
    }

    pub fn named(&self, name: &str) -> String {
        format!("{}{name}", self.0)
    }

    pub fn part(&self, part: Part, batch: BatchNumber) -> String {
        format!("{}{}{batch}", self.0, part_name(part))
    }

    pub fn index(&self, index: Index) -> String {
        self.named(&index_name(index))
    }

    /// Such a key lasts only for one transaction.
    pub fn staged(&self, nth: usize) -> String {
        format!("{}new:{nth}", self.0)
    }
}

pub fn index_name(index: Index) -> String {
    format!("index:{index}")
}

pub fn part_name(part: Part) -> Cow<'static, str> {
    match part {
        Part::State => "s:".into(),
        Part::Hashes => "p:".into(),
        Part::Call => "c:".into(),
        Part::Keys => "k:".into(),
        Part::Journal(number) => format!("j{number}:").into(),
    }
}

pub fn slot_of(route: &str) -> u16 {
    let tag = route.split('}').next().unwrap_or_default();
    crc16::State::<crc16::XMODEM>::calculate(tag.as_bytes()) % SLOTS
}

pub fn member(entry: Entry) -> [u8; 16] {
    (u128::from(entry.rank) << 64 | u128::from(entry.batch)).to_be_bytes()
}

pub fn entry(member: &[u8]) -> Option<Entry> {
    let both = u128::from_be_bytes(member.try_into().ok()?);
    Some(Entry::at((both >> 64) as u64, both as u64))
}
