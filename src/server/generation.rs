//! All that runs on the ledger under one set of settings, and its handover to the next set.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::sync::{Mutex, OwnedRwLockWriteGuard};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::alerting::{self, AlertingState, Target};
use crate::background::{Background, Owner, RENEW_INTERVAL, chore};
use crate::callbacks::{self, CallbackStates};
use crate::delivery::{Delivery, worker};
use crate::history::{History, Trimming};
use crate::metrics::Metrics;
use crate::operations::Operations;
use crate::queue::{self, ConsumerTurns};
use crate::route::{Route, RouteSettings, changes};
use crate::store::{Storage, StoreError};
use crate::supervisor::supervise;
use crate::upstream::Upstream;

/// How long new calls are held up for those under way: well within Dubbo's default timeout of 1 s.
const HOLD_TIME_MAX: Duration = Duration::from_millis(500);

pub struct Generation {
    pub upstreams: Vec<Arc<Upstream>>,
    pub routes: Vec<Arc<Route>>,
    /// One for each route.
    pub deliveries: Vec<Arc<Delivery>>,
    pub operations: Arc<Operations>,
    background: Arc<Background>,
    lasting: Arc<Lasting>,
}

/// What every generation of a process shares.
struct Lasting {
    alerting: AlertingState,
    callbacks: CallbackStates,
    consumers: ConsumerTurns,
    /// Kept so that many reloads in a row cannot put a renewal off.
    renew_at: Mutex<Instant>,
}

/// Keeps calls out of the routes that go or get another `request`, until it is dropped.
#[must_use]
pub struct Handover(#[expect(dead_code, reason = "held for its drop")] Vec<Gate>);

type Gate = OwnedRwLockWriteGuard<Option<u64>>;

impl Generation {
    /// A generation with no routes. The first settings make its [successor](Self::successor).
    pub fn empty(storage: Arc<Storage>, metrics: Arc<Metrics>) -> Self {
        let background = Background::new(storage, metrics);
        let lasting = Lasting {
            alerting: AlertingState::default(),
            callbacks: CallbackStates::default(),
            consumers: ConsumerTurns::default(),
            renew_at: Mutex::new(Instant::now() + RENEW_INTERVAL),
        };
        Self {
            upstreams: Vec::new(),
            routes: Vec::new(),
            deliveries: Vec::new(),
            operations: Arc::new(Operations::new(Vec::new(), Vec::new(), background.clone(), None)),
            background,
            lasting: Arc::new(lasting),
        }
    }

    /// The same ledger and the same replica, under other settings. Nothing changes yet.
    pub fn successor(
        &self,
        tracked: Vec<(RouteSettings, Arc<Upstream>)>,
        upstreams: Vec<Arc<Upstream>>,
    ) -> Arc<Self> {
        let background = self.background.successor();
        let mut routes = Vec::new();
        let mut deliveries = Vec::new();
        for (settings, upstream) in tracked {
            let earlier = self.delivery(&settings.name).map(Arc::as_ref);
            let earlier_route = earlier.map(|earlier| &*earlier.route);
            let route =
                Arc::new(Route::new(settings, upstream, earlier_route, &background.storage));
            deliveries.push(Arc::new(Delivery::new(route.clone(), earlier, &background.metrics)));
            routes.push(route);
        }
        let operations = Operations::new(
            routes.clone(),
            upstreams.clone(),
            background.clone(),
            Some(&self.operations),
        );
        let operations = Arc::new(operations);
        Arc::new(Self {
            upstreams,
            routes,
            deliveries,
            operations,
            background,
            lasting: self.lasting.clone(),
        })
    }

    pub async fn close_store(&self) {
        self.background.storage.close().await;
    }

    pub fn metrics(&self) -> &Metrics {
        &self.background.metrics
    }

    pub fn delivery(&self, route: &str) -> Option<&Arc<Delivery>> {
        self.deliveries.iter().find(|delivery| delivery.route.name() == route)
    }

    /// Makes the ledger fit to serve, at a start.
    pub async fn prepare(&self) -> Result<(), StoreError> {
        changes::check_and_note(&self.background.storage, &self.routes).await?;
        self.renew().await?;
        for route in &self.routes {
            worker::prepare(route).await?;
        }
        Ok(())
    }

    /// The tasks run until a reload or the stop.
    pub fn start_tasks(
        self: &Arc<Self>,
        history: History,
        targets: Vec<Target>,
        tasks: &mut JoinSet<()>,
    ) {
        let background = &self.background;
        for delivery in &self.deliveries {
            worker::start(background, delivery, tasks);
            callbacks::start(background, &delivery.route, &self.lasting.callbacks, tasks);
            queue::start(background, delivery, &self.lasting.consumers, tasks);
        }
        alerting::start(background, &self.routes, targets, &self.lasting.alerting, tasks);
        self.operations.start(tasks);
        let trimming = Trimming::new(history, self.routes.clone());
        chore::spawn(background, "trimming".into(), Owner::Leader, trimming, tasks);
        tasks.spawn(supervise("leader election", self.clone().keep_renewing()));
    }

    async fn renew(&self) -> Result<(), StoreError> {
        let routes: Vec<_> = self.routes.iter().map(|route| route.name()).collect();
        let replicas = self.background.replicas.renew(&routes).await?;
        let throttles = self.upstreams.iter().filter_map(|upstream| upstream.throttle.as_ref());
        throttles.for_each(|throttle| throttle.share_among(replicas));
        Ok(())
    }

    async fn keep_renewing(self: Arc<Self>) {
        let Background { storage, retired, .. } = &*self.background;
        let mut renew_at = self.lasting.renew_at.lock().await;
        while retired.run_until_cancelled(sleep_until(*renew_at)).await.is_some() {
            *renew_at = Instant::now() + RENEW_INTERVAL;
            if (storage.is_shared() || storage.failure().is_some())
                && let Err(error) = self.renew().await
            {
                storage.note_failure(&error);
                continue;
            }
            // A renewal gets through to a full store, and an idle replica must know as well.
            if let Err(error) = storage.health() {
                storage.note_failure(&error);
            }
            // After the renewal, which has settled who leads on a new ledger and so who tells of it.
            if storage.notice_loss()
                && let Err(error) = changes::check_and_note(storage, &self.routes).await
            {
                storage.note_failure(&error);
            }
        }
    }

    fn request_of(&self, route: &str) -> Option<u64> {
        Some(self.delivery(route)?.route.request_fingerprint)
    }

    /// Whether `route`, of another generation, is missing here or has another `request`.
    fn differs_in(&self, route: &Route) -> bool {
        self.request_of(route.name()) != Some(route.request_fingerprint)
    }

    /// An error leaves all as it was. Otherwise the tasks here end, and calls must be routed to
    /// `next` before the result is dropped.
    pub async fn hand_over(&self, next: &Self) -> Result<Handover, StoreError> {
        let storage = &self.background.storage;
        for added in next.routes.iter().filter(|route| self.delivery(route.name()).is_none()) {
            worker::prepare(added).await?;
        }
        let changed: Vec<_> = self.routes.iter().filter(|route| next.differs_in(route)).collect();
        let mut gates = try_join_all(changed.iter().map(|route| shut(route))).await?;
        if !changed.is_empty() || next.routes.iter().any(|route| self.differs_in(route)) {
            changes::check(storage, &next.routes).await?;
            if let Err(error) = changes::note(storage, &next.routes).await {
                _ = changes::note(storage, &self.routes).await;
                return Err(error);
            }
        }
        for (gate, route) in gates.iter_mut().zip(changed) {
            **gate = next.request_of(route.name());
        }
        self.background.retired.cancel();
        self.metrics().forget_routes_and_upstreams();
        Ok(Handover(gates))
    }

    /// Ends the tasks, gives up the lead and the routes, and returns once every send has its result
    /// written. It may be dropped and called again.
    pub async fn stop(&self, tasks: &mut JoinSet<()>) {
        self.background.retired.cancel();
        let resigning = async {
            // An alert that has arrived but is not yet confirmed would be sent again by the next leader.
            while tasks.join_next().await.is_some() {}
            if let Err(error) = self.background.replicas.resign().await {
                tracing::warn!(%error, "cannot give up the lead, which will run out by itself");
            }
        };
        let sends = self.deliveries.iter().map(|delivery| delivery.finish_sends());
        tokio::join!(resigning, join_all(sends));
    }

    pub fn give_up_sends(&self) {
        self.deliveries.iter().for_each(|delivery| delivery.give_up_sends());
    }
}

/// Once this returns, the route's totals count every call that it has taken.
async fn shut(route: &Route) -> Result<Gate, StoreError> {
    let shut = tokio::time::timeout(HOLD_TIME_MAX, route.gate.clone().write_owned()).await;
    shut.map_err(|_| {
        StoreError::Unusable(format!(
            "`{}` would go or have another `request`, but a call or an action on it is under way: \
             try again",
            route.name()
        ))
    })
}
