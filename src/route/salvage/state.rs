//! Replaces a state that cannot be read with one made from the batch's other parts.

use backorder_codec::Request;

use super::marking::mark;
use super::recount;
use crate::item::ItemHash;
use crate::ledger::{
    BatchNumber, Charge, Footprint, HashesCondition, Index, ItemHashes, JournalEntry, Origin,
    Rebuilt, Recollection, UNKNOWN_SETTINGS,
};
use crate::route::tracked::Route;
use crate::store::{LoadedBatch, Part, Stamp, StoreError, unless_damaged};

pub(super) async fn rebuild(
    route: &Route,
    number: BatchNumber,
    stamp: Option<Stamp>,
    why: String,
) -> Result<(), StoreError> {
    let ledger = &route.ledger;
    let stored_hashes = unless_damaged(ledger.part(number, Part::Hashes).await)?.flatten();
    let call = unless_damaged(ledger.part(number, Part::Call).await)?.flatten();
    let call_bytes = call.as_ref().map_or(0, |call| call.len());
    let keys = unless_damaged(ledger.part(number, Part::Keys).await)?.flatten();
    let mut charge = Charge::default();
    for (part, value) in [(Part::Call, call.clone()), (Part::Keys, keys)] {
        ledger.pricing().charge_parts(&mut charge, value.map(|value| (part, value)).as_mut_slice());
    }
    let (recollection, journal_bytes) = read_journal(route, number, &mut charge).await?;
    // A hit is an entry of the store's own, which a comparison removes.
    let indexes: Vec<_> = Index::ALL.iter().copied().filter(|it| *it != Index::Hit).collect();
    let entries = ledger.entries_of(number, &indexes).await?;

    let items = call.and_then(|call| route.read(&Request::from_stored(call).ok()?).ok());
    let found = items.as_ref().map(|items| items.hashes());
    let (hashes, hashes_condition) = match stored_hashes {
        Some(stored) => (ItemHashes(stored), HashesCondition::Whole),
        // Only the state and the hashes say whether it is a replay, whose content is not new.
        None => (ItemHashes::lost(false), HashesCondition::Lost),
    };
    // A call that could not be read has no hashes, and stands as one item.
    let is_open = entries.iter().all(|(index, _)| *index != Index::History);
    let len_min = if is_open { 1 } else { 0 };
    let len = hashes.iter().count().max(recollection.items_named()).max(len_min);
    let origin = origin_of(route, &hashes, found, &recollection);
    let stored_bytes = (call_bytes + hashes.0.len() + journal_bytes) as u64;
    let Rebuilt { mut counted, mut batch } =
        recollection.rebuild(origin, len, stored_bytes, &entries);
    *counted.charge_mut() = charge;
    *batch.charge_mut() = charge;

    counted.mark_keys(&hashes);
    let (_, estimate) = ledger.pricing().state(Stamp::default(), &mut counted, &hashes)?;
    let counters = recount::share_of(ledger, number, is_open, estimate.counters).await?;
    let footprint = Footprint { entries, watches: Vec::new(), counters };
    let mut loaded = LoadedBatch::in_place_of(number, stamp, footprint, batch, hashes);
    loaded.batch.mark_keys(&loaded.hashes);
    mark(route, loaded, why, hashes_condition).await
}

/// Returns the bytes that it read too, and adds their price to `charge`.
async fn read_journal(
    route: &Route,
    number: BatchNumber,
    charge: &mut Charge,
) -> Result<(Recollection, usize), StoreError> {
    let mut recollection = Recollection::default();
    let mut bytes = 0;
    loop {
        let next = Part::Journal(recollection.journal_len);
        let entry = match unless_damaged(route.ledger.part(number, next).await)? {
            Some(None) => return Ok((recollection, bytes)),
            entry => entry.flatten(),
        };
        bytes += entry.as_ref().map_or(0, |entry| entry.len());
        route
            .ledger
            .pricing()
            .charge_parts(charge, entry.clone().map(|it| (next, it)).as_mut_slice());
        recollection.add(entry.and_then(|entry| JournalEntry::decode(&entry).ok()).as_ref());
    }
}

/// `found` are the items that the present settings find in the call.
pub(super) fn origin_of(
    route: &Route,
    hashes: &ItemHashes,
    found: Option<&[ItemHash]>,
    recollection: &Recollection,
) -> Origin {
    let has_hashes = hashes.get(0).is_some();
    let read_by = match found {
        Some(found) if hashes.are_of(found) => Some(route.request_fingerprint),
        _ if has_hashes || hashes.is_lost() || hashes.is_replay() => Some(UNKNOWN_SETTINGS),
        _ => None,
    };
    Origin {
        received_at: recollection.first_at.unwrap_or_else(|| route.now()),
        read_by,
        keyed: has_hashes && route.settings.mapping.is_keyed(),
        // Its original is not known, so its content counts as older than all.
        replay_of: hashes.is_replay().then_some(0),
        ..Origin::default()
    }
}
