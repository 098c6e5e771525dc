//! Records and saves batches, each as the difference of two footprints.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;

use super::cache::Cached;
use super::loaded::Stored;
use super::{LoadedBatch, RouteLedger, SaveOptions, lanes, stamp_of};
use crate::call::{Ticket, blocking};
use crate::ledger::{
    Batch, BatchNumber, Counter, Footprint, Index, ItemHashes, JournalEntry, JournalEvent, Phase,
};
use crate::store::{Change, Commit, Part, Record, StoreError, Writes};

const CONFLICTS_MAX: usize = 20;

impl RouteLedger {
    pub async fn record(
        &self,
        mut batch: Batch,
        call: Bytes,
        hashes: ItemHashes,
        search_texts: Bytes,
        backlog_bytes_max: u64,
        ticket: Ticket,
    ) -> Result<LoadedBatch, StoreError> {
        let mut put = Vec::with_capacity(4);
        put.extend([(Part::Hashes, hashes.0.clone()), (Part::Call, call.clone())]);
        put.extend((!search_texts.is_empty()).then_some((Part::Keys, search_texts)));
        let stored = blocking::run_if_large(hashes.0.len() + call.len(), || {
            batch.mark_keys(&hashes);
            self.pricing().charge_parts(batch.charge_mut(), &mut put);
            Stored::to_write(&mut batch, &hashes, self.pricing())
        })?;
        put.push((Part::State, stored.state.clone()));
        let writes = Writes::between(&Footprint::default(), &stored.footprint);
        let writes = Writes { put, is_compressed: true, ..writes };
        let looked_up = if hashes.is_replay() { ItemHashes::default() } else { hashes.clone() };
        let record =
            Record { writes, hashes: looked_up, backlog_bytes_max, ticket: Some(Arc::new(ticket)) };
        let recorded = self.storage.record(&self.name, record).await;
        let number = recorded.inspect_err(|error| self.after_failure(error))?;
        let loaded = LoadedBatch { number, batch, hashes, call: Some(call), stored };
        self.after_write(&loaded);
        Ok(loaded)
    }

    /// After an error `loaded` is of no more use: load the batch again.
    pub async fn save(
        &self,
        loaded: &mut LoadedBatch,
        options: SaveOptions,
    ) -> Result<(), StoreError> {
        let size = loaded.hashes.0.len();
        let (change, stored) = blocking::run_if_large(size, || self.change_for(loaded, options))?;
        let notes = Vec::from_iter(lanes::note_for(&change.writes));
        let leaves_lanes = !notes.is_empty();
        if stored.footprint.counters[Counter::ContentWatches] > 0 {
            self.demand_contents();
        }
        // No first send is cached.
        if !loaded.stored.is_first_send() {
            self.forget(loaded.number);
        }
        let saved = self.storage.commit(&self.name, Commit { notes, ..change.into() }).await;
        saved.inspect_err(|error| self.after_failure(error))?;
        loaded.stored = stored;
        self.after_write(loaded);
        if leaves_lanes {
            self.wakeups.lanes_left.notify_one();
        }
        Ok(())
    }

    fn change_for(
        &self,
        loaded: &mut LoadedBatch,
        options: SaveOptions,
    ) -> Result<(Change, Stored), StoreError> {
        let SaveOptions {
            event,
            event_at,
            concerning,
            hits_max,
            hits_seen,
            new_hashes,
            search_texts,
        } = options;
        let mut put = Vec::with_capacity(2);
        if let Some(event) = event {
            let touched = loaded.batch.touched_since(&loaded.stored.statuses, &concerning);
            if !touched.is_empty() {
                let at = event_at.unwrap_or_else(|| self.storage.now());
                let entry = JournalEntry { at, event, touched }.encode()?;
                let nth = loaded.batch.add_journal_entry(entry.len());
                put.push((Part::Journal(nth), entry.into()));
            }
        }
        if new_hashes {
            loaded.batch.mark_keys(&loaded.hashes);
            put.push((Part::Hashes, loaded.hashes.0.clone()));
        }
        let delete = search_texts.as_ref().is_some_and(Bytes::is_empty).then_some(Part::Keys);
        if delete.is_some() {
            loaded.batch.charge_mut().keys = 0;
        }
        put.extend(search_texts.filter(|it| !it.is_empty()).map(|it| (Part::Keys, it)));
        self.pricing().charge_parts(loaded.batch.charge_mut(), &mut put);
        let stored = Stored::to_write(&mut loaded.batch, &loaded.hashes, self.pricing())?;
        put.push((Part::State, stored.state.clone()));
        let writes = Writes::between(&loaded.stored.footprint, &stored.footprint);
        let mut writes = Writes { put, is_compressed: true, ..writes };
        writes.delete.extend(delete);
        writes.keeps_newest_watcher = loaded.stored.is_first_send();
        if !hits_seen.is_empty() {
            writes.watch.extend(loaded.batch.watches_to_renew(&loaded.hashes));
            writes.watch.sort_unstable();
            writes.watch.dedup();
        }
        let expect = stamp_of(&loaded.stored.state);
        Ok((Change { batch: loaded.number, expect, hits_max, hits_seen, writes }, stored))
    }

    fn after_write(&self, loaded: &LoadedBatch) {
        let LoadedBatch { number, batch, hashes, call, stored } = loaded;
        let is_uncompared = stored.footprint.entries.contains(&(Index::Uncompared, 0));
        // A lease is never cached, so that no stale one can make the worker pass a batch over.
        let is_cached = match batch.phase() {
            Phase::FirstSend { .. } | Phase::Resending { .. } => false,
            Phase::Waiting { .. } | Phase::WaitingTurn => true,
            Phase::Parked | Phase::Closed { .. } => is_uncompared,
        };
        if is_cached {
            // Only a resend takes the call from the cache.
            let may_be_resent = matches!(batch.phase(), Phase::Waiting { .. } | Phase::WaitingTurn);
            let call = call.clone().filter(|_| may_be_resent);
            let cached = Cached { state: stored.state.clone(), hashes: hashes.clone(), call };
            self.storage.cache.insert((self.name_hash, *number), cached);
        }
        if is_uncompared {
            self.wakeups.uncompared.notify_one();
        }
        self.wakeups.after_write(*number, batch, self.storage.now());
    }

    /// A write that has failed may still have made a batch due.
    fn after_failure(&self, error: &StoreError) {
        if !matches!(error, StoreError::Conflict | StoreError::BacklogFull) {
            self.wakeups.request_sweep();
        }
    }

    /// Drops the batch from the cache, so that the next load reads the store. Returns whether it was cached.
    pub fn forget(&self, number: BatchNumber) -> bool {
        self.storage.cache.remove((self.name_hash, number))
    }

    /// Saves each batch by itself, and passes over those that someone else has changed.
    pub async fn save_each(
        &self,
        changes: impl IntoIterator<Item = (LoadedBatch, SaveOptions)>,
    ) -> Result<(), StoreError> {
        let save = async |(mut loaded, options)| match self.save(&mut loaded, options).await {
            Err(StoreError::Conflict) => Ok(()),
            saved => saved,
        };
        let saves: Vec<_> = changes.into_iter().map(save).collect();
        join_all(saves).await.into_iter().collect()
    }

    /// Applies `change` to each batch and saves those that it changed.
    pub async fn update_each(
        &self,
        mut numbers: &[BatchNumber],
        mut change: impl FnMut(&mut Batch) -> Option<JournalEvent> + Send,
    ) -> Result<(), StoreError> {
        while !numbers.is_empty() {
            let mut changed = Vec::new();
            for mut loaded in self.load_some(&mut numbers).await? {
                let options =
                    SaveOptions { event: change(&mut loaded.batch), ..SaveOptions::default() };
                if loaded.is_changed() {
                    changed.push((loaded, options));
                }
            }
            self.save_each(changed).await?;
        }
        Ok(())
    }

    /// Applies `change` and saves, starting again from the stored batch after a conflict.
    /// `change` returns none to leave the batch as it is.
    pub async fn update<T>(
        &self,
        mut loaded: LoadedBatch,
        mut change: impl FnMut(&mut LoadedBatch) -> Option<(SaveOptions, T)> + Send,
    ) -> Result<Option<T>, StoreError> {
        for _ in 0..CONFLICTS_MAX {
            let Some((options, result)) = change(&mut loaded) else { return Ok(None) };
            match self.save(&mut loaded, options).await {
                Err(StoreError::Conflict) => {}
                saved => return saved.map(|()| Some(result)),
            }
            let Some(again) = self.load(loaded.number).await? else { return Ok(None) };
            loaded = again;
        }
        Err(StoreError::Conflict)
    }
}
