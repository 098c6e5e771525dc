//! How far back a route's history reaches, in words.

use crate::cli::terminal::local;
use crate::operations::RouteStatus;

/// For a search that found nothing, so that an item that is too old does not read as a mistyped one.
pub fn how_far_back(route: &RouteStatus) -> String {
    match route.receipts_since {
        Some(since) => format!("The history of {} reaches back to {}.", route.name, local(since)),
        None => format!("The history of {} is empty.", route.name),
    }
}
