//! Frames, serializations and the value tree. Bytes in, bytes out.
#![allow(dead_code)]

mod cursor;
pub mod dubbo;
mod error;
mod hessian;
mod json;
pub mod limits;
mod message;
mod tree;
pub mod triple;

pub use error::Error;
pub use message::{DecodedReply, DecodedRequest, ProtoSchema, Reply, ReplyClass, Request, Target};
pub use tree::{Child, Hasher, Kind, Lookup, NodeId, Slot, Tree};
