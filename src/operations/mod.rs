//! What an operator can see and do. Each is written once here, for the API, the CLI and the console.

mod acting;
mod actions;
mod audit;
mod batches;
mod change;
mod detail;
mod error;
mod export;
mod filter;
mod item_view;
mod listing;
mod reasons;
mod receipts;
mod rejudge;
mod replay;
mod running;
mod samples;
mod selection;
mod service;
mod status;
mod text_search;
mod time;
mod walk;

pub use actions::{Action, ActionReport, ActionRequest, Difference, Progress};
pub use audit::{AuditPage, AuditRecord, audit};
pub use batches::{BatchPage, batches};
pub use detail::{Happening, ItemDetail, Moment, detail};
pub use error::OperationError;
pub use export::{CSV_COLUMNS, CSV_TEXT_MARK, ExportedItem, Format, export};
pub use filter::{Cursor, Filter};
pub use item_view::ItemView;
pub use listing::{ItemPage, list};
pub use reasons::{Reasons, reasons};
pub use samples::{SampledSend, samples};
pub use service::Operations;
pub use status::{RouteStatus, Totals};
