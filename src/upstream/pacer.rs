//! Holds items to a rate.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};

use crate::units::Rate;

/// The most that goes at once after a quiet time, as a share of the rate.
const BURST: Duration = Duration::from_millis(100);

/// Tokio's clock, so that tests can run on paused time.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = Instant;
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

pub struct Pacer {
    limiter: RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Instant>>,
    burst: u64,
}

impl Pacer {
    pub fn new(rate: Rate) -> Self {
        let interval = (rate.per.duration() / rate.items.max(1)).max(Duration::from_nanos(1));
        let burst = NonZeroU32::new(BURST.div_duration_f64(interval) as u32);
        let burst = burst.unwrap_or(NonZeroU32::MIN);
        let quota = Quota::with_period(interval).unwrap_or(Quota::per_second(NonZeroU32::MAX));
        let limiter = RateLimiter::direct_with_clock(quota.allow_burst(burst), TokioClock);
        Self { limiter, burst: burst.get().into() }
    }

    /// Waits for up to `wanted` items, and returns how many it got.
    pub async fn take_some(&self, wanted: u64) -> u64 {
        let piece = wanted.min(self.burst);
        let Some(cells) = NonZeroU32::new(piece as u32) else { return 0 };
        while let Ok(Err(not_yet)) = self.limiter.check_n(cells) {
            tokio::time::sleep(not_yet.wait_time_from(TokioClock.now())).await;
        }
        piece
    }

    /// Waits for `items`, however many, at the part of the rate that `share` gives at each moment.
    pub async fn take(&self, items: u64, share: impl Fn() -> f64) {
        let mut left = items as f64;
        while left > 0.0 {
            let share = share();
            left -= self.take_some((left / share).ceil() as u64).await as f64 * share;
        }
    }
}
