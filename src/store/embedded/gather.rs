//! Hands writes to the writer's thread in groups.

use std::sync::{Arc, Weak, mpsc};

use parking_lot::Mutex;

use crate::store::grouping::let_grow;

pub struct Gather<T> {
    group: Mutex<Vec<T>>,
    /// None once closed.
    groups: Mutex<Option<mpsc::Sender<Vec<T>>>>,
}

impl<T: Send + 'static> Gather<T> {
    pub fn new(groups: mpsc::Sender<Vec<T>>) -> Arc<Self> {
        Arc::new(Self { group: Mutex::default(), groups: Mutex::new(Some(groups)) })
    }

    /// Ends the writer's queue. Writes that have not been handed over are dropped, now and later.
    pub fn close(&self) {
        self.groups.lock().take();
    }

    pub fn add(self: &Arc<Self>, write: T) {
        let mut group = self.group.lock();
        group.push(write);
        // The handover is a task of its own, so that no group depends on its first caller being
        // polled again.
        if group.len() == 1 {
            tokio::spawn(Self::hand_over(Arc::downgrade(self)));
        }
    }

    async fn hand_over(gather: Weak<Self>) -> Option<()> {
        let_grow(|| gather.upgrade().map_or(0, |gather| gather.group.lock().len())).await;
        let gather = gather.upgrade()?;
        // Sent under the lock, so that the next group cannot pass this one.
        let mut group = gather.group.lock();
        let writes = std::mem::take(&mut *group);
        gather.groups.lock().as_ref()?.send(writes).ok()
    }
}
