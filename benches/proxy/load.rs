//! System A: a fixed number of calls in flight, each with new keys, each reply checked.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::payload::keys::{self, Key, Template};
use crate::provider::{Reply, Script};
use crate::wire::{Link, Side};

const SILENCE_MAX: Duration = Duration::from_secs(40);

/// Connections, and the calls in flight on each. Written `64x1`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Shape(pub usize, pub usize);

impl Default for Shape {
    fn default() -> Self {
        Self(64, 1)
    }
}

impl TryFrom<String> for Shape {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let shape = text.split_once('x').and_then(|(a, b)| Some(Self(number(a)?, number(b)?)));
        shape.ok_or("write the load like 64x1")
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
    call: Template,
    sent_keys: Vec<Key>,
    found_keys: Vec<Key>,
    reply: Reply,
    latencies_us: Vec<u32>,
}

impl Load {
    pub fn new(script: Script, expect: Expect, calls: std::ops::Range<u64>) -> Rc<Self> {
        let buffers = RefCell::new(Buffers {
            call: Template::new(script.format.request(script.items)),
            sent_keys: (0..script.items).map(|position| keys::key(0, position)).collect(),
            found_keys: Vec::new(),
            reply: Reply::default(),
            latencies_us: Vec::new(),
        });
        let (next_call, end_call) = (calls.start.into(), calls.end.into());
        Rc::new(Self { script, expect, next_call, end_call, buffers })
    }

    /// Lets the calls in flight finish, and starts no more.
    pub fn stop(&self) {
        self.end_call.set(0);
    }

    /// Returns each call's latency in microseconds.
    pub async fn run(self: &Rc<Self>, to: SocketAddr, shape: Shape) -> Result<Vec<u32>> {
        let (Shape(connections, depth), mut callers) = (shape, JoinSet::new());
        for _ in 0..connections {
            let link =
                Link::new(TcpStream::connect(to).await?, self.script.format, Side::Consumer)?;
            callers.spawn_local(self.clone().call_over(link, depth));
        }
        loop {
            let before = self.next_call.get();
            match tokio::time::timeout(SILENCE_MAX, callers.join_next()).await {
                Ok(Some(ended)) => ended??,
                Ok(None) => return Ok(std::mem::take(&mut self.buffers.borrow_mut().latencies_us)),
                Err(_) if self.next_call.get() == before => bail!("a call got no reply"),
                Err(_) => {}
            }
        }
    }

    async fn call_over(self: Rc<Self>, mut link: Link, depth: usize) -> Result<()> {
        let (mut in_flight, mut next_id, mut now) = (VecDeque::new(), 0, Instant::now());
        loop {
            while in_flight.len() < depth && self.next_call.get() < self.end_call.get() {
                let call = self.next_call.replace(self.next_call.get() + 1);
                link.send(next_id, self.buffers.borrow_mut().call.stamp(call))?;
                in_flight.push_back((next_id, call, now));
                next_id += 1;
            }
            if in_flight.is_empty() {
                return Ok(());
            }
            ensure!(link.exchange().await, "the proxy closed a connection");
            now = Instant::now();
            while let Some(reply) = link.receive()? {
                let at = in_flight.iter().position(|(id, ..)| *id == reply.id);
                let (_, call, sent_at) =
                    at.and_then(|at| in_flight.remove(at)).context("a reply to no call")?;
                self.check(call, &reply.body)?;
                self.buffers.borrow_mut().latencies_us.push((now - sent_at).as_micros() as u32);
            }
        }
    }

    fn check(&self, call: u64, body: &[u8]) -> Result<()> {
        let Buffers { sent_keys, found_keys, reply, .. } = &mut *self.buffers.borrow_mut();
        keys::stamp(sent_keys, call);
        let is_right = match self.expect {
            Expect::ProvidersReply => {
                reply.write(self.script, sent_keys);
                body == reply.body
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
