//! Whether a route's new calls are recorded with the hashes of their contents.
//!
//! They must be while an item watches its content. They are also for a while after a key has come
//! again, since that spares each comparison the reading of their calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::RouteLedger;
use crate::ledger::Counter;
use crate::store::StoreError;
use crate::units::Millis;

/// Far longer than a write takes to show in the totals.
const LASTS_MIN: Millis = 10_000;
const ENDED: Millis = 0;

/// The earliest time at which the demand may end, or [`ENDED`].
pub struct ContentDemand(AtomicU64);

impl Default for ContentDemand {
    /// After a start it stands until the totals have been read.
    fn default() -> Self {
        Self(AtomicU64::new(ENDED + 1))
    }
}

/// By the hash of a route's name, so that a reload keeps them.
#[derive(Default)]
pub struct ContentDemands(Mutex<HashMap<u64, Arc<ContentDemand>>>);

impl ContentDemands {
    pub(super) fn of(&self, name_hash: u64) -> Arc<ContentDemand> {
        self.0.lock().entry(name_hash).or_default().clone()
    }
}

impl RouteLedger {
    pub fn demands_contents(&self) -> bool {
        self.content_demand.0.load(SeqCst) != ENDED
    }

    pub fn demand_contents(&self) {
        self.content_demand.0.store(self.storage.now() + LASTS_MIN, SeqCst);
    }

    /// On a shared store the demand never ends: another replica may watch content at any moment.
    pub async fn end_needless_content_demand(&self) -> Result<(), StoreError> {
        let until = self.content_demand.0.load(SeqCst);
        if until != ENDED
            && until <= self.storage.now()
            && !self.storage.is_shared()
            && self.counters().await?[Counter::ContentWatches] == 0
        {
            // It goes on if it has been renewed meanwhile.
            _ = self.content_demand.0.compare_exchange(until, ENDED, SeqCst, SeqCst);
        }
        Ok(())
    }
}
