//! Turns a group of one route's writes into one call of `write.lua`.

use std::borrow::Cow;
use std::io::Write as _;

use bytes::Bytes;
use redis::{Cmd, Pipeline, cmd};

use super::columns::{Columns, Operation, Row, Value};
use super::keys::Keys;
use super::packing::WithChecksum;
use super::script::{self, COMMIT, RECORD, STAGED_RECORD};
use super::write::Write;
use crate::ledger::{Counters, Watch};
use crate::store::{Commit, Expect, Part, Record, Writes};

/// Lua copies and hashes every byte that it is given. So a part of this size is set under a temporary
/// name just before the script, in one transaction with it, and the script only renames it.
const STAGED_BYTES_MIN: usize = 1024;

/// A check or a step, by its name in the script.
type Instruction<'w> = (&'static str, Cow<'w, [u8]>, Cow<'w, [u8]>);

pub struct Call<'w> {
    keys: Keys,
    /// Only then are parts staged, since a full Redis must still take every other write.
    adds_calls: bool,
    rows: Row,
    heads: Vec<u8>,
    arguments: Vec<Cow<'w, [u8]>>,
    columns: Columns<'w>,
    staged: Vec<(String, &'w [u8])>,
}

impl<'w> Call<'w> {
    /// No batch may come twice among `writes`, and all or none of them add a call.
    pub fn new(keys: Keys, writes: impl Iterator<Item = &'w Write>) -> Self {
        let mut call = Self {
            keys,
            adds_calls: false,
            rows: 0,
            heads: Vec::new(),
            arguments: Vec::new(),
            columns: Columns::default(),
            staged: Vec::new(),
        };
        for write in writes {
            call.adds_calls = write.adds_a_call();
            match write {
                Write::Record(record) => call.record(record),
                Write::Commit(commit) => call.commit(commit),
            }
        }
        call
    }

    /// Appends the commands. The last one's reply is the script's, or else an `EXEC`'s, which has
    /// the script's as its second.
    pub fn finish(self, with_source: bool, pipeline: &mut Pipeline) {
        let mut script = script::invocation(&self.keys, with_source);
        script.arg(self.heads);
        self.arguments.iter().for_each(|argument| _ = script.arg(&**argument));
        self.columns.append_to(&mut script);
        if !self.adds_calls {
            pipeline.add_command(script);
            return;
        }
        pipeline.cmd("MULTI");
        if self.staged.is_empty() {
            // The key does not exist, so this writes nothing, but a full Redis refuses it.
            pipeline.cmd("SET").arg(self.keys.named("nothing")).arg("").arg("XX");
            pipeline.add_command(script).cmd("EXEC");
            return;
        }
        let bytes = self.staged.iter().map(|(key, value)| key.len() + WithChecksum(value).len());
        let mut stage = Cmd::with_capacity(1 + 2 * self.staged.len(), bytes.sum::<usize>() + 4);
        let mut sweep = cmd("DEL");
        stage.arg("MSET");
        for (key, value) in &self.staged {
            stage.arg(key).arg(WithChecksum(value));
            sweep.arg(key);
        }
        pipeline.add_command(stage).add_command(script).add_command(sweep).cmd("EXEC");
    }

    fn record(&mut self, record: &'w Record) {
        let staged_before = self.staged.len();
        self.add_row(&record.writes);
        let mut staged = self.staged[staged_before..].iter();
        let (kind, hashes) = match staged.find(|(_, value)| *value == record.hashes.0) {
            Some((key, _)) => (STAGED_RECORD, key.clone().into_bytes().into()),
            None => (RECORD, record.hashes.0[..].into()),
        };
        self.arguments.push(hashes);
        let limit = record.backlog_bytes_max.min(i64::MAX as u64);
        let steps = watch_steps(&record.writes).collect();
        self.add_head(kind, limit, Vec::new(), steps, record.writes.deltas);
    }

    fn commit(&mut self, commit: &'w Commit) {
        let packed = |number: u64| Cow::from(number.to_be_bytes().to_vec());
        let mut deltas = commit.deltas;
        let mut checks = Vec::new();
        let mut steps = Vec::new();
        for change in &commit.changes {
            self.add_row(&change.writes);
            deltas += change.writes.deltas;
            if let Some(hits_max) = change.hits_max {
                checks.push((
                    "hits",
                    packed(change.batch),
                    hits_max.to_string().into_bytes().into(),
                ));
            }
            let seen =
                change.hits_seen.iter().map(|later| ("seen", packed(*later), Cow::default()));
            let mut own_steps = seen.chain(watch_steps(&change.writes)).peekable();
            if own_steps.peek().is_some() {
                steps.push(("batch", packed(change.batch), Cow::default()));
                steps.extend(own_steps);
            }
        }
        for note in &commit.notes {
            if let Expect::Exactly(value) = &note.expect {
                checks.push(note_instruction(&note.key, value));
            }
            steps.push(note_instruction(&note.key, &note.value));
        }
        self.add_head(COMMIT, commit.changes.len() as u64, checks, steps, deltas);
        for change in &commit.changes {
            _ = write!(self.heads, "{}\0", change.batch);
            self.heads.extend(change.batch.to_be_bytes());
            self.heads.push(change.expect.is_some().into());
            self.heads.extend(change.expect.unwrap_or_default());
        }
    }

    fn add_head(
        &mut self,
        kind: u8,
        size: u64,
        checks: Vec<Instruction<'w>>,
        steps: Vec<Instruction<'w>>,
        deltas: Counters,
    ) {
        let deltas = (1u8..).zip(deltas.0).filter(|(_, delta)| *delta != 0);
        self.heads.push(kind);
        self.heads.extend(size.to_be_bytes());
        self.heads.extend((checks.len() as u32).to_be_bytes());
        self.heads.extend((steps.len() as u32).to_be_bytes());
        self.heads.push(deltas.clone().count() as u8);
        for (counter, delta) in deltas {
            self.heads.push(counter);
            self.heads.extend(delta.to_be_bytes());
        }
        for (name, a, b) in checks.into_iter().chain(steps) {
            self.arguments.extend([name.as_bytes().into(), a, b]);
        }
    }

    fn add_row(&mut self, writes: &'w Writes) {
        self.rows += 1;
        let row = self.rows;
        for part in &writes.delete {
            self.columns.add(Operation::Delete(*part), row, 0, None);
        }
        for (part, value) in &writes.put {
            let (operation, value) = self.put(*part, value);
            self.columns.add(operation, row, 0, Some(value));
        }
        for (index, rank) in &writes.leave {
            self.columns.add(Operation::Leave(*index), row, *rank, None);
        }
        for (index, rank) in &writes.enter {
            self.columns.add(Operation::Enter(*index), row, *rank, None);
        }
    }

    fn put(&mut self, part: Part, value: &'w [u8]) -> (Operation, Value<'w>) {
        if !self.adds_calls || value.len() < STAGED_BYTES_MIN {
            return (Operation::Put(part), Value::Part(value));
        }
        let key = self.keys.staged(self.staged.len());
        self.staged.push((key.clone(), value));
        (Operation::Adopt(part), Value::StagedKey(key))
    }
}

fn note_instruction<'w>(key: &'w str, value: &'w Option<Bytes>) -> Instruction<'w> {
    match value {
        Some(value) => ("note", key.as_bytes().into(), value[..].into()),
        None => ("no_note", key.as_bytes().into(), Cow::default()),
    }
}

fn watch_steps(writes: &Writes) -> impl Iterator<Item = Instruction<'_>> {
    let keep = if writes.keeps_newest_watcher { "newest" } else { "" };
    let lists = [("unwatch", &writes.unwatch), ("watch", &writes.watch)];
    lists.into_iter().filter(|(_, watches)| !watches.is_empty()).map(|(name, watches)| {
        let packed = watches.iter().flat_map(|Watch(hash)| hash.to_be_bytes());
        (name, packed.collect(), keep.as_bytes().into())
    })
}
