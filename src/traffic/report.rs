//! The table as people see it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::{Counts, Table};
use super::{Handling, Routing, Signature};

/// A route that has matched no call for this long may have stopped matching.
const QUIET_TIME: Duration = Duration::from_secs(300);

/// What one replica has seen since it started.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TrafficReport {
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The most called first.
    pub methods: Vec<MethodTraffic>,
    /// Calls of methods that were dropped from the list, since it was full.
    pub unlisted_calls: u64,
    pub hints: Vec<Hint>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MethodTraffic {
    /// Null, as is `method`, for calls whose names could not be read.
    pub service: Option<String>,
    /// For `$invoke`, the real method.
    pub method: Option<String>,
    pub version: Option<String>,
    /// The route that now takes these calls.
    pub route: Option<String>,
    pub treatment: Treatment,
    /// Those that have ended.
    pub calls: u64,
    /// B's exceptions and framework errors, the proxy's own errors, and calls that A cancelled.
    pub errors: u64,
    /// Null, as is `p99_ms`, until a call has ended.
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    #[schemars(with = "String")]
    pub last_call_at: Timestamp,
}

/// What now becomes of a method's calls.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Treatment {
    Tracked,
    Relayed,
    Refused,
}

/// A tracked route matches no call, while a method much like it passes untracked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    pub route: String,
    /// Set if only this name of the route's lists matches no call.
    #[serde(default)]
    pub idle_name: Option<String>,
    pub service: String,
    pub method: String,
    /// What would make the route take the method.
    pub changes: Vec<Change>,
    /// Whether the route took the method until a reload.
    pub was_tracked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// `service`, `method`, `version`, `group` or `types`.
    pub setting: String,
    pub from: String,
    /// Null if the setting is to be removed.
    pub to: Option<String>,
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { route, idle_name, service, method, changes, .. } = self;
        let route = idle_name.as_ref().map_or(route.clone(), |name| format!("{route} ({name})"));
        let changes = changes.iter().format(", and ");
        write!(f, "{route} matches no call, while {service}.{method} is not tracked: {changes}")
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { setting, from, to } = self;
        match to {
            Some(to) => write!(f, "change `{setting}` from {from} to {to}"),
            None => write!(f, "remove `{setting}: {from}`"),
        }
    }
}

/// The calls of one method that were routed alike.
pub struct Seen {
    /// None if their names could not be read.
    pub signature: Option<Arc<Signature>>,
    /// Under the routes in force.
    pub handling: Handling,
    /// When the calls came.
    pub handled: Option<Handling>,
    counts: Counts,
    last_call: Instant,
}

impl Seen {
    #[cfg(test)]
    pub fn at(signature: Signature, handling: Handling, last_call: Instant) -> Self {
        let signature = Some(Arc::new(signature));
        Self { signature, handling, handled: None, counts: Counts::default(), last_call }
    }

    /// Whether this method's last call came shortly before that of `other`, or later.
    pub fn is_recent_beside(&self, other: &Self) -> bool {
        other.last_call.saturating_duration_since(self.last_call) < QUIET_TIME
    }

    pub fn calls(&self) -> u64 {
        self.counts.calls
    }

    /// B's framework has turned every call away, as it does for a method that B lacks.
    pub fn is_unknown_to_b(&self) -> bool {
        self.counts.calls > 0 && self.counts.provider_errors == self.counts.calls
    }
}

pub struct Snapshot {
    since: Timestamp,
    seen: Vec<Seen>,
    evicted_calls: u64,
    routing: Option<Arc<dyn Routing>>,
}

impl Snapshot {
    pub(super) fn of(table: Table, since: Timestamp) -> Self {
        let Table { entries, evicted_calls, routing, .. } = table;
        let seen = entries.into_values().map(|entry| {
            let handling = match (&entry.handling, routing.as_ref().zip(entry.signature.as_ref())) {
                (Some(handled), _) if entry.is_handled_so => handled.clone(),
                (_, Some((routing, signature))) => routing.handling_of(signature),
                (handled, None) => handled.clone().unwrap_or(Handling::Unrouted),
            };
            Seen {
                signature: entry.signature,
                handling,
                handled: entry.handling,
                counts: entry.counts,
                last_call: entry.last_call,
            }
        });
        Self { since, seen: seen.collect(), evicted_calls, routing }
    }

    /// Whether the replica has run for so long that a route which works has probably had a call.
    pub fn is_settled(&self, now: Timestamp) -> bool {
        now.duration_since(self.since).unsigned_abs() >= QUIET_TIME
    }

    /// By what this replica has seen alone. A route's ledger may show that it has matched calls.
    pub fn hints(&self) -> Vec<Hint> {
        self.routing.as_ref().map(|routing| routing.hints(&self.seen)).unwrap_or_default()
    }

    pub fn report(&self, hints: Vec<Hint>) -> TrafficReport {
        let mut rows = BTreeMap::new();
        for seen in &self.seen {
            let names = seen.signature.as_ref().map(|it| (&it.service, &it.method, &it.version));
            let treatment = match seen.handling {
                Handling::Tracked(_) => Treatment::Tracked,
                Handling::Relayed(_) => Treatment::Relayed,
                Handling::Unrouted => Treatment::Refused,
            };
            let row = rows.entry((names, seen.handling.route(), treatment));
            let (counts, last_call) = row.or_insert_with(|| (Counts::default(), seen.last_call));
            counts.merge(&seen.counts);
            *last_call = seen.last_call.max(*last_call);
        }
        let now = Timestamp::now();
        let methods = rows.into_iter().map(|((names, route, treatment), (counts, last_call))| {
            MethodTraffic {
                service: names.map(|(service, ..)| service.clone()),
                method: names.map(|(_, method, _)| method.clone()),
                version: names.map(|(.., version)| version.clone()).filter(|it| !it.is_empty()),
                route: route.map(|route| route.to_string()),
                treatment,
                calls: counts.calls,
                errors: counts.errors,
                p50_ms: counts.latency.percentile(50).map(milliseconds),
                p99_ms: counts.latency.percentile(99).map(milliseconds),
                last_call_at: now.checked_sub(last_call.elapsed()).unwrap_or(now),
            }
        });
        let methods = methods.sorted_by_key(|method| Reverse(method.calls)).collect();
        TrafficReport { since: self.since, methods, unlisted_calls: self.evicted_calls, hints }
    }
}

pub(super) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
