//! Fills a new store from what a damaged one still has.
//!
//! | Lost | What keeps an old item from being resent |
//! |---|---|
//! | a call, hashes or a state | the open items of that batch are ERROR, as after any [salvage](crate::route::salvage) |
//! | the index, and with it the hits | open items are compared with all later ones again, and their routes paused |
//! | writes that the index lacked | the same, and a gap among the batches fails each of those comparisons |

mod batches;
mod notes;
mod report;

use std::sync::Arc;

use self::batches::BatchCopy;
pub use self::report::{Harm, LostReceipts, RepairReport, RouteReport, Standing};
use super::SafetyPause;
use crate::ledger::{Counter, Counters};
use crate::route::Route;
use crate::store::embedded::Remains;
use crate::store::{Commit, NO_ROUTE, RouteLedger, Storage, StoreError};

const CLOSED: [Counter; 3] = [Counter::Success, Counter::Superseded, Counter::Discarded];

/// `storage` is empty, and `routes` are the configured ones on it.
pub async fn repair(
    remains: &Remains<'_>,
    storage: &Arc<Storage>,
    routes: &[Route],
) -> Result<RepairReport, StoreError> {
    let findings = &remains.findings;
    let is_in_doubt = findings.has_lost_writes || !findings.has_index;
    let mut reports = Vec::new();
    for found in remains.routes(routes.iter().map(Route::name)) {
        let ledger = RouteLedger::new(&found.name, storage.clone());
        let mut report = RouteReport { name: found.name.clone(), ..RouteReport::default() };
        let trimmed = notes::copy(&found, &ledger, &mut report).await?;
        if found.name == NO_ROUTE {
            continue;
        }
        let route = routes.iter().find(|route| route.name() == found.name);
        let copy = BatchCopy { found: &found, ledger: &ledger, route, trimmed, is_in_doubt };
        let last_batch = copy.run(&mut report).await?;

        let kept = ledger.counters().await?;
        let (counted, _) = found.totals();
        let mut totals = with_trimmed(kept, counted);
        totals[Counter::LastBatch] = last_batch.cast_signed();
        report.open_items = totals.open();
        report.lost_items = (counted[Counter::Received] - totals[Counter::Received]).max(0);
        storage.commit(&found.name, Commit { deltas: totals - kept, ..Commit::default() }).await?;
        reports.push(report);
    }
    reports.sort_by(|a, b| a.name.cmp(&b.name));
    let pause = SafetyPause {
        who: "backorder repair",
        why: "This ledger has lost writes. B may have settled its open items, or got newer ones.",
        lacks_later_calls: findings.has_lost_writes,
    };
    let paused = if is_in_doubt { pause.apply(&***storage).await? } else { Vec::new() };
    Ok(RepairReport { routes: reports, paused })
}

/// The totals go on counting the closed items that have left the history.
fn with_trimmed(kept: Counters, counted: Counters) -> Counters {
    let mut totals = kept;
    // An item that was closed, and is open again, is counted once.
    let mut room = (counted[Counter::Received] - kept[Counter::Received]).max(0);
    for status in CLOSED.into_iter().rev() {
        let trimmed = (counted[status] - kept[status]).clamp(0, room);
        totals[status] += trimmed;
        totals[Counter::Received] += trimmed;
        room -= trimmed;
    }
    totals
}
