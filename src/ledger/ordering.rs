//! Strict order among the items that share a value.
//!
//! An ordered item stands in two *lanes*, that of its value and that of its key, and goes only when
//! it is the first open item in both. The key's lane is what keeps old from overwriting new here.

use std::collections::HashSet;

use super::{Batch, Prints, Rules};
use crate::item::Position;
use crate::units::Millis;

/// The hash of a value or a key.
pub type Lane = u64;

/// An item with this lane is in no order, and falls under the same-key rules instead.
pub const NO_LANE: Lane = 0;

impl Batch {
    /// One lane for each item.
    pub fn put_in_lanes(&mut self, lanes: Vec<Lane>) {
        self.lanes = lanes;
    }

    pub fn is_ordered(&self) -> bool {
        !self.lanes.is_empty()
    }

    /// Each open item, with its two lanes if it has any.
    fn open_in_lanes<'a>(
        &'a self,
        prints: &'a Prints,
    ) -> impl Iterator<Item = (Position, Option<[Lane; 2]>)> {
        let open =
            (0..).zip(self.items.iter().zip(&self.lanes)).filter(|(_, (it, _))| it.is_open());
        open.map(|(position, (_, &lane))| {
            let of_key = prints.get(position).map_or(lane, |print| print.identity as Lane);
            (position, (lane != NO_LANE).then_some([lane, of_key]))
        })
    }

    /// The lanes in which the batch has an open item, sorted.
    pub fn open_lanes(&self, prints: &Prints) -> Vec<Lane> {
        let mut lanes: Vec<_> = self.open_in_lanes(prints).flat_map(|it| it.1).flatten().collect();
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    /// Like [`Batch::next_to_send`], given the lanes that no earlier batch stands in. If no item's
    /// wait is over by `now`, the batch rests until one's is, or until it is woken.
    pub fn next_in_turn(
        &mut self,
        prints: &Prints,
        mut free: HashSet<Lane>,
        now: Millis,
        rules: &Rules,
    ) -> Vec<Position> {
        if self.lease.is_some() || self.is_uncompared() {
            return Vec::new();
        }
        let firsts = self.open_in_lanes(prints).filter(|(_, lanes)| {
            lanes.is_none_or(|lanes| {
                let is_first = lanes.iter().all(|lane| free.contains(lane));
                lanes.iter().for_each(|lane| _ = free.remove(lane));
                is_first
            })
        });
        let firsts = firsts.map(|(position, _)| (position, &self.items[position as usize]));
        let firsts = firsts.filter(|(_, item)| self.is_sendable(item));
        let firsts: Vec<_> = firsts.map(|(position, item)| (position, item.not_before)).collect();
        let ready: Vec<_> = firsts.iter().filter(|it| it.1 <= now).map(|it| it.0).collect();
        if ready.is_empty() {
            let next = firsts.iter().map(|it| it.1).min();
            (self.due, self.asleep) = (next.or(self.due), next.is_none());
        }
        self.choose(ready, rules)
    }

    /// Something ahead of one of its items may have closed.
    pub fn wake(&mut self, now: Millis) {
        self.asleep = false;
        if self.is_ordered() {
            self.due = self.due.map(|due| due.min(now));
        }
    }
}
