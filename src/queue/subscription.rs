//! One subscription, from its first message until each that it took is recorded or back in the queue.
//!
//! ```text
//! take: decode, gather, plan ──► deliver: record, first send      (several calls at once)
//!                                            │
//! watch: claim, pause, depth     acknowledge ◄┘
//! ```
//!
//! All of it runs on one task.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::claim::Claim;
use super::decode::{Part, Properties, decode};
use super::earlier_sends::EarlierSends;
use super::gathering::{Gathering, Piece, UnderWay};
use super::planning::{Planned, Planning};
use super::repeats::Fingerprint;
use super::stop::Stop;
use super::superseding::{Superseding, note_settled};
use super::unacknowledged::Unacknowledged;
use crate::background::Background;
use crate::broker::{BrokerError, Connection, Message, Messages};
use crate::call::{Order, blocking};
use crate::delivery::{Delivery, NotRecorded, Queued, Recorded};
use crate::ledger::BatchNumber;
use crate::metrics::series;
use crate::route::{KeptMessage, Route, Source};
use crate::store::StoreError;

/// A call holds several messages only up to this size, which is well within what Dubbo takes.
const CALL_BYTES_MAX: usize = 1 << 20;
/// About how much more work a compressed message is than another of its size.
const INFLATION: usize = 16;
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
const DEPTH_INTERVAL: Duration = Duration::from_secs(2);
const QUIET_INTERVAL: Duration = Duration::from_millis(10);
/// While a call waits for its turn, the messages that have come behind it are not counted.
const QUIET_TIME_MAX: Duration = Duration::from_secs(2);
const RECORD_INTERVAL: Duration = Duration::from_millis(500);

/// What a consumer works with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub background: &'a Background,
    pub delivery: &'a Delivery,
    pub source: &'a Source,
}

impl<'a> Context<'a> {
    pub fn route(&self) -> &'a Route {
        &self.delivery.route
    }

    pub fn report(&self, stop: &Stop) {
        let route = self.route();
        let why = stop.to_string();
        if stop.state().is_some_and(|state| route.consumer.note_stop(state, &why)) {
            let queue = &self.source.queue;
            match stop {
                Stop::Standby | Stop::Paused => {
                    tracing::info!(route = route.name(), %queue, why, "not consuming");
                }
                _ => tracing::warn!(route = route.name(), %queue, why, "not consuming"),
            }
        }
    }

    fn counter(&self, result: &str) -> Counter {
        let labels = [("route", self.route().name()), ("result", result)];
        series(&self.background.metrics.queue_messages, &labels)
    }
}

pub struct Subscription<'a> {
    context: Context<'a>,
    claim: &'a Claim<'a>,
    connection: &'a dyn Connection,
    /// Keeps the calls in the order of their messages.
    order: Order,
    unacknowledged: Mutex<Unacknowledged>,
    under_way: Mutex<UnderWay>,
    /// The last batch that is known to be recorded.
    last_batch: AtomicU64,
    /// The last batch whose messages have all been acknowledged.
    acknowledged: AtomicU64,
    call_ended: Notify,
    has_news: Notify,
    /// The first reason to take no more messages. Those that have come are still recorded.
    stop: OnceLock<Stop>,
    /// Cancelled when the messages that have come can no longer be recorded here.
    abandoned: CancellationToken,
    readable: Counter,
    unreadable: Counter,
    redelivered: Counter,
}

/// A call that has its turn, with the keys that it holds until it ends.
type Begun<'a> = (Planned<'a>, Vec<u64>);

impl<'a> Subscription<'a> {
    pub fn new(context: Context<'a>, claim: &'a Claim<'a>, connection: &'a dyn Connection) -> Self {
        let route = [("route", context.route().name())];
        Self {
            context,
            claim,
            connection,
            order: Order::default(),
            unacknowledged: Mutex::default(),
            under_way: Mutex::new(UnderWay::new(context.source.concurrency)),
            last_batch: AtomicU64::new(0),
            acknowledged: AtomicU64::new(0),
            call_ended: Notify::new(),
            has_news: Notify::new(),
            stop: OnceLock::new(),
            abandoned: CancellationToken::new(),
            readable: context.counter("readable"),
            unreadable: context.counter("unreadable"),
            redelivered: series(&context.background.metrics.queue_redelivered_messages, &route),
        }
    }

    /// Returns once every first send has its result written.
    pub async fn run(
        self,
        messages: Messages,
        last_batch: BatchNumber,
        earlier: &EarlierSends,
    ) -> Stop {
        self.under_way.lock().hold(&earlier.keys);
        self.last_batch.store(last_batch, Relaxed);
        let (to_deliver, mut begun) = mpsc::unbounded_channel();
        let all_ended = CancellationToken::new();
        let delivering = async {
            let calls = stream::poll_fn(|context| begun.poll_recv(context));
            calls.for_each_concurrent(None, |call| self.deliver(call)).await;
            all_ended.cancel();
            self.has_news.notify_one();
        };
        tokio::join!(
            self.until_abandoned(self.take(messages, to_deliver)),
            delivering,
            self.until_abandoned(self.acknowledge(last_batch, &all_ended)),
            all_ended.run_until_cancelled(self.until_abandoned(self.watch())),
            all_ended.run_until_cancelled(self.until_abandoned(self.follow_depth())),
            all_ended.run_until_cancelled(self.release_keys_of(earlier)),
        );
        self.stop.into_inner().unwrap_or(Stop::Retired)
    }

    async fn until_abandoned(&self, work: impl Future<Output = Result<(), Stop>>) {
        if let Some(Err(stop)) = self.abandoned.run_until_cancelled(work).await {
            self.abandon(stop);
        }
    }

    fn wind_down(&self, stop: Stop) {
        if self.stop.get().is_none() {
            self.context.report(&stop);
            _ = self.stop.set(stop);
            self.has_news.notify_one();
        }
    }

    fn abandon(&self, stop: Stop) {
        self.wind_down(stop);
        self.abandoned.cancel();
    }

    async fn take(
        &self,
        mut messages: Messages,
        to_deliver: mpsc::UnboundedSender<Begun<'a>>,
    ) -> Result<(), Stop> {
        let Context { delivery, source, .. } = self.context;
        let bytes_max = source.message_bytes_max.saturating_sub(source.call.overhead());
        let mut gathering = Gathering::new(source.batch_len_max, bytes_max.min(CALL_BYTES_MAX));
        let hand_on = async |pieces| {
            for planned in Planning::new(delivery, &source.call, pieces) {
                self.begin(planned, &to_deliver).await;
            }
        };
        let mut due = Instant::now();
        let mut parts = Vec::new();
        loop {
            let next = if gathering.is_empty() {
                Ok(messages.next().await)
            } else {
                timeout_at(due, messages.next()).await
            };
            let mut message = match next {
                Ok(Some(message)) => message?,
                Ok(None) => break,
                Err(_) => {
                    hand_on(gathering.take()).await;
                    continue;
                }
            };
            unpack(&mut message, bytes_max, &mut parts);
            let first = self.unacknowledged.lock().add(message.tag, parts.len());
            for (id, part) in (first..).zip(parts.drain(..)) {
                let piece = |body| Piece { id, is_redelivered: message.is_redelivered, body };
                match part {
                    Part::Json(body) => {
                        let earlier = gathering.add(piece(body));
                        if gathering.len() == 1 {
                            due = Instant::now() + source.batch_wait;
                        }
                        if let Some(earlier) = earlier {
                            hand_on(earlier).await;
                        }
                        if gathering.is_full() {
                            hand_on(gathering.take()).await;
                        }
                    }
                    Part::Bad { flaw, content_encoding, body } => {
                        let pieces = vec![piece(body.clone())];
                        let content_type = message.content_type.clone();
                        let kept = KeptMessage { content_type, content_encoding, body };
                        let call = kept.to_call(source.call.path());
                        let call = Queued::unreadable(delivery, call, flaw.to_string());
                        self.begin(Planned { pieces, call }, &to_deliver).await;
                    }
                }
            }
        }
        let why = "the broker ended the subscription, as it does when the queue is deleted";
        self.wind_down(BrokerError(why.into()).into());
        hand_on(gathering.take()).await;
        Ok(())
    }

    /// While a call waits here, the broker keeps the messages behind it. So a slow B is not flooded.
    async fn begin(&self, planned: Planned<'a>, to_deliver: &mpsc::UnboundedSender<Begun<'a>>) {
        let keys = planned.call.keys();
        while !self.under_way.lock().try_begin(&keys) {
            self.call_ended.notified().await;
        }
        _ = to_deliver.send((planned, keys));
    }

    async fn release_keys_of(&self, earlier: &EarlierSends) {
        while earlier.have_ended(self.context.route()).await != Ok(true) {
            sleep(WATCH_INTERVAL).await;
        }
        self.under_way.lock().release(&earlier.keys);
        self.call_ended.notify_one();
    }

    async fn deliver(&self, (Planned { pieces, mut call }, keys): Begun<'a>) {
        let is_readable = call.is_readable();
        if let Some((batch, unsent)) = self.record(&mut call).await {
            self.note_recorded(pieces, batch, is_readable);
            if let Some(recorded) = unsent {
                call.send(recorded).await;
            }
        }
        self.under_way.lock().end(&keys);
        self.call_ended.notify_one();
    }

    /// Keeps trying, since giving the messages back would use up one of their deliveries. Returns
    /// the call's batch, and its first send unless that is left to the worker.
    async fn record(&self, call: &mut Queued<'a>) -> Option<(BatchNumber, Option<Recorded<'a>>)> {
        let route = self.context.route();
        let earlier = self.last_batch.load(Relaxed);
        let mut has_failed = false;
        while !self.abandoned.is_cancelled() && self.connection.is_open() {
            if route.pause.is_set() {
                self.wind_down(Stop::Paused);
            }
            if self.claim.is_in_force() {
                // What has come by the time the subscription ends may pass `max_backlog`.
                let is_last = self.stop.get().is_some();
                let attempt = async {
                    if has_failed
                        && let Some(batch) =
                            call.find_recorded(earlier).await.map_err(NotRecorded::Store)?
                    {
                        return Ok((batch, None));
                    }
                    let recorded = call.record(&self.order, is_last).await?;
                    Ok((recorded.batch(), Some(recorded)))
                };
                match attempt.await {
                    Ok(recorded) => {
                        if has_failed && !is_last {
                            route.consumer.note_consuming();
                        }
                        return Some(recorded);
                    }
                    Err(NotRecorded::RouteChanged) => self.abandon(Stop::Retired),
                    Err(NotRecorded::Store(StoreError::BacklogFull)) => {
                        self.wind_down(Stop::BacklogFull);
                        continue;
                    }
                    Err(NotRecorded::Store(error)) => {
                        has_failed = true;
                        self.context.report(&Stop::Store(error));
                    }
                    Err(NotRecorded::NoMemory) => {}
                }
            }
            self.abandoned.run_until_cancelled(sleep(RECORD_INTERVAL)).await;
        }
        None
    }

    fn note_recorded(&self, pieces: Vec<Piece>, batch: BatchNumber, is_readable: bool) {
        self.last_batch.fetch_max(batch, Relaxed);
        let route = self.context.route();
        let is_ordered = is_readable && route.rules().ordered;
        let has_key_rules = is_readable && !is_ordered && route.settings.mapping.is_keyed();
        let mut unacknowledged = self.unacknowledged.lock();
        for piece in &pieces {
            let is_compared = piece.is_redelivered && !has_key_rules;
            let fingerprint = is_compared.then(|| Fingerprint::of(&piece.body, is_ordered));
            unacknowledged.note_recorded(piece.id, batch, fingerprint);
        }
        let counter = if is_readable { &self.readable } else { &self.unreadable };
        counter.inc_by(pieces.len() as u64);
        self.redelivered.inc_by(pieces.iter().filter(|piece| piece.is_redelivered).count() as u64);
        self.has_news.notify_one();
    }

    async fn acknowledge(
        &self,
        last_batch: BatchNumber,
        all_ended: &CancellationToken,
    ) -> Result<(), Stop> {
        let route = self.context.route();
        let mut superseding = Superseding::new(route, self.context.source, last_batch);
        let mut is_subscribed = true;
        loop {
            self.has_news.notified().await;
            let is_last = all_ended.is_cancelled();
            // This comes first, since each acknowledgement makes room for more messages.
            if is_subscribed && self.stop.get().is_some() {
                is_subscribed = false;
                _ = timeout(QUIET_TIME_MAX, self.until_none_is_on_its_way()).await;
                self.connection.unsubscribe().await?;
            }
            let durable = self.unacknowledged.lock().take_durable();
            if !durable.redelivered.is_empty()
                && let Err(error) = superseding.follow(&durable.redelivered).await
            {
                tracing::warn!(route = route.name(), %error, "B may get redelivered items twice");
            }
            if let Some(tag) = durable.acknowledge {
                self.connection.acknowledge(tag).await?;
                // While redeliveries come, more of them may repeat the earlier batches.
                let settles = durable.settles.filter(|_| durable.redelivered.is_empty());
                self.acknowledged.fetch_max(settles.unwrap_or(0), Relaxed);
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// A quorum queue takes back each message that crosses the end of the subscription, and counts a
    /// delivery for it. With no acknowledgements, none comes past the prefetch.
    async fn until_none_is_on_its_way(&self) {
        let prefetch = usize::from(self.context.source.prefetch);
        while self.unacknowledged.lock().messages() < prefetch
            && self.connection.depth().await.is_ok_and(|depth| depth.ready > 0)
        {
            sleep(QUIET_INTERVAL).await;
        }
    }

    async fn watch(&self) -> Result<(), Stop> {
        let Background { retired, storage, .. } = self.context.background;
        loop {
            tokio::select! {
                () = retired.cancelled(), if self.stop.get().is_none() => self.wind_down(Stop::Retired),
                () = sleep(WATCH_INTERVAL) => {}
            }
            if !self.connection.is_open() {
                return Err(BrokerError("the connection to the broker has closed".into()).into());
            }
            if self.claim.keep().await == Ok(false) {
                return Err(Stop::Standby);
            }
            if self.context.route().pause.is_set() {
                self.wind_down(Stop::Paused);
            }
            // Other replicas know by the subscription alone that this one holds messages, which
            // theirs must not overtake. The prefetch keeps more from coming.
            let must_stay = storage.is_shared() && !self.unacknowledged.lock().is_empty();
            if let Some(error) = storage.failure().filter(|_| !must_stay) {
                self.wind_down(Stop::Store(error));
            }
        }
    }

    async fn follow_depth(&self) -> Result<(), Stop> {
        let route = self.context.route();
        let mut settled = 0;
        loop {
            sleep(DEPTH_INTERVAL).await;
            let acknowledged = self.acknowledged.load(Relaxed);
            // A busy broker may answer late. Heartbeats and `watch` find one that has gone.
            let Ok(depth) = self.connection.depth().await else { continue };
            route.consumer.note_ready(depth.ready);
            route.consumer.note_lasting();
            // The answer shows that the broker has had the acknowledgements before it.
            if acknowledged > settled && note_settled(route, acknowledged).await.is_ok() {
                settled = acknowledged;
            }
        }
    }
}

fn unpack(message: &mut Message, bytes_max: usize, parts: &mut Vec<Part>) {
    let properties = Properties {
        content_type: message.content_type.as_deref(),
        content_encoding: message.content_encoding.as_deref(),
        batch_format: message.batch_format.as_deref(),
    };
    let inflation = if properties.is_compressed() { INFLATION } else { 1 };
    let body = std::mem::take(&mut message.body);
    blocking::run_if_large(body.len() * inflation, || {
        decode(properties, body, bytes_max, |part| parts.push(part));
    });
}
