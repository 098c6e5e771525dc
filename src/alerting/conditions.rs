//! Trouble that has a beginning and an end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytesize::ByteSize;
use futures_util::future::try_join_all;

use super::gathering::RouteState;
use super::outages::{self, Told};
use crate::notify::{ConditionKind, What};
use crate::route::Route;
use crate::store::{Storage, StoreError};

pub enum Condition {
    Store(Arc<Storage>),
    Loss(Arc<Storage>),
    /// That of an upstream, with the routes that use it.
    Breaker {
        upstream: String,
        routes: Vec<Arc<Route>>,
        told: Told,
    },
    Backlog(Arc<Route>, Arc<RouteState>),
    /// That of a route with `from`.
    Queue(Arc<Route>),
}

impl Condition {
    /// The condition's subject, and what there is to say of it now.
    pub async fn read(&self) -> Result<(&str, What), StoreError> {
        let (subject, kind, trouble) = match self {
            Self::Store(storage) => {
                ("store", ConditionKind::StoreFailing, storage.failure().map(|e| e.to_string()))
            }
            Self::Loss(storage) => {
                let remedy = "What was open will not be resent: A must send it again.";
                ("store", ConditionKind::LedgerLost, storage.lost_lately().then(|| remedy.into()))
            }
            Self::Breaker { upstream, routes, .. } => {
                let whys =
                    try_join_all(routes.iter().map(|route| outages::why_open(route))).await?;
                (upstream.as_str(), ConditionKind::BreakerOpen, whys.into_iter().flatten().next())
            }
            Self::Backlog(route, state) => {
                let max = ByteSize(route.settings.backlog_bytes_max);
                let half_full = state.backlog_half_full.load(Relaxed);
                let why = half_full.then(|| format!("max_backlog is {max}"));
                (route.name(), ConditionKind::BacklogHalfFull, why)
            }
            Self::Queue(route) => {
                let why = route.consumer.trouble(Duration::from_millis(route.rules().alert_age));
                let why = why.zip(route.queue_status());
                let why = why.map(|(why, queue)| format!("{}: {why}", queue.name));
                (route.name(), ConditionKind::QueueStopped, why)
            }
        };
        let firing = trouble.is_some();
        Ok((subject, What::Condition { kind, firing, detail: trouble.unwrap_or_default() }))
    }
}
