//! The parts and index entries of a group of writes, sorted by the command that writes them.
//!
//! Calls that succeed all do the same, so a column is mostly one run of rows however many they are.

use redis::Cmd;

use super::{keys, packing};
use crate::ledger::Index;
use crate::store::Part;

/// A record or a change among those of one call of the script, from 1.
pub type Row = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Delete(Part),
    Put(Part),
    /// Renames the key in which the part is staged.
    Adopt(Part),
    Leave(Index),
    Enter(Index),
}

pub enum Value<'w> {
    Part(&'w [u8]),
    StagedKey(String),
}

struct Run {
    first: Row,
    last: Row,
    rank: u64,
}

struct Column<'w> {
    operation: Operation,
    runs: Vec<Run>,
    values: Vec<Value<'w>>,
}

#[derive(Default)]
pub struct Columns<'w>(Vec<Column<'w>>);

impl<'w> Columns<'w> {
    /// Only an index entry has a rank, and only a part that is written a value.
    pub fn add(&mut self, operation: Operation, row: Row, rank: u64, value: Option<Value<'w>>) {
        let nth = self.0.iter().position(|it| it.operation == operation).unwrap_or_else(|| {
            self.0.push(Column { operation, runs: Vec::new(), values: Vec::new() });
            self.0.len() - 1
        });
        let column = &mut self.0[nth];
        column.values.extend(value);
        match column.runs.last_mut() {
            Some(run) if run.last + 1 == row && run.rank == rank => run.last = row,
            _ => column.runs.push(Run { first: row, last: row, rank }),
        }
    }

    pub fn append_to(mut self, script: &mut Cmd) {
        // Removals come before additions.
        self.0
            .sort_by_key(|it| !matches!(it.operation, Operation::Delete(_) | Operation::Leave(_)));
        for Column { operation, runs, values } in self.0 {
            let (command, target) = match operation {
                Operation::Delete(part) => ("DEL", keys::part_name(part)),
                Operation::Put(part) => ("MSET", keys::part_name(part)),
                Operation::Adopt(part) => ("RENAME", keys::part_name(part)),
                Operation::Leave(index) => ("ZREM", keys::index_name(index).into()),
                Operation::Enter(index) => ("ZADD", keys::index_name(index).into()),
            };
            let mut packed = Vec::with_capacity(16 * runs.len());
            for Run { first, last, rank } in runs {
                packed.extend(first.to_be_bytes());
                packed.extend(last.to_be_bytes());
                packed.extend(rank.to_be_bytes());
            }
            script.arg(command).arg(&*target).arg(packed);
            for value in values {
                match value {
                    Value::Part(part) => script.arg(packing::WithChecksum(part)),
                    Value::StagedKey(key) => script.arg(key),
                };
            }
        }
    }
}
