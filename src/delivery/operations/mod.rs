//! What an operator can see and do. Each is written once here, for the API, the CLI and the console.

mod acting;
mod actions;
mod audit;
mod filter;
mod listing;
mod pause;
mod rejudge;
mod replay;
mod selection;
mod status;

pub use actions::{Action, ActionReport, ActionRequest, Difference};
pub use audit::AuditRecord;
pub(super) use audit::expire_audit;
pub use filter::{Cursor, Filter};
pub use listing::{ItemPage, ItemView};
pub use status::{RouteStatus, Totals};

use crate::store::StoreError;
use crate::units::Millis;

#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    /// The operator's fault. The text has the remedy.
    #[error("{0}")]
    Invalid(String),
    /// Worth trying again: every operation is safe to repeat.
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn timestamp(at: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(at as i64).unwrap_or_default()
}
