//! The ledger's rules. Pure: events and `now` go in, a changed [`Batch`] comes out.
//!
//! A batch is a state machine. [`Phase`] has the diagram, and [`Batch::handle`] takes each [`Event`].
//! What a batch puts in the store's indexes and totals follows from it alone, as its [`Footprint`].

mod alerts;
mod batch;
mod charge;
mod clearing;
mod comparison;
mod damage;
mod encoding;
mod event;
mod footprint;
mod format1;
mod item;
mod item_hashes;
mod journal;
mod key_search;
mod later;
mod operator;
mod ordering;
mod outcomes;
mod phase;
mod poison;
mod rules;
mod same_key;
mod send;
#[cfg(test)]
mod tests;

pub use batch::{Batch, Origin};
pub use charge::Charge;
pub use comparison::{Difference, Differences, Findings, NewerVersion};
pub use damage::{HashesCondition, Rebuilt, Recollection, UNKNOWN_SETTINGS};
pub use encoding::{Damaged, Outline};
pub use event::Event;
pub use footprint::{Counter, Counters, Footprint, Index, Watch};
pub use item::{Cause, Item, Status};
pub use item_hashes::ItemHashes;
pub use journal::{JournalEntry, JournalEvent, Touched, last_reply_at};
pub use key_search::KeySearch;
pub use later::{ItemId, LaterItems};
pub use operator::Act;
pub use ordering::{Lane, NO_LANE, Turn};
pub use phase::{Lease, Phase};
pub use rules::{Backoff, Clear, Mode, OnNewer, Rules};
pub use send::SendResult;

/// A batch's place in its route's ledger, from 1.
pub type BatchNumber = u64;
