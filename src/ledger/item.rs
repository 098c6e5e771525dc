//! One item's status.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::BatchNumber;
use crate::units::{Millis, word};

word! {
    pub enum Status {
        Sending = "SENDING",
        Blocked = "BLOCKED",
        Error = "ERROR",
        Success = "SUCCESS",
        Superseded = "SUPERSEDED",
        Discarded = "DISCARDED",
    }
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Sending | Self::Blocked | Self::Error)
    }
}

word! {
    /// Why an item is ERROR.
    pub enum Cause {
        Failed = "failed",
        Rejected = "rejected",
        Exhausted = "exhausted",
        Overtaken = "overtaken",
        Unreadable = "unreadable",
    }
}

/// The status that an item has between sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum RestingStatus {
    #[default]
    Blocked,
    Error(Cause),
    Success,
    Superseded,
    Discarded,
    /// ERROR, `unreadable`, because a stored part of its batch is damaged.
    Damaged,
}

impl RestingStatus {
    pub fn status(self) -> Status {
        match self {
            Self::Blocked => Status::Blocked,
            Self::Error(_) | Self::Damaged => Status::Error,
            Self::Success => Status::Success,
            Self::Superseded => Status::Superseded,
            Self::Discarded => Status::Discarded,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Alerting {
    #[default]
    Quiet,
    Wanted,
    /// In a digest that no channel has confirmed yet.
    Queued,
    Notified,
}

/// What A has yet to hear of an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Owed {
    #[default]
    Nothing,
    /// A has yet to hear that the item has closed or turned ERROR.
    Outcome,
    /// A has heard of the item's ERROR, and has yet to hear that it has closed.
    End,
}

/// Which later items the store must report for this one, from the fewest to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Watching {
    #[default]
    Nothing,
    SameContent,
    SameKey,
}

/// What is known of later items with this item's key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Newer {
    pub same: bool,
    pub other: bool,
    /// Later batches left the history before they could be compared.
    pub unknown: bool,
}

/// Whether B confirmed an item after it had confirmed newer content under the same key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Crossing {
    #[default]
    RuledOut,
    /// B confirmed the item in a resend, or after A had given up.
    Possible,
    Found,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub(super) resting_status: RestingStatus,
    pub(super) sending: bool,
    /// How many of its batch's sends in a row have left it in its status.
    pub(super) count: u32,
    /// The sends that held the item and may have reached B.
    pub(super) attempts: u32,
    /// 0 while the item is open, and until the event that closes it has been handled.
    pub(super) closed_at: Millis,
    pub(super) reason: Option<Arc<str>>,
    /// The item has left the listing.
    pub(super) cleared: bool,
    pub(super) alerting: Alerting,
    /// The item has had its one immediate resend.
    pub(super) hurried: bool,
    /// An operator asked for the item's next send.
    pub(super) released: bool,
    /// The item made B fail a call on its own, so it is sent with no other.
    pub(super) suspect: bool,
    pub(super) replayed: bool,
    pub(super) watching: Watching,
    /// Batches recorded before the watch began are still to be compared.
    pub(super) uncompared: bool,
    /// While the item is uncompared: the batches up to this one were compared before.
    pub(super) compared_through: BatchNumber,
    pub(super) crossing: Crossing,
    /// Where set, only batches after this one count as later.
    pub(super) later_than: Option<BatchNumber>,
    pub(super) newer: Newer,
    /// The end of the item's backoff. In an ordered batch each item has its own, so that it holds
    /// up no other lane.
    pub(super) not_before: Millis,
    pub(super) owed: Owed,
}

impl Item {
    pub fn status(&self) -> Status {
        if self.sending { Status::Sending } else { self.resting_status.status() }
    }

    pub fn status_between_sends(&self) -> Status {
        self.resting_status.status()
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause_between_sends().filter(|_| !self.sending)
    }

    pub fn cause_between_sends(&self) -> Option<Cause> {
        match self.resting_status {
            RestingStatus::Damaged => Some(Cause::Unreadable),
            RestingStatus::Error(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub fn closed_at(&self) -> Option<Millis> {
        (!self.is_open()).then_some(self.closed_at)
    }

    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    pub fn shared_reason(&self) -> Option<Arc<str>> {
        self.reason.clone()
    }

    pub fn is_open(&self) -> bool {
        self.status().is_open()
    }

    /// Whether a send may yet give the item a verdict.
    pub fn is_unsettled(&self) -> bool {
        matches!(self.status(), Status::Sending | Status::Blocked)
    }

    pub fn is_listed(&self) -> bool {
        !self.cleared
    }

    pub fn is_notified(&self) -> bool {
        self.alerting == Alerting::Notified
    }

    pub fn wants_alert(&self) -> bool {
        self.alerting == Alerting::Wanted
    }

    pub fn was_replayed(&self) -> bool {
        self.replayed
    }

    pub(super) fn compare_with_all_later(&mut self) {
        self.uncompared = true;
        self.compared_through = 0;
    }

    /// Whether later items with the same key can change this one.
    pub(super) fn needs_later_items(&self) -> bool {
        self.watching != Watching::Nothing || self.crossing == Crossing::Possible
    }

    /// Sets the resting status. Returns whether the status changed, which restarts the count and
    /// the alert.
    pub(super) fn set_resting_status(&mut self, resting_status: RestingStatus) -> bool {
        let changed = self.resting_status.status() != resting_status.status();
        if changed {
            self.count = 0;
            self.closed_at = 0;
            self.alerting = Alerting::Quiet;
            self.cleared = false;
            self.crossing = Crossing::RuledOut;
            if self.owed == Owed::End {
                self.owed = Owed::Outcome;
            }
        }
        self.resting_status = resting_status;
        changed
    }
}
