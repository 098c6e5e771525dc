//! Spreads out the tries of batches whose service is down, while the upstream's others are up.
//!
//! The breaker is closed then, a try that is not sent leaves the backoff as it is, and the oldest
//! batch goes first. So a backlog of such batches would take all of a route's rate.

use std::time::Duration;

use parking_lot::Mutex;

use crate::units::{Millis, Rate};

/// Such batches get one part in so many of the rate.
const PARTS: u32 = 2;

/// When the last of their tries is due, since the epoch.
#[derive(Default)]
pub(super) struct Unserved(Mutex<Duration>);

impl Unserved {
    /// When a batch of `items` is next tried. That is within `wait_max`.
    pub fn next_try(&self, items: usize, rate: Rate, wait_max: Millis, now: Millis) -> Millis {
        let items = u32::try_from(items).unwrap_or(u32::MAX);
        let spacing = (rate.per.duration() / rate.items.max(1)).saturating_mul(items);
        let mut last = self.0.lock();
        let next = last.saturating_add(spacing.saturating_mul(PARTS));
        let latest = now.saturating_add(wait_max);
        *last = next.clamp(Duration::from_millis(now), Duration::from_millis(latest));
        last.as_millis() as Millis
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_is_tried_at_half_the_rate_and_a_few_batches_at_once() {
        let unserved = Unserved::default();
        let rate = "1000/s".parse().unwrap();
        let tries: Vec<_> = (0..1000).map(|_| unserved.next_try(10, rate, 15_000, 5000)).collect();
        assert_eq!([tries[0], tries[1], tries[500], tries[999]], [5000, 5020, 15_000, 20_000]);
        assert_eq!(unserved.next_try(10, rate, 15_000, 30_000), 30_000);
    }
}
