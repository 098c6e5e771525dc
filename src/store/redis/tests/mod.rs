//! Against real servers.

mod access;
mod durability;
#[path = "../../../../tests/e2e/support/redis_server.rs"]
pub mod redis_server;
mod trouble;

use std::time::Duration;

use futures_util::future::join_all;
use redis_server::{Deployment, SYNCED, Server, until};

use super::*;
use crate::item::ItemHash;
use crate::ledger::{Counter, ItemHashes, Watch};
use crate::store::embedded::Embedded;
use crate::store::{Change, Writes, contract};

const ROUTE: &str = "orders";

async fn try_open(yaml: &str) -> Result<Redis, StoreError> {
    Redis::open(&serde_saphyr::from_str(yaml).unwrap()).await
}

/// A loaded machine can make any one try late.
async fn patiently<T>(mut work: impl AsyncFnMut() -> Result<T, StoreError>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match work().await {
            Ok(value) => return value,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn open(yaml: &str) -> Redis {
    patiently(async || try_open(yaml).await).await
}

async fn refusal(yaml: &str) -> String {
    patiently(async || match try_open(yaml).await.err().expect("the store opened") {
        StoreError::Unusable(why) => Ok(why),
        other => Err(other),
    })
    .await
}

fn call() -> Record {
    let put = vec![(Part::State, vec![1; 9].into()), (Part::Call, "call".into())];
    let mut writes = Writes { put, enter: vec![(Index::Sending, 0)], ..Writes::default() };
    writes.deltas[Counter::Received] = 1;
    Record { writes, hashes: ItemHashes::default(), backlog_bytes_max: u64::MAX, ticket: None }
}

async fn record(store: &Redis) -> BatchNumber {
    patiently(async || store.record(ROUTE, call()).await).await
}

/// Records until one is refused with these words.
async fn refuses(store: &Redis, words: &str) {
    patiently(async || match store.record(ROUTE, call()).await {
        Err(StoreError::Unavailable(why)) if why.contains(words) => Ok(()),
        other => Err(StoreError::Unavailable(format!("{other:?}"))),
    })
    .await;
}

#[tokio::test]
async fn one_server_keeps_the_contract() {
    let server = Server::start(SYNCED).await;
    contract::check(Arc::new(open(&server.url()).await)).await;
    assert_eq!(server.ask::<Vec<String>>("KEYS *:new:*"), [""; 0]);
    let other = open(&format!("{{url: '{}', prefix: other}}", server.url())).await;
    assert_eq!(other.routes().await.unwrap(), [""; 0]);
    assert_eq!(other.counters("numbers").await.unwrap(), Counters::default());
}

#[tokio::test]
async fn sentinel_keeps_the_contract() {
    let deployment = Deployment::sentinel("").await;
    contract::check(Arc::new(open(&deployment.yaml).await)).await;
}

#[tokio::test]
async fn cluster_keeps_the_contract() {
    let deployment = Deployment::cluster("").await;
    contract::check(Arc::new(open(&deployment.yaml).await)).await;
    for [primary, _] in &deployment.pairs {
        assert!(primary.ask::<u64>("DBSIZE") > 0, "routes are spread");
    }
    assert!(refusal(&deployment.pairs[0][0].url()).await.contains("under `cluster`"));
}

#[tokio::test]
async fn the_clock_is_that_of_redis() {
    let server = Server::start(SYNCED).await;
    let store = open(&server.url()).await;
    let time = || {
        let (seconds, micros): (u64, u64) = server.ask("TIME");
        seconds * 1000 + micros / 1000
    };
    store.view.clock.correct(std::time::Instant::now(), time() + 3_600_000);
    until("the clock is put right", || (time() - 100..time() + 100).contains(&store.now())).await;
}

#[tokio::test]
async fn a_later_format_is_refused() {
    let server = Server::start(SYNCED).await;
    server.ask::<()>("SET backorder:{$store}:format 3");
    assert!(refusal(&server.url()).await.contains("has format 3"));
}

/// Lua unpacks at most 8000 values.
#[tokio::test]
async fn long_lists_are_written_whole() {
    let server = Server::start(SYNCED).await;
    let store = open(&server.url()).await;
    let change = |batch| Change { batch, writes: call().writes, ..Change::default() };
    let mut commit = Commit { changes: (1..=4500).map(change).collect(), ..Commit::default() };
    commit.changes[0].writes.watch = (0..9000).map(Watch).collect();
    store.commit(ROUTE, commit).await.unwrap();
    let entries = store.scan(ROUTE, Index::Sending, Entry::default(), usize::MAX).await.unwrap();
    assert_eq!(entries.len(), 4500);
    assert_eq!(server.ask::<u64>("HLEN backorder:{orders}:watches"), 9000);
}

/// Each commit adds a note, and writes the count of those into one that sorts after them.
#[tokio::test]
async fn the_notes_of_a_range_are_of_one_moment() {
    let server = Server::start(SYNCED).await;
    let store = open(&server.url()).await;
    let write = async {
        for count in 1..=50 {
            let total = Bytes::from(vec![count; crate::store::ATOMIC_NOTE_BYTES_MAX]);
            let notes = vec![
                NoteChange::set(format!("{count:02}"), Some(Bytes::new())),
                NoteChange::set("total", Some(total)),
            ];
            let commit = || Commit { notes: notes.clone(), ..Commit::default() };
            patiently(async || store.commit(ROUTE, commit()).await).await;
        }
    };
    let read = async {
        let mut count = 0;
        while count < 50 {
            let mut notes = patiently(async || store.notes(ROUTE, "", "~", 99).await).await;
            count = notes.pop().map_or(0, |(_, total)| total[0]);
            assert_eq!(notes.len(), usize::from(count));
        }
    };
    tokio::join!(write, read);
}

#[tokio::test]
async fn large_notes_are_read_whole_until_a_read_is_full() {
    let server = Server::start(SYNCED).await;
    let store = open(&server.url()).await;
    let lens = [3, READ_BYTES_MAX / 2, 0, READ_BYTES_MAX / 2, 5];
    let note = |(nth, len): (u8, usize)| (nth.to_string(), Bytes::from(vec![nth; len]));
    let notes: Vec<_> = (0..).zip(lens).map(note).collect();
    for (key, value) in &notes {
        let set = NoteChange::set(key, Some(value.clone()));
        patiently(async || store.commit(ROUTE, set.clone().into()).await).await;
    }
    assert!(patiently(async || store.notes(ROUTE, "", "~", 9).await).await == notes[..4]);
    assert!(patiently(async || store.notes(ROUTE, "3", "~", 9).await).await == notes[3..]);
}

fn random_record(random: &mut fastrand::Rng, keys: u128) -> Record {
    let mut record = call();
    let hash = |key| ItemHash { identity: key, content: key << 64 | 1 };
    // The hashes of 40 items are staged.
    let len = if random.u8(..8) == 0 { 40 } else { random.usize(..9) };
    let hashes: Vec<_> = (0..len).map(|_| hash(random.u128(1..keys))).collect();
    record.hashes = ItemHashes::pack(&hashes, false);
    if random.bool() {
        record.writes.put.push((Part::Hashes, record.hashes.0.clone()));
    }
    for (counter, hash) in hashes.iter().take(2).map(|hash| match random.bool() {
        true => (Counter::KeyWatches, hash.identity),
        false => (Counter::ContentWatches, hash.content),
    }) {
        record.writes.watch.push(Watch(hash));
        record.writes.deltas[counter] += 1;
    }
    record.writes.watch.dedup();
    record
}

/// Writes that share one script call must act as if one followed the other, with few watches
/// and with many.
#[tokio::test]
async fn groups_of_random_writes_match_the_embedded_store() {
    let server = Server::start(SYNCED).await;
    let folder = tempfile::tempdir().unwrap();
    let stores: [Box<dyn Store>; 2] =
        [Box::new(open(&server.url()).await), Box::new(Embedded::open(folder.path()).unwrap())];
    for (route, keys) in [("few", 12), ("many", 400)] {
        let mut outcomes = Vec::new();
        for store in &stores {
            let mut random = fastrand::Rng::with_seed(7);
            let mut answers = Vec::new();
            let mut watches = Vec::new();
            store.commit(route, Commit::default()).await.unwrap();
            for _ in 0..10 {
                let records: Vec<_> = (0..20).map(|_| random_record(&mut random, keys)).collect();
                watches.extend(records.iter().map(|record| record.writes.watch.clone()));
                join_all(records.into_iter().map(|record| store.record(route, record))).await;
                let commits = (0..20).map(|_| {
                    let batch = random.u64(1..=watches.len() as u64);
                    let writes = Writes {
                        put: vec![(Part::State, vec![random.u8(1..3); 9].into())],
                        leave: vec![(Index::Due, random.u64(..2))],
                        enter: vec![(Index::Due, random.u64(..2))],
                        unwatch: watches[batch as usize - 1].clone(),
                        ..Writes::default()
                    };
                    let expect = Some([random.u8(1..3); 8]);
                    let hits_max = random.bool().then(|| random.usize(..2));
                    let hits_seen = (batch..batch + 30).collect();
                    store
                        .commit(route, Change { batch, expect, hits_max, hits_seen, writes }.into())
                });
                answers.extend(join_all(commits).await);
            }
            let scan = |index| store.scan(route, index, Entry::default(), usize::MAX);
            let hits = scan(Index::Hit).await.unwrap();
            let due = scan(Index::Due).await.unwrap();
            assert!(hits.len() > 50 && answers.contains(&Ok(())));
            outcomes.push((answers, hits, due, store.counters(route).await.unwrap()));
        }
        assert_eq!(outcomes[0], outcomes[1]);
    }
}
