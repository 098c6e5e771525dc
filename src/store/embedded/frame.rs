//! A segment is a row of frames. Each has some values, and a [`Delta`] that says what they are.
//!
//! ```text
//! frame  = header, values, delta, zeros up to a multiple of 4 KiB
//! header = position u64, sequence u64, length of values u32, length of delta u32, checksum u64
//! ```
//! Numbers are big-endian. The checksum covers the header and the delta, and each value has its own in
//! its pointer. A frame names its own position, so that what a reused file held before never passes
//! for one. The sequence numbers the frames of the log; in another stream it is that of the last
//! log frame that had been applied.

use bytes::{Buf, BufMut};
use twox_hash::XxHash3_64;

use super::delta::Delta;
use super::direct::aligned_start;
use super::fault::Fault;
use super::segment::{Pointer, Position};

const HEADER_LEN: usize = 32;
const CHECKED_LEN: usize = HEADER_LEN - 8;
/// Frames share no disk block, so a torn write harms none that was confirmed.
pub const BLOCK_LEN: usize = 4096;
/// A frame takes no more values once it is this long.
const FULL_LEN: usize = 2 << 20;

/// A frame as it is built. Its buffer is used again and again.
#[derive(Default)]
pub struct Frame {
    position: Position,
    bytes: Vec<u8>,
    /// Where in `bytes` the frame begins.
    start: usize,
}

impl Frame {
    pub fn begin(&mut self, position: Position) {
        self.bytes.clear();
        self.bytes.shrink_to(2 * FULL_LEN);
        self.position = position;
        self.start = aligned_start(&self.bytes);
        self.bytes.resize(self.start + HEADER_LEN, 0);
    }

    fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    pub fn is_full(&self) -> bool {
        self.len() >= FULL_LEN
    }

    pub fn end(&self) -> Position {
        self.position.plus(self.len())
    }

    pub fn add(&mut self, value: &[u8]) -> Pointer {
        let pointer = Pointer::to(value, self.end());
        self.bytes.extend_from_slice(value);
        pointer
    }

    pub fn seal(&mut self, sequence: u64, delta: &Delta) -> Result<&[u8], Fault> {
        let delta_at = self.len();
        postcard::to_io(delta, &mut self.bytes)?;
        let len = self.len();
        let frame = &mut self.bytes[self.start..];
        let mut header = &mut frame[..CHECKED_LEN];
        header.put_u64(self.position.packed());
        header.put_u64(sequence);
        header.put_u32((delta_at - HEADER_LEN) as u32);
        header.put_u32((len - delta_at) as u32);
        let checksum = checksum(&frame[..CHECKED_LEN], &frame[delta_at..]);
        frame[CHECKED_LEN..HEADER_LEN].copy_from_slice(&checksum.to_be_bytes());
        let padded = len.next_multiple_of(BLOCK_LEN);
        self.bytes.resize(BLOCK_LEN + padded, 0);
        // The buffer moves as it grows.
        let start = aligned_start(&self.bytes);
        if start != self.start {
            self.bytes.copy_within(self.start..self.start + padded, start);
        }
        Ok(&self.bytes[start..start + padded])
    }
}

fn checksum(header: &[u8], delta: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(header), delta)
}

/// A frame whose header and delta are whole. Its values may not be.
pub struct Parsed {
    pub sequence: u64,
    pub delta: Delta,
    pub end: Position,
}

/// The frame at `position`, given the bytes of its segment.
pub fn parse(segment: &[u8], position: Position) -> Option<Parsed> {
    let frame = segment.get(position.offset as usize..)?;
    let mut header = frame.get(..HEADER_LEN)?;
    if header.get_u64() != position.packed() {
        return None;
    }
    let sequence = header.get_u64();
    let delta_at = HEADER_LEN + header.get_u32() as usize;
    let len = delta_at + header.get_u32() as usize;
    let padded = len.next_multiple_of(BLOCK_LEN);
    let delta = &frame.get(..padded)?[delta_at..len];
    if header.get_u64() != checksum(&frame[..CHECKED_LEN], delta) {
        return None;
    }
    Some(Parsed { sequence, delta: postcard::from_bytes(delta).ok()?, end: position.plus(padded) })
}

/// The first whole frame from `from` on.
pub fn find(segment: &[u8], from: Position) -> Option<Parsed> {
    let rest = segment.len().saturating_sub(from.offset as usize);
    (0..rest).step_by(BLOCK_LEN).find_map(|skip| parse(segment, from.plus(skip)))
}
