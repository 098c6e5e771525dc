//! How batches and journal entries are stored: postcard, so the order of fields is the format.

use super::{Batch, JournalEntry};

#[derive(Debug, thiserror::Error)]
#[error("a stored record cannot be read or written: {0}")]
pub struct Damaged(#[from] postcard::Error);

impl Batch {
    /// Appends the batch to `prefix`.
    pub fn encode(&self, prefix: Vec<u8>) -> Result<Vec<u8>, Damaged> {
        Ok(postcard::to_extend(self, prefix)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        Ok(postcard::from_bytes(bytes)?)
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

/// Equal neighbours are written once, so a batch that wholly succeeds has one run.
pub(super) mod runs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::item::ITEMS_MAX;
    use crate::ledger::Item;

    pub fn serialize<S: Serializer>(items: &[Item], to: S) -> Result<S::Ok, S::Error> {
        let runs = items.chunk_by(Item::eq).map(|run| (run.len(), &run[0]));
        runs.collect::<Vec<_>>().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Item>, D::Error> {
        let mut items = Vec::new();
        for (len, item) in Vec::<(usize, Item)>::deserialize(from)? {
            if len > ITEMS_MAX - items.len() {
                return Err(de::Error::custom("too many items"));
            }
            items.extend(std::iter::repeat_n(item, len));
        }
        Ok(items)
    }
}
