//! A tracked route under one set of settings, and how its stored calls are read and cut.

use std::sync::Arc;

use backorder_codec::Request;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::pause::Pause;
use super::settings::RouteSettings;
use super::source::{ConsumerState, QueueStatus};
use crate::call::blocking;
use crate::item::{Patch, Position};
use crate::ledger::{Batch, Event, Origin, Rules};
use crate::mapping::{Cut, Items, Unreadable};
use crate::store::{RouteLedger, Storage};
use crate::units::Millis;
use crate::upstream::Upstream;

/// `ledger`, `pause`, `consumer` and `gate` are handed on by a reload.
pub struct Route {
    pub settings: RouteSettings,
    pub upstream: Arc<Upstream>,
    pub request_fingerprint: u64,
    pub ledger: Arc<RouteLedger>,
    pub pause: Arc<Pause>,
    /// Of use only where the route has a queue.
    pub consumer: Arc<ConsumerState>,
    /// The fingerprint of the `request` in force, or none once the route has gone. Whatever may open
    /// items holds it for reading.
    pub gate: Arc<RwLock<Option<u64>>>,
}

/// While a permit lives, the route stays, its `request` stays the same, and a drain waits.
pub struct RoutePermit(
    #[expect(dead_code, reason = "held for its drop")] OwnedRwLockReadGuard<Option<u64>>,
);

impl Route {
    /// `earlier` is the route of that name before a reload.
    pub fn new(
        mut settings: RouteSettings,
        upstream: Arc<Upstream>,
        earlier: Option<&Self>,
        storage: &Arc<Storage>,
    ) -> Self {
        let request_fingerprint = settings.mapping.request_fingerprint();
        let Some(earlier) = earlier else {
            let ledger = Arc::new(RouteLedger::new(&settings.name, storage.clone()));
            let pause = Arc::new(Pause::new(ledger.clone()));
            let gate = Arc::new(RwLock::new(Some(request_fingerprint)));
            let consumer = Arc::default();
            return Self { settings, upstream, request_fingerprint, ledger, pause, consumer, gate };
        };
        settings.mapping.share_boxed_fields_with(&earlier.settings.mapping);
        Self {
            settings,
            upstream,
            request_fingerprint,
            ledger: earlier.ledger.clone(),
            pause: earlier.pause.clone(),
            consumer: earlier.consumer.clone(),
            gate: earlier.gate.clone(),
        }
    }

    /// Waits while a reload decides on the route. None if the route has gone, or has another
    /// `request`.
    pub async fn enter(&self) -> Option<RoutePermit> {
        let gate = self.gate.clone().read_owned().await;
        (*gate == Some(self.request_fingerprint)).then_some(RoutePermit(gate))
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn rules(&self) -> &Rules {
        &self.settings.rules
    }

    pub fn queue_status(&self) -> Option<QueueStatus> {
        self.settings.source.as_ref().map(|source| self.consumer.status(source))
    }

    pub fn now(&self) -> Millis {
        self.ledger.storage.now()
    }

    /// Gives `batch` an event, now and under the route's rules.
    pub fn apply(&self, batch: &mut Batch, event: Event) {
        const ITEM_BYTES: usize = 16;
        let size = batch.items().len() * ITEM_BYTES;
        blocking::run_if_large(size, || batch.handle(event, self.now(), self.rules()));
    }

    /// The origin of a batch that is recorded now.
    pub fn origin(&self) -> Origin {
        Origin {
            received_at: self.now(),
            read_by: Some(self.request_fingerprint),
            keyed: self.settings.mapping.is_keyed(),
            ..Origin::default()
        }
    }

    /// The items of a call that was read when it was recorded, or of a cut of one.
    pub fn read(&self, call: &Request) -> Result<Items<'_>, String> {
        let items = blocking::run_if_large(call.size(), || self.settings.mapping.read_part(call));
        items.map_err(|why| why.to_string())
    }

    /// As [`read`](Self::read), for items whose contents nothing will compare.
    pub fn read_without_contents(&self, call: &Request) -> Result<Items<'_>, String> {
        let items = blocking::run_if_large(call.size(), || {
            self.settings.mapping.read_without_contents(call)
        });
        items.map_err(|why| why.to_string())
    }

    /// The items of a batch's stored call, if today's settings find the ones that were recorded.
    pub fn read_recorded(&self, batch: &Batch, call: &Request) -> Result<Items<'_>, String> {
        self.as_recorded(batch, self.read(call)?)
    }

    pub(super) fn as_recorded<'a>(
        &self,
        batch: &Batch,
        items: Items<'a>,
    ) -> Result<Items<'a>, String> {
        let same_settings = batch.origin().read_by == Some(self.request_fingerprint);
        if same_settings && items.len() == batch.items().len() {
            return Ok(items);
        }
        Err("the route's `request` has changed since this call: run `backorder rejudge`".into())
    }

    /// The stored `call` with only the items in `keep`, mended by `patches`.
    pub fn cut(
        &self,
        batch: &Batch,
        call: &Request,
        keep: &[Position],
        patches: &[Patch],
    ) -> Result<Request, String> {
        let timeout_ms = self.upstream.timeout.0;
        let cut = Cut { keep, patches, timeout_ms, now: self.now(), id_seed: batch.id_seed() };
        let text = |why: Unreadable| why.to_string();
        blocking::run_if_large(call.size(), || {
            let items = self.settings.mapping.find(call).map_err(text)?;
            self.as_recorded(batch, items)?.cut(&cut).map_err(text)
        })
    }

    /// The call that an earlier send of these items held, as near as judging its reply needs.
    pub fn as_sent(
        &self,
        batch: &Batch,
        call: &Request,
        sent: &[Position],
        patches: u32,
    ) -> Result<Request, String> {
        if sent.len() == batch.items().len() && patches == 0 {
            return Ok(call.clone());
        }
        let patches = batch.patches().get(..patches as usize).unwrap_or_default();
        self.cut(batch, call, sent, patches)
    }
}
