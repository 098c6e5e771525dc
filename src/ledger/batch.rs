//! The state of one tracked call.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::item::{Owed, RestingStatus};
use super::poison::Search;
use super::{BatchNumber, Cause, Charge, Item, Lane, Lease, Mode, Phase, Rules, Status};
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
    /// Where A's connection came from.
    pub caller: Option<IpAddr>,
}

/// Made by [`new`](Self::new), [`unreadable`](Self::unreadable) or [`replay`](Self::replay), and changed only by
/// [`handle`](Self::handle).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Stored first, so that a search can read the marks alone. See
    /// [`KeySearch`](super::KeySearch).
    pub(super) key_marks: bytes::Bytes,
    pub(super) origin: Origin,
    /// Stored after the other fields, as runs.
    #[serde(skip)]
    pub(super) items: Vec<Item>,
    pub(super) phase: Phase,
    /// The full size of the call, its hashes and its journal.
    pub(super) stored_bytes: u64,
    pub(super) charge: Charge,
    pub(super) journal_len: u32,
    pub(super) split_at: u32,
    /// B's first reply confirmed every item, and nobody has changed the batch since.
    pub(super) succeeded_at_once: bool,
    /// Only an operator's retry sends the batch again.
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
    /// Since when the batch has had an open item that no alert names.
    pub(super) quiet_since: Option<Millis>,
    /// The address of the last provider that a send may have reached.
    pub(super) provider: Option<Arc<str>>,
}

impl Batch {
    pub fn new(origin: Origin, len: usize, stored_bytes: u64) -> Self {
        Self::of(origin, vec![Item::default(); len], stored_bytes)
    }

    /// A call whose items could not be found stands as one item.
    pub fn unreadable(origin: &Origin, why: Arc<str>, stored_bytes: u64) -> Self {
        let resting_status = RestingStatus::Error(Cause::Unreadable);
        let item = Item { resting_status, reason: Some(why), ..Item::default() };
        let Origin { received_at, caller, .. } = *origin;
        Self::of(Origin { received_at, caller, ..Origin::default() }, vec![item], stored_bytes)
    }

    pub(super) fn of(origin: Origin, items: Vec<Item>, stored_bytes: u64) -> Self {
        let quiet_since = Some(origin.received_at);
        Self { origin, items, stored_bytes, quiet_since, ..Self::default() }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn provider(&self) -> Option<&str> {
        self.provider.as_deref()
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn closed_at(&self) -> Option<Millis> {
        self.phase.closed_at()
    }

    /// When the batch may be resent. None also while a comparison must come first.
    pub fn due(&self) -> Option<Millis> {
        match self.phase {
            Phase::Waiting { due } if !self.awaits_comparison() => Some(due),
            _ => None,
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.phase.lease()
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
        // Each position is written and then kept or not, which spares a branch for each item.
        let mut positions = vec![0; self.items.len()];
        let mut len = 0;
        for (position, item) in (0..).zip(&self.items) {
            positions[len] = position;
            len += usize::from(wanted(item));
        }
        positions.truncate(len);
        positions
    }

    /// Counts a new journal entry, and returns its number.
    pub fn add_journal_entry(&mut self, bytes: usize) -> u32 {
        self.stored_bytes += bytes as u64;
        self.journal_len += 1;
        self.journal_len - 1
    }

    pub(super) fn end_waits_past(&mut self, latest: Millis, now: Millis) {
        for item in self.items.iter_mut().filter(|item| item.not_before > latest) {
            item.not_before = now;
        }
        if matches!(self.phase, Phase::Waiting { due } if due > latest) {
            self.phase = Phase::Waiting { due: now };
        }
    }

    pub(super) fn is_sendable(&self, item: &Item) -> bool {
        item.status() == Status::Blocked && (item.released || !self.manual)
    }

    /// Brings all that follows from the items' statuses up to date.
    pub(super) fn apply_rules(&mut self, now: Millis, rules: &Rules) {
        // Most calls succeed, so nothing is watched or timed until the first result is known.
        if matches!(self.phase, Phase::FirstSend { .. }) {
            return;
        }
        self.manual |= rules.mode == Mode::Never;
        if !rules.ordered {
            self.lanes = Vec::new();
        }
        if !rules.calls_back {
            self.items.iter_mut().for_each(|item| item.owed = Owed::Nothing);
        }
        self.apply_same_key_rules(rules);
        self.want_alerts(now, rules);
        let mut any_is_open = false;
        for item in &mut self.items {
            if item.is_open() {
                any_is_open = true;
            } else if item.closed_at == 0 {
                item.closed_at = now;
            }
        }
        if self.lease().is_some() {
            return;
        }
        if !any_is_open {
            self.items.iter_mut().for_each(|item| item.cleared = true);
        }
        self.phase = if any_is_open && self.items.iter().any(|item| self.is_sendable(item)) {
            match self.phase {
                Phase::Waiting { due } => Phase::Waiting { due },
                Phase::WaitingTurn if self.is_ordered() => Phase::WaitingTurn,
                _ => Phase::Waiting { due: now },
            }
        } else if any_is_open || self.items.iter().any(Item::has_news_for_a) {
            Phase::Parked
        } else {
            Phase::Closed { at: self.closed_at().unwrap_or(now) }
        };
    }
}
