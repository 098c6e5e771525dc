//! How a route stands, for the API and for the metrics.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Progress;
use crate::delivery::{Delivery, Route};
use crate::ledger::{Batch, Counter, Index, Mode, Status};
use crate::metrics::series;
use crate::store::StoreError;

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
    /// The age of the oldest batch with an open item; null if there is none.
    pub oldest_open_seconds: Option<u64>,
    pub backlog_bytes: i64,
    pub max_backlog_bytes: u64,
    pub history_bytes: i64,
    pub mode: Mode,
    pub paused: bool,
    pub upstream: String,
    /// As this replica sees it.
    pub breaker_open: bool,
    /// The action that this replica is running on it.
    pub acting: Option<Progress>,
}

impl Route {
    pub async fn status(&self) -> Result<RouteStatus, StoreError> {
        let counters = self.book.counters().await?;
        let open = [Index::Sending, Index::Blocked, Index::Error];
        let oldest = self.book.batches_in(&open, 0, 1).await?;
        let oldest = self.book.states_some(&mut &oldest[..], Batch::decode_outline).await?.pop();
        let age = oldest.map(|(.., batch)| self.now().saturating_sub(batch.origin().received_at));
        Ok(RouteStatus {
            name: self.name().to_owned(),
            totals: Totals {
                received: counters[Counter::Received],
                sending: counters[Counter::Sending],
                blocked: counters[Counter::Blocked],
                error: counters[Counter::Error],
                success: counters[Counter::Success],
                superseded: counters[Counter::Superseded],
                discarded: counters[Counter::Discarded],
            },
            oldest_open_seconds: age.map(|age| age / 1000),
            backlog_bytes: counters[Counter::BacklogBytes],
            max_backlog_bytes: self.settings.backlog_bytes_max,
            history_bytes: counters[Counter::HistoryBytes],
            mode: self.rules().mode,
            paused: self.read_paused().await?,
            upstream: self.upstream.name.clone(),
            breaker_open: self.upstream.breaker.is_open(),
            acting: self.progress.lock().clone(),
        })
    }
}

impl Delivery {
    /// Sets the gauges, just before a scrape. Those of a store that is away keep their last value.
    pub async fn refresh_metrics(&self) {
        let metrics = &self.metrics;
        for upstream in &self.upstreams {
            let open = upstream.breaker.is_open();
            series(&metrics.breaker_open, &[("upstream", &upstream.name)]).set(open.into());
        }
        for route in &self.routes {
            let Ok(now) = route.status().await else { break };
            let route = ("route", route.name());
            for status in Status::ALL {
                let items = series(&metrics.items, &[route, ("status", status.as_str())]);
                items.set(now.totals.of(*status));
            }
            let oldest = now.oldest_open_seconds.unwrap_or(0) as i64;
            series(&metrics.oldest_open_seconds, &[route]).set(oldest);
            series(&metrics.backlog_bytes, &[route]).set(now.backlog_bytes);
            series(&metrics.paused, &[route]).set(now.paused.into());
        }
        metrics.store_failing.set(self.storage.failure().is_some().into());
        metrics.leader.set(self.replicas.is_leader().into());
    }
}
