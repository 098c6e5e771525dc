//! What an operator can ask for, and what comes back.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cursor, Filter, OperationError};
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::mapping::MASK;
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
        Export = "export",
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
    /// Stop after this many items, and return a cursor. Left out: go to the end. Not with `rejudge`.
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
    /// How many of those are receipts, whose calls have left the history. They are counted for
    /// `replay` and for a filter with keys, unless a cursor is given.
    #[serde(default)]
    pub receipts: u64,
    /// With `rejudge`: the first 100 changes.
    pub differences: Vec<Difference>,
    /// With `rejudge`: batches whose items and keys a changed `request` finds anew.
    pub reread: u64,
    /// The first 100 of the filter's keys that selected no item. Empty if a cursor is in play.
    pub unmatched_keys: Vec<String>,
    /// Where to go on, if `limit` was reached.
    pub next: Option<Cursor>,
}

impl ActionReport {
    pub const LISTED_MAX: usize = 100;
}

/// How far an action has come.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub action: Action,
    pub who: String,
    pub changed: u64,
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

    pub(super) fn check(&self) -> Result<(), OperationError> {
        let is_drastic = matches!(self.action, Action::Resolve | Action::Discard | Action::Replay)
            || !self.set.is_empty();
        let problem = if is_drastic && !self.filter.narrows() {
            "this action needs a selection, such as a key or a status"
        } else if matches!(self.action, Action::Pause | Action::Resume) && self.filter.narrows() {
            "`pause` and `resume` are for a whole route: leave the filter out"
        } else if self.action == Action::Rejudge && (self.limit.is_some() || self.cursor.is_some())
        {
            "`rejudge` goes to the end: narrow the filter in place of a limit"
        } else if self.set.values().any(|value| value == MASK) {
            "`***` stands for a masked value: give the new value, or leave the field out"
        } else if !self.set.is_empty() && self.action != Action::Retry {
            "`set` goes with `retry` only"
        } else if self.note.as_ref().is_some_and(|note| note.len() > NOTE_BYTES_MAX) {
            "the note is longer than 1,000 bytes"
        } else if self.action == Action::Export && !self.dry_run {
            "`export` is only a dry run here: get the file from the route's `export`"
        } else if self.limit == Some(0) {
            "limit must be 1 or more"
        } else {
            return Ok(());
        };
        Err(OperationError::Invalid(problem.into()))
    }
}
