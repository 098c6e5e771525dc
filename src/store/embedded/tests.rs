use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::store::{FORMAT_VERSION, contract};

fn refusal(path: &Path) -> String {
    Embedded::open(path).err().expect("the store opened").to_string()
}

#[tokio::test]
async fn keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    contract::check(Arc::new(Embedded::open(folder.path()).unwrap())).await;
}

#[test]
fn files_are_private_and_locked() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    for file in fs::read_dir(folder.path()).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(refusal(folder.path()).contains("another Backorder process"));
    drop(store);
}

#[test]
fn a_truncated_file_is_never_read_as_empty() {
    for len in [0, 100, 5000] {
        let folder = tempfile::tempdir().unwrap();
        drop(Embedded::open(folder.path()).unwrap());
        let copy = tempfile::tempdir().unwrap();
        let whole = fs::read(folder.path().join("ledger.redb")).unwrap();
        fs::write(copy.path().join("ledger.redb"), &whole[..len]).unwrap();
        assert!(refusal(copy.path()).contains("may be damaged"), "{len}");
    }
}

#[test]
fn a_later_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let database = redb::Database::create(folder.path().join("ledger.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(tables::META).unwrap().insert("format", FORMAT_VERSION + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(refusal(folder.path()).contains("upgrade"));
}
