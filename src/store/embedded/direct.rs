//! Reads and writes past the page cache, which costs a fraction of the CPU.

use std::fs::File;
use std::io;

use super::frame::BLOCK_LEN;

/// Where the first whole block of memory begins in `buffer`. A direct read or write must start at one.
pub fn aligned_start(buffer: &[u8]) -> usize {
    buffer.as_ptr().addr().wrapping_neg() % BLOCK_LEN
}

#[cfg(target_os = "linux")]
pub fn set(file: &File, direct: bool) -> io::Result<()> {
    use rustix::fs::{OFlags, fcntl_setfl};
    Ok(fcntl_setfl(file, if direct { OFlags::DIRECT } else { OFlags::empty() })?)
}

#[cfg(not(target_os = "linux"))]
pub fn set(_: &File, _: bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
