//! What stays of closed items when their calls leave the history, kept in the route's notes.
//!
//! Receipts are written in [chunks](chunk). A [volume] lists about 130,000 of them, and gets an
//! [index] of their keys when it is full. Nothing is ever changed but a volume's list, and each
//! commit names the list that it expects. A chunk that cannot be read costs only its own receipts,
//! and a list is [made anew](relisting).

mod chunk;
mod index;
mod reach;
mod reads;
mod relisting;
#[cfg(test)]
mod tests;
mod volume;
mod writes;

pub use self::chunk::{BatchReceipts, Chunk, ChunkWriter, Closing, Extent, Summary};
pub use self::reach::Reach;
pub use self::reads::{Catalog, ChunkReader};
pub use self::volume::{ChunkEntry, PREFIX, chunk_name, chunks_listed_in};
use super::RouteLedger;

#[derive(Clone, Copy)]
pub struct Receipts<'a>(&'a RouteLedger);

impl RouteLedger {
    pub fn receipts(&self) -> Receipts<'_> {
        Receipts(self)
    }
}
