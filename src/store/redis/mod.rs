//! The store in Redis, which many replicas of the proxy can share.
//!
//! [`monitor`] finds the primaries and keeps checking what makes a write to each durable. Each has
//! a [`writer`], which merges waiting writes into calls of one script. Reads are plain commands.

mod call;
mod clock;
mod columns;
mod dial;
mod discovery;
mod durability;
mod keys;
mod loss_detector;
mod memo;
mod monitor;
mod node;
mod notes;
mod packing;
mod prices;
mod script;
mod settings;
mod write;
mod writer;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use redis::cmd;
pub use settings::{Durability, RedisSettings};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use self::dial::DEADLINE;
use self::keys::Keys;
use self::monitor::{Monitor, View};
use self::node::Link;
use self::write::Write;
use self::writer::Job;
use super::{
    Commit, Entry, NoteChange, Part, Priced, READ_BYTES_MAX, Record, STAMP_LEN, Stamp, Store,
    StoreError, stamp_of,
};
use crate::ledger::{BatchNumber, Counters, Index};
use crate::supervisor::supervise;
use crate::units::Millis;

/// How long a write waits behind others, before its own time limit begins.
const SLOT_WAIT_MAX: std::time::Duration = std::time::Duration::from_secs(10);

pub struct Redis {
    view: Arc<View>,
    prefix: String,
    monitor: AbortHandle,
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.monitor.abort();
    }
}

/// Once the store is open, whatever is wrong with Redis may be mended while it runs.
async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    match timeout(DEADLINE, work).await {
        Ok(Err(StoreError::Unusable(why))) => Err(StoreError::Unavailable(why)),
        Ok(result) => result,
        Err(_) => Err(late()),
    }
}

fn late() -> StoreError {
    StoreError::Unavailable("Redis did not answer in time".into())
}

/// Redis reads a limit as a signed number.
fn signed(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

async fn lengths(link: &Link, part: Part, keys: &[String]) -> Result<Vec<usize>, StoreError> {
    let mut measure = redis::pipe();
    if !packing::is_compressed(part) {
        for key in keys {
            measure.cmd("STRLEN").arg(key);
        }
        return link.ask_all(&measure).await;
    }
    for key in keys {
        measure.cmd("GETRANGE").arg(key).arg(0).arg(packing::HEADER_LEN - 1);
    }
    let headers: Vec<Bytes> = link.ask_all(&measure).await?;
    Ok(headers.iter().map(|header| packing::unpacked_len(header)).collect())
}

impl Redis {
    /// Fails with `Unusable` if a setting must change, here or in Redis, and with `Unavailable`
    /// if trying again may do.
    pub async fn open(settings: &RedisSettings) -> Result<Self, StoreError> {
        let mut monitor = Monitor::new(settings)?;
        monitor.survey().await;
        let view = monitor.view.clone();
        view.check()?;
        let monitor = tokio::spawn(supervise("Redis monitor", monitor.run())).abort_handle();
        let store = Self { view, prefix: settings.prefix.clone(), monitor };
        // Shows that a write can be confirmed.
        store.send(keys::OWN, Write::Commit(Commit::default())).await?;
        Ok(store)
    }

    /// From now on a small file in `folder` shows a later start whether Redis has lost anything.
    pub fn keep_memo(&self, settings: &RedisSettings, folder: &Path) {
        memo::keep(&self.view, settings, folder);
    }

    fn locate(&self, route: &str) -> Result<(Arc<Link>, Keys), StoreError> {
        Ok((self.view.node(route)?.link.clone(), Keys::new(&self.prefix, route)))
    }

    async fn send(&self, route: &str, mut write: Write) -> Result<BatchNumber, StoreError> {
        let ticket = match &mut write {
            Write::Record(record) => record.ticket.take(),
            Write::Commit(_) => None,
        };
        let (done, answer) = oneshot::channel();
        let job = Job { route: route.into(), write, deadline: Instant::now() + DEADLINE, done };
        self.view.node(route)?.jobs.send(job).map_err(|_| late())?;
        drop(ticket);
        answer.await.map_err(|_| late())?
    }

    async fn write(&self, route: &str, write: Write) -> Result<BatchNumber, StoreError> {
        // The deadline starts after this wait. A burst that Redis is working through is no outage,
        // and a one-way caller would never hear that its call was refused.
        let node = self.view.node(route);
        let _slot = match &node {
            Ok(node) => {
                let slot = tokio::time::timeout(SLOT_WAIT_MAX, node.write_slots.acquire()).await;
                let behind =
                    |_| StoreError::Unavailable("Redis is too far behind with writes".into());
                slot.map_err(behind)?.ok()
            }
            Err(_) => None,
        };
        in_time(async {
            // The list may be on another node, so it is written first.
            if self.view.loss_detector.highest(route).is_none() {
                let entry = NoteChange::set(route, Some(Bytes::new()));
                self.send(keys::OWN, Write::Commit(entry.into())).await?;
                self.view.loss_detector.listed(route);
            }
            self.send(route, write).await
        })
        .await
    }

    async fn notes_between(
        &self,
        route: &str,
        bounds: [&str; 2],
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        in_time(async {
            let (link, keys) = self.locate(route)?;
            notes::read(&link, &keys, bounds, limit).await
        })
        .await
    }
}

#[async_trait]
impl Store for Redis {
    fn now(&self) -> Millis {
        self.view.clock.now()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn health(&self) -> Result<(), StoreError> {
        let routes = self.view.loss_detector.routes();
        routes.iter().try_for_each(|route| self.view.node(route)?.health())
    }

    fn losses(&self) -> u64 {
        self.view.loss_detector.losses()
    }

    fn price(&self, route: &str, what: Priced) -> u64 {
        prices::price(self.prefix.len() + route.len(), what)
    }

    fn compress(&self, part: Part, value: &mut Bytes) {
        packing::compress(part, value);
    }

    async fn record(&self, route: &str, mut record: Record) -> Result<BatchNumber, StoreError> {
        packing::compress_all(&mut record.writes);
        let before = self.view.loss_detector.highest(route);
        let batch = self.write(route, Write::Record(record)).await?;
        self.view.loss_detector.compare(route, before, batch.saturating_sub(1));
        self.view.loss_detector.confirmed(route, batch);
        Ok(batch)
    }

    async fn commit(&self, route: &str, mut commit: Commit) -> Result<(), StoreError> {
        commit.changes.iter_mut().for_each(|change| packing::compress_all(&mut change.writes));
        self.write(route, Write::Commit(commit)).await.map(drop)
    }

    async fn read(
        &self,
        route: &str,
        part: Part,
        batches: &[BatchNumber],
    ) -> Result<Vec<Option<Bytes>>, StoreError> {
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let values: Vec<Option<Bytes>> = in_time(async {
            let (link, keys) = self.locate(route)?;
            let mut names: Vec<_> = batches.iter().map(|&batch| keys.part(part, batch)).collect();
            if names.len() > 1 {
                let mut bytes = 0;
                let last = lengths(&link, part, &names).await?.iter().position(|length| {
                    bytes += length;
                    bytes >= READ_BYTES_MAX
                });
                names.truncate(last.map_or(usize::MAX, |last| last + 1));
            }
            link.ask(cmd("MGET").arg(names)).await
        })
        .await?;
        let unpack = |(value, &batch): (Option<Bytes>, _)| {
            let damaged = || {
                let key = Keys::new(&self.prefix, route).part(part, batch);
                StoreError::Damaged(format!("Redis's {key} fails its checksum"))
            };
            value.map(|value| packing::unpack(part, &value).ok_or_else(damaged)).transpose()
        };
        values.into_iter().zip(batches).map(unpack).collect()
    }

    async fn stamp(&self, route: &str, batch: BatchNumber) -> Result<Option<Stamp>, StoreError> {
        in_time(async {
            let (link, keys) = self.locate(route)?;
            let mut read = cmd("GETRANGE");
            read.arg(keys.part(Part::State, batch)).arg(0).arg(STAMP_LEN - 1);
            let start: Bytes = link.ask(&read).await?;
            Ok(stamp_of(&start))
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
        in_time(async {
            let (link, keys) = self.locate(route)?;
            let from = [&b"["[..], &keys::member(from)].concat();
            let mut scan = cmd("ZRANGEBYLEX");
            scan.arg(keys.index(index)).arg(from).arg("+").arg("LIMIT").arg(0).arg(signed(limit));
            let members: Vec<Bytes> = link.ask(&scan).await?;
            Ok(members.iter().filter_map(|member| keys::entry(member)).collect())
        })
        .await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        in_time(async {
            let (link, keys) = self.locate(route)?;
            let before = self.view.loss_detector.highest(route);
            let packed: Option<Bytes> = link.ask(cmd("GET").arg(keys.named("totals"))).await?;
            let mut counters = Counters::default();
            for (counter, bytes) in
                counters.0.iter_mut().zip(packed.unwrap_or_default().as_chunks().0)
            {
                *counter = i64::from_be_bytes(*bytes);
            }
            self.view.loss_detector.compare(route, before, counters.last_batch());
            Ok(counters)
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
        self.notes_between(route, [&format!("[{from}"), &format!("({until}")], limit).await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        let listed = self.notes_between(keys::OWN, ["-", "+"], usize::MAX).await?;
        Ok(listed.into_iter().map(|(route, _)| route).collect())
    }
}

#[cfg(test)]
pub(super) mod tests;
