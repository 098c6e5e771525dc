//! dubbo:// frames over a socket, the same towards A and towards B.

mod inbox;
mod outbox;

use std::time::Duration;

pub use inbox::{Inbox, Received};
pub use outbox::Outbox;

/// How long a peer may leave a frame half sent, or take no byte of what waits for it.
const STALL_MAX: Duration = Duration::from_secs(30);
