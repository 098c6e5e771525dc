//! The search texts of a batch whose stored ones are absent, damaged or of other `find_by` paths.

use backorder_codec::Request;
use bytes::Bytes;

use super::tracked::Route;
use crate::call::blocking;
use crate::item::TextTable;
use crate::ledger::{BatchNumber, Origin};
use crate::store::{Part, StoreError, unless_damaged};

/// Empty if the call is damaged too, or was read by other settings.
pub async fn from_call(
    route: &Route,
    number: BatchNumber,
    origin: &Origin,
) -> Result<Bytes, StoreError> {
    if origin.read_by != Some(route.request_fingerprint) {
        return Ok(Bytes::new());
    }
    let call = unless_damaged(route.ledger.call(number).await)?.flatten();
    Ok(call.map(|call| of_call(route, &call)).unwrap_or_default())
}

/// Empty if the mapping finds no items in `call`.
pub fn of_call(route: &Route, call: &Request) -> Bytes {
    let Ok(items) = route.read_without_contents(call) else { return Bytes::new() };
    blocking::run_if_large(call.size(), || items.search_texts(&route.settings.masks).into())
}

/// The key of the batch's first item, as it was recorded.
pub async fn first_key(route: &Route, number: BatchNumber) -> Result<Option<String>, StoreError> {
    let stored = unless_damaged(route.ledger.part(number, Part::Keys).await)?.flatten();
    let mut table = TextTable::default();
    let texts = stored.and_then(|stored| table.add(&stored)).unwrap_or_default();
    let key = table.of(texts, 0).find(|text| text.path.is_none());
    Ok(key.map(|key| String::from_utf8_lossy(key.bytes).into()))
}
