//! One watch, as the deltas and the runs hold it.

use serde::{Deserialize, Serialize};

use crate::ledger::BatchNumber;

/// A batch, and what has become of its watch on some hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watcher(pub u64);

impl Watcher {
    const ENDED: u64 = 0;
    /// No older run has the watch, so its end leaves nothing to keep.
    const BEGAN: u64 = 1;
    const BEGAN_AGAIN: u64 = 2;

    /// Only for a watch that is known not to stand.
    pub fn began(batch: BatchNumber) -> Self {
        Self(batch << 2 | Self::BEGAN)
    }

    pub fn ended(batch: BatchNumber) -> Self {
        Self(batch << 2 | Self::ENDED)
    }

    pub fn batch(self) -> BatchNumber {
        self.0 >> 2
    }

    pub fn is_watching(self) -> bool {
        self.0 & 3 != Self::ENDED
    }

    /// What stands for both, if anything.
    pub fn then(self, newer: Self) -> Option<Self> {
        match (self.0 & 3 == Self::BEGAN, newer.is_watching()) {
            (true, true) => Some(self),
            (true, false) => None,
            (false, true) => Some(Self(self.batch() << 2 | Self::BEGAN_AGAIN)),
            (false, false) => Some(newer),
        }
    }
}
