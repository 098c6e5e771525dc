//! What goes wrong: faults that the proxy must survive, and plants that a checker must catch.

use backorder::ledger::{Mode, OnNewer};

use crate::scenario::{Answers, Policy, Scenario};

macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident = $odds:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault { $($(#[$doc])* $name),+ }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name),+];
            /// For each, the usual odds at each chance that it has.
            pub const ODDS: &[f64] = &[$($odds),+];
        }
    };
}

faults! {
    Crash = 0.008,
    Freeze = 0.008,
    /// A drain, and a new process.
    Restart = 0.07,
    Reload = 0.15,

    SlowStore = 0.03,
    FailedRead = 0.01,
    /// Fewer values than were asked for, as when they are large.
    ShortRead = 0.3,
    FailedWrite = 0.04,
    UnacknowledgedWrite = 0.04,
    /// It is reported as failed, and takes effect afterwards.
    BelatedWrite = 0.03,

    /// B takes no connection for a while.
    Outage = 0.05,
    LostCall = 0.05,
    LostReply = 0.06,
    /// After A has given up, or after the proxy has.
    LateReply = 0.1,
    FrameworkError = 0.05,
    Exception = 0.05,
    /// An exception for each call that holds a certain key.
    Poison = 0.7,
    UnreadableReply = 0.06,
    ForgottenItem = 0.3,
    BusyItem = 0.1,
    FailedItem = 0.08,
    RejectedItem = 0.06,

    UnreadableCall = 0.05,
    RetryByA = 0.7,
    RepeatedCall = 0.15,
    /// An alert or a callback does not arrive, or its confirmation does not.
    LostLetter = 0.15,
}

/// A defect in a simulated part, or in the settings that the proxy is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    ConfirmsBeforeWriting,
    LosesAnOpenBatch,
    SkipsTotals,
    TakesNonsenseForSuccess,
    ResendsWhole,
    IgnoresStamps,
    WritesNoHits,
    IgnoresOrder,
    AltersReplies,
    IgnoresMaxBacklog,
    ForgetsDueBatches,
}

impl Plant {
    pub fn suits(self, scenario: &Scenario) -> bool {
        let Scenario { policy: Policy { mode, on_newer }, answers, .. } = *scenario;
        match self {
            Self::TakesNonsenseForSuccess => scenario.odds(Fault::UnreadableReply) > 0.1,
            Self::ResendsWhole => mode == Mode::Subset && answers == Answers::Provider,
            Self::IgnoresStamps => scenario.replicas > 1 && scenario.odds(Fault::Freeze) > 0.0,
            Self::WritesNoHits => {
                mode != Mode::Never && on_newer == OnNewer::Park && answers != Answers::Ordered
            }
            Self::IgnoresOrder => answers == Answers::Ordered,
            Self::AltersReplies => answers == Answers::Provider,
            Self::IgnoresMaxBacklog => scenario.backlog_bytes_max < u64::MAX,
            _ => true,
        }
    }
}
