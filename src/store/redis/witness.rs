//! What this process knows the ledger to have held, by which it notices a loss.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::ledger::BatchNumber;

#[derive(Default)]
pub struct Witness(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// The routes that were put in the ledger's list, each with its highest confirmed batch.
    routes: HashMap<String, BatchNumber>,
    losses: u64,
}

impl Witness {
    /// None if the route has yet to be listed.
    pub fn highest(&self, route: &str) -> Option<BatchNumber> {
        self.0.lock().routes.get(route).copied()
    }

    pub fn routes(&self) -> Vec<String> {
        self.0.lock().routes.keys().cloned().collect()
    }

    pub fn listed(&self, route: &str) {
        self.0.lock().routes.entry(route.to_owned()).or_default();
    }

    pub fn confirmed(&self, route: &str, batch: BatchNumber) {
        if let Some(highest) = self.0.lock().routes.get_mut(route) {
            *highest = batch.max(*highest);
        }
    }

    /// `before` is what [`highest`](Self::highest) gave before Redis was asked for `last_batch`.
    pub fn compare(&self, route: &str, before: Option<BatchNumber>, last_batch: BatchNumber) {
        // The second look keeps the calls that were under way from each reporting the same loss.
        if before.min(self.highest(route)).is_some_and(|highest| last_batch < highest) {
            self.lost(&format!("Redis has lost batches of route `{route}`"));
        }
    }

    pub fn lost(&self, what: &str) {
        tracing::error!("{what}");
        let mut seen = self.0.lock();
        seen.routes.clear();
        seen.losses += 1;
    }

    pub fn losses(&self) -> u64 {
        self.0.lock().losses
    }
}
