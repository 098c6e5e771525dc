//! The search, by halves, for an item that makes B fail every call that holds it.

use serde::{Deserialize, Serialize};

use super::{Item, Rules};
use crate::item::Position;

/// How many calls in a row must fail as a whole before the search begins.
const FAILURES_BEFORE_SEARCH: u32 = 2;

/// How a call failed as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WholeFailure {
    /// "Not now", with no sign that B takes other calls. Halves would only add to its load.
    Busy,
    /// The call is to be resent, and B takes other calls.
    Suspect,
    Undecodable,
    /// The verdict needs a person.
    Final,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Search {
    whole_failures: u32,
    /// While the search runs, the most items that a send may hold.
    width: Option<u32>,
    /// B took a part of the batch during the last search, so B itself is healthy.
    some_passed: bool,
    /// A search has ended since the last retry by an operator.
    pub ended: bool,
}

impl Search {
    /// Suspects go one at a time and the rest together. What an operator has retried goes first,
    /// and then whatever has had the fewest sends.
    pub fn choose(&self, mut sendable: Vec<Position>, items: &[Item]) -> Vec<Position> {
        let turn = |position: &Position| {
            let item = items.get(*position as usize);
            item.map_or((false, 0, false), |item| (!item.released, item.count, item.suspect))
        };
        let first = sendable.iter().copied().min_by_key(turn);
        if let Some(suspect) = first.filter(|position| turn(position).2) {
            return vec![suspect];
        }
        sendable.retain(|position| !turn(position).2);
        if let Some(width) = self.width {
            sendable.sort_by_key(turn);
            sendable.truncate(width as usize);
            sendable.sort_unstable();
        }
        sendable
    }

    /// B has read a call item by item. If that was only a part, the culprit may be in another.
    pub fn after_pass(&mut self, is_part: bool) {
        let searching = self.width.is_some();
        self.some_passed = searching;
        if !searching && !is_part {
            self.whole_failures = 0;
        }
    }

    /// Returns whether the items just sent are spared the failure, since one of them may be at fault.
    pub fn after_failure(
        &mut self,
        items: &mut [Item],
        failure: WholeFailure,
        rules: &Rules,
    ) -> bool {
        let searching = self.width.is_some();
        let sent = || items.iter().filter(|item| item.sending);
        let len = sent().count() as u32;
        let attempts = sent().map(|item| item.count.saturating_add(1)).max().unwrap_or(0);
        // A queue's messages share a call by chance, so none waits for another's backoff or retry.
        let is_for_one_message =
            rules.gathers && matches!(failure, WholeFailure::Final | WholeFailure::Undecodable);
        if len == 1 {
            if searching {
                // With no part taken since the last search either, B may throw for all. Then single
                // sends are fewer than a search for each.
                self.width = (is_for_one_message && self.ended && !self.some_passed).then_some(1);
                items.iter_mut().for_each(|item| item.suspect |= item.sending);
                self.ended = true;
            }
            return false;
        }

        self.whole_failures = self.whole_failures.saturating_add(1);
        let keeps_failing = self.whole_failures >= FAILURES_BEFORE_SEARCH;
        // A's own batch needs a person's retry first.
        let is_retried = !self.ended && keeps_failing && failure == WholeFailure::Final;
        // With no sign that B takes anything, a failure of all is charged to all.
        let spared = searching || self.some_passed || is_retried || is_for_one_message;
        if !searching {
            self.some_passed = false;
        }
        let begins = match failure {
            WholeFailure::Final => false,
            WholeFailure::Suspect | WholeFailure::Undecodable => keeps_failing,
            // The search still comes in time to keep one bad item from exhausting the others.
            WholeFailure::Busy => keeps_failing && attempts >= rules.max_attempts / 2,
        };
        if spared || begins {
            self.width = Some(len.div_ceil(2).max(1));
        }
        spared
    }
}
