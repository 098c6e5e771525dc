//! Durable storage behind one trait. The store is dumb: no rule of the ledger lives here.

mod change;
#[cfg(test)]
mod contract;
pub mod embedded;
mod grouping;
pub mod migrate;
mod pricing;
pub mod receipts;
pub mod redis;
mod route_ledger;
mod storage;

use async_trait::async_trait;
use bytes::Bytes;
pub use change::{
    Change, Commit, Entry, Expect, NoteChange, Part, Record, STAMP_LEN, Stamp, Writes,
};
pub use pricing::{Priced, Pricing};
pub use route_ledger::{
    JournalsAhead, LoadedBatch, Queue, ReadAhead, RouteLedger, SaveOptions, StoredOutline,
    batches_of, encoded_batch, lanes, stamp_of, unless_damaged,
};
pub use storage::Storage;

use crate::ledger::{BatchNumber, Counters, Damaged, Index};
use crate::units::Millis;

/// The version of all that both stores keep.
pub const FORMAT_VERSION: u64 = 2;

/// A read stops once it holds this much.
pub const READ_BYTES_MAX: usize = 8 << 20;
/// The notes of one read are all of one moment, but for those that are larger than this.
pub const ATOMIC_NOTE_BYTES_MAX: usize = 32 << 10;

/// Where notes go that belong to no route. No route can have this name.
pub const NO_ROUTE: &str = "$";

/// Its last piece says that it is whole, so a failure only ends it early.
pub type BackupStream = tokio::sync::mpsc::Receiver<Vec<u8>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written. Load again and decide anew.
    #[error("another writer got there first")]
    Conflict,
    /// Nothing was written.
    #[error("the route's backlog has reached max_backlog")]
    BacklogFull,
    /// Worth trying again. A write that ends so may still have taken effect.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// A part of one batch cannot be read. The rest of the store is not concerned.
    #[error("{0}")]
    Damaged(String),
    /// A person must act.
    #[error("{0}")]
    Unusable(String),
}

impl From<Damaged> for StoreError {
    fn from(damaged: Damaged) -> Self {
        Self::Damaged(damaged.to_string())
    }
}

/// Each write is atomic, and durable when it returns. A read sees every write that has returned.
#[async_trait]
pub trait Store: Send + Sync {
    /// The clock that leases and due times are on.
    fn now(&self) -> Millis;

    /// Whether other processes may be using the same ledger.
    fn is_shared(&self) -> bool;

    /// Why a record would be refused now, if the store knows without trying.
    fn health(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// How often, since it was opened, the store was found to have lost what it had confirmed.
    fn losses(&self) -> u64 {
        0
    }

    /// The bytes that the store spends on `what`, with all its overhead.
    fn price(&self, route: &str, what: Priced) -> u64;

    /// Compresses a part as the store would, so that it can be priced before it is written. States and
    /// hashes stay as they are.
    fn compress(&self, _part: Part, _value: &mut Bytes) {}

    /// Gives the batch the next number and writes it. In the same step, and before its own
    /// watches are added, each batch that watches one of its hashes gets an [`Index::Hit`] entry
    /// and loses that watch. So a key that comes a thousand times hits each watcher once.
    async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError>;

    /// Writes all of `commit`, or nothing if any of its expectations fails.
    async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError>;

    /// One answer for each of the first batches: all of them, or as many as reach
    /// [`READ_BYTES_MAX`]. It fails with [`StoreError::Damaged`] if one of those is damaged.
    async fn read(
        &self,
        route: &str,
        part: Part,
        batches: &[BatchNumber],
    ) -> Result<Vec<Option<Bytes>>, StoreError>;

    /// What a [`Change`] of the batch must expect, even if its state is damaged.
    async fn stamp(&self, route: &str, batch: BatchNumber) -> Result<Option<Stamp>, StoreError> {
        let state = self.read(route, Part::State, &[batch]).await?.pop().flatten();
        Ok(state.and_then(|state| stamp_of(&state)))
    }

    /// Up to `limit` entries, in order, that are not less than `from`.
    async fn scan(
        &self,
        route: &str,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError>;

    /// For each of `ranks`, the first batch that has an entry of that rank.
    async fn firsts(
        &self,
        route: &str,
        index: Index,
        ranks: &[u64],
    ) -> Result<Vec<Option<BatchNumber>>, StoreError> {
        let first = async |rank: u64| {
            let found = self.scan(route, index, Entry::at(rank, 0), 1).await?;
            Ok(Entry::first_of(rank, &found))
        };
        futures_util::future::try_join_all(ranks.iter().copied().map(first)).await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError>;

    /// Up to `limit` notes, in the order of their keys, with `from <= key < until`. It stops early
    /// once they reach [`READ_BYTES_MAX`].
    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError>;

    /// Every name that was written under, sorted, [`NO_ROUTE`] included.
    async fn routes(&self) -> Result<Vec<String>, StoreError>;

    /// A consistent copy of all that has been written, for [`embedded::BackupFolder`].
    async fn backup(&self) -> Result<BackupStream, StoreError> {
        let why = "this ledger is in Redis, and `backup` copies only the embedded store: \
                   take a snapshot with Redis's own BGSAVE";
        Err(StoreError::Unusable(why.into()))
    }

    /// Ends the store's own work on its files, whoever still holds it. It is not to be used again.
    async fn close(&self) {}
}

impl dyn Store {
    pub async fn note(&self, route: &str, key: &str) -> Result<Option<Bytes>, StoreError> {
        let mut found = self.notes(route, key, &format!("{key}\0"), 1).await?;
        Ok(found.pop().map(|(_, value)| value))
    }
}
