//! What there is to tell, whatever the channel.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// A route, an upstream or `store`.
    pub subject: String,
    pub what: What,
    /// A link to the console.
    pub console: Option<String>,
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

    /// The name by which programs know this kind of alert.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Items(_) => "items",
            Self::Condition { kind: ConditionKind::BreakerOpen, .. } => "breaker_open",
            Self::Condition { kind: ConditionKind::BacklogHalfFull, .. } => "backlog_half_full",
            Self::Condition { kind: ConditionKind::StoreFailing, .. } => "store_failing",
            Self::Condition { kind: ConditionKind::LedgerLost, .. } => "ledger_lost",
            Self::Test => "test",
        }
    }
}

/// Counts every item, and names the first [`Digest::ITEMS_MAX`].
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
    /// `BLOCKED` or `ERROR`.
    pub status: String,
    pub count: u32,
    pub cause: Option<String>,
    pub reason: Option<String>,
}

impl AlertItem {
    /// A digest keeps this much of a key or a reason.
    pub const TEXT_BYTES_MAX: usize = 512;

    pub(super) fn is_error(&self) -> bool {
        self.status == "ERROR"
    }
}

impl Digest {
    pub const ITEMS_MAX: usize = 100;

    pub fn is_empty(&self) -> bool {
        self.blocked == 0 && self.errors == 0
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
        if self.items.len() < Self::ITEMS_MAX {
            for text in [&mut item.key, &mut item.reason].into_iter().flatten() {
                text.truncate(text.floor_char_boundary(AlertItem::TEXT_BYTES_MAX));
                text.shrink_to_fit();
            }
            self.items.push(item);
        }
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
                status: status.into(),
                count: 1,
                cause: None,
                reason: Some("库".repeat(1000)),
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
    fn an_item_that_got_worse_is_counted_once() {
        let mut all = digest("BLOCKED", 0..2);
        all.merge(digest("ERROR", 1..2));
        assert_eq!((all.errors, all.blocked, all.items.len()), (1, 1, 2));
    }
}
