//! System A: calls with new keys, each reply checked.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout_at;

use crate::payload::keys::{self, Key, Template};
use crate::provider::{Reply, Script};
use crate::wire::{Link, Message, Side};

const SILENCE_MAX: Duration = Duration::from_secs(40);
const NO_REPLY: &str = "a call got no reply";

/// How the calls come. The first kind is written `64x1`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Shape {
    /// Each connection keeps `depth` calls in flight: a reply starts the next.
    Closed { connections: usize, depth: usize },
    /// By the clock, whatever the replies do. A call's latency counts from when it was due.
    Open { connections: usize, calls_per_second: f64 },
}

impl Shape {
    pub const ONE_CALLER: Self = Self::Closed { connections: 1, depth: 1 };

    pub fn connections(self) -> usize {
        let (Self::Closed { connections, .. } | Self::Open { connections, .. }) = self;
        connections
    }

    /// When a connection's next call is due, counted from the start. None: after a reply.
    fn due(self, connection: usize, sent: u64, in_flight: usize) -> Option<Duration> {
        match self {
            Self::Closed { depth, .. } => (in_flight < depth).then_some(Duration::ZERO),
            Self::Open { connections, calls_per_second } => {
                let earlier = sent as usize * connections + connection;
                Some(Duration::from_secs_f64(earlier as f64 / calls_per_second))
            }
        }
    }
}

impl Default for Shape {
    fn default() -> Self {
        Self::Closed { connections: 64, depth: 1 }
    }
}

impl TryFrom<String> for Shape {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let shape = |(a, b)| Some(Self::Closed { connections: number(a)?, depth: number(b)? });
        text.split_once('x').and_then(shape).ok_or("write the load like 64x1")
    }
}

/// What A must get back.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    /// B's first reply, byte for byte.
    #[default]
    ProvidersReply,
    /// A reply that names each key of the call once, in any order.
    EveryKey,
    /// Any reply but the protocol's errors.
    AnyValue,
    /// The proxy's own error, on dubbo://.
    #[serde(skip)]
    ProxysError,
}

pub struct Run {
    pub elapsed: Duration,
    /// One for each call.
    pub latencies_us: Vec<u32>,
}

/// One run of calls.
pub struct Load {
    script: Script,
    expect: Expect,
    next_call: Cell<u64>,
    end_call: Cell<u64>,
    buffers: RefCell<Buffers>,
}

struct Buffers {
    /// One for each service.
    calls: Vec<Template>,
    sent_keys: Vec<Key>,
    found_keys: Vec<Key>,
    reply: Reply,
    latencies_us: Vec<u32>,
}

impl Load {
    pub fn new(script: Script, expect: Expect, calls: std::ops::Range<u64>) -> Rc<Self> {
        let template = |service| Template::new(script.calls.request(service));
        let buffers = RefCell::new(Buffers {
            calls: (0..script.calls.services).map(template).collect(),
            sent_keys: (0..script.calls.items).map(|position| keys::key(0, position)).collect(),
            found_keys: Vec::new(),
            reply: Reply::default(),
            latencies_us: Vec::new(),
        });
        let next_call = calls.start.into();
        let end_call = calls.end.into();
        Rc::new(Self { script, expect, next_call, end_call, buffers })
    }

    /// Makes all its calls, unless `stop` comes first. Those in flight then still finish.
    pub async fn run(
        self: &Rc<Self>,
        to: SocketAddr,
        shape: Shape,
        stop: impl Future<Output = ()>,
    ) -> Result<Run> {
        let mut links = Vec::new();
        let mut callers = JoinSet::new();
        for _ in 0..shape.connections() {
            links.push(self.connect(to).await?);
        }
        let started = Instant::now();
        for (nth, link) in links.into_iter().enumerate() {
            callers.spawn_local(self.clone().call_over(link, shape, nth, started));
        }
        let stopping = async {
            stop.await;
            self.end_call.set(0);
            std::future::pending().await
        };
        tokio::select! {
            ended = self.join(callers) => ended?,
            () = stopping => {}
        }
        let latencies_us = std::mem::take(&mut self.buffers.borrow_mut().latencies_us);
        Ok(Run { elapsed: started.elapsed(), latencies_us })
    }

    /// Makes each of its calls on a new connection, and returns them all, open.
    pub async fn run_apart(self: &Rc<Self>, to: SocketAddr) -> Result<Vec<TcpStream>> {
        let mut sockets = Vec::new();
        for call in self.next_call.get()..self.end_call.get() {
            self.end_call.set(call + 1);
            let link = self.connect(to).await?;
            let calling = self.clone().call_over(link, Shape::ONE_CALLER, 0, Instant::now());
            let link = tokio::time::timeout(SILENCE_MAX, calling).await.context(NO_REPLY)??;
            sockets.push(link.into_socket());
        }
        Ok(sockets)
    }

    async fn connect(&self, to: SocketAddr) -> Result<Link> {
        Link::new(TcpStream::connect(to).await?, self.script.calls.format, Side::Consumer)
    }

    async fn join(&self, mut callers: JoinSet<Result<Link>>) -> Result<()> {
        let replies = || self.buffers.borrow().latencies_us.len();
        loop {
            let before = replies();
            match tokio::time::timeout(SILENCE_MAX, callers.join_next()).await {
                Ok(Some(ended)) => drop(ended??),
                Ok(None) => return Ok(()),
                Err(_) if replies() == before => bail!(NO_REPLY),
                Err(_) => {}
            }
        }
    }

    async fn call_over(
        self: Rc<Self>,
        mut link: Link,
        shape: Shape,
        connection: usize,
        started: Instant,
    ) -> Result<Link> {
        let mut in_flight = VecDeque::new();
        let mut next_id = 0;
        let mut now = Instant::now();
        loop {
            let has_more = self.next_call.get() < self.end_call.get();
            let due = shape.due(connection, next_id, in_flight.len()).filter(|_| has_more);
            let due = due.map(|due| started + due);
            if let Some(due) = due.filter(|due| *due <= now) {
                let call = self.next_call.replace(self.next_call.get() + 1);
                let calls = &mut self.buffers.borrow_mut().calls;
                let service = call as usize % calls.len();
                let call = call.checked_rem(self.script.key_sets).unwrap_or(call);
                link.send(next_id, calls[service].stamp(call))?;
                let is_open = matches!(shape, Shape::Open { .. });
                in_flight.push_back((next_id, call, if is_open { due } else { now }));
                next_id += 1;
                continue;
            }
            let is_connected = match due {
                Some(due) => timeout_at(due.into(), link.exchange()).await.unwrap_or(true),
                None if in_flight.is_empty() => return Ok(link),
                None => link.exchange().await,
            };
            ensure!(is_connected, "the proxy closed a connection");
            now = Instant::now();
            while let Some(reply) = link.receive()? {
                let at = in_flight.iter().position(|(id, ..)| *id == reply.id);
                let (_, call, sent_at) =
                    at.and_then(|at| in_flight.remove(at)).context("a reply to no call")?;
                self.check(call, &reply)?;
                self.buffers.borrow_mut().latencies_us.push((now - sent_at).as_micros() as u32);
            }
        }
    }

    fn check(&self, call: u64, Message { body, is_error, .. }: &Message) -> Result<()> {
        let Buffers { sent_keys, found_keys, reply, .. } = &mut *self.buffers.borrow_mut();
        keys::stamp(sent_keys, call);
        let is_right = match self.expect {
            Expect::ProxysError => *is_error && memmem::find(body, b"Backorder: ").is_some(),
            _ if *is_error => false,
            Expect::ProvidersReply => {
                reply.write(Side::Consumer, self.script, sent_keys);
                *body == reply.body
            }
            Expect::EveryKey => {
                keys::find(body, found_keys);
                found_keys.sort_unstable();
                found_keys == sent_keys
            }
            Expect::AnyValue => !body.is_empty(),
        };
        ensure!(is_right, "a wrong reply: \"{}\"", body[..body.len().min(300)].escape_ascii());
        Ok(())
    }
}
