//! The calls of a deduplicating route that this replica has under way.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::call::{Answer, Failure, FailureKind};
use crate::ledger::{BatchNumber, ItemHashes};
use crate::store::LoadedBatch;
use crate::units::Millis;

const ENDED_EARLY_MAX: usize = 64;

/// The batch whose reply is a call's answer.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub number: BatchNumber,
    pub received_at: Millis,
}

impl Recorded {
    pub fn of(loaded: &LoadedBatch) -> Self {
        Self { number: loaded.number, received_at: loaded.batch.origin().received_at }
    }
}

#[derive(Default)]
pub struct UnderWay(Mutex<Calls>);

#[derive(Default)]
struct Calls {
    arrived: u64,
    by_arrival: BTreeMap<u64, ItemHashes>,
    /// By a call's hash, the one that equal calls follow, and when it arrived.
    leaders: HashMap<u128, (u64, Leader)>,
    /// By arrival, the latest calls whose sends have ended while an earlier call was under way.
    ended_early: BTreeMap<u64, ItemHashes>,
    /// The latest arrival for which `ended_early` had no room.
    forgotten: u64,
}

/// The calls that came after some call, and whose sends ended before its own.
pub enum Passed {
    By(Vec<ItemHashes>),
    ByMany,
}

#[derive(Default)]
struct Progress {
    batch: Option<Recorded>,
    answer: Option<Answer>,
}

/// A call is under way until this is dropped.
pub struct Joined<'a> {
    under_way: &'a UnderWay,
    arrived: u64,
    call_hash: Option<u128>,
    hashes: ItemHashes,
    progress: watch::Sender<Progress>,
}

/// An equal call that came earlier.
#[derive(Clone)]
pub struct Leader(watch::Receiver<Progress>);

impl UnderWay {
    /// With no leader to follow, the call leads those that are equal to it.
    pub fn join(
        &self,
        call_hash: Option<u128>,
        hashes: ItemHashes,
    ) -> (Joined<'_>, Option<Leader>) {
        let progress = watch::Sender::default();
        let mut calls = self.0.lock();
        calls.arrived += 1;
        let arrived = calls.arrived;
        calls.by_arrival.insert(arrived, hashes.clone());
        let leader = call_hash.and_then(|hash| {
            let own = || (arrived, Leader(progress.subscribe()));
            let (since, leader) = calls.leaders.entry(hash).or_insert_with(own);
            (*since != arrived).then(|| leader.clone())
        });
        (Joined { under_way: self, arrived, call_hash, hashes, progress }, leader)
    }
}

impl Leader {
    /// None if the call was answered without a batch.
    pub async fn batch(&mut self) -> Option<Recorded> {
        self.0.wait_for(|it| it.batch.is_some() || it.answer.is_some()).await.ok()?.batch
    }

    pub async fn answer(mut self) -> Answer {
        let shared = self.0.wait_for(|it| it.answer.is_some()).await.ok();
        let shared = shared.and_then(|it| it.answer.clone());
        shared.unwrap_or_else(|| Err(Failure::new(FailureKind::Lost, "the proxy is stopping")))
    }
}

impl Joined<'_> {
    pub fn hashes(&self) -> &ItemHashes {
        &self.hashes
    }

    /// Those of each call that came earlier, is still under way, and is not this one again.
    pub fn earlier_hashes(&self) -> Vec<ItemHashes> {
        let calls = self.under_way.0.lock();
        let earlier = calls.by_arrival.range(..self.arrived).map(|(_, hashes)| hashes);
        earlier.filter(|hashes| **hashes != self.hashes).cloned().collect()
    }

    pub fn end_send(&self) -> Passed {
        let mut calls = self.under_way.0.lock();
        let passed = if calls.forgotten > self.arrived {
            Passed::ByMany
        } else {
            Passed::By(calls.ended_early.range(self.arrived..).map(|it| it.1.clone()).collect())
        };
        calls.ended_early.insert(self.arrived, self.hashes.clone());
        if calls.ended_early.len() > ENDED_EARLY_MAX
            && let Some((arrived, _)) = calls.ended_early.pop_first()
        {
            calls.forgotten = calls.forgotten.max(arrived);
        }
        passed
    }

    /// Equal calls follow this one from now on.
    pub fn take_the_lead(&self) {
        let Some(hash) = self.call_hash else { return };
        let own = (self.arrived, Leader(self.progress.subscribe()));
        self.under_way.0.lock().leaders.insert(hash, own);
    }

    pub fn note_batch(&self, batch: Recorded) {
        self.progress.send_modify(|progress| progress.batch = Some(batch));
    }

    pub fn share(&self, answer: &Answer) {
        self.progress.send_modify(|progress| progress.answer = Some(answer.clone()));
    }
}

impl Drop for Joined<'_> {
    fn drop(&mut self) {
        let mut calls = self.under_way.0.lock();
        calls.by_arrival.remove(&self.arrived);
        let oldest = calls.by_arrival.keys().next().copied().unwrap_or(u64::MAX);
        while let Some(ended) = calls.ended_early.first_entry().filter(|it| *it.key() <= oldest) {
            ended.remove();
        }
        if let Some(hash) = self.call_hash
            && calls.leaders.get(&hash).is_some_and(|(since, _)| *since == self.arrived)
        {
            calls.leaders.remove(&hash);
        }
    }
}
