//! The one sending loop. Each recipient has its own, so a dead one delays no other.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::Delivery;
use crate::ledger::Backoff;
use crate::metrics::series;
use crate::store::StoreError;
use crate::units::Period;

const RETRY: Backoff = Backoff { first: Period(1000), max: Period(15_000) };

/// One loop at a time sits here. After a reload the next waits for it, and goes on where it left off.
pub type Desk<M> = Arc<Mutex<LeftOff<M>>>;

#[derive(Default)]
pub struct LeftOff<M> {
    memory: M,
    spaced_until: Option<Instant>,
}

/// What waits for one recipient. A letter stays in it until it is confirmed.
pub trait Mailbag: Send + Sync {
    type Letter: Send + Sync;
    /// What the bag knows that is not in the store.
    type Memory: Send;

    fn swap_memory(&mut self, _with: &mut Self::Memory) {}

    fn recipient(&self) -> &str;

    /// The least time from a letter that arrived to the next.
    fn spacing(&self) -> Duration;

    fn next(
        &mut self,
        delivery: &Delivery,
    ) -> impl Future<Output = Result<Option<Self::Letter>, StoreError>> + Send;

    fn send(&self, letter: &Self::Letter) -> impl Future<Output = Result<(), String>> + Send;

    fn confirm(
        &mut self,
        letter: Self::Letter,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// A letter that is on its way is seen through, so that a reload or a stop repeats none.
pub async fn keep_sending<B: Mailbag>(delivery: Arc<Delivery>, mut bag: B, desk: Desk<B::Memory>) {
    let (retired, mut desk) = (&delivery.retired, desk.lock().await);
    bag.swap_memory(&mut desk.memory);
    if let Some(until) = desk.spaced_until {
        retired.run_until_cancelled(sleep_until(until)).await;
    }
    let tries = |result| {
        series(&delivery.metrics.alerts, &[("target", bag.recipient()), ("result", result)])
    };
    let (sent, failed) = (tries("sent"), tries("failed"));
    let mut failures = 0;
    while !retired.is_cancelled() {
        let letter = bag.next(&delivery).await;
        let letter = letter.inspect_err(|error| delivery.storage.note_failure(error));
        let Ok(Some(letter)) = letter else {
            retired.run_until_cancelled(sleep(delivery.poll_interval())).await;
            continue;
        };
        let rest = match bag.send(&letter).await {
            Ok(()) => {
                sent.inc();
                failures = 0;
                // If this cannot be written, the bag still has the letter and deals with it.
                _ = bag.confirm(letter).await;
                desk.spaced_until = Some(Instant::now() + bag.spacing());
                bag.spacing()
            }
            Err(error) => {
                failed.inc();
                failures += 1;
                tracing::warn!(to = bag.recipient(), ?error, "not delivered; will try again");
                Duration::from_millis(RETRY.after(failures, fastrand::f64()))
            }
        };
        retired.run_until_cancelled(sleep(rest)).await;
    }
    bag.swap_memory(&mut desk.memory);
}
