//! Says which chunks of a volume may hold a key, at two bytes for each key.
//!
//! The top bits of a key's hash choose a shard, and its lowest 16 are its mark there. So of 30
//! million keys about seven share the shard and the mark of a given one.

use std::collections::BTreeMap;

use super::Chunk;
use crate::item::varint;
use crate::ledger::BatchNumber;

const SHARD_BITS: u32 = 6;
pub const SHARDS: usize = 1 << SHARD_BITS;

pub type Mark = [u8; 2];

#[inline]
fn place_of(key_hash: u64) -> (usize, Mark) {
    ((key_hash >> (u64::BITS - SHARD_BITS)) as usize, (key_hash as u16).to_le_bytes())
}

pub fn marks_by_shard(key_hashes: impl Iterator<Item = u64>) -> BTreeMap<usize, Vec<Mark>> {
    let mut marks = BTreeMap::<_, Vec<_>>::new();
    for (shard, mark) in key_hashes.map(place_of) {
        marks.entry(shard).or_default().push(mark);
    }
    marks
}

/// A shard has, for each chunk with a key in it: the chunk's name, the count of marks, and those.
#[derive(Clone, Default)]
struct ShardWriter {
    bytes: Vec<u8>,
    last_chunk: BatchNumber,
    marks: Vec<Mark>,
}

pub struct IndexWriter(Vec<ShardWriter>);

impl Default for IndexWriter {
    fn default() -> Self {
        Self(vec![ShardWriter::default(); SHARDS])
    }
}

impl IndexWriter {
    pub fn add(&mut self, name: BatchNumber, chunk: &Chunk) {
        for batch in &chunk.batches {
            let hashes = (0..batch.items).filter_map(|at| chunk.texts.key_hash(batch.texts, at));
            hashes.map(place_of).for_each(|(shard, mark)| self.0[shard].marks.push(mark));
        }
        for shard in self.0.iter_mut().filter(|shard| !shard.marks.is_empty()) {
            varint::put_near(&mut shard.bytes, shard.last_chunk, name);
            varint::put(&mut shard.bytes, shard.marks.len() as u64);
            shard.bytes.extend_from_slice(shard.marks.as_flattened());
            shard.last_chunk = name;
            shard.marks.clear();
        }
    }

    pub fn finish(self) -> impl Iterator<Item = Vec<u8>> {
        self.0.into_iter().map(|shard| shard.bytes)
    }
}

/// The chunks that have one of the `wanted` marks. None if `shard` is no shard.
pub fn chunks_with(mut shard: &[u8], wanted: &[Mark]) -> Option<Vec<BatchNumber>> {
    let mut found = Vec::new();
    let mut name = 0;
    while !shard.is_empty() {
        name = varint::take_near(&mut shard, name)?;
        let len = usize::try_from(varint::take(&mut shard)?).ok()?;
        let marks: &[Mark] = shard.split_off(..len.checked_mul(size_of::<Mark>())?)?.as_chunks().0;
        if wanted.iter().any(|mark| marks.contains(mark)) {
            found.push(name);
        }
    }
    Some(found)
}
