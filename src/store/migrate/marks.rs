//! The two notes that keep a ledger from being served in two stores.
//!
//! The target is marked *unfinished* before its first write. Once all is copied the source is marked
//! *moved*, and only then does the target lose its mark. A marked store is never served. So at most one
//! of them is, and between those two writes, when neither is, the source names the target's mark.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Copied, refuse};
use crate::ledger::Damaged;
use crate::store::{NO_ROUTE, NoteChange, Store, StoreError};

pub const UNFINISHED: &str = "migration";
pub const MOVED: &str = "moved";

#[derive(Serialize, Deserialize)]
pub struct Moved {
    /// The target, as people know it.
    pub to: String,
    /// The target's mark when it had the whole ledger.
    pub target_mark: Bytes,
    /// Of the source, when it was copied.
    pub fingerprint: u64,
    pub copied: Copied,
}

impl Moved {
    pub async fn read(store: &(dyn Store + 'static)) -> Result<Option<Self>, StoreError> {
        let note = store.note(NO_ROUTE, MOVED).await?;
        Ok(note.map(|note| postcard::from_bytes(&note)).transpose().map_err(Damaged::from)?)
    }

    pub async fn write(&self, store: &dyn Store) -> Result<(), StoreError> {
        let note = postcard::to_stdvec(self).map_err(Damaged::from)?;
        store.commit(NO_ROUTE, NoteChange::set(MOVED, Some(note.into())).into()).await
    }
}

/// Call this before serving a store.
pub async fn check_servable(store: &(dyn Store + 'static)) -> Result<(), StoreError> {
    check_whole(store).await?;
    match Moved::read(store).await? {
        Some(Moved { to, .. }) => refuse(format!(
            "this store's ledger was moved to {to}: serve that, or `backorder migrate` it back"
        )),
        None => Ok(()),
    }
}

pub async fn check_whole(store: &(dyn Store + 'static)) -> Result<(), StoreError> {
    match store.note(NO_ROUTE, UNFINISHED).await? {
        Some(_) => refuse("the store holds half a ledger: run `backorder migrate` into it again"),
        None => Ok(()),
    }
}
