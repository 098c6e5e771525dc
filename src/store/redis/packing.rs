//! Calls are kept compressed. Most of what a write costs Redis is moving its bytes, and the items
//! of a batch are much alike, so this saves its one thread as well as its memory.

use bytes::Bytes;

use crate::store::{Part, StoreError, Writes};

/// A packed call starts with its unpacked length.
pub const HEADER_LEN: usize = 4;
/// LZ4 cannot do better.
const RATIO_MAX: usize = 255;

pub fn pack_call(writes: &mut Writes) {
    for (_, call) in writes.put.iter_mut().filter(|(part, _)| *part == Part::Call) {
        *call = lz4_flex::block::compress_prepend_size(call).into();
    }
}

pub fn unpacked_len(packed: &[u8]) -> usize {
    packed.first_chunk::<HEADER_LEN>().map_or(0, |header| u32::from_le_bytes(*header) as usize)
}

pub fn unpack(packed: Bytes) -> Result<Bytes, StoreError> {
    let plausible = unpacked_len(&packed) <= packed.len().saturating_mul(RATIO_MAX);
    let call = plausible.then(|| lz4_flex::block::decompress_size_prepended(&packed).ok());
    let damaged = || StoreError::Unusable("a call that is stored in Redis is damaged".into());
    call.flatten().map(Bytes::from).ok_or_else(damaged)
}
