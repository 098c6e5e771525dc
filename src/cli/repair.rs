//! `backorder repair`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::terminal::{counted, say};
use crate::config::Config;
use crate::ledger::BatchNumber;
use crate::metrics::Metrics;
use crate::operations::{self, Harm, LostReceipts, RepairReport, RouteReport, Standing, timestamp};
use crate::route::Route;
use crate::store::Storage;
use crate::store::embedded::{self, Findings, REPORT_FILE, Remains};
use crate::upstream::Upstream;

#[derive(clap::Args)]
pub struct Repair {
    /// The YAML file whose `store` has the ledger
    file: PathBuf,
}

impl Repair {
    pub async fn run(self) -> anyhow::Result<()> {
        let config = Config::load(&self.file)?;
        let store = &config.settings.store.value;
        ensure!(
            store.redis.is_none(),
            "this ledger is in Redis, and `repair` is for the embedded store. If Redis does not \
             start, use its own `redis-check-aof`. The proxy turns the items of a damaged batch \
             ERROR when it reads them, and `backorder export --history` has it read them all"
        );
        let folder = store.folder().to_owned();
        let repair = embedded::Repair::begin(&folder)?;
        if let Some(old_files) = repair.finish()? {
            return say_report(&old_files);
        }
        let remains = repair.examine()?;
        if remains.findings.problems.is_empty() {
            return Ok(say(format!("{} is healthy. Nothing was changed.", folder.display()))?);
        }
        let report = fill(&repair, &remains, config).await.context("nothing was changed")?;
        repair.accept(&describe(&remains.findings, &report))?;
        drop(remains);
        say_report(&repair.finish()?.context("the repaired store has gone")?)
    }
}

/// The new store is closed when this returns.
async fn fill(
    repair: &embedded::Repair,
    remains: &Remains<'_>,
    config: Config,
) -> anyhow::Result<RepairReport> {
    let store = Arc::new(repair.new_store()?);
    let storage = Storage::new(store, Metrics::default().store_commit_seconds);
    let settings = &config.settings;
    let mut routes = Vec::new();
    for plan in config.routes {
        let Some(tracked) = plan.tracked else { continue };
        let upstream = settings.upstreams.get(&plan.upstream).context("a route has no upstream")?;
        // An upstream connects only when it is called.
        let upstream = Upstream::new(&plan.upstream, &upstream.value, settings.message_bytes_max());
        routes.push(Route::new(tracked, Arc::new(upstream), None, &storage));
    }
    Ok(operations::repair(remains, &storage, &routes).await?)
}

fn say_report(old_files: &Path) -> anyhow::Result<()> {
    std::fs::read_to_string(old_files.join(REPORT_FILE))?.lines().try_for_each(say)?;
    let old_files = old_files.display();
    Ok(say(format!(
        "Repaired. The old files and this report are in {old_files}, yours to remove."
    ))?)
}

fn describe(findings: &Findings, report: &RepairReport) -> String {
    let problems = findings.problems.iter();
    let mut lines: Vec<_> =
        problems.map(|(file, how)| format!("{} {how}", file.display())).collect();
    lines.extend(report.routes.iter().flat_map(describe_route));
    if !findings.has_index {
        lines.push("Older audit records and pauses may be lost with the index.".into());
    }
    if findings.has_lost_writes {
        lines.push(
            "The latest calls may be missing with no trace. So open items that a newer one could \
             have overtaken turn ERROR."
                .into(),
        );
    }
    if !report.paused.is_empty() {
        lines.push(format!(
            "Paused: {}. B may have settled the open items, or got newer ones: check them, and \
             then run `backorder resume`.",
            report.paused.join(", ")
        ));
    }
    lines.join("\n") + "\n"
}

fn describe_route(route: &RouteReport) -> Vec<String> {
    let batches = counted(route.batches, "batch");
    let open_items = counted(route.open_items, "open item");
    let mut lines = vec![format!("{}: kept {batches}, with {open_items}", route.name)];
    if route.lost_items > 0 {
        lines
            .push(format!("  lost: {} that the totals counted", counted(route.lost_items, "item")));
    }
    for ((standing, harm), runs) in &route.harmed {
        let what = match harm {
            Harm::Everything => "lost whole",
            Harm::Call => "call lost",
            Harm::State => "state made from the journal",
            Harm::Hashes => "hashes lost",
            Harm::Journal => "part of the timeline lost",
        };
        let effect = match (standing, harm) {
            (Standing::Closed, _) => ", but no item is open",
            (Standing::Open, Harm::Call) => ", so open items are ERROR and A must send them again",
            (Standing::Open, Harm::State | Harm::Hashes) => ", so open items are ERROR",
            (Standing::Open, Harm::Everything | Harm::Journal) => "",
        };
        lines.push(format!("  {what}{effect}: batch {}", runs.iter().map(describe_run).join(", ")));
    }
    lines.extend(route.lost_receipts.iter().map(describe_receipts));
    lines.extend(route.lost_notes.iter().map(|key| format!("  lost: the note {key}")));
    lines
}

fn describe_receipts(lost: &LostReceipts) -> String {
    let what = "  receipts lost, so no search finds";
    let Some(summary) = lost.summary else {
        return format!("{what} some closed items: from batch {} on", lost.first_batch);
    };
    format!(
        "{what} {}: batch {}, received from {} to {}",
        counted(summary.items as u64, "closed item"),
        describe_run(&(summary.batches.min..=summary.batches.max)),
        timestamp(summary.received.min),
        timestamp(summary.received.max),
    )
}

fn describe_run(run: &RangeInclusive<BatchNumber>) -> String {
    match run.clone().into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    }
}
