//! From when on the history lacks nothing.
//!
//! Its oldest item does not tell, since an old batch can close after later ones have gone. So each
//! removal notes when the latest item that it takes was received, and so does damage.

use bytes::Bytes;

use super::Receipts;
use super::volume::{verified, with_checksum};
use crate::store::{Commit, NoteChange, StoreError};
use crate::units::Millis;

const NOTE: &str = "history-whole-since";

/// The closed items that were received since then have their calls, or at least their receipts.
/// None where the history has no such item at all.
#[derive(Debug, PartialEq, Eq)]
pub struct Reach {
    pub calls: Option<Millis>,
    pub receipts: Option<Millis>,
}

/// Just after the latest item that has lost its call, and the latest that is gone altogether.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct WholeSince {
    calls: Millis,
    receipts: Millis,
}

impl WholeSince {
    fn decode(stored: Option<&Bytes>) -> Self {
        stored.and_then(|it| postcard::from_bytes(verified(it)?).ok()).unwrap_or_default()
    }

    /// The stored form of the later of the two, unless that is `self`.
    fn advanced(self, to: Self) -> Option<Bytes> {
        let new =
            Self { calls: self.calls.max(to.calls), receipts: self.receipts.max(to.receipts) };
        (new != self).then(|| with_checksum(postcard::to_stdvec(&new).unwrap_or_default()))
    }
}

impl Receipts<'_> {
    /// `oldest_call` is when the first closed batch that has its call was received.
    pub async fn reach(self, oldest_call: Option<Millis>) -> Result<Reach, StoreError> {
        let oldest = self.lists(1).await?.volumes;
        let chunks = oldest.iter().flat_map(|(volume, _)| &volume.chunks);
        let oldest = chunks.map(|chunk| chunk.summary.received.min).chain(oldest_call).min();
        let whole = WholeSince::decode(self.note(NOTE).await?.as_ref());
        Ok(Reach {
            calls: oldest_call.map(|oldest| oldest.max(whole.calls)),
            receipts: oldest.map(|oldest| oldest.max(whole.receipts)),
        })
    }

    /// The batches that `commit` removes leave no receipts.
    pub(super) async fn note_batches_gone(self, commit: &mut Commit) -> Result<(), StoreError> {
        let latest_first: Vec<_> = commit.changes.iter().rev().map(|it| it.batch).collect();
        for batch in latest_first {
            let found = self.0.outlines_some(&mut &[batch][..]).await?.pop();
            if let Some(latest) = found.filter(|it| it.outline.item_count() > 0) {
                return self.note_receipts_gone(commit, latest.outline.origin().received_at).await;
            }
        }
        Ok(())
    }

    pub(super) async fn note_calls_gone(
        self,
        commit: &mut Commit,
        received_at: Millis,
    ) -> Result<(), StoreError> {
        self.advance(commit, WholeSince { calls: received_at + 1, receipts: 0 }).await
    }

    pub(super) async fn note_receipts_gone(
        self,
        commit: &mut Commit,
        received_at: Millis,
    ) -> Result<(), StoreError> {
        self.advance(commit, WholeSince { calls: received_at + 1, receipts: received_at + 1 }).await
    }

    /// Some receipts are lost, of which none was received after `latest`, if that is known.
    pub(super) async fn note_damage(self, latest: Option<Millis>) -> Result<(), StoreError> {
        let advance = |stored: Option<&Bytes>| {
            let old = WholeSince::decode(stored);
            old.advanced(WholeSince { receipts: latest.map_or(old.calls, |it| it + 1), ..old })
        };
        self.0.storage.update_note(&self.0.name, NOTE, advance).await
    }

    async fn advance(self, commit: &mut Commit, to: WholeSince) -> Result<(), StoreError> {
        let stored = self.note(NOTE).await?;
        if let Some(new) = WholeSince::decode(stored.as_ref()).advanced(to) {
            commit.notes.push(NoteChange::replace(NOTE, stored, Some(new)));
        }
        Ok(())
    }
}
