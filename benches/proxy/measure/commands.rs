//! How long each command and each page of the console takes on a very large backlog, while live calls go on.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backorder::operations::Filter;
use jiff::Timestamp;
use tokio::time::sleep;

use crate::admin::FIRST_ROUTE;
use crate::contender::Contender;
use crate::figure::{Figure, Line, Traffic};
use crate::load::Shape;
use crate::options::Options;
use crate::payload::keys;
use crate::product::{self, SETTINGS_FILE};

const LIVE: Shape = Shape::Open { connections: 8, calls_per_second: 500.0 };
/// The live calls get this long to start.
const LEAD: Duration = Duration::from_millis(100);
const REPLAYED_CALLS: u64 = 100;

/// All its items are ERROR.
pub struct Backlog {
    /// In items.
    pub hundredth: u64,
    pub first_hundredth_until: Timestamp,
    pub newest_call: u64,
}

struct Timer<'a> {
    options: &'a Options,
    backorder: &'a Contender,
    lines: Vec<Line>,
}

pub async fn measure(
    options: &Options,
    backorder: &Contender,
    backlog: &Backlog,
) -> Result<Vec<Line>> {
    let mut timer = Timer { options, backorder, lines: Vec::new() };
    timer.looking(backlog).await?;
    timer.browsing(backlog).await?;
    timer.acting(backlog).await?;
    timer.replaying().await?;
    Ok(timer.lines)
}

impl Timer<'_> {
    async fn looking(&mut self, backlog: &Backlog) -> Result<()> {
        let Backlog { hundredth, first_hundredth_until: until, newest_call } = *backlog;
        let key = key_text(newest_call, 0);
        let all = 100 * hundredth;
        let says = |text: String| move |output: &str| output.contains(&text);
        let has_lines = |lines: u64| move |output: &str| output.lines().count() as u64 == lines;
        self.time("status", "status", says(format!(" {all} "))).await?;
        self.time("ls", "ls", has_lines(101)).await?;
        self.time("ls --limit 10000", "ls --limit 10000", has_lines(10_001)).await?;
        self.time("ls --reason, finding none", "ls --reason unheard-of", has_lines(0)).await?;
        self.time("show, the newest", &format!("show {key}"), says(format!("{key}: route")))
            .await?;
        let export = format!("export --status ERROR --until {until}");
        self.time("export 1%", &export, has_lines(hundredth)).await?;
        let count = "retry --status ERROR --dry-run";
        self.time("retry --dry-run, all", count, says(format!("Would retry {all} "))).await?;
        let rejudge = "rejudge --status ERROR --dry-run";
        self.time("rejudge --dry-run, all", rejudge, says("Would rejudge 0 ".into())).await?;
        self.time("pause", "pause", says("are now paused".into())).await?;
        self.time("resume", "resume", says("are now on".into())).await
    }

    /// The requests that the console's pages make.
    async fn browsing(&mut self, backlog: &Backlog) -> Result<()> {
        let key = key_text(backlog.newest_call, 0);
        let found = format!(r#""key":"{key}""#);
        let errors = format!(r#""ERROR":{}"#, 100 * backlog.hundredth);
        let by_key = format!("items?key={key}");
        let open = Filter { key: Some(key.clone()), ..Filter::default() };
        let open = self.backorder.admin()?.items(&open).await?.pop().context("an item is lost")?;
        let item = format!("items/{}/{}", open.batch, open.position);
        self.time_page("overview", "routes", &errors).await?;
        for (page, path, expected) in [
            ("ledger", "batches?limit=50", r#""batches":[{"#),
            ("ledger, BLOCKED", "batches?status=BLOCKED&limit=50", r#""batches":[]"#),
            ("items", "items", r#""items":[{"#),
            ("items, DISCARDED", "items?status=DISCARDED&history=true", r#""items":[]"#),
            ("errors", "reasons?status=ERROR", r#""groups":[{"#),
            ("item", &item, r#""status":"ERROR""#),
            ("search, a key", &by_key, &found),
            ("search, finding none", "items?search=unheard-of", r#""items":[]"#),
            ("audit", "audit", r#""action":"pause""#),
        ] {
            self.time_page(page, &format!("routes/{FIRST_ROUTE}/{path}"), expected).await?;
        }
        Ok(())
    }

    /// The oldest hundredth is rejudged and then retried, the next resolved, the third discarded.
    async fn acting(&mut self, backlog: &Backlog) -> Result<()> {
        let Backlog { hundredth, first_hundredth_until: until, .. } = *backlog;
        let backorder = self.backorder;
        let done = format!("ed {hundredth} items.");
        let is_done = |output: &str| output.contains(&done);
        let file = backorder.process.folder().join(SETTINGS_FILE);
        fs::write(&file, fs::read_to_string(&file)?.replace(r#""ERROR""#, r#""REJECTED""#))?;
        self.time("reload", "reload", |output| output.starts_with("reloaded")).await?;
        let rejudge = format!("rejudge --status ERROR --until {until} --yes");
        self.time("rejudge 1%", &rejudge, is_done).await?;

        let oldest = format!("--status ERROR --limit {hundredth}");
        self.time("retry 1%", &format!("retry --cause rejected {oldest}"), is_done).await?;
        backorder.totals.borrow_mut().error -= hundredth;
        backorder.totals.borrow_mut().success += hundredth;
        backorder.settle().await?;

        self.time("resolve 1%", &format!("resolve {oldest}"), is_done).await?;
        self.time("discard 1%", &format!("discard {oldest}"), is_done).await?;
        backorder.totals.borrow_mut().error -= 2 * hundredth;
        backorder.totals.borrow_mut().success += hundredth;
        backorder.totals.borrow_mut().discarded += hundredth;
        backorder.resolved.set(hundredth);
        backorder.settle().await
    }

    async fn replaying(&mut self) -> Result<()> {
        let backorder = self.backorder;
        let first = self.backorder.calls.get();
        backorder.fill(backorder.script, REPLAYED_CALLS).await?;
        backorder.settle().await?;
        let positions = 0..backorder.script.calls.items;
        let keys_of = |call| positions.clone().map(move |position| key_text(call, position));
        let keys: Vec<_> = (first..first + REPLAYED_CALLS).flat_map(keys_of).collect();
        fs::write(backorder.process.folder().join("lost"), keys.join("\n"))?;
        let done = format!("Replayed {} items.", keys.len());
        let part = format!("replay {} keys", keys.len());
        self.time(&part, "replay --keys lost", |output| output.contains(&done)).await?;
        backorder.totals.borrow_mut().success += keys.len() as u64;
        backorder.settle().await
    }

    async fn time(
        &mut self,
        part: &str,
        line: &str,
        is_right: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let admin = self.backorder.admin()?.address;
        let command = product::command(self.options, self.backorder.process.folder(), admin, line);
        self.time_output(part, command, is_right).await
    }

    async fn time_page(&mut self, page: &str, path: &str, expected: &str) -> Result<()> {
        let request = self.backorder.admin()?.text(path);
        self.time_output(&format!("console: {page}"), request, |it| it.contains(expected)).await
    }

    /// The figure is the time of `work`. The other columns are those of the proxy meanwhile.
    async fn time_output(
        &mut self,
        part: &str,
        work: impl Future<Output = Result<String>>,
        is_right: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let backorder = self.backorder;
        let usage = backorder.process.usage();
        usage.forget_peak()?;
        let mut ended = None;
        let running = async {
            sleep(LEAD).await;
            let started = Instant::now();
            let output = work.await;
            ended = Some((output, started.elapsed()));
        };
        let live = backorder.run_until(LIVE, running).await?;
        let (output, time) = ended.context("the live calls ended early")?;
        let output = output?;
        ensure!(is_right(&output), "`{part}` gave: {output:.600}");
        self.lines.push(Line {
            traffic: Some(Traffic::of(&mut [live])),
            rss_bytes: Some(usage.peak_rss_bytes()?),
            ..Line::new(part, Figure::Seconds(time.as_secs_f64()))
        });
        Ok(())
    }
}

fn key_text(call: u64, position: usize) -> String {
    String::from_utf8_lossy(&keys::key(call, position)).into_owned()
}
