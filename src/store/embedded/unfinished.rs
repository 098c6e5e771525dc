//! The marks that a backup and a repair keep in a folder for as long as it holds no whole ledger.

use std::path::Path;

use crate::store::StoreError;

pub const BACKUP_MARK: &str = "unfinished-backup";
/// The folder of a repaired ledger, while the damaged files are moved away.
pub const REPAIRED: &str = "repair.whole";
/// The same folder, while its files are moved into place.
pub const ARRIVING: &str = "repair.arriving";

pub fn check_no_backup(path: &Path) -> Result<(), StoreError> {
    check(path, &[BACKUP_MARK], "is a backup that was not finished: remove it, and take another")
}

pub fn check_whole(path: &Path) -> Result<(), StoreError> {
    check_no_backup(path)?;
    check(path, &[REPAIRED, ARRIVING], "is half repaired: run `backorder repair FILE` again")
}

fn check(path: &Path, marks: &[&str], problem: &str) -> Result<(), StoreError> {
    if marks.iter().any(|mark| path.join(mark).exists()) {
        return Err(StoreError::Unusable(format!("{} {problem}", path.display())));
    }
    Ok(())
}
