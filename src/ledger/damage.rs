//! What becomes of a batch when a stored part of it cannot be read.

use std::ops::Range;
use std::sync::Arc;

use super::item::{Alerting, Crossing, Owed, RestingStatus};
use super::same_key::OVERTAKEN;
use super::{Batch, Cause, Index, Item, JournalEntry, JournalEvent, Origin, Phase, Status};
use crate::item::{ITEMS_MAX, Position};
use crate::units::Millis;

/// Stands for `request` settings that are not known. Such a call is not cut until a rejudge has read it.
pub const UNKNOWN_SETTINGS: u64 = 0;

/// What has become of a damaged batch's hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashesCondition {
    Whole,
    /// Made again from the call.
    Rebuilt,
    Lost,
}

impl Item {
    pub fn is_damaged(&self) -> bool {
        self.resting_status == RestingStatus::Damaged
    }
}

impl Batch {
    /// For when the store may have lost hits and digests. Returns whether the batch has changed.
    pub fn compare_and_alert_anew(&mut self) -> bool {
        let mut is_changed = false;
        for item in &mut self.items {
            if item.needs_later_items() {
                item.compare_with_all_later();
                is_changed = true;
            }
            if item.alerting == Alerting::Queued {
                item.alerting = Alerting::Wanted;
                is_changed = true;
            }
        }
        is_changed
    }

    /// An item that is with B gets its verdict first, and an overtaken one keeps its warning.
    pub(super) fn mark_damaged(&mut self, why: &Arc<str>, hashes_condition: HashesCondition) {
        for item in &mut self.items {
            if item.awaits_action() && item.resting_status != OVERTAKEN && !item.is_damaged() {
                item.set_resting_status(RestingStatus::Damaged);
                item.count = item.count.max(1);
                if item.reason.as_ref() != Some(why) {
                    item.reason = Some(why.clone());
                    item.alerting = Alerting::Quiet;
                }
            }
            match hashes_condition {
                HashesCondition::Rebuilt if item.needs_later_items() => {
                    item.compare_with_all_later()
                }
                HashesCondition::Lost => item.crossing = Crossing::RuledOut,
                HashesCondition::Whole | HashesCondition::Rebuilt => {}
            }
        }
        if hashes_condition == HashesCondition::Lost {
            self.origin.keyed = false;
            self.origin.read_by = Some(UNKNOWN_SETTINGS);
        }
        // The same-key rules take the place of order, which an item that is with B still needs.
        if hashes_condition == HashesCondition::Lost
            || (hashes_condition == HashesCondition::Rebuilt && self.lease().is_none())
        {
            self.lanes = Vec::new();
        }
    }
}

/// What the journal of a batch with no readable state says of its items.
#[derive(Default)]
pub struct Recollection {
    /// The last word on each item. None if there is none since the last entry that was damaged.
    items: Vec<Option<Item>>,
    has_gap: bool,
    /// For each item, the sends that B replied to.
    replies: Vec<u32>,
    pub journal_len: u32,
    pub first_at: Option<Millis>,
    last_at: Millis,
}

/// A batch made from a [`Recollection`].
pub struct Rebuilt {
    /// As the route's totals count it, as near as can be told.
    pub counted: Batch,
    /// With no lease, lane or mend. Each item that the journal does not show closed is open.
    pub batch: Batch,
}

impl Recollection {
    /// Takes the journal's next entry; none if that is damaged too.
    pub fn add(&mut self, entry: Option<&JournalEntry>) {
        self.journal_len += 1;
        let Some(entry) = entry else {
            self.items.fill(None);
            self.has_gap = true;
            return;
        };
        self.first_at.get_or_insert(entry.at);
        self.last_at = entry.at;
        if let JournalEvent::Sent { reply: Some(_), on_the_wire, .. } = &entry.event {
            for run in on_the_wire {
                within(&mut self.replies, run).iter_mut().for_each(|replies| *replies += 1);
            }
        }
        for run in &entry.touched {
            let resting_status = match (run.status, run.cause) {
                (Status::Sending | Status::Blocked, _) => RestingStatus::Blocked,
                (Status::Error, Some(Cause::Unreadable))
                    if entry.event == JournalEvent::Damaged =>
                {
                    RestingStatus::Damaged
                }
                (Status::Error, cause) => RestingStatus::Error(cause.unwrap_or(Cause::Unreadable)),
                (Status::Success, _) => RestingStatus::Success,
                (Status::Superseded, _) => RestingStatus::Superseded,
                (Status::Discarded, _) => RestingStatus::Discarded,
            };
            let closed_at = if run.status.is_open() { 0 } else { entry.at };
            let reason = run.reason.clone();
            let item = Item { resting_status, count: 1, closed_at, reason, ..Item::default() };
            within(&mut self.items, &run.positions()).fill(Some(item));
        }
    }

    /// The batch has at least so many items.
    pub fn items_named(&self) -> usize {
        self.items.len()
    }

    /// `entries` are those that the store's indexes have for the batch.
    pub fn rebuild(
        mut self,
        origin: Origin,
        len: usize,
        stored_bytes: u64,
        entries: &[(Index, u64)],
    ) -> Rebuilt {
        let is_in = |wanted: Index| entries.iter().any(|(index, _)| *index == wanted);
        let was_closed = is_in(Index::History);
        let owes_news = is_in(Index::Callback);
        self.items.resize(len, None);
        let mut counted = Vec::with_capacity(len);
        let mut items = Vec::with_capacity(len);
        self.replies.resize(len, 0);
        for (word, attempts) in self.items.into_iter().zip(self.replies) {
            let is_known = word.is_some() || !self.has_gap;
            let mut item = Item { attempts, ..word.unwrap_or_default() };
            counted.push(if !is_known || (was_closed && item.is_open()) {
                // An open total that is too low would hide other items, so it is left too high.
                Item { resting_status: RestingStatus::Success, ..Item::default() }
            } else {
                let sending =
                    is_in(Index::Sending) && item.resting_status == RestingStatus::Blocked;
                Item { sending, ..item.clone() }
            });
            if item.is_open() {
                item.newer.other = item.resting_status == OVERTAKEN;
                item.resting_status = RestingStatus::Blocked;
            }
            if item.is_open() || owes_news {
                item.owed = Owed::Outcome;
            }
            items.push(item);
        }
        let phase = if was_closed { Phase::Closed { at: self.last_at } } else { Phase::Parked };
        let batch = |items| Batch {
            phase,
            journal_len: self.journal_len,
            quiet_since: (!was_closed).then_some(origin.received_at),
            ..Batch::of(origin.clone(), items, stored_bytes)
        };
        Rebuilt { counted: batch(counted), batch: batch(items) }
    }
}

/// The values at `positions`, for which `values` grows as far as a batch can.
fn within<'a, T: Clone + Default>(
    values: &'a mut Vec<T>,
    positions: &Range<Position>,
) -> &'a mut [T] {
    let end = (positions.end as usize).min(ITEMS_MAX);
    values.resize(end.max(values.len()), T::default());
    &mut values[(positions.start as usize).min(end)..end]
}
