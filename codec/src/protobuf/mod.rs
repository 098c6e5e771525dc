//! Protobuf messages, read by a schema that is given at run time.

mod fit;
mod layout;
mod read;
mod schema;
pub(crate) mod wire;
mod write;

pub(crate) use fit::fit;
pub(crate) use layout::Shape;
pub(crate) use read::read;
pub use schema::{ProtoFile, ProtoSchema};
pub(crate) use write::write;
