//! An upstream's own rate, in which resends jump the queue.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio::sync::Mutex;

use super::Pacer;
use crate::units::{Period, Rate};

/// Tokio's mutex is first come, first served, so each one here is a queue.
pub struct Throttle {
    live_queue: Mutex<()>,
    resend_queue: Mutex<()>,
    /// The heads of the two queues take turns.
    pacer: Mutex<Pacer>,
    /// Holds resends while any live call waits.
    half: Pacer,
    replicas: AtomicU32,
}

impl Throttle {
    pub fn new(rate: Rate) -> Self {
        Self {
            live_queue: Mutex::default(),
            resend_queue: Mutex::default(),
            pacer: Mutex::new(Pacer::new(rate)),
            half: Pacer::new(Rate { per: Period(rate.per.0.saturating_mul(2)), ..rate }),
            replicas: AtomicU32::new(1),
        }
    }

    /// Each replica keeps to an equal part of the rate.
    pub fn share_among(&self, replicas: u32) {
        self.replicas.store(replicas.max(1), Relaxed);
    }

    pub async fn admit_live(&self, items: usize) {
        let _head = self.live_queue.lock().await;
        let mut left = self.cost(items);
        while left > 0 {
            left -= self.pacer.lock().await.take_some(left).await;
        }
    }

    pub async fn admit_resend(&self, items: usize) {
        let _head = self.resend_queue.lock().await;
        let mut left = self.cost(items);
        while left > 0 {
            let live_waits = self.live_queue.try_lock().is_err();
            let piece = if live_waits { self.half.take_some(left).await } else { left };
            left -= self.pacer.lock().await.take_some(piece).await;
        }
    }

    fn cost(&self, items: usize) -> u64 {
        items as u64 * u64::from(self.replicas.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use tokio::time::Instant;

    use super::*;

    fn throttle() -> Arc<Throttle> {
        Arc::new(Throttle::new("100/s".parse().unwrap()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_larger_than_a_seconds_allowance_goes_after_its_due_wait() {
        let started = Instant::now();
        throttle().admit_resend(510).await;
        assert_eq!(started.elapsed().as_secs(), 5);
    }

    #[tokio::test(start_paused = true)]
    async fn resends_go_ahead_of_waiting_live_calls_but_take_at_most_half() {
        let throttle = throttle();
        for _ in 0..5000 {
            let throttle = throttle.clone();
            tokio::spawn(async move { throttle.admit_live(1).await });
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        let started = Instant::now();
        throttle.admit_resend(500).await;
        let waited = started.elapsed().as_secs_f64();
        assert!((9.8..11.5).contains(&waited), "{waited}");
    }

    #[tokio::test(start_paused = true)]
    async fn replicas_share_the_rate() {
        let (throttle, started) = (throttle(), Instant::now());
        throttle.share_among(3);
        throttle.admit_live(110).await;
        assert_eq!(started.elapsed().as_secs(), 3);
    }
}
