//! What an operator can do to items.

use std::sync::Arc;

use super::item::{Alerting, Newer, Standing};
use super::send::standing_for;
use super::{Batch, BatchNumber, Cause, Item, Mode, Origin, Rules, Status};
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
    /// An item that is with B, or closed, is out of an operator's hands.
    pub fn awaits_action(&self) -> bool {
        matches!(self.status(), Status::Blocked | Status::Error)
    }
}

impl Batch {
    pub fn act(&mut self, act: Act, chosen: &[Position], now: Millis, rules: &Rules) {
        let mut overrides_all = None;
        for &position in chosen {
            let item = self.items.get_mut(position as usize);
            let Some(item) = item.filter(|item| item.awaits_action()) else { continue };
            match act {
                Act::Resolve => _ = item.turn(Standing::Success),
                Act::Discard => _ = item.turn(Standing::Discarded),
                Act::Retry { last_batch } => {
                    if item.cause() == Some(Cause::Overtaken) {
                        override_newer(item, last_batch);
                        overrides_all = (rules.mode == Mode::Whole).then_some(last_batch);
                    }
                    item.turn(Standing::Blocked);
                    (item.released, item.hurried) = (true, false);
                    self.search.ended = false;
                    self.due = Some(self.due.map_or(now, |due| due.min(now)));
                }
            }
        }
        if let Some(last_batch) = overrides_all {
            self.items.iter_mut().for_each(|item| override_newer(item, last_batch));
        }
        self.apply_rules(now, rules);
    }

    /// Mends a field in every later resend. The stored call stays as A sent it.
    pub fn add_patch(&mut self, patch: Patch) {
        let same_field = |old: &&Patch| (old.position, &old.path) == (patch.position, &patch.path);
        if self.patches.iter().rfind(same_field) != Some(&patch) {
            self.patches.push(patch);
        }
    }

    /// A batch that sends closed items again. They had no newer content up to `last_batch`.
    pub fn replay(origin: Origin, len: usize, stored_bytes: u64, last_batch: BatchNumber) -> Self {
        let item = Item { released: true, later_than: Some(last_batch), ..Item::default() };
        // B has answered A's own id, so the replay needs a new one, as any resend after a reply.
        Self { items: vec![item; len], ..Self::new(origin, 0, stored_bytes) }
    }

    pub fn mark_replayed(&mut self, chosen: &[Position]) {
        for &position in chosen {
            if let Some(item) = self.items.get_mut(position as usize) {
                item.replayed = true;
            }
        }
    }

    /// Starts over with the items that other `request` settings find in the same call.
    pub fn reread(&mut self, read_by: u64, keyed: bool, len: usize) {
        self.origin = Origin { read_by: Some(read_by), keyed, ..self.origin.clone() };
        self.items = vec![Item::default(); len];
        self.patches.clear();
    }

    /// Gives an item the verdict that a corrected mapping finds, be it open or closed.
    pub fn rejudge(&mut self, position: Position, judged: Result<Judgement, Arc<str>>) {
        let Some(item) = self.items.get_mut(position as usize) else { return };
        let (standing, reason) = match judged {
            Ok(Judgement { verdict, reason }) => (standing_for(verdict), reason),
            Err(why) => (Standing::Error(Cause::Unreadable), Some(why)),
        };
        if item.standing != standing {
            item.turn(standing);
            (item.count, item.alerting, item.reason) = (1, Alerting::Quiet, reason);
        }
    }
}

fn override_newer(item: &mut Item, last_batch: BatchNumber) {
    item.newer = Newer::default();
    item.later_than = Some(last_batch);
}
