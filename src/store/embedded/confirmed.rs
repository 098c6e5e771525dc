//! How far the log was confirmed to callers.
//!
//! A log that has lost its end looks just like one whose last write was torn. This file tells them
//! apart. It is written after the log's fsync and synced only by a start, so it may lag but cannot
//! lead, and a store that has started always has it.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use bytes::{Buf, BufMut};
use twox_hash::XxHash3_64;

use super::file::StoreFile;
use super::segment::{LogEnd, Position, Stream};

/// A position and a sequence, then their checksum.
const LEN: usize = 24;
const CHECKED_LEN: usize = 16;

pub const UNREADABLE: &str = "is missing or cannot be read, so the log may have lost its end";

pub struct Confirmed(pub StoreFile);

impl Confirmed {
    pub fn note(&self, end: LogEnd) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(LEN);
        bytes.put_u64(end.position.packed());
        bytes.put_u64(end.sequence);
        bytes.put_u64(XxHash3_64::oneshot(&bytes));
        self.0.write_at(&bytes, 0)
    }

    pub fn end(&self) -> io::Result<Option<LogEnd>> {
        let mut bytes = [0; LEN];
        match self.0.file.read_exact_at(&mut bytes, 0) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let mut fields = &bytes[..];
        let position = Position::unpack(Stream::Log, fields.get_u64());
        let end = LogEnd { position, sequence: fields.get_u64() };
        Ok((fields.get_u64() == XxHash3_64::oneshot(&bytes[..CHECKED_LEN])).then_some(end))
    }
}
