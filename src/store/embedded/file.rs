//! The store's folder: its lock, its database file and its free space.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable};

use super::apply::Open;
use super::tables::META;
use crate::store::{FORMAT_VERSION, StoreError};

const CACHE_BYTES: usize = 32 << 20;
/// New calls are refused when less is free, so that state changes still have room.
const RESERVE_BYTES_MAX: u64 = 64 << 20;

pub struct Folder {
    path: PathBuf,
    lock: File,
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl Folder {
    /// Takes the folder for this process, and makes an empty ledger if it has none.
    pub fn take(path: &Path) -> Result<Self, StoreError> {
        let unusable = |error: &dyn std::fmt::Display| {
            StoreError::Unusable(format!("cannot use the store at {}: {error}", path.display()))
        };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        let lock =
            made.and_then(|()| private_file(&path.join("lock"))).map_err(|e| unusable(&e))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => unusable(&"another Backorder process has it open"),
            TryLockError::Error(error) => unusable(&error),
        })?;
        let folder = Self { path: path.to_owned(), lock };
        if !folder.ledger().try_exists().map_err(|error| unusable(&error))? {
            folder.create().map_err(|error| unusable(&error))?;
        }
        Ok(folder)
    }

    fn ledger(&self) -> PathBuf {
        self.path.join("ledger.redb")
    }

    /// The file gets its name only when it is whole, so an empty one is always damage.
    fn create(&self) -> Result<(), redb::Error> {
        let draft = self.path.join("ledger.new");
        private_file(&draft)?.set_len(0)?;
        let database = Database::create(&draft)?;
        let transaction = database.begin_write()?;
        Open::new(&transaction)?;
        transaction.open_table(META)?.insert("format", FORMAT_VERSION)?;
        transaction.commit()?;
        database.close()?;
        fs::rename(draft, self.ledger())?;
        Ok(File::open(&self.path)?.sync_all()?)
    }

    pub fn open(&self) -> Result<Database, StoreError> {
        let open = || -> Result<_, redb::Error> {
            let database = Database::builder().set_cache_size(CACHE_BYTES).open(self.ledger())?;
            let meta = database.begin_read()?.open_table(META)?;
            let format = meta.get("format")?.map(|row| row.value());
            Ok((database, format))
        };
        let problem = match open() {
            Ok((database, Some(FORMAT_VERSION))) => return Ok(database),
            Ok((_, Some(format))) => {
                format!("has format {format}, and this version reads {FORMAT_VERSION}: upgrade")
            }
            Ok((_, None)) => "is not a Backorder ledger".to_owned(),
            Err(error) => format!("cannot be opened, and may be damaged: {error}"),
        };
        Err(StoreError::Unusable(format!("{} {problem}", self.ledger().display())))
    }

    pub fn is_nearly_full(&self) -> bool {
        rustix::fs::fstatvfs(&self.lock).is_ok_and(|disk| {
            let reserve = RESERVE_BYTES_MAX.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 8);
            disk.f_bavail.saturating_mul(disk.f_frsize) < reserve
        })
    }
}
