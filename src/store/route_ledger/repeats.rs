//! Whether a route's new calls are recorded with the hashes of their contents.
//!
//! They must be while an item watches its content. They are also for a while after a key has come
//! again, since that spares each comparison the reading of their calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::RouteLedger;
use crate::ledger::Counter;
use crate::store::StoreError;
use crate::units::Millis;

/// Far longer than a write takes to show in the totals.
const EXPECTED_FOR: Millis = 10_000;

#[derive(Default)]
pub struct Repeats {
    /// False after a start, until the totals have been read.
    has_no_content_watches: AtomicBool,
    expected_until: AtomicU64,
}

/// By the hash of a route's name, so that a reload keeps them.
#[derive(Default)]
pub struct AllRepeats(Mutex<HashMap<u64, Arc<Repeats>>>);

impl AllRepeats {
    pub(super) fn of(&self, name_hash: u64) -> Arc<Repeats> {
        self.0.lock().entry(name_hash).or_default().clone()
    }
}

impl RouteLedger {
    /// On a shared store, another replica may have set a watch on content at any moment.
    pub fn wants_contents(&self, now: Millis) -> bool {
        !self.repeats.has_no_content_watches.load(SeqCst)
            || now < self.repeats.expected_until.load(SeqCst)
            || self.storage.is_shared()
    }

    pub fn expect_repeats(&self) {
        self.repeats.expected_until.store(self.storage.now() + EXPECTED_FOR, SeqCst);
    }

    /// Call this at least once a second.
    pub async fn look_for_content_watches(&self) -> Result<(), StoreError> {
        if !self.storage.is_shared() {
            let has_none = self.counters().await?[Counter::ContentWatches] == 0;
            self.repeats.has_no_content_watches.store(has_none, SeqCst);
        }
        Ok(())
    }
}
