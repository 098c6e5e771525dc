//! The dubbo:// protocol.

mod body;
mod event;
mod frame;
mod reply;
mod request;

pub use event::{Event, heartbeat, heartbeat_reply, read_only};
pub use frame::{Frame, FrameError, HEADER_LEN, Header, MAGIC, split_frame};
pub use reply::Reply;
pub(crate) use reply::ReplyEnvelope;
pub use request::Request;
pub(crate) use request::{PROTOCOL_VERSION, RequestEnvelope};

pub use crate::Target;
use crate::serialization::Serialization;

pub const HESSIAN2: u8 = Serialization::Hessian2 as u8;
pub const FASTJSON2: u8 = Serialization::Fastjson2 as u8;

/// The status byte of a reply.
pub mod status {
    /// A value, null or an exception from the method.
    pub const OK: u8 = 20;
    pub const CLIENT_TIMEOUT: u8 = 30;
    pub const SERVER_TIMEOUT: u8 = 31;
    pub const CHANNEL_INACTIVE: u8 = 35;
    pub const BAD_REQUEST: u8 = 40;
    pub const SERVICE_ERROR: u8 = 70;
    pub const SERVER_ERROR: u8 = 80;
    pub const THREAD_POOL_EXHAUSTED: u8 = 100;
}
