//! Who did what to a route, when and why.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, ActionRequest, Filter, OperationError, check_limit, timestamp};
use crate::delivery::Route;
use crate::delivery::book::Book;
use crate::mapping::MASK;
use crate::store::{Commit, NoteChange, StoreError};
use crate::units::Millis;

const KEEP: Millis = 400 * 24 * 3_600_000;
const PAGE: usize = 1000;
const START: &str = "audit/";
const END: &str = "audit0";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The name of the token that was used.
    pub who: String,
    pub action: Action,
    /// A long list of keys is cut short; each item's timeline has the action too.
    pub filter: Filter,
    /// The paths that were mended. Their values may be secret, and stay with the items.
    pub set: Vec<String>,
    pub note: Option<String>,
    /// For an export, the items in it. Null if the action did not reach its end.
    pub changed: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditPage {
    /// Newest first.
    pub records: Vec<AuditRecord>,
    /// The cursor for the next page; null on the last.
    pub next: Option<String>,
}

impl AuditPage {
    pub const LIMIT_MAX: usize = 1000;
}

impl AuditRecord {
    pub const KEYS_MAX: usize = 100;
}

/// Later times sort first.
fn key(at: Millis) -> String {
    format!("{START}{:016x}", !at)
}

impl Route {
    /// For an action that is about to begin.
    pub(super) fn audit_record(&self, request: &ActionRequest, who: &str) -> AuditRecord {
        AuditRecord {
            at: timestamp(self.now()),
            who: who.to_owned(),
            action: request.action,
            filter: self.for_audit(&request.filter),
            set: request.set.keys().cloned().collect(),
            note: request.note.clone(),
            changed: None,
        }
    }

    /// Writing again under the same `id` replaces the record.
    pub(super) async fn write_audit(
        &self,
        id: u32,
        record: &AuditRecord,
    ) -> Result<(), StoreError> {
        let key = format!("{}-{id:08x}", key(record.at.as_millisecond().unsigned_abs()));
        let value = serde_json::to_vec(record).map_err(|e| StoreError::Unusable(e.to_string()))?;
        self.book.storage.commit(self.name(), NoteChange::set(key, Some(value.into())).into()).await
    }

    pub async fn audit(
        &self,
        from: Option<&str>,
        limit: usize,
    ) -> Result<AuditPage, OperationError> {
        check_limit(limit, AuditPage::LIMIT_MAX)?;
        let first = format!("{START}{}", from.unwrap_or_default());
        let notes = self.book.storage.notes(self.name(), &first, END, limit + 1).await?;
        let next = notes.get(limit).and_then(|(key, _)| key.strip_prefix(START)).map(str::to_owned);
        let records = notes.iter().take(limit).map(|(_, note)| serde_json::from_slice(note));
        let damaged = |error| StoreError::Unusable(format!("an audit record is damaged: {error}"));
        let mut records: Vec<AuditRecord> = records.collect::<Result<_, _>>().map_err(damaged)?;
        // Again, since the route may have got its `mask` after they were written.
        records.iter_mut().for_each(|record| record.filter = self.for_audit(&record.filter));
        Ok(AuditPage { records, next })
    }

    fn for_audit(&self, filter: &Filter) -> Filter {
        let (mut filter, masks_keys) = (filter.clone(), self.masks_keys());
        filter.keys.iter_mut().for_each(|keys| keys.truncate(AuditRecord::KEYS_MAX));
        let keys = filter.key.iter_mut().chain(filter.keys.iter_mut().flatten());
        keys.filter(|_| masks_keys).for_each(|key| *key = MASK.into());
        filter
    }
}

pub async fn expire_audit(book: &Book) -> Result<(), StoreError> {
    let first = key(book.storage.now().saturating_sub(KEEP));
    let old = book.storage.notes(&book.name, &first, END, PAGE).await?;
    let notes: Vec<_> = old.into_iter().map(|(key, _)| NoteChange::set(key, None)).collect();
    if notes.is_empty() {
        return Ok(());
    }
    book.storage.commit(&book.name, Commit { notes, ..Commit::default() }).await
}
