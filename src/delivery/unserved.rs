//! Spreads out the tries of batches whose service is down, while the upstream's others are up.
//!
//! The breaker is closed then, a try that is not sent leaves the backoff as it is, and the oldest
//! batch goes first. So a backlog of such batches would take all of a route's rate.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use foldhash::fast::FixedState;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::units::{Millis, Rate};

/// Such batches get one part in so many of the rate.
const PARTS: u32 = 2;
/// More services than this share lines.
const LINES_MAX: u64 = 1024;
const WAIT_MAX: Duration = Duration::from_secs(86_400);

/// Each service has a line of its own, so that a long outage does not prolong a short one. This has
/// when the last try of each line is due.
#[derive(Default)]
pub(super) struct Unserved(Mutex<HashMap<u64, Instant>>);

impl Unserved {
    /// Puts a batch of `items` at the end of its line, and returns how long it is to wait.
    pub fn wait(&self, service: impl Hash, items: usize, rate: Rate, now: Instant) -> Millis {
        let line = FixedState::default().hash_one(service) % LINES_MAX;
        let mut lines = self.0.lock();
        lines.retain(|_, end| *end > now);
        let start = *lines.entry(line).or_insert(now);
        let items = u32::try_from(items).unwrap_or(u32::MAX);
        let spacing = (rate.per.duration() / rate.items.max(1)).saturating_mul(items);
        let spacing = spacing.saturating_mul(PARTS * lines.len() as u32);
        lines.insert(line, now + (start - now).saturating_add(spacing).min(WAIT_MAX));
        (start - now).as_millis() as Millis
    }

    /// No wait that was given ends later than this from `now`.
    pub fn longest_wait(&self, now: Instant) -> Millis {
        let end = self.0.lock().values().copied().max();
        end.map_or(0, |end| (end - now).as_millis() as Millis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_of_any_size_is_tried_at_half_the_rate() {
        let unserved = Unserved::default();
        let rate = "1000/s".parse().unwrap();
        let now = Instant::now();
        let waits: Vec<_> = (0..100_000).map(|_| unserved.wait("a", 10, rate, now)).collect();
        assert_eq!([waits[0], waits[1], waits[99_999]], [0, 20, 1_999_980]);
        assert_eq!(unserved.longest_wait(now), 2_000_000);
        assert_eq!(unserved.wait("a", 10, rate, now + Duration::from_secs(2000)), 0);
    }

    #[test]
    fn services_share_that_half_and_do_not_wait_behind_each_other() {
        let unserved = Unserved::default();
        let rate = "1000/s".parse().unwrap();
        let now = Instant::now();
        unserved.wait("a", 1_000_000, rate, now);
        assert_eq!([(); 3].map(|()| unserved.wait("b", 10, rate, now)), [0, 40, 80]);
    }
}
