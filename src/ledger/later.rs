//! Finds, in one pass over later batches, what many open items need to know of them.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::item::Newer;
use super::{Batch, BatchNumber, ItemHashes};
use crate::item::{ItemHash, Position};

/// An item's batch and position. Ids sort in ledger order.
pub type ItemId = (BatchNumber, Position);

/// Use in this order: [`ask`](Self::ask), [`see`](Self::see), then the answers.
#[derive(Default)]
pub struct LaterItems {
    by_identity: HashMap<u128, Key, RandomState>,
    by_content: HashMap<u128, ItemId, RandomState>,
    /// The latest replay under each key that was asked about. A replay can hit a watch too.
    replays: HashMap<u128, BatchNumber, RandomState>,
    /// The latest batch that was needed but has left the history, or lost its hashes.
    pub(super) gap: BatchNumber,
}

/// A key that was asked about.
#[derive(Clone, Copy)]
struct Key {
    /// Only the batches after this one matter.
    after: BatchNumber,
    /// The latest item with the key, and its content.
    latest: (ItemId, u128),
}

impl LaterItems {
    /// Asks about the items with this one's key that stand behind it. Only a batch after
    /// `after` gets its contents worked out for that.
    pub fn ask(&mut self, hash: ItemHash, after: BatchNumber) {
        let unseen = Key { after, latest: Default::default() };
        let key = self.by_identity.entry(hash.identity).or_insert(unseen);
        key.after = key.after.min(after);
        if hash.has_content() {
            self.by_content.entry(hash.content).or_default();
        }
    }

    /// Whether the batch's contents should be worked out before it is seen. If they are not, each of
    /// its items counts as other content.
    pub fn needs_contents(&self, number: BatchNumber, hashes: &ItemHashes) -> bool {
        let is_asked = |hash: ItemHash| {
            self.by_identity.get(&hash.identity).is_some_and(|key| key.after < number)
        };
        hashes.lacks_contents() && !hashes.is_replay() && hashes.iter().any(is_asked)
    }

    /// Asks about the items of the batch that later ones can change. Returns its
    /// [`first_unseen`](Batch::first_unseen).
    pub fn ask_for(
        &mut self,
        number: BatchNumber,
        batch: &Batch,
        hashes: &ItemHashes,
    ) -> Option<BatchNumber> {
        for (item, hash) in batch.items.iter().zip(hashes.iter()) {
            if item.needs_later_items() {
                self.ask(hash, item.later_than.unwrap_or(number));
            }
        }
        batch.first_unseen(number)
    }

    /// `hashes` is none if the batch has left the history.
    pub fn see(&mut self, number: BatchNumber, hashes: Option<&ItemHashes>) {
        let Some(hashes) = hashes.filter(|hashes| !hashes.is_lost()) else {
            self.gap = self.gap.max(number);
            return;
        };
        // A replay repeats old content, so it never counts as newer.
        if !hashes.is_replay() {
            return self.take_in(number, hashes);
        }
        for hash in hashes.iter().filter(|hash| self.by_identity.contains_key(&hash.identity)) {
            let latest = self.replays.entry(hash.identity).or_default();
            *latest = number.max(*latest);
        }
    }

    pub(super) fn take_in(&mut self, number: BatchNumber, hashes: &ItemHashes) {
        for (position, hash) in (0..).zip(hashes.iter()) {
            let id = (number, position);
            if let Some(Key { latest, .. }) = self.by_identity.get_mut(&hash.identity) {
                *latest = (*latest).max((id, hash.content));
                if let Some(latest) = self.by_content.get_mut(&hash.content) {
                    *latest = id.max(*latest);
                }
            }
        }
    }

    /// Whether a batch from `first` on has the key.
    pub(super) fn has_key_from(&self, first: BatchNumber, hash: ItemHash) -> bool {
        self.by_identity.get(&hash.identity).is_some_and(|key| key.latest.0.0 >= first)
            || self.replays.get(&hash.identity).is_some_and(|latest| *latest >= first)
    }

    /// Whether any later item with the key can only be in a batch that has left the history.
    pub(super) fn has_lost_key(&self, id: ItemId, hash: ItemHash) -> bool {
        self.gap > id.0 && self.by_identity.get(&hash.identity).is_none_or(|key| key.latest.0 <= id)
    }

    pub(super) fn other_content_after(&self, id: ItemId, hash: ItemHash) -> Option<ItemId> {
        let (latest, content) = self.by_identity.get(&hash.identity)?.latest;
        (latest > id && !hash.has_same_content(content)).then_some(latest)
    }

    pub(super) fn after(&self, id: ItemId, hash: ItemHash) -> Newer {
        Newer {
            same: self.by_content.get(&hash.content).is_some_and(|later| *later > id),
            other: self.other_content_after(id, hash).is_some(),
            unknown: self.gap > id.0,
        }
    }

    /// Whether sending this item again could overwrite something newer.
    pub fn overtakes(&self, id: (BatchNumber, Position), hash: ItemHash) -> bool {
        let newer = self.after(id, hash);
        newer.other || newer.unknown
    }
}

impl Batch {
    /// The first batch that must be seen for the items of this one, `number`, that are not yet compared.
    pub(super) fn first_unseen(&self, number: BatchNumber) -> Option<BatchNumber> {
        let first_unseen = self.items.iter().filter(|item| item.uncompared).map(|item| {
            let first_later = item.later_than.map_or(number, |last| last + 1);
            first_later.max(item.compared_through.saturating_add(1))
        });
        first_unseen.min()
    }
}
