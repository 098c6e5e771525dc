//! The rows of `rows.yaml`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::load::{Expect, Shape};
use crate::payload::Format;
use crate::payload::keys::ITEMS_MAX;
use crate::provider::Script;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    pub measure: Measure,
    #[serde(default)]
    pub format: Format,
    #[serde(default = "hundred")]
    pub items: usize,
    #[serde(default)]
    pub load: Shape,
    /// The ratio is to the best of these.
    #[serde(default)]
    pub beside: Vec<Peer>,
    /// The share of items that the provider does not mention at first sight.
    #[serde(default)]
    pub blocked_percent: u32,
    /// Merged over `route.yaml`.
    #[serde(default)]
    pub route: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    pub expect: Expect,
}

fn hundred() -> usize {
    100
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Relay,
    Tracked,
    RedisCpu,
    RedisRoundTrips,
    Operator,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    Haproxy,
    Nginx,
    /// Backorder on the same row and protocol, but with Hessian2.
    Hessian2,
}

impl Row {
    pub fn is_tracked(&self) -> bool {
        self.measure != Measure::Relay
    }

    pub fn script(&self) -> Script {
        let Self { format, items, blocked_percent, .. } = *self;
        Script { format, items, blocked_percent, failed_percent: 0 }
    }
}

pub fn read(file: &Path) -> Result<Vec<Row>> {
    let context = || format!("cannot read {}", file.display());
    let text = std::fs::read_to_string(file).with_context(context)?;
    let rows: Vec<Row> = serde_saphyr::from_str(&text).with_context(context)?;
    for Row { name, items, blocked_percent, .. } in &rows {
        ensure!((1..=ITEMS_MAX).contains(items), "{name}: `items` must be from 1 to {ITEMS_MAX}");
        // The provider knows a resend by its being shorter than the call.
        let some_succeed = *blocked_percent == 0 || (*blocked_percent as usize) < *items.min(&100);
        ensure!(some_succeed, "{name}: `blocked_percent` must be under both `items` and 100");
    }
    Ok(rows)
}
