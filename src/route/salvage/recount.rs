//! Finds a damaged batch's share of the route's totals: what is left after all other open batches,
//! or after the rest of the history.

use crate::ledger::{BatchNumber, Counter, Counters, Index};
use crate::store::{RouteLedger, StoreError};

/// A larger backlog or history is not recounted.
const BATCHES_MAX: usize = 20_000;
const TRIES_MAX: usize = 3;
const PAGE: usize = 1024;
const NOT_CLOSED: [Index; 4] = [Index::Sending, Index::Blocked, Index::Error, Index::Callback];
/// No batch in the history adds to these.
const OF_OPEN_BATCHES: [Counter; 9] = [
    Counter::Sending,
    Counter::Blocked,
    Counter::Error,
    Counter::Unreadable,
    Counter::Damaged,
    Counter::Alerted,
    Counter::BacklogBytes,
    Counter::KeyWatches,
    Counter::ContentWatches,
];

/// `estimate` is what the journal says. It stands if the route does not keep still for the count,
/// or if another batch cannot be read.
pub(super) async fn share_of(
    ledger: &RouteLedger,
    number: BatchNumber,
    is_open: bool,
    estimate: Counters,
) -> Result<Counters, StoreError> {
    for _ in 0..TRIES_MAX {
        if let Some(share) = recount(ledger, number, is_open, estimate).await? {
            return Ok(share);
        }
    }
    Ok(estimate)
}

/// None if another try may do better.
async fn recount(
    ledger: &RouteLedger,
    number: BatchNumber,
    is_open: bool,
    estimate: Counters,
) -> Result<Option<Counters>, StoreError> {
    let (indexes, counted): (&[Index], &[Counter]) = match is_open {
        true => (&NOT_CLOSED, &OF_OPEN_BATCHES),
        false => (&[Index::History], &[Counter::HistoryBytes]),
    };
    let totals = ledger.counters().await?;
    let mut others = Vec::new();
    loop {
        let first = others.last().map_or(0, |last| last + 1);
        let page = ledger.batches_in(indexes, first, PAGE).await?;
        if page.is_empty() {
            break;
        }
        others.extend(page);
        if others.len() >= BATCHES_MAX {
            return Ok(Some(estimate));
        }
    }
    others.retain(|other| *other != number);
    let mut left = totals;
    let mut unread = &others[..];
    while !unread.is_empty() {
        let mut page = &unread[..unread.len().min(PAGE)];
        let page_len = page.len();
        let batches = ledger.load_some(&mut page).await?;
        let asked = page_len - page.len();
        unread = &unread[asked..];
        if batches.len() < asked {
            return Ok(None);
        }
        for loaded in batches {
            left = left - loaded.batch.footprint(&loaded.hashes).counters;
        }
    }
    // A lease comes and goes without a trace in the totals.
    let leased = ledger.scan(Index::Sending, Default::default(), 2).await?;
    let has_no_other_lease = leased.iter().all(|entry| entry.batch == number)
        && (left[Counter::Sending] == 0 || !leased.is_empty());
    let is_still = (has_no_other_lease || !is_open) && ledger.counters().await? == totals;
    if !is_still || counted.iter().any(|counter| left[*counter] < 0) {
        return Ok(None);
    }
    let mut share = estimate;
    counted.iter().for_each(|counter| share[*counter] = left[*counter]);
    share[Counter::Success] += estimate.open() - share.open();
    Ok(Some(share))
}
