//! Which closed batches must stay for now, because an earlier batch may still be compared with them.
//!
//! A first send has no watches, since most succeed. So if it fails, it is compared with all that
//! came after it. One that is slow enough to hold trimming up gets its watches and its comparison
//! at once, and then needs nothing older.

use std::collections::{HashMap, HashSet};

use crate::ledger::{Batch, BatchNumber, Event, Index, Phase};
use crate::route::Route;
use crate::store::{Entry, RouteLedger, StoreError, StoredOutline};
use crate::units::Millis;

const PAGE: usize = 512;
/// A younger send will mostly end before watching it would pay.
const SLOW_AFTER: Millis = 250;

/// Takes out of `closed`, which is in ledger order, the batches that must stay. Returns the batch
/// from which on all must. Slow sends are passed only if `route` is given.
pub async fn drop_needed(
    ledger: &RouteLedger,
    route: Option<&Route>,
    closed: &mut Vec<StoredOutline>,
) -> Result<BatchNumber, StoreError> {
    let Some(last) = closed.last().map(|last| last.number) else { return Ok(BatchNumber::MAX) };
    // The indexes are read in the order in which a batch passes through them, so that none slips
    // between.
    let sending = match route {
        Some(route) => first_send_in_the_way(route, last).await?,
        None => ledger.batches_in(&[Index::Sending], 0, 1).await?.pop(),
    };
    let mut needed = Needed { from: sending.unwrap_or(BatchNumber::MAX), single: HashSet::new() };
    needed.add_uncompared(ledger, last).await?;
    needed.add_hits(ledger).await?;
    // A comparison that clears a hit can leave its batch uncompared.
    needed.add_uncompared(ledger, last).await?;
    closed.retain(|it| it.number < needed.from && !needed.single.contains(&it.number));
    Ok(needed.from)
}

struct Needed {
    /// This batch and all after it.
    from: BatchNumber,
    /// A closed batch that awaits a comparison may yet turn out to have crossed newer content.
    single: HashSet<BatchNumber>,
}

impl Needed {
    /// A batch whose key keeps coming is never wholly compared, but it needs only the latest batches.
    async fn add_uncompared(
        &mut self,
        ledger: &RouteLedger,
        last: BatchNumber,
    ) -> Result<(), StoreError> {
        let mut numbers = ledger.batches_in(&[Index::Uncompared], 0, PAGE).await?;
        if let Some(last_known) = numbers.get(PAGE - 1) {
            self.from = self.from.min(*last_known);
        }
        numbers.retain(|number| *number <= last);
        self.single.extend(&numbers);
        let mut unread = &numbers[..];
        let mut first_unseen = HashMap::new();
        while !unread.is_empty() {
            let outlines = ledger.outlines_some(&mut unread).await?;
            first_unseen
                .extend(outlines.iter().map(|it| (it.number, it.outline.first_unseen(it.number))));
        }
        // One that cannot be read may need all after it.
        let firsts =
            numbers.iter().filter_map(|it| first_unseen.get(it).copied().unwrap_or(Some(*it)));
        self.from = firsts.fold(self.from, Ord::min);
        Ok(())
    }

    async fn add_hits(&mut self, ledger: &RouteLedger) -> Result<(), StoreError> {
        let hits = ledger.scan(Index::Hit, Entry::default(), PAGE).await?;
        // A hit that was not read is by a batch after the one that it is on.
        let unread_after = hits.get(PAGE - 1).map(|last| last.rank);
        self.from = hits.iter().map(|hit| hit.batch).chain(unread_after).fold(self.from, Ord::min);
        self.single.extend(hits.iter().map(|hit| hit.rank));
        Ok(())
    }
}

/// The oldest first send before `last` that has no watches. The slow ones among those get theirs,
/// and are then in the way only until they are compared.
async fn first_send_in_the_way(
    route: &Route,
    last: BatchNumber,
) -> Result<Option<BatchNumber>, StoreError> {
    let ledger = &route.ledger;
    let mut in_the_way = None;
    let mut from = Some(0);
    while let Some(first) = from {
        let mut numbers = ledger.batches_in(&[Index::Sending], first, PAGE).await?;
        numbers.retain(|number| *number < last);
        from = numbers.get(PAGE - 1).map(|newest| newest + 1);
        let mut slow = Vec::new();
        let mut unread = &numbers[..];
        while !unread.is_empty() {
            for StoredOutline { number, outline, .. } in ledger.outlines_some(&mut unread).await? {
                let Phase::FirstSend { lease } = outline.phase() else { continue };
                if outline.lacks_watches(route.rules()) {
                    in_the_way = in_the_way.or(Some(number));
                    slow.extend(
                        (lease.since.abs_diff(route.now()) >= SLOW_AFTER).then_some(number),
                    );
                }
            }
        }
        let watch = |batch: &mut Batch| {
            if matches!(batch.phase(), Phase::FirstSend { .. }) {
                route.apply(batch, Event::FirstSendIsSlow);
            }
            None
        };
        ledger.update_each(&slow, watch).await?;
    }
    Ok(in_the_way)
}
