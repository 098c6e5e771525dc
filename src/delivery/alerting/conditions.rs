//! Trouble that has a beginning and an end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;

use crate::delivery::{Route, Storage};
use crate::notify::{ConditionKind, What};
use crate::upstream::Upstream;

pub enum Condition {
    Store(Arc<Storage>),
    Loss(Arc<Storage>),
    Breaker(Arc<Upstream>),
    Backlog(Arc<Route>),
}

impl Condition {
    /// Its subject, and what there is to say of it now.
    pub fn read(&self) -> (&str, What) {
        let (subject, kind, trouble) = match self {
            Self::Store(storage) => {
                ("store", ConditionKind::StoreFailing, storage.failure().map(|e| e.to_string()))
            }
            Self::Loss(storage) => {
                let remedy = "What was open will not be resent: A must send it again.";
                ("store", ConditionKind::LedgerLost, storage.lost_lately().then(|| remedy.into()))
            }
            Self::Breaker(upstream) => {
                let why = upstream.breaker.why_open().map(|why| why.to_string());
                (upstream.name.as_str(), ConditionKind::BreakerOpen, why)
            }
            Self::Backlog(route) => {
                let max = ByteSize(route.settings.backlog_bytes_max);
                let half_full = route.backlog_half_full.load(Relaxed);
                let why = half_full.then(|| format!("max_backlog is {max}"));
                (route.name(), ConditionKind::BacklogHalfFull, why)
            }
        };
        let firing = trouble.is_some();
        (subject, What::Condition { kind, firing, detail: trouble.unwrap_or_default() })
    }
}
