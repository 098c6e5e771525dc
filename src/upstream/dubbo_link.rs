//! One dubbo:// connection to a provider, which the calls of all consumers share.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use backorder_codec::dubbo::{self, Event, Frame, Header};
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use tokio::io::AsyncRead;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Dispatch;
use super::health::Signal;
use super::monitor::HealthMonitor;
use super::pool::{Chosen, Constraints, Link, Pool};
use crate::call::{Failure, FailureKind, Order, SendTicket};
use crate::discovery::Tag;
use crate::framed::{Inbox, Outbox, Received};
use crate::net::Socket;
use crate::units::Address;

const SWEEP_INTERVAL: Duration = Duration::from_millis(50);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);
const SILENCE_MAX: Duration = Duration::from_secs(60);
/// The link's two tasks, the reader and the writer, each hold a reference to it.
const OWN_TASKS: usize = 2;

/// Called once: with B's reply, with none when a one-way call has been queued, or with a failure.
/// The address is that of the provider, if one was chosen.
pub type OnReply = Box<dyn FnOnce(Result<Option<dubbo::Reply>, Failure>, Option<&Address>) + Send>;

pub struct DubboLink {
    health: Arc<HealthMonitor>,
    outbox: Outbox,
    calls: Mutex<Calls>,
    read_only: AtomicBool,
    closed: AtomicBool,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: HashMap<u64, Waiting, RandomState>,
}

struct Waiting {
    deadline: Instant,
    /// The link reports the end of a relayed call to its provider's health. For any other call, the
    /// sender does.
    is_relayed: bool,
    /// See [`Chosen::service_health`].
    service_health: Option<Arc<HealthMonitor>>,
    done: OnReply,
}

impl Calls {
    fn take_late(&mut self, now: Instant) -> Vec<Waiting> {
        // Shrinking keeps a sweep from reading all the capacity that a burst has left.
        self.waiting.shrink_to(1024.max(4 * self.waiting.len()));
        self.waiting.extract_if(|_, call| call.deadline <= now).map(|(_, call)| call).collect()
    }
}

impl Pool<DubboLink> {
    /// Never waits: where no connection is ready, or earlier calls have yet to leave, a task of its
    /// own does. `upstream` names this pool in `order`.
    pub(super) fn relay(
        self: &Arc<Self>,
        call: &dubbo::Request,
        two_way: bool,
        deadline: Instant,
        order: &Order,
        upstream: &str,
        done: OnReply,
    ) {
        let waiting = Waiting { deadline, is_relayed: true, service_health: None, done };
        if order.is_clear_for(upstream)
            && let Some(link) = self.least_busy(&self.constraints_of(call, deadline))
        {
            return link.send(call, two_way, waiting);
        }
        let ticket = order.to_relay(upstream);
        let pool = self.clone();
        let call = call.clone();
        tokio::spawn(async move {
            let constraints = pool.constraints_of(&call, deadline);
            match pool.link_in_turn(&constraints, &ticket).await {
                Ok(link) => link.send(&call, two_way, waiting),
                Err(failure) => (waiting.done)(Err(failure), None),
            }
        });
    }

    /// Waits for the reply.
    pub(super) async fn call(
        &self,
        call: &dubbo::Request,
        deadline: Instant,
        dispatch: &mut Dispatch,
        ticket: SendTicket,
    ) -> Result<dubbo::Reply, Failure> {
        let constraints =
            Constraints { avoid: dispatch.avoid.clone(), ..self.constraints_of(call, deadline) };
        let chosen = self.link_in_turn(&constraints, &ticket).await?;
        dispatch.provider = Some(chosen.health().clone());
        let (done, answer) = oneshot::channel();
        let done: OnReply = Box::new(|reply, _| _ = done.send(reply));
        chosen.send(
            call,
            true,
            Waiting { deadline, is_relayed: false, service_health: None, done },
        );
        drop(ticket);
        let stopped = || Failure::new(FailureKind::Lost, "the proxy is stopping");
        answer.await.map_err(|_| stopped())??.ok_or_else(stopped)
    }

    pub(super) fn constraints_of<'a>(
        &self,
        call: &'a dubbo::Request,
        deadline: Instant,
    ) -> Constraints<'a> {
        let may_force_tag = || memchr::memmem::find(&call.body, Tag::FORCE.as_bytes()).is_some();
        let attachment = |name: &str| call.attachment(name).ok().flatten();
        self.constraints(deadline, || call.target().ok(), may_force_tag, attachment)
    }
}

impl Chosen<DubboLink> {
    fn send(self, call: &dubbo::Request, two_way: bool, waiting: Waiting) {
        let waiting = Waiting { service_health: self.service_health, ..waiting };
        match self.rewrite.map(|rewrite| rewrite.on_dubbo(call)) {
            None => self.link.send(call, two_way, waiting),
            Some(Ok(rewritten)) => self.link.send(&rewritten, two_way, waiting),
            Some(Err(failure)) => self.link.end(waiting, Err(failure)),
        }
    }
}

impl Link for DubboLink {
    async fn start(
        health: Arc<HealthMonitor>,
        socket: Socket,
        body_len_max: usize,
    ) -> Result<Arc<Self>, Failure> {
        let link = Arc::new(Self {
            health,
            outbox: Outbox::default(),
            calls: Mutex::default(),
            read_only: AtomicBool::new(false),
            closed: AtomicBool::new(false),
        });
        let (reader, writer) = socket.into_split();
        let writing = link.clone();
        let reading = link.clone();
        link.outbox.gather();
        let mut writes = tokio::spawn(async move { writing.outbox.drain(writer).await });
        tokio::spawn(async move {
            let ended = tokio::select! {
                biased;
                ended = reading.read(Inbox::new(reader, body_len_max, SILENCE_MAX)) => ended,
                ended = &mut writes => ended.unwrap_or_else(|error| Err(error.into())),
                never = reading.run_timers() => never,
            };
            writes.abort();
            reading.close(ended.err());
        });
        Ok(link)
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// False once the provider has said that it is shutting down.
    fn takes_calls(&self) -> bool {
        !self.is_closed() && !self.read_only.load(Relaxed)
    }

    fn health(&self) -> &Arc<HealthMonitor> {
        &self.health
    }

    fn calls_in_flight(&self) -> usize {
        self.calls.lock().waiting.len()
    }

    fn outbox(&self) -> &Outbox {
        &self.outbox
    }
}

impl DubboLink {
    fn send(&self, call: &dubbo::Request, two_way: bool, waiting: Waiting) {
        let mut calls = self.calls.lock();
        if self.is_closed() {
            drop(calls);
            let why = format!("{} closed the connection", self.health.address);
            return self.end(waiting, Err(Failure::not_sent(why)));
        }
        calls.last_id += 1;
        let id = calls.last_id;
        let one_way = if two_way {
            calls.waiting.insert(id, waiting);
            None
        } else {
            Some(waiting)
        };
        drop(calls);
        let header = Header::request(id, call.serialization, two_way, call.body.len() as u32);
        self.outbox.push(header, &call.body);
        if let Some(queued) = one_way {
            (queued.done)(Ok(None), Some(&self.health.address));
        }
    }

    async fn read(&self, mut inbox: Inbox<impl AsyncRead + Unpin>) -> io::Result<()> {
        while let Some(received) = inbox.next().await? {
            match received {
                Received::Frame(frame) if frame.header.is_request() => {
                    self.on_provider_request(&frame)
                }
                Received::Frame(frame) if frame.header.is_event() => {}
                Received::Frame(Frame { header, body }) => {
                    let serialization = header.serialization();
                    let status = header.status;
                    self.finish(header.id, Ok(dubbo::Reply { serialization, status, body }));
                }
                Received::NoRoom(_) => {}
                Received::TooLarge(header) if header.is_request() => {}
                Received::TooLarge(header) => {
                    let why = format!("B's reply of {} bytes is over max_message", header.body_len);
                    self.finish(header.id, Err(Failure::new(FailureKind::ReplyTooLarge, why)));
                }
            }
        }
        Ok(())
    }

    /// Nothing that a provider sends of its own accord is relayed.
    fn on_provider_request(&self, frame: &Frame) {
        let header = frame.header;
        if !header.is_event() {
            let why = "Backorder: callbacks from a provider are not relayed";
            let reply =
                dubbo::Reply::error(header.serialization(), dubbo::status::BAD_REQUEST, why);
            if header.is_two_way() {
                self.outbox.push_reply(header.id, &reply);
            }
        } else if header.is_two_way() {
            self.outbox.push_frame(&dubbo::heartbeat_reply(frame));
        } else {
            match Event::of(frame) {
                Event::ReadOnly => self.read_only.store(true, Relaxed),
                Event::Writable => self.read_only.store(false, Relaxed),
                Event::Heartbeat | Event::Other => {}
            }
        }
    }

    fn finish(&self, id: u64, reply: Result<dubbo::Reply, Failure>) {
        let waiting = self.calls.lock().waiting.remove(&id);
        if let Some(waiting) = waiting {
            self.end(waiting, reply);
        }
    }

    fn end(&self, call: Waiting, reply: Result<dubbo::Reply, Failure>) {
        if call.is_relayed {
            call.service_health.as_ref().unwrap_or(&self.health).on_signal(match &reply {
                Ok(reply) if reply.status == dubbo::status::OK => Signal::Answered,
                Ok(reply) => reply.class().into(),
                Err(failure) => failure.kind.fault().into(),
            });
        }
        (call.done)(reply.map(Some), Some(&self.health.address));
    }

    /// Times calls out and sends heartbeats. One sweep for all calls is cheaper than a timer for
    /// each.
    async fn run_timers(self: &Arc<Self>) -> io::Result<()> {
        let mut heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let now = Instant::now();
            let late = self.calls.lock().take_late(now);
            for call in late {
                self.end(call, Err(super::timed_out(&self.health.address)));
            }
            if Arc::strong_count(self) <= OWN_TASKS && self.calls_in_flight() == 0 {
                // No pool has the link any more, as after a reload or when its provider has left.
                self.closed.store(true, Relaxed);
                self.outbox.close();
            } else if now >= heartbeat_at {
                heartbeat_at = now + HEARTBEAT_INTERVAL;
                self.outbox.push_frame(&dubbo::heartbeat(0));
            }
        }
    }

    fn close(&self, error: Option<io::Error>) {
        let waiting = {
            let mut calls = self.calls.lock();
            if self.closed.swap(true, Relaxed) {
                return;
            }
            std::mem::take(&mut calls.waiting)
        };
        self.outbox.close();
        let cause = error.map_or("it was closed".to_owned(), |error| error.to_string());
        let why = format!("the connection to {} was lost: {cause}", self.health.address);
        tracing::warn!(calls_in_flight = waiting.len(), "{why}");
        let failure = Failure::new(FailureKind::Lost, why);
        waiting.into_values().for_each(|call| self.end(call, Err(failure.clone())));
    }
}
