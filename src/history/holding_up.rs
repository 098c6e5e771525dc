//! Which closed batches must stay for now, because an earlier batch may still be compared with them.
//!
//! A first send has no watches, since most succeed. So if it fails, it is compared with all that
//! came after it. One that is slow enough to hold trimming up gets its watches and its comparison
//! at once, and then needs nothing older.

use crate::ledger::{Batch, BatchNumber, Event, Index, Phase};
use crate::route::Route;
use crate::store::{Entry, RouteLedger, StoreError, StoredOutline};
use crate::units::Millis;

const PAGE: usize = 512;
/// A younger send will mostly end before watching it would pay.
const SLOW_AFTER: Millis = 250;

pub struct Needed {
    /// This batch and all after it.
    pub from: BatchNumber,
    /// Ascending. A closed batch that was hit may yet turn out to have crossed newer content.
    were_hit: Vec<BatchNumber>,
}

impl Needed {
    /// Read it after the batches that are to go, of which `last` is the last. Slow sends are passed
    /// only if `route` is given.
    pub async fn read(
        ledger: &RouteLedger,
        route: Option<&Route>,
        last: BatchNumber,
    ) -> Result<Self, StoreError> {
        // The indexes are read in the order in which a batch passes through them, so that none slips
        // between.
        let sending = match route {
            Some(route) => first_send_in_the_way(route, last).await?,
            None => ledger.batches_in(&[Index::Sending], 0, 1).await?.pop(),
        };
        let uncompared = ledger.batches_in(&[Index::Uncompared], 0, 1).await?;
        let hits = ledger.scan(Index::Hit, Entry::default(), PAGE).await?;
        // A comparison that clears a hit can leave its batch uncompared.
        let rewatched = ledger.batches_in(&[Index::Uncompared], 0, 1).await?;
        let unknown_hits = (hits.len() == PAGE).then_some(0);
        let needed = (sending.into_iter().chain(uncompared).chain(rewatched))
            .chain(hits.iter().map(|hit| hit.batch))
            .chain(unknown_hits);
        let from = needed.min().unwrap_or(BatchNumber::MAX);
        Ok(Self { from, were_hit: hits.iter().map(|hit| hit.rank).collect() })
    }

    pub fn includes(&self, number: BatchNumber) -> bool {
        number >= self.from || self.were_hit.binary_search(&number).is_ok()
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
    let mut from = 0;
    loop {
        let mut numbers = ledger.batches_in(&[Index::Sending], from, PAGE).await?;
        numbers.retain(|number| *number < last);
        let Some(newest) = numbers.last() else { return Ok(in_the_way) };
        from = newest + 1;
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
}
