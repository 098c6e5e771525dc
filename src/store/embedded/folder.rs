//! The store's folder: its lock and its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::confirmed::Confirmed;
use super::disk::{Disk, Room};
use super::fault::Fault;
use super::file::StoreFile;
use super::options::{FileChange, Options};
use super::segment::{Position, Segment};
use super::tail::Tail;
use crate::store::StoreError;

pub const INDEX_FILE: &str = "ledger.redb";
pub const CUT_SHORT: &str = "is missing or has been cut short";
pub const CONFIRMED_FILE: &str = "confirmed";
const LOCK_FILE: &str = "lock";

pub struct Folder {
    pub path: PathBuf,
    pub options: Options,
    pub disk: Arc<Disk>,
    pub confirmed: Confirmed,
    lock: File,
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn store_file(folder: &Path, disk: &Arc<Disk>, name: &str) -> io::Result<StoreFile> {
    let file = disk.making_room(|| private_file(&folder.join(name)))?;
    disk.report(name, FileChange::Opened);
    Ok(StoreFile { file, name: name.to_owned(), disk: disk.clone() })
}

/// Makes the folder so that it outlasts a power cut.
fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

impl Drop for Folder {
    /// Unlocks explicitly. Closing the file would not do while a child process that is starting has
    /// a copy of it.
    fn drop(&mut self) {
        _ = self.lock.unlock();
    }
}

impl Folder {
    /// Takes the folder for this process, and makes it if it is missing.
    pub fn take(path: &Path, options: Options) -> Result<Self, StoreError> {
        let unusable = |error: &dyn std::fmt::Display| {
            StoreError::Unusable(format!("cannot use the store at {}: {error}", path.display()))
        };
        let lock = create_folder(path).and_then(|()| private_file(&path.join(LOCK_FILE)));
        let lock = lock.map_err(|error| unusable(&error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => unusable(&"another Backorder process has it open"),
            TryLockError::Error(error) => unusable(&error),
        })?;
        let reserve = private_file(&path.join("reserve")).map_err(|error| unusable(&error))?;
        let disk = Disk::new(reserve, &options);
        let confirmed =
            store_file(path, &disk, CONFIRMED_FILE).map_err(|error| unusable(&error))?;
        Ok(Self { path: path.to_owned(), options, disk, confirmed: Confirmed(confirmed), lock })
    }

    pub fn is_taken(path: &Path) -> Option<bool> {
        let lock = File::open(path.join(LOCK_FILE)).ok()?;
        Some(matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn index_path(&self) -> PathBuf {
        self.path.join(INDEX_FILE)
    }

    pub fn path_of(&self, segment: Segment) -> PathBuf {
        self.path.join(segment.file_name())
    }

    /// The segments that have a file, in order.
    pub fn segments(&self) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for file in fs::read_dir(&self.path)? {
            segments.extend(file?.file_name().to_str().and_then(Segment::of_file));
        }
        segments.sort_unstable();
        Ok(segments)
    }

    /// The segments whose file is not empty, in order.
    pub fn written_segments(&self) -> io::Result<Vec<Segment>> {
        let mut segments = self.segments()?;
        segments.retain(|it| !self.path_of(*it).metadata().is_ok_and(|file| file.len() == 0));
        Ok(segments)
    }

    /// Makes the file if it is missing.
    pub fn open(&self, name: &str) -> io::Result<StoreFile> {
        store_file(&self.path, &self.disk, name)
    }

    pub fn create_segment(&self, segment: Segment) -> io::Result<Tail> {
        let file = self.open(&segment.file_name())?;
        self.sync()?;
        Ok(Tail::new(file, segment))
    }

    pub fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()?;
        self.disk.report("", FileChange::FolderSynced);
        Ok(())
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))?;
        self.disk.report(from, FileChange::Renamed { to });
        Ok(())
    }

    /// A segment that is gone already is no error.
    pub fn remove(&self, segment: Segment) -> io::Result<()> {
        match fs::remove_file(self.path_of(segment)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            removed => removed?,
        }
        self.disk.report(&segment.file_name(), FileChange::Removed);
        Ok(())
    }

    pub fn describe(&self, segment: Segment, how: &str) -> String {
        format!("{} {how}", self.path_of(segment).display())
    }

    pub fn damaged(&self, segment: Segment, how: &str) -> Fault {
        Fault::Damaged(self.describe(segment, how))
    }

    pub fn is_nearly_full(&self) -> bool {
        self.disk.room() != Room::Enough
    }

    /// Whether a segment that is written up to `end` is ended there. On a full disk it is, so that
    /// it can be freed.
    pub fn ends_early(&self, end: Position) -> bool {
        const LEN_MIN_DIVISOR: u32 = 32;
        end.offset >= self.options.segment_bytes / LEN_MIN_DIVISOR && self.is_nearly_full()
    }

    /// Fails unless the segment's file reaches `end`.
    pub fn check_segment(&self, end: Position) -> Result<(), Fault> {
        match fs::metadata(self.path_of(end.segment)) {
            Ok(file) if file.len() >= end.offset.into() => Ok(()),
            _ => Err(self.damaged(end.segment, CUT_SHORT)),
        }
    }
}
