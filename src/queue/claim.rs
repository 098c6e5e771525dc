//! The right to consume a route's queue, which one replica has at a time. With two consumers, the
//! ledger would not have a key's messages in the order of the queue.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use crate::route::Route;
use crate::store::{NoteChange, StoreError};
use crate::units::Millis;

/// Who consumes, and until when. It is removed once that consumer's messages are all settled.
const NOTE: &str = "queue/consumer";
const TERM: Millis = 4000;
/// No record begins so close to the end of the term.
const MARGIN: Millis = 1000;
const RENEW_INTERVAL: Millis = 750;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Nobody,
    /// A consumer that crashed or lost its connection. The broker may not have noticed yet.
    Gone,
    Another,
}

pub struct Claim<'a> {
    route: &'a Route,
    id: u64,
    until: AtomicU64,
}

impl<'a> Claim<'a> {
    pub fn new(route: &'a Route) -> Self {
        Self { route, id: fastrand::u64(..), until: AtomicU64::new(0) }
    }

    pub async fn holder(&self) -> Result<Holder, StoreError> {
        Ok(self.holder_in(self.read().await?.as_deref()))
    }

    /// False if another replica has it. Being a write, it also proves that the store works.
    pub async fn take(&self) -> Result<bool, StoreError> {
        let note = self.read().await?;
        if self.holder_in(note.as_deref()) == Holder::Another {
            return Ok(false);
        }
        match self.write(note, Some(self.route.now() + TERM)).await {
            Err(StoreError::Conflict) => Ok(false),
            written => written.map(|()| true),
        }
    }

    /// Renews the claim when that is due. False if another replica has had it meanwhile.
    pub async fn keep(&self) -> Result<bool, StoreError> {
        let now = self.route.now();
        let renewed_at = self.until.load(Relaxed).saturating_sub(TERM);
        if !self.is_shared() || now.abs_diff(renewed_at) < RENEW_INTERVAL {
            return Ok(true);
        }
        let note = self.read().await?;
        if !self.is_own(note.as_deref()) {
            return Ok(false);
        }
        self.write(note, Some(now + TERM)).await.map(|()| true)
    }

    pub fn is_in_force(&self) -> bool {
        !self.is_shared() || self.route.now() + MARGIN < self.until.load(Relaxed)
    }

    /// `is_settled`: the broker knows that this consumer has gone. After an error the claim runs out.
    pub async fn give_up(&self, is_settled: bool) -> Result<(), StoreError> {
        let note = self.read().await?;
        if !self.is_own(note.as_deref()) {
            return Ok(());
        }
        self.write(note, (!is_settled).then_some(0)).await
    }

    fn is_shared(&self) -> bool {
        self.route.ledger.storage.is_shared()
    }

    fn is_own(&self, note: Option<&[u8]>) -> bool {
        note.and_then(decode).is_some_and(|(id, _)| id == self.id)
    }

    fn holder_in(&self, note: Option<&[u8]>) -> Holder {
        let Some((id, until)) = note.and_then(decode) else { return Holder::Nobody };
        let now = self.route.now();
        // A claim for far longer than a term was made before the clock was set back.
        let stands = now < until && until <= now + 2 * TERM;
        if self.is_shared() && id != self.id && stands { Holder::Another } else { Holder::Gone }
    }

    async fn read(&self) -> Result<Option<Bytes>, StoreError> {
        self.route.ledger.storage.note(self.route.name(), NOTE).await
    }

    async fn write(&self, was: Option<Bytes>, until: Option<Millis>) -> Result<(), StoreError> {
        let note = until.map(|until| [self.id, until].map(u64::to_be_bytes).concat().into());
        let change = NoteChange::swap(NOTE, was, note);
        self.route.ledger.storage.commit(self.route.name(), change.into()).await?;
        self.until.store(until.unwrap_or(0), Relaxed);
        Ok(())
    }
}

fn decode(note: &[u8]) -> Option<(u64, Millis)> {
    let [id, until] = note.as_chunks().0 else { return None };
    Some((u64::from_be_bytes(*id), u64::from_be_bytes(*until)))
}
