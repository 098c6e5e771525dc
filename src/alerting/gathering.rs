//! Turns the items that want an alert into digests, and marks them once a target has confirmed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::digests::{self, Append};
use super::overdue::OverdueSearch;
use super::waits::Waits;
use crate::background::Background;
use crate::background::Chore;
use crate::ledger::{Batch, Counter, Event, Index, Item};
use crate::notify::{AlertItem, Digest};
use crate::route::{MaskedBatch, Route};
use crate::store::{Entry, StoreError};
use crate::store::{LoadedBatch, SaveOptions, batches_of};

const PAGE: usize = 512;
const INTERVAL: Duration = Duration::from_millis(500);
const BUSY_INTERVAL_MIN: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct RouteState {
    pub backlog_half_full: AtomicBool,
    /// Held during a step, which a reload lets finish.
    step: tokio::sync::Mutex<()>,
}

pub struct Gathering {
    route: Arc<Route>,
    state: Arc<RouteState>,
    overdue: OverdueSearch,
    /// The last step left items that want an alert, so this one looks for no more.
    is_behind: bool,
}

impl Gathering {
    pub fn new(route: Arc<Route>, state: Arc<RouteState>) -> Self {
        Self { route, state, overdue: OverdueSearch::default(), is_behind: false }
    }
}

impl Chore for Gathering {
    /// Half a step, or two at once, would put an item in two digests.
    const CANCEL_SAFE: bool = false;

    async fn step(&mut self, _: &Background) -> Result<Duration, StoreError> {
        let route = &*self.route;
        let _alone = self.state.step.lock().await;
        let totals = route.ledger.counters().await?;
        // The condition ends a little under half, so that a backlog that hovers there alerts once.
        let limit = if self.state.backlog_half_full.load(Relaxed) { 0.45 } else { 0.5 };
        let used = totals[Counter::BacklogBytes] as f64 / route.settings.backlog_bytes_max as f64;
        self.state.backlog_half_full.store(used >= limit, Relaxed);

        let started = Instant::now();
        // With no target the items go on wanting their alert, and get it when one is set up.
        let more_is_overdue =
            !self.is_behind && totals.open() > 0 && self.overdue.step(route).await?;
        let has_alerts = totals[Counter::Alerted] > 0 && !route.settings.notify.is_empty();
        self.is_behind = if has_alerts {
            let more_to_gather = gather(route).await?;
            let more_to_mark = mark_notified(route).await?;
            more_to_gather || more_to_mark
        } else {
            false
        };
        Ok(if self.is_behind {
            Duration::ZERO
        } else if more_is_overdue {
            // A backlog of overdue items leaves the store to live calls for half of the time.
            started.elapsed().clamp(BUSY_INTERVAL_MIN, INTERVAL)
        } else {
            INTERVAL
        })
    }
}

async fn gather(route: &Route) -> Result<bool, StoreError> {
    let numbers = route.ledger.batches_in(&[Index::Alert], 0, PAGE).await?;
    if numbers.is_empty() {
        return Ok(false);
    }
    let append = Append::begin(&route.ledger, &route.settings.notify).await?;
    let mut rest = &numbers[..];
    let batches = route.ledger.load_some(&mut rest).await?;
    let waits = Waits::read(route).await?;
    let mut digest = Digest::default();
    for loaded in &batches {
        add_items(route, loaded, &waits, &mut digest).await?;
    }
    if digest.is_empty() {
        return Ok(false);
    }
    // The digest is written first: a crash in between repeats an alert, and loses none.
    let at = append.commit(&route.ledger, &digest).await?;
    let marks = batches.into_iter().map(|loaded| {
        let told = loaded.batch.items().to_vec();
        route.ledger.update(loaded, move |loaded| {
            route.apply(&mut loaded.batch, Event::AlertsQueued { told: &told, at });
            Some((SaveOptions::default(), ()))
        })
    });
    try_join_all(marks).await?;
    Ok(numbers.len() == PAGE || !rest.is_empty())
}

async fn add_items(
    route: &Route,
    loaded: &LoadedBatch,
    waits: &Waits<'_>,
    digest: &mut Digest,
) -> Result<(), StoreError> {
    let positions = loaded.batch.positions(Item::wants_alert);
    let mut masked = None;
    for position in positions {
        let item = &loaded.batch.items()[position as usize];
        let mut alert_item = AlertItem {
            batch: loaded.number,
            position,
            key: None,
            method: None,
            status: item.status_between_sends().to_string(),
            count: item.count(),
            cause: item.cause_between_sends().map(|cause| cause.to_string()),
            reason: None,
            waits: waits.of(&loaded.batch, item),
        };
        // The call is read only for an item that is named.
        if digest.would_name(&alert_item) {
            let masked = match &masked {
                Some(masked) => masked,
                None => masked.insert(MaskedBatch::load(route, loaded).await?),
            };
            alert_item.key = masked.key(position);
            let names = masked.names().filter(|_| route.settings.mapping.has_several_methods());
            alert_item.method = names.map(|(service, method)| format!("{service}.{method}"));
            alert_item.reason = masked.reason(item.reason());
        }
        digest.add(alert_item);
    }
    Ok(())
}

async fn mark_notified(route: &Route) -> Result<bool, StoreError> {
    let mut queued = route.ledger.scan(Index::Alert, Entry::at(1, 0), PAGE).await?;
    let through = digests::confirmed_through(&route.ledger).await?;
    queued.retain(|entry| entry.rank <= through);
    let confirm = |batch: &mut Batch| {
        route.apply(batch, Event::AlertsConfirmed { through });
        None
    };
    route.ledger.update_each(&batches_of(&queued), confirm).await?;
    Ok(queued.len() == PAGE)
}
