//! What an operator can do to items.

use std::collections::HashMap;

use super::item::{Alerting, Crossing, Newer, RestingStatus, Watching};
use super::send::resting_status_for;
use super::{Batch, BatchNumber, Cause, Item, Mode, NO_LANE, Origin, Phase, Rules, Status};
use crate::item::{Judgement, Patch, Position};
use crate::units::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// Retrying an overtaken item overrides the batches up to `last_batch`, but no later one.
    Retry {
        last_batch: BatchNumber,
    },
    Resolve,
    Discard,
}

impl Item {
    /// Whether an operator can act on the item, which is not so while it is with B or closed.
    pub fn awaits_action(&self) -> bool {
        matches!(self.status(), Status::Blocked | Status::Error)
    }
}

impl Batch {
    pub(super) fn act(&mut self, act: Act, chosen: &[Position], now: Millis, rules: &Rules) {
        let mut overrides_all = None;
        for &position in chosen {
            let item = self.items.get_mut(position as usize);
            let Some(item) = item.filter(|item| item.awaits_action()) else { continue };
            match act {
                Act::Resolve => _ = item.set_resting_status(RestingStatus::Success),
                Act::Discard => _ = item.set_resting_status(RestingStatus::Discarded),
                Act::Retry { last_batch } => {
                    if item.cause() == Some(Cause::Overtaken) {
                        override_newer(item, last_batch);
                        overrides_all = (rules.mode == Mode::Whole).then_some(last_batch);
                    }
                    item.set_resting_status(RestingStatus::Blocked);
                    item.released = true;
                    item.hurried = false;
                    item.not_before = 0;
                    self.search.ended = false;
                    self.phase.bring_forward(now);
                }
            }
        }
        if let Some(last_batch) = overrides_all {
            self.items.iter_mut().for_each(|item| override_newer(item, last_batch));
        }
        self.succeeded_at_once = false;
        self.wake(now);
    }

    /// Whether an item that is being sent was retried or replayed whatever its key has had since.
    pub fn overrides_newer(&self) -> bool {
        self.items.iter().any(|item| item.sending && item.later_than.is_some())
    }

    /// Mends fields in every later resend. The stored call stays as A sent it.
    pub(super) fn add_patches(&mut self, mut patches: Vec<Patch>) {
        let old = self.patches.iter().map(|old| ((old.position, &old.path), &old.value));
        let in_force: HashMap<_, _> = old.collect();
        patches.retain(|new| in_force.get(&(new.position, &new.path)) != Some(&&new.value));
        self.patches.append(&mut patches);
    }

    /// A batch that sends closed items again. `stale` says of each whether it may have had newer
    /// content up to `last_batch`, which matters if `keep_both` is changed before it goes.
    pub fn replay(
        origin: Origin,
        stale: impl Iterator<Item = bool>,
        stored_bytes: u64,
        last_batch: BatchNumber,
    ) -> Self {
        let item = |unknown| Item {
            released: true,
            later_than: Some(last_batch),
            newer: Newer { unknown, ..Newer::default() },
            ..Item::default()
        };
        Self::of(origin, stale.map(item).collect(), stored_bytes)
    }

    pub(super) fn mark_replayed(&mut self, chosen: &[Position]) {
        self.succeeded_at_once = false;
        for &position in chosen {
            if let Some(item) = self.items.get_mut(position as usize) {
                item.replayed = true;
            }
        }
    }

    /// Takes on the items that other `request` settings find in the same call: as many as the
    /// batch has, or any number in place of the one that stood for an unreadable call.
    pub(super) fn reread(&mut self, read_by: u64, keyed: bool, len: usize) {
        if self.origin.read_by.is_none() {
            let attempts = self.items.first().map_or(0, Item::attempts);
            self.items = vec![Item { attempts, ..Item::default() }; len];
            self.split_at = self.journal_len;
        }
        // The keys may be others now, so every watch begins anew.
        for item in &mut self.items {
            item.watching = Watching::Nothing;
            item.newer = Newer::default();
        }
        self.origin.read_by = Some(read_by);
        self.origin.keyed = keyed;
    }

    /// Journal entries before this one speak of the whole call as one item.
    pub fn split_at(&self) -> u32 {
        self.split_at
    }

    /// Gives an item the verdict that a corrected mapping finds, be it open or closed.
    pub(super) fn rejudge(&mut self, position: Position, judged: Judgement, now: Millis) {
        let Some(item) = self.items.get_mut(position as usize) else { return };
        let resting_status = resting_status_for(judged.verdict);
        // What a later item, an operator or the count of attempts decided is not the mapping's to undo.
        let stands = match item.resting_status {
            RestingStatus::Superseded | RestingStatus::Discarded => true,
            RestingStatus::Error(Cause::Overtaken) if item.crossing == Crossing::Found => true,
            RestingStatus::Error(Cause::Overtaken) => resting_status != RestingStatus::Success,
            RestingStatus::Error(Cause::Exhausted) => resting_status == RestingStatus::Blocked,
            same => same == resting_status,
        };
        if !stands {
            // Later items of its lane may have gone since it closed, so order no longer guards it.
            if let Some(lane) = self.lanes.get_mut(position as usize).filter(|_| !item.is_open()) {
                *lane = NO_LANE;
            }
            self.succeeded_at_once = false;
            if self.phase == Phase::WaitingTurn {
                self.phase.bring_forward(now);
            }
            item.set_resting_status(resting_status);
            item.count = 1;
            item.alerting = Alerting::Quiet;
            item.reason = judged.reason;
        }
    }
}

fn override_newer(item: &mut Item, last_batch: BatchNumber) {
    item.newer = Newer::default();
    item.later_than = Some(last_batch);
    // The newer content that is cleared here may have come after `last_batch`, so the item is
    // compared again.
    item.compare_with_all_later();
}
