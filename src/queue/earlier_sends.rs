//! The calls that B may still be running when a subscription begins, as after a crash. A newer
//! message with one of their keys waits, or B could end on the older content.

use foldhash::HashSet;

use crate::ledger::{BatchNumber, Index};
use crate::route::Route;
use crate::store::{Entry, StoreError, batches_of};

/// More than a route has calls with B.
const SENDS_MAX: usize = 1 << 16;

#[derive(Default)]
pub struct EarlierSends {
    batches: Vec<BatchNumber>,
    leases: HashSet<u128>,
    pub keys: HashSet<u64>,
}

impl EarlierSends {
    pub async fn read(route: &Route) -> Result<Self, StoreError> {
        let mut sends = Self::default();
        // Under `order_by` the ledger itself holds the newer message back.
        if !route.settings.mapping.is_keyed() || route.rules().ordered {
            return Ok(sends);
        }
        let leased = route.ledger.scan(Index::Sending, Entry::default(), SENDS_MAX).await?;
        sends.batches = batches_of(&leased);
        let mut unread = &sends.batches[..];
        while !unread.is_empty() {
            for loaded in route.ledger.load_some(&mut unread).await? {
                sends.leases.extend(loaded.batch.lease().map(|lease| lease.token));
                sends.keys.extend(loaded.hashes.iter().map(|hash| hash.identity as u64));
            }
        }
        Ok(sends)
    }

    /// A send has ended once B has answered it or its lease has run out.
    pub async fn have_ended(&self, route: &Route) -> Result<bool, StoreError> {
        let mut unread = &self.batches[..];
        while !unread.is_empty() {
            for stored in route.ledger.outlines_some(&mut unread).await? {
                let phase = stored.outline.phase();
                // At a stop, nothing else takes a lease that has run out off its batch.
                let lease = phase.lease().filter(|lease| route.now() < lease.until);
                if lease.is_some_and(|lease| self.leases.contains(&lease.token)) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
