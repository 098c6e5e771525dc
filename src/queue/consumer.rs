//! A route's consumer: it subscribes whenever messages can be recorded, and only then.
//!
//! A message that goes back to a quorum queue uses up one of its deliveries, and is dropped after the
//! last. So all that could keep it from being recorded is checked before any is taken.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::claim::{Claim, Holder};
use super::earlier_sends::EarlierSends;
use super::stop::Stop;
use super::subscription::{Context, Subscription};
use crate::broker::Connection;
use crate::ledger::{Backoff, BatchNumber, Counter};
use crate::units::Period;

const RECONNECT: Backoff = Backoff { first: Period(250), max: Period(5000) };
/// A subscription that lasts this long starts the backoff afresh.
const LASTING: Duration = Duration::from_secs(10);
/// By then the broker has missed the heartbeats of a consumer that has gone.
const HANDOVER_TIME_MAX: Duration = Duration::from_secs(35);
/// A full backlog must fall to this part of its limit, so that consuming does not start and stop
/// for each batch.
const RESUME_BELOW: f64 = 0.9;

/// Runs until a reload or the stop.
pub async fn consume(context: Context<'_>) {
    let claim = Claim::new(context.route());
    let retired = &context.background.retired;
    let mut failures = 0;
    let mut was_full = false;
    while !retired.is_cancelled() {
        let began = Instant::now();
        let stop = match retired.run_until_cancelled(prepare(context, &claim, was_full)).await {
            None => return,
            Some(Err(stop)) => stop,
            Some(Ok(connection)) => subscribe(context, &claim, &*connection, was_full).await,
        };
        context.report(&stop);
        was_full = matches!(stop, Stop::BacklogFull);
        if began.elapsed() >= LASTING {
            failures = 0;
        }
        let wait = if matches!(stop, Stop::Broker(_) | Stop::Store(_)) {
            failures += 1;
            Duration::from_millis(RECONNECT.after(failures, fastrand::f64()))
        } else {
            context.background.poll_interval()
        };
        retired.run_until_cancelled(sleep(wait)).await;
    }
}

/// A connection, once it is this replica's turn.
async fn prepare(
    context: Context<'_>,
    claim: &Claim<'_>,
    was_full: bool,
) -> Result<Box<dyn Connection>, Stop> {
    let mut holder = check_turn(context, claim, was_full).await?;
    let connection = context.source.queue.connect().await?;
    let connected_at = Instant::now();
    let route = context.route();
    loop {
        let depth = connection.depth().await?;
        let may_hold_earlier = holder == Holder::Gone
            && route.settings.mapping.is_keyed()
            && connected_at.elapsed() < HANDOVER_TIME_MAX;
        let must_wait = depth.consumers > 0 && (route.rules().ordered || may_hold_earlier);
        if must_wait {
            context.report(&Stop::OtherConsumers);
        }
        route.consumer.note_ready(depth.ready);
        if !must_wait {
            return Ok(connection);
        }
        sleep(context.background.poll_interval()).await;
        holder = check_turn(context, claim, was_full).await?;
    }
}

async fn check_turn(
    context: Context<'_>,
    claim: &Claim<'_>,
    was_full: bool,
) -> Result<Holder, Stop> {
    check_room(context, was_full).await?;
    match claim.holder().await? {
        Holder::Another => Err(Stop::Standby),
        holder => Ok(holder),
    }
}

/// Returns the ledger's last batch.
async fn check_room(context: Context<'_>, was_full: bool) -> Result<BatchNumber, Stop> {
    let route = context.route();
    let storage = &route.ledger.storage;
    storage.failure().map_or_else(|| storage.health(), Err)?;
    if route.pause.read().await? {
        return Err(Stop::Paused);
    }
    let counters = route.ledger.counters().await?;
    let used = counters[Counter::BacklogBytes] as f64 / route.settings.backlog_bytes_max as f64;
    if used >= if was_full { RESUME_BELOW } else { 1.0 } {
        return Err(Stop::BacklogFull);
    }
    Ok(counters.last_batch())
}

async fn subscribe(
    context: Context<'_>,
    claim: &Claim<'_>,
    connection: &dyn Connection,
    was_full: bool,
) -> Stop {
    let subscribing = async {
        if !claim.take().await? {
            return Err(Stop::Standby);
        }
        let last_batch = check_room(context, was_full).await?;
        let earlier = EarlierSends::read(context.route()).await?;
        Ok((last_batch, earlier, connection.subscribe(context.source.prefetch).await?))
    };
    let stop = match subscribing.await {
        Ok((last_batch, earlier, messages)) => {
            let queue = &context.source.queue;
            tracing::info!(route = context.route().name(), %queue, "consuming");
            context.route().consumer.note_consuming();
            Subscription::new(context, claim, connection).run(messages, last_batch, &earlier).await
        }
        Err(stop) => stop,
    };
    connection.close().await;
    _ = claim.give_up(!matches!(stop, Stop::Broker(_))).await;
    stop
}
