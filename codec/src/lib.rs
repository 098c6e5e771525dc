//! Frames, serializations and the value tree. Bytes in, bytes out: no I/O and no clock.
//!
//! A [`Request`] or [`Reply`] is a message as it came. Decoding gives a [`Tree`] that reads and edits
//! the same whatever the protocol and serialization, and encoding writes it back in the ones it came in.

pub mod convert;
mod cursor;
mod decoded;
pub mod dubbo;
mod dubbo_go;
mod error;
mod generic;
mod hessian;
mod json;
mod jsonb;
pub mod limits;
mod message;
mod parameters;
mod protobuf;
mod serialization;
mod stored;
pub mod tree;
pub mod triple;

pub use decoded::{DecodedReply, DecodedRequest};
pub use error::{Error, Refusal};
pub use message::{Fault, FrameworkError, Reply, ReplyClass, Request, Target};
pub use protobuf::{ProtoFile, ProtoSchema};
pub use tree::{Child, FieldFinder, Hasher, Kind, Lookup, NodeId, Slot, Tree};
