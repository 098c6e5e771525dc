//! Whether any key of a call has had other content since some batch, by the hashes of the later ones.
//!
//! A queue that delivers a thousand calls again would have the same batches read for each. So what was
//! read is remembered, for the latest keys.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use foldhash::fast::RandomState;
use tokio::sync::Mutex;

use crate::delivery::arrival::Arrival;
use crate::item::ItemHash;
use crate::ledger::{BatchNumber, ItemHashes};
use crate::mapping::Items;
use crate::route::Route;
use crate::store::{Part, StoreError};

/// So few later batches are read with nothing remembered. That is the case of A's own retries.
const FEW_BATCHES: u64 = 64;
const PAGE: u64 = 256;
/// They take 17 MiB.
const KEYS_MAX: usize = 450_000;

/// The keys of one call, each with the last content that the call gives it.
pub struct Keys {
    contents: HashMap<u64, u64, RandomState>,
    /// The call's key is only its hash, so any other call may be about the same thing.
    is_any_call_a_change: bool,
}

impl Keys {
    pub fn of(hashes: &ItemHashes) -> Self {
        Self { contents: hashes.iter().map(low_halves).collect(), is_any_call_a_change: false }
    }

    pub fn of_arrival(arrival: &Arrival, hashes: &ItemHashes) -> Self {
        let is_any_call_a_change = arrival.items.as_ref().is_ok_and(Items::has_content_key);
        Self { is_any_call_a_change, ..Self::of(hashes) }
    }

    pub fn are_changed_by(&self, other: &ItemHashes) -> bool {
        let changes = |(key, content)| {
            self.contents.get(&key).map_or(self.is_any_call_a_change, |own| differs(*own, content))
        };
        other.is_lost() || other.iter().map(low_halves).any(changes)
    }
}

/// An item's key and content. Two keys that share a half only seem to change each other.
fn low_halves(item: ItemHash) -> (u64, u64) {
    (item.identity as u64, item.content as u64)
}

fn differs(content: u64, other: u64) -> bool {
    !ItemHash { identity: 0, content: content.into() }.has_same_content(other.into())
}

#[derive(Default)]
pub struct KeyChanges(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    /// The batches that `keys` speaks for.
    seen: Range<BatchNumber>,
    keys: HashMap<u64, Latest, RandomState>,
    /// The latest batch whose keys are not known.
    gap: BatchNumber,
    /// After a loss of the store, numbers are given out again.
    losses: u64,
    /// The fingerprint of the settings under which the keys were known.
    read_by: u64,
}

#[derive(Clone, Copy)]
struct Latest {
    content: u64,
    batch: BatchNumber,
    /// The latest batch that gave the key any other content.
    other: BatchNumber,
}

impl KeyChanges {
    /// A batch whose keys are not known counts as a change.
    pub async fn any_since(
        &self,
        route: &Route,
        batch: BatchNumber,
        keys: &Keys,
    ) -> Result<bool, StoreError> {
        let mut unseen = batch + 1..route.ledger.counters().await?.last_batch() + 1;
        if unseen.end.saturating_sub(unseen.start) > FEW_BATCHES {
            if keys.is_any_call_a_change {
                return Ok(true);
            }
            let mut remembered = self.0.lock().await;
            remembered.extend_over(route, &unseen).await?;
            if remembered.any_since(batch, keys) {
                return Ok(true);
            }
            unseen.end = remembered.seen.start;
        }
        while !unseen.is_empty() {
            for (number, hashes) in read_page(route, unseen.clone()).await? {
                if hashes.is_none_or(|hashes| keys.are_changed_by(&hashes)) {
                    return Ok(true);
                }
                unseen.start = number + 1;
            }
        }
        Ok(false)
    }
}

impl Remembered {
    /// Takes in `wanted` to its end, and as far back as there is room. It may be given up at any wait.
    async fn extend_over(
        &mut self,
        route: &Route,
        wanted: &Range<BatchNumber>,
    ) -> Result<(), StoreError> {
        let losses = route.ledger.storage.losses();
        let read_by = route.request_fingerprint;
        if self.seen.end < wanted.start || self.losses != losses || self.read_by != read_by {
            *self = Self { seen: wanted.end..wanted.end, losses, read_by, ..Self::default() };
        }
        while self.seen.end < wanted.end {
            for (number, hashes) in read_page(route, self.seen.end..wanted.end).await? {
                self.add_next(number, hashes.as_ref());
            }
        }
        let mut has_room = self.keys.len() < KEYS_MAX / 2;
        while has_room && self.seen.start > wanted.start {
            let earlier = self.seen.start.saturating_sub(PAGE).max(wanted.start)..self.seen.start;
            for (number, hashes) in read_page(route, earlier.rev()).await? {
                has_room = has_room && self.add(number, hashes.as_ref());
                if has_room {
                    self.seen.start = number;
                }
            }
        }
        Ok(())
    }

    /// Forgets the older half until the batch fits, or else the batch too.
    fn add_next(&mut self, number: BatchNumber, hashes: Option<&ItemHashes>) {
        while self.seen.start <= number && !self.add(number, hashes) {
            let first = self.seen.start.midpoint(number) + 1;
            self.keys.retain(|_, latest| latest.batch >= first);
            self.seen.start = first;
        }
        self.seen.end = number + 1;
    }

    /// Batches may come in any order. Returns whether there was room.
    fn add(&mut self, batch: BatchNumber, hashes: Option<&ItemHashes>) -> bool {
        let Some(hashes) = hashes else {
            self.gap = self.gap.max(batch);
            return true;
        };
        if self.keys.len() + hashes.iter().count() > KEYS_MAX {
            return false;
        }
        for (key, content) in hashes.iter().map(low_halves) {
            let new = Latest { content, batch, other: 0 };
            let latest = self.keys.entry(key).or_insert(new);
            if latest.content == new.content {
                latest.batch = latest.batch.max(batch);
            } else if batch >= latest.batch {
                *latest = Latest { other: latest.batch, ..new };
            } else {
                latest.other = latest.other.max(batch);
            }
        }
        true
    }

    fn any_since(&self, batch: BatchNumber, keys: &Keys) -> bool {
        let has_changed = |(key, own): (&u64, &u64)| match self.keys.get(key) {
            Some(latest) if differs(*own, latest.content) => latest.batch > batch,
            Some(latest) => latest.other > batch,
            None => false,
        };
        self.gap > batch || keys.contents.iter().any(has_changed)
    }
}

/// The hashes of the first few of `numbers`. A batch has none if they are gone or damaged, or if
/// the present settings have not read its call.
async fn read_page(
    route: &Route,
    numbers: impl Iterator<Item = BatchNumber>,
) -> Result<Vec<(BatchNumber, Option<ItemHashes>)>, StoreError> {
    let numbers: Vec<_> = numbers.take(PAGE as usize).collect();
    let mut unread = &numbers[..];
    let mut outlines = route.ledger.outlines_some(&mut unread).await?;
    outlines.retain(|it| it.outline.origin().read_by == Some(route.request_fingerprint));
    let comparable: HashSet<_> = outlines.iter().map(|it| it.number).collect();
    let mut outlined = &numbers[..numbers.len() - unread.len()];
    let read = route.ledger.read_some(Part::Hashes, &mut outlined).await?;
    let known = read.into_iter().map(|(number, hashes)| {
        let hashes = hashes.ok().flatten().map(ItemHashes);
        (number, hashes.filter(|hashes| comparable.contains(&number) && !hashes.is_lost()))
    });
    Ok(known.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(items: impl Iterator<Item = (u128, u128)>) -> ItemHashes {
        let hash = |(key, value)| ItemHash { identity: key, content: key << 8 | value };
        ItemHashes::pack(&items.map(hash).collect::<Vec<_>>(), false)
    }

    #[test]
    fn what_is_remembered_agrees_with_reading_each_later_batch() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut call = |_| {
            let key = random.u128(1..40);
            hashes((0..random.u8(1..3)).map(|_| (key, random.u128(..2))))
        };
        let mut batches: Vec<_> = (1..200).map(|number| (number, call(number))).collect();
        random.shuffle(&mut batches);
        let mut remembered = Remembered::default();
        batches.iter().for_each(|(number, call)| assert!(remembered.add(*number, Some(call))));
        for (number, call) in &batches {
            let keys = Keys::of(call);
            let changed = batches.iter().any(|it| it.0 > *number && keys.are_changed_by(&it.1));
            assert_eq!(remembered.any_since(*number, &keys), changed, "batch {number}");
        }
    }

    #[test]
    fn only_the_last_content_of_a_key_is_no_change() {
        let unhashed = ItemHashes::pack(&[ItemHash { identity: 1, content: 0 }], false);
        let twice = hashes([(1, 3), (1, 5)].into_iter());
        for (own, later, is_change) in [
            (&twice, &hashes([(1, 3)].into_iter()), true),
            (&twice, &hashes([(1, 5)].into_iter()), false),
            (&twice, &unhashed, true),
            (&unhashed, &unhashed, true),
        ] {
            let keys = Keys::of(own);
            let mut remembered = Remembered::default();
            remembered.add(2, Some(later));
            assert_eq!(keys.are_changed_by(later), is_change);
            assert_eq!(remembered.any_since(1, &keys), is_change);
        }
        assert!(Keys::of(&twice).are_changed_by(&ItemHashes::lost(false)));
    }

    #[test]
    fn the_oldest_batches_are_forgotten_to_stay_within_the_limit() {
        let third = KEYS_MAX as u128 / 3;
        let call =
            |nth: u128, value| hashes((nth * third..(nth + 1) * third).map(|it| (it, value)));
        let mut remembered = Remembered { seen: 1..1, ..Remembered::default() };
        for number in 1..=4 {
            remembered.add_next(number, Some(&call(number.into(), 0)));
        }
        assert_eq!((remembered.seen.clone(), remembered.keys.len()), (3..5, 2 * third as usize));
        assert!(remembered.any_since(2, &Keys::of(&call(3, 1))));
        remembered.add_next(5, Some(&hashes((0..4 * third).map(|it| (it, 0)))));
        assert_eq!((remembered.seen, remembered.keys.len()), (6..6, 0));
    }
}
