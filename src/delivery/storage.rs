//! The store, with its writes timed and its health watched.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use tokio::time::Instant;

use crate::ledger::BatchNumber;
use crate::store::{Commit, Record, Store, StoreError};

/// A full store may take a small write and refuse the next call, so one success proves little.
const FAILING_FOR: Duration = Duration::from_secs(3);

pub struct Storage {
    store: Arc<dyn Store>,
    commit_seconds: Histogram,
    last_failure: Mutex<Option<(Instant, StoreError)>>,
}

impl Deref for Storage {
    type Target = dyn Store;
    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Storage {
    pub fn new(store: Arc<dyn Store>, commit_seconds: Histogram) -> Arc<Self> {
        Arc::new(Self { store, commit_seconds, last_failure: Mutex::default() })
    }

    pub async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError> {
        self.watch(self.store.record(route, record)).await
    }

    pub async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError> {
        self.watch(self.store.commit(route, commit)).await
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

    pub fn note_failure(&self, error: &StoreError) {
        if matches!(error, StoreError::Unavailable(_) | StoreError::Unusable(_)) {
            if self.failure().is_none() {
                tracing::error!("{error}");
            }
            *self.last_failure.lock() = Some((Instant::now(), error.clone()));
        }
    }

    /// Why the store is failing, if it is.
    pub fn failure(&self) -> Option<StoreError> {
        let last = self.last_failure.lock().clone();
        last.filter(|(at, _)| at.elapsed() < FAILING_FOR).map(|(_, error)| error)
    }
}
