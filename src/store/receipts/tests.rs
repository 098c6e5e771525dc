//! Seeded receipts against a plain list of them.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;

use super::volume::{CHUNKS_A_VOLUME, OPEN_VOLUME, Volume, chunk_key, shard_key};
use super::{Chunk, ChunkEntry, ChunkWriter, Closing, Extent, PREFIX, Reach, Summary};
use crate::item::{ItemHash, SearchTextsWriter, path_tag};
use crate::ledger::{BatchNumber, Counter, Status};
use crate::metrics::Metrics;
use crate::store::embedded::Embedded;
use crate::store::{ATOMIC_NOTE_BYTES_MAX, NoteChange, RouteLedger, Storage};
use crate::units::Millis;

const START: Millis = 1_800_000_000_000;

#[derive(Clone, Debug, PartialEq)]
struct Receipt {
    batch: BatchNumber,
    received_at: Millis,
    closing: Closing,
    /// The key and the values, each with whether it is masked.
    texts: Vec<(String, bool)>,
}

fn uuid(rng: &mut Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn any_text(rng: &mut Rng, before: &str) -> String {
    let letters = |rng: &mut Rng, of: &str, len| -> String {
        let of: Vec<_> = of.chars().collect();
        (0..len).map(|_| of[rng.usize(..of.len())]).collect()
    };
    let len = rng.usize(..40);
    let start = &before[..before.floor_char_boundary(rng.usize(..100))];
    let end = match rng.u8(..8) {
        0 => uuid(rng),
        1 => uuid(rng).to_uppercase(),
        2 => uuid(rng).replace('-', ""),
        3 => uuid(rng).replacen('a', "A", 1),
        4 => letters(rng, "0123456789", len),
        5 => letters(rng, "09afAFg-", len),
        6 => letters(rng, "aé订😀\0", len / 2),
        _ => return String::new(),
    };
    format!("{start}{end}")
}

fn any_batch(rng: &mut Rng, batch: BatchNumber) -> Vec<Receipt> {
    let received_at = START + rng.u64(..100_000);
    let width = rng.usize(1..4);
    let mut receipts = Vec::<Receipt>::new();
    for _ in 0..rng.choice([1, 1, 2, 30, 700]).unwrap() {
        let before = receipts.last();
        let closing = before.filter(|_| rng.bool()).map(|it| it.closing).unwrap_or(Closing {
            status: rng.choice([Status::Success, Status::Superseded, Status::Discarded]).unwrap(),
            attempts: rng.choice([0, 1, 20, u32::MAX]).unwrap(),
            at: rng.choice([0, received_at - 1, received_at + 3, u64::MAX]).unwrap(),
        });
        let text =
            |nth: usize| (any_text(rng, before.map_or("", |it| &it.texts[nth].0)), rng.bool());
        let texts = (0..width).map(text).collect();
        receipts.push(Receipt { batch, received_at, closing, texts });
    }
    receipts
}

fn push(chunks: &mut ChunkWriter, batch: &[Receipt]) {
    let tags: Vec<_> = (1..batch[0].texts.len()).map(|nth| path_tag(&nth.to_string())).collect();
    let mut texts = SearchTextsWriter::new(&tags, false, batch.len());
    for (position, receipt) in batch.iter().enumerate() {
        for (nth, (text, is_masked)) in receipt.texts.iter().enumerate() {
            let before = position.checked_sub(1).map_or("", |before| &batch[before].texts[nth].0);
            texts.push(text, before, *is_masked);
        }
    }
    let runs = batch.chunk_by(|one, next| one.closing == next.closing);
    let runs: Vec<_> = runs.map(|run| (run.len(), run[0].closing)).collect();
    chunks.push(batch[0].batch, batch[0].received_at, runs.into_iter(), &texts.finish());
}

fn receipts_of(chunk: &Chunk) -> Vec<Receipt> {
    let mut receipts = Vec::new();
    for batch in &chunk.batches {
        for (positions, closing) in chunk.runs(batch) {
            for position in positions {
                let texts = chunk.texts.of(batch.texts, position as usize);
                let texts =
                    texts.map(|it| (String::from_utf8_lossy(it.bytes).into(), it.is_masked));
                let received_at = batch.received_at;
                receipts.push(Receipt {
                    batch: batch.number,
                    received_at,
                    closing,
                    texts: texts.collect(),
                });
            }
        }
    }
    receipts
}

#[test]
fn chunks_give_back_what_was_written() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut writer = ChunkWriter::default();
        let mut written = Vec::new();
        let mut number = 0;
        for _ in 0..rng.usize(1..60) {
            number += rng.choice([1, 1, 1 << 40]).unwrap();
            let batch = any_batch(rng, number);
            push(&mut writer, &batch);
            written.extend(batch);
        }
        written.iter_mut().for_each(|it| it.texts.retain(|(text, _)| !text.is_empty()));
        let mut read = Vec::new();
        let mut chunk = Chunk::default();
        for (summary, stored) in writer.finish() {
            chunk.decode(&stored).unwrap();
            let receipts = receipts_of(&chunk);
            assert_eq!(summary.items, receipts.len(), "seed {seed}");
            assert_eq!(summary.batches.min, receipts[0].batch, "seed {seed}");
            assert_eq!(Some(summary.closed.max), receipts.iter().map(|it| it.closing.at).max());
            read.extend(receipts);
        }
        assert!(read == written, "seed {seed}");
    }
}

#[test]
fn a_chunk_with_wrong_bytes_is_refused_or_stays_within_its_limits() {
    let rng = &mut Rng::with_seed(1);
    let mut writer = ChunkWriter::default();
    let batches = (1..).map(|number| any_batch(rng, number)).filter(|batch| batch.len() < 100);
    batches.take(6).for_each(|batch| push(&mut writer, &batch));
    let (_, stored) = writer.finish().remove(0);
    let mut chunk = Chunk::default();
    for _ in 0..3000 {
        let mut wrong = stored.clone();
        wrong[rng.usize(..stored.len())] = rng.u8(..);
        if chunk.decode(&wrong).is_some() {
            let mut texts = receipts_of(&chunk).into_iter().flat_map(|it| it.texts);
            assert!(
                texts.all(|(text, _)| text.chars().count() <= crate::item::SEARCH_TEXT_LEN_MAX)
            );
        }
    }
}

fn open_ledger() -> (tempfile::TempDir, RouteLedger) {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Embedded::open(folder.path()).unwrap());
    (folder, RouteLedger::new("r", Storage::new(store, Metrics::default().store_commit_seconds)))
}

/// Calls with one UUID each, in commits as trimming makes them. The key of batch 1 is the first.
async fn add_one_item_calls(ledger: &RouteLedger, calls: u64) -> Vec<String> {
    let rng = &mut Rng::with_seed(7);
    let keys: Vec<_> = (0..calls).map(|_| uuid(rng)).collect();
    let mut writer = ChunkWriter::default();
    let mut received_at = START;
    for (batch, key) in (1..).zip(&keys) {
        received_at += rng.u64(..40);
        let closing =
            Closing { status: Status::Success, attempts: 1, at: received_at + rng.u64(..200) };
        push(
            &mut writer,
            &[Receipt { batch, received_at, closing, texts: vec![(key.clone(), false)] }],
        );
        if batch % 1024 == 0 || batch == calls {
            ledger.receipts().add(std::mem::take(&mut writer), Vec::new()).await.unwrap();
        }
    }
    keys
}

async fn chunks_with(ledger: &RouteLedger, key: &str) -> Vec<ChunkEntry> {
    let catalog = ledger.receipts().catalog().await.unwrap();
    let hashes = std::iter::once(ItemHash::key_hash_of(key));
    ledger.receipts().chunks_with_keys(&catalog, hashes).await.unwrap()
}

async fn batch_of(ledger: &RouteLedger, key: &str) -> Option<BatchNumber> {
    let mut reader = ledger.receipts().read(chunks_with(ledger, key).await);
    while let Some((_, chunk)) = reader.next().await.unwrap() {
        if let Some(found) = receipts_of(chunk).into_iter().find(|it| it.texts[0].0 == key) {
            return Some(found.batch);
        }
    }
    None
}

async fn receipt_bytes(ledger: &RouteLedger) -> u64 {
    ledger.counters().await.unwrap()[Counter::ReceiptBytes].try_into().unwrap()
}

/// Two sealed volumes, and one chunk in the open one.
const CALLS: u64 = (2 << 17) + 100;

#[tokio::test]
async fn the_index_finds_each_key_in_few_chunks_and_removal_leaves_nothing() {
    let (_folder, ledger) = open_ledger();
    let keys = add_one_item_calls(&ledger, CALLS).await;
    let bytes = receipt_bytes(&ledger).await;
    // Receipts get all of 1 GiB but the calls' eighth and trimming's step of a 32nd.
    assert!(bytes * 30_000_000 / CALLS < (1 << 30) / 32 * 27, "{bytes} bytes");
    for (batch, key) in (1..).zip(&keys).step_by(9973).chain([(CALLS, &keys[keys.len() - 1])]) {
        assert!(chunks_with(&ledger, key).await.len() <= 4, "batch {batch}");
        assert_eq!(batch_of(&ledger, key).await, Some(batch));
    }

    let since = ledger.receipts().reach(None).await.unwrap().receipts;
    ledger.receipts().remove_oldest(bytes * 3 / 4).await.unwrap();
    assert!((bytes / 5..=bytes / 4).contains(&receipt_bytes(&ledger).await));
    assert!(ledger.receipts().reach(None).await.unwrap().receipts > since);
    assert_eq!(batch_of(&ledger, &keys[150_000]).await, None);
    assert_eq!(batch_of(&ledger, &keys[250_000]).await, Some(250_001));

    ledger.receipts().expire(Millis::MAX).await.unwrap();
    assert_eq!(receipt_bytes(&ledger).await, 0);
    assert!(ledger.storage.notes("r", PREFIX, "~", 10).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_damaged_note_costs_only_the_receipts_in_it() {
    let (_folder, ledger) = open_ledger();
    let keys = add_one_item_calls(&ledger, CALLS / 2).await;
    let (volume, _) = ledger.receipts().lists(1).await.unwrap().volumes.remove(0);
    let shards = (0..super::index::SHARDS).map(|shard| shard_key(shard, volume.number));
    for key in shards.chain([chunk_key(1)]) {
        let mut stored = ledger.storage.note("r", &key).await.unwrap().unwrap().to_vec();
        stored[20] ^= 1;
        let note = NoteChange::set(key, Some(Bytes::from(stored)));
        ledger.storage.commit("r", note.into()).await.unwrap();
    }
    assert_eq!(batch_of(&ledger, &keys[0]).await, None);
    assert_eq!(batch_of(&ledger, &keys[2000]).await, Some(2001));
}

#[tokio::test]
async fn the_chunks_of_a_damaged_list_are_listed_again_and_removed_in_their_turn() {
    let (_folder, ledger) = open_ledger();
    let receipts = ledger.receipts();
    let keys = add_one_item_calls(&ledger, CALLS / 2).await;
    let damage = async |key: String, value: &'static [u8]| {
        let note = NoteChange::set(key, Some(Bytes::from_static(value)));
        ledger.storage.commit("r", note.into()).await.unwrap();
    };
    let bytes = receipt_bytes(&ledger).await;
    let (sealed, _) = receipts.lists(1).await.unwrap().volumes.remove(0);
    damage(sealed.key(), b"wrong").await;
    receipts.expire(0).await.unwrap();
    assert_eq!(receipt_bytes(&ledger).await, bytes);
    assert_eq!(batch_of(&ledger, &keys[2000]).await, Some(2001));

    damage(OPEN_VOLUME.into(), b"").await;
    add_one(&ledger, CALLS, START).await;
    assert_eq!(batch_of(&ledger, &keys[keys.len() - 1]).await, Some(CALLS / 2));

    let (sealed, _) = receipts.lists(1).await.unwrap().volumes.remove(0);
    damage(sealed.key(), b"").await;
    damage(chunk_key(1), b"").await;
    receipts.remove_oldest(u64::MAX).await.unwrap();
    assert_eq!(receipt_bytes(&ledger).await, 0);
    assert!(ledger.storage.notes("r", PREFIX, "~", 10).await.unwrap().is_empty());
}

async fn add_one(ledger: &RouteLedger, batch: BatchNumber, received_at: Millis) {
    let closing = Closing { status: Status::Success, attempts: 1, at: received_at };
    let texts = vec![(batch.to_string(), false)];
    let mut writer = ChunkWriter::default();
    push(&mut writer, &[Receipt { batch, received_at, closing, texts }]);
    ledger.receipts().add(writer, Vec::new()).await.unwrap();
}

#[tokio::test]
async fn the_reach_ends_after_receipts_that_a_search_has_found_damaged() {
    for is_list_damaged in [false, true] {
        let (_folder, ledger) = open_ledger();
        for batch in 1..=3 {
            add_one(&ledger, batch, 100 * batch).await;
        }
        let list = is_list_damaged.then(|| OPEN_VOLUME.to_owned());
        for key in list.into_iter().chain([chunk_key(2)]) {
            let note = NoteChange::set(key, Some(Bytes::new()));
            ledger.storage.commit("r", note.into()).await.unwrap();
        }
        assert_eq!(batch_of(&ledger, "2").await, None);
        assert_eq!(batch_of(&ledger, "3").await, Some(3));
        // With no list, nothing says when the lost receipts were received.
        let since = if is_list_damaged { 301 } else { 201 };
        assert_eq!(ledger.receipts().reach(None).await.unwrap().receipts, Some(since));
    }
}

#[tokio::test]
async fn an_old_batch_that_closes_late_does_not_extend_the_reach() {
    let (_folder, ledger) = open_ledger();
    let receipts = ledger.receipts();
    add_one(&ledger, 2, 200).await;
    add_one(&ledger, 3, 300).await;
    receipts.remove_oldest(1).await.unwrap();
    let reach = async |oldest_call| receipts.reach(oldest_call).await.unwrap();
    assert_eq!(reach(Some(100)).await, Reach { calls: Some(301), receipts: Some(201) });
    add_one(&ledger, 1, 100).await;
    receipts.remove_oldest(1).await.unwrap();
    assert_eq!(reach(Some(400)).await, Reach { calls: Some(400), receipts: Some(301) });
}

#[test]
fn the_longest_list_is_read_at_one_moment_with_the_others() {
    let extent = Extent { min: u64::MAX, max: u64::MAX };
    let summary = Summary { items: usize::MAX, batches: extent, received: extent, closed: extent };
    let chunks = vec![ChunkEntry { summary, bytes: u64::MAX }; CHUNKS_A_VOLUME];
    let volume = Volume { number: u64::MAX, chunks, index_bytes: Some(u64::MAX) };
    assert!(volume.encode().len() <= ATOMIC_NOTE_BYTES_MAX);
}
