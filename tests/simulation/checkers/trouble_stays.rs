//! Promise 8: a bad item, a damaged batch, a sick provider or a troubled route costs only itself.
//!
//! Most of this is judged in the quiet seeds, where nothing else could be to blame for a delay.

use anyhow::ensure;
use backorder::ledger::{Cause, Mode, Status};
use backorder::notify::ConditionKind;
use backorder::units::Millis;

use super::questions::Turn;
use super::{Finding, Past};
use crate::faults::{Fault, Trouble};
use crate::orders::{Tag, UNDECODABLE};
use crate::parts::SKEW_MAX;
use crate::scenario::BACKOFF_MAX;
use crate::trace::{Event, ProcessId, ProviderId, Write};

/// A call may wait for the store, for its route's turn at the rate, and for a resend of its key.
const FORWARD_DELAY_MAX: Millis = 800;
/// A batch may wait for its backoff, and for another replica to notice it.
const RESEND_DELAY_MAX: Millis = BACKOFF_MAX + 1500;
/// This many failures show a process that a provider is sick.
const CALLS_TO_FIND_OUT: usize = 5;
/// After that, it tries the provider no more often than this.
const TRIAL_INTERVAL_MIN: Millis = 900;
/// The longest that a reply takes, or a call from the choice of its provider to its connection.
const IN_FLIGHT_MAX: Millis = 100;

pub fn check(past: &Past, event: &Event) -> Finding {
    if let Event::Raised(ConditionKind::StoreFailing) = event {
        use Fault::*;
        let of_the_store = [FailedRead, FailedWrite, UnacknowledgedWrite, BelatedWrite];
        let has_failed = of_the_store.iter().any(|fault| past.struck_at.contains_key(fault));
        ensure!(has_failed, "the store is said to be failing, but it has never failed");
    }
    if let Event::Wrote(write @ Write { state: None, .. }) = event {
        check_history_share(past, write)?;
    }
    let Some(trouble) = past.scenario.only_trouble() else { return Ok(()) };
    let is_troubled_route = past.route == past.scenario.troubled_route()
        && matches!(trouble, Trouble::Flood | Trouble::MissingService);
    match event {
        Event::Raised(kind) => ensure!(*kind != ConditionKind::BreakerOpen, "the breaker is open"),
        _ if is_troubled_route => {}
        Event::Queued(tag, by, provider) => {
            let waited = past.now - past.tries[*tag].at;
            let is_late = past.tries[*tag].is_forwarded_by(*by) && waited > FORWARD_DELAY_MAX;
            ensure!(!is_late, "call {tag} leaves after {waited} ms");
            check_left_out(past, by.0, *provider)?;
        }
        Event::Answered(tag, Err(why)) => {
            ensure!(met_a_sick_provider(past, *tag), "call {tag} was good, but A got: {why}");
        }
        Event::Wrote(write) => {
            check_resend_delay(past, write)?;
            past.turns(write).iter().try_for_each(|turn| check_error(past, turn))?;
        }
        _ => {}
    }
    Ok(())
}

/// A route that has never had more than an equal part of the history loses a call only to its age.
fn check_history_share(past: &Past, removal: &Write) -> Finding {
    let scenario = past.scenario;
    let equal_part = scenario.history_bytes_max / scenario.routes as u64;
    let age = past.now + SKEW_MAX - past.batches[&removal.batch].recorded_at;
    let is_justified =
        past.history_peak > equal_part || age >= scenario.history_keep || past.is_ending;
    ensure!(
        is_justified,
        "batch {} left a history of only {} bytes",
        removal.batch,
        past.history_peak
    );
    Ok(())
}

fn met_a_sick_provider(past: &Past, tag: Tag) -> bool {
    let mut providers = past.answering_for(tag).filter_map(|tried| tried.forwarded_to);
    providers.any(|provider| past.scenario.providers[provider].is_some())
}

/// Once a process has found a provider out, that gets only a trial now and then.
fn check_left_out(past: &Past, process: ProcessId, provider: ProviderId) -> Finding {
    let scenario = past.scenario;
    let Some(trouble) = scenario.providers[provider].filter(|it| scenario.has_at(*it, past.now))
    else {
        return Ok(());
    };
    let earlier = past.queued_at.get(&(process, provider)).map_or(&[][..], Vec::as_slice);
    let mut failed = earlier.iter().filter(|at| **at >= scenario.troubles_from + IN_FLIGHT_MAX);
    let Some(telling) = failed.nth(CALLS_TO_FIND_OUT - 1) else { return Ok(()) };
    let time_to_fail = if trouble == Trouble::HangingProvider { scenario.timeout } else { 0 };
    let known_at = telling + time_to_fail + IN_FLIGHT_MAX;
    if let Some(last) = earlier.last().filter(|last| **last > known_at) {
        let gap = past.now - last;
        ensure!(gap >= TRIAL_INTERVAL_MIN, "the {trouble:?} gets another call after {gap} ms");
    }
    Ok(())
}

fn check_resend_delay(past: &Past, write: &Write) -> Finding {
    if past.new_lease(write).is_none() {
        return Ok(());
    }
    let mut since = past.batches[&write.batch].idle_since;
    if past.is_in_order((write.batch, 0)) {
        since = since.max(past.closed_at);
    }
    let waited = past.now - since;
    ensure!(waited <= RESEND_DELAY_MAX, "batch {} goes after {waited} ms", write.batch);
    Ok(())
}

/// An item turns ERROR only for what is wrong with itself or with its own stored batch.
fn check_error(past: &Past, &Turn { place, order, from, to }: &Turn) -> Finding {
    let batch = &past.batches[&place.0];
    if from.status == Status::Error {
        return Ok(());
    }
    if to.cause == Some(Cause::Unreadable) {
        ensure!(!batch.damaged.is_empty(), "{place:?} is unreadable, but its batch is whole");
    }
    let is_subset = past.scenario.policy.mode == Mode::Subset;
    if to.cause == Some(Cause::Exhausted) && is_subset && order.key != Some(UNDECODABLE) {
        let mut words = batch.leases.iter().flat_map(|held| past.words_under(held));
        let was_judged = words.any(|(position, ..)| position == place.1);
        ensure!(was_judged, "{place:?} is exhausted, though B's method never saw it");
    }
    Ok(())
}
