//! What the mapping tells the ledger about one item.

mod hex_tail;
mod search_texts;
pub mod varint;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use self::search_texts::{
    BatchTexts, FIND_BY_PATHS_MAX, PathTag, SEARCH_TEXT_LEN_MAX, SearchText, SearchTextsWriter,
    TextTable, cut_search_text, path_tag,
};

/// An item's place in the call that A sent, from 0.
pub type Position = u32;

/// The most items that one call may hold.
pub const ITEMS_MAX: usize = 1_000_000;

/// The most bytes that are kept of a text from B.
pub const REASON_LEN_MAX: usize = 500;

/// What B's reply means for one item, from the least final to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    ResendNow,
    Blocked,
    /// The reply says nothing that can be trusted of this one item. No rule gives it.
    Unreadable,
    Error,
    Rejected,
    Success,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// B's own words, where the mapping names them.
    pub reason: Option<Arc<str>>,
}

/// An operator's mend of one field, applied to each resend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub position: Position,
    /// Starts at `item` or `args`.
    pub path: String,
    pub value: String,
}

/// The two hashes by which items of different calls are compared. The store keeps them, so they
/// must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ItemHash {
    /// Equal for items with the same key and scope. See [`ItemHash::identity_of`].
    pub identity: u128,
    /// Equal only when the identity, the item, the other arguments and the attachments all are.
    /// 0 until it has been worked out, which most items never need.
    pub content: u128,
}

impl ItemHash {
    /// The high half depends on the key alone, so that a search by key needs no scope.
    pub fn identity_of(key: &str, scope_hash: u64) -> u128 {
        let scoped = xxh3_64_with_seed(key.as_bytes(), scope_hash ^ 0x9e37_79b9_7f4a_7c15);
        u128::from(Self::key_hash_of(key)) << 64 | u128::from(scoped)
    }

    pub fn key_hash_of(key: &str) -> u64 {
        xxh3_64(key.as_bytes())
    }

    /// Whether the item's key was null, blank or not to be found. Its content then stands for it.
    pub fn is_keyless(&self) -> bool {
        self.key_hash() == Self::key_hash_of("")
    }

    pub fn has_content(&self) -> bool {
        self.content != 0
    }

    /// Content that has not been worked out equals no other.
    pub fn has_same_content(&self, content: u128) -> bool {
        self.has_content() && self.content == content
    }

    pub fn key_hash(&self) -> u64 {
        (self.identity >> 64) as u64
    }
}
