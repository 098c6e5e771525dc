//! Adds and removes chunks of receipts, and keeps the route's `ReceiptBytes`.

use std::mem;

use bytes::Bytes;

use super::index::{IndexWriter, SHARDS};
use super::volume::{OPEN_VOLUME, Volume, chunk_key, shard_key, with_checksum};
use super::{ChunkEntry, ChunkWriter, Receipts, Summary};
use crate::ledger::Counter;
use crate::store::{Change, Commit, NoteChange, StoreError};
use crate::units::Millis;

/// What a chunk's entry in its volume takes, at most.
const ENTRY_BYTES: u64 = 64;
const VOLUMES_PAGE: usize = 16;

impl Receipts<'_> {
    /// Writes the chunks and `removals` in one commit. Returns the bytes that the receipts grew by.
    pub async fn add(self, chunks: ChunkWriter, removals: Vec<Change>) -> Result<u64, StoreError> {
        let mut commit = Commit { changes: removals, ..Commit::default() };
        let chunks = chunks.finish();
        if chunks.is_empty() {
            self.note_batches_gone(&mut commit).await?;
        } else {
            let received = chunks.iter().map(|(summary, _)| summary.received.max);
            self.note_calls_gone(&mut commit, received.max().unwrap_or(0)).await?;
            self.add_to(&mut commit, chunks).await?;
        }
        let added = commit.deltas[Counter::ReceiptBytes] as u64;
        self.0.storage.commit(&self.0.name, commit).await.map(|()| added)
    }

    async fn add_to(
        self,
        commit: &mut Commit,
        chunks: Vec<(Summary, Vec<u8>)>,
    ) -> Result<(), StoreError> {
        let mut stored = self.note(OPEN_VOLUME).await?;
        if stored.as_ref().is_some_and(|stored| Volume::decode(stored).is_none()) {
            self.relist().await?;
            stored = self.note(OPEN_VOLUME).await?;
        }
        let new = |number| Volume { number: self.0.storage.now().max(number), ..Volume::default() };
        let mut open = stored.as_deref().and_then(Volume::decode).unwrap_or_else(|| new(0));
        let mut unwritten = Vec::new();
        for (summary, chunk) in chunks {
            if open.is_full() {
                let next = new(open.number + 1);
                self.seal(mem::replace(&mut open, next), mem::take(&mut unwritten), commit).await?;
            }
            let chunk = with_checksum(chunk);
            let entry = self.entry_for(summary, &chunk);
            commit.notes.push(NoteChange::set(chunk_key(entry.name()), Some(chunk.clone())));
            commit.deltas[Counter::ReceiptBytes] += entry.bytes as i64;
            open.chunks.push(entry);
            unwritten.push(chunk);
        }
        commit.notes.push(NoteChange::replace(open.key(), stored, Some(open.encode())));
        Ok(())
    }

    pub(super) fn entry_for(self, summary: Summary, stored: &[u8]) -> ChunkEntry {
        let bytes = self.0.pricing().note(&chunk_key(summary.batches.min), stored);
        ChunkEntry { summary, bytes: ENTRY_BYTES + bytes }
    }

    /// `unwritten` are the volume's last chunks, which the store does not have yet.
    pub(super) async fn seal(
        self,
        mut volume: Volume,
        unwritten: Vec<Bytes>,
        commit: &mut Commit,
    ) -> Result<(), StoreError> {
        let (written, last) = volume.chunks.split_at(volume.chunks.len() - unwritten.len());
        let mut reader = self.read(written.to_vec());
        reader.put_first(last.iter().copied().zip(unwritten));
        let mut index = IndexWriter::default();
        while let Some((entry, chunk)) = reader.next().await? {
            index.add(entry.name(), chunk);
            // A whole volume would keep live calls waiting for milliseconds.
            tokio::task::yield_now().await;
        }
        let put =
            |(nth, shard)| self.put(commit, shard_key(nth, volume.number), with_checksum(shard));
        let bytes = index.finish().enumerate().map(put).sum();
        commit.deltas[Counter::ReceiptBytes] += bytes as i64;
        volume.index_bytes = Some(bytes);
        commit.notes.push(NoteChange::set(volume.key(), Some(volume.encode())));
        Ok(())
    }

    /// Returns what the note takes in the store.
    fn put(self, commit: &mut Commit, key: String, value: Bytes) -> u64 {
        let bytes = self.0.pricing().note(&key, &value);
        commit.notes.push(NoteChange::set(key, Some(value)));
        bytes
    }

    /// Removes the oldest chunks, until they have freed `bytes`.
    pub async fn remove_oldest(self, mut bytes: u64) -> Result<(), StoreError> {
        while bytes > 0 {
            let volumes = self.sound_volumes(VOLUMES_PAGE).await?;
            if volumes.is_empty() {
                break;
            }
            for (volume, stored) in volumes {
                let mut left = bytes;
                let is_wanted = |chunk: &ChunkEntry| {
                    let is_wanted = left > 0;
                    left = left.saturating_sub(chunk.bytes);
                    is_wanted
                };
                bytes = bytes.saturating_sub(self.remove(volume, stored, is_wanted).await?);
            }
        }
        Ok(())
    }

    /// Removes each chunk whose items had all closed by `latest`.
    pub async fn expire(self, latest: Millis) -> Result<(), StoreError> {
        for (volume, stored) in self.sound_volumes(usize::MAX).await? {
            self.remove(volume, stored, |chunk| chunk.summary.closed.max <= latest).await?;
        }
        Ok(())
    }

    /// Returns the bytes that it freed. A volume and its index go with its last chunk.
    async fn remove(
        self,
        mut volume: Volume,
        stored: Bytes,
        mut is_wanted: impl FnMut(&ChunkEntry) -> bool,
    ) -> Result<u64, StoreError> {
        let mut commit = Commit::default();
        let mut freed = 0;
        let mut received = 0;
        for chunk in volume.chunks.extract_if(.., |chunk| is_wanted(chunk)) {
            commit.notes.push(NoteChange::set(chunk_key(chunk.name()), None));
            freed += chunk.bytes;
            received = received.max(chunk.summary.received.max);
        }
        if commit.notes.is_empty() {
            return Ok(0);
        }
        self.note_receipts_gone(&mut commit, received).await?;
        if let Some(index_bytes) = volume.index_bytes.filter(|_| volume.chunks.is_empty()) {
            let keys = (0..SHARDS).map(|shard| shard_key(shard, volume.number));
            commit.notes.extend(keys.map(|key| NoteChange::set(key, None)));
            freed += index_bytes;
        }
        let rest = (!volume.chunks.is_empty()).then(|| volume.encode());
        commit.notes.push(NoteChange::swap(volume.key(), Some(stored), rest));
        commit.deltas[Counter::ReceiptBytes] = -(freed as i64);
        self.0.storage.commit(&self.0.name, commit).await.map(|()| freed)
    }
}
