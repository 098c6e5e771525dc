//! The items that a filter takes, those with calls and the receipts together, in ledger order.
//!
//! Trimming turns calls into receipts meanwhile. So the receipts are looked at after each read of
//! calls, and an item that moves is given once.

use std::collections::VecDeque;

use super::receipts::ReceiptQueue;
use super::selection::Selection;
use super::{Cursor, Filter, ItemView};
use crate::item::Position;
use crate::ledger::BatchNumber;
use crate::route::{MaskedBatch, Route};
use crate::store::{LoadedBatch, StoreError};

pub enum Found<'a> {
    Batch(Box<FoundBatch<'a>>),
    Receipts(Vec<ItemView>),
}

pub struct FoundBatch<'a> {
    pub loaded: LoadedBatch,
    pub positions: Vec<Position>,
    pub masked: MaskedBatch<'a>,
}

pub struct Walk<'a> {
    route: &'a Route,
    selection: Selection<'a>,
    selected: VecDeque<(LoadedBatch, Vec<Position>)>,
    /// None if the filter takes no receipt.
    receipts: Option<ReceiptQueue<'a>>,
}

impl<'a> Walk<'a> {
    /// It holds up to `receipts_max` receipts at a time.
    pub async fn new(
        route: &'a Route,
        filter: &'a Filter,
        from: Cursor,
        receipts_max: usize,
    ) -> Result<Self, StoreError> {
        let selection = Selection::new(route, filter, from).await?;
        let receipts =
            filter.reaches_receipts().then(|| ReceiptQueue::new(route, from, receipts_max));
        Ok(Self { route, selection, selected: VecDeque::new(), receipts })
    }

    pub async fn next(&mut self) -> Result<Option<Found<'a>>, StoreError> {
        loop {
            if self.selected.is_empty() {
                self.selected = self.selection.next().await?.unwrap_or_default().into();
                self.catch_up().await?;
            }
            let next_batch = self.selected.front().map(|(loaded, _)| loaded.number);
            let receipts = self.receipts_before(next_batch).await?;
            if !receipts.is_empty() {
                return Ok(Some(Found::Receipts(receipts)));
            }
            let Some((loaded, positions)) = self.selected.pop_front() else { return Ok(None) };
            let masked = MaskedBatch::load(self.route, &loaded).await?;
            if masked.is_gone() && loaded.batch.closed_at().is_some() {
                self.catch_up().await?;
                continue;
            }
            if let Some(receipts) = &mut self.receipts {
                receipts.pass_over(loaded.number);
            }
            return Ok(Some(Found::Batch(Box::new(FoundBatch { loaded, positions, masked }))));
        }
    }

    async fn catch_up(&mut self) -> Result<(), StoreError> {
        let Some(receipts) = &mut self.receipts else { return Ok(()) };
        receipts.catch_up(&self.selection.selector).await
    }

    /// With no `batch`, those up to the end of the walk.
    async fn receipts_before(
        &mut self,
        batch: Option<BatchNumber>,
    ) -> Result<Vec<ItemView>, StoreError> {
        let Some(receipts) = &mut self.receipts else { return Ok(Vec::new()) };
        let end = Cursor { batch: batch.unwrap_or(self.selection.last_batch + 1), position: 0 };
        receipts.take_before(&self.selection.selector, end).await
    }
}
