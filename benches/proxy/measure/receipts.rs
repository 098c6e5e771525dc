//! How long a search takes among very many receipts with UUIDs for keys.
//!
//! Sending so many items would take long, so their receipts are written into the stopped store.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use backorder::item::SearchTextsWriter;
use backorder::ledger::{Counter, Status};
use backorder::metrics::Metrics;
use backorder::operations::Filter;
use backorder::store::embedded::Embedded;
use backorder::store::receipts::{ChunkWriter, Closing};
use backorder::store::{Commit, RouteLedger, Storage};
use xxhash_rust::xxh3::xxh3_128;

use crate::admin::{Admin, FIRST_ROUTE};
use crate::contender::Contender;
use crate::figure::{Figure, Line, median};
use crate::options::Options;
use crate::product::Setup;
use crate::rows::Row;

/// As trimming writes them.
const BATCHES_A_COMMIT: u64 = 1024;
const SPAN_MILLIS: u64 = 6 * 86_400_000;
const LOOK_UPS: u64 = 21;
const LISTED_KEYS: u64 = 100_000;

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let mut backorder = Contender::backorder(options, row, Setup::Usual).await?;
    let batches = options.open_items(row).div_ceil(row.items as u64);
    let items = batches * row.items as u64;
    backorder.process.kill();
    write_receipts(&backorder.process.folder().join("data"), batches, row.items as u64).await?;
    backorder.crash().await?;
    backorder.settle().await?;
    backorder.process.until_quiet().await?;

    let admin = backorder.admin()?;
    let receipt_bytes = admin.status().await?.history_bytes;
    let keys = |count: u64| (0..count).map(move |nth| key(nth * items / count));
    let by_key = |key| Filter { key: Some(key), ..Filter::default() };
    let by_part =
        |key: String| Filter { search: Some(key[9..28].to_uppercase()), ..Filter::default() };
    let listed = LISTED_KEYS.min(items);
    let by_list = Filter { keys: Some(keys(listed).collect()), ..Filter::default() };
    let mut lines = vec![
        Line::new("size", Figure::Bytes(receipt_bytes as f64)),
        time("a key", admin, keys(LOOK_UPS).map(by_key), 1).await?,
        time("part of a key", admin, keys(options.runs(row).into()).map(by_part), 1).await?,
        time("100,000 keys", admin, [by_list].into_iter(), listed as usize).await?,
    ];

    // The calls that a full history keeps have no index.
    backorder.fill(backorder.script, 1).await?;
    backorder.settle().await?;
    let call_bytes = admin.status().await?.history_bytes.saturating_sub(receipt_bytes).max(1);
    backorder.fill(backorder.script, admin.history_bytes_max / 8 / call_bytes).await?;
    backorder.settle().await?;
    backorder.process.until_quiet().await?;
    lines.push(time("a key, with calls too", admin, keys(LOOK_UPS).map(by_key), 1).await?);
    Ok(lines)
}

fn key(item: u64) -> String {
    let hex = format!("{:032x}", xxh3_128(&item.to_le_bytes()));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

async fn write_receipts(folder: &Path, batches: u64, items_a_batch: u64) -> Result<()> {
    let store = Arc::new(Embedded::open(folder)?);
    let storage = Storage::new(store, Metrics::default().store_commit_seconds);
    let ledger = RouteLedger::new(FIRST_ROUTE, storage.clone());
    let start = storage.now() - SPAN_MILLIS;
    let mut chunks = ChunkWriter::default();
    for number in 1..=batches {
        let mut texts = SearchTextsWriter::new(&[], false, items_a_batch as usize);
        let mut before = String::new();
        for key in ((number - 1) * items_a_batch..number * items_a_batch).map(key) {
            texts.push(&key, &before, false);
            before = key;
        }
        let received_at = start + number * SPAN_MILLIS / batches;
        let closing =
            Closing { status: Status::Success, attempts: 1, at: received_at + fastrand::u64(..50) };
        let runs = std::iter::once((items_a_batch as usize, closing));
        chunks.push(number, received_at, runs, &texts.finish());
        if number % BATCHES_A_COMMIT == 0 || number == batches {
            ledger.receipts().add(std::mem::take(&mut chunks), Vec::new()).await?;
        }
    }
    let mut commit = Commit::default();
    commit.deltas[Counter::LastBatch] = batches as i64;
    Ok(storage.commit(FIRST_ROUTE, commit).await?)
}

/// The median time of the filters, each of which must find so many receipts.
async fn time(
    part: &str,
    admin: &Admin,
    filters: impl Iterator<Item = Filter>,
    receipts: usize,
) -> Result<Line> {
    let mut seconds = Vec::new();
    for filter in filters {
        let started = Instant::now();
        let items = admin.items(&filter).await?;
        seconds.push(started.elapsed().as_secs_f64());
        let is_right = items.len() == receipts && items.iter().all(|item| item.receipt);
        ensure!(is_right, "{part}: found {} items, and not {receipts} receipts", items.len());
    }
    Ok(Line::new(part, Figure::Seconds(median(seconds))))
}
