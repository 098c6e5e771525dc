//! Finds and reads the chunks of a route's receipts.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;
use foldhash::fast::RandomState;
use futures_util::future::try_join_all;

use super::volume::{OPEN_VOLUME, VOLUMES, Volume, chunk_key, shard_key, verified, volume_number};
use super::{Chunk, ChunkEntry, Receipts, index};
use crate::ledger::BatchNumber;
use crate::store::StoreError;

const NOTES_PAGE: usize = 256;
const CHUNKS_A_READ: usize = 32;
/// About a millisecond of decoding.
const ITEMS_A_TURN: usize = 1 << 16;
/// With more keys than this, the index would name most chunks by chance.
const LOOKED_UP_KEYS_MAX: usize = 256;

/// All chunks of a route at one moment.
#[derive(Default)]
pub struct Catalog {
    volumes: Vec<Volume>,
    /// The open volume as it was stored. Each new chunk changes it.
    open: Option<Bytes>,
}

impl Catalog {
    pub fn chunks(&self) -> impl Iterator<Item = &ChunkEntry> {
        self.volumes.iter().flat_map(|volume| &volume.chunks)
    }
}

/// Each with its stored form.
#[derive(Default)]
pub(super) struct Lists {
    pub volumes: Vec<(Volume, Bytes)>,
    /// By their keys.
    pub damaged: Vec<(String, Bytes)>,
}

impl<'a> Receipts<'a> {
    pub async fn catalog(self) -> Result<Catalog, StoreError> {
        let volumes = match self.sound_volumes(usize::MAX).await {
            // Trimming has changed a list meanwhile.
            Err(StoreError::Conflict) => self.sound_volumes(usize::MAX).await?,
            volumes => volumes?,
        };
        let open = volumes.last().filter(|(volume, _)| volume.index_bytes.is_none());
        let open = open.map(|(_, stored)| stored.clone());
        Ok(Catalog { volumes: volumes.into_iter().map(|(volume, _)| volume).collect(), open })
    }

    /// Whether a chunk may have been added since `catalog` was read.
    pub async fn has_grown(self, catalog: &Catalog) -> Result<bool, StoreError> {
        Ok(self.note(OPEN_VOLUME).await? != catalog.open)
    }

    /// The chunks of `catalog` that may hold one of these keys.
    pub async fn chunks_with_keys(
        self,
        catalog: &Catalog,
        key_hashes: impl ExactSizeIterator<Item = u64>,
    ) -> Result<Vec<ChunkEntry>, StoreError> {
        let has_index = catalog.volumes.iter().any(|volume| volume.index_bytes.is_some());
        if key_hashes.len() > LOOKED_UP_KEYS_MAX || !has_index {
            return Ok(catalog.chunks().copied().collect());
        }
        let marks_by_shard = index::marks_by_shard(key_hashes);
        let mut named = HashSet::<BatchNumber, RandomState>::default();
        let mut shards_read = HashMap::<u64, usize, RandomState>::default();
        for (&shard, marks) in &marks_by_shard {
            let take = |key: String, stored: Bytes| {
                let volume = volume_number(&key);
                let chunks = verified(&stored).and_then(|shard| index::chunks_with(shard, marks));
                if let Some((volume, chunks)) = volume.zip(chunks) {
                    *shards_read.entry(volume).or_default() += 1;
                    named.extend(chunks);
                }
                true
            };
            self.each_note(shard_key(shard, 0), &shard_key(shard + 1, 0), usize::MAX, take).await?;
        }
        let mut chunks = Vec::new();
        for volume in &catalog.volumes {
            // A volume whose index is damaged is read whole, as the open one is.
            let is_indexed = volume.index_bytes.is_some()
                && shards_read.get(&volume.number).copied().unwrap_or(0) == marks_by_shard.len();
            chunks.extend(
                volume.chunks.iter().filter(|it| !is_indexed || named.contains(&it.name())),
            );
        }
        Ok(chunks)
    }

    pub fn read(self, chunks: Vec<ChunkEntry>) -> ChunkReader<'a> {
        ChunkReader {
            receipts: self,
            unread: chunks.into(),
            read: VecDeque::new(),
            chunk: Chunk::default(),
            items_decoded: 0,
        }
    }

    /// The oldest `limit` volumes, and the damaged lists among them.
    pub(super) async fn lists(self, limit: usize) -> Result<Lists, StoreError> {
        let mut lists = Lists::default();
        let take = |key: String, stored: Bytes| {
            let Some(volume) = Volume::decode(&stored) else {
                self.report_damage(&key);
                lists.damaged.push((key, stored));
                return false;
            };
            lists.volumes.push((volume, stored));
            true
        };
        self.each_note(VOLUMES.into(), &format!("{OPEN_VOLUME}\0"), limit, take).await?;
        Ok(lists)
    }

    /// Goes on until `take` has returned true `limit` times.
    pub(super) async fn each_note(
        self,
        mut from: String,
        until: &str,
        mut limit: usize,
        mut take: impl FnMut(String, Bytes) -> bool,
    ) -> Result<(), StoreError> {
        while limit > 0 && from.as_str() < until {
            let page =
                self.0.storage.notes(&self.0.name, &from, until, limit.min(NOTES_PAGE)).await?;
            let Some((last, _)) = page.last() else { break };
            from = format!("{last}\0");
            for (key, value) in page {
                limit = limit.saturating_sub(take(key, value).into());
            }
        }
        Ok(())
    }

    /// A note that the store finds damaged comes out empty, and so fails its checksum.
    pub(super) async fn note(self, key: &str) -> Result<Option<Bytes>, StoreError> {
        self.0.storage.note(&self.0.name, key).await
    }

    pub(super) fn report_damage(self, key: &str) {
        let why = format!("route {} may have lost some receipts: `{key}` is damaged", self.0.name);
        // No batch has the number 0, so the route's receipts are logged once.
        self.0.damage.log_once(0, &why);
    }
}

/// Reads chunks several at a time, and decodes them one by one.
pub struct ChunkReader<'a> {
    receipts: Receipts<'a>,
    unread: VecDeque<ChunkEntry>,
    read: VecDeque<(ChunkEntry, Option<Bytes>)>,
    chunk: Chunk,
    items_decoded: usize,
}

impl ChunkReader<'_> {
    /// Adds chunks that need no read.
    pub(super) fn put_first(&mut self, chunks: impl Iterator<Item = (ChunkEntry, Bytes)>) {
        self.read.extend(chunks.map(|(entry, stored)| (entry, Some(stored))));
    }

    /// The chunk that [`next`](Self::next) will give.
    pub fn peek(&self) -> Option<&ChunkEntry> {
        self.read.front().map(|(entry, _)| entry).or(self.unread.front())
    }

    /// A chunk that has been removed meanwhile, or is damaged, comes out empty. The route's
    /// [reach](Receipts::reach) then ends after it.
    pub async fn next(&mut self) -> Result<Option<(ChunkEntry, &Chunk)>, StoreError> {
        let receipts = self.receipts;
        if self.read.is_empty() {
            let read = |entry: ChunkEntry| async move {
                Ok::<_, StoreError>((entry, receipts.note(&chunk_key(entry.name())).await?))
            };
            let entries = self.unread.drain(..CHUNKS_A_READ.min(self.unread.len()));
            let reads: Vec<_> = entries.map(read).collect();
            self.read = try_join_all(reads).await?.into();
        }
        let Some((entry, stored)) = self.read.pop_front() else { return Ok(None) };
        // Live calls share the thread.
        self.items_decoded += entry.summary.items;
        if self.items_decoded >= ITEMS_A_TURN {
            self.items_decoded = 0;
            tokio::task::yield_now().await;
        }
        self.chunk.clear();
        if let Some(stored) = stored
            && verified(&stored).and_then(|stored| self.chunk.decode(stored)).is_none()
        {
            receipts.report_damage(&chunk_key(entry.name()));
            self.chunk.clear();
            // A search must work on a store that cannot be written. The next one notes it again.
            let noted = Box::pin(receipts.note_damage(Some(entry.summary.received.max))).await;
            if let Err(error) = noted {
                tracing::warn!("the loss of some receipts was not noted: {error}");
            }
        }
        Ok(Some((entry, &self.chunk)))
    }
}
