//! A Bloom filter over the hashes of one run of watches, which spares nearly every look-up of a new key.

/// Every look-up meets every run, so the small runs get more bits than their size alone would ask.
const SMALL_RUN_LEN_MAX: usize = 16_384;
const SMALL_RUN_HASHES_PER_LINE: usize = 20;
/// Three in a thousand new keys pass such a filter, and each of those costs a read of the index.
const HASHES_PER_LINE: usize = 40;
/// 2 MiB. A longer run lets more keys pass.
const LINES_MAX: usize = 32_768;
const WORDS: usize = 8;

/// All of a hash's bits are in one line, so a look-up misses the processor's cache once at most.
pub struct Bloom(Box<[Line]>);

/// A hash sets one bit in each word.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u64; WORDS]);

/// What a hash is to any filter.
#[derive(Clone, Copy)]
pub struct Probe {
    place: u32,
    mixed: u64,
}

impl Probe {
    /// Only the low half of a hash differs for one key under many scopes.
    #[inline]
    pub fn of(hash: u128) -> Self {
        let low = hash as u64;
        let mixed = (low ^ (hash >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { place: (low >> 32) as u32, mixed }
    }

    #[inline]
    fn bit_in(self, word: usize) -> u64 {
        self.mixed >> (58 - 6 * word) & 63
    }
}

impl Bloom {
    pub fn with_room_for(hashes: usize) -> Self {
        let per_line =
            if hashes <= SMALL_RUN_LEN_MAX { SMALL_RUN_HASHES_PER_LINE } else { HASHES_PER_LINE };
        Self(vec![Line::default(); hashes.div_ceil(per_line).clamp(1, LINES_MAX)].into())
    }

    pub fn add(&mut self, probe: Probe) {
        let line = self.line_of(probe);
        for (nth, word) in self.0[line].0.iter_mut().enumerate() {
            *word |= 1 << probe.bit_in(nth);
        }
    }

    #[inline]
    fn line_of(&self, probe: Probe) -> usize {
        ((u64::from(probe.place) * self.0.len() as u64) >> 32) as usize
    }

    /// Brings the probe's line into the processor's cache. Nothing depends on the read, so many overlap.
    #[inline]
    pub fn prefetch(&self, probe: Probe) {
        std::hint::black_box(self.0.get(self.line_of(probe)).map(|line| line.0[0]));
    }

    #[inline]
    pub fn may_have(&self, probe: Probe) -> bool {
        self.0.get(self.line_of(probe)).is_none_or(|line| {
            (0..WORDS).fold(1, |all, nth| all & line.0[nth] >> probe.bit_in(nth)) == 1
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().flat_map(|line| line.0).flat_map(u64::to_le_bytes).collect()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let lines = bytes.as_chunks().0.as_chunks().0.iter();
        Self(lines.map(|words| Line(words.map(u64::from_le_bytes))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hash_is_found_and_few_others_pass() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut probes = std::iter::repeat_with(|| Probe::of(random.u128(..)));
        let added: Vec<_> = probes.by_ref().take(50_000).collect();
        let mut filter = Bloom::with_room_for(added.len());
        added.iter().for_each(|probe| filter.add(*probe));
        let filter = Bloom::decode(&filter.encode());
        assert!(added.iter().all(|probe| filter.may_have(*probe)));
        let passed = probes.take(100_000).filter(|probe| filter.may_have(*probe)).count();
        assert!(passed < 400, "{passed}");
    }
}
