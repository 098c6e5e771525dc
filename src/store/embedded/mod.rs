//! The store on the proxy's own disk: a log that makes writes durable, and an index in redb.
//!
//! Calls, hashes and replies are written once, to the log, and the index points to them. Copying
//! them into redb's pages would cost more than all the rest of a tracked call.

mod apply;
mod confirmed;
mod disk;
mod engine;
mod fault;
mod folder;
mod gather;
mod index;
mod keys;
mod log;
mod prices;
mod recent;
mod replay;
mod tail;
#[cfg(test)]
mod tests;
mod view;
mod watch_filter;
mod writer;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{Semaphore, oneshot};

use self::fault::Fault;
use self::folder::Folder;
use self::gather::Gather;
use self::keys::{Key, RouteKey};
use self::recent::{Value, ValueRef};
use self::view::View;
use self::writer::{Job, SharedIndex, Write, Writer};
use super::{Commit, Entry, Part, READ_BYTES_MAX, Record, Store, StoreError};
use crate::ledger::{BatchNumber, Counters, Index};
use crate::supervisor::supervise_thread;
use crate::units::Millis;

/// Each read takes a thread, and each thread its own memory. The chores of many routes come all at once.
const READERS_MAX: usize = 4;

pub struct Embedded {
    folder: Arc<Folder>,
    index: SharedIndex,
    readers: Semaphore,
    jobs: Arc<Gather<Job>>,
    // Declared after `jobs`, whose drop is what ends the thread.
    _writer: JoinOnDrop,
}

/// Waits until the files are closed, so that the folder can be opened again at once.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            _ = thread.join();
        }
    }
}

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}

impl Embedded {
    /// Whether a process has the store open. None if there is no store to be seen. It writes nothing.
    pub fn is_in_use(folder: &Path) -> Option<bool> {
        Folder::is_taken(folder)
    }

    /// Blocks. After a crash it reads again what was logged since the last checkpoint.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let folder = Arc::new(Folder::take(path)?);
        let writer = Writer::open(folder.clone())?;
        let index = writer.shared.clone();
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into());
        let body = move || supervise_thread("embedded store's writer", || writer.run(&queue));
        let thread = thread.spawn(body).map_err(unavailable)?;
        let readers = Semaphore::new(READERS_MAX);
        let jobs = Gather::new(jobs);
        Ok(Self { folder, index, readers, jobs, _writer: JoinOnDrop(Some(thread)) })
    }

    async fn write(&self, route: &str, mut write: Write) -> Result<BatchNumber, StoreError> {
        let ticket = match &mut write {
            Write::Record(record) => record.ticket.take(),
            Write::Commit(_) => None,
        };
        let (done, answer) = oneshot::channel();
        self.jobs.add(Job { route: route.into(), write, done });
        drop(ticket);
        answer.await.map_err(unavailable)?
    }

    /// The value, if it is still in memory. That needs no thread to wait for the disk.
    fn just_written(&self, key: &Key) -> Option<Bytes> {
        match self.index.try_read()?.as_ref().ok()?.load().recent.get(key)? {
            Some(Value::Inline(value)) => Some(value.clone()),
            _ => None,
        }
    }

    async fn view<T: Send + 'static>(
        &self,
        read: impl FnOnce(&View) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.index.clone();
        let _reader = self.readers.acquire().await;
        let task = tokio::task::spawn_blocking(move || {
            let index = shared.read();
            let view = index.as_ref().map_err(StoreError::clone)?.load_full();
            Ok(read(&view)?)
        });
        task.await.map_err(unavailable)?
    }
}

#[async_trait]
impl Store for Embedded {
    fn now(&self) -> Millis {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn health(&self) -> Result<(), StoreError> {
        self.folder.disk.room().for_calls()
    }

    fn price(&self, _route: &str, what: super::Priced) -> u64 {
        prices::price(what)
    }

    async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError> {
        self.write(route, Write::Record(record)).await
    }

    async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError> {
        self.write(route, Write::Commit(commit)).await.map(drop)
    }

    async fn read(
        &self,
        route: &str,
        part: Part,
        batches: &[BatchNumber],
    ) -> Result<Vec<Option<Bytes>>, StoreError> {
        let key = RouteKey::of(route);
        if let &[batch] = batches
            && let Some(value) = self.just_written(&key.part(batch, part))
        {
            return Ok(vec![Some(value)]);
        }
        let batches = batches.to_vec();
        let folder = self.folder.clone();
        self.view(move |values| {
            let mut found = Vec::with_capacity(batches.len());
            let mut bytes = 0;
            let mut file = None;
            for batch in batches {
                let value = values.get(&key.part(batch, part), |value| match value {
                    ValueRef::Inline(value) => Ok(Bytes::copy_from_slice(value)),
                    ValueRef::Blob(pointer) => folder.read_blob(pointer, &mut file),
                });
                let value = value?.transpose()?;
                bytes += value.as_ref().map_or(0, Bytes::len);
                found.push(value);
                if bytes >= READ_BYTES_MAX {
                    break;
                }
            }
            Ok(found)
        })
        .await
    }

    async fn scan(
        &self,
        route: &str,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        let key = RouteKey::of(route);
        self.view(move |values| key.scan(values, index, from, limit)).await
    }

    async fn firsts(
        &self,
        route: &str,
        index: Index,
        ranks: &[u64],
    ) -> Result<Vec<Option<BatchNumber>>, StoreError> {
        let key = RouteKey::of(route);
        let ranks = ranks.to_vec();
        self.view(move |values| ranks.iter().map(|rank| key.first(values, index, *rank)).collect())
            .await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        let route = route.to_owned();
        self.view(move |values| keys::read_counters(values, &route)).await
    }

    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        let [from, until] = [from, until].map(|key| RouteKey::of(route).note(key));
        let note = |key: &[u8], it: &[u8]| (RouteKey::note_name(key), Bytes::copy_from_slice(it));
        self.view(move |values| values.between(&from, &until, limit, note)).await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        self.view(keys::read_routes).await
    }
}
