//! The settings of a route that the ledger obeys.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{Count, Millis, Period, word};

#[derive(Clone, Debug)]
pub struct Rules {
    pub mode: Mode,
    pub backoff: Backoff,
    pub max_attempts: u32,
    pub alert_after: u32,
    /// How long an item may be open with no alert.
    pub alert_age: Millis,
    pub clear: Clear,
    pub on_newer: OnNewer,
    /// Whether the route has `order_by`.
    pub ordered: bool,
    /// Whether the route has a `callback`.
    pub calls_back: bool,
    /// Whether the proxy makes the batches, of messages that have nothing to do with each other.
    pub gathers: bool,
}

word! {
    /// What a resend holds. `subset` and `whole` both say that B deduplicates items.
    pub enum Mode { Subset = "subset", Whole = "whole", Never = "never" }
}

word! {
    /// What becomes of an open item when a later one has its key and other content.
    pub enum OnNewer { Park = "park", Supersede = "supersede", KeepBoth = "keep_both" }
}

/// The wait before a resend, which doubles from `first` up to `max`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Backoff {
    pub first: Period,
    pub max: Period,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first: Period(1000), max: Period(300_000) }
    }
}

impl Backoff {
    /// `jitter`, from 0 to 1, shortens the wait by up to a quarter.
    pub fn after(&self, failures: u32, jitter: f64) -> Millis {
        let doubled = self.first.0.saturating_mul(1 << failures.saturating_sub(1).min(40));
        (doubled.min(self.max.0) as f64 * (1.0 - jitter / 4.0)) as Millis
    }
}

/// When neighbouring SUCCESS items leave the listing.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Clear {
    /// A run this long leaves at once.
    pub run: Count,
    /// A shorter run leaves when one of its items has this count.
    pub count: Count,
}

impl Default for Clear {
    fn default() -> Self {
        Self { run: Count(3), count: Count(3) }
    }
}
