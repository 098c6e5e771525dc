//! The tracked routes as the admin port sees them, and the actions under way on each.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::acting::Acting;
use super::audit::{AuditExpiry, audit_record, write_audit};
use super::running::run;
use super::status::status;
use super::{Action, ActionReport, ActionRequest, OperationError, Progress, RouteStatus};
use crate::background::{Background, Owner, PerName, chore};
use crate::ledger::Status;
use crate::metrics::series;
use crate::route::{QueueState, Route};
use crate::store::{BackupStream, StoreError};
use crate::upstream::Upstream;

pub struct Operations {
    pub routes: Vec<Arc<Route>>,
    upstreams: Vec<Arc<Upstream>>,
    background: Arc<Background>,
    running: Arc<PerName<RunningAction>>,
}

#[derive(Default)]
struct RunningAction {
    /// One action runs at a time, so that a double click finds the first one done.
    turn: tokio::sync::Mutex<()>,
    progress: Mutex<Option<Progress>>,
}

impl Operations {
    /// `earlier` is what served before a reload.
    pub fn new(
        routes: Vec<Arc<Route>>,
        upstreams: Vec<Arc<Upstream>>,
        background: Arc<Background>,
        earlier: Option<&Self>,
    ) -> Self {
        let running = earlier.map(|earlier| earlier.running.clone()).unwrap_or_default();
        Self { routes, upstreams, background, running }
    }

    pub fn start(&self, tasks: &mut JoinSet<()>) {
        chore::spawn(&self.background, "audit expiry".into(), Owner::Leader, AuditExpiry, tasks);
    }

    pub fn route(&self, name: &str) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.name() == name)
    }

    pub fn store_failure(&self) -> Option<StoreError> {
        self.background.storage.failure()
    }

    pub async fn backup(&self, who: &str) -> Result<BackupStream, StoreError> {
        let stream = self.background.storage.backup().await?;
        tracing::info!(who, "backup");
        Ok(stream)
    }

    pub async fn status(&self, route: &Route) -> Result<RouteStatus, StoreError> {
        let acting = self.running.get(route.name()).progress.lock().clone();
        status(route, acting).await
    }

    pub async fn act(
        &self,
        route: &Route,
        request: &ActionRequest,
        who: &str,
    ) -> Result<ActionReport, OperationError> {
        request.check()?;
        let running = self.running.get(route.name());
        let acting = Acting { route, request, who, progress: &running.progress };
        if request.dry_run {
            return run(&acting).await;
        }
        // A pause never waits.
        if request.action == Action::Pause {
            return run_audited(&acting).await;
        }
        let _turn = running.turn.lock().await;
        // A mend that one batch cannot take is refused before any batch has it.
        if !request.set.is_empty() {
            let request = &ActionRequest { dry_run: true, ..request.clone() };
            run(&Acting { request, ..acting }).await?;
        }
        let report = run_audited(&acting).await;
        *running.progress.lock() = None;
        report
    }

    /// Sets the gauges, just before a scrape. Those of a store that is away keep their last value.
    pub async fn refresh_metrics(&self) {
        let metrics = &self.background.metrics;
        for upstream in &self.upstreams {
            let open = upstream.breaker.is_open();
            series(&metrics.breaker_open, &[("upstream", &upstream.name)]).set(open.into());
        }
        for route in &self.routes {
            let Some(queue) = route.queue_status() else { continue };
            let labels = [("route", route.name())];
            let is_consuming = queue.state == QueueState::Consuming;
            series(&metrics.queue_consuming, &labels).set(is_consuming.into());
            match queue.ready {
                Some(ready) => _ = series(&metrics.queue_ready_messages, &labels).set(ready as i64),
                None => {
                    _ = metrics.queue_ready_messages.remove(&vec![("route", route.name().into())])
                }
            }
        }
        for route in &self.routes {
            let Ok(now) = self.status(route).await else { break };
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
        metrics.store_failing.set(self.store_failure().is_some().into());
        metrics.leader.set(self.background.replicas.is_leader().into());
    }
}

async fn run_audited(acting: &Acting<'_>) -> Result<ActionReport, OperationError> {
    let &Acting { route, request, who, .. } = acting;
    let id = fastrand::u32(..);
    let mut record = audit_record(route, request, who);
    write_audit(route, id, &record).await?;
    let report = run(acting).await?;
    record.changed = Some(report.changed);
    write_audit(route, id, &record).await?;
    tracing::info!(route = route.name(), who, changed = report.changed, "{}", request.action);
    Ok(report)
}
