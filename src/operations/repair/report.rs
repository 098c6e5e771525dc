//! What a repair has kept, and what it has not.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::ledger::BatchNumber;

pub struct RepairReport {
    pub routes: Vec<RouteReport>,
    pub paused: Vec<String>,
}

/// What a batch has lost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Everything,
    Call,
    State,
    Hashes,
    Journal,
}

#[derive(Default)]
pub struct RouteReport {
    pub name: String,
    pub batches: u64,
    pub open_items: i64,
    /// The totals counted them, and no batch that was kept has them.
    pub lost_items: i64,
    pub lost_notes: Vec<String>,
    pub harmed: BTreeMap<Harm, Vec<RangeInclusive<BatchNumber>>>,
}

impl RouteReport {
    pub(super) fn add(&mut self, harm: Harm, batches: RangeInclusive<BatchNumber>) {
        if batches.is_empty() {
            return;
        }
        let runs = self.harmed.entry(harm).or_default();
        match runs.last_mut() {
            Some(last) if last.contains(batches.start()) => {}
            Some(last) if last.end() + 1 == *batches.start() => {
                *last = *last.start()..=*batches.end();
            }
            _ => runs.push(batches),
        }
    }
}
