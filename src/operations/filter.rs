//! Which items an operator means.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::timestamp;
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Index, Item, Outline, Status};
use crate::store::receipts::{Extent, Summary};
use crate::units::Millis;

/// An item must meet every part that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// With a key, the history is searched too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Any of these keys, or `key`. An empty list selects nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    /// Part of a key or of a `find_by` value, in any letter case. A masked one must be given whole.
    /// The history is searched too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// The method that A called, alone or with its service: `save`, `UserService.save`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Text that the reason holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The reason must be `reason` and no more; with no `reason`, the item must have none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exact_reason: bool,
    /// Received at or after this time (RFC 3339).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// Received before this time (RFC 3339).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// Closed at or after this time (RFC 3339). The history is searched too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub closed_since: Option<Timestamp>,
    /// Closed before this time (RFC 3339). The history is searched too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub closed_until: Option<Timestamp>,
    /// With at least so many attempts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_attempts: Option<u32>,
    /// One batch, open or in the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// Also select items that have left the listing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
}

impl Filter {
    pub(super) fn names_keys(&self) -> bool {
        self.key.is_some() || self.keys.is_some()
    }

    /// False if it takes every item, as an empty `reason` or a `min_attempts` of 0 does.
    pub(super) fn narrows(&self) -> bool {
        let reason = self.reason.clone().filter(|reason| reason.is_empty());
        let search = self.search.clone().filter(|_| self.search_text().is_none());
        let min_attempts = self.min_attempts.filter(|attempts| *attempts == 0);
        *self != Self { reason, search, min_attempts, history: self.history, ..Self::default() }
    }

    /// A pasted text often has blanks around it.
    pub(super) fn search_text(&self) -> Option<&str> {
        self.search.as_deref().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(super) fn all_keys(&self) -> impl Iterator<Item = &String> {
        self.key.iter().chain(self.keys.iter().flatten())
    }

    pub(super) fn names_one_item(&self) -> bool {
        self.batch.is_some() && self.position.is_some()
    }

    fn reaches_history(&self) -> bool {
        self.history
            || self.names_keys()
            || self.search_text().is_some()
            || self.names_closing_time()
            || self.batch.is_some()
    }

    fn names_closing_time(&self) -> bool {
        self.closed_since.is_some() || self.closed_until.is_some()
    }

    /// A receipt is of a closed item, and has no reason.
    pub fn reaches_receipts(&self) -> bool {
        self.reaches_history()
            && self.status.is_none_or(|status| !status.is_open())
            && self.cause.is_none()
            && self.takes_reason("")
    }

    /// False only if it takes no receipt of a chunk.
    pub(super) fn may_take_from(&self, chunk: &Summary) -> bool {
        let batches = chunk.batches.min..=chunk.batches.max;
        self.batch.is_none_or(|batch| batches.contains(&batch))
            && overlaps(chunk.received, self.since, self.until)
            && overlaps(chunk.closed, self.closed_since, self.closed_until)
    }

    /// In the order in which a batch passes through them, so that a scan misses none on its way.
    pub(super) fn indexes(&self) -> &'static [Index] {
        use Index::{Blocked, Callback, Error, History, Sending};
        match self.status {
            _ if self.cause.is_some() => &[Error],
            Some(Status::Error) => &[Error],
            Some(Status::Blocked) => &[Blocked],
            Some(Status::Sending) => &[Sending, Blocked],
            _ if self.reaches_history() => &[Sending, Blocked, Error, Callback, History],
            _ => &[Sending, Blocked, Error],
        }
    }

    #[inline]
    pub(super) fn takes_batch(&self, number: BatchNumber, received_at: Millis) -> bool {
        self.batch.is_none_or(|batch| batch == number)
            && is_within(received_at, self.since, self.until)
    }

    /// `called` is a service and a method.
    pub(super) fn takes_method(&self, called: Option<(&str, &str)>) -> bool {
        let Some(wanted) = self.method.as_deref().map(str::trim) else { return true };
        called.is_some_and(|(service, method)| {
            let whole = format!("{service}.{method}");
            whole.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
    }

    #[inline]
    pub(super) fn takes_position(&self, position: Position) -> bool {
        self.position.is_none_or(|wanted| wanted == position)
    }

    /// The parts that an item and its receipt have alike.
    #[inline]
    pub(super) fn takes_outcome(
        &self,
        status: Status,
        attempts: u32,
        closed_at: Option<Millis>,
    ) -> bool {
        let is_in_time = |at| is_within(at, self.closed_since, self.closed_until);
        self.status.is_none_or(|wanted| wanted == status)
            && self.min_attempts.is_none_or(|least| attempts >= least)
            && (!self.names_closing_time() || closed_at.is_some_and(is_in_time))
    }

    pub(super) fn takes_item(&self, position: Position, item: &Item) -> bool {
        self.takes_position(position) && self.takes_state(item)
    }

    /// False if it takes no item of the batch.
    pub(super) fn may_take_from_batch(&self, number: BatchNumber, outline: &Outline) -> bool {
        self.takes_batch(number, outline.origin().received_at)
            && outline.any_item(|item| self.takes_state(item))
    }

    fn takes_state(&self, item: &Item) -> bool {
        (item.is_listed() || self.reaches_history())
            && self.takes_outcome(item.status(), item.attempts(), item.closed_at())
            && self.cause.is_none_or(|cause| item.cause() == Some(cause))
            && self.takes_reason(item.reason().unwrap_or_default())
    }

    fn takes_reason(&self, reason: &str) -> bool {
        let wanted = self.reason.as_deref().unwrap_or_default();
        if self.exact_reason { reason == wanted } else { reason.contains(wanted) }
    }
}

#[inline]
fn overlaps(times: Extent, since: Option<Timestamp>, until: Option<Timestamp>) -> bool {
    since.is_none_or(|since| timestamp(times.max) >= since)
        && until.is_none_or(|until| timestamp(times.min) < until)
}

#[inline]
fn is_within(at: Millis, since: Option<Timestamp>, until: Option<Timestamp>) -> bool {
    overlaps(Extent { min: at, max: at }, since, until)
}

/// A place in ledger order, from which a listing or an action goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cursor {
    pub batch: BatchNumber,
    pub position: Position,
}

impl Cursor {
    pub(super) fn next(self) -> Self {
        Self { position: self.position.saturating_add(1), ..self }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.batch, self.position)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('-');
        let parts = parts.and_then(|(batch, at)| batch.parse().ok().zip(at.parse().ok()));
        let (batch, position) = parts.ok_or("a cursor must be the `next` of an earlier answer")?;
        Ok(Self { batch, position })
    }
}

impl Serialize for Cursor {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

crate::units::scalar_setting!(Cursor, "string", "12-5");
