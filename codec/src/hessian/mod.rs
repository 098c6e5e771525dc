//! Hessian2 as hessian-lite writes it.

mod declarations;
mod names;
mod numbering;
mod read;
mod scalar;
mod stream;
mod string;
mod write;

pub(crate) use read::{Reader, int};
pub(crate) use stream::Stream;
pub(crate) use string::peek_string;
pub(crate) use write::write;

const FOREIGN: crate::Error = crate::Error::Expected("a value that Hessian2 can hold");

/// Holds what a stream must have before its first use. No Java field has this name, so Java reads the
/// value and drops it.
const SPARE_FIELD: &str = "-shared";

pub(crate) const NULL: u8 = b'N';
const END: u8 = b'Z';
const REFERENCE: u8 = 0x51;
