//! Backups while the housekeeper frees and reuses segments.

use super::*;
use crate::store::BackupStream;

async fn rest_of(mut stream: BackupStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(piece) = stream.recv().await {
        bytes.extend(piece);
    }
    bytes
}

#[tokio::test]
async fn a_backup_is_the_store_as_it_was_whatever_is_written_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open_with(folder.path(), small()).unwrap();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut model = Model::default();
    for _ in 0..50 {
        model.write_group(&store, &mut rng).await;
    }
    let before = Contents::of(&store).await;
    let stream = store.backup().await.unwrap();
    for _ in 0..200 {
        model.write_group(&store, &mut rng).await;
    }
    let bytes = rest_of(stream).await;

    let copy = tempfile::tempdir().unwrap();
    BackupFolder::receive(copy.path(), &bytes[..]).unwrap().finish().unwrap();
    assert!(Contents::of(&Embedded::open(copy.path()).unwrap()).await == before);

    let mut changed = bytes.clone();
    changed[bytes.len() / 2] ^= 1;
    for harmed in [&[], &bytes[..20], &bytes[..bytes.len() - 13], &changed] {
        let copy = tempfile::tempdir().unwrap();
        assert!(BackupFolder::receive(copy.path(), harmed).is_err());
        assert!(refusal(copy.path()).contains("not finished"));
    }
}

#[tokio::test]
async fn a_reader_that_stalls_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    let stalled = [store.backup().await.unwrap(), store.backup().await.unwrap()];
    assert!(store.backup().await.is_err());
    tokio::time::pause();
    for _ in 0..1000 {
        tokio::time::advance(Duration::from_secs(1)).await;
        if stalled.iter().all(BackupStream::is_closed) {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("the backups still hold their segments");
}
