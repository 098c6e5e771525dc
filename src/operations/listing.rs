//! The ledger, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::check_limit;
use super::item_view::view;
use super::walk::{Found, Walk};
use super::{Cursor, Filter, ItemView, OperationError};
use crate::route::Route;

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
    let mut walk = Walk::new(route, filter, from, limit + 1).await?;
    let mut items = Vec::new();
    while items.len() <= limit
        && let Some(found) = walk.next().await?
    {
        match found {
            Found::Receipts(receipts) => items.extend(receipts),
            Found::Batch(batch) => {
                let positions = batch.positions.iter().take(limit + 1 - items.len());
                items.extend(
                    positions.filter_map(|at| view(route, &batch.loaded, *at, &batch.masked)),
                );
            }
        }
    }
    let next = items.get(limit).map(|over| Cursor { batch: over.batch, position: over.position });
    items.truncate(limit);
    Ok(ItemPage { items, next })
}
