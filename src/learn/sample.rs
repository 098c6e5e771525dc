//! One call with its reply.

use backorder_codec::{Reply, Request};
use bytes::Bytes;

const MAGIC: &[u8] = b"backorder sample 1\n";

/// In the serialization that it came in, so that a mapping reads it as it would the real call.
#[derive(Clone, Debug)]
pub struct Sample {
    pub call: Request,
    pub reply: Reply,
}

#[derive(Debug, thiserror::Error)]
#[error("it is not a sample that `backorder learn` wrote")]
pub struct NoSample;

impl Sample {
    pub fn size(&self) -> usize {
        self.call.size() + self.reply.size()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let call = self.call.to_stored();
        [MAGIC, &(call.len() as u32).to_be_bytes(), &call, &self.reply.to_stored()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, NoSample> {
        let read = || {
            let (len, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            let (call, reply) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
            Some(Self {
                call: Request::from_stored(Bytes::copy_from_slice(call)).ok()?,
                reply: Reply::from_stored(Bytes::copy_from_slice(reply)).ok()?,
            })
        };
        read().ok_or(NoSample)
    }
}
