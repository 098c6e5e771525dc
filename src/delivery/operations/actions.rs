//! What an operator can ask for, and what comes back.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acting::Acting;
use super::{AuditRecord, Cursor, Filter, OperationError, timestamp};
use crate::delivery::Route;
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::units::word;

const NOTE_BYTES_MAX: usize = 1000;

word! {
    pub enum Action {
        Retry = "retry",
        Resolve = "resolve",
        Discard = "discard",
        Replay = "replay",
        Rejudge = "rejudge",
        Pause = "pause",
        Resume = "resume",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActionRequest {
    pub action: Action,
    #[serde(default)]
    pub filter: Filter,
    /// Count what would change, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Why, for the audit record.
    #[serde(default)]
    pub note: Option<String>,
    /// With `retry`: fields to mend, from a path such as `item.amount` to its new value.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// Stop after this many items, and return a cursor. Left out, or with `rejudge`: go to the end.
    #[serde(default)]
    pub limit: Option<usize>,
    #[serde(default)]
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ActionReport {
    /// Items that the action applies to.
    pub matched: u64,
    /// Items that it changed: 0 in a dry run.
    pub changed: u64,
    /// Items that the filter took but the action does not apply to.
    pub skipped: u64,
    /// With `rejudge`: the first 100 changes.
    pub differences: Vec<Difference>,
    /// Where to go on, if `limit` was reached.
    pub next: Option<Cursor>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub batch: BatchNumber,
    pub position: Position,
    pub key: Option<String>,
    pub from: Status,
    pub from_cause: Option<Cause>,
    pub to: Status,
    pub to_cause: Option<Cause>,
    pub reason: Option<String>,
}

impl ActionRequest {
    pub fn new(action: Action, filter: Filter) -> Self {
        let set = BTreeMap::new();
        Self { action, filter, dry_run: false, note: None, set, limit: None, cursor: None }
    }

    fn check(&self) -> Result<(), OperationError> {
        let is_drastic = matches!(self.action, Action::Resolve | Action::Discard | Action::Replay)
            || !self.set.is_empty();
        let problem = if is_drastic && self.filter == Filter::default() {
            "this action needs a filter, such as a key or a status"
        } else if !self.set.is_empty() && self.action != Action::Retry {
            "`set` goes with `retry` only"
        } else if self.note.as_ref().is_some_and(|note| note.len() > NOTE_BYTES_MAX) {
            "the note is longer than 1,000 bytes"
        } else if self.limit == Some(0) {
            "limit must be 1 or more"
        } else {
            return Ok(());
        };
        Err(OperationError::Invalid(problem.into()))
    }
}

impl Route {
    pub async fn act(
        &self,
        request: &ActionRequest,
        who: &str,
    ) -> Result<ActionReport, OperationError> {
        request.check()?;
        let acting = Acting { route: self, request, who };
        if request.dry_run {
            return acting.run().await;
        }
        // One at a time, so that a double click finds the first one done. A pause never waits.
        let _alone =
            if request.action == Action::Pause { None } else { Some(self.acting.lock().await) };
        let mut filter = request.filter.clone();
        filter.keys.iter_mut().for_each(|keys| keys.truncate(AuditRecord::KEYS_MAX));
        let mut record = AuditRecord {
            at: timestamp(self.now()),
            who: who.to_owned(),
            action: request.action,
            filter,
            set: request.set.keys().cloned().collect(),
            note: request.note.clone(),
            changed: None,
        };
        let id = fastrand::u32(..);
        self.write_audit(id, &record).await?;
        let report = acting.run().await?;
        record.changed = Some(report.changed);
        self.write_audit(id, &record).await?;
        tracing::info!(route = self.name(), who, changed = report.changed, "{}", request.action);
        Ok(report)
    }
}
