//! Open items, grouped by what is wrong with them.

use std::cmp::Reverse;
use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selection::Selection;
use super::{Cursor, Filter};
use crate::item::Position;
use crate::ledger::{BatchNumber, Cause, Status};
use crate::route::Route;
use crate::route::masked;
use crate::store::StoreError;

const BATCHES_MAX: usize = 20_000;
const ITEMS_MAX: u64 = 2_000_000;
const GROUPS_COUNTED_MAX: usize = 10_000;
const GROUPS_MAX: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReasonGroup {
    pub status: Status,
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    pub items: u64,
    /// The batch and position of its oldest item.
    pub batch: BatchNumber,
    pub position: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reasons {
    /// The 100 largest, largest first.
    pub groups: Vec<ReasonGroup>,
    /// Items in the other groups.
    pub other_items: u64,
    /// False if only the oldest 20,000 batches, or 2 million items, were counted.
    pub complete: bool,
}

pub async fn reasons(route: &Route, filter: &Filter) -> Result<Reasons, StoreError> {
    let mut selection = Selection::new(route, filter, Cursor::default()).await?;
    let mut counts = HashMap::<_, (u64, Cursor)>::new();
    let mut batches = 0;
    let mut open = 0;
    while batches < BATCHES_MAX
        && open < ITEMS_MAX
        && let Some(page) = selection.next().await?
    {
        batches += page.len();
        for (loaded, positions) in page {
            let item_at = |at: &Position| &loaded.batch.items()[*at as usize];
            for run in positions.chunk_by(|one, next| item_at(one) == item_at(next)) {
                let position = run[0];
                let item = item_at(&position);
                if !item.is_open() {
                    continue;
                }
                open += run.len() as u64;
                let state = (item.status(), item.cause(), item.shared_reason());
                if counts.len() < GROUPS_COUNTED_MAX || counts.contains_key(&state) {
                    let oldest = Cursor { batch: loaded.number, position };
                    counts.entry(state).or_insert((0, oldest)).0 += run.len() as u64;
                }
            }
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|(_, (items, oldest))| (Reverse(*items), *oldest));
    counts.truncate(GROUPS_MAX);
    let mut groups = Vec::new();
    for ((status, cause, reason), (items, Cursor { batch, position })) in counts {
        let reason = masked::masked_reason(route, batch, reason.as_deref()).await?;
        groups.push(ReasonGroup { status, cause, reason, items, batch, position });
    }
    Ok(Reasons {
        other_items: open - groups.iter().map(|group| group.items).sum::<u64>(),
        complete: (batches < BATCHES_MAX && open < ITEMS_MAX) || selection.next().await?.is_none(),
        groups,
    })
}
