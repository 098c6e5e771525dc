//! Copies a route's notes. Its receipts are listed and indexed anew, from their chunks alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{LostReceipts, RouteReport};
use crate::ledger::BatchNumber;
use crate::store::embedded::RouteRemains;
use crate::store::receipts::{self, Chunk, ChunkWriter, Summary};
use crate::store::{Commit, NoteChange, RouteLedger, StoreError};

const NOTES_A_COMMIT: usize = 256;
const CHUNKS_A_COMMIT: usize = 8;

/// The batches that have receipts, as one bit each. Old segments may still hold their parts.
#[derive(Default)]
pub struct Trimmed(HashMap<u64, u64>);

impl Trimmed {
    fn insert(&mut self, batch: BatchNumber) {
        *self.0.entry(batch / 64).or_default() |= 1 << (batch % 64);
    }

    pub fn contains(&self, batch: BatchNumber) -> bool {
        self.0.get(&(batch / 64)).is_some_and(|bits| bits >> (batch % 64) & 1 == 1)
    }
}

pub async fn copy(
    found: &RouteRemains<'_>,
    ledger: &RouteLedger,
    report: &mut RouteReport,
) -> Result<Trimmed, StoreError> {
    let mut chunks = Vec::new();
    let mut listed = BTreeMap::new();
    let mut commit = Commit::default();
    let mut first = String::new();
    while let Some((key, value)) = found.note_from(&first)? {
        first = format!("{key}\0");
        match (receipts::chunk_name(&key), value) {
            (Some(name), _) => {
                listed.entry(name).or_insert(None);
                chunks.push((name, key));
            }
            (None, value) if key.starts_with(receipts::PREFIX) => {
                let entries = receipts::chunks_listed_in(&key, &value.unwrap_or_default());
                listed.extend(entries.iter().map(|entry| (entry.name(), Some(entry.summary))));
            }
            (None, None) => report.lost_notes.push(key),
            (None, value) => commit.notes.push(NoteChange::set(key, value)),
        }
        if commit.notes.len() >= NOTES_A_COMMIT {
            ledger.storage.commit(&ledger.name, std::mem::take(&mut commit)).await?;
        }
    }
    ledger.storage.commit(&ledger.name, commit).await?;

    chunks.sort_unstable();
    let mut trimmed = Trimmed::default();
    let mut kept = BTreeSet::new();
    let mut chunk = Chunk::default();
    for some in chunks.chunks(CHUNKS_A_COMMIT) {
        let mut writer = ChunkWriter::default();
        for (name, key) in some {
            let stored = found.note_from(key)?.and_then(|(_, value)| value);
            if stored.and_then(|stored| writer.push_stored(&stored, &mut chunk)).is_some() {
                chunk.batches.iter().for_each(|batch| trimmed.insert(batch.number));
                kept.insert(*name);
            }
        }
        ledger.receipts().add(writer, Vec::new()).await?;
    }
    report.lost_receipts = lost_receipts(listed, &kept);
    Ok(trimmed)
}

/// `chunks` are all that were found or that a volume lists, by name.
fn lost_receipts(
    chunks: BTreeMap<BatchNumber, Option<Summary>>,
    kept: &BTreeSet<BatchNumber>,
) -> Vec<LostReceipts> {
    let mut lost: Vec<LostReceipts> = Vec::new();
    let mut follows_lost = false;
    for (first_batch, summary) in chunks {
        let is_lost = !kept.contains(&first_batch);
        let chunk = LostReceipts { first_batch, summary };
        if is_lost && !(follows_lost && lost.last_mut().is_some_and(|last| last.join(&chunk))) {
            lost.push(chunk);
        }
        follows_lost = is_lost;
    }
    lost
}
