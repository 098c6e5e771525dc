//! Copies a route's notes. Its receipts are listed and indexed anew, from their chunks alone.

use std::collections::HashMap;

use super::RouteReport;
use crate::ledger::BatchNumber;
use crate::store::embedded::RouteRemains;
use crate::store::receipts::{self, Chunk, ChunkWriter};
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
    let mut commit = Commit::default();
    let mut first = String::new();
    while let Some((key, value)) = found.note_from(&first)? {
        first = format!("{key}\0");
        match (receipts::chunk_name(&key), value) {
            (Some(name), _) => chunks.push((name, key)),
            (None, _) if key.starts_with(receipts::PREFIX) => {}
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
    let mut chunk = Chunk::default();
    for some in chunks.chunks(CHUNKS_A_COMMIT) {
        let mut writer = ChunkWriter::default();
        for (_, key) in some {
            let stored = found.note_from(key)?.and_then(|(_, value)| value);
            match stored.and_then(|stored| writer.push_stored(&stored, &mut chunk)) {
                Some(()) => chunk.batches.iter().for_each(|batch| trimmed.insert(batch.number)),
                None => report.lost_notes.push(key.clone()),
            }
        }
        ledger.receipts().add(writer, Vec::new()).await?;
    }
    Ok(trimmed)
}
