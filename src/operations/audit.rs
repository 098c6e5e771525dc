//! Who did what to a route, when and why.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::check_limit;
use super::time::timestamp;
use super::{Action, ActionRequest, Filter, OperationError};
use crate::background::{Background, Chore};
use crate::mapping::MASK;
use crate::route::Route;
use crate::route::RouteSettings;
use crate::route::masked;
use crate::store::RouteLedger;
use crate::store::{Commit, NoteChange, StoreError};
use crate::units::Millis;

const KEEP: Millis = 400 * 24 * 3_600_000;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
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

/// For an action that is about to begin.
pub(super) fn audit_record(route: &Route, request: &ActionRequest, who: &str) -> AuditRecord {
    AuditRecord {
        at: timestamp(route.now()),
        who: who.to_owned(),
        action: request.action,
        filter: for_audit(route, &request.filter),
        set: request.set.keys().cloned().collect(),
        note: request.note.clone(),
        changed: None,
    }
}

/// Writing again under the same `id` replaces the record.
pub(super) async fn write_audit(
    route: &Route,
    id: u32,
    record: &AuditRecord,
) -> Result<(), StoreError> {
    route.ledger.storage.commit(route.name(), audit_note(id, record)?.into()).await
}

pub(super) fn audit_note(id: u32, record: &AuditRecord) -> Result<NoteChange, StoreError> {
    let key = format!("{}-{id:08x}", key(record.at.as_millisecond().unsigned_abs()));
    let value = serde_json::to_vec(record).map_err(|e| StoreError::Unusable(e.to_string()))?;
    Ok(NoteChange::set(key, Some(value.into())))
}

pub async fn audit(
    route: &Route,
    from: Option<&str>,
    limit: usize,
) -> Result<AuditPage, OperationError> {
    check_limit(limit, AuditPage::LIMIT_MAX)?;
    let first = format!("{START}{}", from.unwrap_or_default());
    let notes = route.ledger.storage.notes(route.name(), &first, END, limit + 1).await?;
    let next = notes.get(limit).and_then(|(key, _)| key.strip_prefix(START)).map(str::to_owned);
    let records = notes.iter().take(limit).map(|(_, note)| serde_json::from_slice(note));
    let damaged = |error| StoreError::Unusable(format!("an audit record is damaged: {error}"));
    let mut records: Vec<AuditRecord> = records.collect::<Result<_, _>>().map_err(damaged)?;
    // The filters are masked again, since the route may have got its `mask` after they were
    // written.
    records.iter_mut().for_each(|record| record.filter = for_audit(route, &record.filter));
    Ok(AuditPage { records, next })
}

fn for_audit(route: &Route, filter: &Filter) -> Filter {
    let mut filter = filter.clone();
    let masks_keys = masked::masks_keys(route);
    if let Some(keys) = &mut filter.keys {
        keys.truncate(AuditRecord::KEYS_MAX);
    }
    if masks_keys {
        for key in filter.key.iter_mut().chain(filter.keys.iter_mut().flatten()) {
            *key = MASK.into();
        }
    }
    // What was sought may be a masked value, which must be given whole.
    let RouteSettings { mapping, masks, .. } = &route.settings;
    let masks_values = mapping.find_by().any(|(path, _)| mapping.is_masked(path, masks));
    if masks_keys || masks_values || !masks.is_empty() {
        filter.search = filter.search.map(|_| MASK.into());
    }
    filter
}

/// Removes the records that are too old, also of routes that have left the settings.
pub(super) struct AuditExpiry;

impl Chore for AuditExpiry {
    async fn step(&mut self, background: &Background) -> Result<Duration, StoreError> {
        for name in background.storage.routes().await? {
            expire(&RouteLedger::new(&name, background.storage.clone())).await?;
        }
        Ok(EXPIRY_INTERVAL)
    }
}

async fn expire(ledger: &RouteLedger) -> Result<(), StoreError> {
    let first = key(ledger.storage.now().saturating_sub(KEEP));
    let old = ledger.storage.notes(&ledger.name, &first, END, PAGE).await?;
    let notes: Vec<_> = old.into_iter().map(|(key, _)| NoteChange::set(key, None)).collect();
    if notes.is_empty() {
        return Ok(());
    }
    ledger.storage.commit(&ledger.name, Commit { notes, ..Commit::default() }).await
}
