//! `backorder show`.

use std::io::{self, IsTerminal};

use anyhow::bail;

use super::inspect::state;
use super::reach::how_far_back;
use super::target::RouteOptions;
use crate::cli::terminal::{counted, local, or_dash, remark, say, say_json, say_table};
use crate::item::Position;
use crate::ledger::BatchNumber;
use crate::operations::{Filter, ItemDetail, Moment};

/// Of a route's items under one key, the latest are shown.
const ITEMS_SHOWN_MAX: usize = 20;
/// A longer call would push the timeline off the screen.
const CALL_BYTES_ON_SCREEN_MAX: usize = 2000;

#[derive(clap::Args)]
pub struct Show {
    /// Looked for in every route, and in the history too
    #[arg(required_unless_present = "batch", allow_negative_numbers = true)]
    key: Option<String>,
    /// Only in this batch; for an item with no key, or a masked one, in place of KEY
    #[arg(long, value_name = "NUMBER")]
    batch: Option<BatchNumber>,
    /// Only the item at this place in the batch, from 0
    #[arg(long, value_name = "NUMBER", requires = "batch")]
    position: Option<Position>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: RouteOptions,
}

#[derive(serde::Serialize)]
struct Found<'a> {
    route: &'a str,
    #[serde(flatten)]
    detail: ItemDetail,
}

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { key, batch, position, json, target } = self;
        let (client, routes) = target.routes().await?;
        let mut found = Vec::new();
        let filter = Filter { key, batch, position, ..Filter::default() };
        for route in routes.iter().map(|route| route.name.as_str()) {
            let page = client.items(route, &filter).await?;
            let older = page.items.len().saturating_sub(ITEMS_SHOWN_MAX);
            if older > 0 {
                remark(format!("{route} has more such items: pick one from `backorder ls`."));
            }
            for item in &page.items[older..] {
                found.push(Found { route, detail: client.detail(route, item).await? });
            }
        }
        if found.is_empty() {
            routes.iter().map(how_far_back).for_each(remark);
            bail!("there is no such item, open or in the history");
        }
        if json {
            return Ok(say_json(&found)?);
        }
        for (nth, one) in found.into_iter().enumerate() {
            if nth > 0 {
                say("")?;
                say("")?;
            }
            say_item(one)?;
        }
        Ok(())
    }
}

fn say_item(Found { route, detail }: Found) -> io::Result<()> {
    let ItemDetail { view, replay_of, timeline, patches, content, call } = detail;
    let key = or_dash(view.key);
    let batch = view.batch;
    let position = view.position;
    say(format!("{key}: route {route}, batch {batch}, position {position}"))?;
    if let Some((service, method)) = view.service.zip(view.method) {
        say(format!("A called {service}.{method}."))?;
    }
    let reason = view.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let count = if view.receipt { String::new() } else { format!(", count {}", view.count) };
    say(format!("{}{count}{reason}", state(view.status, view.cause)))?;
    for (path, value) in view.find_by {
        say(format!("{path}: {value}"))?;
    }
    let from = view.caller.map(|caller| format!(" from {caller}")).unwrap_or_default();
    let to = view.provider.map(|provider| format!(", last to {provider}")).unwrap_or_default();
    let attempts = counted(u64::from(view.attempts), "attempt");
    say(format!("Received{from}; {attempts}{to}."))?;
    if let Some(at) = view.closed_at {
        say(format!("It closed at {}.", local(at)))?;
    }
    if view.receipt {
        say("Only its receipt is left: its call has left the history, so it cannot be replayed.")?;
    }
    if let Some(at) = view.resend_at {
        say(format!("The next resend is due at {}.", local(at)))?;
    }
    if let Some(original) = replay_of {
        say(format!("It is a replay from batch {original}."))?;
    }
    say("")?;
    say_table(["TIME", "EVENT", "STATUS", "DETAIL"], timeline.into_iter().map(moment_row))?;
    if !patches.is_empty() {
        say("")?;
        say_table(["MENDED", "TO"], patches.into_iter().map(|patch| [patch.path, patch.value]))?;
    }
    // The call has the arguments, of which the item of a single call is only the first.
    let item = content.item.filter(|_| content.args.is_none());
    for (name, value) in [("item", item), ("call", call)] {
        let Some(value) = value else { continue };
        say("")?;
        if io::stdout().is_terminal() && value.to_string().len() > CALL_BYTES_ON_SCREEN_MAX {
            say(format!("The {name} is long: add `| less` to read it."))?;
        } else {
            say(format!("The {name}, as A sent it:"))?;
            say_json(&value)?;
        }
    }
    Ok(())
}

fn moment_row(moment: Moment) -> [String; 4] {
    let Moment { at, event, status, cause, reason, action, who, note } = moment;
    let (event, detail) = match action.zip(who) {
        Some((action, who)) => (format!("{action} by {who}"), note),
        None => (event.to_string(), reason),
    };
    [local(at), event, or_dash(status.map(|status| state(status, cause))), or_dash(detail)]
}
