//! Makes a damaged batch one that can be listed and closed, with its open items ERROR.
//!
//! | Damaged | What is done |
//! |---|---|
//! | the call | nothing more: it cannot be had again |
//! | the hashes | they are made again from the call, or else marked as lost |
//! | the state | it is [rebuilt](state) from the journal |
//! | the search texts | nothing at all: a search and trimming read the call instead |
//! | a journal entry | nothing at all: each reader of the journal does without it |

mod from_parts;
mod marking;
mod recount;
mod state;

use backorder_codec::Request;
use bytes::Bytes;

pub use self::from_parts::from_parts;
use self::marking::mark;
use super::tracked::Route;
use crate::ledger::{Batch, BatchNumber, HashesCondition, Index, ItemHashes};
use crate::store::{LoadedBatch, Part, StoreError, stamp_of, unless_damaged};

const MISSING: &str = "the store does not have it";

/// As [`RouteLedger::load_some`](crate::store::RouteLedger::load_some), with damaged batches too.
pub async fn load_some(
    route: &Route,
    numbers: &mut &[BatchNumber],
) -> Result<Vec<LoadedBatch>, StoreError> {
    let all = *numbers;
    let mut batches = route.ledger.load_some(numbers).await?;
    let asked = &all[..all.len() - numbers.len()];
    if batches.len() == asked.len() {
        return Ok(batches);
    }
    for &number in asked {
        if batches.iter().all(|loaded| loaded.number != number) {
            // A store that takes no writes must still show the other batches.
            _ = Box::pin(salvage(route, number)).await;
            batches.extend(route.ledger.load(number).await?);
        }
    }
    batches.sort_unstable_by_key(|loaded| loaded.number);
    Ok(batches)
}

pub async fn load(route: &Route, number: BatchNumber) -> Result<Option<LoadedBatch>, StoreError> {
    Ok(load_some(route, &mut &[number][..]).await?.pop())
}

/// None only if the whole batch has left the history.
pub async fn call(route: &Route, number: BatchNumber) -> Result<Option<Request>, StoreError> {
    let ledger = &route.ledger;
    let call = ledger.call(number).await?;
    if call.is_none() && ledger.storage.stamp(&ledger.name, number).await?.is_some() {
        return Err(ledger.damaged(number, Part::Call, MISSING));
    }
    Ok(call)
}

/// Returns false if it must be done again, once the batch is no longer with B.
pub async fn salvage(route: &Route, number: BatchNumber) -> Result<bool, StoreError> {
    const CONFLICTS_MAX: usize = 8;
    for _ in 0..CONFLICTS_MAX {
        match try_salvage(route, number).await {
            Err(StoreError::Conflict) => {}
            done => return done,
        }
    }
    Err(StoreError::Conflict)
}

async fn try_salvage(route: &Route, number: BatchNumber) -> Result<bool, StoreError> {
    let ledger = &route.ledger;
    // The stamp is read first, so that no state that is written meanwhile can be replaced.
    let stamp = ledger.storage.stamp(&ledger.name, number).await?;
    let state = ledger.part(number, Part::State).await;
    let decode = |state: Bytes| Ok((ledger.decode(number, &state)?, state));
    let (batch, state) = match state.and_then(|state| state.map(decode).transpose()) {
        Ok(Some(whole)) => whole,
        Err(StoreError::Damaged(why)) => {
            return state::rebuild(route, number, stamp, why).await.map(|()| true);
        }
        Err(error) => return Err(error),
        // Trimming removes all parts at once.
        Ok(None) if unless_damaged(ledger.part(number, Part::Hashes).await)? == Some(None) => {
            return Ok(true);
        }
        // It has just been recorded.
        Ok(None) if ledger.storage.stamp(&ledger.name, number).await?.is_some() => return Ok(true),
        Ok(None) => {
            let why = ledger.damaged(number, Part::State, MISSING).to_string();
            return state::rebuild(route, number, None, why).await.map(|()| true);
        }
    };
    let hashes = ledger.part(number, Part::Hashes).await;
    let call = ledger.call(number).await;
    if ledger.storage.stamp(&ledger.name, number).await? != stamp_of(&state) {
        return Err(StoreError::Conflict);
    }
    let call = needed(route, number, Part::Call, call)?;
    match (needed(route, number, Part::Hashes, hashes)?, call) {
        (Ok(_), Ok(_)) => Ok(true),
        (Ok(hashes), Err(why)) => {
            let loaded = LoadedBatch::new(number, state, batch, ItemHashes(hashes));
            let is_leased = loaded.batch.lease().is_some();
            mark(route, loaded, why, HashesCondition::Whole).await?;
            Ok(!is_leased)
        }
        (Err(why), call) => {
            let is_replay = batch.origin().replay_of.is_some();
            let items = call.ok().and_then(|call| route.read_recorded(&batch, &call).ok());
            let (hashes, hashes_condition) = match items {
                Some(items) => {
                    (ItemHashes::pack(items.hashes(), is_replay), HashesCondition::Rebuilt)
                }
                None if batch.origin().read_by.is_none() => {
                    (ItemHashes::pack(&[], is_replay), HashesCondition::Rebuilt)
                }
                None => (ItemHashes::lost(is_replay), HashesCondition::Lost),
            };
            let loaded = with_new_hashes(route, number, state, batch, hashes).await?;
            mark(route, loaded, why, hashes_condition).await.map(|()| true)
        }
    }
}

/// A part that the batch must have, or else why it cannot be read.
fn needed<T>(
    route: &Route,
    number: BatchNumber,
    part: Part,
    read: Result<Option<T>, StoreError>,
) -> Result<Result<T, String>, StoreError> {
    match read.and_then(|it| it.ok_or_else(|| route.ledger.damaged(number, part, MISSING))) {
        Err(StoreError::Damaged(why)) => Ok(Err(why)),
        read => read.map(Ok),
    }
}

/// The lanes of its keys followed from the old hashes, so only the index can say which they are.
async fn with_new_hashes(
    route: &Route,
    number: BatchNumber,
    state: Bytes,
    batch: Batch,
    hashes: ItemHashes,
) -> Result<LoadedBatch, StoreError> {
    let mut footprint = batch.footprint(&ItemHashes::default());
    if footprint.entries.iter().any(|(index, _)| *index == Index::Lane) {
        footprint.entries.retain(|(index, _)| *index != Index::Lane);
        footprint.entries.extend(route.ledger.entries_of(number, &[Index::Lane]).await?);
    }
    Ok(LoadedBatch::in_place_of(number, stamp_of(&state), footprint, batch, hashes))
}
