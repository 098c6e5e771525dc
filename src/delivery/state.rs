//! What a route's intake and its worker share.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::calls_taken::CallsTaken;
use super::credit::Credits;
use super::dedupe::{KeyChanges, UnderWay};
use super::failed_at::FailedAt;
use super::resent_keys::ResentKeys;
use super::unserved::Unserved;
use super::window::Window;
use crate::ledger::BatchNumber;
use crate::metrics::{Metrics, series};
use crate::route::Route;
use crate::upstream::{Pacer, RateShare};

/// One slot for each live call with B, and one more for each [`SLOT_BYTES`] of it.
pub(super) const LIVE_SLOTS: u32 = 16_384;
pub(super) const SLOT_BYTES: usize = 16 << 10;

/// The sending of one route's batches, under one set of settings.
pub struct Delivery {
    pub route: Arc<Route>,
    /// Holds the resends to `resend.rate`.
    pub(super) pacer: Arc<Pacer>,
    /// Starts afresh with another rate, which ends the waits that the old one gave.
    pub(super) unserved: Arc<Unserved>,
    pub(super) state: Arc<State>,
}

/// The delivery state that outlives a reload.
pub(super) struct State {
    pub live_slots: Semaphore,
    pub window: Arc<Window>,
    pub credits: Credits,
    pub rate_share: RateShare,
    /// Batches that a task has been given and has yet to lease.
    pub leasing: Mutex<HashSet<BatchNumber>>,
    pub resent_keys: ResentKeys,
    pub equal_calls: UnderWay,
    pub key_changes: KeyChanges,
    /// The time of the latest crossing that the store failed to note.
    pub unnoted_crossing: AtomicU64,
    pub failed_at: FailedAt,
    pub calls_taken: CallsTaken,
    /// Cancelled when a drain can wait no longer for B.
    pub given_up: CancellationToken,
    pub resent_items: Counter,
    pub deduplicated_calls: Counter,
}

impl State {
    fn new(route: &str, metrics: &Metrics) -> Self {
        Self {
            live_slots: Semaphore::new(LIVE_SLOTS as usize),
            window: Arc::default(),
            credits: Credits::default(),
            rate_share: RateShare::default(),
            leasing: Mutex::default(),
            resent_keys: ResentKeys::default(),
            equal_calls: UnderWay::default(),
            key_changes: KeyChanges::default(),
            unnoted_crossing: AtomicU64::default(),
            failed_at: FailedAt::default(),
            calls_taken: CallsTaken::default(),
            given_up: CancellationToken::new(),
            resent_items: series(&metrics.resent_items, &[("route", route)]),
            deduplicated_calls: series(&metrics.deduplicated_calls, &[("route", route)]),
        }
    }
}

impl Delivery {
    /// `earlier` is that of the route of the same name before a reload.
    pub fn new(route: Arc<Route>, earlier: Option<&Self>, metrics: &Metrics) -> Self {
        let rate = route.settings.resend_rate;
        let pacer = match earlier {
            Some(earlier) if earlier.route.settings.resend_rate == rate => earlier.pacer.clone(),
            _ => Arc::new(Pacer::new(rate)),
        };
        let rates = |route: &Route| (route.settings.resend_rate, route.upstream.rate());
        let unchanged = earlier.filter(|earlier| rates(&earlier.route) == rates(&route));
        let unserved = unchanged.map(|earlier| earlier.unserved.clone()).unwrap_or_default();
        let state = match earlier {
            Some(earlier) => earlier.state.clone(),
            None => Arc::new(State::new(route.name(), metrics)),
        };
        Self { route, pacer, unserved, state }
    }

    /// Returns once every call, action and resend has its result written.
    pub async fn finish_sends(&self) {
        _ = tokio::join!(self.route.gate.write(), self.state.window.emptied());
    }

    /// Waits no longer for B. The sends under way end as unknown, which releases their leases.
    pub fn give_up_sends(&self) {
        self.state.given_up.cancel();
    }
}
