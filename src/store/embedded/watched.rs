//! A Bloom filter over the watched hashes, which spares nearly every look-up of a new key.
//!
//! It is in shards, each made from the index when it is first needed and again when it has filled.
//! So a start reads none of it, and it is no larger than the watches need.

use super::fault::Fault;
use super::keys;
use super::view::View;

const SHARDS: usize = 256;
/// 16 MiB in all. With 10 million watches, about one look-up in 100 is in vain.
const SHARD_WORDS_MAX: usize = 8192;
const HASHES_PER_WORD: usize = 4;
const ROOM_MIN: usize = 256;

pub struct Watched(Vec<Shard>);

#[derive(Clone, Default)]
struct Shard {
    words: Box<[u64]>,
    /// How many more hashes it takes before it is made again, which forgets those that have gone.
    room: usize,
}

fn shard_of(hash: u128) -> usize {
    (hash >> 120) as usize
}

impl Watched {
    pub fn new() -> Self {
        Self(vec![Shard::default(); SHARDS])
    }

    #[inline]
    pub fn may_have(&mut self, hash: u128, view: &View) -> Result<bool, Fault> {
        let shard = &mut self.0[shard_of(hash)];
        if shard.room == 0 {
            *shard = Shard::load(hash, view)?;
        }
        let (word, bits) = shard.place(hash);
        Ok(shard.words[word] & bits == bits)
    }

    pub fn add(&mut self, hash: u128) {
        let shard = &mut self.0[shard_of(hash)];
        if shard.room > 0 {
            shard.add(hash);
            shard.room -= 1;
        }
    }
}

impl Shard {
    #[cold]
    fn load(member: u128, view: &View) -> Result<Self, Fault> {
        let (from, until) = keys::watches_beginning((member >> 120) as u8);
        // Counted first, so that memory does not grow with the watches even for a moment.
        let len = view.between(&from, &until, usize::MAX, |_, _| ())?.len();
        let room = len.max(ROOM_MIN);
        let words = vec![0; ((len + room) / HASHES_PER_WORD).min(SHARD_WORDS_MAX)].into();
        let mut shard = Self { words, room };
        view.between(&from, &until, usize::MAX, |key, _| shard.add(keys::last_16_bytes(key)))?;
        Ok(shard)
    }

    fn add(&mut self, hash: u128) {
        let (word, bits) = self.place(hash);
        self.words[word] |= bits;
    }

    /// Only the low half of a hash differs for one key under many scopes.
    #[inline]
    fn place(&self, hash: u128) -> (usize, u64) {
        let low = hash as u64;
        let bits = (0..5).fold(0, |bits, nth| bits | 1 << (low >> (6 * nth) & 63));
        ((((low >> 32) * self.words.len() as u64) >> 32) as usize, bits)
    }
}
