//! The store, with its writes timed and its health watched.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use tokio::time::Instant;

use super::route_ledger::{AllDamageReports, BatchCache, ContentDemands};
use super::{Commit, NoteChange, Record, Store, StoreError};
use crate::ledger::BatchNumber;

/// A full store may take a small write and refuse the next call, so one success proves little.
const FAILING_FOR: Duration = Duration::from_secs(3);
/// How long the alert of a loss stands: longer than any channel waits between two alerts.
const LOST_FOR: Duration = Duration::from_secs(600);
const CONFLICTS_MAX: usize = 4;

pub struct Storage {
    store: Arc<dyn Store>,
    pub(super) cache: BatchCache,
    pub(super) damage: AllDamageReports,
    pub(super) content_demands: ContentDemands,
    commit_seconds: Histogram,
    last_failure: Mutex<Option<(Instant, StoreError)>>,
    /// The store's count of losses, and when it last rose.
    last_loss: Mutex<(u64, Option<Instant>)>,
}

impl Deref for Storage {
    type Target = dyn Store;
    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Storage {
    pub fn new(store: Arc<dyn Store>, commit_seconds: Histogram) -> Arc<Self> {
        Arc::new(Self {
            store,
            cache: BatchCache::default(),
            damage: AllDamageReports::default(),
            content_demands: ContentDemands::default(),
            commit_seconds,
            last_failure: Mutex::default(),
            last_loss: Mutex::default(),
        })
    }

    pub async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError> {
        self.watch(self.store.record(route, record)).await
    }

    pub async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError> {
        self.watch(self.store.commit(route, commit)).await
    }

    /// Writes what `change` makes of the note, unless that is none. It starts again after a conflict.
    pub async fn update_note(
        &self,
        route: &str,
        key: &str,
        change: impl Fn(Option<&Bytes>) -> Option<Bytes>,
    ) -> Result<(), StoreError> {
        for _ in 0..CONFLICTS_MAX {
            let stored = self.note(route, key).await?;
            let Some(new) = change(stored.as_ref()) else { return Ok(()) };
            match self.commit(route, NoteChange::replace(key, stored, Some(new)).into()).await {
                Err(StoreError::Conflict) => {}
                written => return written,
            }
        }
        Err(StoreError::Conflict)
    }

    async fn watch<T>(
        &self,
        write: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let started = Instant::now();
        let result = write.await;
        match &result {
            Ok(_) => self.commit_seconds.observe(started.elapsed().as_secs_f64()),
            Err(error) => self.note_failure(error),
        }
        result
    }

    /// Only trouble of the whole store touches readiness.
    pub fn note_failure(&self, error: &StoreError) {
        if matches!(error, StoreError::Unavailable(_) | StoreError::Unusable(_)) {
            if self.failure().is_none() {
                tracing::error!("{error}");
            }
            *self.last_failure.lock() = Some((Instant::now(), error.clone()));
        }
    }

    /// Returns whether the store has lost anything since the last call.
    pub fn notice_loss(&self) -> bool {
        let losses = self.store.losses();
        let mut last = self.last_loss.lock();
        let is_new = losses != last.0;
        if is_new {
            *last = (losses, Some(Instant::now()));
            self.note_failure(&StoreError::Unavailable("it has lost recorded calls".into()));
        }
        is_new
    }

    pub fn lost_lately(&self) -> bool {
        self.last_loss.lock().1.is_some_and(|at| at.elapsed() < LOST_FOR)
    }

    /// Why the store is failing, if it is.
    pub fn failure(&self) -> Option<StoreError> {
        let last = self.last_failure.lock().clone();
        last.filter(|(at, _)| at.elapsed() < FAILING_FOR).map(|(_, error)| error)
    }
}
