//! Takes back the batches whose sender died or froze, and those that a jump of the clock stranded.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::background::Background;
use crate::background::Chore;
use crate::delivery::unserved::Unserved;
use crate::ledger::{Batch, Event, Index, JournalEvent, Lease, SendResult};
use crate::route::Route;
use crate::store::batches_of;
use crate::store::{Entry, StoreError, StoredOutline};
use crate::units::Millis;

const PAGE: usize = 1024;
const INTERVAL: Duration = Duration::from_secs(1);
/// Clocks that differ by less than this count as agreeing.
const TOLERANCE: Millis = 1000;

pub struct Recovery {
    route: Arc<Route>,
    unserved: Arc<Unserved>,
    /// The last reading of the store's clock, and when it was taken.
    reading: (Millis, Instant),
    jumped_at: Option<Instant>,
    /// For each lease that seems to have expired, when it first seemed so.
    expired_since: HashMap<u128, Instant>,
    /// How long a lease must seem expired even by a steady clock, since other replicas may have
    /// seen the clock jump already.
    expiry_delay: Duration,
}

impl Chore for Recovery {
    async fn step(&mut self, background: &Background) -> Result<Duration, StoreError> {
        self.expiry_delay = if background.storage.is_shared() { INTERVAL } else { Duration::ZERO };
        self.block_lost_sends().await?;
        let more = self.end_overlong_waits().await?;
        Ok(if more { Duration::from_millis(10) } else { INTERVAL })
    }
}

impl Recovery {
    pub fn new(route: Arc<Route>, unserved: Arc<Unserved>) -> Self {
        let reading = (route.now(), Instant::now());
        Self {
            route,
            unserved,
            reading,
            jumped_at: None,
            expired_since: HashMap::new(),
            expiry_delay: Duration::ZERO,
        }
    }

    /// Reads every leased batch, of which there are only as many as calls in flight.
    pub async fn block_lost_sends(&mut self) -> Result<(), StoreError> {
        let lost = SendResult::Unknown("the proxy stopped before it had written B's answer".into());
        let route = self.route.clone();
        let mut expired_since = HashMap::new();
        let mut from = Some(Entry::default());
        while let Some(first) = from {
            let leased = route.ledger.scan(Index::Sending, first, PAGE).await?;
            from = leased.get(PAGE - 1).map(|last| last.next());
            let numbers = batches_of(&leased);
            let mut expired = Vec::new();
            let mut tokens = Vec::new();
            let mut rest = &numbers[..];
            while !rest.is_empty() {
                let outlines = route.ledger.outlines_some(&mut rest).await?;
                let now = self.read_clock();
                for StoredOutline { number, outline, .. } in outlines {
                    let phase = outline.phase();
                    let Some(lease) = phase.lease() else { continue };
                    let Some(wait) = self.wait_before_taking(lease, now) else { continue };
                    let since = self.expired_since.get(&lease.token).copied();
                    let since = since.unwrap_or_else(Instant::now);
                    expired_since.insert(lease.token, since);
                    if since.elapsed() >= wait {
                        expired.push(number);
                        tokens.push(lease.token);
                    }
                }
            }
            if !expired.is_empty() {
                tracing::warn!(route = route.name(), batches = expired.len(), "leases ran out");
            }
            let block = |batch: &mut Batch| {
                if !batch.lease().is_some_and(|lease| tokens.contains(&lease.token)) {
                    return None;
                }
                let jitter = fastrand::f64();
                route.apply(
                    batch,
                    Event::SendEnded { result: &lost, jitter, is_late: false, provider: None },
                );
                Some(JournalEvent::Lost)
            };
            route.ledger.update_each(&expired, block).await?;
        }
        self.expired_since = expired_since;
        Ok(())
    }

    fn read_clock(&mut self) -> Millis {
        let now = self.route.now();
        let at = Instant::now();
        let (before, before_at) = self.reading;
        self.reading = (now, at);
        if now.abs_diff(before + (at - before_at).as_millis() as Millis) > TOLERANCE {
            self.jumped_at = Some(at);
        }
        now
    }

    /// None while the lease is in force. A clock that has jumped says nothing of a lease's age, so
    /// then the lease gets its whole length again.
    fn wait_before_taking(&self, lease: &Lease, now: Millis) -> Option<Duration> {
        let length = Duration::from_millis(lease.until.saturating_sub(lease.since));
        let is_from_the_future = lease.since > now + TOLERANCE;
        if is_from_the_future || self.jumped_at.is_some_and(|at| at.elapsed() < length) {
            return Some(length);
        }
        (lease.until <= now).then_some(self.expiry_delay)
    }

    /// No wait is longer than `backoff.max` or the line of a service that is down, unless the clock
    /// was set back or the setting lowered.
    /// Returns whether there may be more such batches.
    async fn end_overlong_waits(&self) -> Result<bool, StoreError> {
        let route = &self.route;
        let longest =
            || route.rules().backoff.max.0.max(self.unserved.longest_wait(Instant::now()));
        let latest = || route.now().saturating_add(longest() + TOLERANCE);
        let late = route.ledger.scan(Index::Due, Entry::at(latest() + 1, 0), PAGE).await?;
        let end_waits = |batch: &mut Batch| {
            route.apply(batch, Event::WaitsCut { latest: latest() });
            None
        };
        route.ledger.update_each(&batches_of(&late), end_waits).await?;
        Ok(late.len() == PAGE)
    }
}
