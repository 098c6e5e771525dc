//! The receipts that a filter takes.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use foldhash::fast::RandomState;

use super::selection::Selector;
use super::text_search::Visibility;
use super::time::timestamp;
use super::{Cursor, Filter, ItemView};
use crate::ledger::BatchNumber;
use crate::mapping::MASK;
use crate::route::Route;
use crate::store::StoreError;
use crate::store::receipts::{BatchReceipts, Catalog, Chunk, ChunkEntry, Closing};

/// Gives the receipts in ledger order, and holds only so many at a time.
///
/// Chunks can interleave, so it keeps the first that it finds, and reads on until no chunk can have
/// an earlier one.
pub struct ReceiptQueue<'a> {
    route: &'a Route,
    visibility: Visibility<'a>,
    len_max: usize,
    /// All before it are done with.
    from: Cursor,
    found: BTreeMap<Cursor, ItemView>,
    /// From here on, receipts were left out for want of room.
    horizon: Option<Cursor>,
    catalog: Option<Catalog>,
    /// The chunks of which `found` has all before the horizon.
    seen: HashSet<BatchNumber, RandomState>,
}

impl<'a> ReceiptQueue<'a> {
    pub fn new(route: &'a Route, from: Cursor, len_max: usize) -> Self {
        Self {
            route,
            visibility: Visibility::of(route),
            len_max,
            from,
            found: BTreeMap::new(),
            horizon: None,
            catalog: None,
            seen: HashSet::default(),
        }
    }

    /// Takes in what trimming has written since the last call.
    pub async fn catch_up(&mut self, selector: &Selector<'_>) -> Result<(), StoreError> {
        let receipts = self.route.ledger.receipts();
        if let Some(catalog) = &self.catalog
            && !receipts.has_grown(catalog).await?
        {
            return Ok(());
        }
        let catalog = receipts.catalog().await?;
        let mut chunks = chunks_for(self.route, selector, &catalog).await?;
        self.catalog = Some(catalog);
        chunks.retain(|it| {
            it.summary.batches.max >= self.from.batch && !self.seen.contains(&it.name())
        });
        chunks.sort_unstable_by_key(ChunkEntry::name);
        let mut reader = receipts.read(chunks);
        let mut lower = Vec::new();
        while reader.peek().is_some_and(|it| self.horizon.is_none_or(|end| it.name() <= end.batch))
            && let Some((entry, chunk)) = reader.next().await?
        {
            self.seen.insert(entry.name());
            each_taken(selector, chunk, self.from, &mut lower, |receipt| self.add(chunk, &receipt));
        }
        Ok(())
    }

    fn add(&mut self, chunk: &Chunk, receipt: &Receipt) -> ControlFlow<()> {
        if self.horizon.is_some_and(|horizon| receipt.at >= horizon) {
            return ControlFlow::Break(());
        }
        self.found.insert(receipt.at, receipt.view(chunk, &self.visibility));
        if self.found.len() > self.len_max {
            self.horizon = self.found.pop_last().map(|(cursor, _)| cursor);
        }
        ControlFlow::Continue(())
    }

    /// The next receipts before `end`; none once there are no more.
    pub async fn take_before(
        &mut self,
        selector: &Selector<'_>,
        end: Cursor,
    ) -> Result<Vec<ItemView>, StoreError> {
        while self.found.is_empty()
            && let Some(horizon) = self.horizon.take_if(|horizon| *horizon < end)
        {
            self.from = self.from.max(horizon);
            self.catalog = None;
            self.seen.clear();
            self.catch_up(selector).await?;
        }
        let later = self.found.split_off(&end);
        let taken = std::mem::replace(&mut self.found, later);
        if let Some((last, _)) = taken.last_key_value() {
            self.from = last.next();
        }
        Ok(taken.into_values().collect())
    }

    /// For a batch that was given with its call, and may have been trimmed since.
    pub fn pass_over(&mut self, batch: BatchNumber) {
        self.from = self.from.max(Cursor { batch: batch + 1, position: 0 });
        self.found = self.found.split_off(&self.from);
    }
}

pub async fn receipt_at(route: &Route, at: Cursor) -> Result<Option<ItemView>, StoreError> {
    let filter = Filter { batch: Some(at.batch), position: Some(at.position), ..Filter::default() };
    let mut queue = ReceiptQueue::new(route, at, 1);
    queue.catch_up(&Selector::new(route, &filter, at)).await?;
    Ok(queue.found.into_values().next())
}

/// Counts the receipts in one pass. If the filter has keys, `found` gets the hash of each one's key.
pub async fn count(
    route: &Route,
    selector: &Selector<'_>,
    mut found: impl FnMut(u64),
) -> Result<u64, StoreError> {
    if !selector.filter.reaches_receipts() {
        return Ok(0);
    }
    let receipts = route.ledger.receipts();
    let mut reader = receipts.read(chunks_for(route, selector, &receipts.catalog().await?).await?);
    let mut count = 0;
    let mut lower = Vec::new();
    while let Some((_, chunk)) = reader.next().await? {
        each_taken(selector, chunk, Cursor::default(), &mut lower, |receipt| {
            count += 1;
            receipt.key_hash.map(&mut found);
            ControlFlow::Continue(())
        });
    }
    Ok(count)
}

async fn chunks_for(
    route: &Route,
    selector: &Selector<'_>,
    catalog: &Catalog,
) -> Result<Vec<ChunkEntry>, StoreError> {
    let mut chunks = match &selector.keys {
        Some(keys) => route.ledger.receipts().chunks_with_keys(catalog, keys.hashes()).await?,
        None => catalog.chunks().copied().collect(),
    };
    chunks.retain(|chunk| selector.filter.may_take_from(&chunk.summary));
    Ok(chunks)
}

struct Receipt<'a> {
    at: Cursor,
    batch: &'a BatchReceipts,
    /// Its service and its method.
    names: Option<(&'a str, &'a str)>,
    closing: Closing,
    /// Only if the filter has keys.
    key_hash: Option<u64>,
}

/// Gives `take` the chunk's selected receipts in order. `lower` is room to work in.
fn each_taken(
    Selector { route, filter, keys, search, .. }: &Selector,
    chunk: &Chunk,
    from: Cursor,
    lower: &mut Vec<u8>,
    mut take: impl FnMut(Receipt) -> ControlFlow<()>,
) {
    let texts = &chunk.texts;
    if search.as_ref().is_some_and(|search| !search.may_be_in(texts, lower)) {
        return;
    }
    for batch in chunk.batches.iter().filter(|it| filter.takes_batch(it.number, it.received_at)) {
        let names = || texts.names(batch.texts).or(route.settings.mapping.only_method());
        if filter.method.is_some() && !filter.takes_method(names()) {
            continue;
        }
        for (positions, closing) in chunk.runs(batch) {
            if !filter.takes_outcome(closing.status, closing.attempts, Some(closing.at)) {
                continue;
            }
            for position in positions {
                let at = Cursor { batch: batch.number, position };
                let key_hash =
                    keys.as_ref().and_then(|_| texts.key_hash(batch.texts, position as usize));
                let is_taken =
                    keys.as_ref().is_none_or(|keys| key_hash.is_some_and(|it| keys.finds(it)))
                        && at >= from
                        && filter.takes_position(position)
                        && search.as_ref().is_none_or(|search| {
                            let mut texts = texts.of(batch.texts, position as usize);
                            texts.any(|text| search.is_in(&text, lower, |_| false))
                        });
                if is_taken
                    && take(Receipt { at, batch, names: names(), closing, key_hash }).is_break()
                {
                    return;
                }
            }
        }
    }
}

impl Receipt<'_> {
    fn view(&self, chunk: &Chunk, visibility: &Visibility) -> ItemView {
        let mut key = None;
        let mut find_by = BTreeMap::new();
        for text in chunk.texts.of(self.batch.texts, self.at.position as usize) {
            let Some((path, is_masked)) = visibility.of_text(&text) else { continue };
            let shown =
                if is_masked { MASK.into() } else { String::from_utf8_lossy(text.bytes).into() };
            match path {
                Some(path) => _ = find_by.insert(path.to_string(), shown),
                None => key = Some(shown),
            }
        }
        let (service, method) =
            self.names.map(|(service, method)| (service.into(), method.into())).unzip();
        ItemView {
            batch: self.at.batch,
            position: self.at.position,
            key,
            service,
            method,
            status: self.closing.status,
            count: 0,
            attempts: self.closing.attempts,
            cause: None,
            reason: None,
            notified: false,
            received_at: timestamp(self.batch.received_at),
            resend_at: None,
            closed_at: Some(timestamp(self.closing.at)),
            caller: None,
            provider: None,
            find_by,
            receipt: true,
        }
    }
}
