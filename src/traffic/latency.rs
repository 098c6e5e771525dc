//! A histogram of durations, from a microsecond to over an hour.

use std::time::Duration;

/// Each power of two has eight buckets, so the middle of one is within 7% of all that it holds.
const STEP_BITS: u32 = 3;
const STEPS: u32 = 1 << STEP_BITS;
const BUCKETS: usize = ((u32::BITS - STEP_BITS + 1) * STEPS) as usize;

#[derive(Clone)]
pub struct Latency(Box<[u64; BUCKETS]>);

impl Default for Latency {
    fn default() -> Self {
        Self(Box::new([0; BUCKETS]))
    }
}

impl Latency {
    pub fn add(&mut self, took: Duration) {
        let micros = u32::try_from(took.as_micros()).unwrap_or(u32::MAX);
        let shift = micros.max(STEPS).ilog2() - STEP_BITS;
        self.0[(shift * STEPS + (micros >> shift)) as usize] += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0.iter()) {
            *own += other;
        }
    }

    /// The duration that `percent` of all do not exceed. None if there are none.
    pub fn percentile(&self, percent: u64) -> Option<Duration> {
        let rank = (self.0.iter().sum::<u64>() * percent).div_ceil(100).max(1);
        let mut so_far = 0;
        let bucket = self.0.iter().position(|count| {
            so_far += count;
            so_far >= rank
        })? as u64;
        let shift = (bucket / u64::from(STEPS)).saturating_sub(1);
        let lowest = (bucket - shift * u64::from(STEPS)) << shift;
        Some(Duration::from_micros(lowest + (1 << shift) / 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_within_7_percent_of_the_exact_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let count = random.usize(1..300);
            let mut all: Vec<_> = (0..count).map(|_| random.u32(..) >> random.u32(..32)).collect();
            let mut latency = Latency::default();
            all.iter().for_each(|micros| latency.add(Duration::from_micros((*micros).into())));
            all.sort_unstable();
            for percent in [50, 99] {
                let exact = u128::from(all[(count * percent).div_ceil(100) - 1]);
                let given = latency.percentile(percent as u64).unwrap().as_micros();
                assert!(given.abs_diff(exact) * 100 <= exact * 7, "{given} for {exact}");
            }
        }
    }

    #[test]
    fn a_stream_of_days_lands_in_the_last_bucket() {
        let mut latency = Latency::default();
        assert_eq!(latency.percentile(50), None);
        latency.add(Duration::MAX);
        assert!(latency.percentile(50).unwrap() > Duration::from_secs(3600));
    }
}
