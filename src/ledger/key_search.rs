//! Finds keys among very many batches, by two bytes of each key's hash that every state carries.

use std::collections::HashSet;

use foldhash::fast::RandomState;

use super::{Batch, ItemHashes};

pub struct KeySearch {
    hashes: HashSet<u64, RandomState>,
    /// For each possible mark, whether a wanted key has it.
    marks: Vec<bool>,
}

impl Batch {
    pub fn mark_keys(&mut self, hashes: &ItemHashes) {
        let marks: Vec<_> = hashes.iter().map(|it| (it.key_hash() as u16).to_be_bytes()).collect();
        self.key_marks = marks.into_flattened().into();
    }
}

impl KeySearch {
    /// `hashes` come from [`ItemHash::key_hash_of`](crate::item::ItemHash::key_hash_of).
    pub fn new(hashes: HashSet<u64, RandomState>) -> Self {
        let mut marks = vec![false; 1 << 16];
        hashes.iter().for_each(|hash| marks[usize::from(*hash as u16)] = true);
        Self { hashes, marks }
    }

    pub fn hashes(&self) -> impl ExactSizeIterator<Item = u64> {
        self.hashes.iter().copied()
    }

    #[inline]
    pub fn finds(&self, key_hash: u64) -> bool {
        self.hashes.contains(&key_hash)
    }

    /// False only if the batch has none of the keys. A damaged one is left for its decoding to name.
    pub fn may_be_in(&self, encoded_batch: &[u8]) -> bool {
        let Some(marks) = super::encoding::key_marks(encoded_batch) else { return true };
        marks.as_chunks().0.iter().any(|mark| self.marks[usize::from(u16::from_be_bytes(*mark))])
    }
}
