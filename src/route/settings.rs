//! The settings of a tracked route.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::recipient::Recipient;
use super::source::Source;
use crate::ledger::{Mode, Rules};
use crate::mapping::{AcceptValue, ByMethod, Mapping, Path};
use crate::units::{Millis, Period, Rate};
use crate::upstream::JsonToDubbo;

/// What A gets back.
pub enum Answering {
    /// B's first reply.
    Provider,
    /// One reply made of B's replies to the call and to its resends.
    Merged(Hold),
    /// A given value, as soon as the call is durable.
    Accepted { value: AcceptValue, by_method: ByMethod<AcceptValue>, order_by: Option<Path> },
}

pub struct RouteSettings {
    pub name: String,
    pub mapping: Mapping,
    /// Under `protocol: dubbo`.
    pub conversion: Option<Arc<JsonToDubbo>>,
    /// What people never see of its calls and replies.
    pub masks: Vec<Path>,
    pub rules: Rules,
    /// The queue that its calls come from. None if they come from A.
    pub source: Option<Source>,
    pub answering: Answering,
    pub callback: Option<Arc<Recipient>>,
    /// How long a call that succeeded answers for equal ones.
    pub dedupe: Option<Period>,
    /// For people to see. `rules` has the mode that applies.
    pub mode_as_written: Mode,
    pub resend_rate: Rate,
    pub backlog_bytes_max: u64,
    /// The names of the targets that hear of it.
    pub notify: Vec<String>,
}

/// How long `answer: merged` holds a call.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Hold {
    /// How long before A's deadline it is answered. At most half of A's timeout is left so.
    pub margin: Period,
    /// A's timeout, where A sends none.
    pub deadline: Period,
}

impl Default for Hold {
    fn default() -> Self {
        Self { margin: Period(250), deadline: Period(1000) }
    }
}

impl Hold {
    /// How long to wait for resends, and how long after that the merging may take.
    pub fn times(&self, timeout: Option<Millis>, hold_max: Millis) -> (Millis, Millis) {
        let timeout = timeout.unwrap_or(self.deadline.0);
        let margin = self.margin.0.min(timeout / 2);
        ((timeout - margin).min(hold_max), margin / 2)
    }
}
