//! Finds the equal call that last succeeded.

use backorder_codec::Reply;

use super::under_way::Recorded;
use crate::ledger::{Index, JournalEvent};
use crate::route::Route;
use crate::store::{Entry, StoreError, unless_damaged};
use crate::units::Period;

/// The batch of an equal call that wholly succeeded within `window`, and its answer. Under
/// `answer: accepted` that is `accepted`, since B's reply is not what A got.
pub async fn earlier_answer(
    route: &Route,
    hash: u128,
    window: Period,
    accepted: Option<&Reply>,
) -> Result<Option<(Recorded, Reply)>, StoreError> {
    let rank = hash as u64;
    let mut latest = None;
    // Nearly always there is none or one, so the first look is a small one.
    for limit in std::iter::once(2).chain(std::iter::repeat(1024)) {
        let from = latest.map_or(Entry::at(rank, 0), Entry::next);
        let mut found = route.ledger.scan(Index::Succeeded, from, limit).await?;
        found.retain(|entry| entry.rank == rank);
        latest = found.last().copied().or(latest);
        if found.len() < limit {
            break;
        }
    }
    let Some(latest) = latest else { return Ok(None) };
    let Some(loaded) = route.ledger.load(latest.batch).await? else { return Ok(None) };
    let origin = loaded.batch.origin();
    if origin.call_hash != Some(hash)
        || origin.read_by != Some(route.request_fingerprint)
        || origin.received_at.abs_diff(route.now()) > window.0
    {
        return Ok(None);
    }
    let recorded = Recorded::of(&loaded);
    if accepted.is_some() || origin.accepted {
        return Ok(accepted.map(|reply| (recorded, reply.clone())));
    }
    // With no reply to repeat, the call goes to B.
    let journal = unless_damaged(route.ledger.journal(&loaded).await)?.unwrap_or_default();
    Ok(journal.into_iter().find_map(|entry| match entry.event {
        JournalEvent::Sent { reply, .. } => Some((recorded, Reply::from_stored(reply?).ok()?)),
        _ => None,
    }))
}
