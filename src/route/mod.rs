//! A tracked route: its settings, its ledger and its upstream. Each feature borrows it, and keeps its
//! own state.

pub mod boxed_fields;
pub mod changes;
pub mod contents;
pub mod judging;
pub mod masked;
mod pause;
mod recipient;
pub mod salvage;
pub mod search_texts;
mod settings;
mod tracked;

pub use self::masked::{Content, MaskedBatch};
pub use self::pause::PAUSED;
pub use self::recipient::{CallbackSettings, Recipient};
pub use self::settings::{Answering, Hold, RouteSettings};
pub use self::tracked::{Route, RoutePermit};
