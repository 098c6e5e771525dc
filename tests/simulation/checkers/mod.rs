//! One checker for each promise, and one for liveness.
//!
//! Each is shown every event of the trace, with the [`Past`] before it. None calls the proxy's code:
//! they have their own account of what the promises allow.

mod bounded;
mod evidence;
mod liveness;
mod nothing_vanishes;
mod old_never_overwrites_new;
mod only_unsettled;
mod past;
mod questions;
mod recorded_first;
mod transparent;

use std::fmt;

use backorder::units::Millis;
use past::Past;

use crate::trace::{Event, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checker {
    RecordedFirst,
    NothingVanishes,
    Evidence,
    OnlyUnsettled,
    OldNeverOverwritesNew,
    Transparent,
    Bounded,
    Liveness,
}

type Finding = anyhow::Result<()>;
type Check = fn(&Past, &Event) -> Finding;

const CHECKS: [(Checker, Check); 8] = [
    (Checker::RecordedFirst, recorded_first::check),
    (Checker::NothingVanishes, nothing_vanishes::check),
    (Checker::Evidence, evidence::check),
    (Checker::OnlyUnsettled, only_unsettled::check),
    (Checker::OldNeverOverwritesNew, old_never_overwrites_new::check),
    (Checker::Transparent, transparent::check),
    (Checker::Bounded, bounded::check),
    (Checker::Liveness, liveness::check),
];

pub struct Breach {
    pub checker: Checker,
    at: Millis,
    why: anyhow::Error,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} at {} ms: {}", self.checker, self.at, self.why)
    }
}

/// The first breach that each checker finds, the earliest first.
pub fn judge(trace: &Trace) -> Vec<Breach> {
    let (mut past, mut breaches) = (Past::new(&trace.scenario), Vec::<Breach>::new());
    for (at, event) in &trace.events {
        past.now = *at;
        for (checker, check) in CHECKS {
            if breaches.iter().all(|it| it.checker != checker)
                && let Err(why) = check(&past, event)
            {
                breaches.push(Breach { checker, at: *at, why });
            }
        }
        past.add(event);
    }
    breaches
}
