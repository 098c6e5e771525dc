//! Which messages may be acknowledged. Pure.
//!
//! A message is one or more *pieces*, which may be recorded in different calls and in any order.
//! One acknowledgement covers every earlier message, so it waits for all their pieces.

use std::collections::VecDeque;

use super::repeats::Fingerprint;
use crate::broker::Tag;
use crate::ledger::BatchNumber;

/// Counts the pieces of one subscription from 0.
pub type PieceId = u64;

#[derive(Default)]
pub struct Unacknowledged {
    first: PieceId,
    pieces: VecDeque<Entry>,
}

struct Entry {
    /// Set on the last piece of a message.
    ends: Option<Tag>,
    recorded_in: Option<BatchNumber>,
    redelivered: Option<Fingerprint>,
}

/// The pieces that have become durable, with none missing before them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Durable {
    pub acknowledge: Option<Tag>,
    /// With that acknowledgement, the batches up to this one have no message left with the broker.
    pub settles: Option<BatchNumber>,
    /// In the order of the queue.
    pub redelivered: Vec<Fingerprint>,
}

impl Unacknowledged {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn messages(&self) -> usize {
        self.pieces.iter().filter(|entry| entry.ends.is_some()).count()
    }

    /// Adds the pieces of one message, and returns the first.
    pub fn add(&mut self, tag: Tag, pieces: usize) -> PieceId {
        let first = self.first + self.pieces.len() as PieceId;
        self.pieces.extend((1..=pieces).map(|nth| Entry {
            ends: (nth == pieces).then_some(tag),
            recorded_in: None,
            redelivered: None,
        }));
        first
    }

    pub fn note_recorded(
        &mut self,
        piece: PieceId,
        batch: BatchNumber,
        redelivered: Option<Fingerprint>,
    ) {
        let at = piece.checked_sub(self.first);
        let Some(entry) = at.and_then(|at| self.pieces.get_mut(at as usize)) else {
            debug_assert!(false, "piece {piece} is not waiting");
            return;
        };
        entry.recorded_in = Some(batch);
        entry.redelivered = redelivered;
    }

    pub fn take_durable(&mut self) -> Durable {
        let mut durable = Durable::default();
        while let Some(entry) = self.pieces.pop_front_if(|entry| entry.recorded_in.is_some()) {
            self.first += 1;
            if entry.ends.is_some() {
                durable.acknowledge = entry.ends;
                // That batch may also hold a part of the next message.
                let is_shared = BatchNumber::from(!self.pieces.is_empty());
                durable.settles = entry.recorded_in.map(|batch| batch.saturating_sub(is_shared));
            }
            durable.redelivered.extend(entry.redelivered);
        }
        durable
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn in_any_order_a_message_waits_for_its_pieces_and_all_before_them() {
        // The pieces before the end of each message.
        let ends = [(7, 1), (8, 4), (9, 5)];
        let fingerprint = |piece: PieceId| Fingerprint::of(&piece.to_be_bytes(), false);
        for order in (0..5).permutations(5) {
            let mut held = Unacknowledged::default();
            assert_eq!([held.add(7, 1), held.add(8, 3), held.add(9, 1)], [0, 1, 4]);
            let mut acknowledged = None;
            let mut redelivered = Vec::new();
            for (nth, &piece) in order.iter().enumerate() {
                held.note_recorded(piece, 10 + piece, Some(fingerprint(piece)));
                let durable = held.take_durable();
                acknowledged = durable.acknowledge.or(acknowledged);
                redelivered.extend(durable.redelivered);
                let is_whole = |end| (0..end).all(|piece| order[..=nth].contains(&piece));
                let whole: Vec<_> = ends.iter().filter(|(_, end)| is_whole(*end)).collect();
                assert_eq!(acknowledged, whole.last().map(|(tag, _)| *tag), "{order:?}");
                assert!(durable.settles.is_none_or(|batch| is_whole(batch - 9)), "{order:?}");
                assert_eq!(durable.settles == Some(14), held.is_empty());
                assert_eq!(held.messages(), ends.len() - whole.len());
            }
            assert!(held.is_empty());
            assert_eq!(redelivered, [0, 1, 2, 3, 4].map(fingerprint));
        }
    }
}
