//! A resend can give B older or mended content, and is no later batch. So it first notes until when
//! it may be with B, and no call received by then answers for another. A send that has crossed newer
//! content notes the same once it has ended.

use std::sync::atomic::Ordering;
use std::time::Duration;

use backorder_codec::Request;
use bytes::Bytes;
use tokio::time::timeout;

use super::key_changes::Keys;
use super::under_way::{Joined, Passed};
use crate::delivery::arrival::Arrival;
use crate::delivery::state::Delivery;
use crate::ledger::{ItemHashes, OnNewer, Phase};
use crate::route::Route;
use crate::store::{LoadedBatch, StoreError};
use crate::units::Millis;

const NOTE: &str = "older-content-until";
/// The note runs this far past a lease, so that a run of resends writes it seldom.
const SLACK: Millis = 1000;
const COMPARE_FOR_MAX: Duration = Duration::from_millis(100);

/// Whether B may have got such content after a call that was received at `received_at`.
pub async fn may_have_followed(
    delivery: &Delivery,
    received_at: Millis,
) -> Result<bool, StoreError> {
    let Delivery { route, state, .. } = delivery;
    if received_at <= state.unnoted_crossing.load(Ordering::Relaxed) {
        return Ok(true);
    }
    let note = route.ledger.storage.note(route.name(), NOTE).await?;
    Ok(note.is_some_and(|note| time_in(&note).is_none_or(|until| received_at <= until)))
}

/// The resend must not go if this fails.
pub async fn before_resend(
    delivery: &Delivery,
    leased: &LoadedBatch,
    call: &Request,
) -> Result<(), StoreError> {
    let route = &delivery.route;
    let batch = &leased.batch;
    let Phase::Resending { lease, .. } = batch.phase() else { return Ok(()) };
    // With a hash for a key, nothing says which of the calls since then were about the same thing.
    let has_content_key = route.settings.mapping.is_single()
        && route.read_without_contents(call).is_ok_and(|items| items.has_content_key());
    let is_unchecked = has_content_key || batch.overrides_newer() || !batch.patches().is_empty();
    let keeps_both = route.rules().on_newer == OnNewer::KeepBoth;
    if !batch.origin().keyed || !(is_unchecked || keeps_both) {
        return Ok(());
    }
    if has_noted(route, lease.until).await?
        || !(is_unchecked || may_be_outdated(delivery, leased).await)
    {
        return Ok(());
    }
    note(route, lease.until).await
}

/// Call it as soon as B has answered a call's first send, or has failed to.
pub async fn after_first_send(
    delivery: &Delivery,
    arrival: &Arrival<'_>,
    leased: &LoadedBatch,
    joined: &Joined<'_>,
) {
    let Delivery { route, state, .. } = delivery;
    let has_crossed = match joined.end_send() {
        Passed::By(later) if later.is_empty() => false,
        Passed::By(later) => {
            let keys = Keys::of_arrival(arrival, joined.hashes());
            later.iter().any(|later| keys.are_changed_by(later))
        }
        Passed::ByMany => {
            let keys = Keys::of_arrival(arrival, joined.hashes());
            may_have_changed(delivery, leased, &keys).await
        }
    };
    if has_crossed && let Err(error) = after_crossing(route).await {
        state.unnoted_crossing.fetch_max(route.now(), Ordering::Relaxed);
        tracing::warn!(route = route.name(), "a crossing was not noted: {error}");
    }
}

pub async fn after_crossing(route: &Route) -> Result<(), StoreError> {
    note(route, route.now()).await
}

async fn has_noted(route: &Route, until: Millis) -> Result<bool, StoreError> {
    let stored = route.ledger.storage.note(route.name(), NOTE).await?;
    Ok(stored.as_deref().and_then(time_in) >= Some(until))
}

async fn note(route: &Route, until: Millis) -> Result<(), StoreError> {
    let later = Bytes::copy_from_slice(&(until + SLACK).to_le_bytes());
    let advance = |stored: Option<&Bytes>| {
        (stored.and_then(|stored| time_in(stored)) < Some(until)).then(|| later.clone())
    };
    route.ledger.storage.update_note(route.name(), NOTE, advance).await
}

/// Whether a later batch may have other content for a key that is being sent.
async fn may_be_outdated(delivery: &Delivery, leased: &LoadedBatch) -> bool {
    let positions = leased.batch.on_the_wire(delivery.route.rules()).into_iter();
    let sent: Vec<_> = positions.filter_map(|position| leased.hashes.get(position)).collect();
    may_have_changed(delivery, leased, &Keys::of(&ItemHashes::pack(&sent, false))).await
}

async fn may_have_changed(delivery: &Delivery, leased: &LoadedBatch, keys: &Keys) -> bool {
    let changed = delivery.state.key_changes.any_since(&delivery.route, leased.number, keys);
    timeout(COMPARE_FOR_MAX, changed).await != Ok(Ok(false))
}

fn time_in(note: &[u8]) -> Option<Millis> {
    note.try_into().ok().map(Millis::from_le_bytes)
}
