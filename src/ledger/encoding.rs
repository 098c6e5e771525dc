//! How batches and journal entries are stored: postcard, so the order of fields is the format.

use super::{Batch, Item, JournalEntry};
use crate::item::ITEMS_MAX;

#[derive(Debug, thiserror::Error)]
#[error("a stored record cannot be read or written: {0}")]
pub struct Damaged(#[from] postcard::Error);

impl Batch {
    /// Appends the batch to `prefix`. Equal neighbours among its items are written once.
    pub fn encode(&self, prefix: Vec<u8>) -> Result<Vec<u8>, Damaged> {
        let runs: Vec<_> = self.items.chunk_by(Item::eq).map(|run| (run.len(), &run[0])).collect();
        Ok(postcard::to_extend(&(self, runs), prefix)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        Self::decode_runs(bytes, |len| len)
    }

    /// Has one item for each run of equal ones: enough to remove the batch, and much cheaper.
    pub fn decode_outline(bytes: &[u8]) -> Result<Self, Damaged> {
        Self::decode_runs(bytes, |_| 1)
    }

    fn decode_runs(bytes: &[u8], kept: fn(usize) -> usize) -> Result<Self, Damaged> {
        let (mut batch, runs): (Self, Vec<(usize, Item)>) = postcard::from_bytes(bytes)?;
        for (len, item) in runs {
            if len > ITEMS_MAX - batch.items.len() {
                return Err(postcard::Error::DeserializeBadEncoding.into());
            }
            batch.items.extend(std::iter::repeat_n(item, kept(len)));
        }
        Ok(batch)
    }
}

impl JournalEntry {
    pub fn encode(&self) -> Result<Vec<u8>, Damaged> {
        Ok(postcard::to_stdvec(self)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        Ok(postcard::from_bytes(bytes)?)
    }
}
