//! Removes one route's closed batches and receipts, by age and by size.

use std::sync::Arc;

use bytes::Bytes;

use super::holding_up;
use crate::ledger::{BatchNumber, Counter, Footprint, Index, Item};
use crate::route::{Route, search_texts};
use crate::store::receipts::{ChunkWriter, Closing};
use crate::store::{Change, Part, RouteLedger, StoreError, StoredOutline, Writes, stamp_of};
use crate::units::Millis;

/// One commit removes at most so many batches, or those with so many items.
const BATCHES_A_COMMIT: usize = 1024;
const ITEMS_A_COMMIT: usize = 1 << 19;
/// After so many receipts, live calls get their turn.
const ITEMS_A_TURN: usize = 8192;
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

/// Closed batches, in ledger order.
struct Page {
    batches: Vec<StoredOutline>,
    /// Where the next page begins; none after the last.
    next: Option<BatchNumber>,
}

impl Page {
    /// Keeps the first batches that free `bytes`, as far as one commit can take them.
    fn cut_to(&mut self, bytes: u64) {
        let mut freed = 0;
        let mut items = 0;
        for (nth, stored) in self.batches.iter().enumerate() {
            if freed >= bytes || items >= ITEMS_A_COMMIT {
                self.next = Some(stored.number);
                return self.batches.truncate(nth);
            }
            freed += stored.outline.charge();
            items += stored.outline.item_count();
        }
    }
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
            let Page { mut batches, next } = self.page(first).await?;
            let is_young = |it: &StoredOutline| it.outline.origin().received_at > closed_by;
            from = next.filter(|_| !batches.last().is_some_and(is_young));
            batches.retain(|it| it.outline.phase().closed_at().is_some_and(|at| at <= closed_by));
            let needed_from = holding_up::drop_needed(&self.ledger, None, &mut batches).await?;
            from = from.filter(|from| *from < needed_from);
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
            let mut page = self.page(first).await?;
            page.cut_to(calls_excess(usage));
            let Page { mut batches, next } = page;
            let route = self.route.as_deref();
            let needed_from = holding_up::drop_needed(&self.ledger, route, &mut batches).await?;
            from = next.filter(|next| *next < needed_from);
            let freed = batches.iter().map(|stored| stored.outline.charge()).sum();
            usage.calls = usage.calls.saturating_sub(freed);
            usage.receipts += self.replace_with_receipts(&batches).await?;
        }
        // Calls that must stay for a moment are no reason to give up days of receipts.
        let receipts_max = target - usage.calls.min(calls_floor);
        self.ledger.receipts().remove_oldest(usage.receipts.saturating_sub(receipts_max)).await
    }

    /// Returns the bytes that the receipts grew by.
    async fn replace_with_receipts(
        &self,
        mut batches: &[StoredOutline],
    ) -> Result<u64, StoreError> {
        let numbers: Vec<_> = batches.iter().map(|stored| stored.number).collect();
        let mut unread = &numbers[..];
        let mut added = 0;
        let mut items_this_turn = 0;
        while !unread.is_empty() {
            let read = self.ledger.read_some(Part::Keys, &mut unread).await?;
            let (taken, rest) = batches.split_at(read.len());
            batches = rest;
            let mut chunks = ChunkWriter::default();
            for ((number, texts), StoredOutline { outline, .. }) in read.into_iter().zip(taken) {
                let texts = match (texts, &self.route) {
                    (Ok(Some(texts)), _) => texts,
                    (_, Some(route)) if route.settings.mapping.has_search_texts() => {
                        Box::pin(search_texts::from_call(route, number, outline.origin())).await?
                    }
                    _ => Bytes::new(),
                };
                let runs = outline.runs().map(|(len, item)| (len, closing_of(item)));
                chunks.push(number, outline.origin().received_at, runs, &texts);
                items_this_turn += outline.item_count();
                if items_this_turn >= ITEMS_A_TURN {
                    items_this_turn = 0;
                    tokio::task::yield_now().await;
                }
            }
            added +=
                self.ledger.receipts().add(chunks, taken.iter().map(removal).collect()).await?;
        }
        Ok(added)
    }

    async fn page(&self, first: BatchNumber) -> Result<Page, StoreError> {
        let numbers = self.ledger.batches_in(&[Index::History], first, BATCHES_A_COMMIT).await?;
        let mut unread = &numbers[..];
        let mut batches = self.ledger.outlines_some(&mut unread).await?;
        batches.retain(|stored| stored.outline.phase().closed_at().is_some());
        let after = numbers.get(BATCHES_A_COMMIT - 1).map(|last| last + 1);
        Ok(Page { batches, next: unread.first().copied().or(after) })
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
