//! A volume lists some chunks. New ones join the open volume, and a full one is sealed with an index.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Summary;
use crate::ledger::BatchNumber;

/// A look-up reads all chunks of the open volume, and each commit writes its list anew.
const ITEMS_A_VOLUME: usize = 1 << 17;
pub const CHUNKS_A_VOLUME: usize = 256;

/// Of all notes that hold or list receipts.
pub const PREFIX: &str = "receipts/";
pub const CHUNKS: [&str; 2] = ["receipts/chunk/", "receipts/chunk0"];
pub const VOLUMES: &str = "receipts/volume/";
/// Sorts after every sealed volume, whose keys end in hex digits.
pub const OPEN_VOLUME: &str = "receipts/volume/open";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkEntry {
    pub summary: Summary,
    /// What it adds to the route's `ReceiptBytes`.
    pub bytes: u64,
}

impl ChunkEntry {
    pub fn name(&self) -> BatchNumber {
        self.summary.batches.min
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// Later volumes have greater ones.
    pub number: u64,
    /// Oldest first.
    pub chunks: Vec<ChunkEntry>,
    /// What its index adds to the route's `ReceiptBytes`; none while it is open.
    pub index_bytes: Option<u64>,
}

impl Volume {
    pub fn is_full(&self) -> bool {
        let items: usize = self.chunks.iter().map(|chunk| chunk.summary.items).sum();
        items >= ITEMS_A_VOLUME || self.chunks.len() >= CHUNKS_A_VOLUME
    }

    pub fn key(&self) -> String {
        match self.index_bytes {
            Some(_) => format!("{VOLUMES}{:016x}", self.number),
            None => OPEN_VOLUME.into(),
        }
    }

    pub fn encode(&self) -> Bytes {
        with_checksum(postcard::to_stdvec(self).unwrap_or_default())
    }

    pub fn decode(stored: &[u8]) -> Option<Self> {
        postcard::from_bytes(verified(stored)?).ok()
    }
}

pub fn chunk_key(name: BatchNumber) -> String {
    format!("{}{name:x}", CHUNKS[0])
}

/// None for any other note.
pub fn chunk_name(key: &str) -> Option<BatchNumber> {
    let name = BatchNumber::from_str_radix(key.rsplit('/').next()?, 16).ok()?;
    (chunk_key(name) == key).then_some(name)
}

/// Of the sealed volume that a list or a shard belongs to.
pub fn volume_number(key: &str) -> Option<u64> {
    u64::from_str_radix(key.rsplit('/').next()?, 16).ok()
}

/// Empty for any note but a volume that can be read.
pub fn chunks_listed_in(key: &str, stored: &[u8]) -> Vec<ChunkEntry> {
    let volume = key.starts_with(VOLUMES).then(|| Volume::decode(stored)).flatten();
    volume.unwrap_or_default().chunks
}

/// The same shard of all volumes is side by side, so that a look-up is one read.
pub fn shard_key(shard: usize, volume: u64) -> String {
    format!("receipts/index/{shard:02x}/{volume:016x}")
}

/// Not every store checks its notes, and a flipped bit must not become a status.
pub fn with_checksum(mut value: Vec<u8>) -> Bytes {
    value.extend(xxh3_64(&value).to_le_bytes());
    value.into()
}

pub fn verified(stored: &[u8]) -> Option<&[u8]> {
    let (value, checksum) = stored.split_last_chunk()?;
    (xxh3_64(value).to_le_bytes() == *checksum).then_some(value)
}
