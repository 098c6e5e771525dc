//! The segment of a stream that is being written.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::file::StoreFile;
use super::segment::{Position, Segment, Stream};

pub struct Tail {
    file: StoreFile,
    pub end: Position,
    is_direct: bool,
}

impl Tail {
    pub fn new(file: StoreFile, segment: Segment) -> Self {
        // Most calls are never read again, and writing past the page cache costs a fraction of the CPU.
        let is_direct = segment.stream == Stream::Log && set_direct(&file.file, true).is_ok();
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
            set_direct(&self.file.file, false)?;
            written = self.file.write_at(frame, offset);
        }
        written.and_then(|()| self.file.sync()).inspect_err(|_| _ = self.file.resize(offset))?;
        self.end = self.end.plus(frame.len());
        Ok(())
    }
}

#[cfg(target_os = "linux")]
fn set_direct(file: &File, direct: bool) -> io::Result<()> {
    use rustix::fs::{OFlags, fcntl_setfl};
    Ok(fcntl_setfl(file, if direct { OFlags::DIRECT } else { OFlags::empty() })?)
}

#[cfg(not(target_os = "linux"))]
fn set_direct(_: &File, _: bool) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
