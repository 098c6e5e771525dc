//! Makes a ledger safe to serve that may lack calls which B has seen: a backup, or a repaired one.

use bytes::Bytes;

use super::audit::audit_note;
use super::time::timestamp;
use super::{Action, AuditRecord, Filter};
use crate::ledger::Counter;
use crate::route::PAUSED;
use crate::store::{Commit, NO_ROUTE, NoteChange, Store, StoreError};

/// Why routes are paused, for the audit record.
pub struct SafetyPause<'a> {
    pub who: &'a str,
    pub why: &'a str,
    /// Calls may be missing after the last that the ledger knows of.
    pub lacks_later_calls: bool,
}

impl SafetyPause<'_> {
    /// Pauses each route that has open items, and returns their names.
    pub async fn apply(&self, store: &dyn Store) -> Result<Vec<String>, StoreError> {
        let mut paused = Vec::new();
        for route in store.routes().await?.into_iter().filter(|route| route != NO_ROUTE) {
            let mut commit = Commit::default();
            // A number with no batch is a gap, past which no comparison rules out newer content.
            commit.deltas[Counter::LastBatch] = self.lacks_later_calls.into();
            if store.counters(&route).await?.open() > 0 {
                let record = AuditRecord {
                    at: timestamp(store.now()),
                    who: self.who.into(),
                    action: Action::Pause,
                    filter: Filter::default(),
                    set: Vec::new(),
                    note: Some(self.why.into()),
                    changed: Some(1),
                };
                commit.notes.push(audit_note(fastrand::u32(..), &record)?);
                commit.notes.push(NoteChange::set(PAUSED, Some(Bytes::new())));
                paused.push(route.clone());
            }
            store.commit(&route, commit).await?;
        }
        Ok(paused)
    }
}
