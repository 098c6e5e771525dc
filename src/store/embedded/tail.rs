//! The segment of a stream that is being written.

use std::io::{self, ErrorKind};

use super::direct;
use super::file::StoreFile;
use super::segment::{Position, Segment, Stream};

pub struct Tail {
    file: StoreFile,
    pub end: Position,
    is_direct: bool,
}

impl Tail {
    pub fn new(file: StoreFile, segment: Segment) -> Self {
        // Most calls are never read again.
        let is_direct = segment.stream == Stream::Log && direct::set(&file.file, true).is_ok();
        Self { file, end: segment.start(), is_direct }
    }

    /// Writes a frame durably, or else leaves none of it.
    pub fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        let offset = self.end.offset.into();
        let mut written = self.file.write_at(frame, offset);
        // Some file systems want larger blocks than a frame's.
        if self.is_direct && written.as_ref().is_err_and(|it| it.kind() == ErrorKind::InvalidInput)
        {
            self.is_direct = false;
            direct::set(&self.file.file, false)?;
            written = self.file.write_at(frame, offset);
        }
        written.and_then(|()| self.file.sync()).inspect_err(|_| _ = self.file.resize(offset))?;
        self.end = self.end.plus(frame.len());
        Ok(())
    }
}
