use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tempfile::TempDir;

use futures_util::TryFutureExt;

use super::*;
use crate::item::{ItemHash, Judgement, Verdict};
use crate::ledger::*;
use crate::store::Record;
use crate::store::embedded::Embedded;
use crate::store::redis::tests::open;
use crate::store::redis::tests::redis_server::{SYNCED, Server};

const ROUTES: [&str; 2] = ["orders", "refunds"];

fn embedded() -> (Embedded, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Embedded::open(folder.path()).unwrap(), folder)
}

fn random_batch(random: &mut fastrand::Rng, hashes: &ItemHashes) -> Batch {
    let rules = Rules {
        mode: Mode::Subset,
        backoff: Backoff::default(),
        max_attempts: 20,
        alert_after: 3,
        alert_age: 600_000,
        clear: Clear::default(),
        on_newer: OnNewer::Supersede,
        ordered: false,
        calls_back: random.bool(),
    };
    // A has given up, so it is owed every outcome.
    let origin =
        Origin { read_by: Some(1), keyed: true, awaited_until: Some(0), ..Origin::default() };
    let mut batch = Batch::new(origin, 3, 9);
    batch.handle(
        Event::Forwarded(Lease { token: 1, since: 0, until: 1000, probe: false }),
        0,
        &rules,
    );
    if random.u8(..8) == 0 {
        return batch;
    }
    let verdicts = [Verdict::Success, Verdict::Success, Verdict::Blocked, Verdict::Error];
    let judge = |_| Judgement { verdict: verdicts[random.usize(..4)], reason: None };
    let result = SendResult::Judged {
        items: (0..3).map(judge).collect(),
        failed_whole: false,
        others_pass: false,
    };
    batch.handle(
        Event::SendEnded { result: &result, jitter: 0.0, is_late: false, provider: None },
        5,
        &rules,
    );
    match random.u8(..4) {
        0 => batch.handle(
            Event::Acted { act: Act::Discard, chosen: &[0], patches: Vec::new() },
            6,
            &rules,
        ),
        1 => {
            let mut later = LaterItems::default();
            later.ask_for(1, &batch, hashes);
            later.see(2, Some(hashes));
            batch.handle(Event::Compared(&Findings::new(1, hashes, &later, 2)), 6, &rules);
        }
        _ => {}
    }
    batch
}

fn hashes_of(keys: impl Iterator<Item = u128>) -> ItemHashes {
    let hash = |key| ItemHash { identity: key, content: key << 64 };
    ItemHashes::pack(&keys.map(hash).collect::<Vec<_>>(), false)
}

async fn fill(store: &dyn Store, seed: u64, batches: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for route in ROUTES {
        let records = (0..batches).map(|n| {
            let hashes = hashes_of((0..3).map(|_| random.u128(1..200)));
            let mut batch = random_batch(&mut random, &hashes);
            let entries = (0..random.u8(..3)).map(|_| batch.add_journal_entry(1));
            let journal: Vec<_> =
                entries.map(|at| (Part::Journal(at), format!("{n} {at}").into())).collect();
            let mut writes = Writes::between(&Footprint::default(), &batch.footprint(&hashes));
            let state = batch.encode(random.u64(..).to_le_bytes().into()).unwrap();
            writes.put = vec![(Part::State, state.into()), (Part::Hashes, hashes.0.clone())];
            writes.put.push((Part::Call, format!("call {n} ").repeat(50).into()));
            writes.put.extend(journal);
            let expect = crate::store::stamp_of(&writes.put[0].1);
            let watches = Writes { watch: writes.watch.clone(), ..Writes::default() };
            let record = Record { writes, hashes, backlog_bytes_max: u64::MAX, ticket: None };
            store.record(route, record).map_ok(move |batch| Change {
                batch,
                expect,
                writes: watches,
                ..Change::default()
            })
        });
        // A copy has every watch, also those that a hit has ended, so they are set again here.
        let changes = futures_util::future::try_join_all(records).await.unwrap();
        store.commit(route, Commit { changes, ..Commit::default() }).await.unwrap();
    }
    for route in [NO_ROUTE, ROUTES[0]] {
        let note = |n| NoteChange::set(format!("note/{seed}/{n}"), Some(vec![n as u8].into()));
        let notes = (0..batches).map(note).collect();
        store.commit(route, Commit { notes, ..Commit::default() }).await.unwrap();
    }
}

/// All that can be read. Watches cannot, so a record of every key first turns them into hits.
async fn contents(store: &dyn Store) -> Vec<String> {
    for route in ROUTES {
        let hashes = hashes_of(1..200);
        let record = Record { hashes, backlog_bytes_max: u64::MAX, ..Record::default() };
        store.record(route, record).await.unwrap();
    }
    let mut lines = Vec::new();
    let numbers = Vec::from_iter(0..400);
    for route in store.routes().await.unwrap() {
        lines.push(format!("{route} {:?}", store.counters(&route).await.unwrap()));
        lines.push(format!("{:?}", store.notes(&route, "", "~", usize::MAX).await.unwrap()));
        for &index in Index::ALL {
            let entries = store.scan(&route, index, Entry::default(), usize::MAX).await.unwrap();
            lines.push(format!("{index} {entries:?}"));
        }
        for part in (0..3).map(Part::Journal).chain([Part::State, Part::Hashes, Part::Call]) {
            lines.push(format!("{:?}", store.read(&route, part, &numbers).await.unwrap()));
        }
    }
    lines
}

async fn refusal(source: &(dyn Store + 'static), target: &(dyn Store + 'static)) -> String {
    migrate(source, target).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_ledger_goes_to_redis_and_back_and_is_equal() {
    let server = Server::start(SYNCED).await;
    let first = embedded();
    let redis = open(&server.url()).await;
    let last = embedded();
    fill(&first.0, 1, 350).await;
    let totals = first.0.counters(ROUTES[0]).await.unwrap();
    assert!(Status::ALL.iter().all(|status| totals.of(*status) > 0), "{totals:?}");

    let there = migrate(&first.0, &redis).await.unwrap();
    assert_eq!((there.routes, there.batches), (2, 700));
    assert_eq!(migrate(&redis, &last.0).await, Ok(there));
    let expected = contents(&first.0).await;
    assert_eq!(contents(&redis).await, expected);
    assert_eq!(contents(&last.0).await, expected);
}

/// The second try has another source, so anything left of the first would show.
#[tokio::test]
async fn an_interrupted_copy_is_never_served_and_can_be_done_again() {
    let abandoned = embedded();
    let mut interrupted = 0;
    fill(&abandoned.0, 2, 30).await;
    for mut polls in (1..).step_by(7) {
        let source = embedded();
        let target = embedded();
        let mut copy = pin!(migrate(&abandoned.0, &target.0));
        let finished = poll_fn(|context| match copy.as_mut().poll(context) {
            Poll::Ready(copied) => Poll::Ready(copied.map(|_| true).unwrap()),
            Poll::Pending if polls == 0 => Poll::Ready(false),
            Poll::Pending => {
                polls -= 1;
                Poll::Pending
            }
        });
        if finished.await {
            break;
        }
        // Waits for the write that was under way.
        target.0.commit(NO_ROUTE, Commit::default()).await.unwrap();
        if check_whole(&target.0).await.is_ok() {
            if Snapshot::of(&target.0).await.unwrap().has_calls() {
                assert_eq!(contents(&target.0).await, contents(&abandoned.0).await);
                break;
            }
            continue;
        }
        interrupted += 1;
        assert!(refusal(&target.0, &source.0).await.contains("half a ledger"));
        fill(&source.0, 3, 10).await;
        migrate(&source.0, &target.0).await.unwrap();
        assert_eq!(contents(&target.0).await, contents(&source.0).await);
    }
    assert!(interrupted > 0);
}

#[tokio::test]
async fn an_empty_source_and_a_used_target_are_refused() {
    let source = embedded();
    let target = embedded();
    assert!(refusal(&source.0, &target.0).await.contains("never recorded"));
    fill(&source.0, 1, 1).await;
    fill(&target.0, 2, 1).await;
    assert!(refusal(&source.0, &target.0).await.contains("already holds"));
    assert_eq!(check_whole(&target.0).await, Ok(()));
}
