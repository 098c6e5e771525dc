//! Keeps damage to its own batch: a read goes on past it, and reports it for salvage.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::RouteLedger;
use crate::ledger::{BatchNumber, Index};
use crate::store::{Entry, Part, READ_BYTES_MAX, Store, StoreError};

/// A report beyond these is dropped. Its damage is found again by the next read.
const REPORTS_MAX: usize = 4096;
const ENTRIES_PAGE: usize = 1024;

/// One batch's part: none if it is gone, and [`StoreError::Damaged`] if it cannot be read.
pub type PartRead = Result<Option<Bytes>, StoreError>;

/// The batches of one route that this replica could not read.
#[derive(Default)]
pub struct DamageReports {
    waiting: Mutex<BTreeSet<BatchNumber>>,
    logged: Mutex<HashSet<BatchNumber>>,
    pub added: Notify,
}

impl DamageReports {
    pub fn add(&self, number: BatchNumber) {
        let mut waiting = self.waiting.lock();
        if waiting.len() < REPORTS_MAX && waiting.insert(number) {
            self.added.notify_one();
        }
    }

    pub fn waiting(&self) -> Vec<BatchNumber> {
        self.waiting.lock().iter().copied().collect()
    }

    pub fn remove(&self, number: BatchNumber) {
        self.waiting.lock().remove(&number);
    }

    pub(in crate::store) fn log_once(&self, number: BatchNumber, why: &str) {
        let mut logged = self.logged.lock();
        if logged.len() >= REPORTS_MAX {
            logged.clear();
        }
        if logged.insert(number) {
            tracing::error!("{why}");
        }
    }
}

/// By the hash of a route's name, since trimming reads through ledgers of its own.
#[derive(Default)]
pub struct AllDamageReports(Mutex<HashMap<u64, Arc<DamageReports>>>);

impl AllDamageReports {
    pub(super) fn of(&self, name_hash: u64) -> Arc<DamageReports> {
        self.0.lock().entry(name_hash).or_default().clone()
    }
}

/// None in place of damage. Trouble of the whole store stays an error.
pub fn unless_damaged<T>(read: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match read {
        Err(StoreError::Damaged(_)) => Ok(None),
        read => read.map(Some),
    }
}

/// As [`Store::read`], but a damaged value fails only its own answer. It is found by halving.
pub async fn read_past_damage(
    store: &dyn Store,
    route: &str,
    part: Part,
    numbers: &[BatchNumber],
) -> Result<Vec<PartRead>, StoreError> {
    let mut answers = Vec::with_capacity(numbers.len());
    let mut bytes = 0;
    let mut step = numbers.len();
    while answers.len() < numbers.len() && bytes < READ_BYTES_MAX {
        let rest = &numbers[answers.len()..];
        let asked = &rest[..step.min(rest.len())];
        match store.read(route, part, asked).await {
            Ok(values) => {
                let is_short = values.len() < asked.len();
                bytes += values.iter().flatten().map(Bytes::len).sum::<usize>();
                answers.extend(values.into_iter().map(Ok));
                if is_short {
                    break;
                }
                step *= 2;
            }
            Err(StoreError::Damaged(_)) if asked.len() > 1 => step = asked.len() / 2,
            Err(damage @ StoreError::Damaged(_)) => answers.push(Err(damage)),
            Err(error) => return Err(error),
        }
    }
    Ok(answers)
}

impl RouteLedger {
    /// Reads a part of as many of `numbers` as fit in one read, and moves `numbers` past them.
    pub async fn read_some(
        &self,
        part: Part,
        numbers: &mut &[BatchNumber],
    ) -> Result<Vec<(BatchNumber, PartRead)>, StoreError> {
        let values = read_past_damage(&**self.storage, &self.name, part, numbers).await?;
        let name_damage = |(&number, value): (&BatchNumber, PartRead)| match value {
            Err(why) => (number, Err(self.damaged(number, part, why))),
            Ok(Some(value)) if value.is_empty() => {
                (number, Err(self.damaged(number, part, "`migrate` or `repair` found it damaged")))
            }
            whole => (number, whole),
        };
        let read: Vec<_> = numbers.iter().zip(values).map(name_damage).collect();
        *numbers = &numbers[read.len()..];
        Ok(read)
    }

    /// Reports the batch, and returns the error that names it.
    pub fn damaged(&self, number: BatchNumber, part: Part, why: impl Display) -> StoreError {
        let what = match part {
            Part::State => "state",
            Part::Hashes => "hashes",
            Part::Call => "call",
            Part::Keys => "keys",
            Part::Journal(_) => "journal",
        };
        let why = format!("{}its {what} cannot be read: {why}", self.damage_preface(number));
        self.damage.log_once(number, &why);
        self.damage.add(number);
        StoreError::Damaged(why)
    }

    /// Whether `reason` is one that [`damaged`](Self::damaged) gave, and so quotes no secret.
    pub fn names_damage(&self, number: BatchNumber, reason: &str) -> bool {
        reason.starts_with("batch ") && reason.starts_with(&self.damage_preface(number))
    }

    fn damage_preface(&self, number: BatchNumber) -> String {
        format!("batch {number} of route {} is damaged: ", self.name)
    }

    /// The entries that `indexes` have for a batch whose own parts no longer say so.
    pub async fn entries_of(
        &self,
        number: BatchNumber,
        indexes: &[Index],
    ) -> Result<Vec<(Index, u64)>, StoreError> {
        let mut entries = Vec::new();
        for &index in indexes {
            let mut from = Some(Entry::at(0, number));
            while let Some(first) = from {
                let page = self.scan(index, first, ENTRIES_PAGE).await?;
                let own = page.iter().filter(|entry| entry.batch == number);
                entries.extend(own.map(|entry| (index, entry.rank)));
                // Under each rank, only one place can be this batch's.
                from = page.get(ENTRIES_PAGE - 1).and_then(|last| {
                    let rank = last.rank.checked_add(u64::from(last.batch >= number))?;
                    Some(Entry::at(rank, number))
                });
            }
        }
        Ok(entries)
    }
}
