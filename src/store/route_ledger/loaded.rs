//! A batch between a read and a write.

use bytes::Bytes;

use crate::item::{ItemHash, Position};
use crate::ledger::{
    Batch, BatchNumber, Cause, Footprint, ItemHashes, JournalEvent, Phase, Status,
};
use crate::store::{Pricing, STAMP_LEN, Stamp, StoreError};
use crate::units::Millis;

pub struct LoadedBatch {
    pub number: BatchNumber,
    pub batch: Batch,
    pub hashes: ItemHashes,
    /// The call as it is stored, if it is at hand. It goes into the cache with the batch.
    pub call: Option<Bytes>,
    pub(super) stored: Stored,
}

/// What the next write of a batch is a change from.
pub(super) struct Stored {
    pub state: Bytes,
    phase: Phase,
    pub statuses: Vec<(Status, Option<Cause>)>,
    pub footprint: Footprint,
}

impl Stored {
    pub fn read(batch: &Batch, state: Bytes, hashes: &ItemHashes) -> Self {
        Self {
            state,
            phase: batch.phase(),
            statuses: batch.statuses(),
            footprint: batch.footprint(hashes),
        }
    }

    pub fn is_first_send(&self) -> bool {
        matches!(self.phase, Phase::FirstSend { .. })
    }

    /// Encodes the batch under a new stamp.
    pub fn to_write(
        batch: &mut Batch,
        hashes: &ItemHashes,
        pricing: Pricing,
    ) -> Result<Self, StoreError> {
        let (state, footprint) = pricing.state(fastrand::u64(..).to_le_bytes(), batch, hashes)?;
        Ok(Self { state, phase: batch.phase(), statuses: batch.statuses(), footprint })
    }
}

pub fn stamp_of(state: &[u8]) -> Option<Stamp> {
    state.first_chunk().copied()
}

/// A state without its stamp.
pub fn encoded_batch(state: &[u8]) -> &[u8] {
    state.get(STAMP_LEN..).unwrap_or_default()
}

impl LoadedBatch {
    pub fn new(number: BatchNumber, state: Bytes, batch: Batch, hashes: ItemHashes) -> Self {
        Self { number, stored: Stored::read(&batch, state, &hashes), batch, hashes, call: None }
    }

    /// A batch to be saved over a damaged one, which has `stamp` and has left `footprint`.
    pub fn in_place_of(
        number: BatchNumber,
        stamp: Option<Stamp>,
        mut footprint: Footprint,
        batch: Batch,
        hashes: ItemHashes,
    ) -> Self {
        footprint.entries.sort_unstable();
        let state = stamp.map_or_else(Bytes::new, |stamp| Bytes::copy_from_slice(&stamp));
        let stored = Stored { state, phase: batch.phase(), statuses: batch.statuses(), footprint };
        Self { number, batch, hashes, call: None, stored }
    }

    /// Takes the content hashes of `fresh`. Returns whether any is another than before.
    pub fn renew_contents(&mut self, fresh: &[ItemHash]) -> bool {
        let renewed = self.hashes.with_contents(fresh);
        let is_changed = renewed != self.hashes;
        self.hashes = renewed;
        is_changed
    }

    pub fn is_changed(&self) -> bool {
        self.batch.encode(Vec::new()).ok().as_deref() != Some(encoded_batch(&self.stored.state))
    }
}

/// What is checked and written beside a batch's new state.
#[derive(Default)]
pub struct SaveOptions {
    pub event: Option<JournalEvent>,
    /// When the event happened, if that was before the write.
    pub event_at: Option<Millis>,
    /// Items that the event concerns even if their status stays the same.
    pub concerning: Vec<Position>,
    /// More pending hits than this make the save a conflict.
    pub hits_max: Option<usize>,
    /// The later batches whose hits a comparison has dealt with.
    pub hits_seen: Vec<BatchNumber>,
    pub new_hashes: bool,
    /// In place of the stored ones, when other settings have found the items anew.
    pub search_texts: Option<Bytes>,
}

impl SaveOptions {
    pub fn event(event: JournalEvent) -> Self {
        Self { event: Some(event), ..Self::default() }
    }
}
