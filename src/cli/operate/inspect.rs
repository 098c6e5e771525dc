//! `status`, `ls` and `audit`.

use std::num::NonZeroUsize;

use super::reach::how_far_back;
use super::select::Select;
use super::target::RouteOptions;
use crate::cli::terminal::{counted, local, or_dash, remark, say, say_json, say_table};
use crate::ledger::{self, Cause, Mode};
use crate::operations::{AuditPage, AuditRecord, ItemPage, ItemView, RouteStatus};

const REASONS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: RouteOptions,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        let (client, routes) = self.target.routes().await?;
        if self.json {
            return Ok(say_json(&routes)?);
        }
        let [a, b, c, d, e, f] = std::array::from_fn(|nth| ledger::Status::ALL[nth].as_str());
        let head = ["ROUTE", "RECEIVED", a, b, c, d, e, f, "OLDEST OPEN", "BACKLOG", "RESENDS"];
        say_table(head, routes.iter().map(route_row))?;
        if routes.iter().any(|route| route.receipts_since.is_some()) {
            say("")?;
            let head = ["ROUTE", "HISTORY", "RECEIPTS SINCE", "CALLS SINCE"];
            say_table(head, routes.iter().map(history_row))?;
        }
        if routes.iter().any(|route| route.queue.is_some()) {
            say("")?;
            say_table(
                ["ROUTE", "QUEUE", "READY", "CONSUMER"],
                routes.iter().filter_map(queue_row),
            )?;
        }
        for damage in routes.iter().filter_map(RouteStatus::damage) {
            say("")?;
            say(damage)?;
        }
        for hint in routes.iter().filter_map(|route| route.hint.as_ref()) {
            say("")?;
            say(hint.to_string())?;
        }
        for route in routes.iter().filter(|route| route.totals.blocked + route.totals.error > 0) {
            let reasons = client.reasons(&route.name).await?;
            let part = if reasons.complete { "" } else { ", in its oldest batches" };
            say("")?;
            say(format!("The most common reasons of {}{part}:", route.name))?;
            let rows = reasons.groups.into_iter().take(REASONS_SHOWN).map(|group| {
                [group.items.to_string(), state(group.status, group.cause), or_dash(group.reason)]
            });
            say_table(["ITEMS", "STATUS", "REASON"], rows)?;
        }
        Ok(())
    }
}

fn route_row(route: &RouteStatus) -> [String; 11] {
    let [a, b, c, d, e, f] =
        std::array::from_fn(|nth| route.totals.of(ledger::Status::ALL[nth]).to_string());
    let age = |seconds| format!("{:#}", jiff::SignedDuration::from_secs(seconds as i64));
    let backlog = bytesize::ByteSize(route.backlog_bytes.max(0) as u64).to_string();
    let received = route.totals.received;
    let oldest = or_dash(route.oldest_open_seconds.map(age));
    let by_itself = if route.mode == Mode::Never { "by retry only" } else { "on" };
    let resends = held_by(route).unwrap_or(by_itself).into();
    [route.name.clone(), received.to_string(), a, b, c, d, e, f, oldest, backlog, resends]
}

fn history_row(route: &RouteStatus) -> [String; 4] {
    [
        route.name.clone(),
        bytesize::ByteSize(route.history_bytes.max(0) as u64).to_string(),
        or_dash(route.receipts_since.map(local)),
        or_dash(route.calls_since.map(local)),
    ]
}

fn queue_row(route: &RouteStatus) -> Option<[String; 4]> {
    let queue = route.queue.as_ref()?;
    let reason = queue.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let consumer = format!("{}{reason}", queue.state);
    Some([route.name.clone(), queue.name.clone(), or_dash(queue.ready), consumer])
}

/// What keeps a route's resends from going out.
pub fn held_by(route: &RouteStatus) -> Option<&'static str> {
    route.paused.then_some("paused").or(route.breaker_open.then_some("breaker open"))
}

/// Such as `ERROR (failed)`.
pub fn state(status: ledger::Status, cause: Option<Cause>) -> String {
    cause.map_or_else(|| status.to_string(), |cause| format!("{status} ({cause})"))
}

#[derive(clap::Args)]
pub struct List {
    /// The most items to list
    #[arg(long, default_value = "100")]
    limit: NonZeroUsize,
    /// Also list what has left the listing
    #[arg(long)]
    history: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    target: RouteOptions,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let filter = self.select.filter(self.history)?;
        let (client, route) = self.target.route().await?;
        let mut all = ItemPage::default();
        loop {
            let room = (self.limit.get() - all.items.len()).min(ItemPage::LIMIT_MAX);
            let page = client.items_from(&route.name, &filter, all.next, room).await?;
            all.items.extend(page.items);
            all.next = page.next;
            if all.next.is_none() || all.items.len() >= self.limit.get() {
                break;
            }
        }
        if self.json {
            say_json(&all)?;
        } else if all.items.is_empty() {
            remark("No item matches.");
            if filter.reaches_receipts() {
                remark(how_far_back(&route));
            }
        } else {
            let head =
                ["BATCH", "POSITION", "KEY", "METHOD", "STATUS", "COUNT", "RECEIVED", "REASON"];
            say_table(head, all.items.into_iter().map(item_row))?;
        }
        if all.next.is_some() {
            remark("There are more: raise --limit, or use `backorder export`.");
        }
        Ok(())
    }
}

fn item_row(item: ItemView) -> [String; 8] {
    let ItemView { batch, position, key, status, cause, count, received_at, reason, .. } = item;
    let reason = if item.receipt { Some("(receipt only)".into()) } else { reason };
    let batch = batch.to_string();
    let position = position.to_string();
    let count = or_dash((!item.receipt).then_some(count));
    [
        batch,
        position,
        or_dash(key),
        or_dash(item.method),
        state(status, cause),
        count,
        local(received_at),
        or_dash(reason),
    ]
}

#[derive(clap::Args)]
pub struct Audit {
    /// The most records to show
    #[arg(long, default_value = "50")]
    limit: NonZeroUsize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: RouteOptions,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let (client, route) = self.target.route().await?;
        let mut all = AuditPage::default();
        loop {
            let room = (self.limit.get() - all.records.len()).min(AuditPage::LIMIT_MAX);
            let page = client.audit(&route.name, all.next.as_deref(), room).await?;
            all.records.extend(page.records);
            all.next = page.next;
            if all.next.is_none() || all.records.len() >= self.limit.get() {
                break;
            }
        }
        if self.json {
            say_json(&all)?;
        } else {
            let head = ["TIME", "WHO", "ACTION", "CHANGED", "SELECTION", "NOTE"];
            say_table(head, all.records.into_iter().map(audit_row))?;
        }
        if all.next.is_some() {
            remark("There are more: raise --limit.");
        }
        Ok(())
    }
}

fn audit_row(record: AuditRecord) -> [String; 6] {
    let AuditRecord { at, who, action, filter, set, note, changed } = record;
    let filter = serde_json::to_value(filter).unwrap_or_default();
    let parts =
        filter.as_object().into_iter().flatten().map(|(name, value)| match value.as_array() {
            Some(keys) if keys.len() == AuditRecord::KEYS_MAX => "many keys".into(),
            Some(keys) if keys.len() > 3 => counted(keys.len(), "key"),
            _ => format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), Into::into)),
        });
    let parts: Vec<_> = parts.chain(set.iter().map(|path| format!("set {path}"))).collect();
    let selection = or_dash(Some(parts.join(", ")).filter(|it| !it.is_empty()));
    let changed = changed.map_or("unfinished".into(), |changed| changed.to_string());
    [local(at), who, action.to_string(), changed, selection, or_dash(note)]
}
