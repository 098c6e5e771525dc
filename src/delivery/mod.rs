//! Gets every recorded item to B.
//!
//! [`intake`] records A's call and makes its first [`attempt`]. Each route's [`worker`] makes the
//! later ones. docs/architecture.md follows one blocked item through these files.

mod arrival;
mod attempt;
mod calls_taken;
mod credit;
mod dedupe;
mod failed_at;
mod holding;
mod intake;
mod queued;
mod resent_keys;
mod state;
mod unserved;
mod window;
pub mod worker;

pub use self::intake::Intake;
pub use self::queued::{NotRecorded, Queued, Recorded};
pub use self::state::Delivery;
