//! The receipts of some thousand items, as one value.
//!
//! ```text
//! chunk = LZ4 of batch*, in ledger order
//! batch = number, received_at, count of items, run*, length of the search texts, the search texts
//! run   = attempts << 3 | status << 1 | is the last, closed_at, [length, unless it is the last]
//! ```
//!
//! A number or a time is written as its distance from the one before.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::item::{BatchTexts, ITEMS_MAX, Position, TextTable, varint};
use crate::ledger::{BatchNumber, Status};
use crate::units::Millis;

/// A look-up decodes a whole chunk for one key, and a search pays one read for each.
const ITEMS_A_CHUNK: usize = 4096;
const CLOSED: [Status; 3] = [Status::Success, Status::Superseded, Status::Discarded];

/// How an item ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closing {
    pub status: Status,
    pub attempts: u32,
    pub at: Millis,
}

/// The least and the greatest of some numbers or times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub min: u64,
    pub max: u64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { min: u64::MAX, max: 0 }
    }
}

impl Extent {
    fn include(&mut self, value: u64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
    }
}

/// What says, without reading a chunk, whether it can hold a wanted item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub items: usize,
    /// A batch leaves the history once, so the least names the chunk. The batches of two chunks
    /// can interleave, since an old batch may close late.
    pub batches: Extent,
    pub received: Extent,
    pub closed: Extent,
}

impl Summary {
    pub fn include(&mut self, other: &Self) {
        self.items += other.items;
        let extents = [&mut self.batches, &mut self.received, &mut self.closed];
        for (extent, more) in extents.into_iter().zip([other.batches, other.received, other.closed])
        {
            extent.include(more.min);
            extent.include(more.max);
        }
    }
}

/// Cuts the receipts of batches, given in ledger order, into chunks.
#[derive(Default)]
pub struct ChunkWriter {
    done: Vec<(Summary, Vec<u8>)>,
    summary: Summary,
    bytes: Vec<u8>,
    last_received_at: Millis,
}

impl ChunkWriter {
    /// `runs` are the batch's items, as equal neighbours and how many they are. `texts` may be empty.
    pub fn push(
        &mut self,
        number: BatchNumber,
        received_at: Millis,
        runs: impl Iterator<Item = (usize, Closing)> + Clone,
        texts: &[u8],
    ) {
        let items: usize = runs.clone().map(|(len, _)| len).sum();
        if items == 0 {
            return;
        }
        let Self { summary, bytes, .. } = self;
        varint::put_near(bytes, summary.batches.max, number);
        varint::put_near(bytes, self.last_received_at, received_at);
        varint::put(bytes, items as u64);
        let mut left = items;
        for (len, Closing { status, attempts, at }) in runs.filter(|(len, _)| *len > 0) {
            left -= len;
            // An open status has a code that no reader takes, so it can never pass for a closed one.
            let status = CLOSED.iter().position(|it| *it == status).unwrap_or(CLOSED.len());
            varint::put(
                bytes,
                u64::from(attempts) << 3 | (status as u64) << 1 | u64::from(left == 0),
            );
            varint::put_near(bytes, received_at, at);
            if left > 0 {
                varint::put(bytes, len as u64);
            }
            summary.closed.include(at);
        }
        varint::put(bytes, texts.len() as u64);
        bytes.extend_from_slice(texts);
        summary.items += items;
        summary.batches.include(number);
        summary.received.include(received_at);
        self.last_received_at = received_at;
        if summary.items >= ITEMS_A_CHUNK {
            self.end_chunk();
        }
    }

    /// Takes a chunk as a store had it, and decodes it into `chunk`. None if it is damaged.
    pub fn push_stored(&mut self, stored: &[u8], chunk: &mut Chunk) -> Option<()> {
        let stored = super::volume::verified(stored)?;
        chunk.decode(stored)?;
        self.done.push((chunk.summary(), stored.to_vec()));
        Some(())
    }

    fn end_chunk(&mut self) {
        let stored = lz4_flex::block::compress_prepend_size(&self.bytes);
        self.done.push((std::mem::take(&mut self.summary), stored));
        self.bytes.clear();
        self.last_received_at = 0;
    }

    pub(super) fn finish(mut self) -> Vec<(Summary, Vec<u8>)> {
        if self.summary.items > 0 {
            self.end_chunk();
        }
        self.done
    }
}

/// A decoded chunk. One value serves for many, to spare allocations.
#[derive(Default)]
pub struct Chunk {
    pub texts: TextTable,
    pub batches: Vec<BatchReceipts>,
    /// Each with the position after its last item.
    runs: Vec<(Position, Closing)>,
}

pub struct BatchReceipts {
    pub number: BatchNumber,
    pub received_at: Millis,
    pub items: usize,
    pub texts: BatchTexts,
    runs: Range<usize>,
}

impl Chunk {
    pub(super) fn clear(&mut self) {
        self.texts.clear();
        self.batches.clear();
        self.runs.clear();
    }

    pub(super) fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for batch in &self.batches {
            summary.items += batch.items;
            summary.batches.include(batch.number);
            summary.received.include(batch.received_at);
            self.runs(batch).for_each(|(_, closing)| summary.closed.include(closing.at));
        }
        summary
    }

    /// None if `stored` is no chunk.
    pub(super) fn decode(&mut self, stored: &[u8]) -> Option<()> {
        /// No LZ4 block grows by more.
        const GROWTH_MAX: usize = 255;
        self.clear();
        let (len, block) = lz4_flex::block::uncompressed_size(stored).ok()?;
        let len = Some(len).filter(|len| len / GROWTH_MAX <= block.len())?;
        let bytes = lz4_flex::block::decompress(block, len).ok()?;
        let mut rest = &bytes[..];
        let mut number = 0;
        let mut received_at = 0;
        while !rest.is_empty() {
            number = varint::take_near(&mut rest, number)?;
            received_at = varint::take_near(&mut rest, received_at)?;
            let items = take_len(&mut rest).filter(|items| *items <= ITEMS_MAX)?;
            let runs = self.add_runs(&mut rest, received_at, items)?;
            let texts_len = take_len(&mut rest)?;
            let texts = self.texts.add(rest.split_off(..texts_len)?).unwrap_or_default();
            self.batches.push(BatchReceipts { number, received_at, items, texts, runs });
        }
        Some(())
    }

    #[inline]
    fn add_runs(
        &mut self,
        rest: &mut &[u8],
        received_at: Millis,
        items: usize,
    ) -> Option<Range<usize>> {
        let first = self.runs.len();
        let mut end = 0;
        while end < items {
            let head = varint::take(rest)?;
            let closing = Closing {
                status: *CLOSED.get(head as usize >> 1 & 3)?,
                attempts: (head >> 3).try_into().ok()?,
                at: varint::take_near(rest, received_at)?,
            };
            end = if head & 1 == 1 { items } else { end.checked_add(take_len(rest)?)?.min(items) };
            self.runs.push((end as Position, closing));
        }
        Some(first..self.runs.len())
    }

    /// The items of `batch`, as neighbours that ended alike.
    #[inline]
    pub fn runs(&self, batch: &BatchReceipts) -> impl Iterator<Item = (Range<Position>, Closing)> {
        let mut start = 0;
        let runs = self.runs[batch.runs.clone()].iter();
        runs.map(move |&(end, closing)| (std::mem::replace(&mut start, end)..end, closing))
    }
}

#[inline]
fn take_len(bytes: &mut &[u8]) -> Option<usize> {
    varint::take(bytes)?.try_into().ok()
}
