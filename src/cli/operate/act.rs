//! The commands that change something.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{bail, ensure};

use super::inspect::{held_by, state};
use super::select::Select;
use super::target::RouteOptions;
use crate::cli::client::Client;
use crate::cli::terminal::{counted, or_dash, remark, say, say_json, say_table};
use crate::operations::{Action, ActionReport, ActionRequest, Difference, Filter};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
struct ActionOptions {
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Why, for the audit record
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ActionOptions {
    fn request(&self, action: Action, filter: Filter) -> ActionRequest {
        let dry_run = self.dry_run;
        let note = self.note.clone();
        ActionRequest { dry_run, note, ..ActionRequest::new(action, filter) }
    }
}

#[derive(clap::Args)]
pub struct Switch {
    #[command(flatten)]
    options: ActionOptions,
    #[command(flatten)]
    target: RouteOptions,
}

impl Switch {
    pub async fn run(self, action: Action) -> anyhow::Result<()> {
        let (client, route) = self.target.route().await?;
        let report =
            client.act(&route.name, &self.options.request(action, Filter::default())).await?;
        if self.options.json {
            return Ok(say_json(&report)?);
        }
        let state = if action == Action::Pause { "paused" } else { "on" };
        let verb = match self.options.dry_run {
            _ if route.paused == (action == Action::Pause) => "were already",
            true => "would be",
            false => "are now",
        };
        Ok(say(format!("The resends of {} {verb} {state}.", route.name))?)
    }
}

#[derive(clap::Args)]
pub struct Retry {
    /// Mend a field in the resends, keeping its type: item.amount=12.50. May be repeated
    #[arg(long, value_name = "PATH=VALUE", value_parser = path_and_value)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    change: Change,
}

fn path_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (path, value) = text.split_once('=').ok_or("write it like item.amount=12.50")?;
    Ok((path.trim().into(), value.into()))
}

impl Retry {
    pub async fn run(self) -> anyhow::Result<()> {
        self.change.run(Action::Retry, self.set).await
    }
}

#[derive(clap::Args)]
pub struct Change {
    /// Only the oldest so many, to try a few first
    #[arg(long, value_name = "ITEMS")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    options: ActionOptions,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    target: RouteOptions,
}

impl Change {
    pub async fn run(self, action: Action, set: Vec<(String, String)>) -> anyhow::Result<()> {
        let mut request = self.options.request(action, self.select.filter(false)?);
        request.limit = self.limit.map(Into::into);
        request.set = set.into_iter().collect();
        let (client, route) = self.target.route().await?;
        let report = act(&client, &route.name, &request).await?;
        if self.options.json {
            return Ok(say_json(&report)?);
        }
        say_outcome(&request, &report)?;
        let sends = matches!(action, Action::Retry | Action::Replay) && report.matched > 0;
        if let Some(holder) = held_by(&route).filter(|_| sends) {
            say(format!("The route's resends are waiting: {holder}."))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Rejudge {
    /// Apply the differences without asking
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
    #[command(flatten)]
    options: ActionOptions,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    target: RouteOptions,
}

impl Rejudge {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.options.request(Action::Rejudge, self.select.filter(false)?);
        let (client, route) = self.target.route().await?;
        let json = self.options.json;
        let preview = ActionRequest { dry_run: true, ..request.clone() };
        let seen = act(&client, &route.name, &preview).await?;
        let ends_here = request.dry_run || seen.matched + seen.reread == 0;
        let shown = match json {
            true if self.yes && !ends_here => Ok(()),
            true => say_json(&seen),
            false => say_differences(&seen).and_then(|()| say_outcome(&preview, &seen)),
        };
        if ends_here {
            return Ok(shown?);
        }
        if !self.yes {
            ensure!(
                shown.is_ok() && !json && confirm()?,
                "nothing was changed: add --yes to apply"
            );
        }
        let report = act(&client, &route.name, &request).await?;
        Ok(if json { say_json(&report) } else { say_outcome(&request, &report) }?)
    }
}

fn confirm() -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    remark("Apply this? Items that turn BLOCKED will be resent. [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(true),
        _ => bail!("nothing was changed"),
    }
}

/// Tells how far the action is while it waits for the end.
async fn act(
    client: &Client,
    route: &str,
    request: &ActionRequest,
) -> anyhow::Result<ActionReport> {
    let progress = async {
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            if request.dry_run {
                remark("Still counting.");
            } else if let Ok(Some(now)) = client.route(route).await.map(|route| route.acting) {
                let changed = counted(now.changed, "item");
                remark(format!("{} by {}: {changed} so far.", now.action, now.who));
            }
        }
    };
    tokio::select! {
        report = client.act(route, request) => report,
        never = progress => never,
    }
}

fn say_differences(report: &ActionReport) -> std::io::Result<()> {
    if report.differences.is_empty() {
        return Ok(());
    }
    let rows = report.differences.iter().map(|it: &Difference| {
        let from = state(it.from, it.from_cause);
        let to = state(it.to, it.to_cause);
        let key = or_dash(it.key.as_ref());
        let reason = or_dash(it.reason.as_ref());
        [it.batch.to_string(), it.position.to_string(), key, from, to, reason]
    });
    say_table(["BATCH", "POSITION", "KEY", "FROM", "TO", "REASON"], rows)?;
    match report.matched.saturating_sub(report.differences.len() as u64) {
        0 => Ok(()),
        more => say(format!("... and {more} more.")),
    }
}

fn say_outcome(request: &ActionRequest, report: &ActionReport) -> std::io::Result<()> {
    let (done, skipped) = match request.action {
        Action::Retry => (
            "Retried",
            "closed, with B now, or rejected or overtaken (to retry those, give --cause)",
        ),
        Action::Resolve => ("Resolved", "closed, or with B now"),
        Action::Discard => ("Discarded", "closed, or with B now"),
        Action::Replay => (
            "Replayed",
            "not SUCCESS, replayed before, in need of a rejudge, with newer content under the key, or \
             older than calls that have left the history, so that newer content cannot be ruled out",
        ),
        _ => ("Rejudged", "with B now, or in a call that the mapping cannot read"),
    };
    match request.dry_run {
        true => say(format!("Would {} {}.", request.action, counted(report.matched, "item")))?,
        false => say(format!("{done} {}.", counted(report.changed, "item")))?,
    }
    if report.reread > 0 {
        say(format!(
            "The present `request` finds the items of {} anew.",
            counted(report.reread, "batch")
        ))?;
    }
    let with_calls = report.skipped.saturating_sub(report.receipts);
    let without_calls = "closed, and only a receipt is left, as the call has left the history";
    for (items, why) in [(with_calls, skipped), (report.receipts, without_calls)] {
        if items > 0 {
            say(format!("Skipped {}: {why}.", counted(items, "item")))?;
        }
    }
    if !report.unmatched_keys.is_empty() {
        let more =
            if report.unmatched_keys.len() == ActionReport::LISTED_MAX { ", ..." } else { "" };
        say(format!("Keys that selected nothing: {}{more}", report.unmatched_keys.join(", ")))?;
    }
    if report.next.is_some() {
        say("More are left: run it again for the next ones.")?;
    }
    Ok(())
}
