mod backup;
mod damage;
mod disk_use;
mod model;
mod power_cuts;
mod remains;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use self::model::{Contents, Model};
use super::*;
use crate::item::ItemHash;
use crate::ledger::{Counter, ItemHashes, Watch};
use crate::store::{Change, FORMAT_VERSION, Writes, contract};

/// With these, every kind of housekeeping happens within a few writes.
fn small() -> Options {
    Options {
        segment_bytes: 48 << 10,
        delta_bytes: 24 << 10,
        checkpoint_bytes: 96 << 10,
        slack_bytes: 32 << 10,
        observer: None,
    }
}

fn refusal(path: &Path) -> String {
    Embedded::open(path).err().expect("the store opened").to_string()
}

fn unpack_format_1() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-1-embedded.tar.gz");
    let tar = Command::new("tar").args(["-xzf", archive, "-C"]).arg(folder.path()).status();
    assert!(tar.unwrap().success());
    folder
}

#[tokio::test]
async fn keeps_the_contract() {
    for options in [Options::default(), Options { delta_bytes: 0, ..small() }] {
        let folder = tempfile::tempdir().unwrap();
        contract::check(Arc::new(Embedded::open_with(folder.path(), options).unwrap())).await;
    }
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

#[tokio::test]
async fn a_closed_store_touches_no_file_though_it_is_still_held() {
    let folder = tempfile::tempdir().unwrap();
    let changes = Arc::new(Mutex::new(0));
    let counted = changes.clone();
    let observer: Observer = Arc::new(move |_, _| *counted.lock() += 1);
    let options = Options { observer: Some(observer), ..small() };
    let store = Embedded::open_with(folder.path(), options).unwrap();
    let mut model = Model::default();
    model.write_group(&store, &mut fastrand::Rng::with_seed(1)).await;
    store.close().await;
    let at_close = *changes.lock();
    assert!(store.commit("r", Commit::default()).await.is_err());
    drop(store);
    assert_eq!(*changes.lock(), at_close);
    assert!(Contents::of(&Embedded::open(folder.path()).unwrap()).await == model.contents);
}

#[test]
fn a_later_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let database = redb::Database::create(folder.path().join("ledger.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(index::META).unwrap().insert("format", FORMAT_VERSION + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(refusal(folder.path()).contains("upgrade"));
}

#[tokio::test]
async fn reads_agree_with_plain_maps_whatever_the_housekeeper_has_done() {
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut model = Model::default();
        let options = Options { delta_bytes: 4096 << (3 * seed), ..small() };
        for _ in 0..3 {
            let store = Embedded::open_with(folder.path(), options.clone()).unwrap();
            for group in 0..100 {
                model.write_group(&store, &mut rng).await;
                if group % 4 == 0 {
                    assert!(Contents::of(&store).await == model.contents, "seed {seed}");
                }
            }
        }
    }
}

#[tokio::test]
async fn a_few_old_values_do_not_hold_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open_with(folder.path(), small()).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut model = Model::default();
    for _ in 0..600 {
        model.write_group(&store, &mut rng).await;
    }
    let segment_bytes = || -> u64 {
        let segments = store.folder.segments().unwrap().into_iter();
        segments.filter_map(|it| store.folder.path_of(it).metadata().ok()).map(|it| it.len()).sum()
    };
    // The model has at most 40 batches and 8 notes, under 600 KiB. Ten times that was written.
    let settled = async {
        while segment_bytes() > 800 << 10 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let settled = tokio::time::timeout(Duration::from_secs(30), settled).await;
    assert!(settled.is_ok(), "{} bytes", segment_bytes());
    assert!(Contents::of(&store).await == model.contents);
}

/// One hash has more watchers than a block holds, among enough others to make long runs.
#[tokio::test]
async fn no_watch_is_missed_in_long_runs() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Embedded::open_with(folder.path(), small()).unwrap();
    let mut rng = fastrand::Rng::with_seed(4);
    let own: Vec<Vec<u128>> =
        (0..400).map(|_| (0..50).map(|_| rng.u128(..) << 2).collect()).collect();
    for (batch, hashes) in (1000..).zip(&own) {
        let watch = hashes.iter().copied().chain([4]).map(Watch).collect();
        let mut writes = Writes { watch, ..Writes::default() };
        writes.deltas[Counter::KeyWatches] = 1;
        store.commit("r", Change { batch, writes, ..Change::default() }.into()).await.unwrap();
    }
    drop(store);
    store = Embedded::open_with(folder.path(), small()).unwrap();
    let hit_by = async |hashes: Vec<u128>| {
        let hash = |identity| ItemHash { identity, content: 0 };
        let hashes = ItemHashes::pack(&hashes.into_iter().map(hash).collect::<Vec<_>>(), false);
        let record = Record { hashes, backlog_bytes_max: 1, ..Record::default() };
        let batch = store.record("r", record).await.unwrap();
        let hits = store.scan("r", Index::Hit, Entry::default(), usize::MAX).await.unwrap();
        hits.iter().filter(|hit| hit.batch == batch).count()
    };
    assert_eq!(hit_by(vec![4]).await, 400);
    assert_eq!(hit_by(vec![4, 8]).await, 0);
    for nth in 0..50 {
        assert_eq!(hit_by(own.iter().map(|hashes| hashes[nth]).collect()).await, 400);
    }
}
