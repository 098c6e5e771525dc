//! A stored call as people may see it. All of it that leaves for an API or an alert passes here.

use backorder_codec::Request;
use serde_json::Value;

use super::Route;
use super::book::Loaded;
use crate::item::{Patch, Position};
use crate::ledger::BatchNumber;
use crate::mapping::Items;
use crate::store::StoreError;

pub struct Shown<'a> {
    route: &'a Route,
    call: Option<Request>,
    /// None if today's settings do not find the items that were recorded.
    items: Option<Items<'a>>,
}

impl Route {
    pub(super) async fn shown(&self, loaded: &Loaded) -> Result<Shown<'_>, StoreError> {
        let call = self.book.call(loaded.number).await?;
        let items = call.as_ref().and_then(|call| self.items_of(&loaded.batch, call).ok());
        Ok(Shown { route: self, call, items })
    }

    /// As [`Shown::reason`], for when nothing else of the batch is wanted.
    pub(super) async fn shown_reason(
        &self,
        _batch: BatchNumber,
        reason: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        Ok(reason.map(str::to_owned))
    }
}

impl Shown<'_> {
    pub fn key(&self, position: Position) -> Option<String> {
        self.items.as_ref()?.key(position)
    }

    pub fn reason(&self, reason: Option<&str>) -> Option<String> {
        reason.map(str::to_owned)
    }

    pub fn patch_value(&self, patch: &Patch) -> String {
        patch.value.clone()
    }

    pub fn call(&self) -> Option<Value> {
        self.route.settings.mapping.call_json(self.call.as_ref()?, &[]).ok()
    }

    pub fn into_items(self, positions: &[Position]) -> Vec<Option<Value>> {
        let masked = self.items.and_then(|items| items.masked(&[]).ok());
        positions.iter().map(|position| masked.as_ref()?.item_json(*position)).collect()
    }
}
