//! A tracked route.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use backorder_codec::Request;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::Semaphore;

use super::book::Book;
use super::dedupe::UnderWay;
use super::operations::Progress;
use super::{Hold, Recipient, Storage};
use crate::ledger::{Batch, Lease, Rules};
use crate::mapping::{AcceptValue, Items, Mapping, Path};
use crate::metrics::{Metrics, series};
use crate::units::{Millis, Period, Rate};
use crate::upstream::{Pacer, Upstream};

/// A lease outlasts the upstream's timeout by the time for two writes.
const LEASE_MARGIN: Millis = 3000;
/// One slot for each call with B, and one more for each 16 KiB of it.
pub(super) const LIVE_SLOTS: u32 = 16_384;
/// One slot for each resend with B, and one more for each MiB of it.
pub(super) const RESEND_SLOTS: u32 = 128;

/// What A gets back.
pub enum Answering {
    /// B's first reply.
    Provider,
    /// One reply made of B's replies to the call and to its resends.
    Merged(Hold),
    /// A given value, as soon as the call is durable.
    Accepted { value: AcceptValue, order_by: Option<Path> },
}

pub struct RouteSettings {
    pub name: String,
    pub mapping: Mapping,
    /// What people never see of its calls and replies.
    pub masks: Vec<Path>,
    pub rules: Rules,
    pub answering: Answering,
    pub callback: Option<Arc<Recipient>>,
    /// How long a call that succeeded answers for equal ones.
    pub dedupe: Option<Period>,
    pub resend_rate: Rate,
    pub backlog_bytes_max: u64,
    /// The names of the targets that hear of it.
    pub notify: Vec<String>,
}

pub struct Route {
    pub settings: RouteSettings,
    pub upstream: Arc<Upstream>,
    pub(super) book: Book,
    pub(super) resend_pacer: Pacer,
    pub(super) live_slots: Semaphore,
    pub(super) resend_slots: Arc<Semaphore>,
    pub(super) resent_items: Counter,
    pub(super) deduplicated_calls: Counter,
    pub(super) under_way: UnderWay,
    pub(super) request_fingerprint: u64,
    /// The store's note, as last read.
    pub(super) paused: AtomicBool,
    pub(super) backlog_half_full: AtomicBool,
    /// Held while an operator's action runs.
    pub(super) acting: tokio::sync::Mutex<()>,
    pub(super) progress: parking_lot::Mutex<Option<Progress>>,
}

impl Route {
    pub fn new(
        settings: RouteSettings,
        upstream: Arc<Upstream>,
        storage: Arc<Storage>,
        metrics: &Metrics,
    ) -> Arc<Self> {
        Arc::new(Self {
            book: Book::new(&settings.name, storage),
            resend_pacer: Pacer::new(settings.resend_rate),
            live_slots: Semaphore::new(LIVE_SLOTS as usize),
            resend_slots: Arc::new(Semaphore::new(RESEND_SLOTS as usize)),
            resent_items: series(&metrics.resent_items, &[("route", &settings.name)]),
            deduplicated_calls: series(&metrics.deduplicated_calls, &[("route", &settings.name)]),
            under_way: UnderWay::default(),
            request_fingerprint: settings.mapping.request_fingerprint(),
            paused: AtomicBool::new(false),
            backlog_half_full: AtomicBool::new(false),
            acting: tokio::sync::Mutex::default(),
            progress: parking_lot::Mutex::default(),
            settings,
            upstream,
        })
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.settings.rules
    }

    pub(super) fn now(&self) -> Millis {
        self.book.storage.now()
    }

    pub(super) fn new_lease(&self, probe: bool) -> Lease {
        let until = self.now() + self.upstream.timeout.0 + LEASE_MARGIN;
        Lease { token: fastrand::u128(..), until, probe }
    }

    /// The items of a stored call, if today's settings find the same ones as when it was recorded.
    pub(super) fn items_of(&self, batch: &Batch, call: &Request) -> Result<Items<'_>, String> {
        let mapping = &self.settings.mapping;
        let items = mapping.read(call).map_err(|why| why.to_string())?;
        let same_settings = batch.origin().read_by == Some(self.request_fingerprint);
        if same_settings && items.len() == batch.items().len() {
            return Ok(items);
        }
        Err("the route's `request` has changed since this call: run `backorder rejudge`".into())
    }

    /// No send starts after this has been called.
    pub(super) async fn finish_sends(&self) {
        let live = self.live_slots.acquire_many(LIVE_SLOTS);
        let (live, resends) = tokio::join!(live, self.resend_slots.acquire_many(RESEND_SLOTS));
        [live, resends].into_iter().flatten().for_each(tokio::sync::SemaphorePermit::forget);
    }
}
