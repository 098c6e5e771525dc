//! Where a batch stands as a whole.

use serde::{Deserialize, Serialize};

use crate::units::Millis;

/// ```text
/// Forwarded ──► FirstSend ──┐
///                           │ SendEnded                  ResendBegan
/// Accepted ─────────────────┼──────────────► Waiting ─────────────────► Resending
///                           │                │ ▲  ▲ ▲                       │
///                           │     TurnMissed ▼ │  │ └────── SendEnded ──────┤
///                           │          WaitingTurn│                         │
///                           │                     │ Acted, Rejudged         │
///                           ├──────────────► Parked ◄───────────────────────┤
///                           │                  │ Acted, CalledBack          │
///                           │                  ▼                            │
///                           └──────────────► Closed ◄───────────────────────┘
/// ```
///
/// Without a lease the phase follows from the items. So `Compared` and `Acted` can also park or
/// close a batch that waits, and `Compared` and `Rejudged` can reopen one that is closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// A's own call is with B.
    FirstSend {
        lease: Lease,
    },
    /// Some items are to be sent, at `due` or later.
    Waiting {
        due: Millis,
    },
    /// `due` is kept, since a probe that fails must not put the batch off.
    Resending {
        lease: Lease,
        due: Millis,
    },
    /// Under `order_by`: each item that could be sent stands behind an earlier one.
    WaitingTurn,
    /// Nothing is to be sent, but a person has yet to act or A has yet to be called back.
    #[default]
    Parked,
    Closed {
        at: Millis,
    },
}

/// The right to send a batch and to write the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub token: u128,
    pub since: Millis,
    pub until: Millis,
    /// A probe of an open breaker or of a service that is down, which costs no attempt.
    pub probe: bool,
}

impl Phase {
    pub fn lease(&self) -> Option<&Lease> {
        match self {
            Self::FirstSend { lease } | Self::Resending { lease, .. } => Some(lease),
            Self::Waiting { .. } | Self::WaitingTurn | Self::Parked | Self::Closed { .. } => None,
        }
    }

    pub fn closed_at(&self) -> Option<Millis> {
        match self {
            Self::Closed { at } => Some(*at),
            _ => None,
        }
    }

    pub(super) fn postpone(&mut self, until: Millis) {
        if let Self::Waiting { due } = self {
            *due = until.max(*due);
        }
    }

    pub(super) fn make_probe(&mut self) {
        if let Self::Resending { lease, .. } = self {
            lease.probe = true;
        }
    }

    /// Brings the next send forward to `latest`, if it is later.
    pub(super) fn bring_forward(&mut self, latest: Millis) {
        match self {
            Self::Waiting { due } | Self::Resending { due, .. } => *due = latest.min(*due),
            Self::WaitingTurn => *self = Self::Waiting { due: latest },
            Self::FirstSend { .. } | Self::Parked | Self::Closed { .. } => {}
        }
    }
}
