use crate::limits::{DEPTH_MAX, VALUES_MAX};

/// Why a message cannot be read, edited or written. Trying again never helps, and the text holds no
/// payload values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
// A word-sized tag spares every `Result` the byte-wise copies that stall the processor.
#[repr(u64)]
pub enum Error {
    #[error("the message ends in the middle of a value")]
    Truncated,
    #[error("the message is malformed: {0}")]
    Malformed(&'static str),
    #[error("not supported: {0}")]
    Unsupported(&'static str),
    #[error("serialization {0} is not supported; use hessian2 or fastjson2")]
    Serialization(u8),
    #[error("values are nested more than {DEPTH_MAX} deep")]
    TooDeep,
    #[error("the message has more than {VALUES_MAX} values")]
    TooManyValues,
    #[error("the message would be larger than {0} bytes")]
    TooLarge(usize),
    /// An edit does not suit the value that it is applied to.
    #[error("expected {0}")]
    Expected(&'static str),
    /// The reply is the framework's own error, so it holds no value.
    #[error("the call failed: {0}")]
    Failed(Box<str>),
    #[error("{0}")]
    Schema(Box<str>),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
