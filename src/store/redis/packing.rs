//! Each part of a batch ends with a checksum, since an AOF has none.
//!
//! Calls, keys and replies are also compressed. Most of what a write costs Redis is moving its bytes,
//! again at each rewrite of its AOF. So this moves work from Redis's one thread to the replicas.

use std::cell::RefCell;
use std::io::{Cursor, Write};

use bytes::Bytes;
use redis::{RedisWrite, ToRedisArgs};
use xxhash_rust::xxh3::xxh3_64;
use zstd::zstd_safe::{self, CCtx, DCtx};

use crate::store::{Part, Writes};

/// A compressed part starts with its unpacked length.
pub const HEADER_LEN: usize = 4;
/// Set in the header of a part in Zstandard. Any other is in LZ4.
const IS_ZSTD: u32 = 1 << 31;
/// For a smaller part Zstandard's tables take more time than they save Redis.
const ZSTD_BYTES_MIN: usize = 1024;
const ZSTD_LEVEL: i32 = 1;
/// Shorter than a hash, so that the script never takes it for an item's hash.
pub const CHECKSUM_LEN: usize = 8;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

pub fn is_compressed(part: Part) -> bool {
    matches!(part, Part::Call | Part::Keys | Part::Journal(_))
}

pub fn compress(part: Part, value: &mut Bytes) {
    if is_compressed(part) {
        let lz4 = || lz4_flex::block::compress_prepend_size(value);
        *value = to_zstd(value).unwrap_or_else(lz4).into();
    }
}

fn to_zstd(value: &[u8]) -> Option<Vec<u8>> {
    if value.len() < ZSTD_BYTES_MIN {
        return None;
    }
    let mut packed = Vec::with_capacity(HEADER_LEN + zstd_safe::compress_bound(value.len()));
    packed.extend((value.len() as u32 | IS_ZSTD).to_le_bytes());
    let mut rest = Cursor::new(packed);
    rest.set_position(HEADER_LEN as u64);
    COMPRESSOR.with_borrow_mut(|context| context.compress(&mut rest, value, ZSTD_LEVEL)).ok()?;
    Some(rest.into_inner())
}

fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let (header, frame) = packed.split_first_chunk::<HEADER_LEN>()?;
    if u32::from_le_bytes(*header) & IS_ZSTD == 0 {
        return lz4_flex::block::decompress_size_prepended(packed).ok();
    }
    let mut value = Vec::with_capacity(unpacked_len(packed));
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut value, frame)).ok()?;
    Some(value)
}

pub fn compress_all(writes: &mut Writes) {
    if !writes.is_compressed {
        writes.put.iter_mut().for_each(|(part, value)| compress(*part, value));
    }
}

/// A part as an argument of a command.
pub struct WithChecksum<'a>(pub &'a [u8]);

impl WithChecksum<'_> {
    pub fn len(&self) -> usize {
        self.0.len() + CHECKSUM_LEN
    }
}

impl ToRedisArgs for WithChecksum<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let mut argument = out.writer_for_next_arg();
        // It writes to memory, which cannot fail.
        _ = argument.write_all(self.0);
        _ = argument.write_all(&xxh3_64(self.0).to_le_bytes());
    }
}

pub fn unpacked_len(packed: &[u8]) -> usize {
    packed
        .first_chunk::<HEADER_LEN>()
        .map_or(0, |header| (u32::from_le_bytes(*header) & !IS_ZSTD) as usize)
}

/// None if it is damaged.
pub fn unpack(part: Part, packed: &Bytes) -> Option<Bytes> {
    let (bytes, checksum) = packed.split_last_chunk::<CHECKSUM_LEN>()?;
    match part {
        _ if xxh3_64(bytes).to_le_bytes() != *checksum => None,
        _ if is_compressed(part) => decompress(bytes).map(Bytes::from),
        _ => Some(packed.slice_ref(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_any_size_comes_back_and_so_does_a_large_one_of_format_1() {
        for len in [0, 1, ZSTD_BYTES_MIN - 1, ZSTD_BYTES_MIN, 300_000] {
            let value = Bytes::from_iter((0..len).map(|_| fastrand::u8(..)));
            let mut compressed = value.clone();
            compress(Part::Call, &mut compressed);
            for compressed in [compressed.into(), lz4_flex::block::compress_prepend_size(&value)] {
                let packed = Bytes::from(WithChecksum(&compressed).to_redis_args().concat());
                assert_eq!(unpacked_len(&packed), len);
                assert!(unpack(Part::Call, &packed) == Some(value.clone()));
            }
        }
    }
}
