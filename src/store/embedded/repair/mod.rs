//! Replaces a damaged store with a new one that is filled from its [`Remains`].
//!
//! ```text
//! repair.work/       a copy of the index, the catalog, and the new store while it is filled
//! repair.whole/      the new store, while the old files move to repair.damaged/
//! repair.arriving/   the new store, while its files move into place
//! damaged-1/         the old files, unchanged, and the report
//! ```
//!
//! Each step begins with one rename, so the folder's names say where a killed repair goes on.

mod catalog;
mod remains;
mod scan;

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub use self::remains::{FoundBatch, Remains, RouteRemains};
pub use self::scan::Findings;
use super::fault::Fault;
use super::folder::{CONFIRMED_FILE, Folder, INDEX_FILE};
use super::segment::Segment;
use super::unfinished::{ARRIVING, REPAIRED, check_no_backup};
use super::{Embedded, Options};
use crate::store::StoreError;

pub const REPORT_FILE: &str = "report.txt";
const WORK: &str = "repair.work";
const DAMAGED: &str = "repair.damaged";

/// Holds the folder's lock. Every method blocks.
pub struct Repair(Folder);

impl Repair {
    pub fn begin(path: &Path) -> Result<Self, StoreError> {
        let no_store = || StoreError::Unusable(format!("there is no store at {}", path.display()));
        let is_of_a_store = |name: String| is_ledger_file(&name) || name.starts_with("repair.");
        if !names_in(path).map_err(Fault::from)?.into_iter().any(is_of_a_store) {
            return Err(no_store());
        }
        check_no_backup(path)?;
        let repair = Self(Folder::take(path, Options::default())?);
        repair.remove_work().map_err(Fault::from)?;
        Ok(repair)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path.join(name)
    }

    fn remove_work(&self) -> io::Result<()> {
        match fs::remove_dir_all(self.path(WORK)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Reads every file, and changes none.
    pub fn examine(&self) -> Result<Remains<'_>, StoreError> {
        let scratch = Folder::take(&self.path(WORK), Options::default())?;
        Remains::find(&self.0, &scratch)
    }

    pub fn new_store(&self) -> Result<Embedded, StoreError> {
        Embedded::open(&self.path(WORK).join(REPAIRED))
    }

    /// From here on the new store is the ledger. Close it first, and [`finish`](Self::finish) after.
    pub fn accept(&self, report: &str) -> io::Result<()> {
        let new = self.path(WORK).join(REPAIRED);
        let mut file = File::create(new.join(REPORT_FILE))?;
        file.write_all(report.as_bytes())?;
        file.sync_all()?;
        File::open(&new)?.sync_all()?;
        fs::rename(new, self.path(REPAIRED))?;
        self.0.sync()
    }

    /// Puts an accepted store in place, if there is one, and returns where the old files are.
    pub fn finish(&self) -> io::Result<Option<PathBuf>> {
        let folder = &self.0;
        let damaged = self.path(DAMAGED);
        if self.path(REPAIRED).exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&damaged)?;
            folder.sync()?;
            // A second run finds an empty `confirmed`, which it has made itself.
            let is_old = |name: &str| is_ledger_file(name) && !damaged.join(name).exists();
            move_files(&folder.path, &damaged, is_old)?;
            move_files(&self.path(REPAIRED), &damaged, |name| name == REPORT_FILE)?;
            folder.rename(REPAIRED, ARRIVING)?;
            folder.sync()?;
        }
        if self.path(ARRIVING).exists() {
            move_files(&self.path(ARRIVING), &folder.path, is_ledger_file)?;
            fs::remove_dir_all(self.path(ARRIVING))?;
            folder.sync()?;
        }
        if !damaged.exists() {
            return Ok(None);
        }
        let mut names = (1..).map(|nth: u64| self.path(&format!("damaged-{nth}")));
        let kept = names.find(|path| !path.exists()).unwrap_or_default();
        fs::rename(damaged, &kept)?;
        folder.sync()?;
        Ok(Some(kept))
    }
}

impl Drop for Repair {
    fn drop(&mut self) {
        _ = self.remove_work();
    }
}

fn is_ledger_file(name: &str) -> bool {
    [INDEX_FILE, CONFIRMED_FILE].contains(&name) || Segment::of_file(name).is_some()
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        files => files?.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect(),
    }
}

fn move_files(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
    for name in names_in(from)?.into_iter().filter(|name| is_wanted(name)) {
        fs::rename(from.join(&name), to.join(&name))?;
    }
    [to, from].into_iter().try_for_each(|folder| File::open(folder)?.sync_all())
}
