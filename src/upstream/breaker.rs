//! Notices an outage of B, and lets resends come back gently after it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::call::Outcome;

const FAILURES_TO_OPEN: u32 = 5;
const RAMP: Duration = Duration::from_secs(10);
const RAMP_START: f64 = 0.1;

#[derive(Default)]
pub struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    failures_in_a_row: u32,
    /// The last failure, while the breaker is open.
    open: Option<Arc<str>>,
    closed_at: Option<Instant>,
}

impl Breaker {
    /// An exception from B's method is a good reply: B is there.
    pub fn observe(&self, outcome: &Outcome) {
        let mut state = self.0.lock();
        match outcome {
            Outcome::NotSent(why) | Outcome::Unknown(why) => {
                state.failures_in_a_row = state.failures_in_a_row.saturating_add(1);
                if state.failures_in_a_row >= FAILURES_TO_OPEN {
                    state.open = Some(why.clone());
                }
            }
            Outcome::Replied(_) => {
                state.failures_in_a_row = 0;
                if state.open.take().is_some() {
                    state.closed_at = Some(Instant::now());
                }
            }
        }
    }

    pub fn why_open(&self) -> Option<Arc<str>> {
        self.0.lock().open.clone()
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().open.is_some()
    }

    /// The part of their rate that resends may use now.
    pub fn ramp(&self) -> f64 {
        let since = self.0.lock().closed_at.map(|at| at.elapsed());
        since.map_or(1.0, |since| (RAMP_START + since.div_duration_f64(RAMP)).min(1.0))
    }
}
