//! A batch's item hashes, packed as they are stored.

use bytes::{BufMut, Bytes};

use crate::item::{ItemHash, Position};

const HASH_LEN: usize = 16;
const FROM_A: u8 = 0;
const REPLAY: u8 = 1;
const LOST: u8 = 2;
const NO_CONTENTS: u8 = 4;

/// One byte of flags, then each item's identity and, unless the flags say otherwise, its content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ItemHashes(pub Bytes);

impl ItemHashes {
    pub fn pack(hashes: &[ItemHash], replay: bool) -> Self {
        let has_contents = hashes.is_empty() || hashes.iter().any(ItemHash::has_content);
        let (flag, width) = if has_contents { (0, 2) } else { (NO_CONTENTS, 1) };
        let mut packed = Vec::with_capacity(1 + hashes.len() * width * HASH_LEN);
        packed.push(flag | if replay { REPLAY } else { FROM_A });
        for hash in hashes {
            packed.put_u128(hash.identity);
            if has_contents {
                packed.put_u128(hash.content);
            }
        }
        Self(packed.into())
    }

    /// In place of damaged hashes that cannot be made again. A replay's are newer than nothing.
    pub fn lost(replay: bool) -> Self {
        Self(Bytes::from_static(if replay { &[REPLAY] } else { &[LOST] }))
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.0.first().is_some_and(|flags| flags & flag != 0)
    }

    pub fn is_lost(&self) -> bool {
        self.has_flag(LOST)
    }

    pub fn is_replay(&self) -> bool {
        self.has_flag(REPLAY)
    }

    /// Whether the contents are still to be worked out from the stored call.
    pub fn lacks_contents(&self) -> bool {
        self.has_flag(NO_CONTENTS)
    }

    /// The same items, with the contents that the present settings give them.
    pub fn with_contents(&self, fresh: &[ItemHash]) -> Self {
        let renew = |(old, new): (ItemHash, &ItemHash)| ItemHash { content: new.content, ..old };
        let hashes: Vec<_> = self.iter().zip(fresh).map(renew).collect();
        Self::pack(&hashes, self.is_replay())
    }

    /// Whether `found` has the same keys, in the same order.
    pub fn are_of(&self, found: &[ItemHash]) -> bool {
        found.iter().map(|hash| hash.identity).eq(self.iter().map(|hash| hash.identity))
    }

    pub fn iter(&self) -> impl Iterator<Item = ItemHash> + '_ {
        self.items().map(unpack)
    }

    pub fn get(&self, position: Position) -> Option<ItemHash> {
        self.items().nth(position as usize).map(unpack)
    }

    fn items(&self) -> std::slice::ChunksExact<'_, [u8; HASH_LEN]> {
        let width = if self.lacks_contents() { 1 } else { 2 };
        self.0.get(1..).unwrap_or_default().as_chunks().0.chunks_exact(width)
    }
}

#[inline]
fn unpack(item: &[[u8; HASH_LEN]]) -> ItemHash {
    let hash = |nth: usize| item.get(nth).copied().map_or(0, u128::from_be_bytes);
    ItemHash { identity: hash(0), content: hash(1) }
}
