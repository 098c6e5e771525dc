//! The state of one tracked call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::item::{Alerting, Owed, Standing};
use super::poison::Search;
use super::{BatchNumber, Cause, Item, Lane, Lease, Mode, Rules, Status};
use crate::item::{Patch, Position};
use crate::units::Millis;

/// What is fixed when a call is recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub received_at: Millis,
    /// The fingerprint of the `request` settings that found the items; none if they found nothing.
    pub read_by: Option<u64>,
    /// Whether the same-key rules can apply.
    pub keyed: bool,
    pub replay_of: Option<BatchNumber>,
    /// A had its answer before B saw the call.
    pub accepted: bool,
    /// A's call is held for a merged answer until then, so resends hurry.
    pub held_until: Millis,
    /// When A gives up, where that matters. An answer that comes later has told A nothing.
    pub awaited_until: Option<Millis>,
    /// Set where equal calls are deduplicated.
    pub call_hash: Option<u128>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// First, so that a search can read it alone. See [`KeySearch`](super::KeySearch).
    pub(super) key_marks: bytes::Bytes,
    pub(super) origin: Origin,
    /// Stored after the other fields, as runs.
    #[serde(skip)]
    pub(super) items: Vec<Item>,
    pub(super) closed_at: Option<Millis>,
    /// The call, its prints and its journal.
    pub(super) stored_bytes: u64,
    pub(super) journal_len: u32,
    pub(super) split_at: u32,
    pub(super) lease: Option<Lease>,
    pub(super) due: Option<Millis>,
    /// Only an operator's retry sends it again.
    pub(super) manual: bool,
    pub(super) search: Search,
    /// Seeds the id that `rewrite` gives resends; none while A's own id stands.
    pub(super) id_seed: Option<u128>,
    /// A hash of what was sent under that id, for as long as B has not answered it.
    pub(super) unanswered: Option<u64>,
    pub(super) patches: Vec<Patch>,
    pub(super) alert_queued_at: Millis,
    /// One for each item of an ordered batch.
    pub(super) lanes: Vec<Lane>,
    /// Each of its items waits for an earlier one to close.
    pub(super) asleep: bool,
}

impl Batch {
    /// A batch that waits for its first send.
    pub fn new(origin: Origin, len: usize, stored_bytes: u64) -> Self {
        Self { origin, items: vec![Item::default(); len], stored_bytes, ..Self::default() }
    }

    /// A call whose items could not be found stands as one item.
    pub fn unreadable(received_at: Millis, why: Arc<str>, stored_bytes: u64) -> Self {
        let standing = Standing::Error(Cause::Unreadable);
        let items = vec![Item { standing, reason: Some(why), ..Item::default() }];
        let origin = Origin { received_at, ..Origin::default() };
        Self { origin, items, stored_bytes, ..Self::default() }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn closed_at(&self) -> Option<Millis> {
        self.closed_at
    }

    pub fn due(&self) -> Option<Millis> {
        self.due.filter(|_| self.lease.is_none() && !self.asleep && !self.is_uncompared())
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    pub fn id_seed(&self) -> Option<u128> {
        self.id_seed
    }

    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    pub fn journal_len(&self) -> u32 {
        self.journal_len
    }

    pub fn positions(&self, wanted: impl Fn(&Item) -> bool) -> Vec<Position> {
        let mut positions = Vec::with_capacity(self.items.len());
        positions.extend((0..).zip(&self.items).filter(|(_, item)| wanted(item)).map(|it| it.0));
        positions
    }

    /// Counts a new journal entry, and returns its number.
    pub fn add_journal_entry(&mut self, bytes: usize) -> u32 {
        self.stored_bytes += bytes as u64;
        self.journal_len += 1;
        self.journal_len - 1
    }

    /// Moves a due batch to the head of the queue, where batches stand in ledger order.
    pub fn join_queue(&mut self) {
        self.due = self.due.map(|_| 0);
    }

    /// Makes `now` of each time to resend that is after `latest`.
    pub fn end_waits_past(&mut self, latest: Millis, now: Millis) {
        let waits = self.items.iter_mut().map(|item| &mut item.not_before).chain(&mut self.due);
        waits.filter(|until| **until > latest).for_each(|until| *until = now);
    }

    /// The items that wanted an alert in `told` went into a digest at `now`.
    pub fn queue_alerts(&mut self, told: &[Item], now: Millis) {
        // A leader that was frozen may come with an older digest.
        self.alert_queued_at = self.alert_queued_at.max(now).max(1);
        for (item, told) in self.items.iter_mut().zip(told) {
            if item.wants_alert() && told.wants_alert() && item.standing == told.standing {
                item.alerting = Alerting::Queued;
            }
        }
    }

    /// A channel has confirmed every digest made up to `through`.
    pub fn confirm_alerts(&mut self, through: Millis) {
        let confirmed = self.alert_queued_at <= through;
        for item in self.items.iter_mut().filter(|item| item.alerting == Alerting::Queued) {
            if confirmed {
                item.alerting = Alerting::Notified;
            }
        }
    }

    pub(super) fn is_sendable(&self, item: &Item) -> bool {
        item.status() == Status::Blocked && (item.released || !self.manual)
    }

    /// Brings all that follows from the items' statuses up to date.
    pub fn apply_rules(&mut self, now: Millis, rules: &Rules) {
        self.manual |= rules.mode == Mode::Never;
        if !rules.ordered {
            (self.lanes, self.asleep) = (Vec::new(), false);
        }
        if !rules.calls_back {
            self.items.iter_mut().for_each(|item| item.owed = Owed::Nothing);
        }
        self.apply_same_key_rules(rules);

        // The quick resends for a held call are no reason to wake anybody.
        let hurries = now < self.origin.held_until;
        for item in self.items.iter_mut().filter(|item| item.alerting == Alerting::Quiet) {
            let needs_person = match item.status() {
                Status::Error => true,
                Status::Blocked if self.manual => !item.released,
                Status::Blocked => item.count >= rules.alert_after && !hurries,
                _ => false,
            };
            if needs_person {
                item.alerting = Alerting::Wanted;
            }
        }

        if self.lease.is_some() {
            return;
        }
        let sendable = self.items.iter().any(|item| self.is_sendable(item));
        self.due = sendable.then(|| self.due.unwrap_or(now));
        let open = self.items.iter().any(Item::is_open);
        let done = !open && !self.items.iter().any(Item::has_news_for_a);
        self.closed_at = done.then(|| self.closed_at.unwrap_or(now));
        if !open {
            self.items.iter_mut().for_each(|item| item.cleared = true);
        }
    }
}
