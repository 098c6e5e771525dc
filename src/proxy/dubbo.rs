//! One consumer's dubbo:// connection.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use backorder_codec::dubbo::{self, Frame, Header, status};
use backorder_codec::{Reply, Request};
use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::tap::Recording;
use super::{Destination, Proxy, SILENCE_MAX};
use crate::call::{Failure, FailureKind};
use crate::framed::{Inbox, Outbox, Received};

/// One slot for each call in flight, and one more for each 16 KiB of it. With none left, the
/// connection is not read.
const SLOTS: u32 = 8192;

struct Consumer {
    outbox: Outbox,
    slots: Semaphore,
}

/// A call that has not had its answer.
struct Waiting {
    consumer: Arc<Consumer>,
    destination: Arc<Destination>,
    header: Header,
    started: Instant,
    recording: Option<Box<Recording>>,
}

pub async fn serve(proxy: &Proxy, mut socket: TcpStream) -> io::Result<()> {
    let (reader, writer) = socket.split();
    let slots = Semaphore::new(SLOTS as usize);
    let consumer = Arc::new(Consumer { outbox: Outbox::default(), slots });
    let reading = async {
        read(proxy, &consumer, Inbox::new(reader, proxy.message_bytes_max, SILENCE_MAX)).await?;
        // A consumer that has only closed its own half still gets its answers.
        _ = consumer.slots.acquire_many(SLOTS).await;
        consumer.outbox.close();
        std::future::pending().await
    };
    let ended = tokio::select! {
        biased;
        ended = consumer.outbox.drain(writer, false) => ended,
        ended = reading => ended,
    };
    consumer.outbox.close();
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
            Received::Frame(frame) => take_call(proxy, consumer, frame).await,
            Received::TooLarge(header) => {
                let (len, max) = (header.body_len, proxy.message_bytes_max);
                let why = format!("the call has {len} bytes, and max_message allows {max}");
                proxy.router.unrouted.observe(Instant::now(), false);
                consumer.refuse(header, &Failure::new(FailureKind::BadCall, why));
            }
        }
    }
    Ok(())
}

fn slots_for(header: Header) -> u32 {
    (1 + (header.body_len >> 14)).min(SLOTS)
}

async fn take_call(proxy: &Proxy, consumer: &Arc<Consumer>, Frame { header, body }: Frame) {
    let started = Instant::now();
    let call = Request::Dubbo(dubbo::Request { serialization: header.serialization(), body });
    let destination = match proxy.router.find(&call) {
        Ok(destination) => destination,
        Err(failure) => {
            proxy.router.unrouted.observe(started, false);
            return consumer.refuse(header, &failure);
        }
    };
    let Ok(slots) = consumer.slots.acquire_many(slots_for(header)).await else { return };
    slots.forget();
    let recording = proxy.tap.as_ref().and_then(|tap| tap.record(call.clone()));
    let waiting = Waiting {
        consumer: consumer.clone(),
        destination: destination.clone(),
        header,
        started,
        recording,
    };
    match (destination.tracked.clone(), call) {
        // A tracked one-way call goes to B two-way, since only a reply can settle its items.
        (Some(route), call) => {
            let answer = |answer: Result<Reply, _>| match answer {
                Ok(Reply::Dubbo(reply)) => waiting.answer(Ok(Some(reply))),
                other => waiting.answer(other.map(|_| None)),
            };
            tokio::spawn(async move { route.receive(call, answer).await });
        }
        (None, Request::Dubbo(call)) => {
            let upstream = &destination.upstream;
            let deadline = (started + upstream.timeout.duration()).into();
            let answer = Box::new(|answer| waiting.answer(answer));
            upstream.dubbo.send(&call, header.is_two_way(), deadline, answer);
        }
        (None, Request::Http(_)) => {}
    }
}

impl Waiting {
    fn answer(mut self, answer: Result<Option<dubbo::Reply>, Failure>) {
        self.destination.metrics.observe(self.started, answer.is_ok());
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

impl Drop for Waiting {
    fn drop(&mut self) {
        self.consumer.slots.add_permits(slots_for(self.header) as usize);
    }
}

impl Consumer {
    /// A status other than OK and one string need no Java class, so every version can read them.
    fn refuse(&self, call: Header, failure: &Failure) {
        let status = match failure.kind {
            FailureKind::BadCall => status::BAD_REQUEST,
            FailureKind::TimedOut => status::SERVER_TIMEOUT,
            FailureKind::NotSent | FailureKind::Lost => status::SERVER_ERROR,
        };
        if call.is_request() && call.is_two_way() {
            let reply = dubbo::Reply::error(call.serialization(), status, &failure.for_caller());
            self.outbox.push_reply(call.id, &reply);
        }
    }
}
