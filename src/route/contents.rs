//! Works out the contents of items from their stored call, where a comparison needs them.
//!
//! Hashing content is the largest cost of a call, and matters only once a key comes again while its
//! item is open.

use super::salvage::salvage;
use super::tracked::Route;
use crate::ledger::{BatchNumber, ItemHashes, LaterItems};
use crate::store::{Part, ReadAhead, StoreError, unless_damaged};

/// The batch's hashes, with their contents if its call still gives the same items.
pub async fn work_out(
    route: &Route,
    calls: &mut ReadAhead<'_>,
    number: BatchNumber,
    hashes: &ItemHashes,
) -> Result<ItemHashes, StoreError> {
    if !hashes.lacks_contents() {
        return Ok(hashes.clone());
    }
    route.ledger.demand_contents();
    let call = unless_damaged(calls.get(number).await)?.flatten();
    let items = call.and_then(|call| route.read(&call).ok());
    let fresh = items.as_ref().map_or(&[][..], |items| items.hashes());
    Ok(if hashes.are_of(fresh) { hashes.with_contents(fresh) } else { hashes.clone() })
}

/// Shows `later` the batches from `first` to the last, which it returns. One whose hashes cannot be
/// had again may hold any key.
pub async fn see_all_from(
    route: &Route,
    first: BatchNumber,
    later: &mut LaterItems,
) -> Result<BatchNumber, StoreError> {
    let ledger = &route.ledger;
    let (last, mut unseen) = ledger.see_what_is_ready_from(first, later).await?;
    unseen.sort_unstable();
    let mut all_hashes = ReadAhead::of_part(ledger, Part::Hashes, unseen.clone());
    let mut calls = ReadAhead::new(ledger, unseen.clone());
    for number in unseen {
        let mut stored = unless_damaged(all_hashes.stored(number).await)?;
        if stored.is_none() {
            Box::pin(salvage(route, number)).await?;
            stored = unless_damaged(ledger.part(number, Part::Hashes).await)?;
        }
        match stored.flatten().map(ItemHashes) {
            Some(hashes) => {
                later.see(number, Some(&work_out(route, &mut calls, number, &hashes).await?))
            }
            None => later.see(number, None),
        }
    }
    Ok(last)
}
