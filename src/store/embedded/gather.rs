//! Lets the writes of all tasks that are ready to run join one group, with no timer.
//!
//! A commit has a large fixed cost. Handed over one by one, writes would make as many small groups
//! as the disk can take, and spend the CPU on those.

use std::sync::{Arc, Weak, mpsc};

use parking_lot::Mutex;

/// How often a group steps back while writes keep joining it.
const TURNS_MAX: usize = 4;

pub struct Gather<T> {
    group: Mutex<Vec<T>>,
    groups: mpsc::Sender<Vec<T>>,
}

impl<T: Send + 'static> Gather<T> {
    pub fn new(groups: mpsc::Sender<Vec<T>>) -> Arc<Self> {
        Arc::new(Self { group: Mutex::default(), groups })
    }

    pub fn add(self: &Arc<Self>, write: T) {
        let mut group = self.group.lock();
        group.push(write);
        // A task of its own, so that no group depends on its first caller being polled again.
        if group.len() == 1 {
            tokio::spawn(Self::hand_over(Arc::downgrade(self)));
        }
    }

    async fn hand_over(gather: Weak<Self>) -> Option<()> {
        let mut len = 1;
        for _ in 0..TURNS_MAX {
            tokio::task::yield_now().await;
            if std::mem::replace(&mut len, gather.upgrade()?.group.lock().len()) == len {
                break;
            }
        }
        let gather = gather.upgrade()?;
        let group = std::mem::take(&mut *gather.group.lock());
        gather.groups.send(group).ok()
    }
}
