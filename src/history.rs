//! Keeps the history within its age and size.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use crate::background::Background;
use crate::background::Chore;
use crate::ledger::{BatchNumber, Counter, Footprint, Index};
use crate::store::{Change, Commit, Entry, NO_ROUTE, Part, StoreError, StoredOutline, Writes};
use crate::store::{RouteLedger, stamp_of};
use crate::units::{Millis, Period};

const PAGE: usize = 512;
const SIZE_INTERVAL: Duration = Duration::from_millis(250);
/// Each look at the size reads from every route, so with many routes the looks are further apart.
const ROUTES_PER_INTERVAL: usize = 64;
const AGE_INTERVAL_MAX: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct History {
    pub keep: Period,
    /// For all routes together.
    pub bytes_max: u64,
}

pub struct Trimming {
    history: History,
    expire_at: Instant,
}

impl Chore for Trimming {
    async fn step(&mut self, background: &Background) -> Result<Duration, StoreError> {
        // Routes that have left the settings still have a history to trim.
        let mut names = background.storage.routes().await?;
        names.retain(|name| name != NO_ROUTE);
        let ledgers = names.iter().map(|name| RouteLedger::new(name, background.storage.clone()));
        let ledgers: Vec<_> = ledgers.collect();
        if Instant::now() >= self.expire_at {
            let keep = self.history.keep;
            for ledger in &ledgers {
                expire(ledger, ledger.storage.now().saturating_sub(keep.0)).await?;
            }
            self.expire_at = Instant::now() + (keep.duration() / 4).min(AGE_INTERVAL_MAX);
        }
        let started = Instant::now();
        self.shrink(&ledgers).await?;
        let interval = SIZE_INTERVAL * (1 + ledgers.len() / ROUTES_PER_INTERVAL) as u32;
        Ok(interval.saturating_sub(started.elapsed()))
    }
}

impl Trimming {
    pub fn new(history: History) -> Self {
        Self { history, expire_at: Instant::now() }
    }

    /// Removes the oldest batches of all routes together, until the rest fit.
    async fn shrink(&self, ledgers: &[RouteLedger]) -> Result<(), StoreError> {
        let mut excess = -(self.history.bytes_max as i64);
        let mut queues = Vec::new();
        for ledger in ledgers {
            let bytes = ledger.counters().await?[Counter::HistoryBytes];
            excess += bytes;
            if bytes > 0 {
                queues.push(Queue::new(ledger, PAGE.div_ceil(ledgers.len())));
            }
        }
        if excess <= 0 {
            return Ok(());
        }
        let mut oldest = BinaryHeap::new();
        for (nth, queue) in queues.iter_mut().enumerate() {
            oldest.extend(queue.first_received_at().await?.map(|at| Reverse((at, nth))));
        }
        while let Some(Reverse((_, nth))) = oldest.pop() {
            let queue = &mut queues[nth];
            excess -= queue.mark_first_for_removal().await? as i64;
            if excess <= 0 {
                break;
            }
            oldest.extend(queue.first_received_at().await?.map(|at| Reverse((at, nth))));
        }
        let last_commits = queues.into_iter().map(|queue| remove(queue.ledger, queue.to_remove));
        try_join_all(last_commits).await.map(drop)
    }
}

/// One route's removable batches, read as they are needed.
struct Queue<'a> {
    ledger: &'a RouteLedger,
    read: VecDeque<StoredOutline>,
    next: BatchNumber,
    /// The page is small at first, since of many routes each gives up only a few batches.
    page: usize,
    to_remove: Vec<Change>,
}

impl<'a> Queue<'a> {
    fn new(ledger: &'a RouteLedger, page: usize) -> Self {
        Self { ledger, read: VecDeque::new(), next: 0, page, to_remove: Vec::new() }
    }

    async fn first_received_at(&mut self) -> Result<Option<Millis>, StoreError> {
        if self.read.is_empty() {
            self.read = removable(self.ledger, self.next, self.page).await?.into();
            self.next = self.read.back().map_or(self.next, |last| last.number + 1);
            self.page = (4 * self.page).min(PAGE);
        }
        Ok(self.read.front().map(|first| first.outline.origin().received_at))
    }

    /// Marks the first batch for removal, and returns the bytes that this frees.
    async fn mark_first_for_removal(&mut self) -> Result<u64, StoreError> {
        let Some(first) = self.read.pop_front() else { return Ok(0) };
        let bytes = first.outline.charge();
        self.to_remove.push(removal(first));
        if self.to_remove.len() == PAGE {
            remove(self.ledger, std::mem::take(&mut self.to_remove)).await?;
        }
        Ok(bytes)
    }
}

async fn expire(ledger: &RouteLedger, closed_before: Millis) -> Result<(), StoreError> {
    let mut first = 0;
    loop {
        let mut page = removable(ledger, first, PAGE).await?;
        let Some(last) = page.last() else { return Ok(()) };
        let done = last.outline.origin().received_at > closed_before;
        first = last.number + 1;
        page.retain(|stored| {
            stored.outline.phase().closed_at().is_some_and(|at| at <= closed_before)
        });
        remove(ledger, page.into_iter().map(removal).collect()).await?;
        if done {
            return Ok(());
        }
    }
}

/// Closed batches from `first` on that no comparison still needs.
async fn removable(
    ledger: &RouteLedger,
    first: BatchNumber,
    limit: usize,
) -> Result<Vec<StoredOutline>, StoreError> {
    let mut numbers = ledger.batches_in(&[Index::History], first, limit).await?;
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    // The indexes are read in the order in which a batch passes through them, so that none slips
    // between.
    let unchecked = ledger.batches_in(&[Index::Sending, Index::Uncompared], 0, 1).await?;
    let hits = ledger.scan(Index::Hit, Entry::default(), PAGE).await?;
    // A comparison that clears a hit can leave its batch uncompared.
    let rewatched = ledger.batches_in(&[Index::Uncompared], 0, 1).await?;
    let unknown_hits = (hits.len() == PAGE).then_some(0);
    let needed = unchecked
        .into_iter()
        .chain(rewatched)
        .chain(hits.iter().map(|hit| hit.batch))
        .chain(unknown_hits);
    let first_needed = needed.min().unwrap_or(BatchNumber::MAX);
    // A closed batch that was hit may yet turn out to have crossed newer content.
    let was_hit = |number: &BatchNumber| hits.binary_search_by_key(number, |hit| hit.rank).is_ok();
    numbers.retain(|number| *number < first_needed && !was_hit(number));
    let mut closed = ledger.outlines_some(&mut &numbers[..]).await?;
    closed.retain(|stored| stored.outline.phase().closed_at().is_some());
    Ok(closed)
}

fn removal(StoredOutline { number, state, outline }: StoredOutline) -> Change {
    let mut writes = Writes::between(&outline.entries_when_closed(), &Footprint::default());
    // The other totals go on counting what has left the history.
    writes.deltas[Counter::HistoryBytes] = -(outline.charge() as i64);
    writes.delete = vec![Part::State, Part::Hashes, Part::Call];
    writes.delete.extend((0..outline.journal_len()).map(Part::Journal));
    Change { batch: number, expect: stamp_of(&state), writes, ..Change::default() }
}

async fn remove(ledger: &RouteLedger, changes: Vec<Change>) -> Result<(), StoreError> {
    if changes.is_empty() {
        return Ok(());
    }
    ledger.storage.commit(&ledger.name, Commit { changes, ..Commit::default() }).await
}
