//! What an operator waits for on a large backlog and a full history, while live calls go on.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::admin::Admin;
use crate::contender::{Contender, FILLING};
use crate::options::Options;
use crate::payload::keys;
use crate::provider::Script;
use crate::rows::Row;
use crate::table::{Line, median, milliseconds};

const FAILED_PER_CALL: u32 = 10;
const PAGE: usize = 100;
const RETRIED: u64 = 10_000;
/// The live calls get this long to start before the first request, and go on between requests.
const PAUSE: Duration = Duration::from_millis(200);

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let backorder = Contender::backorder(options, row, None).await?;
    backorder.fill_history().await?;
    // So many that the backlog is still whole after the last retry.
    let retried = RETRIED * u64::from(options.runs);
    let calls = (options.open_items + retried).div_ceil(FAILED_PER_CALL.into());
    let errors = calls * u64::from(FAILED_PER_CALL);
    let failed_percent = FAILED_PER_CALL;
    let failing = Script { format: row.format, items: 100, blocked_percent: 0, failed_percent };
    backorder.send(failing, FILLING, calls).await?;
    backorder.settle(errors).await?;

    let newest = (0..100).map(|position| keys::key(backorder.calls.get() - 1, position));
    let newest_error = newest.rev().find(|key| keys::percentile(key) < failed_percent);
    let key = String::from_utf8(newest_error.context("no item failed")?.to_vec())?;
    let (admin, mut cursor) = (backorder.admin()?, String::new());
    let timer = Timer { options, row, backorder: &backorder };
    let lines = vec![
        timer.time("a page of the listing", async || page(admin, &mut cursor).await).await?,
        timer.time("a search by key", async || search(admin, &key).await).await?,
        timer.time("retrying 10,000 errors", async || retry(admin).await).await?,
    ];
    backorder.settle(errors - retried).await?;
    Ok(lines)
}

struct Timer<'a> {
    options: &'a Options,
    row: &'a Row,
    backorder: &'a Contender,
}

impl Timer<'_> {
    /// The figure is the median time of `ask`. The other columns are those of the live calls.
    async fn time(&self, part: &str, mut ask: impl AsyncFnMut() -> Result<()>) -> Result<Line> {
        let mut waits_us = Vec::new();
        let asking = async {
            for _ in 0..self.options.runs {
                tokio::time::sleep(PAUSE).await;
                let started = Instant::now();
                waits_us.push(ask().await.map(|()| started.elapsed().as_micros() as f64));
            }
        };
        let live = self.backorder.run_until(self.row.load, asking).await?;
        let waits_us = waits_us.into_iter().collect::<Result<Vec<_>>>().context(part.to_owned())?;
        Ok(Line {
            figure: milliseconds(median(waits_us)),
            rss_bytes: Some(self.backorder.process.peak_rss_bytes()?),
            ..Line::of_runs(format!("{}: {part}", self.row.name), &mut [live])
        })
    }
}

/// Gets the page at `cursor`, and moves it on.
async fn page(admin: &Admin, cursor: &mut String) -> Result<()> {
    let page = admin.items(&[("limit", &PAGE.to_string()), ("cursor", cursor)]).await?;
    let len = page["items"].as_array().map_or(0, Vec::len);
    ensure!(len == PAGE, "the page has {len} items");
    *cursor = page["next"].as_str().context("the page is the last")?.to_owned();
    Ok(())
}

async fn search(admin: &Admin, key: &str) -> Result<()> {
    let found = &admin.items(&[("key", key)]).await?["items"];
    let is_right = found[0]["key"] == key && found[0]["status"] == "ERROR" && found[1].is_null();
    ensure!(is_right, "the search for {key} found {found}");
    Ok(())
}

async fn retry(admin: &Admin) -> Result<()> {
    let action = json!({"action": "retry", "filter": {"status": "ERROR"}, "limit": RETRIED});
    let report = admin.act(&action).await?;
    ensure!(report["changed"] == RETRIED, "the retry reported {report}");
    Ok(())
}
