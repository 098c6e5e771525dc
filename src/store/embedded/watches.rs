//! The watches, as sorted runs that are merged as they grow.
//!
//! A watch is a random key. Written one by one into a B-tree, each would cost a page. In runs they
//! are written and removed in order, many to a page. The hashes are in shards, so that no merge is long.

use std::sync::Arc;

use redb::ReadableTable;

use super::bloom::Probe;
use super::delta::Delta;
use super::fault::Fault;
use super::run::{BlockKey, Row, Run, RunTables, StoredRun};
use super::watcher::Watcher;

const SHARDS: usize = 32;
/// A run is merged with those after it unless it is over this many times as long.
const GROWTH: usize = 3;
/// The same, while few watches change. Each run that is left costs every call a look at its filter.
const GROWTH_AT_REST: usize = 32;
/// The shards grow alike, so their long merges would all come at once. Past this many rows, they wait.
const MERGED_ROWS_MAX: usize = 400_000;
/// A shard with this many runs does not wait.
const RUNS_MAX: usize = 10;

/// Each shard's runs, oldest first.
#[derive(Clone)]
pub struct Runs([Vec<Arc<Run>>; SHARDS]);

/// The runs of one shard, from `first` on.
#[derive(Clone, Copy)]
pub struct Merge {
    shard: u8,
    first: usize,
}

fn shard_of(hash: u128) -> usize {
    hash as usize % SHARDS
}

impl Runs {
    pub fn read(runs: &impl ReadableTable<(u8, u64), StoredRun>) -> Result<Self, Fault> {
        let mut shards = Self(Default::default());
        for row in runs.iter()? {
            let (key, value) = row?;
            let run = Run::decode(key.value(), value.value());
            shards.0[usize::from(run.shard) % SHARDS].push(Arc::new(run));
        }
        Ok(shards)
    }

    /// Readies the filters for `hashes`. One by one, each look-up would wait for memory.
    #[inline]
    pub fn prefetch(&self, hashes: impl Iterator<Item = u128>) {
        for hash in hashes {
            self.0[shard_of(hash)].iter().for_each(|run| run.filter.prefetch(Probe::of(hash)));
        }
    }

    #[inline]
    pub fn may_have(&self, hash: u128) -> bool {
        self.0[shard_of(hash)].iter().any(|run| run.filter.may_have(Probe::of(hash)))
    }

    /// Shows `each` what the runs have under `hash`, oldest first.
    #[inline]
    pub fn look_up(
        &self,
        blocks: &impl ReadableTable<BlockKey, &'static [u8]>,
        hash: u128,
        mut each: impl FnMut(Watcher),
    ) -> Result<(), Fault> {
        let probe = Probe::of(hash);
        // A filter has only the watches that stand. Their ends matter once one has been found.
        let mut has_any = false;
        for run in &self.0[shard_of(hash)] {
            if has_any || run.filter.may_have(probe) {
                has_any |= run.look_up(blocks, hash, &mut each)?;
            }
        }
        Ok(())
    }

    /// Adds the delta's watches as new runs.
    pub fn absorb(&mut self, tables: &mut RunTables, delta: &Delta) -> Result<(), Fault> {
        let mut shards: [Vec<Row>; SHARDS] = Default::default();
        for (&hash, watchers) in &delta.watches {
            shards[shard_of(hash)].extend(watchers.iter().map(|&it| Row::new(hash, it)));
        }
        let mut merged_rows = 0;
        for ((shard, runs), mut rows) in (0..).zip(&mut self.0).zip(shards) {
            if rows.is_empty() {
                continue;
            }
            rows.sort_unstable();
            let mut first = runs.len();
            let mut len = rows.len();
            for older in runs.iter().rev() {
                let is_due = older.len <= GROWTH * len && merged_rows < MERGED_ROWS_MAX;
                if !is_due && first < RUNS_MAX {
                    break;
                }
                first -= 1;
                len += older.len;
                merged_rows += older.len;
            }
            tables.merge(shard, runs, first, rows)?;
        }
        Ok(())
    }

    /// A merge that is worth its cost only while few watches change.
    pub fn due_at_rest(&self) -> Option<Merge> {
        (0..).zip(&self.0).find_map(|(shard, runs)| {
            let len_after = |nth: usize| runs[nth + 1..].iter().map(|run| run.len).sum::<usize>();
            let is_due = |nth: &usize| runs[*nth].len <= GROWTH_AT_REST * len_after(*nth);
            (0..runs.len().saturating_sub(1)).find(is_due).map(|first| Merge { shard, first })
        })
    }

    pub fn merge(&mut self, tables: &mut RunTables, merge: Merge) -> Result<(), Fault> {
        let Merge { shard, first } = merge;
        tables.merge(shard, &mut self.0[usize::from(shard)], first, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::run::{BLOCKS, RUNS};
    use super::*;

    /// One shard, whose runs come to be longer than a merge holds at once.
    #[test]
    fn no_merge_changes_what_is_watched() {
        let folder = tempfile::tempdir().unwrap();
        let database = redb::Database::create(folder.path().join("index")).unwrap();
        let transaction = database.begin_write().unwrap();
        let blocks = transaction.open_table(BLOCKS).unwrap();
        let mut tables = RunTables { blocks, runs: transaction.open_table(RUNS).unwrap() };
        let mut runs = Runs::read(&tables.runs).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let hashes: Vec<_> = (0..400).map(|_| random.u128(..) << 5).collect();
        let mut watches = BTreeSet::new();
        let mut merges_at_rest = 0;
        for round in 1..=40 {
            let mut delta = Delta::default();
            for _ in 0..random.usize(..2000) {
                let hash = hashes[random.usize(..hashes.len())];
                let batch = random.u64(..40);
                let has_ended = watches.remove(&(hash, batch));
                watches.extend((!has_ended).then_some((hash, batch)));
                let watcher = if has_ended { Watcher::ended(batch) } else { Watcher::began(batch) };
                delta.set_watcher(hash, watcher);
            }
            runs.absorb(&mut tables, &delta).unwrap();
            while let Some(merge) = runs.due_at_rest().filter(|_| round % 8 == 0) {
                runs.merge(&mut tables, merge).unwrap();
                merges_at_rest += 1;
            }
            let stored = Runs::read(&tables.runs).unwrap();
            let mut found = BTreeSet::new();
            for &hash in &hashes {
                let apply = |watcher: Watcher| match watcher.is_watching() {
                    true => _ = found.insert((hash, watcher.batch())),
                    false => _ = found.remove(&(hash, watcher.batch())),
                };
                stored.look_up(&tables.blocks, hash, apply).unwrap();
            }
            assert!(found == watches, "round {round}");
        }
        assert!(merges_at_rest > 0);
        assert_eq!(runs.0[0].iter().map(|run| run.len).collect::<Vec<_>>(), [watches.len()]);
    }
}
