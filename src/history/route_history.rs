//! Removes one route's closed batches and receipts, by age and by size.

use std::sync::Arc;

use super::holding_up::Needed;
use crate::ledger::{BatchNumber, Counter, Footprint, Index, Item};
use crate::route::{Route, search_texts};
use crate::store::receipts::{ChunkWriter, Closing};
use crate::store::{Change, Part, RouteLedger, StoreError, StoredOutline, Writes, stamp_of};
use crate::units::Millis;

/// One commit removes at most so many batches, or those with so many items.
const BATCHES_A_COMMIT: usize = 1024;
const ITEMS_A_COMMIT: usize = 1 << 17;
/// Calls keep this part of a share, for comparisons, `dedupe` and replay.
const CALLS_PART: u64 = 8;
/// Trimming frees this part of a share at once, so that chunks of receipts are large.
const STEP_PART: u64 = 32;

pub struct RouteHistory {
    pub ledger: Arc<RouteLedger>,
    /// None if it has left the settings.
    pub route: Option<Arc<Route>>,
}

/// In bytes.
#[derive(Clone, Copy)]
pub struct Usage {
    calls: u64,
    receipts: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.calls + self.receipts
    }
}

/// Closed batches that no comparison still needs.
struct Removable {
    batches: Vec<StoredOutline>,
    /// Where the next page begins; none after the last.
    next: Option<BatchNumber>,
}

impl RouteHistory {
    pub async fn usage(&self) -> Result<Usage, StoreError> {
        let counters = self.ledger.counters().await?;
        let bytes = |counter| counters[counter].max(0) as u64;
        Ok(Usage { calls: bytes(Counter::HistoryBytes), receipts: bytes(Counter::ReceiptBytes) })
    }

    pub async fn expire(&self, closed_by: Millis) -> Result<(), StoreError> {
        let mut from = Some(0);
        while let Some(first) = from {
            let Removable { mut batches, next } = self.removable(first, None).await?;
            let is_young = |it: &StoredOutline| it.outline.origin().received_at > closed_by;
            from = next.filter(|_| !batches.last().is_some_and(is_young));
            batches.retain(|it| it.outline.phase().closed_at().is_some_and(|at| at <= closed_by));
            if !batches.is_empty() {
                let removals = batches.iter().map(removal).collect();
                self.ledger.receipts().add(ChunkWriter::default(), removals).await?;
            }
        }
        if self.usage().await?.receipts > 0 {
            self.ledger.receipts().expire(closed_by).await?;
        }
        Ok(())
    }

    pub async fn shrink(&self, mut usage: Usage, share: u64) -> Result<(), StoreError> {
        let target = share - share / STEP_PART;
        let calls_floor = share / CALLS_PART;
        let calls_excess = |usage: Usage| {
            usage.calls.saturating_sub(calls_floor.max(target.saturating_sub(usage.receipts)))
        };
        let mut from = Some(0);
        while let Some(first) = from.filter(|_| calls_excess(usage) > 0) {
            let Removable { mut batches, next } =
                self.removable(first, self.route.as_deref()).await?;
            let wanted = calls_excess(usage);
            let mut freed = 0;
            let mut items = 0;
            let fit = batches.iter().take_while(|stored| {
                let fits = freed < wanted && items < ITEMS_A_COMMIT;
                if fits {
                    freed += stored.outline.charge();
                    items += stored.outline.item_count();
                }
                fits
            });
            let fit = fit.count();
            from = batches.get(fit).map(|first_left| first_left.number).or(next);
            batches.truncate(fit);
            usage.calls = usage.calls.saturating_sub(freed);
            usage.receipts += self.replace_with_receipts(&batches).await?;
        }
        // Calls that must stay for a moment are no reason to give up days of receipts.
        let receipts_max = target - usage.calls.min(calls_floor);
        self.ledger.receipts().remove_oldest(usage.receipts.saturating_sub(receipts_max)).await
    }

    /// Returns the bytes that the receipts grew by.
    async fn replace_with_receipts(&self, batches: &[StoredOutline]) -> Result<u64, StoreError> {
        if batches.is_empty() {
            return Ok(0);
        }
        let numbers: Vec<_> = batches.iter().map(|stored| stored.number).collect();
        let mut unread = &numbers[..];
        let mut batches_left = batches.iter();
        let mut chunks = ChunkWriter::default();
        while !unread.is_empty() {
            let read = self.ledger.read_some(Part::Keys, &mut unread).await?;
            for ((number, texts), StoredOutline { outline, .. }) in
                read.into_iter().zip(batches_left.by_ref())
            {
                let texts = match (texts, &self.route) {
                    (Ok(Some(texts)), _) => texts,
                    (_, Some(route)) if outline.origin().keyed => {
                        Box::pin(search_texts::from_call(route, number, outline.origin())).await?
                    }
                    _ => Default::default(),
                };
                let runs = outline.runs().map(|(len, item)| (len, closing_of(item)));
                chunks.push(number, outline.origin().received_at, runs, &texts);
            }
        }
        self.ledger.receipts().add(chunks, batches.iter().map(removal).collect()).await
    }

    /// One page from `first` on. Slow sends are passed only if `route` is given.
    async fn removable(
        &self,
        first: BatchNumber,
        route: Option<&Route>,
    ) -> Result<Removable, StoreError> {
        let ledger = &self.ledger;
        let mut numbers = ledger.batches_in(&[Index::History], first, BATCHES_A_COMMIT).await?;
        let Some(&last) = numbers.last() else {
            return Ok(Removable { batches: Vec::new(), next: None });
        };
        let needed = Needed::read(ledger, route, last).await?;
        let has_more = numbers.len() == BATCHES_A_COMMIT && last < needed.from;
        numbers.retain(|number| !needed.includes(*number));
        let mut unread = &numbers[..];
        let mut batches = ledger.outlines_some(&mut unread).await?;
        batches.retain(|stored| stored.outline.phase().closed_at().is_some());
        Ok(Removable { batches, next: unread.first().copied().or(has_more.then_some(last + 1)) })
    }
}

fn closing_of(item: &Item) -> Closing {
    let at = item.closed_at().unwrap_or_default();
    Closing { status: item.status(), attempts: item.attempts(), at }
}

fn removal(StoredOutline { number, state, outline }: &StoredOutline) -> Change {
    let mut writes = Writes::between(&outline.entries_when_closed(), &Footprint::default());
    // The other totals go on counting what has left the history.
    writes.deltas[Counter::HistoryBytes] = -(outline.charge() as i64);
    writes.delete = Part::all(outline.journal_len()).collect();
    Change { batch: *number, expect: stamp_of(state), writes, ..Change::default() }
}
