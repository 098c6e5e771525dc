//! Frames over a socket, the same towards A and towards B.

mod inbox;
mod outbox;
mod writer;

use std::time::Duration;

pub use inbox::{Inbox, Received};
pub use outbox::Outbox;
pub use writer::Writer;

/// How long a peer may leave a frame half sent, or take no byte of what waits for it.
pub const STALL_MAX: Duration = Duration::from_secs(30);
/// How long a call may take to arrive, however steadily it does.
pub const ARRIVAL_TIME_MAX: Duration = Duration::from_secs(60);
