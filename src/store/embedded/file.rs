//! A file of the store. Every change to one goes through here, and draws on the disk's reserve.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use redb::{BackendError, StorageBackend};

use super::disk::Disk;
use super::options::FileChange;

#[derive(Debug)]
pub struct StoreFile {
    pub file: File,
    pub name: String,
    pub disk: Arc<Disk>,
}

impl StoreFile {
    /// Goes on from where the disk was full, so that a long write is not repeated for each slice
    /// of the reserve.
    pub fn write_at(&self, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.disk.making_room(|| self.file.write_at(bytes, offset)) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(len) => {
                    let written = FileChange::Written { offset, bytes: &bytes[..len] };
                    self.disk.report(&self.name, written);
                    bytes = &bytes[len..];
                    offset += len as u64;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn resize(&self, len: u64) -> io::Result<()> {
        self.disk.making_room(|| self.file.set_len(len))?;
        self.disk.report(&self.name, FileChange::Resized(len));
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()?;
        self.disk.report(&self.name, FileChange::Synced);
        Ok(())
    }
}

/// The folder's lock stands in for redb's own.
impl StorageBackend for StoreFile {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.resize(len)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.write_at(data, offset)?)
    }
}
