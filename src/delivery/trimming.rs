//! Keeps the history within its age and size.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::Delivery;
use super::book::{Book, stamp_of};
use super::chore::Chore;
use crate::ledger::{Batch, BatchNumber, Counter, Footprint, Index, Prints};
use crate::store::{Change, Commit, Entry, NO_ROUTE, Part, StoreError, Writes};
use crate::units::{Millis, Period};

const PAGE: usize = 512;
const SIZE_INTERVAL: Duration = Duration::from_millis(250);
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
        let more = self.shrink(&books).await?;
        Ok(if more { Duration::ZERO } else { SIZE_INTERVAL })
    }
}

impl Trimming {
    pub fn new(history: History) -> Self {
        Self { history, expire_at: Instant::now() }
    }

    /// Removes a page from the route with the oldest history. Returns whether more must go.
    async fn shrink(&self, books: &[Book]) -> Result<bool, StoreError> {
        let mut excess = -(self.history.bytes_max as i64);
        for book in books {
            excess += book.counters().await?[Counter::HistoryBytes];
        }
        if excess <= 0 {
            return Ok(false);
        }
        let mut oldest: Option<(Millis, &Book)> = None;
        for book in books {
            if let Some((.., batch)) = removable(book, 0, 1).await?.first() {
                let received_at = batch.origin().received_at;
                oldest = oldest.filter(|(at, _)| *at <= received_at).or(Some((received_at, book)));
            }
        }
        let Some((_, book)) = oldest else { return Ok(false) };
        let mut page = removable(book, 0, PAGE).await?;
        page.retain(|(.., batch)| {
            let needed = excess > 0;
            excess -= if needed { batch.stored_bytes() as i64 } else { 0 };
            needed
        });
        remove(book, page).await?;
        Ok(excess > 0)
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
        remove(book, page).await?;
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

async fn remove(book: &Book, closed: Vec<Closed>) -> Result<(), StoreError> {
    let change = |(number, state, batch): Closed| {
        let mut writes =
            Writes::between(&batch.footprint(&Prints::default()), &Footprint::default());
        // The totals go on counting what has left the history.
        let bytes = writes.deltas[Counter::HistoryBytes];
        writes.deltas = Default::default();
        writes.deltas[Counter::HistoryBytes] = bytes;
        writes.delete = vec![Part::State, Part::Prints, Part::Call];
        writes.delete.extend((0..batch.journal_len()).map(Part::Journal));
        Change { batch: number, expect: stamp_of(&state), writes, ..Change::default() }
    };
    let changes: Vec<_> = closed.into_iter().map(change).collect();
    if changes.is_empty() {
        return Ok(());
    }
    book.storage.commit(&book.name, Commit { changes, ..Commit::default() }).await
}
