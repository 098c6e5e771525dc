//! A tracked route: its settings, its ledger and its upstream. Each feature borrows it, and keeps its
//! own state.

pub mod boxed_fields;
pub mod changes;
pub mod contents;
pub mod judging;
mod kept_message;
pub mod masked;
mod message_call;
mod pause;
mod recipient;
pub mod salvage;
pub mod search_texts;
mod settings;
mod source;
mod tracked;

pub use self::kept_message::KeptMessage;
pub use self::masked::{Content, MaskedBatch};
pub use self::message_call::{Callee, MessageCall};
pub use self::pause::PAUSED;
pub use self::recipient::{CallbackSettings, Recipient};
pub use self::settings::{Answering, Hold, RouteSettings};
pub use self::source::{QueueState, QueueStatus, Source};
pub use self::tracked::{Route, RoutePermit};
