//! The result of comparing a batch with the later ones, and what it changes.

use std::collections::HashMap;
use std::sync::Arc;

use super::item::{Crossing, Watching};
use super::same_key::{report_crossing, report_crossing_of_trimmed};
use super::{Batch, BatchNumber, Cause, Item, ItemHashes, ItemId, LaterItems, Mode, Rules, Status};
use crate::item::Position;

/// What the stored calls say of an item and a later one whose content has another hash.
#[derive(Clone, Debug)]
pub enum Difference {
    /// The two were hashed under other settings, and are equal under the present ones.
    None,
    /// The paths that differ.
    At(Arc<str>),
    /// The later item is of this other method.
    Method(Arc<str>),
}

pub type Differences = HashMap<Position, Difference>;

/// An item, and the latest one with its key and other content.
#[derive(Clone, Copy, Debug)]
pub struct NewerVersion {
    pub position: Position,
    pub newer: ItemId,
    /// The item is SUCCESS, and B may have confirmed it after the newer one.
    pub may_have_crossed: bool,
    pub is_watched: bool,
}

pub struct Findings<'a> {
    pub number: BatchNumber,
    pub hashes: &'a ItemHashes,
    /// The later items. They cover every batch up to `last_batch`, from `first_hit` and from what
    /// [`LaterItems::ask_for`] returned.
    pub later: &'a LaterItems,
    pub last_batch: BatchNumber,
    /// The first later batch that has hit a watch of this one, which ended that watch.
    pub first_hit: Option<BatchNumber>,
    pub differences: Differences,
    /// The items that B confirmed after their newer version, each with that version's batch.
    pub crossed: HashMap<Position, BatchNumber>,
}

impl<'a> Findings<'a> {
    /// With no hit, and nothing known of the stored calls.
    pub fn new(
        number: BatchNumber,
        hashes: &'a ItemHashes,
        later: &'a LaterItems,
        last_batch: BatchNumber,
    ) -> Self {
        Self {
            number,
            hashes,
            later,
            last_batch,
            first_hit: None,
            differences: HashMap::new(),
            crossed: HashMap::new(),
        }
    }
}

impl Batch {
    pub fn newer_versions(
        &self,
        number: BatchNumber,
        hashes: &ItemHashes,
        later: &LaterItems,
        rules: &Rules,
    ) -> Vec<NewerVersion> {
        let mut versions = Vec::new();
        for ((position, item), hash) in (0..).zip(&self.items).zip(hashes.iter()) {
            let id = item.compared_from((number, position), rules);
            if item.needs_later_items()
                && let Some(newer) = later.other_content_after(id, hash)
            {
                // B applies the items of one call in their order.
                let may_have_crossed = item.crossing == Crossing::Possible && newer.0 != number;
                let is_watched = item.watching != Watching::Nothing;
                if may_have_crossed || is_watched {
                    versions.push(NewerVersion { position, newer, may_have_crossed, is_watched });
                }
            }
        }
        versions
    }

    pub(super) fn compare(&mut self, findings: &Findings, rules: &Rules) {
        let &Findings { number, hashes, later, first_hit, .. } = findings;
        let hit_is_unseen = first_hit.is_some_and(|hit| later.gap >= hit);
        for ((position, item), hash) in (0..).zip(&mut self.items).zip(hashes.iter()) {
            if !item.needs_later_items() {
                continue;
            }
            let is_equal = matches!(findings.differences.get(&position), Some(Difference::None));
            if item.watching != Watching::Nothing {
                let found = later.after(item.compared_from((number, position), rules), hash);
                let gap_matters =
                    hit_is_unseen || (item.uncompared && later.gap > item.compared_through);
                item.newer.same |= found.same || is_equal;
                // Another method is not the rejected call sent anew. It still makes a retry stale.
                let is_of_other_method =
                    matches!(findings.differences.get(&position), Some(Difference::Method(_)));
                if is_of_other_method && item.cause() == Some(Cause::Rejected) {
                    item.newer.unknown = true;
                } else {
                    item.newer.other |= found.other && !is_equal;
                }
                item.newer.unknown |= found.unknown && gap_matters;
            }
            // A watch that was hit is set again, through `watches_to_renew`. What is recorded until
            // then must be read.
            let was_hit = first_hit.is_some_and(|hit| later.has_key_from(hit, hash));
            item.uncompared = was_hit || hit_is_unseen;
            item.compared_through = if item.uncompared { findings.last_batch } else { 0 };
            if item.crossing == Crossing::Possible {
                item.crossing = Crossing::RuledOut;
                if item.status() != Status::Success || is_equal {
                    continue;
                }
                if let Some(&newer) = findings.crossed.get(&position) {
                    report_crossing(item, newer);
                } else if item.newer.other
                    && later.has_lost_key(item.compared_from((number, position), rules), hash)
                {
                    report_crossing_of_trimmed(item, later.gap);
                }
            }
        }
        // Only an item that is overtaken already can be told what differs.
        self.apply_same_key_rules(rules);
        self.name_differences(&findings.differences, rules);
    }

    /// A batch that was compared or replayed under `mode: whole` was not compared with itself, and
    /// the mode may have changed since.
    pub(super) fn compare_with_itself(
        &mut self,
        number: BatchNumber,
        hashes: &ItemHashes,
        rules: &Rules,
    ) {
        if rules.mode != Mode::Subset {
            return;
        }
        let is_concerned = |item: &Item| {
            let is_overridden = item.later_than.is_some_and(|last| last >= number);
            item.watching != Watching::Nothing && !is_overridden
        };
        let mut own = LaterItems::default();
        let concerned = self.items.iter().zip(hashes.iter()).filter(|(item, _)| is_concerned(item));
        concerned.for_each(|(_, hash)| own.ask(hash, number));
        own.take_in(number, hashes);
        for ((position, item), hash) in (0..).zip(&mut self.items).zip(hashes.iter()) {
            item.newer.other |= is_concerned(item) && own.after((number, position), hash).other;
        }
    }

    /// Whether an item waits for equal content, which only the present settings' hash can find.
    pub fn watches_content(&self) -> bool {
        self.items.iter().any(|item| item.watching == Watching::SameContent)
    }

    pub(super) fn compare_content_again(&mut self) {
        let waiting = self.items.iter_mut().filter(|item| item.watching == Watching::SameContent);
        waiting.for_each(Item::compare_with_all_later);
    }
}

impl Item {
    /// Only what comes after this place counts as later than the item, which is at `own`.
    fn compared_from(&self, own: ItemId, rules: &Rules) -> ItemId {
        match self.later_than {
            Some(last) => (last, Position::MAX),
            // A whole resend keeps the order within its batch.
            None if rules.mode == Mode::Whole => (own.0, Position::MAX),
            None => own,
        }
    }
}
