//! A tracked call from A: recorded first, then forwarded.

use backorder_codec::Request;
use tokio::sync::SemaphorePermit;

use super::Route;
use super::book::Loaded;
use super::route::LIVE_SLOTS;
use crate::call::{Answer, Failure, FailureKind};
use crate::ledger::{Batch, Mode, Origin, Prints};
use crate::mapping::{Items, Unreadable};
use crate::store::StoreError;

const RECORDED: &str = "The outcome is unknown: the call is recorded and may be delivered later";
const RECORDED_ONLY: &str =
    "The outcome is unknown: the call is recorded and may be delivered later, by an operator";
const PERHAPS_RECORDED: &str =
    "The call was not forwarded. If its record got through, it may be delivered later";
const NOT_RECORDED: &str = "The call was neither recorded nor forwarded";

impl Route {
    /// Gives A its answer as soon as there is one, and returns once the result is in the ledger.
    /// Run it as a task of its own, so that A going away does not end it.
    pub async fn receive(&self, call: Request, answer_a: impl FnOnce(Answer) + Send) {
        let items = self.settings.mapping.read(&call);
        if let Err(why) = &items
            && why.is_past_a_limit()
        {
            let refusal = Failure::new(FailureKind::BadCall, why.to_string());
            return answer_a(Err(refusal.and(NOT_RECORDED)));
        }
        // The wait for B's rate comes first, so that it does not eat into the lease.
        let admitted = self.admit(&call, items.as_ref().map_or(1, Items::len)).await;
        let loaded = match self.record(&call, &items).await {
            Ok(loaded) => loaded,
            Err(error) => {
                let certain = error == StoreError::BacklogFull;
                let fate = if certain { NOT_RECORDED } else { PERHAPS_RECORDED };
                return answer_a(Err(Failure::not_sent(error.to_string()).and(fate)));
            }
        };
        let answer = match &admitted {
            Ok(_slots) => self.send(&loaded, &call).await,
            Err(failure) => Err(failure.clone()),
        };
        let fate = if self.rules().mode == Mode::Never { RECORDED_ONLY } else { RECORDED };
        answer_a(answer.clone().map_err(|failure| failure.and(fate)));
        self.conclude(loaded, items.map_err(|why| why.to_string()), &answer).await;
    }

    async fn admit(&self, call: &Request, items: usize) -> Result<SemaphorePermit<'_>, Failure> {
        let slots = (1 + (call.size() >> 14) as u32).min(LIVE_SLOTS);
        let slots = (self.live_slots.try_acquire_many(slots))
            .map_err(|_| Failure::not_sent("too many of this route's calls are waiting for B"))?;
        if let Some(throttle) = &self.upstream.throttle {
            let turn = throttle.admit_live(items);
            (tokio::time::timeout(self.upstream.timeout.duration(), turn).await)
                .map_err(|_| Failure::not_sent("the upstream's rate left no room for the call"))?;
        }
        Ok(slots)
    }

    async fn record(
        &self,
        call: &Request,
        items: &Result<Items<'_>, Unreadable>,
    ) -> Result<Loaded, StoreError> {
        let stored = call.to_stored();
        let prints = Prints::pack(&items.as_ref().map(Items::prints).unwrap_or_default(), false);
        let bytes = (stored.len() + prints.0.len()) as u64;
        let mut batch = match items {
            Ok(items) => Batch::new(self.origin(), items.len(), bytes),
            Err(why) => Batch::unreadable(self.now(), why.to_string().into(), bytes),
        };
        batch.begin_first_send(self.new_lease(false), self.rules());
        self.book.record(batch, stored, prints, self.settings.backlog_bytes_max).await
    }

    /// The origin of a batch that is recorded now.
    pub(super) fn origin(&self) -> Origin {
        let mapping = &self.settings.mapping;
        Origin {
            received_at: self.now(),
            read_by: Some(mapping.request_fingerprint()),
            keyed: mapping.is_keyed(),
            replay_of: None,
        }
    }
}
