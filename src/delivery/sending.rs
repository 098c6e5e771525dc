//! The one sending loop. Each recipient has its own, so a dead one delays no other.

use std::sync::Arc;
use std::time::Duration;

use super::Delivery;
use crate::ledger::Backoff;
use crate::metrics::series;
use crate::store::StoreError;
use crate::units::Period;

const RETRY: Backoff = Backoff { first: Period(1000), max: Period(15_000) };

/// What waits for one recipient. A letter stays in it until it is confirmed.
pub trait Mailbag: Send + Sync {
    type Letter: Send + Sync;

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

pub async fn keep_sending(delivery: Arc<Delivery>, mut bag: impl Mailbag) {
    let tries = |result| {
        series(&delivery.metrics.alerts, &[("target", bag.recipient()), ("result", result)])
    };
    let (sent, failed) = (tries("sent"), tries("failed"));
    let mut failures = 0;
    loop {
        let letter = bag.next(&delivery).await;
        let letter = letter.inspect_err(|error| delivery.storage.note_failure(error));
        let Ok(Some(letter)) = letter else {
            tokio::time::sleep(delivery.poll_interval()).await;
            continue;
        };
        let rest = match bag.send(&letter).await {
            Ok(()) => {
                sent.inc();
                failures = 0;
                // If this cannot be written, the bag still has the letter and deals with it.
                _ = bag.confirm(letter).await;
                bag.spacing()
            }
            Err(error) => {
                failed.inc();
                failures += 1;
                tracing::warn!(to = bag.recipient(), ?error, "not delivered; will try again");
                Duration::from_millis(RETRY.after(failures, fastrand::f64()))
            }
        };
        tokio::time::sleep(rest).await;
    }
}
