//! One item in full: what happened to it, and what A sent.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::item_view::view;
use super::receipts::receipt_at;
use super::time::timestamp;
use super::{Cursor, ItemView};
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, JournalEntry, JournalEvent, Status};
use crate::route::{Content, MaskedBatch, Route, salvage};
use crate::store::LoadedBatch;
use crate::store::StoreError;
use crate::units::word;

/// Of a longer journal, the timeline has the end.
const ENTRIES_MAX: u32 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ItemDetail {
    #[serde(flatten)]
    pub view: ItemView,
    /// The batch that this one sends again, if an operator's `replay` made it.
    pub replay_of: Option<BatchNumber>,
    /// Oldest first.
    pub timeline: Vec<Moment>,
    /// The mends that its resends get. A later one wins.
    pub patches: Vec<PatchView>,
    #[serde(flatten)]
    pub content: Content,
    /// `{"args": …, "attachments": …}` as A sent them, masked. Null if they cannot be decoded.
    pub call: Option<Value>,
}

word! {
    pub enum Happening {
        Received = "received",
        Sent = "sent",
        Lost = "lost",
        Compared = "compared",
        Acted = "acted",
        Damaged = "damaged",
    }
}

/// An event, and the state that it left the item in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// `lost`: a send's result was never written. `compared`: a later item has the same key.
    /// `damaged`: a stored part of the batch cannot be read.
    pub event: Happening,
    /// Null for `received`, and for damage that did not change the item.
    pub status: Option<Status>,
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    /// With `acted`: what was done, by whom, and why.
    pub action: Option<String>,
    pub who: Option<String>,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PatchView {
    pub path: String,
    pub value: String,
}

impl Moment {
    fn new(at: Timestamp, event: Happening) -> Self {
        Self {
            at,
            event,
            status: None,
            cause: None,
            reason: None,
            action: None,
            who: None,
            note: None,
        }
    }

    /// It is shown at the time of the last of `earlier`, since its own is not known.
    fn of_damage(why: String, earlier: &[Self]) -> Self {
        let at = earlier.last().map(|last| last.at).unwrap_or_default();
        Self { reason: Some(why), ..Self::new(at, Happening::Damaged) }
    }

    fn of(entry: JournalEntry, position: Position, masked: &MaskedBatch) -> Option<Self> {
        let run = entry.run_of(position)?.clone();
        let moment = |event| Self {
            status: Some(run.status),
            cause: run.cause,
            reason: masked.reason(run.reason.as_deref()),
            ..Self::new(timestamp(entry.at), event)
        };
        Some(match entry.event {
            JournalEvent::Sent { .. } => moment(Happening::Sent),
            JournalEvent::Damaged => moment(Happening::Damaged),
            JournalEvent::Lost => moment(Happening::Lost),
            JournalEvent::Compared => moment(Happening::Compared),
            JournalEvent::Acted { action, who, note } => {
                Self { action: Some(action), who: Some(who), note, ..moment(Happening::Acted) }
            }
        })
    }
}

/// None if there is no such item, or its receipt has left the history too.
pub async fn detail(
    route: &Route,
    batch: BatchNumber,
    position: Position,
) -> Result<Option<ItemDetail>, StoreError> {
    if let Some(detail) = with_call(route, batch, position).await? {
        return Ok(Some(detail));
    }
    let Some(view) = receipt_at(route, Cursor { batch, position }).await? else { return Ok(None) };
    let timeline = vec![Moment::new(view.received_at, Happening::Received)];
    let patches = Vec::new();
    Ok(Some(ItemDetail {
        view,
        replay_of: None,
        timeline,
        patches,
        content: Content::default(),
        call: None,
    }))
}

async fn with_call(
    route: &Route,
    batch: BatchNumber,
    position: Position,
) -> Result<Option<ItemDetail>, StoreError> {
    let Some(loaded) = salvage::load(route, batch).await? else { return Ok(None) };
    let masked = MaskedBatch::load(route, &loaded).await?;
    let Some(view) = view(route, &loaded, position, &masked) else { return Ok(None) };
    let patches = loaded.batch.patches().iter();
    let patches = patches.filter(|it| it.position == position || !is_of_an_item(&it.path));
    let mut patches: Vec<_> = patches
        .map(|it| PatchView { path: it.path.clone(), value: masked.patch_value(it) })
        .collect();
    patches.dedup_by(|a, b| (&a.path, &a.value) == (&b.path, &b.value));
    Ok(Some(ItemDetail {
        view,
        replay_of: loaded.batch.origin().replay_of,
        timeline: timeline(route, &loaded, position, &masked).await?,
        patches,
        call: masked.call(),
        content: masked.into_contents(&[position]).pop().unwrap_or_default(),
    }))
}

async fn timeline(
    route: &Route,
    loaded: &LoadedBatch,
    position: Position,
    masked: &MaskedBatch<'_>,
) -> Result<Vec<Moment>, StoreError> {
    let batch = &loaded.batch;
    let received = Moment::new(timestamp(batch.origin().received_at), Happening::Received);
    let mut timeline = vec![received];
    for at in batch.journal_len().saturating_sub(ENTRIES_MAX)..batch.journal_len() {
        let entry = match route.ledger.journal_entry(loaded.number, at).await {
            Err(StoreError::Damaged(why)) => {
                timeline.push(Moment::of_damage(why, &timeline));
                continue;
            }
            entry => entry?,
        };
        let Some(entry) = entry else { break };
        let position = if at < batch.split_at() { 0 } else { position };
        timeline.extend(Moment::of(entry, position, masked));
    }
    if let Some(why) = masked.damage()
        && timeline.iter().all(|moment| moment.reason.as_deref() != Some(why))
    {
        timeline.push(Moment::of_damage(why.into(), &timeline));
    }
    Ok(timeline)
}

/// A patch from `args` mends the call of every item in the batch.
fn is_of_an_item(path: &str) -> bool {
    path.parse::<crate::mapping::Path>().is_ok_and(|path| path.root == crate::mapping::Root::Item)
}
