//! The switch that stops a route's resends. It is a note, so it survives a restart.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::store::{NoteChange, RouteLedger, StoreError};

pub const PAUSED: &str = "paused";

/// This replica's copy of the note.
#[derive(Default)]
struct PauseFlag {
    paused: AtomicBool,
    /// Held while `paused` is written. A read of the note is stale if this rose meanwhile.
    version: Mutex<u64>,
}

impl PauseFlag {
    fn is_set(&self) -> bool {
        self.paused.load(Relaxed)
    }

    /// For a change that this replica has just written to the store.
    fn set(&self, paused: bool) {
        let mut version = self.version.lock();
        *version += 1;
        self.paused.store(paused, Relaxed);
    }

    /// Takes what `read` finds unless that is stale, and returns whether the route is paused.
    async fn refresh(
        &self,
        read: impl Future<Output = Result<bool, StoreError>>,
    ) -> Result<bool, StoreError> {
        let version_before = *self.version.lock();
        let paused = read.await?;
        let mut version = self.version.lock();
        if *version == version_before {
            self.paused.store(paused, Relaxed);
            // Reads that overlap may reach the store in any order, so the one that saw a pause wins.
            if paused {
                *version += 1;
            }
        }
        Ok(self.is_set())
    }
}

pub struct Pause {
    ledger: Arc<RouteLedger>,
    flag: PauseFlag,
}

impl Pause {
    pub(super) fn new(ledger: Arc<RouteLedger>) -> Self {
        Self { ledger, flag: PauseFlag::default() }
    }

    /// Whether the route is paused, as this replica last knew.
    pub fn is_set(&self) -> bool {
        self.flag.is_set()
    }

    pub async fn read(&self) -> Result<bool, StoreError> {
        let RouteLedger { name, storage, .. } = &*self.ledger;
        self.flag.refresh(async { Ok(storage.note(name, PAUSED).await?.is_some()) }).await
    }

    pub async fn set(&self, paused: bool) -> Result<(), StoreError> {
        let note = NoteChange::set(PAUSED, paused.then(Bytes::new));
        self.ledger.storage.commit(&self.ledger.name, note.into()).await?;
        self.flag.set(paused);
        self.ledger.wakeups.wake_queues();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_at_once(flag: &PauseFlag, found: bool) -> bool {
        flag.refresh(async { Ok(found) }).await.unwrap()
    }

    #[tokio::test]
    async fn a_read_that_began_before_a_pause_or_a_resume_does_not_undo_it() {
        let flag = PauseFlag::default();
        for paused in [true, false] {
            let slow_read = async {
                flag.set(paused);
                Ok(!paused)
            };
            assert_eq!(flag.refresh(slow_read).await, Ok(paused));
            assert_eq!(flag.is_set(), paused);
        }
    }

    #[tokio::test]
    async fn of_two_reads_that_overlap_the_one_that_saw_a_pause_wins() {
        for slow_read_finds in [false, true] {
            let flag = PauseFlag::default();
            let slow_read = async {
                read_at_once(&flag, !slow_read_finds).await;
                Ok(slow_read_finds)
            };
            assert_eq!(flag.refresh(slow_read).await, Ok(true));
            assert!(!read_at_once(&flag, false).await, "a later read sees the resume");
        }
    }
}
