//! One row of the index says where the parts of 64 neighbouring batches are.
//!
//! ```text
//! page   = records, sorted by batch and part
//! record = batch within the page (6 bits), stream (2 bits), part u32, then 16 bytes:
//!          position u64, length u32, checksum u32; or a stamp and zeros
//! ```

use bytes::{Buf, BufMut};
use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};

use super::segment::{Pointer, Position, Stream};
use crate::ledger::BatchNumber;
use crate::store::{Part, STAMP_LEN, Stamp};

pub const PAGE_LEN: u64 = 64;
const RECORD_LEN: usize = 21;
const PAYLOAD_AT: usize = 5;

/// A [`Part`] as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartKey(u32);

impl PartKey {
    /// Not a part, but a record of its own in a page, so that a write is checked without a read.
    pub const STAMP: Self = Self(0);
    pub const STATE: Self = Self::of(Part::State);
    pub const HASHES: Self = Self::of(Part::Hashes);

    pub const fn of(part: Part) -> Self {
        Self(match part {
            Part::State => 1,
            Part::Keys => 2,
            Part::Hashes => 3,
            Part::Call => 4,
            Part::Journal(nth) => nth.saturating_add(5),
        })
    }

    /// None for [`STAMP`](Self::STAMP).
    pub fn part(self) -> Option<Part> {
        let journal = self.0.checked_sub(Self::of(Part::Journal(0)).0).map(Part::Journal);
        Part::all(0).chain(journal).find(|part| Self::of(*part) == self)
    }

    /// Trimming and searches read these parts of many batches in a row.
    pub fn lives_with_states(self) -> bool {
        self == Self::STATE || self == Self::of(Part::Keys)
    }
}

/// A record's place in its page.
pub type Place = (u8, PartKey);

pub fn place(batch: BatchNumber, part: PartKey) -> Place {
    ((batch % PAGE_LEN) as u8, part)
}

#[derive(Clone, Copy)]
pub struct Record([u8; RECORD_LEN]);

impl Record {
    fn new((batch, part): Place, stream: Stream) -> Self {
        let mut bytes = [0; RECORD_LEN];
        let mut head = &mut bytes[..];
        head.put_u8(batch << 2 | stream as u8);
        head.put_u32(part.0);
        Self(bytes)
    }

    pub fn of_pointer(place: Place, pointer: Pointer) -> Self {
        let mut record = Self::new(place, pointer.position.segment.stream);
        let mut payload = &mut record.0[PAYLOAD_AT..];
        payload.put_u64(pointer.position.packed());
        payload.put_u32(pointer.len);
        payload.put_u32(pointer.checksum);
        record
    }

    pub fn of_stamp(place: Place, stamp: Stamp) -> Self {
        let mut record = Self::new(place, Stream::Log);
        record.0[PAYLOAD_AT..][..STAMP_LEN].copy_from_slice(&stamp);
        record
    }

    #[inline]
    pub fn place(&self) -> Place {
        (self.0[0] >> 2, PartKey((&self.0[1..]).get_u32()))
    }

    /// None for a stamp.
    #[inline]
    pub fn pointer(&self) -> Option<Pointer> {
        let stream = *Stream::ALL.get(usize::from(self.0[0] & 3))?;
        let mut payload = &self.0[PAYLOAD_AT..];
        let position = Position::unpack(stream, payload.get_u64());
        let pointer = Pointer { position, len: payload.get_u32(), checksum: payload.get_u32() };
        (self.place().1 != PartKey::STAMP).then_some(pointer)
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.0[PAYLOAD_AT..].first_chunk().copied()
    }
}

pub fn records(page: &[u8]) -> impl Iterator<Item = Record> {
    page.as_chunks().0.iter().copied().map(Record)
}

#[inline]
pub fn find(page: &[u8], place: Place) -> Option<Record> {
    let records = page.as_chunks().0;
    let at = records.binary_search_by_key(&place, |bytes| Record(*bytes).place()).ok()?;
    Some(Record(records[at]))
}

/// The page after `changes`, which are sorted. `replaced` hears of each record that goes.
pub fn changed(
    page: &[u8],
    changes: &[(Place, Option<Record>)],
    mut replaced: impl FnMut(Record),
) -> Vec<u8> {
    let mut new_page = Vec::with_capacity(page.len() + changes.len() * RECORD_LEN);
    for pair in records(page).merge_join_by(changes, |old, (place, _)| old.place().cmp(place)) {
        let record = match pair {
            EitherOrBoth::Left(old) => Some(old),
            EitherOrBoth::Right((_, new)) => *new,
            EitherOrBoth::Both(old, (_, new)) => {
                replaced(old);
                *new
            }
        };
        if let Some(record) = record {
            new_page.extend_from_slice(&record.0);
        }
    }
    new_page
}
