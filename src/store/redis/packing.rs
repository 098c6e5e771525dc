//! Each part of a batch ends with a checksum, since an AOF has none.
//!
//! Calls and replies are also compressed. Most of what a write costs Redis is moving its bytes, and the items
//! of a batch are much alike, so this saves its one thread as well as its memory.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::store::{Part, Writes};

/// A compressed part starts with its unpacked length.
pub const HEADER_LEN: usize = 4;
/// Shorter than a hash, so that the script never takes it for an item's hash.
pub const CHECKSUM_LEN: usize = 8;

pub fn is_compressed(part: Part) -> bool {
    matches!(part, Part::Call | Part::Keys | Part::Journal(_))
}

pub fn compress(part: Part, value: &mut Bytes) {
    if is_compressed(part) {
        *value = lz4_flex::block::compress_prepend_size(value).into();
    }
}

pub fn pack(writes: &mut Writes) {
    for (part, value) in &mut writes.put {
        if !writes.is_compressed {
            compress(*part, value);
        }
        *value = [value, &xxh3_64(value).to_le_bytes()[..]].concat().into();
    }
}

pub fn without_checksum(packed: &[u8]) -> &[u8] {
    &packed[..packed.len().saturating_sub(CHECKSUM_LEN)]
}

pub fn unpacked_len(packed: &[u8]) -> usize {
    packed.first_chunk::<HEADER_LEN>().map_or(0, |header| u32::from_le_bytes(*header) as usize)
}

/// None if it is damaged.
pub fn unpack(part: Part, packed: &Bytes) -> Option<Bytes> {
    let (bytes, checksum) = packed.split_last_chunk::<CHECKSUM_LEN>()?;
    match part {
        _ if xxh3_64(bytes).to_le_bytes() != *checksum => None,
        _ if is_compressed(part) => {
            lz4_flex::block::decompress_size_prepended(bytes).ok().map(Bytes::from)
        }
        _ => Some(packed.slice_ref(bytes)),
    }
}
