//! `dedupe`: equal calls share one send, and one that has succeeded answers for those that follow.
//!
//! Neither holds once a key of the call has had other content. That is looked into only when there is
//! an equal call, so any other pays nothing for it.

mod key_changes;
mod older_content;
mod stored;
mod under_way;

use std::time::Duration;

use backorder_codec::Reply;
use futures_util::future::try_join;
use tokio::time::timeout;

pub use self::key_changes::KeyChanges;
use self::key_changes::Keys;
pub use self::older_content::{after_crossing, after_first_send, before_resend};
pub use self::under_way::{Joined, Recorded, UnderWay};
use super::arrival::Arrival;
use super::state::Delivery;
use crate::units::Period;

/// A's answer, if an equal call succeeded within `window` and B still has its content.
pub async fn stored_answer(
    delivery: &Delivery,
    arrival: &Arrival<'_>,
    joined: &Joined<'_>,
    window: Period,
) -> Option<Reply> {
    let hash = arrival.origin.call_hash?;
    let accepted = arrival.terms.accepted.as_ref();
    let found = stored::earlier_answer(&delivery.route, hash, window, accepted).await;
    let (batch, reply) = found.ok()??;
    if !still_holds(delivery, arrival, joined, batch).await {
        return None;
    }
    joined.note_batch(batch);
    Some(reply)
}

/// Whether no key of the call has had other content since `batch`. What cannot be ruled out in time
/// counts as a change, since B tolerates getting a call twice.
pub async fn still_holds(
    delivery: &Delivery,
    arrival: &Arrival<'_>,
    joined: &Joined<'_>,
    batch: Recorded,
) -> bool {
    let Delivery { route, state, .. } = delivery;
    if !arrival.origin.keyed {
        return true;
    }
    let keys = Keys::of_arrival(arrival, joined.hashes());
    // These come first: a call that is no longer under way is in the ledger.
    if joined.earlier_hashes().iter().any(|earlier| keys.are_changed_by(earlier)) {
        return false;
    }
    let wait_max = arrival.terms.timeout().min(route.upstream.timeout.0) / 2;
    let by_call = state.key_changes.any_since(route, batch.number, &keys);
    let by_resend = older_content::may_have_followed(delivery, batch.received_at);
    let changed = Box::pin(try_join(by_call, by_resend));
    timeout(Duration::from_millis(wait_max), changed).await == Ok(Ok((false, false)))
}
