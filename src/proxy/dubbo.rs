//! One consumer's dubbo:// connection.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use backorder_codec::dubbo::{self, Frame, Header, status};
use backorder_codec::{Reply, Request, Target};
use bytes::Bytes;
use tokio::io::AsyncRead;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::tap::Recording;
use super::{Destination, Proxy, SILENCE_MAX};
use crate::call::memory::{self, CALL_BYTES, SMALL_BYTES_MAX, Share};
use crate::call::{Failure, FailureKind, NOT_RECORDED, Order};
use crate::framed::{Inbox, Outbox, Received};
use crate::net::Socket;
use crate::traffic::{CountedCall, Handling, Incoming, Outcome, Protocol, Traffic};
use crate::units::Address;
use crate::upstream::OnReply;

/// One slot for each call in flight, and one more for each 16 KiB of it. With none left, the
/// connection is not read.
const SLOTS: u32 = 8192;
/// How long calls may still come that were on their way when the read-only event went out.
const CROSSING_TIME: Duration = Duration::from_secs(1);
/// How long a drain looks for a moment at which a consumer has no call in flight.
const IDLE_WAIT_MAX: Duration = Duration::from_secs(1);
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(5);
const LINGER_TIME_MAX: Duration = Duration::from_millis(250);

struct Consumer {
    outbox: Outbox,
    slots: Semaphore,
    order: Order,
    traffic: Arc<Traffic>,
}

/// A call that has not had its answer.
struct PendingCall {
    consumer: Arc<Consumer>,
    destination: Arc<Destination>,
    header: Header,
    started: Instant,
    counted: CountedCall,
    recording: Option<Box<Recording>>,
    _share: Share,
}

pub async fn serve(
    proxy: &Proxy,
    start: &[u8],
    Socket { mut reader, writer }: Socket,
    order: Order,
    draining: &CancellationToken,
) -> io::Result<()> {
    let slots = Semaphore::new(SLOTS as usize);
    let traffic = proxy.traffic.clone();
    let consumer = Arc::new(Consumer { outbox: Outbox::default(), slots, order, traffic });
    let reading = async {
        let inbox = Inbox::new(&mut reader, proxy.message_bytes_max, SILENCE_MAX).after(start);
        tokio::select! {
            biased;
            ended = read(proxy, &consumer, inbox) => ended?,
            () = consumer.wait_to_stop_reading(proxy, draining) => {}
        }
        // A consumer that has only closed its own half still gets its answers.
        _ = consumer.slots.acquire_many(SLOTS).await;
        consumer.outbox.close();
        std::future::pending().await
    };
    let ended = tokio::select! {
        biased;
        ended = consumer.outbox.drain(writer) => ended,
        ended = reading => ended,
    };
    consumer.outbox.close();
    if draining.is_cancelled() {
        // Closing over unread bytes resets the connection, which can destroy the last answers.
        let mut nowhere = tokio::io::sink();
        _ = timeout(LINGER_TIME_MAX, Box::pin(tokio::io::copy(&mut reader, &mut nowhere))).await;
    }
    ended
}

async fn read(
    proxy: &Proxy,
    consumer: &Arc<Consumer>,
    mut inbox: Inbox<impl AsyncRead + Unpin>,
) -> io::Result<()> {
    while let Some(received) = inbox.next().await? {
        consumer.outbox.room().await;
        match received {
            Received::Frame(frame) if !frame.header.is_request() => {}
            Received::Frame(frame) if frame.header.is_event() => {
                if frame.header.is_two_way() {
                    consumer.outbox.push_frame(&dubbo::heartbeat_reply(&frame));
                }
            }
            Received::Frame(frame) => {
                take_call(proxy, consumer, frame, inbox.read_at().into_std()).await;
            }
            Received::NoRoom(header) => {
                let failure = memory::no_room_for_call().and(NOT_RECORDED);
                let counted = consumer.count(header, None, None);
                turn_away(proxy, consumer, header, counted, Instant::now(), &failure);
            }
            Received::TooLarge(header) => {
                let len = header.body_len;
                let max = proxy.message_bytes_max;
                let why = format!("the call has {len} bytes, and max_message allows {max}");
                let failure = Failure::new(FailureKind::BadCall, why);
                let counted = consumer.count(header, None, None);
                turn_away(proxy, consumer, header, counted, Instant::now(), &failure);
            }
        }
    }
    Ok(())
}

fn slots_for(header: Header) -> u32 {
    (1 + (header.body_len >> 14)).min(SLOTS)
}

/// A large body counts only for as long as it is held, which for a relayed call is not long.
fn count_in_memory(body: &mut Bytes) -> Result<Share, Failure> {
    if body.len() + CALL_BYTES <= SMALL_BYTES_MAX {
        return Share::of_call(body.len() + CALL_BYTES);
    }
    *body = Share::of_call(body.len())?.attach(std::mem::take(body));
    Share::of_call(CALL_BYTES)
}

/// Ends a call that has no destination.
fn turn_away(
    proxy: &Proxy,
    consumer: &Consumer,
    header: Header,
    mut counted: CountedCall,
    started: Instant,
    failure: &Failure,
) {
    let took = started.elapsed();
    proxy.count_unrouted(took, false);
    consumer.traffic.end(&mut counted, Outcome::ProxyError, started, took);
    consumer.refuse(header, failure);
}

async fn take_call(
    proxy: &Proxy,
    consumer: &Arc<Consumer>,
    Frame { header, mut body }: Frame,
    started: Instant,
) {
    let share = count_in_memory(&mut body);
    let call = Request::Dubbo(dubbo::Request { serialization: header.serialization(), body });
    let target = call.target();
    let named = target.as_ref().ok().map(|target| (&call, target));
    let refuse = |handling, failure: &Failure| {
        let counted = consumer.count(header, named, handling);
        turn_away(proxy, consumer, header, counted, started, failure);
    };
    let _share = match share {
        Ok(share) => share,
        Err(failure) => return refuse(None, &failure.and(NOT_RECORDED)),
    };
    let router = proxy.router.load();
    let (destination, intake) = match proxy.admit(&router, &call, &target).await {
        Ok(admitted) => admitted,
        Err(failure) => return refuse(Some(&Handling::Unrouted), &failure),
    };
    let counted = consumer.count(header, named, Some(&destination.handling));
    consumer.take_slots(slots_for(header)).await;
    let upstream = &destination.upstream;
    let recording =
        proxy.tap.as_ref().and_then(|tap| tap.record(call.clone(), !header.is_two_way()));
    let waiting = PendingCall {
        consumer: consumer.clone(),
        destination: Arc::clone(&destination),
        header,
        started,
        counted,
        recording,
        _share,
    };
    match (intake, call) {
        // A tracked one-way call goes to B two-way, since only a reply can settle its items.
        (Some(mut intake), call) => {
            // Written back to back, and not between verdicts, answers wake their readers less often.
            waiting.consumer.outbox.gather();
            let provider = waiting.counted.is_logged().then(|| intake.note_provider());
            let answer = move |answer: Result<Reply, _>| {
                let provider = provider.as_ref().and_then(|provider| provider.get());
                match answer {
                    Ok(Reply::Dubbo(reply)) => waiting.answer(Ok(Some(reply)), provider),
                    other => waiting.answer(other.map(|_| None), provider),
                }
            };
            tokio::spawn(intake.receive(call, &consumer.order, answer));
        }
        (None, Request::Dubbo(call)) => {
            let deadline = (started + upstream.timeout.duration()).into();
            let answer: OnReply = Box::new(|answer, provider| waiting.answer(answer, provider));
            upstream.relay_dubbo(&call, header.is_two_way(), deadline, &consumer.order, answer);
        }
        (None, Request::Http(_)) => {}
    }
}

impl PendingCall {
    fn answer(mut self, answer: Result<Option<dubbo::Reply>, Failure>, provider: Option<&Address>) {
        let len = answer.iter().flatten().next().map_or(0, |reply| reply.body.len());
        let answer = memory::check_reply(len).and(answer);
        let took = self.started.elapsed();
        self.destination.metrics.observe(took, answer.is_ok());
        let outcome = match &answer {
            Ok(Some(reply)) => reply.class().into(),
            Ok(None) => Outcome::Sent,
            Err(_) => Outcome::ProxyError,
        };
        self.counted.reply_bytes = len as u64;
        self.counted.set_provider(provider);
        self.consumer.traffic.end(&mut self.counted, outcome, self.started, took);
        match answer {
            Ok(Some(reply)) if self.header.is_two_way() => {
                self.consumer.outbox.push_reply(self.header.id, &reply);
                if let Some(recording) = &mut self.recording {
                    recording.set_reply(Reply::Dubbo(reply));
                }
            }
            Ok(_) => {}
            Err(failure) => self.consumer.refuse(self.header, &failure),
        }
    }
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        self.consumer.slots.add_permits(slots_for(self.header) as usize);
    }
}

impl Consumer {
    fn count(
        &self,
        header: Header,
        named: Option<(&Request, &Target)>,
        handling: Option<&Handling>,
    ) -> CountedCall {
        let caller = self.order.caller();
        let mut counted =
            self.traffic.begin(&Incoming { caller, protocol: Protocol::Dubbo, named, handling });
        counted.call_bytes = header.body_len.into();
        counted
    }

    /// Takes slots, which [`PendingCall`] gives back when it is dropped.
    async fn take_slots(&self, count: u32) {
        let slots = match self.slots.try_acquire_many(count) {
            Ok(slots) => Ok(slots),
            Err(_) => self.slots.acquire_many(count).await,
        };
        if let Ok(slots) = slots {
            SemaphorePermit::forget(slots);
        }
    }

    /// Returns when a drain should read no more calls. One that comes later is never taken, and fails
    /// as the connection closes, so that the consumer's retry goes to a new one.
    async fn wait_to_stop_reading(&self, proxy: &Proxy, draining: &CancellationToken) {
        draining.cancelled().await;
        if proxy.says_read_only.load(SeqCst) {
            self.outbox.push_frame(&dubbo::read_only(0));
            sleep(CROSSING_TIME).await;
        }
        let idle = async {
            while self.slots.available_permits() < SLOTS as usize {
                sleep(IDLE_POLL_INTERVAL).await;
            }
        };
        _ = timeout(IDLE_WAIT_MAX, idle).await;
    }

    /// A status other than OK and one string need no Java class, so every version can read them.
    fn refuse(&self, call: Header, failure: &Failure) {
        let status = match failure.kind {
            FailureKind::BadCall => status::BAD_REQUEST,
            FailureKind::TimedOut => status::SERVER_TIMEOUT,
            FailureKind::NotSent | FailureKind::Lost | FailureKind::ReplyTooLarge => {
                status::SERVER_ERROR
            }
        };
        if call.is_request() && call.is_two_way() {
            let reply = dubbo::Reply::error(call.serialization(), status, &failure.for_caller());
            self.outbox.push_reply(call.id, &reply);
        }
    }
}
