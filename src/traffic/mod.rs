//! Which methods A calls on this replica, how often and how well, and the access log.
//!
//! A call touches only its own thread's buffer, once in [`Traffic::begin`] and once in
//! [`Traffic::end`]. The shared table is locked for a new name, and for a full buffer.

mod access_log;
mod latency;
mod report;
mod signature;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use backorder_codec::{ReplyClass, Request, Target};
use foldhash::{fast, quality};
use jiff::Timestamp;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

pub use self::access_log::AccessLog;
use self::access_log::Line;
pub use self::report::{Change, Hint, MethodTraffic, Seen, Snapshot, TrafficReport, Treatment};
pub use self::signature::{Protocol, Signature};
use self::table::{Key, Sample, Table};
use crate::units::Address;

/// How many ended calls a thread gathers before it adds them to the table.
const SAMPLES_MAX: usize = 256;

/// What the router does with a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Handling {
    Tracked(Arc<str>),
    /// By this route, or with none to the only upstream or the one that covers the service.
    Relayed(Option<Arc<str>>),
    /// No route matches, and none of several upstreams covers the service.
    Unrouted,
}

impl Handling {
    pub fn route(&self) -> Option<&Arc<str>> {
        match self {
            Self::Tracked(route) => Some(route),
            Self::Relayed(route) => route.as_ref(),
            Self::Unrouted => None,
        }
    }
}

/// The routes in force.
pub trait Routing: Send + Sync {
    fn handling_of(&self, signature: &Signature) -> Handling;

    /// For each tracked route with a name that takes no calls, the untracked method most like it.
    fn hints(&self, seen: &[Seen]) -> Vec<Hint>;
}

/// How a call ended for A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned,
    /// A one-way call has left for B.
    Sent,
    Threw,
    /// An error of B's framework.
    ProviderError,
    ProxyError,
    /// A gave up, or went away.
    Cancelled,
}

impl Outcome {
    fn is_error(self) -> bool {
        !matches!(self, Self::Returned | Self::Sent)
    }
}

impl From<ReplyClass> for Outcome {
    fn from(class: ReplyClass) -> Self {
        match class {
            ReplyClass::Returned => Self::Returned,
            ReplyClass::Threw => Self::Threw,
            ReplyClass::Failed(_) => Self::ProviderError,
        }
    }
}

/// A call as it reaches the proxy.
pub struct Incoming<'a> {
    pub caller: Option<IpAddr>,
    pub protocol: Protocol,
    /// None if the call's names cannot be read.
    pub named: Option<(&'a Request, &'a Target<'a>)>,
    /// None if the call was refused before it came to the router.
    pub handling: Option<&'a Handling>,
}

/// A call between [`Traffic::begin`] and [`Traffic::end`].
pub struct CountedCall {
    key: Key,
    /// Only with the access log on.
    line: Option<Box<Line>>,
    pub call_bytes: u64,
    pub reply_bytes: u64,
}

impl CountedCall {
    pub fn is_logged(&self) -> bool {
        self.line.is_some()
    }

    pub fn set_provider(&mut self, provider: Option<&Address>) {
        if let Some(line) = &mut self.line {
            line.provider = provider.cloned();
        }
    }
}

pub struct Traffic {
    since: Timestamp,
    /// Seeded at random, so that A cannot choose names with one key.
    hasher: quality::RandomState,
    /// Rises when the table evicts methods or the routes change.
    epoch: AtomicU64,
    buffers: ThreadLocal<Mutex<Buffer>>,
    /// Locked after a buffer, never before one.
    table: Mutex<Table>,
    access_log: Option<AccessLog>,
}

/// One thread's. Another takes its lock only to read or to evict. Aligned, so that no two share a
/// cache line.
#[derive(Default)]
#[repr(align(128))]
struct Buffer {
    /// The keys that the table had in `epoch`.
    known: HashSet<Key, fast::FixedState>,
    epoch: u64,
    samples: Vec<Sample>,
}

impl Traffic {
    pub fn new(access_log: Option<AccessLog>) -> Arc<Self> {
        Arc::new(Self {
            since: Timestamp::now(),
            hasher: quality::RandomState::default(),
            epoch: AtomicU64::new(0),
            buffers: ThreadLocal::new(),
            table: Mutex::default(),
            access_log,
        })
    }

    /// The counts stay, and each method is shown under the route that now takes it.
    pub fn set_routing(&self, routing: Arc<dyn Routing>) {
        let _earlier = self.table.lock().set_routing(routing, Instant::now());
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn begin(&self, call: &Incoming) -> CountedCall {
        let names = call.named.map(|(_, it)| (&*it.service, &*it.method, &*it.version));
        let key = self.hasher.hash_one((names, call.protocol, call.handling));
        let epoch = self.epoch.load(Relaxed);
        let mut buffer = self.buffers.get_or_default().lock();
        if buffer.epoch != epoch {
            buffer.epoch = epoch;
            buffer.known.clear();
        }
        let is_new = buffer.known.insert(key);
        drop(buffer);
        if is_new {
            self.register(key, call);
        }
        let line = self.access_log.as_ref().map(|_| Box::new(Line::of(call)));
        CountedCall { key, line, call_bytes: 0, reply_bytes: 0 }
    }

    #[cold]
    fn register(&self, key: Key, call: &Incoming) {
        if self.table.lock().is_up_to_date(key) {
            return;
        }
        let signature = call.named.map(|(request, target)| Signature::of(request, target));
        let mut table = self.table.lock();
        if table.is_full() {
            // A method whose calls still lie in a buffer would look unused.
            drop(table);
            self.flush();
            table = self.table.lock();
        }
        if table.is_full() {
            table.evict();
            self.epoch.fetch_add(1, Relaxed);
        }
        table.insert(key, signature, call.handling.cloned(), Instant::now());
    }

    pub fn end(&self, call: &mut CountedCall, outcome: Outcome, started: Instant, took: Duration) {
        let mut buffer = self.buffers.get_or_default().lock();
        buffer.samples.push(Sample { key: call.key, outcome, started, took });
        if buffer.samples.len() >= SAMPLES_MAX {
            self.table.lock().add(buffer.samples.drain(..));
        }
        drop(buffer);
        if let Some((log, line)) = self.access_log.as_ref().zip(call.line.take()) {
            log.write(line, outcome, took, [call.call_bytes, call.reply_bytes]);
        }
    }

    fn flush(&self) {
        for buffer in &self.buffers {
            let mut buffer = buffer.lock();
            self.table.lock().add(buffer.samples.drain(..));
        }
    }

    /// Has every call that has ended.
    pub fn snapshot(&self) -> Snapshot {
        self.flush();
        let table = self.table.lock().clone();
        Snapshot::of(table, self.since)
    }

    /// Gives the access log a moment to write what waits.
    pub async fn finish(&self) {
        if let Some(log) = &self.access_log {
            log.finish().await;
        }
    }
}
