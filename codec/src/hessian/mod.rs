//! Hessian2 as hessian-lite writes it.

mod read;
mod string;
mod write;

pub(crate) use read::{Reader, int};
pub(crate) use string::peek_string;
pub(crate) use write::Writer;

pub(crate) const NULL: u8 = b'N';
const END: u8 = b'Z';
