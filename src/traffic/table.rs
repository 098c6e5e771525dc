//! The counts of each method, for a bounded number of them. Pure: samples and `now` go in.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::fast::FixedState;

use super::latency::Latency;
use super::{Handling, Outcome, Routing, Signature};

pub const METHODS_MAX: usize = 2000;
/// Many go at once, so that a flood of new names seldom costs a sort.
const EVICTED_AT_ONCE: usize = METHODS_MAX / 16;

/// The hash of a call's service, method, version, protocol and route.
pub type Key = u64;

/// One call that has ended.
pub struct Sample {
    pub key: Key,
    pub outcome: Outcome,
    pub started: Instant,
    pub took: Duration,
}

#[derive(Clone, Default)]
pub struct Counts {
    pub calls: u64,
    pub returned: u64,
    pub errors: u64,
    pub provider_errors: u64,
    pub latency: Latency,
}

impl Counts {
    fn add(&mut self, sample: &Sample) {
        self.calls += 1;
        self.errors += u64::from(sample.outcome.is_error());
        match sample.outcome {
            Outcome::Returned => self.returned += 1,
            Outcome::ProviderError => self.provider_errors += 1,
            _ => {}
        }
        self.latency.add(sample.took);
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.returned += other.returned;
        self.errors += other.errors;
        self.provider_errors += other.provider_errors;
        self.latency.merge(&other.latency);
    }
}

#[derive(Clone)]
pub struct Entry {
    /// None for calls whose names cannot be read.
    pub signature: Option<Arc<Signature>>,
    /// What the router did with these calls when they came.
    pub handling: Option<Handling>,
    /// Whether `handling` is known to hold under the routes in force: a call that began after the
    /// last reload has had it.
    pub is_handled_so: bool,
    /// Whether `signature` was read since the last reload.
    is_up_to_date: bool,
    pub last_call: Instant,
    pub counts: Counts,
}

impl Entry {
    /// The lowest go first. B returns nothing for a made-up name, and a scanner seldom repeats one.
    fn worth(&self) -> (bool, bool, Instant) {
        (self.counts.returned > 0, self.counts.calls > 1, self.last_call)
    }
}

#[derive(Clone, Default)]
pub struct Table {
    pub entries: HashMap<Key, Entry, FixedState>,
    /// The calls of the methods that were evicted.
    pub evicted_calls: u64,
    pub routing: Option<Arc<dyn Routing>>,
    routing_since: Option<Instant>,
}

impl Table {
    /// Returns the earlier routes, so that they can be dropped outside the lock.
    pub fn set_routing(
        &mut self,
        routing: Arc<dyn Routing>,
        now: Instant,
    ) -> Option<Arc<dyn Routing>> {
        for entry in self.entries.values_mut() {
            entry.is_handled_so = false;
            entry.is_up_to_date = false;
        }
        self.routing_since = Some(now);
        self.routing.replace(routing)
    }

    pub fn is_up_to_date(&self, key: Key) -> bool {
        self.entries.get(&key).is_some_and(|entry| entry.is_up_to_date)
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= METHODS_MAX
    }

    /// Makes room. A new method always gets in, so no flood can keep a real one out.
    pub fn evict(&mut self) {
        let mut ranked: Vec<_> = self.entries.iter().map(|(key, it)| (it.worth(), *key)).collect();
        ranked.sort_unstable();
        for (_, key) in ranked.into_iter().take(EVICTED_AT_ONCE) {
            self.evicted_calls += self.entries.remove(&key).map_or(0, |it| it.counts.calls);
        }
    }

    /// An entry that is there keeps its counts.
    pub fn insert(
        &mut self,
        key: Key,
        signature: Option<Signature>,
        handling: Option<Handling>,
        now: Instant,
    ) {
        let counts = self.entries.remove(&key).map(|entry| entry.counts).unwrap_or_default();
        let signature = signature.map(Arc::new);
        let entry = Entry {
            signature,
            handling,
            is_handled_so: false,
            is_up_to_date: true,
            last_call: now,
            counts,
        };
        self.entries.insert(key, entry);
    }

    pub fn add(&mut self, samples: impl Iterator<Item = Sample>) {
        for sample in samples {
            match self.entries.get_mut(&sample.key) {
                Some(entry) => {
                    entry.counts.add(&sample);
                    entry.is_handled_so |= Some(sample.started) > self.routing_since;
                    entry.last_call = entry.last_call.max(sample.started);
                }
                None => self.evicted_calls += 1,
            }
        }
    }
}
