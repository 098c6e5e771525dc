//! A counting filter over the watched hashes, which spares nearly every look-up of a new key.

use redb::{Database, ReadableDatabase};

use super::fault::Fault;
use super::index::{VALUES, Values};
use super::keys::{self, WATCH};

const SLOTS: usize = 1 << 24;

/// A count that has reached its top stays there.
pub struct Watched(Vec<u8>);

impl Watched {
    pub fn load(index: &Database) -> Result<Self, Fault> {
        let mut watched = Self(vec![0; SLOTS]);
        let values = index.begin_read()?.open_table(VALUES)?;
        let add = |key: &[u8], _: &[u8]| watched.count(keys::last_16_bytes(key), 1);
        values.between(&[WATCH], &[WATCH + 1], usize::MAX, add)?;
        Ok(watched)
    }

    pub fn may_have(&self, hash: u128) -> bool {
        self.0[hash as usize % SLOTS] > 0
    }

    pub fn count(&mut self, hash: u128, by: i8) {
        let slot = &mut self.0[hash as usize % SLOTS];
        if *slot < u8::MAX {
            *slot = slot.saturating_add_signed(by);
        }
    }
}
