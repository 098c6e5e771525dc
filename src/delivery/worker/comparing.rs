//! Compares open items with later ones, which is what keeps old from overwriting new.
//!
//! An item's watch and the mark `uncompared` are written together. The batches recorded before that
//! are read here. The first one after it with the item's key is reported by the store as a hit, which
//! ends the watch until a comparison sets it again. No item is leased while it has the mark, or while a
//! batch with its key is among the hits.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::crossings;
use super::versions::Versions;
use crate::background::{Background, Chore};
use crate::delivery::dedupe;
use crate::ledger::{BatchNumber, Event, Findings, Index, JournalEvent, LaterItems};
use crate::route::{Route, contents};
use crate::store::{Change, Entry, LoadedBatch, ReadAhead, SaveOptions, StoreError};

const PAGE: usize = 1024;
/// Each pass reads the hashes of all later batches. So the passes grow with each so many batches that
/// wait, and otherwise take little memory.
const BATCHES_PER_GROWTH: usize = 256;

/// For each batch, the later ones that have hit it, in order.
type Hits = BTreeMap<BatchNumber, Vec<BatchNumber>>;

pub struct Comparing(pub Arc<Route>);

impl Chore for Comparing {
    async fn step(&mut self, background: &Background) -> Result<Duration, StoreError> {
        let ledger = &self.0.ledger;
        ledger.end_needless_content_demand().await?;
        let (uncompared, hit_entries) = tokio::try_join!(
            ledger.batches_in(&[Index::Uncompared], 0, PAGE),
            ledger.scan(Index::Hit, Entry::default(), PAGE),
        )?;
        let mut hits = hits_of(&hit_entries);
        let mut numbers: Vec<_> = uncompared.iter().chain(hits.keys()).copied().collect();
        numbers.sort_unstable();
        numbers.dedup();
        let times = 1 + numbers.len().min(PAGE) / BATCHES_PER_GROWTH;
        let mut unloaded = &numbers[..];
        while !unloaded.is_empty() {
            let batches = ledger.load_more_cached(&mut unloaded, times).await?;
            compare(&self.0, batches, &mut hits).await?;
        }
        // The batches left in `hits` have since been closed and trimmed.
        for (batch, hits_seen) in hits {
            let change = Change { batch, hits_seen, ..Change::default() };
            ledger.storage.commit(&ledger.name, change.into()).await?;
        }
        let has_more = uncompared.len() == PAGE || hit_entries.len() == PAGE;
        Ok(if has_more { Duration::ZERO } else { background.poll_interval() })
    }

    fn wakeup(&self) -> Option<&Notify> {
        Some(&self.0.ledger.wakeups.uncompared)
    }
}

fn hits_of(entries: &[Entry]) -> Hits {
    let mut hits = Hits::new();
    for hit in entries {
        hits.entry(hit.rank).or_default().push(hit.batch);
    }
    hits
}

/// What the later batches mean for `batches`, and the last of those.
async fn see_later(
    route: &Route,
    batches: &[LoadedBatch],
    hits: &Hits,
) -> Result<(LaterItems, BatchNumber), StoreError> {
    let mut later = LaterItems::default();
    let mut first_unseen = BatchNumber::MAX;
    for loaded in batches {
        let first_uncompared = later.ask_for(loaded.number, &loaded.batch, &loaded.hashes);
        let first_hit = hits.get(&loaded.number).and_then(|hits| hits.first().copied());
        first_unseen = first_uncompared.into_iter().chain(first_hit).fold(first_unseen, Ord::min);
    }
    let last_batch = contents::see_all_from(route, first_unseen, &mut later).await?;
    Ok((later, last_batch))
}

/// Gives its contents to each batch that lacks them and has a key that has come again. Returns
/// those that have got them.
async fn work_out_contents(
    route: &Route,
    batches: &mut [LoadedBatch],
    later: &LaterItems,
) -> Result<HashSet<BatchNumber>, StoreError> {
    let lacks_contents = |LoadedBatch { number, batch, hashes, .. }: &LoadedBatch| {
        hashes.lacks_contents()
            && !batch.newer_versions(*number, hashes, later, route.rules()).is_empty()
    };
    let lacking: Vec<_> = batches.iter_mut().filter(|loaded| lacks_contents(loaded)).collect();
    let mut calls = ReadAhead::new(&route.ledger, lacking.iter().map(|it| it.number).collect());
    let mut worked_out = HashSet::new();
    for LoadedBatch { number, hashes, .. } in lacking {
        *hashes = contents::work_out(route, &mut calls, *number, hashes).await?;
        worked_out.extend((!hashes.lacks_contents()).then_some(*number));
    }
    Ok(worked_out)
}

/// Takes the hits on `batches` out of `hits`.
async fn compare(
    route: &Route,
    mut batches: Vec<LoadedBatch>,
    hits: &mut Hits,
) -> Result<(), StoreError> {
    let (mut later, mut last_batch) = see_later(route, &batches, hits).await?;
    let worked_out = work_out_contents(route, &mut batches, &later).await?;
    // A key that comes again only now is left to `Versions`, so that a busy route cannot keep this going.
    if !worked_out.is_empty() {
        (later, last_batch) = see_later(route, &batches, hits).await?;
    }

    let mut work = Vec::with_capacity(batches.len());
    for loaded in batches {
        let mut newer =
            loaded.batch.newer_versions(loaded.number, &loaded.hashes, &later, route.rules());
        crossings::drop_uncrossed(route, &loaded, &mut newer).await?;
        work.push((loaded, newer));
    }
    let mut found = work.iter().flat_map(|(_, newer)| newer);
    if route.settings.dedupe.is_some() && found.any(|version| version.may_have_crossed) {
        dedupe::after_crossing(route).await?;
    }
    let mut versions = Versions::new(route, &work);
    let mut compared = Vec::with_capacity(work.len());
    for (mut loaded, newer) in work {
        let (differences, fresh_hashes) = versions.compare(&loaded, &newer).await;
        let hits_seen = hits.remove(&loaded.number).unwrap_or_default();
        let crossed = newer.iter().filter(|version| version.may_have_crossed);
        let findings = Findings {
            first_hit: hits_seen.first().copied(),
            differences,
            crossed: crossed.map(|version| (version.position, version.newer.0)).collect(),
            ..Findings::new(loaded.number, &loaded.hashes, &later, last_batch)
        };
        route.apply(&mut loaded.batch, Event::Compared(&findings));
        let is_renewed = fresh_hashes.is_some_and(|fresh| loaded.renew_contents(&fresh));
        let new_hashes = is_renewed || worked_out.contains(&loaded.number);
        let options =
            SaveOptions { hits_seen, new_hashes, ..SaveOptions::event(JournalEvent::Compared) };
        compared.push((loaded, options));
    }
    route.ledger.save_each(compared).await
}
