//! Finds the open items that redelivered messages repeat. Pure.
//!
//! The same-key rules do this for most items. They do not reach an item with no key, one that is
//! unreadable, or one under `order_by`, where every version of a key is meant to arrive.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::ledger::ItemId;

/// How many earlier and how many redelivered items are compared, at most.
pub const COMPARED_MAX: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    hash: u128,
    is_ordered: bool,
}

impl Fingerprint {
    pub fn of(message: &[u8], is_ordered: bool) -> Self {
        Self { hash: xxh3_128(message), is_ordered }
    }
}

/// What was recorded last before a subscription began.
#[derive(Default)]
pub struct Repeats {
    /// The open items that are in no order, oldest first.
    unordered: HashMap<Fingerprint, Vec<ItemId>>,
    /// The last ordered items, open or not, with no gap among them.
    ordered: Vec<(Fingerprint, ItemId)>,
    /// The ordered messages that have been redelivered.
    again: Vec<Fingerprint>,
    /// How many at the end of `ordered` are known to be repeated.
    matched: usize,
}

impl Repeats {
    /// Takes the earlier items in ledger order.
    pub fn add_earlier(&mut self, message: Fingerprint, item: ItemId, is_open: bool) {
        if message.is_ordered {
            self.ordered.push((message, item));
        } else if is_open {
            self.unordered.entry(message).or_default().push(item);
        }
    }

    /// Takes redelivered messages that are now recorded, and returns the items that they repeat,
    /// newest first.
    ///
    /// In order, only the very end of the ledger can be repeated, and only as a whole. Closing an
    /// item before that would let the next of its lane overtake it.
    pub fn repeated_by(&mut self, redelivered: &[Fingerprint]) -> Vec<ItemId> {
        let mut repeated = Vec::new();
        let checked = self.again.len();
        for message in redelivered {
            if !message.is_ordered {
                repeated.extend(self.unordered.get_mut(message).and_then(Vec::pop));
            } else if self.again.len() < self.ordered.len() {
                self.again.push(*message);
            }
        }
        let end = |len| &self.ordered[self.ordered.len() - len..];
        let overlaps = |&len: &usize| end(len).iter().map(|it| &it.0).eq(&self.again[..len]);
        if let Some(len) = (checked + 1..=self.again.len()).rfind(overlaps) {
            repeated.extend(end(len)[..len - self.matched].iter().map(|(_, item)| *item));
            self.matched = len;
        }
        repeated.sort_unstable_by(|one, other| other.cmp(one));
        repeated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter of `earlier` is an item in a batch of its own, from 0. A capital one is closed.
    /// Returns the batches that each part of `again` repeats.
    fn repeated(earlier: &str, again: &[&str], is_ordered: bool) -> Vec<Vec<u64>> {
        let of = |letter: u8| Fingerprint::of(&[letter.to_ascii_lowercase()], is_ordered);
        let mut repeats = Repeats::default();
        for (batch, letter) in (0..).zip(earlier.bytes()) {
            repeats.add_earlier(of(letter), (batch, 0), letter.is_ascii_lowercase());
        }
        let follow = |part: &&str| {
            let items = repeats.repeated_by(&part.bytes().map(of).collect::<Vec<_>>());
            items.into_iter().map(|(batch, _)| batch).collect()
        };
        again.iter().map(follow).collect()
    }

    #[test]
    fn in_no_order_a_redelivery_repeats_one_open_item_at_most() {
        assert_eq!(repeated("aabA", &["a", "cb", "aa"], false), [[1], [2], [0]]);
    }

    #[test]
    fn in_order_the_end_is_repeated_once_all_of_it_has_come() {
        assert_eq!(repeated("xAbc", &["ab", "cd", "e"], true), [vec![], vec![3, 2, 1], vec![]]);
        assert_eq!(repeated("xaba", &["a", "b", "a"], true), [vec![3], vec![], vec![2, 1]]);
    }

    #[test]
    fn in_order_nothing_before_the_end_is_repeated_by_itself() {
        assert_eq!(repeated("abc", &["ab"], true), [[0; 0]]);
        assert_eq!(repeated("abc", &["xbc"], true), [[0; 0]]);
    }
}
