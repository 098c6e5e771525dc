//! Keeps the history within its age and size.
//!
//! A route that is over its [share](shares) gives up its oldest calls, which leave their receipts,
//! until its calls are down to a floor. Only then do its oldest receipts go.

mod holding_up;
mod route_history;
mod shares;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::route_history::{RouteHistory, Usage};
use crate::background::{Background, Chore};
use crate::route::Route;
use crate::store::{NO_ROUTE, RouteLedger, StoreError};
use crate::units::Period;

const SIZE_INTERVAL: Duration = Duration::from_millis(250);
/// Each look at the size reads from every route, so with many routes the looks are further apart.
const ROUTES_PER_INTERVAL: usize = 64;
const AGE_INTERVAL_MAX: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct History {
    pub keep: Period,
    /// For the calls and receipts of all routes together.
    pub bytes_max: u64,
}

pub struct Trimming {
    history: History,
    routes: Vec<Arc<Route>>,
    expire_at: Instant,
}

impl Chore for Trimming {
    async fn step(&mut self, background: &Background) -> Result<Duration, StoreError> {
        // Routes that have left the settings still have a history to trim.
        let mut names = background.storage.routes().await?;
        names.retain(|name| name != NO_ROUTE);
        let history_of = |name: &String| {
            let route = self.routes.iter().find(|route| route.name() == name).cloned();
            let ledger = match &route {
                Some(route) => route.ledger.clone(),
                None => Arc::new(RouteLedger::new(name, background.storage.clone())),
            };
            RouteHistory { ledger, route }
        };
        let histories: Vec<_> = names.iter().map(history_of).collect();
        if Instant::now() >= self.expire_at {
            let keep = self.history.keep;
            for history in &histories {
                let closed_by = background.storage.now().saturating_sub(keep.0);
                unless_conflict(history.expire(closed_by).await)?;
            }
            self.expire_at = Instant::now() + (keep.duration() / 4).min(AGE_INTERVAL_MAX);
        }
        let started = Instant::now();
        self.shrink(&histories).await?;
        let interval = SIZE_INTERVAL * (1 + histories.len() / ROUTES_PER_INTERVAL) as u32;
        Ok(interval.saturating_sub(started.elapsed()))
    }
}

impl Trimming {
    pub fn new(history: History, routes: Vec<Arc<Route>>) -> Self {
        Self { history, routes, expire_at: Instant::now() }
    }

    async fn shrink(&self, histories: &[RouteHistory]) -> Result<(), StoreError> {
        let mut usages = Vec::with_capacity(histories.len());
        for history in histories {
            usages.push(history.usage().await?);
        }
        let sizes = usages.iter().map(Usage::total).collect();
        let Some(share) = shares::fair_share(sizes, self.history.bytes_max) else { return Ok(()) };
        for (history, usage) in histories.iter().zip(usages) {
            if usage.total() > share {
                unless_conflict(history.shrink(usage, share).await)?;
            }
        }
        Ok(())
    }
}

/// A route that another writer has changed meanwhile waits for the next step, and holds up no other.
fn unless_conflict(trimmed: Result<(), StoreError>) -> Result<(), StoreError> {
    match trimmed {
        Err(StoreError::Conflict) => Ok(()),
        trimmed => trimmed,
    }
}
