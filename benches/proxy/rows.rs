//! The rows of `rows.yaml`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use backorder::units::Size;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::figure::Line;
use crate::load::{Expect, Shape};
use crate::payload::keys::ITEMS_MAX;
use crate::payload::{Calls, Format, Item};
use crate::provider::Script;
use crate::target::{Standing, Target};

/// One table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    pub title: String,
    pub rows: Vec<Row>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    #[serde(default)]
    pub measure: Measure,
    /// No route tracks the calls.
    #[serde(default)]
    pub relayed: bool,
    #[serde(default)]
    pub format: Format,
    #[serde(default)]
    pub item: Item,
    /// In one call.
    #[serde(default = "number::<100>")]
    pub items: usize,
    /// The call is its one item, and the route judges it by a `verdict`.
    #[serde(default)]
    pub single: bool,
    /// Each for a service of its own. The calls go to them in turn.
    #[serde(default = "number::<1>")]
    pub routes: usize,
    #[serde(default)]
    pub load: Shape,
    /// The ratio is to the best of these.
    #[serde(default)]
    pub beside: Vec<Peer>,
    /// The share of items that the provider does not mention at first sight.
    #[serde(default)]
    pub blocked_percent: u32,
    /// The backlog of `ledger` and `drain`, the receipts of `receipts`, or the messages in a run of `queue`.
    #[serde(default)]
    pub open_items: u64,
    /// For `queue`: each order's note grows until its message is about so large.
    #[serde(default)]
    pub message_bytes: usize,
    /// In place of the default size.
    pub history: Option<Size>,
    /// Merged over `route.yaml`.
    #[serde(default)]
    pub route: Map<String, Value>,
    /// Merged over the whole of the settings.
    #[serde(default)]
    pub settings: Map<String, Value>,
    #[serde(default)]
    pub expect: Expect,
    #[serde(default)]
    pub targets: Vec<Target>,
}

fn number<const N: usize>() -> usize {
    N
}

/// Each has a module in `measure`, which says what it is.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    #[default]
    ProxyCpu,
    RedisCpu,
    RoundTrips,
    Reading,
    Latency,
    Ledger,
    Receipts,
    Idle,
    Drain,
    Queue,
    HotKey,
    SlowProvider,
    FarRedis,
    Cores,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    Haproxy,
    Nginx,
    /// Backorder on the same row and protocol, but with Hessian2.
    Hessian2,
    /// Backorder on the same item, in a batch of one.
    Batch,
    /// Backorder with only the first of the routes.
    OneRoute,
    /// Backorder on the same JSON, for a provider that speaks Triple.
    TripleJson,
}

impl Row {
    pub fn script(&self) -> Script {
        let Self { format, item, items, single, routes: services, blocked_percent, .. } = *self;
        Script {
            calls: Calls { format, item, items, single, services },
            blocked_percent,
            ..Script::default()
        }
    }

    pub fn name_of(&self, line: &Line) -> String {
        if line.part.is_empty() {
            self.name.clone()
        } else {
            format!("{}: {}", self.name, line.part)
        }
    }

    /// None if the line has no target.
    pub fn standing(&self, line: &Line) -> Option<Standing> {
        self.targets.iter().find(|target| target.part == line.part)?.standing(line)
    }

    fn check(&self) -> Result<()> {
        let Self { items, blocked_percent, .. } = *self;
        ensure!((1..=ITEMS_MAX).contains(&items), "`items` must be from 1 to {ITEMS_MAX}");
        // The provider knows a resend by its being shorter than the call.
        let some_succeed = blocked_percent == 0 || (blocked_percent as usize) < items.min(100);
        ensure!(some_succeed, "`blocked_percent` must be under both `items` and 100");
        ensure!(self.routes > 0, "`routes` must be 1 or more");
        let is_plain = self.item == Item::Order && self.routes == 1 && !self.single;
        ensure!(!self.single || items == 1, "a single call has one item");
        let needs_default = !is_plain || matches!(self.measure, Measure::Reading | Measure::Drain);
        ensure!(!needs_default || self.format == Format::default(), "it needs dubbo_hessian2");
        Ok(())
    }
}

pub fn read(file: &Path) -> Result<Vec<Section>> {
    let context = || format!("cannot read {}", file.display());
    let text = std::fs::read_to_string(file).with_context(context)?;
    let sections: Vec<Section> = serde_saphyr::from_str(&text).with_context(context)?;
    for row in sections.iter().flat_map(|section| &section.rows) {
        row.check().with_context(|| row.name.clone())?;
    }
    Ok(sections)
}
