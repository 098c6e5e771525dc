//! The loop around each piece of the leader's background work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::Delivery;
use crate::store::StoreError;

const FOLLOWER_INTERVAL: Duration = Duration::from_millis(250);
const CONFLICT_INTERVAL: Duration = Duration::from_millis(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub trait Chore: Send {
    /// Whether a reload or a stop may break a step off.
    const CAN_BREAK_OFF: bool = true;

    /// Does a bounded piece of work, and says how long to rest.
    fn step(
        &mut self,
        delivery: &Delivery,
    ) -> impl Future<Output = Result<Duration, StoreError>> + Send;

    /// Ends a rest early.
    fn bell(&self) -> Option<&Notify> {
        None
    }
}

pub async fn repeat<C: Chore>(delivery: Arc<Delivery>, mut chore: C) {
    let retired = &delivery.retired;
    while !retired.is_cancelled() {
        if !delivery.replicas.is_leader() {
            retired.run_until_cancelled(tokio::time::sleep(FOLLOWER_INTERVAL)).await;
            continue;
        }
        let stepped = tokio::select! {
            biased;
            () = retired.cancelled(), if C::CAN_BREAK_OFF => return,
            stepped = chore.step(&delivery) => stepped,
        };
        retired.run_until_cancelled(rest(&delivery, stepped, chore.bell())).await;
    }
}

async fn rest(delivery: &Delivery, stepped: Result<Duration, StoreError>, bell: Option<&Notify>) {
    match (stepped, bell) {
        (Ok(Duration::ZERO), _) => tokio::task::yield_now().await,
        (Err(StoreError::Conflict), _) => tokio::time::sleep(CONFLICT_INTERVAL).await,
        (Ok(rest), Some(bell)) => _ = tokio::time::timeout(rest, bell.notified()).await,
        (Ok(rest), None) => tokio::time::sleep(rest).await,
        (Err(error), _) => {
            delivery.storage.note_failure(&error);
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }
}

impl Delivery {
    /// How long work can lie unseen. Other replicas cannot ring this one's bells.
    pub(super) fn poll_interval(&self) -> Duration {
        Duration::from_millis(if self.storage.is_shared() { 200 } else { 500 })
    }
}
