//! Triple: gRPC framing around a wrapper or a protobuf message, or plain JSON.

mod class;
mod headers;
mod json_reply;
mod payload;
mod reply;
mod request;

pub(crate) use reply::ReplyEnvelope;
pub use reply::{Code, Reply};
pub use request::Request;
pub(crate) use request::{RequestEnvelope, is_argument_array};
