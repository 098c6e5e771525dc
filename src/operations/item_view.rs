//! One item as a row of a listing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::timestamp;
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::route::{MaskedBatch, Route};
use crate::store::LoadedBatch;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ItemView {
    pub batch: BatchNumber,
    pub position: Position,
    pub key: Option<String>,
    /// What A called. Null if the call cannot be read.
    #[serde(default)]
    pub service: Option<String>,
    #[serde(default)]
    pub method: Option<String>,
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
    /// Its `request.find_by` values, by their paths.
    #[serde(default)]
    pub find_by: BTreeMap<String, String>,
    /// True if its call has left the history. It then has no reason, caller, provider or content,
    /// its count is 0, and no action applies to it.
    #[serde(default)]
    pub receipt: bool,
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
    let (service, method) = masked.names().unzip();
    Some(ItemView {
        batch: loaded.number,
        position,
        key: masked.key(position),
        service,
        method,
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
        find_by: masked.find_by_values(position),
        receipt: false,
    })
}
