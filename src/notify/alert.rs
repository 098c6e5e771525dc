//! What there is to tell, whatever the channel.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ledger::Cause;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// A route, an upstream or `store`.
    pub subject: String,
    pub what: What,
    /// A link to the console.
    pub console: Option<String>,
    /// Whether the target has already heard of this incident.
    pub follow_up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    /// An empty digest says that the route no longer needs a person.
    Items(Digest),
    Condition {
        kind: ConditionKind,
        firing: bool,
        detail: String,
    },
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConditionKind {
    BreakerOpen,
    BacklogHalfFull,
    StoreFailing,
    LedgerLost,
    QueueStopped,
}

impl What {
    /// False for the news that trouble is over.
    pub fn is_firing(&self) -> bool {
        match self {
            Self::Items(digest) => !digest.is_empty(),
            Self::Condition { firing, .. } => *firing,
            Self::Test => true,
        }
    }

    /// The kinds of trouble that the alert tells of, or tells the end of.
    pub fn kinds(&self) -> BTreeSet<&str> {
        match self {
            Self::Items(digest) => digest.items.iter().map(AlertItem::kind).collect(),
            _ => BTreeSet::from([self.name()]),
        }
    }

    /// The name by which programs know this kind of alert.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Items(_) => "items",
            Self::Condition { kind: ConditionKind::BreakerOpen, .. } => "breaker_open",
            Self::Condition { kind: ConditionKind::BacklogHalfFull, .. } => "backlog_half_full",
            Self::Condition { kind: ConditionKind::StoreFailing, .. } => "store_failing",
            Self::Condition { kind: ConditionKind::LedgerLost, .. } => "ledger_lost",
            Self::Condition { kind: ConditionKind::QueueStopped, .. } => "queue_stopped",
            Self::Test => "test",
        }
    }
}

/// Counts every item, and names up to [`Digest::ITEMS_MAX`]: the first of each kind, and the earliest
/// of the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub blocked: u64,
    pub errors: u64,
    pub items: Vec<AlertItem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlertItem {
    pub batch: u64,
    pub position: u32,
    pub key: Option<String>,
    /// Such as `com.acme.UserService.save`, where the route has several methods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// `BLOCKED` or `ERROR`.
    pub status: String,
    pub count: u32,
    pub cause: Option<String>,
    pub reason: Option<String>,
    /// Set for a BLOCKED item that is told of before `alert_after` sends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits: Option<Wait>,
}

/// What holds an item up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    WithB,
    Operator,
    Paused,
    BreakerOpen,
    Order,
    Backoff,
    Rate,
}

impl AlertItem {
    /// A digest keeps this much of a key or a reason.
    pub const TEXT_BYTES_MAX: usize = 512;

    pub(super) fn is_error(&self) -> bool {
        self.status == "ERROR"
    }

    /// The kind of its trouble: the cause of an ERROR, or `blocked`. An item that has run out of
    /// attempts has the same trouble as while it was BLOCKED.
    pub fn kind(&self) -> &str {
        match self.cause.as_deref() {
            Some(cause) if cause != Cause::Exhausted.as_str() => cause,
            _ => "blocked",
        }
    }
}

impl Digest {
    pub const ITEMS_MAX: usize = 100;

    pub fn is_empty(&self) -> bool {
        self.blocked == 0 && self.errors == 0
    }

    /// Whether [`add`](Self::add) would name the item, and not only count it.
    pub fn would_name(&self, item: &AlertItem) -> bool {
        self.items.len() < Self::ITEMS_MAX || self.first_of_kind(item.kind()).is_none()
    }

    /// Where the first item of that kind is named.
    pub(super) fn first_of_kind(&self, kind: &str) -> Option<usize> {
        self.items.iter().position(|named| named.kind() == kind)
    }

    pub fn add(&mut self, item: AlertItem) {
        *self.counter_of(&item) += 1;
        self.name(item);
    }

    /// An item that both digests name counts once, as `later` has it.
    pub fn merge(&mut self, later: Digest) {
        self.blocked += later.blocked;
        self.errors += later.errors;
        for item in later.items {
            let place = (item.batch, item.position);
            if let Some(at) = self.items.iter().position(|old| (old.batch, old.position) == place) {
                let old = self.items.remove(at);
                let counter = self.counter_of(&old);
                *counter = counter.saturating_sub(1);
            }
            self.name(item);
        }
    }

    fn counter_of(&mut self, item: &AlertItem) -> &mut u64 {
        if item.is_error() { &mut self.errors } else { &mut self.blocked }
    }

    fn name(&mut self, mut item: AlertItem) {
        if !self.would_name(&item) {
            return;
        }
        if self.items.len() >= Self::ITEMS_MAX {
            let is_repeat = |at: &usize| self.first_of_kind(self.items[*at].kind()) != Some(*at);
            let Some(last_repeat) = (0..self.items.len()).rfind(is_repeat) else { return };
            self.items.remove(last_repeat);
        }
        for text in [&mut item.key, &mut item.reason].into_iter().flatten() {
            text.truncate(text.floor_char_boundary(AlertItem::TEXT_BYTES_MAX));
            text.shrink_to_fit();
        }
        self.items.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(status: &str, positions: std::ops::Range<u32>) -> Digest {
        let mut digest = Digest::default();
        for position in positions {
            digest.add(AlertItem {
                batch: 1,
                position,
                key: None,
                method: None,
                status: status.into(),
                count: 1,
                cause: None,
                reason: Some("库".repeat(1000)),
                waits: None,
            });
        }
        digest
    }

    #[test]
    fn a_digest_counts_everything_and_stays_small() {
        let mut all = digest("ERROR", 0..150);
        all.merge(digest("BLOCKED", 150..400));
        assert_eq!((all.errors, all.blocked, all.items.len()), (150, 250, Digest::ITEMS_MAX));
        assert_eq!(all.items[0].reason, Some("库".repeat(170)));
    }

    #[test]
    fn a_full_digest_still_names_each_kind_of_trouble() {
        let mut all = digest("BLOCKED", 0..150);
        for (position, cause) in (150..).zip(["failed", "exhausted", "overtaken", "failed"]) {
            let mut later = digest("ERROR", position..position + 1);
            later.items[0].cause = Some(cause.into());
            all.merge(later);
        }
        assert_eq!((all.errors, all.blocked, all.items.len()), (4, 150, Digest::ITEMS_MAX));
        let last_named: Vec<_> = all.items[97..].iter().map(|item| item.position).collect();
        assert_eq!(last_named, [97, 150, 152]);
        assert_eq!(What::Items(all).kinds(), BTreeSet::from(["blocked", "failed", "overtaken"]));
    }

    #[test]
    fn an_item_that_got_worse_is_counted_once() {
        let mut all = digest("BLOCKED", 0..2);
        all.merge(digest("ERROR", 1..2));
        assert_eq!((all.errors, all.blocked, all.items.len()), (1, 1, 2));
    }
}
