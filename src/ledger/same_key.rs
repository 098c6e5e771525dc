//! What a later item with the same key does to an open one.

use super::item::{Crossing, Newer, Owed, RestingStatus, Watching};
use super::{
    Batch, BatchNumber, Cause, Difference, Differences, Item, Mode, NO_LANE, OnNewer, Rules, Status,
};
use crate::item::Position;

pub(super) const OVERTAKEN: RestingStatus = RestingStatus::Error(Cause::Overtaken);
const REJECTED: RestingStatus = RestingStatus::Error(Cause::Rejected);

const NEWER_CONTENT: &str = "A sent newer content under this key";
const NEWER_IN_BATCH: &str =
    "a key of this batch has newer content, which a whole resend would overwrite";

impl Batch {
    /// Whether a resend could hold an item that is still to be compared. One that is overtaken
    /// already, or that succeeded in an earlier part, holds up no other.
    pub fn awaits_comparison(&self) -> bool {
        let may_be_sent =
            |item: &Item| item.watching == Watching::SameKey || item.status() == Status::Blocked;
        self.items.iter().any(|item| item.uncompared && may_be_sent(item))
    }

    fn same_key_rules_apply(&self, rules: &Rules) -> bool {
        self.origin.keyed && rules.mode != Mode::Never
    }

    /// Whether an item with B would, if it stayed open, have to be compared with all later batches.
    pub(super) fn lacks_watches(&self, rules: &Rules) -> bool {
        self.same_key_rules_apply(rules)
            && self.items.iter().any(|item| item.sending && item.watching == Watching::Nothing)
    }

    pub(super) fn apply_same_key_rules(&mut self, rules: &Rules) {
        let applies = self.same_key_rules_apply(rules);
        // A whole resend carries the closed items too, so their keys matter as well.
        let together = rules.mode == Mode::Whole && rules.on_newer != OnNewer::KeepBoth;
        let waits = |item: &&mut Item| matches!(item.status(), Status::Blocked | Status::Error);
        if applies {
            let stale = |item: &Item| item.newer.other || item.newer.unknown;
            let batch_is_stale = together && self.items.iter().any(stale);
            for item in self.items.iter_mut().filter(waits) {
                yield_to_newer(item, batch_is_stale, rules.on_newer);
            }
        } else if !self.origin.keyed {
            // With no key, only a redelivery can be known to be the same item.
            for item in self.items.iter_mut().filter(waits).filter(|item| item.newer.same) {
                yield_to_newer(item, false, rules.on_newer);
            }
        }

        let may_be_resent = |item: &Item| item.is_open() && item.resting_status != OVERTAKEN;
        let all_keys_matter = together && self.items.iter().any(may_be_resent);
        for (position, item) in self.items.iter_mut().enumerate() {
            let in_lane = self.lanes.get(position).is_some_and(|lane| *lane != NO_LANE);
            let watching = match item.resting_status {
                _ if !applies || in_lane => Watching::Nothing,
                _ if all_keys_matter => Watching::SameKey,
                _ if !item.is_open() => Watching::Nothing,
                REJECTED => Watching::SameKey,
                OVERTAKEN => Watching::SameContent,
                _ if rules.on_newer == OnNewer::KeepBoth => Watching::SameContent,
                _ => Watching::SameKey,
            };
            // A new watch reports only what is recorded from now on, so the rest must be read.
            if watching > item.watching {
                item.compare_with_all_later();
            }
            item.watching = watching;
            if !item.needs_later_items() {
                item.uncompared = false;
                item.compared_through = 0;
            }
        }
    }

    /// An item that is with B is superseded only if that send leaves it open.
    pub(super) fn mark_redelivered(&mut self, repeated: &[Position]) {
        for &position in repeated {
            if let Some(item) = self.items.get_mut(position as usize).filter(|it| it.is_open()) {
                item.newer.same = true;
            }
        }
    }

    /// Adds the paths that differ to the reason of each overtaken item.
    pub(super) fn name_differences(&mut self, differences: &Differences, rules: &Rules) {
        let paths_of = |position| match differences.get(&position)? {
            Difference::At(paths) => Some(paths.to_string()),
            Difference::Method(method) => Some(format!("the method, which is now {method}")),
            Difference::None => None,
        };
        let first = differences.keys().copied().filter(|at| paths_of(*at).is_some()).min();
        for (position, item) in (0..).zip(&mut self.items) {
            let (reason, paths) = match rules.mode {
                Mode::Whole => (NEWER_IN_BATCH, paths_of(position).or(first.and_then(paths_of))),
                Mode::Subset | Mode::Never => (NEWER_CONTENT, paths_of(position)),
            };
            if let Some(paths) = paths
                && item.cause() == Some(Cause::Overtaken)
                && item.crossing != Crossing::Found
            {
                item.reason = Some(format!("{reason}; it differs at {paths}").into());
            }
        }
    }
}

fn yield_to_newer(item: &mut Item, batch_is_stale: bool, on_newer: OnNewer) {
    let newer = item.newer;
    let (resting_status, reason) = if newer.same {
        (RestingStatus::Superseded, "A sent the same item again")
    } else if newer.other && item.resting_status == REJECTED {
        (RestingStatus::Superseded, "A sent this key anew")
    } else if on_newer == OnNewer::KeepBoth || item.resting_status == OVERTAKEN {
        return;
    } else if item.is_damaged() {
        // It goes on naming the damage. A retry brings it back here before anything is sent.
        return;
    } else if batch_is_stale {
        (OVERTAKEN, NEWER_IN_BATCH)
    } else if newer.other && on_newer == OnNewer::Supersede {
        (RestingStatus::Superseded, NEWER_CONTENT)
    } else if newer.other {
        (OVERTAKEN, NEWER_CONTENT)
    } else if newer.unknown {
        (OVERTAKEN, "not all later batches were compared, so newer content cannot be ruled out")
    } else {
        return;
    };
    item.set_resting_status(resting_status);
    item.reason = Some(reason.into());
}

/// B confirmed `item` after the newer content in batch `newer`, and so may hold the older.
pub(super) fn report_crossing(item: &mut Item, newer: BatchNumber) {
    item.set_resting_status(OVERTAKEN);
    item.count = 1;
    item.crossing = Crossing::Found;
    // A may have heard SUCCESS already.
    item.owed = Owed::Outcome;
    item.newer = Newer { other: true, ..Newer::default() };
    // Equal content from before that batch mends nothing.
    item.later_than = Some(newer);
    let reason = format!(
        "B confirmed this after the newer content of batch {newer}, and may now hold the older: \
         replay that item, and resolve this one"
    );
    item.reason = Some(reason.into());
}

/// As [`report_crossing`], where the newer content was in a batch up to `gap`. That has left the
/// history during the item's send, and so was closed before B confirmed the item.
pub(super) fn report_crossing_of_trimmed(item: &mut Item, gap: BatchNumber) {
    report_crossing(item, gap);
    let reason = "B confirmed this after newer content that has left the history, and may now hold \
                  the older: have A send that again, and resolve this one";
    item.reason = Some(reason.into());
}
