//! Makes a group durable with one fsync, and hands its writes on to the housekeeper.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::delta::Delta;
use super::fault::Fault;
use super::folder::Folder;
use super::frame::Frame;
use super::group::Group;
use super::held::Held;
use super::housekeeper::{Frozen, Housekeeper};
use super::layers::{Layers, Older, Shared};
use super::segment::{LogEnd, Position};
use super::spares::Spares;
use super::tail::Tail;
use crate::supervisor::supervise_thread;

pub const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// Commits wait once the housekeeper is this many deltas behind.
const FROZEN_MAX: usize = 6;
/// The housekeeper gives way to calls, and still gets a quarter of a core that they would fill.
const HOUSEKEEPER_NICENESS: i32 = 5;

pub struct Log {
    folder: Arc<Folder>,
    shared: Shared,
    tail: Tail,
    spares: Arc<Spares>,
    sequence: u64,
    frame: Frame,
    held: Held,
    pending: Delta,
    /// Of the active delta: its size, and the segments that were sealed since it began.
    delta_bytes: usize,
    sealed: Vec<Position>,
    /// Logged since the last checkpoint was asked for, and when that was.
    unsynced_bytes: usize,
    checkpoint_at: Instant,
    deltas: SyncSender<Frozen>,
    housekeeper: Option<JoinHandle<Result<(), Fault>>>,
}

impl Log {
    /// Opens `shared` to readers.
    pub fn start(
        folder: Arc<Folder>,
        shared: Shared,
        mut housekeeper: Housekeeper,
    ) -> Result<Self, Fault> {
        let spares = housekeeper.spares.clone();
        let older = housekeeper.older.clone();
        let sequence = older.load().index.log_end.sequence;
        let tail = spares.take_next(&folder)?;
        let (deltas, queue) = mpsc::sync_channel(FROZEN_MAX);
        let body = move || {
            lower_priority();
            supervise_thread("embedded store's housekeeper", move || housekeeper.run(&queue))
        };
        let housekeeper = Some(std::thread::Builder::new().name("housekeeper".into()).spawn(body)?);
        *shared.write() = Ok(Layers { active: Delta::default(), sequence, older });
        Ok(Self {
            folder,
            shared,
            tail,
            spares,
            sequence,
            frame: Frame::default(),
            held: Held::default(),
            pending: Delta::default(),
            delta_bytes: 0,
            sealed: Vec::new(),
            unsynced_bytes: 0,
            checkpoint_at: Instant::now(),
            deltas,
            housekeeper,
        })
    }

    fn end(&self) -> LogEnd {
        LogEnd { position: self.tail.end, sequence: self.sequence }
    }

    /// Readers see the writes only once they are durable. After an error, open the store anew.
    pub fn write(
        &mut self,
        fill: impl FnOnce(&mut Group) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.tail.end.offset >= self.folder.options.segment_bytes {
            self.begin_segment()?;
        }
        self.frame.begin(self.tail.end);
        self.shared.read().as_ref().map_err(|_| Fault::Closed)?.read(|view| {
            let mut group =
                Group::new(&self.folder, view, &mut self.frame, &mut self.held, &mut self.pending);
            fill(&mut group).map(|()| group.finish())
        })?;
        if self.pending.is_empty() {
            return Ok(());
        }
        let frame = self.frame.seal(self.sequence + 1, &self.pending)?;
        self.tail.append(frame)?;
        self.sequence += 1;
        self.unsynced_bytes += frame.len();
        self.folder.confirmed.note(self.end())?;
        let bytes = self.pending.bytes();
        self.delta_bytes += bytes;
        if let Ok(layers) = &mut *self.shared.write() {
            layers.active.merge(&mut self.pending);
            layers.sequence = self.sequence;
        }
        // A table that one huge group has grown would be slow to go through for each small one.
        if bytes >= self.folder.options.delta_bytes / 4 {
            self.pending = Delta::default();
        }
        Ok(())
    }

    fn begin_segment(&mut self) -> Result<(), Fault> {
        self.sealed.push(self.tail.end);
        self.tail = self.spares.take_next(&self.folder)?;
        Ok(())
    }

    /// Hands the active delta over if it is large or old.
    pub fn hand_over_if_due(&mut self) -> Result<(), Fault> {
        let options = &self.folder.options;
        let wants_checkpoint = self.unsynced_bytes >= options.checkpoint_bytes
            || self.checkpoint_at.elapsed() >= CHECKPOINT_INTERVAL;
        let has_failed = self.housekeeper.as_ref().is_none_or(JoinHandle::is_finished);
        if wants_checkpoint || has_failed || self.delta_bytes >= options.delta_bytes {
            self.hand_over(wants_checkpoint)?;
        }
        Ok(())
    }

    pub fn until_checkpoint(&self) -> Duration {
        CHECKPOINT_INTERVAL.saturating_sub(self.checkpoint_at.elapsed())
    }

    fn hand_over(&mut self, wants_checkpoint: bool) -> Result<(), Fault> {
        if wants_checkpoint {
            self.unsynced_bytes = 0;
            self.checkpoint_at = Instant::now();
            if self.folder.ends_early(self.tail.end) {
                self.begin_segment()?;
            }
        }
        let mut shared = self.shared.write();
        let layers = shared.as_mut().map_err(|_| Fault::Closed)?;
        let delta = Arc::new(std::mem::take(&mut layers.active));
        layers.older.rcu(|older| {
            let mut older = Older::clone(older);
            older.frozen.push(delta.clone());
            older
        });
        drop(shared);
        self.delta_bytes = 0;
        let sealed = std::mem::take(&mut self.sealed);
        let frozen = Frozen { delta, sealed, end: self.end(), wants_checkpoint };
        self.deltas.send(frozen).map_err(|_| {
            let ended = self.housekeeper.take().and_then(|thread| thread.join().ok());
            ended.and_then(Result::err).unwrap_or(Fault::Closed)
        })
    }

    /// Leaves nothing for the next start to read again.
    pub fn checkpoint(&mut self) -> Result<(), Fault> {
        self.hand_over(true)
    }

    /// Waits until the files are closed. A last checkpoint that fails loses nothing, and the next
    /// start names any damage.
    pub fn stop(self) {
        drop(self.deltas);
        if let Some(Ok(Err(fault))) = self.housekeeper.map(JoinHandle::join) {
            tracing::warn!("the store has closed without its last checkpoint: {fault}");
        }
    }
}

/// Only on Linux does a priority belong to one thread.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(HOUSEKEEPER_NICENESS);
    }
}
