//! Lists again the chunks of volumes whose lists are damaged. Else nothing would find or remove them.

use std::collections::HashSet;
use std::mem;

use bytes::Bytes;

use super::index::SHARDS;
use super::reads::Lists;
use super::volume::{CHUNKS, OPEN_VOLUME, Volume, chunk_name, shard_key, verified, volume_number};
use super::{Chunk, ChunkEntry, Receipts};
use crate::ledger::Counter;
use crate::store::{Commit, NoteChange, StoreError};

impl Receipts<'_> {
    /// The oldest `limit` volumes, each with its stored form, once any damaged list is made anew.
    pub(super) async fn sound_volumes(
        self,
        limit: usize,
    ) -> Result<Vec<(Volume, Bytes)>, StoreError> {
        let lists = self.lists(limit).await?;
        if lists.damaged.is_empty() {
            return Ok(lists.volumes);
        }
        self.relist().await?;
        Ok(self.lists(limit).await?.volumes)
    }

    /// Seals all unlisted chunks into new volumes, and counts `ReceiptBytes` afresh.
    pub(super) async fn relist(self) -> Result<(), StoreError> {
        let Lists { volumes, damaged } = self.lists(usize::MAX).await?;
        let counted = self.0.counters().await?[Counter::ReceiptBytes];
        let mut commit = Commit::default();
        commit.deltas[Counter::ReceiptBytes] = -counted;
        for (volume, stored) in &volumes {
            commit.deltas[Counter::ReceiptBytes] += volume.index_bytes.unwrap_or(0) as i64;
            // The new total holds only if no other list has changed.
            let stored = Some(stored.clone());
            commit.notes.push(NoteChange::swap(volume.key(), stored.clone(), stored));
        }
        let has_open = volumes.iter().any(|(volume, _)| volume.index_bytes.is_none())
            || damaged.iter().any(|(key, _)| key == OPEN_VOLUME);
        commit.notes.extend((!has_open).then(|| NoteChange::swap(OPEN_VOLUME, None, None)));
        let listed: Vec<_> = volumes.iter().flat_map(|(volume, _)| &volume.chunks).collect();
        let unlisted = self.chunks_besides(&listed, &mut commit).await?;
        let bytes: u64 = listed.into_iter().chain(&unlisted).map(|chunk| chunk.bytes).sum();
        commit.deltas[Counter::ReceiptBytes] += bytes as i64;

        let mut taken: HashSet<_> = volumes.iter().map(|(volume, _)| volume.number).collect();
        let last_number = taken.iter().copied().max().unwrap_or(0);
        let first_number = damaged.first().and_then(|(key, _)| volume_number(key));
        for (key, stored) in damaged {
            if let Some(number) = volume_number(&key) {
                let shards = (0..SHARDS).map(|shard| shard_key(shard, number));
                commit.notes.extend(shards.map(|key| NoteChange::set(key, None)));
                taken.insert(number);
            }
            commit.notes.push(NoteChange::replace(key, Some(stored), None));
        }
        // The new volumes stand where the first damaged one stood, so that they go in their turn.
        let numbers = (first_number.unwrap_or(last_number)..).filter(|it| !taken.contains(it));
        for (volume, number) in into_volumes(unlisted).into_iter().zip(numbers) {
            self.seal(Volume { number, ..volume }, Vec::new(), &mut commit).await?;
        }
        self.0.storage.commit(&self.0.name, commit).await
    }

    /// The chunks that are not among `listed`, oldest first. `commit` removes the damaged ones.
    async fn chunks_besides(
        self,
        listed: &[&ChunkEntry],
        commit: &mut Commit,
    ) -> Result<Vec<ChunkEntry>, StoreError> {
        let names: HashSet<_> = listed.iter().map(|chunk| chunk.name()).collect();
        let mut found = Vec::new();
        let mut chunk = Chunk::default();
        let mut has_damage = false;
        let take = |key: String, stored: Bytes| {
            if chunk_name(&key).is_some_and(|name| names.contains(&name)) {
                return true;
            }
            if verified(&stored).and_then(|stored| chunk.decode(stored)).is_some() {
                found.push(self.entry_for(chunk.summary(), &stored));
            } else {
                self.report_damage(&key);
                has_damage = true;
                commit.notes.push(NoteChange::set(key, None));
            }
            true
        };
        let [from, until] = CHUNKS;
        self.each_note(from.into(), until, usize::MAX, take).await?;
        if has_damage {
            self.note_damage(None).await?;
        }
        found.sort_unstable_by_key(ChunkEntry::name);
        Ok(found)
    }
}

fn into_volumes(chunks: Vec<ChunkEntry>) -> Vec<Volume> {
    let mut volumes = Vec::new();
    let mut last = Volume::default();
    for chunk in chunks {
        last.chunks.push(chunk);
        if last.is_full() {
            volumes.push(mem::take(&mut last));
        }
    }
    volumes.extend((!last.chunks.is_empty()).then_some(last));
    volumes
}
