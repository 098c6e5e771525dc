//! Which outcomes A has yet to hear by callback.

use super::item::{Owed, Standing};
use super::{Batch, Cause, Item, Status};
use crate::item::Position;

impl Item {
    pub fn has_news_for_a(&self) -> bool {
        match self.status() {
            Status::Sending | Status::Blocked => false,
            Status::Error => self.owed == Owed::Outcome,
            _ => self.owed != Owed::Nothing,
        }
    }

    /// Whether B's reply gave it a verdict that A can act on.
    pub(super) fn is_settled_by_b(&self) -> bool {
        use {Cause::*, Standing::*};
        !self.sending && matches!(self.standing, Success | Error(Failed | Rejected))
    }
}

impl Batch {
    /// A has got one answer that covers the batch as it was in `shown`.
    pub fn answered_as(&mut self, shown: &[Item]) {
        self.origin.held_until = 0;
        for (item, _) in self.items.iter_mut().zip(shown).filter(|(_, it)| it.is_settled_by_b()) {
            item.owed = Owed::Nothing;
        }
    }

    /// A has confirmed that it heard these statuses. After an ERROR it is still owed the end.
    pub fn told_a(&mut self, told: &[(Position, Status)]) {
        for &(position, status) in told {
            let item = self.items.get_mut(position as usize);
            if let Some(item) = item.filter(|it| it.has_news_for_a() && it.status() == status) {
                item.owed = if item.is_open() { Owed::End } else { Owed::Nothing };
            }
        }
    }
}
