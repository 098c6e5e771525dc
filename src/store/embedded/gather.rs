//! Lets the writes of all tasks that are ready to run join one group, with no timer.
//!
//! A commit has a large fixed cost. Handed over one by one, writes would make as many small groups
//! as the disk can take, and spend the CPU on those.

use parking_lot::Mutex;

/// How often the first write of a group steps back while others keep joining.
const TURNS_MAX: usize = 4;

pub struct Gather<T>(Mutex<Vec<T>>);

impl<T> Default for Gather<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// Hands the group over even if the task that began it is cancelled.
struct Group<'a, T, F: Fn(Vec<T>)>(&'a Gather<T>, F);

impl<T, F: Fn(Vec<T>)> Drop for Group<'_, T, F> {
    fn drop(&mut self) {
        let group = std::mem::take(&mut *self.0.0.lock());
        self.1(group);
    }
}

impl<T> Gather<T> {
    /// The caller that begins a group calls `hand_over` with it.
    pub async fn add(&self, write: T, hand_over: impl Fn(Vec<T>)) {
        let mut len = {
            let mut group = self.0.lock();
            group.push(write);
            group.len()
        };
        if len > 1 {
            return;
        }
        let _group = Group(self, hand_over);
        for _ in 0..TURNS_MAX {
            tokio::task::yield_now().await;
            if std::mem::replace(&mut len, self.0.lock().len()) == len {
                break;
            }
        }
    }
}
