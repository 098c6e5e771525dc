//! The ledger, a page at a time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::check_limit;
use super::selection::Selection;
use super::time::timestamp;
use super::{Cursor, Filter, OperationError};
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::route::MaskedBatch;
use crate::route::Route;
use crate::store::LoadedBatch;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ItemView {
    pub batch: BatchNumber,
    pub position: Position,
    pub key: Option<String>,
    pub status: Status,
    /// How many of its batch's sends in a row have left it in this status.
    pub count: u32,
    /// The sends that held it and may have reached B.
    pub attempts: u32,
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    /// Whether a channel has confirmed an alert about it.
    pub notified: bool,
    #[schemars(with = "String")]
    pub received_at: Timestamp,
    /// The earliest that a BLOCKED item will be resent.
    #[schemars(with = "Option<String>")]
    pub resend_at: Option<Timestamp>,
    /// Null while it is open.
    #[schemars(with = "Option<String>")]
    pub closed_at: Option<Timestamp>,
    /// The IP address from which A sent its batch.
    pub caller: Option<String>,
    /// The address of the last provider that its batch was sent to.
    pub provider: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ItemPage {
    pub items: Vec<ItemView>,
    /// The cursor for the next page; null on the last.
    pub next: Option<Cursor>,
}

impl ItemPage {
    pub const LIMIT_MAX: usize = 10_000;
}

pub async fn list(
    route: &Route,
    filter: &Filter,
    from: Cursor,
    limit: usize,
) -> Result<ItemPage, OperationError> {
    check_limit(limit, ItemPage::LIMIT_MAX)?;
    let mut selection = Selection::new(route, filter, from).await?;
    let mut items = Vec::new();
    while let Some(selected) = selection.next().await? {
        for (loaded, positions) in selected {
            let (taken, over) = positions.split_at(positions.len().min(limit - items.len()));
            let masked = MaskedBatch::load(route, &loaded).await?;
            items.extend(taken.iter().filter_map(|at| view(route, &loaded, *at, &masked)));
            if let Some(&position) = over.first() {
                let next = Some(Cursor { batch: loaded.number, position });
                return Ok(ItemPage { items, next });
            }
        }
    }
    Ok(ItemPage { items, next: None })
}

pub(super) fn view(
    route: &Route,
    loaded: &LoadedBatch,
    position: Position,
    masked: &MaskedBatch,
) -> Option<ItemView> {
    // Trimming may have removed the batch since its state was read.
    if masked.is_gone() && loaded.batch.closed_at().is_some() {
        return None;
    }
    let batch = &loaded.batch;
    let item = loaded.batch.items().get(position as usize)?;
    let due = batch.due().filter(|_| item.status() == Status::Blocked);
    Some(ItemView {
        batch: loaded.number,
        position,
        key: masked.key(position),
        status: item.status(),
        count: item.count(),
        attempts: item.attempts(),
        cause: item.cause(),
        reason: masked.reason(item.reason().or(masked.damage())),
        notified: item.is_notified(),
        received_at: timestamp(batch.origin().received_at),
        resend_at: due.map(|due| timestamp(due.max(route.now()))),
        closed_at: item.closed_at().map(timestamp),
        caller: batch.origin().caller.map(|caller| caller.to_string()),
        provider: batch.provider().map(str::to_owned),
    })
}
