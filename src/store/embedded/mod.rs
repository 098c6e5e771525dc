//! The store in one file on the proxy's own disk.

mod apply;
mod file;
mod tables;
mod writer;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::RwLock;
use redb::{ReadTransaction, ReadableDatabase, ReadableTable};
use tokio::sync::oneshot;

use self::file::Folder;
use self::tables::RouteKey;
use self::writer::{Job, SharedDatabase, Write};
use super::{Commit, Entry, Part, READ_BYTES_MAX, Record, Store, StoreError};
use crate::ledger::{BatchNumber, Counters, Index};
use crate::units::Millis;

pub struct Embedded {
    database: SharedDatabase,
    jobs: mpsc::Sender<Job>,
    // Declared after `jobs`, whose drop is what ends the thread.
    _writer: JoinOnDrop,
}

/// Waits for the file to be closed cleanly, which spares the next start a repair.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}

impl Embedded {
    /// Blocks, and after a crash for as long as it takes to check the file.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let folder = Folder::take(path)?;
        let database = Arc::new(RwLock::new(Ok(Arc::new(folder.open()?))));
        let (jobs, queue) = mpsc::channel();
        let shared = database.clone();
        let writer = std::thread::Builder::new()
            .name("store".into())
            .spawn(move || writer::run(&folder, &shared, &queue))
            .map_err(unavailable)?;
        Ok(Self { database, jobs, _writer: JoinOnDrop(Some(writer)) })
    }

    async fn write(&self, route: &str, write: Write) -> Result<BatchNumber, StoreError> {
        let (done, answer) = oneshot::channel();
        self.jobs.send(Job { route: route.into(), write, done }).map_err(unavailable)?;
        answer.await.map_err(unavailable)?
    }

    async fn view<T: Send + 'static>(
        &self,
        read: impl FnOnce(ReadTransaction) -> Result<T, redb::Error> + Send + 'static,
    ) -> Result<T, StoreError> {
        let database = self.database.read().clone()?;
        let task = tokio::task::spawn_blocking(move || read(database.begin_read()?));
        task.await.map_err(unavailable)?.map_err(unavailable)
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
        let (key, batches) = (RouteKey::of(route), batches.to_vec());
        self.view(move |view| {
            let table = view.open_table(tables::PARTS[key.part(0, part).0])?;
            let (mut found, mut bytes) = (Vec::with_capacity(batches.len()), 0);
            for batch in batches {
                let value = table.get(&key.part(batch, part).1)?;
                let value = value.map(|row| Bytes::copy_from_slice(row.value()));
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
        self.view(move |view| {
            Ok(key.scan(&view.open_table(tables::ENTRIES)?, index, from, limit)?)
        })
        .await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        let route = route.to_owned();
        self.view(move |view| {
            Ok(tables::read_counters(&view.open_table(tables::COUNTERS)?, &route)?)
        })
        .await
    }

    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        let (route, from, until) = (route.to_owned(), from.to_owned(), until.to_owned());
        self.view(move |view| {
            let table = view.open_table(tables::NOTES)?;
            let rows = table.range((&*route, &*from)..(&*route, &*until))?.take(limit);
            rows.map(|row| {
                let (key, value) = row?;
                Ok((key.value().1.to_owned(), Bytes::copy_from_slice(value.value())))
            })
            .collect()
        })
        .await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        self.view(|view| {
            let table = view.open_table(tables::COUNTERS)?;
            table.iter()?.map(|row| Ok(row?.0.value().to_owned())).collect()
        })
        .await
    }
}

#[cfg(test)]
mod tests;
