//! What the folder really takes of the disk, beside what `max_backlog` and `history.max_size` count.

use std::os::unix::fs::MetadataExt;

use futures_util::{StreamExt, stream};

use super::*;
use crate::call::Ticket;
use crate::item::{Judgement, Verdict};
use crate::ledger::{
    Backoff, Batch, Clear, Event, Lease, Mode, OnNewer, Origin, Rules, SendResult,
};
use crate::metrics::Metrics;
use crate::store::{Priced, RouteLedger, SaveOptions, Storage};

const SEGMENT_BYTES: u32 = 256 << 10;
/// The reserve, the slack, the three open segments, the next one, and an index with nothing in it.
const UNCOUNTED_MAX: u64 = 6 * SEGMENT_BYTES as u64 + (1 << 20);
const ITEM_BYTES: usize = 40;

fn options() -> Options {
    Options {
        segment_bytes: SEGMENT_BYTES,
        delta_bytes: 256 << 10,
        checkpoint_bytes: 4 * SEGMENT_BYTES as usize,
        slack_bytes: SEGMENT_BYTES.into(),
        ..Options::default()
    }
}

fn rules() -> Rules {
    Rules {
        mode: Mode::Subset,
        backoff: Backoff::default(),
        max_attempts: 10,
        alert_after: 3,
        alert_age: 600_000,
        clear: Clear::default(),
        on_newer: OnNewer::Park,
        ordered: false,
        calls_back: false,
        gathers: false,
    }
}

/// The two writes of a tracked call.
async fn track(ledger: &RouteLedger, items: usize, verdict: Verdict) {
    let rules = rules();
    let now = ledger.storage.now();
    let hash = |_| ItemHash { identity: fastrand::u128(..), content: fastrand::u128(..) };
    let hashes = ItemHashes::pack(&(0..items).map(hash).collect::<Vec<_>>(), false);
    let origin = Origin { received_at: now, read_by: Some(1), keyed: true, ..Origin::default() };
    let call = Bytes::from(vec![1; 200 + items * ITEM_BYTES]);
    let mut batch = Batch::new(origin, items, call.len() as u64);
    let lease = Lease { token: fastrand::u128(..), since: now, until: now + 1000, probe: false };
    batch.handle(Event::Forwarded(lease), now, &rules);
    let keys = vec![1; items * 10].into();
    let recorded = ledger.record(batch, call, hashes, keys, u64::MAX, Ticket::default());
    let mut loaded = recorded.await.unwrap();
    let sent = loaded.batch.sent(Some(vec![1; 40 + items * 10].into()), &rules);
    let items = vec![Judgement { verdict, reason: None }; items];
    let result = &SendResult::Judged { items, failed_whole: false, others_pass: true };
    let ended =
        Event::SendEnded { result, jitter: fastrand::f64(), is_late: false, provider: None };
    loaded.batch.handle(ended, now, &rules);
    ledger.save(&mut loaded, SaveOptions::event(sent)).await.unwrap();
}

async fn check(calls: usize, items: usize, verdict: Verdict, at_once: usize) {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Embedded::open_with(folder.path(), options()).unwrap());
    let ledger =
        RouteLedger::new("r", Storage::new(store, Metrics::default().store_commit_seconds));
    stream::iter(0..calls).for_each_concurrent(at_once, |_| track(&ledger, items, verdict)).await;
    let totals = ledger.counters().await.unwrap();
    let counted = (totals[Counter::BacklogBytes] + totals[Counter::HistoryBytes]) as u64;
    assert!(counted > UNCOUNTED_MAX, "{counted} bytes are too few to show a price");
    let spent = || -> u64 {
        let files = fs::read_dir(folder.path()).unwrap();
        files.filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.blocks() * 512).sum()
    };
    let settled = async {
        while spent() > counted + UNCOUNTED_MAX {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let settled = tokio::time::timeout(Duration::from_secs(20), settled).await;
    assert!(settled.is_ok(), "{counted} bytes are counted, and {} spent", spent());
    assert!(spent() > counted / 2, "{counted} bytes are counted, and only {} spent", spent());
}

#[tokio::test]
async fn a_backlog_of_tiny_calls_takes_what_is_counted() {
    check(20_000, 1, Verdict::Blocked, 64).await;
}

#[tokio::test]
async fn a_backlog_of_large_calls_takes_what_is_counted() {
    check(2000, 100, Verdict::Blocked, 16).await;
}

/// Each write then has a block of its own, which is nearly all padding.
#[tokio::test]
async fn a_history_of_calls_that_came_one_at_a_time_takes_what_is_counted() {
    check(4000, 1, Verdict::Success, 1).await;
}

/// A watch that has ended takes a second row until a merge meets its first.
#[tokio::test]
async fn watches_that_come_and_go_take_no_more_than_their_price() {
    const STANDING: usize = 200;
    const WATCHES: usize = 1000;
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open_with(folder.path(), options()).unwrap();
    let watches_of = |batch: usize| {
        let mut rng = fastrand::Rng::with_seed(batch as u64);
        (0..WATCHES).map(|_| Watch(rng.u128(..))).collect()
    };
    let mut peak = 0;
    for batch in 0..3 * STANDING {
        let began = Writes { watch: watches_of(batch), ..Writes::default() };
        let mut changes = vec![Change { batch: batch as u64, writes: began, ..Change::default() }];
        changes.extend(batch.checked_sub(STANDING).map(|old| {
            let ended = Writes { unwatch: watches_of(old), ..Writes::default() };
            Change { batch: old as u64, writes: ended, ..Change::default() }
        }));
        store.commit("r", Commit { changes, ..Commit::default() }).await.unwrap();
        peak = peak.max(store.folder.index_path().metadata().unwrap().blocks() * 512);
    }
    let counted = store.price("r", Priced::Watch) * (STANDING * WATCHES) as u64;
    assert!(peak <= counted + UNCOUNTED_MAX, "{counted} bytes are counted, and {peak} spent");
}
