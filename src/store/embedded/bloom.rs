//! A Bloom filter over the hashes of one run of watches, which spares nearly every look-up of a new key.

/// Every look-up meets every run, so the small runs get more bits than their size alone would ask.
const SMALL_RUN_LEN_MAX: usize = 16_384;
const WORDS_MAX: usize = 65_536;

/// All of a hash's bits are in one word, so a look-up misses the processor's cache once at most.
pub struct Bloom(Box<[u64]>);

/// What a hash is to any filter.
#[derive(Clone, Copy)]
pub struct Probe {
    place: u32,
    bits: u64,
}

impl Probe {
    /// Only the low half of a hash differs for one key under many scopes.
    #[inline]
    pub fn of(hash: u128) -> Self {
        let low = hash as u64;
        let mixed = (low ^ (hash >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (1..=6).fold(0, |bits, nth| bits | 1 << (mixed >> (64 - 6 * nth) & 63));
        Self { place: (low >> 32) as u32, bits }
    }
}

impl Bloom {
    /// `len` is at least the number of `hashes`.
    pub fn of(hashes: impl Iterator<Item = u128>, len: usize) -> Self {
        let hashes_per_word = if len <= SMALL_RUN_LEN_MAX { 2 } else { 5 };
        let mut filter = Self(vec![0; (len / hashes_per_word).clamp(1, WORDS_MAX)].into());
        for probe in hashes.map(Probe::of) {
            filter.0[filter.word_of(probe)] |= probe.bits;
        }
        filter
    }

    #[inline]
    fn word_of(&self, probe: Probe) -> usize {
        ((u64::from(probe.place) * self.0.len() as u64) >> 32) as usize
    }

    #[inline]
    pub fn may_have(&self, probe: Probe) -> bool {
        self.0.get(self.word_of(probe)).is_none_or(|word| word & probe.bits == probe.bits)
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }
}
