//! One write that waits for Redis.

use bytes::Bytes;

use crate::ledger::BatchNumber;
use crate::store::{Change, Commit, Part, Record};

pub enum Write {
    Record(Record),
    Commit(Commit),
}

impl Write {
    fn changes(&self) -> &[Change] {
        match self {
            Self::Record(_) => &[],
            Self::Commit(commit) => &commit.changes,
        }
    }

    /// The batches that it changes.
    pub fn batches(&self) -> impl Iterator<Item = BatchNumber> {
        self.changes().iter().map(|change| change.batch)
    }

    fn puts(&self) -> impl Iterator<Item = &(Part, Bytes)> {
        let record = match self {
            Self::Record(record) => Some(&record.writes),
            Self::Commit(_) => None,
        };
        let writes = record.into_iter().chain(self.changes().iter().map(|change| &change.writes));
        writes.flat_map(|writes| &writes.put)
    }

    pub fn bytes(&self) -> usize {
        let notes = match self {
            Self::Record(_) => &[][..],
            Self::Commit(commit) => &commit.notes,
        };
        let notes = notes.iter().flat_map(|note| &note.value);
        self.puts().map(|(_, value)| value).chain(notes).map(Bytes::len).sum()
    }

    /// Such writes must not share a call with others: a full Redis refuses the whole call.
    pub fn adds_a_call(&self) -> bool {
        self.puts().any(|(part, _)| *part == Part::Call)
    }
}
