//! Keeps the history within its age and size.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::Delivery;
use super::book::{Book, stamp_of};
use super::chore::Chore;
use crate::ledger::{Batch, BatchNumber, Counter, Footprint, Index, Prints};
use crate::store::{Change, Commit, Entry, NO_ROUTE, Part, StoreError, Writes};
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

type Closed = (BatchNumber, Bytes, Batch);

impl Chore for Trimming {
    async fn step(&mut self, delivery: &Delivery) -> Result<Duration, StoreError> {
        // Routes that have left the settings still have a history to trim.
        let mut names = delivery.storage.routes().await?;
        names.retain(|name| name != NO_ROUTE);
        let books = names.iter().map(|name| Book::new(name, delivery.storage.clone()));
        let books: Vec<_> = books.collect();
        if Instant::now() >= self.expire_at {
            let keep = self.history.keep;
            for book in &books {
                expire(book, book.storage.now().saturating_sub(keep.0)).await?;
                super::operations::expire_audit(book).await?;
            }
            self.expire_at = Instant::now() + (keep.duration() / 4).min(AGE_INTERVAL_MAX);
        }
        let started = Instant::now();
        self.shrink(&books).await?;
        let interval = SIZE_INTERVAL * (1 + books.len() / ROUTES_PER_INTERVAL) as u32;
        Ok(interval.saturating_sub(started.elapsed()))
    }
}

impl Trimming {
    pub fn new(history: History) -> Self {
        Self { history, expire_at: Instant::now() }
    }

    /// Removes the oldest batches of all routes together, until the rest fit.
    async fn shrink(&self, books: &[Book]) -> Result<(), StoreError> {
        let (mut excess, mut queues) = (-(self.history.bytes_max as i64), Vec::new());
        for book in books {
            let bytes = book.counters().await?[Counter::HistoryBytes];
            excess += bytes;
            queues.extend((bytes > 0).then(|| Queue::new(book, PAGE.div_ceil(books.len()))));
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
            excess -= queue.condemn_first().await? as i64;
            if excess <= 0 {
                break;
            }
            oldest.extend(queue.first_received_at().await?.map(|at| Reverse((at, nth))));
        }
        let last_commits = queues.into_iter().map(|queue| remove(queue.book, queue.condemned));
        try_join_all(last_commits).await.map(drop)
    }
}

/// One route's removable batches, read as they are needed.
struct Queue<'a> {
    book: &'a Book,
    read: VecDeque<Closed>,
    next: BatchNumber,
    /// Small at first, since of many routes each gives up only a few.
    page: usize,
    condemned: Vec<Change>,
}

impl<'a> Queue<'a> {
    fn new(book: &'a Book, page: usize) -> Self {
        Self { book, read: VecDeque::new(), next: 0, page, condemned: Vec::new() }
    }

    async fn first_received_at(&mut self) -> Result<Option<Millis>, StoreError> {
        if self.read.is_empty() {
            self.read = removable(self.book, self.next, self.page).await?.into();
            self.next = self.read.back().map_or(self.next, |(number, ..)| number + 1);
            self.page = (4 * self.page).min(PAGE);
        }
        Ok(self.read.front().map(|(.., batch)| batch.origin().received_at))
    }

    /// Returns the bytes that this frees.
    async fn condemn_first(&mut self) -> Result<u64, StoreError> {
        let Some(first) = self.read.pop_front() else { return Ok(0) };
        let bytes = first.2.stored_bytes();
        self.condemned.push(removal(first));
        if self.condemned.len() == PAGE {
            remove(self.book, std::mem::take(&mut self.condemned)).await?;
        }
        Ok(bytes)
    }
}

async fn expire(book: &Book, closed_before: Millis) -> Result<(), StoreError> {
    let mut first = 0;
    loop {
        let mut page = removable(book, first, PAGE).await?;
        let Some((last, _, batch)) = page.last() else { return Ok(()) };
        let done = batch.origin().received_at > closed_before;
        first = last + 1;
        page.retain(|(.., batch)| batch.closed_at().is_some_and(|at| at <= closed_before));
        remove(book, page.into_iter().map(removal).collect()).await?;
        if done {
            return Ok(());
        }
    }
}

/// Closed batches from `first` on that no comparison still needs.
async fn removable(
    book: &Book,
    first: BatchNumber,
    limit: usize,
) -> Result<Vec<Closed>, StoreError> {
    let mut numbers = book.batches_in(&[Index::History], first, limit).await?;
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    // Read in the order in which a batch passes through them, so that none slips between.
    let unchecked = book.batches_in(&[Index::Sending, Index::Uncompared], 0, 1).await?;
    let hits = book.scan(Index::Hit, Entry::default(), PAGE).await?;
    let unknown_hits = (hits.len() == PAGE).then_some(0);
    let needed = unchecked.into_iter().chain(hits.iter().map(|hit| hit.batch)).chain(unknown_hits);
    let first_needed = needed.min().unwrap_or(BatchNumber::MAX);
    numbers.retain(|number| *number < first_needed);
    let mut states = book.states_some(&mut &numbers[..], Batch::decode_outline).await?;
    states.retain(|(.., batch)| batch.closed_at().is_some());
    Ok(states)
}

fn removal((number, state, batch): Closed) -> Change {
    let mut writes = Writes::between(&batch.footprint(&Prints::default()), &Footprint::default());
    // The totals go on counting what has left the history.
    let bytes = writes.deltas[Counter::HistoryBytes];
    writes.deltas = Default::default();
    writes.deltas[Counter::HistoryBytes] = bytes;
    writes.delete = vec![Part::State, Part::Prints, Part::Call];
    writes.delete.extend((0..batch.journal_len()).map(Part::Journal));
    Change { batch: number, expect: stamp_of(&state), writes, ..Change::default() }
}

async fn remove(book: &Book, changes: Vec<Change>) -> Result<(), StoreError> {
    if changes.is_empty() {
        return Ok(());
    }
    book.storage.commit(&book.name, Commit { changes, ..Commit::default() }).await
}
