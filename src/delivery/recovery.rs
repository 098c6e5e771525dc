//! Takes back the batches whose sender died or froze.

use std::sync::Arc;
use std::time::Duration;

use super::book::batches_of;
use super::chore::Chore;
use super::{Delivery, Route};
use crate::ledger::{Batch, Event, Index, SendResult};
use crate::store::{Entry, StoreError};

const PAGE: usize = 1024;

pub struct Recovery(pub Arc<Route>);

impl Chore for Recovery {
    async fn step(&mut self, _: &Delivery) -> Result<Duration, StoreError> {
        block_lost_sends(&self.0).await?;
        Ok(Duration::from_secs(1))
    }
}

/// Reads every leased batch, of which there are only as many as calls in flight.
pub async fn block_lost_sends(route: &Route) -> Result<(), StoreError> {
    let lost = SendResult::Unknown("the proxy stopped before it had written B's answer".into());
    let mut from = Some(Entry::default());
    while let Some(first) = from {
        let leased = route.book.scan(Index::Sending, first, PAGE).await?;
        from = leased.get(PAGE - 1).map(|last| last.next());
        let now = route.now();
        let ran_out = |batch: &Batch| batch.lease().is_some_and(|lease| lease.until <= now);
        let (numbers, mut expired) = (batches_of(&leased), Vec::new());
        let mut rest = &numbers[..];
        while !rest.is_empty() {
            let states = route.book.states_some(&mut rest, Batch::decode_outline).await?;
            expired.extend(states.iter().filter(|state| ran_out(&state.2)).map(|state| state.0));
        }
        if !expired.is_empty() {
            tracing::warn!(route = route.name(), batches = expired.len(), "leases ran out");
        }
        let block = |batch: &mut Batch| {
            ran_out(batch).then(|| {
                batch.finish_send(&lost, now, fastrand::f64(), route.rules());
                Event::Lost
            })
        };
        route.book.update_each(&expired, block).await?;
    }
    Ok(())
}
