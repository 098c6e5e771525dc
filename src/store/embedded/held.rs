//! Copies of recent values, side by side in memory.
//!
//! The callers' own buffers are then freed while they are still in the processor's cache, and the
//! next calls get them.

use bytes::{Bytes, BytesMut};

const CHUNK_LEN: usize = 64 << 10;

#[derive(Default)]
pub struct Held(BytesMut);

impl Held {
    /// The result keeps a whole chunk alive, so it must not leave the store.
    pub fn keep(&mut self, value: Bytes) -> Bytes {
        if value.len() > CHUNK_LEN / 8 {
            return value;
        }
        if self.0.capacity() < value.len() {
            self.0 = BytesMut::with_capacity(CHUNK_LEN);
        }
        self.0.extend_from_slice(&value);
        self.0.split().freeze()
    }
}
