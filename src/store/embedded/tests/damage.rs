//! Files that are torn, changed, cut short or missing.

use super::*;

/// Each batch's frame has a call of 5,000 bytes.
const FRAME_LEN: usize = 8192;
const LOG: &str = "0000000002.log";

async fn record(store: &Embedded, nth: u8, len: usize) {
    let writes = Writes { put: vec![(Part::Call, vec![nth; len].into())], ..Writes::default() };
    store.record("r", Record { writes, backlog_bytes_max: 1, ..Record::default() }).await.unwrap();
}

async fn call(store: &Embedded, nth: u8) -> Result<Option<Bytes>, StoreError> {
    Ok(store.read("r", Part::Call, &[nth.into()]).await?.remove(0))
}

type Harm = fn(&mut Vec<u8>);

/// The files as a crash leaves them: the index has batch 1, and only the log has 2 to 5.
async fn crashed(harm: Harm, last_is_confirmed: bool) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    record(&Embedded::open(folder.path()).unwrap(), 1, 5000).await;
    let mut kept = vec![("ledger.redb", fs::read(path("ledger.redb")).unwrap())];
    let store = Embedded::open(folder.path()).unwrap();
    for nth in 2..=5 {
        if nth == 5 && !last_is_confirmed {
            kept.push(("confirmed", fs::read(path("confirmed")).unwrap()));
        }
        record(&store, nth, 5000).await;
    }
    drop(store);
    let mut log = fs::read(path(LOG)).unwrap();
    harm(&mut log);
    kept.push((LOG, log));
    kept.into_iter().for_each(|(name, bytes)| fs::write(path(name), bytes).unwrap());
    folder
}

const HARMS_TO_THE_LAST_FRAME: [Harm; 3] = [
    |log| log.truncate(3 * FRAME_LEN + 7),
    |log| log.truncate(3 * FRAME_LEN + 4096),
    |log| log[3 * FRAME_LEN..][..4096].fill(0),
];

#[tokio::test]
async fn a_crash_loses_only_the_frame_that_it_tore() {
    let torn_value: Harm = |log| log[3 * FRAME_LEN + 1000] ^= 1;
    for harm in HARMS_TO_THE_LAST_FRAME.into_iter().chain([torn_value]) {
        let folder = crashed(harm, false).await;
        // The second start must find the torn frame dealt with.
        for _ in 0..2 {
            let store = Embedded::open(folder.path()).unwrap();
            for nth in 1..=5 {
                assert_eq!(call(&store, nth).await, Ok((nth < 5).then(|| vec![nth; 5000].into())));
            }
        }
    }
}

#[tokio::test]
async fn a_confirmed_frame_that_is_lost_is_named() {
    let others: [Harm; 3] = [|log| log[FRAME_LEN + 9] ^= 1, |log| log.truncate(9000), Vec::clear];
    for harm in HARMS_TO_THE_LAST_FRAME.into_iter().chain(others) {
        assert!(refusal(crashed(harm, true).await.path()).contains(LOG));
    }
    let folder = crashed(|_| {}, true).await;
    fs::remove_file(folder.path().join("ledger.redb")).unwrap();
    assert!(refusal(folder.path()).contains("ledger.redb is missing"));
}

fn assert_end_is_lost(path: &Path, file: &str) {
    assert!(refusal(path).contains(file));
    let repair = Repair::begin(path).unwrap();
    let findings = repair.examine().unwrap().findings;
    assert!(findings.has_lost_writes && findings.problems.contains_key(&path.join(file)));
}

#[tokio::test]
async fn without_confirmed_no_log_is_known_to_be_whole() {
    let harms: [Harm; 3] = [|_| {}, |log| log.truncate(3 * FRAME_LEN), Vec::clear];
    for harm in harms {
        for left in [&[][..], &[7; 24]] {
            let folder = crashed(harm, true).await;
            fs::write(folder.path().join("confirmed"), left).unwrap();
            assert_end_is_lost(folder.path(), "confirmed");
        }
    }
}

#[tokio::test]
async fn the_segment_where_the_index_ends_is_missed_whatever_confirmed_says() {
    for has_confirmed in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        record(&Embedded::open(folder.path()).unwrap(), 1, 5000).await;
        // As if this run's writes had reached neither the index nor `confirmed`.
        drop(Embedded::open(folder.path()).unwrap());
        fs::remove_file(folder.path().join(LOG)).unwrap();
        if !has_confirmed {
            fs::remove_file(folder.path().join("confirmed")).unwrap();
        }
        assert_end_is_lost(folder.path(), LOG);
    }
}

#[tokio::test]
async fn a_damaged_value_costs_only_itself_even_at_the_end_of_the_log() {
    let harm: Harm = |log| [1, 3].into_iter().for_each(|nth| log[nth * FRAME_LEN + 1000] ^= 1);
    let folder = crashed(harm, true).await;
    let store = Embedded::open(folder.path()).unwrap();
    for nth in 1..=5 {
        match call(&store, nth).await {
            Err(StoreError::Damaged(why)) => assert!([3, 5].contains(&nth) && why.contains(LOG)),
            read => assert!(![3, 5].contains(&nth) && read == Ok(Some(vec![nth; 5000].into()))),
        }
    }
}

#[test]
fn a_truncated_index_is_never_read_as_empty() {
    for len in [0, 100, 5000] {
        let folder = tempfile::tempdir().unwrap();
        drop(Embedded::open(folder.path()).unwrap());
        let index = folder.path().join("ledger.redb");
        fs::write(&index, &fs::read(&index).unwrap()[..len]).unwrap();
        assert!(refusal(folder.path()).contains("may be damaged"), "{len}");
    }
}

#[tokio::test]
async fn damage_keeps_no_other_value_from_being_moved() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    // Each frame is mostly padding.
    for nth in 1..=100 {
        record(&store, nth, 1100).await;
    }
    drop(store);
    let first = folder.path().join("0000000001.log");
    let mut log = fs::read(&first).unwrap();
    log[4096 + 100] ^= 1;
    fs::write(&first, log).unwrap();
    let store = Embedded::open_with(folder.path(), small()).unwrap();
    let moved = async {
        while first.exists() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), moved).await.unwrap();
    for nth in 1..=100 {
        match call(&store, nth).await {
            Err(StoreError::Damaged(_)) => assert_eq!(nth, 2),
            read => assert!(nth != 2 && read == Ok(Some(vec![nth; 1100].into()))),
        }
    }
}

#[tokio::test]
async fn a_segment_that_the_disk_will_not_give_costs_only_its_own_values() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open_with(folder.path(), small()).unwrap();
    record(&store, 1, 1100).await;
    drop(store);
    let store = Embedded::open_with(folder.path(), small()).unwrap();
    // Each read of a folder fails.
    let first = folder.path().join("0000000001.log");
    fs::remove_file(&first).unwrap();
    fs::create_dir(&first).unwrap();
    for nth in 2..=100 {
        record(&store, nth, 1500).await;
    }
    let others_moved = async {
        while store.folder.segments().unwrap().len() > 7 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), others_moved).await.unwrap();
    record(&store, 101, 1500).await;
    assert!(call(&store, 1).await.is_err());
    assert_eq!(call(&store, 2).await, Ok(Some(vec![2; 1500].into())));
}

#[tokio::test]
async fn an_upgrade_keeps_the_entry_by_which_an_equal_call_is_found() {
    let folder = unpack_format_1();
    let store = Embedded::open(folder.path()).unwrap();
    let state = store.read("orders", Part::State, &[1]).await.unwrap().remove(0).unwrap();
    let batch = crate::ledger::Batch::decode(crate::store::encoded_batch(&state)).unwrap();
    let entry = Entry::at(batch.origin().call_hash.unwrap() as u64, 1);
    assert_eq!(store.scan("orders", Index::Succeeded, entry, 1).await, Ok(vec![entry]));
}

#[test]
fn an_upgrade_takes_back_the_room_of_one_that_was_killed() {
    let folder = unpack_format_1();
    fs::write(folder.path().join("0000000007.states"), "left over").unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    let states = store.folder.segments().unwrap().into_iter().map(segment::Segment::file_name);
    let states: Vec<_> = states.filter(|name| name.ends_with(".states")).collect();
    assert_eq!(states, ["0000000001.states"]);
}
