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
        gathers: false,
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
        // Redis lists a route before its first write, which would let records pass each other.
        store.commit(route, Commit::default()).await.unwrap();
        let records = (0..batches).map(|n| {
            let hashes = hashes_of((0..3).map(|_| random.u128(1..200)));
            let mut batch = random_batch(&mut random, &hashes);
            let entries = (0..random.u8(..3)).map(|_| batch.add_journal_entry(1));
            let mut put: Vec<_> =
                entries.map(|at| (Part::Journal(at), format!("{n} {at}").into())).collect();
            put.push((Part::Call, format!("call {n} ").repeat(50).into()));
            put.push((Part::Keys, format!("keys {n}").into()));
            put.push((Part::Hashes, hashes.0.clone()));
            let pricing = Pricing { store, route };
            pricing.charge_parts(batch.charge_mut(), &mut put);
            let stamp = random.u64(..).to_le_bytes();
            let (state, footprint) = pricing.state(stamp, &mut batch, &hashes).unwrap();
            put.push((Part::State, state));
            let writes = Writes::between(&Footprint::default(), &footprint);
            let writes = Writes { put, is_compressed: true, ..writes };
            let expect = Some(stamp);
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
        let in_order = tokio::task::unconstrained(futures_util::future::try_join_all(records));
        let changes = in_order.await.unwrap();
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
        let mut notes = store.notes(&route, "", "~", usize::MAX).await.unwrap();
        notes.retain(|(key, _)| key != MOVED);
        lines.push(format!("{notes:?}"));
        for &index in Index::ALL {
            let entries = store.scan(&route, index, Entry::default(), usize::MAX).await.unwrap();
            lines.push(format!("{index} {entries:?}"));
        }
        for part in
            (0..3).map(Part::Journal).chain([Part::State, Part::Hashes, Part::Call, Part::Keys])
        {
            lines.push(format!("{:?}", store.read(&route, part, &numbers).await.unwrap()));
        }
    }
    lines
}

async fn migrate(
    source: &(dyn Store + 'static),
    target: &(dyn Store + 'static),
) -> Result<Copied, StoreError> {
    let options = MigrateOptions { target_name: "the other store".into(), even_if_moved: false };
    super::migrate(source, target, &options).await
}

async fn is_servable(store: &(dyn Store + 'static)) -> bool {
    check_servable(store).await.is_ok() && Snapshot::of(store).await.unwrap().has_calls()
}

/// Gives a migration up after so many waits, as a kill would. Returns whether it ended before.
async fn interrupt(source: &Embedded, target: &Embedded, mut polls: usize) -> bool {
    let mut copy = pin!(migrate(source, target));
    let finished = poll_fn(|context| match copy.as_mut().poll(context) {
        Poll::Ready(copied) => Poll::Ready(copied.map(|_| true).unwrap()),
        Poll::Pending if polls == 0 => Poll::Ready(false),
        Poll::Pending => {
            polls -= 1;
            Poll::Pending
        }
    });
    let finished = finished.await;
    // Waits for the write that was under way.
    for store in [source, target] {
        store.commit(NO_ROUTE, Commit::default()).await.unwrap();
    }
    finished
}

async fn refusal(source: &(dyn Store + 'static), target: &(dyn Store + 'static)) -> String {
    migrate(source, target).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_ledger_goes_to_redis_and_back_and_is_as_if_it_had_been_written_there() {
    let server = Server::start(SYNCED).await;
    let first = embedded();
    let redis = open(&server.url()).await;
    let direct = open(&format!("{{url: '{}', prefix: otherwise}}", server.url())).await;
    let last = embedded();
    fill(&first.0, 1, 350).await;
    fill(&direct, 1, 350).await;
    let totals = first.0.counters(ROUTES[0]).await.unwrap();
    assert!(Status::ALL.iter().all(|status| totals.of(*status) > 0), "{totals:?}");

    let there = migrate(&first.0, &redis).await.unwrap();
    assert_eq!((there.routes, there.batches), (2, 700));
    assert_eq!(migrate(&redis, &last.0).await, Ok(there));
    assert_eq!(contents(&redis).await, contents(&direct).await);
    assert_eq!(contents(&last.0).await, contents(&first.0).await);
}

/// The second try has another source, so anything left of the first would show.
#[tokio::test]
async fn an_interrupted_copy_is_never_served_and_is_cleared_by_the_next() {
    let abandoned = embedded();
    let mut interrupted = 0;
    fill(&abandoned.0, 2, 30).await;
    for polls in (1..).step_by(7) {
        let source = embedded();
        let target = embedded();
        interrupt(&abandoned.0, &target.0, polls).await;
        if !is_servable(&abandoned.0).await {
            break;
        }
        if check_whole(&target.0).await.is_ok() {
            assert!(!Snapshot::of(&target.0).await.unwrap().has_calls());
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

/// The ledger goes to and fro, so each target but the first holds a moved one.
#[tokio::test]
async fn a_move_that_is_killed_at_any_point_leaves_one_ledger_and_can_be_finished() {
    let mut source = embedded();
    let mut target = embedded();
    let original = embedded();
    fill(&source.0, 4, 2).await;
    fill(&original.0, 4, 2).await;
    for polls in (0..).step_by(5) {
        let finished = interrupt(&source.0, &target.0, polls).await;
        if !is_servable(&target.0).await {
            migrate(&source.0, &target.0).await.unwrap();
        }
        let why = check_servable(&source.0).await.unwrap_err().to_string();
        assert!(why.contains("moved to the other store"), "{why}");
        assert!(is_servable(&target.0).await);
        if finished {
            break;
        }
        std::mem::swap(&mut source, &mut target);
    }
    assert_eq!(contents(&target.0).await, contents(&original.0).await);
}

#[tokio::test]
async fn a_move_that_lacks_only_its_last_write_is_finished_unless_the_source_was_used() {
    for is_used in [false, true] {
        let source = embedded();
        let target = embedded();
        fill(&source.0, 1, 3).await;
        let copied = migrate(&source.0, &target.0).await.unwrap();
        let mark = Moved::read(&source.0).await.unwrap().unwrap().target_mark;
        target.0.commit(NO_ROUTE, NoteChange::set(UNFINISHED, Some(mark)).into()).await.unwrap();
        if is_used {
            fill(&source.0, 2, 1).await;
        }
        assert_eq!(migrate(&source.0, &target.0).await.ok(), (!is_used).then_some(copied));
        assert_eq!(
            [is_servable(&source.0).await, is_servable(&target.0).await],
            [is_used, !is_used]
        );
    }
}

#[tokio::test]
async fn a_moved_ledger_is_copied_again_only_on_request() {
    let [source, lost, target] = [(); 3].map(|()| embedded());
    fill(&source.0, 1, 3).await;
    migrate(&source.0, &lost.0).await.unwrap();
    assert!(refusal(&source.0, &target.0).await.contains("--even-if-moved"));
    let options = MigrateOptions { even_if_moved: true, ..MigrateOptions::default() };
    super::migrate(&source.0, &target.0, &options).await.unwrap();
    assert!(is_servable(&target.0).await && !is_servable(&source.0).await);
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

#[tokio::test]
async fn a_moved_ledger_is_not_copied_onto_itself() {
    let [source, lost] = [(); 2].map(|()| embedded());
    fill(&source.0, 1, 3).await;
    migrate(&source.0, &lost.0).await.unwrap();
    let before = Snapshot::of(&source.0).await.unwrap();
    let options = MigrateOptions { even_if_moved: true, ..MigrateOptions::default() };
    let why = super::migrate(&source.0, &source.0, &options).await.unwrap_err().to_string();
    assert!(why.contains("the same store"), "{why}");
    assert!(Snapshot::of(&source.0).await.unwrap() == before);
    assert!(Moved::read(&source.0).await.unwrap().is_some());
}
