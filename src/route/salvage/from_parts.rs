//! Makes a state for a batch that a repair has found with none, and that no store counts yet.

use backorder_codec::Request;
use bytes::Bytes;

use super::state::origin_of;
use crate::ledger::{
    Backoff, Batch, Clear, Event, HashesCondition, Index, ItemHashes, JournalEntry, Mode, OnNewer,
    Origin, Recollection, Rules, UNKNOWN_SETTINGS,
};
use crate::route::tracked::Route;
use crate::store::Part;
use crate::units::Millis;

/// `parts` has the journal in its order, and an empty value for each that is damaged. `route` is none
/// if it has left the settings. Each item that the journal does not show closed is ERROR.
pub fn from_parts(
    route: Option<&Route>,
    parts: &[(Part, Bytes)],
    owes_callback: bool,
    why: String,
    now: Millis,
) -> (Batch, ItemHashes) {
    let whole = |wanted| parts.iter().find(|(part, value)| *part == wanted && !value.is_empty());
    let mut recollection = Recollection::default();
    for (_, entry) in parts.iter().filter(|(part, _)| matches!(part, Part::Journal(_))) {
        recollection.add(JournalEntry::decode(entry).ok().as_ref());
    }
    let call = whole(Part::Call).and_then(|(_, call)| Request::from_stored(call.clone()).ok());
    let items = route.zip(call).and_then(|(route, call)| route.read(&call).ok());
    let found = items.as_ref().map(|items| items.hashes());
    let (hashes, hashes_condition, len) = match whole(Part::Hashes) {
        Some((_, stored)) => {
            let hashes = ItemHashes(stored.clone());
            let len = hashes.iter().count();
            (hashes, HashesCondition::Whole, len)
        }
        None => (ItemHashes::lost(false), HashesCondition::Lost, found.map_or(0, <[_]>::len)),
    };
    let origin = match route {
        Some(route) => origin_of(route, &hashes, found, &recollection),
        None => Origin {
            received_at: recollection.first_at.unwrap_or(now),
            read_by: Some(UNKNOWN_SETTINGS),
            ..Origin::default()
        },
    };
    let len = len.max(recollection.items_named()).max(1);
    let stored_bytes = parts.iter().map(|(_, value)| value.len() as u64).sum();
    let entries = owes_callback.then_some((Index::Callback, 0));
    let mut batch = recollection.rebuild(origin, len, stored_bytes, entries.as_slice()).batch;
    batch.mark_keys(&hashes);
    let rules = route.map_or_else(rules_of_no_route, |route| route.rules().clone());
    batch.handle(Event::Damaged { why: why.into(), hashes_condition }, now, &rules);
    (batch, hashes)
}

/// Under these, only a person sends the batch again.
fn rules_of_no_route() -> Rules {
    Rules {
        mode: Mode::Never,
        backoff: Backoff::default(),
        max_attempts: 1,
        alert_after: 1,
        alert_age: 0,
        clear: Clear::default(),
        on_newer: OnNewer::Park,
        ordered: false,
        calls_back: false,
        gathers: false,
    }
}
