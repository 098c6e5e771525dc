//! Redis's clock, read without asking Redis.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::units::Millis;

pub struct Clock {
    started: Instant,
    /// What Redis's clock showed at `started`.
    offset: AtomicU64,
}

impl Clock {
    pub fn new() -> Self {
        Self { started: Instant::now(), offset: AtomicU64::new(0) }
    }

    fn elapsed(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    pub fn now(&self) -> Millis {
        self.offset.load(Ordering::Relaxed) + self.elapsed()
    }

    /// Redis showed `time` at some moment since `asked`. The clock moves only as far as that
    /// proves it wrong, so a slow answer does not shake it.
    pub fn correct(&self, asked: Instant, time: Millis) {
        let earliest = time.saturating_sub(self.elapsed() + 1);
        let latest = (time + 1).saturating_sub((asked - self.started).as_millis() as Millis);
        let offset = self.offset.load(Ordering::Relaxed);
        self.offset.store(offset.max(earliest).min(latest), Ordering::Relaxed);
    }
}
