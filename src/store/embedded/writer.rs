//! The thread that commits: all that waits goes into one frame and one fsync.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use tokio::sync::oneshot;

use super::folder::Folder;
use super::layers::Shared;
use super::log::Log;
use super::opening;
use crate::ledger::BatchNumber;
use crate::store::{Commit, Record, StoreError};

const REOPEN_INTERVAL: Duration = Duration::from_secs(1);

type Answer = Result<BatchNumber, StoreError>;

pub enum Write {
    Record(Record),
    Commit(Commit),
}

pub struct Job {
    pub route: Box<str>,
    pub write: Write,
    pub done: oneshot::Sender<Answer>,
}

pub struct Writer {
    folder: Arc<Folder>,
    pub shared: Shared,
    /// After a fault, until the files have been opened again: the fault.
    log: Result<Log, StoreError>,
    failed_at: Instant,
}

fn closed() -> StoreError {
    StoreError::Unavailable("it is closed".into())
}

fn open(folder: &Arc<Folder>, shared: &Shared) -> Result<Log, StoreError> {
    Ok(Log::start(folder.clone(), shared.clone(), opening::open(folder)?)?)
}

impl Writer {
    pub fn open(folder: Arc<Folder>) -> Result<Self, StoreError> {
        let shared = Arc::new(RwLock::new(Err(closed())));
        let log = Ok(open(&folder, &shared)?);
        Ok(Self { folder, shared, log, failed_at: Instant::now() })
    }

    /// The queue needs no limit of its own: every job has a caller that waits for it.
    pub fn run(mut self, groups: &Receiver<Vec<Job>>) {
        let mut jobs = VecDeque::new();
        loop {
            if jobs.is_empty() {
                let wait = self.log.as_ref().map_or(REOPEN_INTERVAL, Log::until_checkpoint);
                match groups.recv_timeout(wait) {
                    Ok(group) => jobs = group.into(),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            jobs.extend(groups.try_iter().flatten());
            if !jobs.is_empty() {
                self.write_group(&mut jobs);
            }
            self.maintain();
        }
        if let Ok(log) = &mut self.log {
            _ = log.checkpoint();
        }
        self.close(closed());
    }

    fn write_group(&mut self, jobs: &mut VecDeque<Job>) {
        let log = match &mut self.log {
            Ok(log) => log,
            Err(error) => {
                return jobs.drain(..).for_each(|job| _ = job.done.send(Err(error.clone())));
            }
        };
        let room = self.folder.disk.room();
        let mut callers = Vec::with_capacity(jobs.len());
        let mut answers = Vec::with_capacity(jobs.len());
        let written = log.write(|group| {
            while !group.frame.is_full()
                && let Some(Job { route, write, done }) = jobs.pop_front()
            {
                callers.push(done);
                answers.push(match (write, room.for_calls(), room.for_changes()) {
                    (Write::Record(_), Err(full), _) | (_, _, Err(full)) => Err(full),
                    (Write::Record(record), ..) => group.record(&route, record)?,
                    (Write::Commit(commit), ..) => group.commit(&route, commit)?,
                });
            }
            Ok(())
        });
        if let Err(fault) = written {
            let error = StoreError::from(fault);
            self.fail(error.clone());
            answers = vec![Err(error); callers.len()];
        }
        for (done, answer) in callers.into_iter().zip(answers) {
            _ = done.send(answer);
        }
    }

    fn maintain(&mut self) {
        match &mut self.log {
            Ok(log) => {
                if let Err(fault) = log.hand_over_if_due() {
                    self.fail(fault.into());
                }
            }
            Err(_) if self.failed_at.elapsed() >= REOPEN_INTERVAL => {
                match open(&self.folder, &self.shared) {
                    Ok(log) => self.log = Ok(log),
                    Err(error) => self.close(error),
                }
            }
            Err(_) => {}
        }
    }

    fn fail(&mut self, error: StoreError) {
        tracing::error!("{error}");
        self.close(error);
    }

    fn close(&mut self, why: StoreError) {
        *self.shared.write() = Err(why.clone());
        if let Ok(log) = std::mem::replace(&mut self.log, Err(why)) {
            log.stop();
        }
        self.failed_at = Instant::now();
    }
}
