//! Walks the ledger in order, a bounded page at a time, for the items that a filter takes.

use std::collections::VecDeque;

use super::text_search::TextSearch;
use super::{Cursor, Filter};
use crate::item::{ItemHash, Position, TextTable};
use crate::ledger::{BatchNumber, KeySearch, Outline};
use crate::route::{Route, salvage};
use crate::store::LoadedBatch;
use crate::store::{Part, StoreError, encoded_batch, unless_damaged};

const PAGE: usize = 128;
/// A search decodes few batches, so it can take larger steps.
const SEARCH_PAGE: usize = 2048;

pub type Selected = Vec<(LoadedBatch, Vec<Position>)>;

pub struct Selector<'a> {
    pub route: &'a Route,
    pub filter: &'a Filter,
    pub keys: Option<KeySearch>,
    pub search: Option<TextSearch<'a>>,
    from: Cursor,
}

impl<'a> Selector<'a> {
    pub fn new(route: &'a Route, filter: &'a Filter, from: Cursor) -> Self {
        let key_hashes = filter.all_keys().map(|key| key_hash(route, key));
        let keys = filter.names_keys().then(|| KeySearch::new(key_hashes.collect()));
        let search = filter.search_text().map(|text| TextSearch::new(route, text));
        Self { route, filter, keys, search, from }
    }

    /// The items that the filter takes.
    pub async fn select(&self, loaded: &LoadedBatch) -> Result<Vec<Position>, StoreError> {
        let mut positions = self.positions(loaded);
        if self.filter.method.is_some() && !positions.is_empty() {
            let call = unless_damaged(self.route.ledger.call(loaded.number).await)?.flatten();
            let target = call.as_ref().and_then(|call| call.target().ok());
            if !self.filter.takes_method(target.as_ref().map(|it| (&*it.service, &*it.method))) {
                positions.clear();
            }
        }
        if let Some(search) = self.search.as_ref().filter(|_| !positions.is_empty()) {
            Box::pin(search.keep_found(loaded, &mut positions)).await?;
        }
        Ok(positions)
    }

    /// As [`select`](Self::select), but for `search` and `method`, which no change of a batch touches.
    pub fn positions(&self, loaded: &LoadedBatch) -> Vec<Position> {
        if !self.filter.takes_batch(loaded.number, loaded.batch.origin().received_at) {
            return Vec::new();
        }
        let taken = (0..).zip(loaded.batch.items()).filter(|&(position, item)| {
            Cursor { batch: loaded.number, position } >= self.from
                && self.filter.takes_item(position, item)
                && (self.keys.as_ref()).is_none_or(|keys| {
                    loaded.hashes.get(position).is_some_and(|it| keys.finds(it.key_hash()))
                })
        });
        taken.map(|(position, _)| position).collect()
    }
}

pub(super) fn key_hash(route: &Route, key: &str) -> u64 {
    ItemHash::key_hash_of(&route.settings.mapping.search_form(key))
}

pub struct Selection<'a> {
    route: &'a Route,
    pub selector: Selector<'a>,
    /// Batches recorded after the walk began are left out, so that it ends.
    pub last_batch: BatchNumber,
    next_scan: Option<BatchNumber>,
    unread: VecDeque<BatchNumber>,
}

impl<'a> Selection<'a> {
    pub async fn new(
        route: &'a Route,
        filter: &'a Filter,
        from: Cursor,
    ) -> Result<Self, StoreError> {
        let last_batch = route.ledger.counters().await?.last_batch();
        let finds_nothing =
            filter.search_text().is_some() && !route.settings.mapping.has_search_texts();
        Ok(Self {
            route,
            selector: Selector::new(route, filter, from),
            last_batch,
            next_scan: (filter.batch.is_none() && !finds_nothing).then_some(from.batch),
            unread: filter.batch.into_iter().collect(),
        })
    }

    /// The next batches with a selected item, and those items.
    pub async fn next(&mut self) -> Result<Option<Selected>, StoreError> {
        loop {
            while self.unread.is_empty() {
                let Some(first) = self.next_scan else { return Ok(None) };
                self.scan(first).await?;
            }
            let numbers: Vec<_> = self.unread.iter().copied().take(PAGE).collect();
            let mut rest = &numbers[..];
            let batches = salvage::load_some(self.route, &mut rest).await?;
            self.unread.drain(..numbers.len() - rest.len());
            let mut selected = Vec::new();
            for loaded in batches {
                let positions = self.selector.select(&loaded).await?;
                selected.extend((!positions.is_empty()).then_some((loaded, positions)));
            }
            if !selected.is_empty() {
                return Ok(Some(selected));
            }
        }
    }

    /// As [`next`](Self::next), going on until the batches hold `items` or the walk ends.
    pub async fn next_holding(&mut self, items: usize) -> Result<Option<Selected>, StoreError> {
        let mut selected = Vec::new();
        let mut held = 0;
        while held < items
            && let Some(more) = self.next().await?
        {
            held += more.iter().map(|(loaded, _)| loaded.batch.items().len()).sum::<usize>();
            selected.extend(more);
        }
        Ok(Some(selected).filter(|selected| !selected.is_empty()))
    }

    async fn scan(&mut self, first: BatchNumber) -> Result<(), StoreError> {
        let ledger = &self.route.ledger;
        let Selector { filter, keys, search, .. } = &self.selector;
        let page = if keys.is_some() || search.is_some() { SEARCH_PAGE } else { PAGE };
        let mut numbers = ledger.batches_in(filter.indexes(), first, page).await?;
        numbers.retain(|number| *number <= self.last_batch);
        self.next_scan = numbers.get(page - 1).map(|last| last + 1);
        let part = if keys.is_none() && search.is_some() { Part::Keys } else { Part::State };
        let mut texts = TextTable::default();
        let mut rest = &numbers[..];
        while !rest.is_empty() {
            for (number, stored) in ledger.read_some(part, &mut rest).await? {
                let may_match = match (stored, keys, search) {
                    (Ok(Some(state)), Some(keys), _) => keys.may_be_in(encoded_batch(&state)),
                    (Ok(None), Some(_), _) => false,
                    (Ok(Some(stored)), _, Some(search)) => {
                        search.may_be_in_stored(&stored, &mut texts)
                    }
                    // Making each item costs far more than reading the state twice.
                    (Ok(Some(state)), None, None) => Outline::decode(encoded_batch(&state))
                        .map_or(true, |outline| filter.may_take_from_batch(number, &outline)),
                    _ => true,
                };
                self.unread.extend(may_match.then_some(number));
            }
        }
        Ok(())
    }
}
