//! Reads the calls, hashes or journals of batches several at a time, since each read is a wait for the store.

use backorder_codec::Request;
use bytes::Bytes;

use super::damage::PartRead;
use super::{LoadedBatch, RouteLedger};
use crate::ledger::{BatchNumber, JournalEntry};
use crate::store::{Part, StoreError};

const BATCHES_MAX: usize = 128;

/// A stored call or journal entry never changes, so it does not matter how early it is read.
pub struct ReadAhead<'a> {
    ledger: &'a RouteLedger,
    part: Part,
    /// Ascending.
    numbers: Vec<BatchNumber>,
    read: Vec<(BatchNumber, PartRead)>,
}

impl<'a> ReadAhead<'a> {
    pub fn new(ledger: &'a RouteLedger, numbers: Vec<BatchNumber>) -> Self {
        Self::of_part(ledger, Part::Call, numbers)
    }

    /// Hashes that are read early may lack contents that they have since been given.
    pub fn of_part(ledger: &'a RouteLedger, part: Part, numbers: Vec<BatchNumber>) -> Self {
        Self { ledger, part, numbers, read: Vec::new() }
    }

    pub async fn get(&mut self, number: BatchNumber) -> Result<Option<Request>, StoreError> {
        let stored = self.stored(number).await?;
        self.ledger.call_from(number, stored)
    }

    pub async fn stored(&mut self, number: BatchNumber) -> Result<Option<Bytes>, StoreError> {
        if self.read.last().is_none_or(|(last, _)| *last < number) {
            let rest = &self.numbers[self.numbers.partition_point(|it| *it < number)..];
            let mut next = &rest[..rest.len().min(BATCHES_MAX)];
            self.read = self.ledger.read_some(self.part, &mut next).await?;
        }
        match self.read.iter().find(|(read, _)| *read == number) {
            Some((_, stored)) => stored.clone(),
            None => self.ledger.part(number, self.part).await,
        }
    }
}

/// Reads the first entry of each journal ahead, which is mostly the only one.
pub struct JournalsAhead<'a>(ReadAhead<'a>);

impl<'a> JournalsAhead<'a> {
    /// The batches must have been loaded already, so that no entry of theirs is still to come.
    pub fn new(ledger: &'a RouteLedger, numbers: Vec<BatchNumber>) -> Self {
        Self(ReadAhead::of_part(ledger, Part::Journal(0), numbers))
    }

    pub async fn get(&mut self, loaded: &LoadedBatch) -> Result<Vec<JournalEntry>, StoreError> {
        let ledger = self.0.ledger;
        if loaded.batch.journal_len() != 1 {
            return ledger.journal(loaded).await;
        }
        let stored = self.0.stored(loaded.number).await?;
        Ok(Vec::from_iter(ledger.journal_entry_from(loaded.number, 0, stored)?))
    }
}
