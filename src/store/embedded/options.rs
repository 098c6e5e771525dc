//! The sizes at which the store does its work. Tests make them small, so that all of it happens often.

use std::sync::Arc;

#[derive(Clone)]
pub struct Options {
    pub segment_bytes: u32,
    /// The index takes in the recent writes once they hold this much memory.
    pub delta_bytes: usize,
    /// The index is synced after this much log, which is what a start after a crash must read.
    pub checkpoint_bytes: usize,
    /// The files may be this much larger than the ledger's totals say before values are moved.
    pub slack_bytes: u64,
    pub observer: Option<Observer>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            segment_bytes: 32 << 20,
            delta_bytes: 2 << 20,
            checkpoint_bytes: 128 << 20,
            slack_bytes: 96 << 20,
            observer: None,
        }
    }
}

/// Hears of each change to a file, by its name, once it has been made.
pub type Observer = Arc<dyn Fn(&str, FileChange) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum FileChange<'a> {
    /// Made, unless it was there.
    Opened,
    Written {
        offset: u64,
        bytes: &'a [u8],
    },
    Resized(u64),
    Synced,
    Renamed {
        to: &'a str,
    },
    Removed,
    /// The folder itself, which has no name.
    FolderSynced,
}
