//! What a repair has kept, and what it has not.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::ledger::BatchNumber;
use crate::store::receipts::Summary;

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

/// Whether a harmed batch needs a person. One that is lost whole counts as open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Open,
    Closed,
}

/// Neighbouring chunks of receipts that are lost.
pub struct LostReceipts {
    pub first_batch: BatchNumber,
    /// None if their volume's list is lost too.
    pub summary: Option<Summary>,
}

#[derive(Default)]
pub struct RouteReport {
    pub name: String,
    pub batches: u64,
    pub open_items: i64,
    /// The totals counted them, and no batch that was kept has them.
    pub lost_items: i64,
    pub lost_notes: Vec<String>,
    pub lost_receipts: Vec<LostReceipts>,
    /// The runs are in order, and do not touch.
    pub harmed: BTreeMap<(Standing, Harm), Vec<RangeInclusive<BatchNumber>>>,
}

impl RouteReport {
    pub(super) fn add(
        &mut self,
        standing: Standing,
        harm: Harm,
        batches: RangeInclusive<BatchNumber>,
    ) {
        if batches.is_empty() {
            return;
        }
        let runs = self.harmed.entry((standing, harm)).or_default();
        let (first, last) = batches.into_inner();
        let from = runs.partition_point(|run| run.end() + 1 < first);
        let to = runs.partition_point(|run| *run.start() <= last + 1);
        let touched = &runs[from..to];
        let first = touched.first().map_or(first, |run| first.min(*run.start()));
        let last = touched.last().map_or(last, |run| last.max(*run.end()));
        runs.splice(from..to, [first..=last]);
    }
}

impl LostReceipts {
    /// Takes in the chunk that comes next, unless only one of the two is listed.
    pub(super) fn join(&mut self, next: &Self) -> bool {
        let (Some(summary), Some(next)) = (&mut self.summary, next.summary) else {
            return self.summary.is_none() && next.summary.is_none();
        };
        summary.include(&next);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_sorted_and_joined_in_whatever_order_they_come() {
        let mut report = RouteReport::default();
        for batches in [9..=9, 5..=6, 1..=1, 3..=3, 4..=4, 5..=5, 10..=12] {
            report.add(Standing::Open, Harm::Call, batches);
        }
        assert_eq!(report.harmed[&(Standing::Open, Harm::Call)], [1..=1, 3..=6, 9..=12]);
    }
}
