//! The watches, as sorted runs that are merged as they grow.
//!
//! A watch is a random key. Written one by one into a B-tree, each would cost a page. In runs they
//! are written and removed in order, many to a page. The hashes are in shards, so that no merge is long.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use itertools::{EitherOrBoth, Itertools};
use redb::{ReadableTable, Table, TableDefinition};
use serde::{Deserialize, Serialize};

use super::bloom::{Bloom, Probe};
use super::delta::Delta;
use super::fault::Fault;
use crate::ledger::BatchNumber;

const SHARDS: usize = 32;
const ROW_LEN: usize = 24;
/// With its key, a block fills one page of the index.
const BLOCK_ROWS: usize = 168;
/// A run is merged into the one before it unless that is over this many times as long.
const GROWTH: usize = 3;
/// The shards grow alike, so their long merges would all come at once. Past this many rows, they wait.
const MERGED_ROWS_MAX: usize = 400_000;
/// A shard with this many runs does not wait.
const RUNS_MAX: usize = 10;

/// The shard, the run, and the block's last hash and watcher.
pub type BlockKey = (u8, u64, u128, u64);
pub const BLOCKS: TableDefinition<BlockKey, &[u8]> = TableDefinition::new("watch_blocks");
/// For each shard and run, its number of rows and its filter.
pub const RUNS: TableDefinition<(u8, u64), (u64, &[u8])> = TableDefinition::new("watch_runs");

/// A batch, and what has become of its watch on some hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watcher(u64);

impl Watcher {
    const ENDED: u64 = 0;
    /// No older run has the watch, so its end leaves nothing to keep.
    const BEGAN: u64 = 1;
    const BEGAN_AGAIN: u64 = 2;

    /// Only for a watch that is known not to stand.
    pub fn began(batch: BatchNumber) -> Self {
        Self(batch << 2 | Self::BEGAN)
    }

    pub fn ended(batch: BatchNumber) -> Self {
        Self(batch << 2 | Self::ENDED)
    }

    pub fn batch(self) -> BatchNumber {
        self.0 >> 2
    }

    pub fn is_watching(self) -> bool {
        self.0 & 3 != Self::ENDED
    }

    /// What stands for both, if anything.
    pub fn then(self, newer: Self) -> Option<Self> {
        match (self.0 & 3 == Self::BEGAN, newer.is_watching()) {
            (true, true) => Some(self),
            (true, false) => None,
            (false, true) => Some(Self(self.batch() << 2 | Self::BEGAN_AGAIN)),
            (false, false) => Some(newer),
        }
    }
}

/// The hash is in halves, since a `u128` would pad the row by a third.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    high: u64,
    low: u64,
    watcher: Watcher,
}

impl Row {
    fn hash(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    fn key(self) -> (u64, u64, BatchNumber) {
        (self.high, self.low, self.watcher.batch())
    }

    fn decode(bytes: &[u8; ROW_LEN]) -> Self {
        let mut bytes = &bytes[..];
        Self { high: bytes.get_u64(), low: bytes.get_u64(), watcher: Watcher(bytes.get_u64()) }
    }
}

struct Run {
    id: u64,
    len: usize,
    filter: Bloom,
}

/// Each shard's runs, oldest first.
#[derive(Clone)]
pub struct Runs([Vec<Arc<Run>>; SHARDS]);

fn shard_of(hash: u128) -> usize {
    hash as usize % SHARDS
}

impl Runs {
    pub fn read(runs: &impl ReadableTable<(u8, u64), (u64, &'static [u8])>) -> Result<Self, Fault> {
        let mut shards = Self(Default::default());
        for row in runs.iter()? {
            let (key, value) = row?;
            let (shard, id) = key.value();
            let (len, filter) = value.value();
            let run = Run { id, len: len as usize, filter: Bloom::decode(filter) };
            shards.0[usize::from(shard) % SHARDS].push(Arc::new(run));
        }
        Ok(shards)
    }

    /// Shows `each` what the runs have under `hash`, oldest first.
    #[inline]
    pub fn look_up(
        &self,
        blocks: &impl ReadableTable<BlockKey, &'static [u8]>,
        hash: u128,
        mut each: impl FnMut(Watcher),
    ) -> Result<(), Fault> {
        let shard = shard_of(hash);
        let probe = Probe::of(hash);
        // A filter has only the watches that stand. Their ends matter once one has been found.
        let mut has_any = false;
        for run in &self.0[shard] {
            if has_any || run.filter.may_have(probe) {
                has_any |= look_up_in(blocks, (shard as u8, run.id), hash, &mut each)?;
            }
        }
        Ok(())
    }

    /// Adds the delta's watches as new runs.
    pub fn absorb(&mut self, tables: &mut RunTables, delta: &Delta) -> Result<(), Fault> {
        let mut shards: [Vec<Row>; SHARDS] = Default::default();
        for (&hash, watchers) in &delta.watches {
            let row = |&watcher| Row { high: (hash >> 64) as u64, low: hash as u64, watcher };
            shards[shard_of(hash)].extend(watchers.iter().map(row));
        }
        let mut merged_rows = 0;
        for ((shard, runs), mut rows) in (0..).zip(&mut self.0).zip(shards) {
            if rows.is_empty() {
                continue;
            }
            rows.sort_unstable();
            let id = runs.last().map_or(0, |last| last.id + 1);
            while let may_wait = runs.len() < RUNS_MAX
                && let Some(older) = runs.pop_if(|older| {
                    let is_due = older.len <= GROWTH * rows.len();
                    !may_wait || (is_due && merged_rows < MERGED_ROWS_MAX)
                })
            {
                merged_rows += older.len;
                rows = merge(tables.take(shard, &older)?, rows);
            }
            if runs.is_empty() {
                rows.retain(|row| row.watcher.is_watching());
            }
            if !rows.is_empty() {
                runs.push(Arc::new(tables.put(shard, id, &rows)?));
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn look_up_in(
    blocks: &impl ReadableTable<BlockKey, &'static [u8]>,
    (shard, run): (u8, u64),
    hash: u128,
    each: &mut impl FnMut(Watcher),
) -> Result<bool, Fault> {
    let mut has_any = false;
    for block in blocks.range((shard, run, hash, 0)..(shard, run + 1, 0, 0))? {
        let (_, block) = block?;
        let rows = block.value().as_chunks().0;
        let first = rows.partition_point(|row| Row::decode(row).hash() < hash);
        for row in rows[first..].iter().map(Row::decode) {
            if row.hash() != hash {
                return Ok(has_any);
            }
            has_any = true;
            each(row.watcher);
        }
    }
    Ok(has_any)
}

fn merge(older: Vec<Row>, newer: Vec<Row>) -> Vec<Row> {
    let mut rows = Vec::with_capacity(older.len() + newer.len());
    let pairs = older.into_iter().merge_join_by(newer, |old, new| old.key().cmp(&new.key()));
    rows.extend(pairs.filter_map(|pair| match pair {
        EitherOrBoth::Left(row) | EitherOrBoth::Right(row) => Some(row),
        EitherOrBoth::Both(old, new) => {
            Some(Row { watcher: old.watcher.then(new.watcher)?, ..old })
        }
    }));
    rows
}

pub struct RunTables<'t> {
    pub blocks: Table<'t, BlockKey, &'static [u8]>,
    pub runs: Table<'t, (u8, u64), (u64, &'static [u8])>,
}

impl RunTables<'_> {
    fn take(&mut self, shard: u8, run: &Run) -> Result<Vec<Row>, Fault> {
        let mut rows = Vec::with_capacity(run.len);
        self.blocks.retain_in((shard, run.id, 0, 0)..(shard, run.id + 1, 0, 0), |_, block| {
            rows.extend(block.as_chunks().0.iter().map(Row::decode));
            false
        })?;
        self.runs.remove((shard, run.id))?;
        // `retain_in` promises no order. Rows that are in order already cost one pass.
        rows.sort_unstable();
        Ok(rows)
    }

    fn put(&mut self, shard: u8, id: u64, rows: &[Row]) -> Result<Run, Fault> {
        let mut block = Vec::with_capacity(BLOCK_ROWS * ROW_LEN);
        for rows in rows.chunks(BLOCK_ROWS) {
            block.clear();
            for row in rows {
                block.put_u128(row.hash());
                block.put_u64(row.watcher.0);
            }
            let last = rows[rows.len() - 1];
            self.blocks.insert((shard, id, last.hash(), last.watcher.0), &block[..])?;
        }
        let standing = || rows.iter().filter(|row| row.watcher.is_watching());
        let filter = Bloom::of(standing().map(|row| row.hash()), standing().count());
        self.runs.insert((shard, id), (rows.len() as u64, &filter.encode()[..]))?;
        Ok(Run { id, len: rows.len(), filter })
    }
}
