//! Reads batches, their parts and their index entries.

use backorder_codec::Request;
use bytes::Bytes;
use futures_util::future::try_join_all;

use super::cache::Cached;
use super::{LoadedBatch, RouteLedger, damage, encoded_batch};
use crate::call::blocking;
use crate::ledger::{
    Batch, BatchNumber, Counters, Index, ItemHashes, JournalEntry, Lane, LaterItems, Outline,
};
use crate::store::{Entry, Part, StoreError};

/// One read decodes batches until they hold this many items, which take about 5 MiB.
const LOADED_ITEMS_MAX: usize = 25_000;
const LANES_PAGE: usize = 512;
const HASHES_PAGE: usize = 1024;

/// A batch's state as it is stored, and what can be said of it cheaply.
pub struct StoredOutline {
    pub number: BatchNumber,
    pub state: Bytes,
    pub outline: Outline,
}

impl RouteLedger {
    /// Like [`read_some`](Self::read_some), for outlines. Batches that are gone or damaged are left out.
    pub async fn outlines_some(
        &self,
        numbers: &mut &[BatchNumber],
    ) -> Result<Vec<StoredOutline>, StoreError> {
        let mut outlines = Vec::new();
        for (number, state) in self.read_some(Part::State, numbers).await? {
            let Some(state) = self.present(number, state) else { continue };
            let outline = Outline::decode(encoded_batch(&state));
            let outline = outline.map_err(|error| self.damaged(number, Part::State, error));
            let Ok(outline) = outline else { continue };
            outlines.push(StoredOutline { number, state, outline });
        }
        Ok(outlines)
    }

    /// Like [`read_some`](Self::read_some), for whole batches. Those that are gone are left out,
    /// and so are those whose state or hashes are damaged, until they are salvaged.
    pub async fn load_some(
        &self,
        numbers: &mut &[BatchNumber],
    ) -> Result<Vec<LoadedBatch>, StoreError> {
        self.load_up_to(numbers, LOADED_ITEMS_MAX).await
    }

    async fn load_up_to(
        &self,
        numbers: &mut &[BatchNumber],
        items_max: usize,
    ) -> Result<Vec<LoadedBatch>, StoreError> {
        let mut unread = *numbers;
        let mut states = Vec::new();
        let mut items = 0;
        for (number, state) in self.read_some(Part::State, &mut unread).await? {
            *numbers = &numbers[1..];
            let Some(state) = self.present(number, state) else { continue };
            let Ok(batch) = self.decode(number, &state) else { continue };
            items += batch.items().len();
            states.push((number, state, batch));
            if items >= items_max {
                break;
            }
        }
        // The hashes are read second: if they have changed since, so has the state's stamp.
        let found: Vec<_> = states.iter().map(|(number, ..)| *number).collect();
        let mut rest = &found[..];
        let mut hashes = Vec::new();
        while !rest.is_empty() {
            hashes.extend(self.read_some(Part::Hashes, &mut rest).await?);
        }
        let loaded =
            states.into_iter().zip(hashes).filter_map(|((number, state, batch), (_, hashes))| {
                Some(LoadedBatch::new(
                    number,
                    state,
                    batch,
                    ItemHashes(self.present(number, hashes)?),
                ))
            });
        Ok(loaded.collect())
    }

    /// Like [`load_some`](Self::load_some), from the cache where it can. `numbers` must be ascending.
    ///
    /// A batch may come out stale, so a caller that then writes nothing must [`forget`](Self::forget) it.
    pub async fn load_some_cached(
        &self,
        numbers: &mut &[BatchNumber],
    ) -> Result<Vec<LoadedBatch>, StoreError> {
        self.load_more_cached(numbers, 1).await
    }

    /// Like [`load_some_cached`](Self::load_some_cached), for `times` as many items.
    pub async fn load_more_cached(
        &self,
        numbers: &mut &[BatchNumber],
        times: usize,
    ) -> Result<Vec<LoadedBatch>, StoreError> {
        let items_max = times * LOADED_ITEMS_MAX;
        let mut batches = Vec::new();
        let mut missing = Vec::new();
        let mut items = 0;
        let mut taken = 0;
        for &number in *numbers {
            taken += 1;
            let Some(Cached { state, hashes, call }) =
                self.storage.cache.get((self.name_hash, number))
            else {
                missing.push(number);
                continue;
            };
            let batch = self.decode(number, &state)?;
            items += batch.items().len();
            batches.push(LoadedBatch { call, ..LoadedBatch::new(number, state, batch, hashes) });
            if items >= items_max {
                break;
            }
        }
        let mut unread = &missing[..];
        batches.extend(self.load_up_to(&mut unread, items_max).await?);
        if let Some(first_unread) = unread.first() {
            taken = numbers.partition_point(|number| number < first_unread);
            batches.retain(|loaded| loaded.number < *first_unread);
        }
        *numbers = &numbers[taken..];
        batches.sort_unstable_by_key(|loaded| loaded.number);
        Ok(batches)
    }

    /// A part that is absent has mostly been trimmed, but only a closer look can tell.
    fn present(&self, number: BatchNumber, read: damage::PartRead) -> Option<Bytes> {
        if read == Ok(None) {
            self.damage.add(number);
        }
        read.ok()?
    }

    pub fn decode(&self, number: BatchNumber, state: &[u8]) -> Result<Batch, StoreError> {
        let batch = blocking::run_if_large(state.len(), || Batch::decode(encoded_batch(state)));
        batch.map_err(|error| self.damaged(number, Part::State, error))
    }

    pub async fn load(&self, number: BatchNumber) -> Result<Option<LoadedBatch>, StoreError> {
        Ok(self.load_some(&mut &[number][..]).await?.pop())
    }

    pub async fn part(&self, number: BatchNumber, part: Part) -> Result<Option<Bytes>, StoreError> {
        self.read_some(part, &mut &[number][..]).await?.pop().map_or(Ok(None), |(_, read)| read)
    }

    /// The call as A sent it; none if the batch has left the history.
    pub async fn call(&self, number: BatchNumber) -> Result<Option<Request>, StoreError> {
        self.call_from(number, self.part(number, Part::Call).await?)
    }

    pub fn call_from(
        &self,
        number: BatchNumber,
        stored: Option<Bytes>,
    ) -> Result<Option<Request>, StoreError> {
        let call = stored.map(Request::from_stored).transpose();
        call.map_err(|error| self.damaged(number, Part::Call, error))
    }

    pub async fn journal_entry(
        &self,
        number: BatchNumber,
        at: u32,
    ) -> Result<Option<JournalEntry>, StoreError> {
        self.journal_entry_from(number, at, self.part(number, Part::Journal(at)).await?)
    }

    pub(super) fn journal_entry_from(
        &self,
        number: BatchNumber,
        at: u32,
        stored: Option<Bytes>,
    ) -> Result<Option<JournalEntry>, StoreError> {
        let entry = stored.map(|entry| JournalEntry::decode(&entry)).transpose();
        entry.map_err(|error| self.damaged(number, Part::Journal(at), error))
    }

    pub async fn journal(&self, loaded: &LoadedBatch) -> Result<Vec<JournalEntry>, StoreError> {
        let mut journal = Vec::new();
        for at in 0..loaded.batch.journal_len() {
            let Some(entry) = self.journal_entry(loaded.number, at).await? else { break };
            journal.push(entry);
        }
        Ok(journal)
    }

    pub async fn scan(
        &self,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        self.storage.scan(&self.name, index, from, limit).await
    }

    /// Up to `limit` batches from `first` on, in ledger order, that any of `indexes` has at rank 0.
    pub async fn batches_in(
        &self,
        indexes: &[Index],
        first: BatchNumber,
        limit: usize,
    ) -> Result<Vec<BatchNumber>, StoreError> {
        let mut numbers = Vec::new();
        for &index in indexes {
            let entries = self.scan(index, Entry::at(0, first), limit).await?;
            numbers.extend(entries.iter().filter(|entry| entry.rank == 0).map(|entry| entry.batch));
        }
        numbers.sort_unstable();
        numbers.dedup();
        numbers.truncate(limit);
        Ok(numbers)
    }

    /// For each of `lanes`, the first batch that stands in it.
    pub async fn lane_heads(&self, lanes: &[Lane]) -> Result<Vec<Option<BatchNumber>>, StoreError> {
        let pages =
            lanes.chunks(LANES_PAGE).map(|page| self.storage.firsts(&self.name, Index::Lane, page));
        Ok(try_join_all(pages).await?.concat())
    }

    /// Shows `later` the batches from `first` to the last. Returns the last, and those that it
    /// has not shown because their hashes are damaged, or lack contents that it needs.
    pub async fn see_what_is_ready_from(
        &self,
        first: BatchNumber,
        later: &mut LaterItems,
    ) -> Result<(BatchNumber, Vec<BatchNumber>), StoreError> {
        let last = self.counters().await?.last_batch();
        // Newest first: once a batch is missing, nothing before it can bring certainty.
        let mut numbers = (first..=last).rev();
        let mut any_is_missing = false;
        let mut unseen = Vec::new();
        while !any_is_missing {
            let page: Vec<_> = numbers.by_ref().take(HASHES_PAGE).collect();
            if page.is_empty() {
                break;
            }
            let mut unread = &page[..];
            while !unread.is_empty() {
                for (number, hashes) in self.read_some(Part::Hashes, &mut unread).await? {
                    match hashes.map(|hashes| hashes.map(ItemHashes)) {
                        Err(_) => unseen.push(number),
                        Ok(Some(hashes)) if later.needs_contents(number, &hashes) => {
                            unseen.push(number);
                        }
                        Ok(hashes) => {
                            any_is_missing |= hashes.is_none();
                            later.see(number, hashes.as_ref());
                        }
                    }
                }
            }
        }
        Ok((last, unseen))
    }

    pub async fn counters(&self) -> Result<Counters, StoreError> {
        self.storage.counters(&self.name).await
    }
}
