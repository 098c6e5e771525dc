//! The traffic of this replica, and its hints in each route's status.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;

use super::query::Params;
use super::{Admin, ApiError};
use crate::operations::RouteStatus;
use crate::traffic::{Hint, Snapshot, TrafficReport};

/// Answers while the store is away, too.
pub async fn report(
    State(admin): State<Arc<Admin>>,
    params: Params,
) -> Result<Json<TrafficReport>, ApiError> {
    params.end()?;
    let operations = admin.operations()?;
    let snapshot = admin.traffic.snapshot();
    let mut hints = Vec::new();
    for hint in snapshot.hints() {
        let status = match operations.route(&hint.route) {
            Some(route) if operations.store_failure().is_none() => {
                operations.status(route).await.ok()
            }
            _ => None,
        };
        if status.is_some_and(|status| applies(&hint, &status, &snapshot)) {
            hints.push(hint);
        }
    }
    Ok(Json(snapshot.report(hints)))
}

pub fn add_hints(admin: &Admin, statuses: &mut [RouteStatus]) {
    let snapshot = admin.traffic.snapshot();
    let hints = snapshot.hints();
    for status in statuses {
        status.hint = hints.iter().find(|hint| applies(hint, status, &snapshot)).cloned();
    }
}

/// A route with items may have matched calls just before this replica started. So for a while, only a
/// reload can be seen to have broken it.
fn applies(hint: &Hint, route: &RouteStatus, snapshot: &Snapshot) -> bool {
    let takes_calls = route.queue.is_none();
    hint.route == route.name
        && takes_calls
        && (route.totals.received == 0 || hint.was_tracked || snapshot.is_settled(Timestamp::now()))
}
