//! The switch that stops a route's resends. It is a note, so it survives a restart.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;

use crate::delivery::Route;
use crate::store::{NoteChange, StoreError};

const PAUSED: &str = "paused";

impl Route {
    pub(in crate::delivery) async fn read_paused(&self) -> Result<bool, StoreError> {
        let paused = self.book.storage.note(self.name(), PAUSED).await?.is_some();
        self.paused.store(paused, Relaxed);
        Ok(paused)
    }

    /// For a route whose intake obeys the pause: every replica must know, not only the leader.
    pub(in crate::delivery) async fn follow_pause(self: Arc<Self>, interval: Duration) {
        loop {
            _ = self.read_paused().await;
            tokio::time::sleep(interval).await;
        }
    }

    pub(super) async fn set_paused(&self, paused: bool) -> Result<(), StoreError> {
        let note = NoteChange::set(PAUSED, paused.then(Bytes::new));
        self.book.storage.commit(self.name(), note.into()).await?;
        self.paused.store(paused, Relaxed);
        self.book.due.notify_one();
        Ok(())
    }
}
