//! Free space, and a reserve that lets state changes go on when something else fills the disk.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

use super::options::{FileChange, Observer, Options};
use crate::store::StoreError;

/// New calls are refused when less is free, or less than a quarter of a small disk.
const MARGIN_BYTES_MAX: u64 = 128 << 20;
/// Little is given up at a time, since whatever filled the disk will take what is left over.
const SLICE_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// For state changes, but not for new calls.
    Little,
    /// The last of the reserve is kept for checkpoints, so that the ledger can still be read.
    None,
}

impl Room {
    pub fn for_calls(self) -> Result<(), StoreError> {
        self.for_changes()?;
        if self != Self::Enough {
            return Err(StoreError::Unavailable("its disk is full".into()));
        }
        Ok(())
    }

    pub fn for_changes(self) -> Result<(), StoreError> {
        if self == Self::None {
            let why = "its disk is full, and its reserve used up";
            return Err(StoreError::Unavailable(why.into()));
        }
        Ok(())
    }
}

pub struct Disk {
    reserve: File,
    reserve_bytes_max: u64,
    observer: Option<Observer>,
}

impl Disk {
    pub fn new(reserve: File, options: &Options) -> Arc<Self> {
        let reserve_bytes_max = options.segment_bytes.into();
        Arc::new(Self { reserve, reserve_bytes_max, observer: options.observer.clone() })
    }

    /// Bytes that are free, and in all. A disk that does not say is taken to have room.
    fn space(&self) -> (u64, u64) {
        let disk = fstatvfs(&self.reserve).ok();
        disk.map_or((0, 0), |it| {
            (it.f_bavail.saturating_mul(it.f_frsize), it.f_blocks.saturating_mul(it.f_frsize))
        })
    }

    fn reserved(&self) -> u64 {
        self.reserve.metadata().map_or(0, |file| file.len())
    }

    fn reserve_for(&self, total: u64) -> u64 {
        self.reserve_bytes_max.min(total / 8)
    }

    pub fn room(&self) -> Room {
        let (free, total) = self.space();
        if free >= MARGIN_BYTES_MAX.min(total / 4) {
            Room::Enough
        } else if free + self.reserved() >= self.reserve_for(total) / 4 {
            Room::Little
        } else {
            Room::None
        }
    }

    /// Whether writing this much would leave at least as much again.
    pub fn can_spare(&self, bytes: u64) -> bool {
        let (free, total) = self.space();
        total == 0 || free.saturating_add(self.reserved()) / 2 >= bytes
    }

    /// A file system that cannot set space aside goes without a reserve.
    pub fn refill_reserve(&self) {
        let (free, total) = self.space();
        let reserved = self.reserved();
        let more = self.reserve_for(total).saturating_sub(reserved).min(free);
        if more > 0 {
            _ = fallocate(&self.reserve, FallocateFlags::empty(), reserved, more);
        }
    }

    /// For a folder that is not to be served for now.
    pub fn give_up_reserve(&self) -> io::Result<()> {
        self.reserve.set_len(0)
    }

    /// Repeats `write` with more and more of the reserve, for as long as it finds the disk full.
    pub fn making_room<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            let written = write();
            let is_full = written.as_ref().is_err_and(|error| {
                matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
            });
            let reserved = if is_full { self.reserved() } else { 0 };
            if reserved == 0 {
                return written;
            }
            self.reserve.set_len(reserved.saturating_sub(SLICE_BYTES))?;
        }
    }

    pub fn report(&self, name: &str, change: FileChange) {
        if let Some(observer) = &self.observer {
            observer(name, change);
        }
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.reserve.fmt(f)
    }
}
