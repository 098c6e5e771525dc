//! What the writer, the housekeeper and the readers share.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::RwLock;

use super::delta::Delta;
use super::index::Snapshot;
use super::view::View;
use crate::store::StoreError;

/// The layers, or why the store is closed. Only the writer changes it.
pub type Shared = Arc<RwLock<Result<Layers, StoreError>>>;

/// All that is durable.
pub struct Layers {
    /// The latest writes.
    pub active: Delta,
    /// The number of the last frame that `active` has.
    pub sequence: u64,
    pub older: Arc<ArcSwap<Older>>,
}

#[derive(Clone)]
pub struct Older {
    /// Deltas that wait for the housekeeper, oldest first.
    pub frozen: Vec<Arc<Delta>>,
    pub index: Arc<Snapshot>,
    /// The delta that the index took in last. Its copies of values spare most reads of the disk.
    pub absorbed: Arc<Delta>,
}

impl Layers {
    pub fn read<T>(&self, read: impl FnOnce(View) -> T) -> T {
        read(View { pending: None, active: &self.active, older: &self.older.load() })
    }
}
