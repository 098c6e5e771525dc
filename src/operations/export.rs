//! The selected items as a file, of any length.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::audit::{audit_record, write_audit};
use super::item_view::view;
use super::walk::{Found, FoundBatch, Walk};
use super::{Action, ActionRequest, Cursor, Filter, ItemView, OperationError};
use crate::route::{Content, Route};
use crate::store::StoreError;
use crate::units::word;

pub const CSV_COLUMNS: [&str; 18] = [
    "batch",
    "position",
    "key",
    "status",
    "cause",
    "reason",
    "count",
    "received_at",
    "item",
    "attempts",
    "closed_at",
    "caller",
    "provider",
    "receipt",
    "service",
    "method",
    "args",
    "find_by",
];
/// Goes before a cell that a spreadsheet would run, and before one that starts with it.
pub const CSV_TEXT_MARK: char = '\'';
const ITEMS_A_PIECE: usize = 1024;
const RECEIPTS_HELD_MAX: usize = 16_384;

type Pieces = Sender<Result<Vec<u8>, OperationError>>;

word! {
    pub enum Format {
        JsonLines = "jsonl",
        Csv = "csv",
    }
}

/// One line of an export.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExportedItem {
    #[serde(flatten)]
    pub view: ItemView,
    #[serde(flatten)]
    pub content: Content,
}

impl Format {
    fn head(self) -> Vec<u8> {
        match self {
            Self::JsonLines => Vec::new(),
            // Without the byte order mark, Excel does not read UTF-8.
            Self::Csv => format!("\u{feff}{}\r\n", CSV_COLUMNS.join(",")).into(),
        }
    }

    fn write(self, items: impl Iterator<Item = ExportedItem>) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self == Self::Csv {
            let mut csv =
                csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(&mut bytes);
            for item in items {
                csv.write_record(cells(item).iter().map(|cell| inert(cell).into_owned()))?;
            }
            csv.flush()?;
        } else {
            for item in items {
                serde_json::to_writer(&mut bytes, &item)?;
                bytes.push(b'\n');
            }
        }
        Ok(bytes)
    }
}

fn cells(ExportedItem { view, content }: ExportedItem) -> [String; CSV_COLUMNS.len()] {
    let json = |value: Option<Value>| value.map(|value| value.to_string()).unwrap_or_default();
    let find_by = Some(view.find_by).filter(|values| !values.is_empty()).map(Value::from_iter);
    [
        view.batch.to_string(),
        view.position.to_string(),
        view.key.unwrap_or_default(),
        view.status.to_string(),
        view.cause.map(|cause| cause.to_string()).unwrap_or_default(),
        view.reason.unwrap_or_default(),
        view.count.to_string(),
        view.received_at.to_string(),
        json(content.item),
        view.attempts.to_string(),
        view.closed_at.map(|at| at.to_string()).unwrap_or_default(),
        view.caller.unwrap_or_default(),
        view.provider.unwrap_or_default(),
        view.receipt.to_string(),
        view.service.unwrap_or_default(),
        view.method.unwrap_or_default(),
        json(content.args),
        json(find_by),
    ]
}

/// Spreadsheets skip leading blanks, and those of East Asia take full-width signs too.
fn inert(cell: &str) -> Cow<'_, str> {
    let runs = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || cell.starts_with(|first: char| first.is_control() || first == CSV_TEXT_MARK);
    if runs { format!("{CSV_TEXT_MARK}{cell}").into() } else { cell.into() }
}

/// Sends the file piece by piece, until it ends or nobody listens.
pub async fn export(
    route: &Route,
    filter: Filter,
    format: Format,
    who: &str,
    note: Option<String>,
    to: &Pieces,
) -> Result<(), OperationError> {
    let request = ActionRequest::new(Action::Export, filter);
    let request = ActionRequest { dry_run: true, note, ..request };
    request.check()?;
    let id = fastrand::u32(..);
    let mut record = audit_record(route, &request, who);
    tracing::info!(route = route.name(), who, "export");
    // An export is how items are rescued from a store that takes no more writes.
    let is_audited = write_audit(route, id, &record).await.is_ok();
    let items = send_items(route, &request.filter, format, to).await?;
    if is_audited && !to.is_closed() {
        record.changed = Some(items);
        _ = write_audit(route, id, &record).await;
    }
    Ok(())
}

async fn send_items(
    route: &Route,
    filter: &Filter,
    format: Format,
    to: &Pieces,
) -> Result<u64, StoreError> {
    let mut sent = 0;
    let mut walk = Walk::new(route, filter, Cursor::default(), RECEIPTS_HELD_MAX).await?;
    _ = to.send(Ok(format.head())).await;
    while !to.is_closed()
        && let Some(found) = walk.next().await?
    {
        let (views, contents) = match found {
            Found::Receipts(views) => (views, Vec::new()),
            Found::Batch(batch) => {
                let FoundBatch { loaded, positions, masked } = *batch;
                let views = positions.iter().filter_map(|at| view(route, &loaded, *at, &masked));
                (views.collect(), masked.into_contents(&positions))
            }
        };
        sent += views.len() as u64;
        let mut contents = contents.into_iter();
        let mut views = views.into_iter();
        while views.len() > 0 {
            let piece = views.by_ref().take(ITEMS_A_PIECE);
            let piece = piece
                .map(|view| ExportedItem { view, content: contents.next().unwrap_or_default() });
            let piece =
                format.write(piece).map_err(|error| StoreError::Unusable(error.to_string()))?;
            _ = to.send(Ok(piece)).await;
        }
    }
    Ok(sent)
}
