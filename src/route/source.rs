//! The queue that a route consumes, and how its consumer stands.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::message_call::MessageCall;
use crate::broker::Queue;
use crate::units::word;

/// A broker's restart, or a handover between replicas, is no reason to wake anybody.
const TROUBLE_TIME_MIN: Duration = Duration::from_secs(30);

/// A route's checked `from`.
pub struct Source {
    pub queue: Arc<dyn Queue>,
    pub call: MessageCall,
    /// The most messages in one call.
    pub batch_len_max: usize,
    /// How long the first message of a call waits for others.
    pub batch_wait: Duration,
    /// The most calls that are being recorded or are with B for the first time.
    pub concurrency: usize,
    pub prefetch: u16,
    pub message_bytes_max: usize,
    /// Bodies that cannot be parsed are shown with no masking.
    pub shows_unreadable: bool,
}

word! {
    /// Whether this replica takes messages, or why not.
    pub enum QueueState {
        Connecting = "connecting",
        Consuming = "consuming",
        Standby = "standby",
        Waiting = "waiting",
        Paused = "paused",
        BacklogFull = "backlog_full",
        StoreFailing = "store_failing",
        Disconnected = "disconnected",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueStatus {
    /// The queue and its broker.
    pub name: String,
    /// `standby`: another replica consumes. `waiting`: for the queue's other consumers to go.
    pub state: QueueState,
    /// Why it does not consume.
    pub reason: Option<String>,
    /// The messages that wait in the broker. Null unless this replica is connected.
    pub ready: Option<u64>,
}

/// How this replica's consumer stands.
#[derive(Default)]
pub struct ConsumerState(Mutex<Standing>);

struct Standing {
    state: QueueState,
    /// The latest reason for not consuming.
    reason: String,
    ready: Option<u64>,
    /// Since when messages have not been taken, by this replica or another.
    stopped_at: Option<Instant>,
}

impl Default for Standing {
    fn default() -> Self {
        let reason = "the first connection is being made".into();
        Self { state: QueueState::Connecting, reason, ready: None, stopped_at: None }
    }
}

impl ConsumerState {
    /// Returns whether the state or the reason is new.
    pub fn note_stop(&self, state: QueueState, reason: &str) -> bool {
        let mut standing = self.0.lock();
        let is_new = standing.state != state || standing.reason != reason;
        let stopped_at = standing.stopped_at.unwrap_or_else(Instant::now);
        let stopped_at = (state != QueueState::Standby).then_some(stopped_at);
        *standing = Standing { state, reason: reason.into(), ready: None, stopped_at };
        is_new
    }

    pub fn note_consuming(&self) {
        self.0.lock().state = QueueState::Consuming;
    }

    pub fn note_ready(&self, ready: u64) {
        self.0.lock().ready = Some(ready);
    }

    /// Only a subscription that lasts ends the trouble, so that one which keeps failing is told of.
    pub fn note_lasting(&self) {
        let mut standing = self.0.lock();
        if standing.state == QueueState::Consuming {
            standing.stopped_at = None;
        }
    }

    pub fn status(&self, source: &Source) -> QueueStatus {
        let standing = self.0.lock();
        let reason = (standing.state != QueueState::Consuming).then(|| standing.reason.clone());
        let name = source.queue.to_string();
        QueueStatus { name, state: standing.state, reason, ready: standing.ready }
    }

    /// Why the queue has not been consumed for so long that a person must hear of it.
    pub fn trouble(&self, alert_age: Duration) -> Option<String> {
        let standing = self.0.lock();
        let patience = match standing.state {
            QueueState::Paused => alert_age,
            _ => alert_age.min(TROUBLE_TIME_MIN),
        };
        standing.stopped_at.filter(|at| at.elapsed() >= patience).map(|_| standing.reason.clone())
    }
}
