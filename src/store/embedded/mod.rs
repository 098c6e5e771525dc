//! The store on the proxy's own disk.
//!
//! ```text
//! writer:       group ──► frame in the log, one fsync ──► active delta
//!                                                            │ large, or a second old
//! housekeeper:  index in redb ◄── states, archive ◄──── frozen deltas
//! ```
//!
//! A read looks through the deltas and then the index. The index holds no value of a batch, only
//! pointers into the segments, and one of its rows stands for 64 batches. So a call that succeeds
//! costs two appends, and a segment is reused once the history has passed it.

mod appender;
mod backup;
mod blobs;
mod bloom;
mod compaction;
mod confirmed;
mod delta;
mod direct;
mod disk;
mod fault;
mod file;
mod folder;
mod format1;
mod frame;
mod gather;
mod group;
mod held;
mod housekeeper;
mod index;
mod layers;
mod log;
mod opening;
mod options;
mod page;
mod prices;
mod repair;
mod replay;
mod run;
mod segment;
mod spares;
mod tail;
#[cfg(test)]
mod tests;
mod unfinished;
mod update;
mod view;
mod watcher;
mod watches;
mod writer;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

pub use self::backup::BackupFolder;
use self::delta::{Blob, RouteId};
use self::fault::Fault;
use self::folder::Folder;
use self::gather::Gather;
use self::layers::Shared;
pub use self::options::{FileChange, Observer, Options};
use self::page::PartKey;
pub use self::repair::{Findings, FoundBatch, REPORT_FILE, Remains, Repair, RouteRemains};
use self::view::{LastPage, View};
use self::writer::{Job, Write, Writer};
use super::{Commit, Entry, Part, READ_BYTES_MAX, Record, Stamp, Store, StoreError};
use crate::ledger::{BatchNumber, Counters, Index};
use crate::supervisor::supervise_thread;
use crate::units::Millis;

/// Each read of a segment takes a thread, and each thread its own memory. The chores of many routes come all at once.
const READERS_MAX: usize = 4;
/// Each backup takes a thread, and keeps segments from being freed.
const BACKUPS_MAX: usize = 2;
/// After a read of more rows than this, other tasks get their turn.
const ROWS_PER_TURN: usize = 64;

pub struct Embedded {
    folder: Arc<Folder>,
    layers: Shared,
    readers: Semaphore,
    backups: Arc<Semaphore>,
    jobs: Arc<Gather<Job>>,
    // Declared after `jobs`, whose drop is what ends the thread.
    writer: Mutex<JoinOnDrop>,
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
        Self::open_with(path, Options::default())
    }

    pub fn open_with(path: &Path, options: Options) -> Result<Self, StoreError> {
        let folder = Arc::new(Folder::take(path, options)?);
        unfinished::check_whole(path)?;
        Self::start(folder)
    }

    fn start(folder: Arc<Folder>) -> Result<Self, StoreError> {
        let writer = Writer::open(folder.clone())?;
        let layers = writer.shared.clone();
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("store".into());
        let body = move || supervise_thread("embedded store's writer", || writer.run(&queue));
        let thread = thread.spawn(body).map_err(unavailable)?;
        let readers = Semaphore::new(READERS_MAX);
        let backups = Arc::new(Semaphore::new(BACKUPS_MAX));
        let jobs = Gather::new(jobs);
        Ok(Self {
            folder,
            layers,
            readers,
            backups,
            jobs,
            writer: Mutex::new(JoinOnDrop(Some(thread))),
        })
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

    /// Runs on the caller's thread. A reader needs few pages of the index, and the kernel mostly has
    /// them, so a change of threads would cost more than the read.
    fn view<T>(&self, read: impl FnOnce(View) -> Result<T, Fault>) -> Result<T, StoreError> {
        Ok(self.layers.read().as_ref().map_err(StoreError::clone)?.read(read)?)
    }

    /// As [`view`](Self::view). A caller that reads in a loop does not keep its thread for itself.
    async fn rows<T>(
        &self,
        read: impl FnOnce(View) -> Result<Vec<T>, Fault>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = self.view(read)?;
        match rows.len() {
            ..=ROWS_PER_TURN => tokio::task::coop::consume_budget().await,
            _ => tokio::task::yield_now().await,
        }
        Ok(rows)
    }

    /// Runs `read` on a thread that may wait for the disk, unless all that it needs is in memory.
    async fn with_segments<T: Send + 'static>(
        &self,
        is_in_memory: bool,
        read: impl FnOnce(&Folder) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        if is_in_memory {
            return Ok(read(&self.folder)?);
        }
        let folder = self.folder.clone();
        let _reader = self.readers.acquire().await;
        Ok(tokio::task::spawn_blocking(move || read(&folder)).await.map_err(unavailable)??)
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
        let route = RouteId::of(route);
        let mut pin = None;
        let found = self.rows(|view| {
            pin = Some(view.older.index.pin.clone());
            view.parts(route, PartKey::of(part), batches, READ_BYTES_MAX)
        });
        let found = found.await?;
        let is_in_memory = found.iter().flatten().all(Blob::is_held);
        let read = move |folder: &Folder| {
            let mut values =
                blobs::values_of(folder, found.iter().flatten().collect())?.into_iter();
            drop(pin);
            let values = found.iter().map(|blob| blob.as_ref().and_then(|_| values.next()));
            Ok(values.map(Option::transpose).collect::<Result<Vec<_>, _>>())
        };
        self.with_segments(is_in_memory, read).await?.map_err(StoreError::Damaged)
    }

    async fn stamp(&self, route: &str, batch: BatchNumber) -> Result<Option<Stamp>, StoreError> {
        self.view(|view| view.stamp((RouteId::of(route), batch), &mut LastPage::default()))
    }

    async fn scan(
        &self,
        route: &str,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        self.rows(|view| view.scan(RouteId::of(route), index, from, u64::MAX, limit)).await
    }

    async fn firsts(
        &self,
        route: &str,
        index: Index,
        ranks: &[u64],
    ) -> Result<Vec<Option<BatchNumber>>, StoreError> {
        let route = RouteId::of(route);
        self.rows(|view| {
            let first = |&rank| {
                let found = view.scan(route, index, Entry::at(rank, 0), rank, 1)?;
                Ok(Entry::first_of(rank, &found))
            };
            ranks.iter().map(first).collect()
        })
        .await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        tokio::task::coop::consume_budget().await;
        self.view(|view| view.counters(route))
    }

    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        let mut pin = None;
        let found = self.rows(|view| {
            pin = Some(view.older.index.pin.clone());
            view.notes(RouteId::of(route), [from, until], limit, READ_BYTES_MAX)
        });
        let found = found.await?;
        let is_in_memory = found.iter().filter_map(|(_, note)| note.blob()).all(Blob::is_held);
        let read = move |folder: &Folder| {
            let _pin = pin;
            blobs::values_of_notes(folder, found)
        };
        self.with_segments(is_in_memory, read).await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        self.rows(|view| view.routes()).await
    }

    async fn backup(&self) -> Result<super::BackupStream, StoreError> {
        self.begin_backup().await
    }

    async fn close(&self) {
        self.jobs.close();
        let writer = JoinOnDrop(self.writer.lock().0.take());
        _ = tokio::task::spawn_blocking(move || drop(writer)).await;
    }
}
