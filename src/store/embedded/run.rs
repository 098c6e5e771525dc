//! One sorted run of watches: its blocks in the index, and how it is read, merged and written.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use itertools::{EitherOrBoth, Itertools};
use redb::{ReadableTable, Table, TableDefinition};

use super::bloom::{Bloom, Probe};
use super::fault::Fault;
use super::watcher::Watcher;
use crate::ledger::BatchNumber;

const ROW_LEN: usize = 24;
/// With its key, a block fills one page of the index.
const BLOCK_ROWS: usize = 168;
/// A merge holds this many blocks of each run, however long the runs are.
const BLOCKS_A_STEP: usize = 8;

/// The shard, the run, and the block's last hash and watcher.
pub type BlockKey = (u8, u64, u128, u64);
pub const BLOCKS: TableDefinition<BlockKey, &[u8]> = TableDefinition::new("watch_blocks");
/// The number of rows, the number of those that are no ends, and the filter.
pub type StoredRun = (u64, u64, &'static [u8]);
/// By shard and run.
pub const RUNS: TableDefinition<(u8, u64), StoredRun> = TableDefinition::new("watch_runs");

/// The hash is in halves, since a `u128` would pad the row by a third.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    high: u64,
    low: u64,
    watcher: Watcher,
}

impl Row {
    pub fn new(hash: u128, watcher: Watcher) -> Self {
        Self { high: (hash >> 64) as u64, low: hash as u64, watcher }
    }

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

pub struct Run {
    pub shard: u8,
    id: u64,
    pub len: usize,
    standing: usize,
    /// It has only the watches that stand, and not the ends of older ones.
    pub filter: Bloom,
}

impl Run {
    pub fn decode((shard, id): (u8, u64), (len, standing, filter): (u64, u64, &[u8])) -> Self {
        let filter = Bloom::decode(filter);
        Self { shard, id, len: len as usize, standing: standing as usize, filter }
    }

    fn blocks_from(&self, hash: u128) -> std::ops::Range<BlockKey> {
        (self.shard, self.id, hash, 0)..(self.shard, self.id + 1, 0, 0)
    }

    /// Shows `each` what the run has under `hash`, and returns whether there was any.
    #[inline(never)]
    pub fn look_up(
        &self,
        blocks: &impl ReadableTable<BlockKey, &'static [u8]>,
        hash: u128,
        each: &mut impl FnMut(Watcher),
    ) -> Result<bool, Fault> {
        let mut has_any = false;
        for block in blocks.range(self.blocks_from(hash))? {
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
}

pub struct RunTables<'t> {
    pub blocks: Table<'t, BlockKey, &'static [u8]>,
    pub runs: Table<'t, (u8, u64), StoredRun>,
}

/// What a merge has taken out of a run, and not yet merged.
struct Source<'a> {
    /// None once the index has no more of it.
    run: Option<&'a Run>,
    rows: Vec<Row>,
}

impl RunTables<'_> {
    /// Replaces a shard's runs from `first` on with one, which has the sorted rows of `newest` too.
    pub fn merge(
        &mut self,
        shard: u8,
        runs: &mut Vec<Arc<Run>>,
        first: usize,
        newest: Vec<Row>,
    ) -> Result<(), Fault> {
        let id = runs.last().map_or(0, |last| last.id + 1);
        let older = runs.split_off(first);
        let standing = older.iter().map(|run| run.standing).sum::<usize>()
            + newest.iter().filter(|row| row.watcher.is_watching()).count();
        let mut run =
            Run { shard, id, len: 0, standing: 0, filter: Bloom::with_room_for(standing) };
        let mut sources = vec![Source { run: None, rows: newest }];
        sources.extend(older.iter().rev().map(|run| Source { run: Some(run), rows: Vec::new() }));
        let mut unwritten = Vec::new();
        loop {
            let (mut rows, is_last) = self.merge_step(&mut sources)?;
            if first == 0 {
                rows.retain(|row| row.watcher.is_watching());
            }
            unwritten.append(&mut rows);
            let left = if is_last { 0 } else { unwritten.len() % BLOCK_ROWS };
            self.append(&mut run, &unwritten[..unwritten.len() - left])?;
            if is_last {
                break;
            }
            unwritten.drain(..unwritten.len() - left);
        }
        for old in older {
            self.runs.remove((shard, old.id))?;
        }
        if run.len > 0 {
            let stored = (run.len as u64, run.standing as u64, &run.filter.encode()[..]);
            self.runs.insert((shard, id), stored)?;
            runs.push(Arc::new(run));
        }
        Ok(())
    }

    /// The next merged rows, and whether they are the last. `sources` are newest first.
    fn merge_step(&mut self, sources: &mut [Source]) -> Result<(Vec<Row>, bool), Fault> {
        for source in sources.iter_mut().filter(|it| it.rows.len() < BLOCKS_A_STEP * BLOCK_ROWS) {
            self.take_blocks(source)?;
        }
        let unfinished = sources.iter().filter(|source| source.run.is_some());
        let known_until = unfinished.filter_map(|source| Some(source.rows.last()?.key())).min();
        let mut merged = Vec::new();
        for Source { rows, .. } in sources {
            let len = rows.partition_point(|row| known_until.is_none_or(|it| row.key() <= it));
            merged = merge_rows(rows.drain(..len), merged);
        }
        Ok((merged, known_until.is_none()))
    }

    fn take_blocks(&mut self, source: &mut Source) -> Result<(), Fault> {
        let Some(run) = source.run else { return Ok(()) };
        let mut keys = run.blocks_from(0);
        source.run = None;
        for (nth, block) in self.blocks.range(keys.clone())?.enumerate() {
            let (key, block) = block?;
            if nth == BLOCKS_A_STEP {
                keys.end = key.value();
                source.run = Some(run);
                break;
            }
            source.rows.extend(block.value().as_chunks().0.iter().map(Row::decode));
        }
        Ok(self.blocks.retain_in(keys, |_, _| false)?)
    }

    fn append(&mut self, run: &mut Run, rows: &[Row]) -> Result<(), Fault> {
        let mut block = Vec::with_capacity(BLOCK_ROWS * ROW_LEN);
        for rows in rows.chunks(BLOCK_ROWS) {
            block.clear();
            for row in rows {
                block.put_u128(row.hash());
                block.put_u64(row.watcher.0);
            }
            let last = rows[rows.len() - 1];
            self.blocks.insert((run.shard, run.id, last.hash(), last.watcher.0), &block[..])?;
        }
        run.len += rows.len();
        for row in rows.iter().filter(|row| row.watcher.is_watching()) {
            run.standing += 1;
            run.filter.add(Probe::of(row.hash()));
        }
        Ok(())
    }
}

fn merge_rows(older: impl ExactSizeIterator<Item = Row>, newer: Vec<Row>) -> Vec<Row> {
    let mut rows = Vec::with_capacity(older.len() + newer.len());
    let pairs = older.merge_join_by(newer, |old, new| old.key().cmp(&new.key()));
    rows.extend(pairs.filter_map(|pair| match pair {
        EitherOrBoth::Left(row) | EitherOrBoth::Right(row) => Some(row),
        EitherOrBoth::Both(old, new) => {
            Some(Row { watcher: old.watcher.then(new.watcher)?, ..old })
        }
    }));
    rows
}
