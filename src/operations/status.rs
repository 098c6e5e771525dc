//! How a route stands, for the API and for the metrics.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Progress;
use super::time::timestamp;
use crate::ledger::{Counter, Index, Mode, Status};
use crate::route::{QueueStatus, Route};
use crate::store::StoreError;
use crate::traffic::Hint;
use crate::units::Millis;

/// Every item ever recorded, by its present status. The statuses add up to `received`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub struct Totals {
    #[serde(rename = "received")]
    pub received: i64,
    pub sending: i64,
    pub blocked: i64,
    pub error: i64,
    pub success: i64,
    pub superseded: i64,
    pub discarded: i64,
}

impl Totals {
    pub fn of(&self, status: Status) -> i64 {
        match status {
            Status::Sending => self.sending,
            Status::Blocked => self.blocked,
            Status::Error => self.error,
            Status::Success => self.success,
            Status::Superseded => self.superseded,
            Status::Discarded => self.discarded,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RouteStatus {
    pub name: String,
    pub totals: Totals,
    /// How many of its ERROR items are so because their batch is damaged in the store.
    #[serde(default)]
    pub damaged_items: i64,
    /// The age of the oldest batch with an open item; null if there is none.
    pub oldest_open_seconds: Option<u64>,
    pub backlog_bytes: i64,
    pub max_backlog_bytes: u64,
    /// Its closed calls and its receipts.
    pub history_bytes: i64,
    /// The part of `history_bytes` that is receipts.
    #[serde(default)]
    pub receipt_bytes: i64,
    /// Closed items that were received since then can be found. Null if its history is empty.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub receipts_since: Option<Timestamp>,
    /// Closed items that were received since then still have their calls, and can be replayed.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub calls_since: Option<Timestamp>,
    pub mode: Mode,
    pub paused: bool,
    pub upstream: String,
    /// As this replica sees it.
    pub breaker_open: bool,
    /// Its queue, as this replica sees it. Null unless it has `from`.
    #[serde(default)]
    pub queue: Option<QueueStatus>,
    /// The action that this replica is running on it.
    pub acting: Option<Progress>,
    /// Set if it matches no call, while a method much like it passes this replica untracked.
    #[serde(default)]
    pub hint: Option<Hint>,
}

impl RouteStatus {
    /// What to tell a person, if it has damaged items.
    pub fn damage(&self) -> Option<String> {
        let Self { name, damaged_items, .. } = self;
        let items = if *damaged_items == 1 { "item that is" } else { "items that are" };
        (*damaged_items > 0).then(|| {
            format!(
                "{name} has {damaged_items} {items} ERROR because of damage in the store: \
                 see `backorder ls --route {name} --cause unreadable`"
            )
        })
    }
}

pub(super) async fn status(
    route: &Route,
    acting: Option<Progress>,
) -> Result<RouteStatus, StoreError> {
    let counters = route.ledger.counters().await?;
    let oldest = oldest_in(route, &[Index::Sending, Index::Blocked, Index::Error]).await?;
    let age = oldest.map(|oldest| route.now().saturating_sub(oldest));
    let reach = route.ledger.receipts().reach(oldest_in(route, &[Index::History]).await?).await?;
    Ok(RouteStatus {
        name: route.name().to_owned(),
        totals: Totals {
            received: counters[Counter::Received],
            sending: counters[Counter::Sending],
            blocked: counters[Counter::Blocked],
            error: counters[Counter::Error],
            success: counters[Counter::Success],
            superseded: counters[Counter::Superseded],
            discarded: counters[Counter::Discarded],
        },
        damaged_items: counters[Counter::Damaged],
        oldest_open_seconds: age.map(|age| age / 1000),
        backlog_bytes: counters[Counter::BacklogBytes],
        max_backlog_bytes: route.settings.backlog_bytes_max,
        history_bytes: counters[Counter::HistoryBytes] + counters[Counter::ReceiptBytes],
        receipt_bytes: counters[Counter::ReceiptBytes],
        receipts_since: reach.receipts.map(timestamp),
        calls_since: reach.calls.map(timestamp),
        mode: route.settings.mode_as_written,
        paused: route.pause.read().await?,
        upstream: route.upstream.name.clone(),
        breaker_open: route.upstream.breaker.is_open(),
        queue: route.queue_status(),
        acting,
        hint: None,
    })
}

/// When the first batch that any of `indexes` has was received.
async fn oldest_in(route: &Route, indexes: &[Index]) -> Result<Option<Millis>, StoreError> {
    // Trimming may remove the batch between the two reads.
    const TRIES_MAX: usize = 3;
    for _ in 0..TRIES_MAX {
        let first = route.ledger.batches_in(indexes, 0, 1).await?;
        if first.is_empty() {
            break;
        }
        if let Some(oldest) = route.ledger.outlines_some(&mut &first[..]).await?.pop() {
            return Ok(Some(oldest.outline.origin().received_at));
        }
    }
    Ok(None)
}
