//! Copies a route's batches. Index entries, watches and totals follow from their footprints.

use bytes::Bytes;
use futures_util::future::try_join_all;

use super::notes::Trimmed;
use super::{Harm, RouteReport, Standing};
use crate::ledger::{Batch, BatchNumber, Counter, Counters, Footprint, ItemHashes};
use crate::route::{Route, salvage};
use crate::store::embedded::{FoundBatch, RouteRemains};
use crate::store::{
    Change, Commit, Entry, Part, READ_BYTES_MAX, RouteLedger, StoreError, Writes, encoded_batch,
};

const BATCHES_A_COMMIT: usize = 512;

pub struct BatchCopy<'a> {
    pub found: &'a RouteRemains<'a>,
    pub ledger: &'a RouteLedger,
    /// None if it has left the settings.
    pub route: Option<&'a Route>,
    pub trimmed: Trimmed,
    /// A later item may have passed with no trace in the hits.
    pub is_in_doubt: bool,
}

/// What is to go into one commit.
#[derive(Default)]
struct Pending {
    changes: Vec<Change>,
    bytes: usize,
    to_salvage: Vec<BatchNumber>,
}

impl BatchCopy<'_> {
    /// Returns the route's last batch number.
    pub async fn run(&self, report: &mut RouteReport) -> Result<BatchNumber, StoreError> {
        self.hits().await?;
        let last = self.pass(false, report).await?;
        let (counted, is_last) = self.found.totals();
        if !is_last || has_less(self.ledger.counters().await?, counted) {
            self.pass(true, report).await?;
        }
        if let Some(indexed) = self.found.last_indexed_batch() {
            report.add(
                Standing::Open,
                Harm::Everything,
                last.max(indexed) + 1..=counted.last_batch(),
            );
        }
        Ok(last.max(counted.last_batch()))
    }

    /// A hit is an entry of the later batch, so it is written while no batch has a state.
    async fn hits(&self) -> Result<(), StoreError> {
        let mut from = Entry::default();
        while let hits = self.found.hits(from, BATCHES_A_COMMIT)?
            && let Some(last) = hits.last()
        {
            from = last.next();
            let commit = Commit { changes: Change::of_hits(hits), ..Commit::default() };
            self.ledger.storage.commit(&self.ledger.name, commit).await?;
        }
        Ok(())
    }

    /// Copies the batches that may be what trimming has left, or else the others. Returns the last
    /// number that it met.
    async fn pass(
        &self,
        wants_leftovers: bool,
        report: &mut RouteReport,
    ) -> Result<BatchNumber, StoreError> {
        let indexed = self.found.last_indexed_batch();
        let mut pending = Pending::default();
        let mut last = 0;
        while let Some(found) = self.found.batch_from(last + 1)? {
            if let Some(indexed) = indexed.filter(|_| !wants_leftovers) {
                report.add(
                    Standing::Open,
                    Harm::Everything,
                    last.max(indexed) + 1..=found.number - 1,
                );
            }
            last = found.number;
            let state = state_of(&found);
            let has_call = found.parts.iter().any(|(part, _)| *part == Part::Call);
            let is_leftover = indexed.is_none()
                && state.as_ref().is_none_or(|(_, batch)| batch.closed_at().is_some() && !has_call);
            let is_gone = found.parts.is_empty()
                || self.trimmed.contains(found.number)
                || (is_leftover && state.is_none() && !has_call);
            if !is_gone && is_leftover == wants_leftovers {
                self.add(found, state, &mut pending, report)?;
            }
            if pending.changes.len() >= BATCHES_A_COMMIT || pending.bytes >= READ_BYTES_MAX {
                self.write(std::mem::take(&mut pending)).await?;
            }
        }
        self.write(pending).await?;
        Ok(last)
    }

    fn add(
        &self,
        found: FoundBatch,
        state: Option<(Bytes, Batch)>,
        pending: &mut Pending,
        report: &mut RouteReport,
    ) -> Result<(), StoreError> {
        let number = found.number;
        let journal_len = state.as_ref().map_or(journal_len_of(&found), |it| it.1.journal_len());
        // The store reads an empty value as a damaged one.
        let mut put: Vec<_> = Part::all(journal_len)
            .map(|part| (part, value_of(&found, part).unwrap_or_default()))
            .filter(|(part, value)| {
                *part != Part::State && (*part != Part::Keys || !value.is_empty())
            })
            .collect();
        let mut harms = Vec::new();
        for (part, _) in put.iter().filter(|(_, value)| value.is_empty()) {
            let harm = match part {
                Part::Call => Harm::Call,
                Part::Hashes => Harm::Hashes,
                _ => Harm::Journal,
            };
            harms.push(harm);
            if harm != Harm::Journal && pending.to_salvage.last() != Some(&number) {
                pending.to_salvage.push(number);
            }
        }
        let pricing = self.ledger.pricing();
        let stamp = fastrand::u64(..).to_le_bytes();
        let standing;
        let (state, footprint) = match state {
            Some((mut state, mut batch)) => {
                if self.is_in_doubt && batch.compare_and_alert_anew() {
                    state = batch.encode(stamp.into())?.into();
                }
                let hashes = ItemHashes(value_of(&found, Part::Hashes).unwrap_or_default());
                standing = standing_of(&batch);
                (state, batch.footprint(&hashes))
            }
            None => {
                harms.push(Harm::State);
                let why = self.ledger.damaged(number, Part::State, "`repair` found it lost");
                let owes_callback = self.found.may_owe_callback(number)?;
                let now = self.ledger.storage.now();
                let (mut batch, hashes) =
                    salvage::from_parts(self.route, &put, owes_callback, why.to_string(), now);
                standing = standing_of(&batch);
                put.retain(|(part, _)| *part != Part::Hashes);
                put.push((Part::Hashes, hashes.0.clone()));
                pricing.charge_parts(batch.charge_mut(), &mut put);
                pricing.state(stamp, &mut batch, &hashes)?
            }
        };
        harms.into_iter().for_each(|harm| report.add(standing, harm, number..=number));
        put.push((Part::State, state));
        report.batches += 1;
        pending.bytes += put.iter().map(|(_, value)| value.len()).sum::<usize>();
        let writes = Writes { put, ..Writes::between(&Footprint::default(), &footprint) };
        pending.changes.push(Change { batch: number, writes, ..Change::default() });
        Ok(())
    }

    /// A route that has left the settings is salvaged by the proxy that serves it again.
    async fn write(&self, Pending { changes, to_salvage, .. }: Pending) -> Result<(), StoreError> {
        self.ledger
            .storage
            .commit(&self.ledger.name, Commit { changes, ..Commit::default() })
            .await?;
        if let Some(route) = self.route {
            try_join_all(to_salvage.iter().map(|number| salvage::salvage(route, *number))).await?;
        }
        Ok(())
    }
}

fn standing_of(batch: &Batch) -> Standing {
    if batch.items().iter().any(|item| item.is_open()) { Standing::Open } else { Standing::Closed }
}

/// Whether the totals count batches that are yet to be found.
fn has_less(found: Counters, counted: Counters) -> bool {
    let sizes = [Counter::BacklogBytes, Counter::HistoryBytes];
    found.open() < counted.open() || sizes.iter().any(|size| found[*size] < counted[*size])
}

fn value_of(found: &FoundBatch, wanted: Part) -> Option<Bytes> {
    found.parts.iter().find(|(part, _)| *part == wanted)?.1.clone()
}

fn journal_len_of(found: &FoundBatch) -> u32 {
    let lens = found.parts.iter().map(|(part, _)| match part {
        Part::Journal(nth) => nth + 1,
        _ => 0,
    });
    lens.max().unwrap_or(0)
}

/// A state that knows less than the journal is not the last.
fn state_of(found: &FoundBatch) -> Option<(Bytes, Batch)> {
    let state = value_of(found, Part::State)?;
    let batch = Batch::decode(encoded_batch(&state)).ok()?;
    (batch.journal_len() >= journal_len_of(found)).then_some((state, batch))
}
