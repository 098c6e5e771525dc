//! The thread that writes: all that waits goes into one transaction and one fsync.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use redb::Database;
use tokio::sync::oneshot;

use super::apply::Open;
use super::file::Folder;
use crate::ledger::BatchNumber;
use crate::store::{Commit, Record, StoreError};

const GROUP_JOBS_MAX: usize = 512;
const REOPEN_INTERVAL: Duration = Duration::from_secs(1);

/// After an I/O error the database is closed, and this holds the error until it opens again.
pub type SharedDatabase = Arc<RwLock<Result<Arc<Database>, StoreError>>>;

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

/// The queue needs no limit of its own: every job has a caller that waits for it.
pub fn run(folder: &Folder, shared: &SharedDatabase, jobs: &mpsc::Receiver<Job>) {
    let mut failed_at = None;
    while let Ok(first) = jobs.recv() {
        let group: Vec<Job> =
            std::iter::once(first).chain(jobs.try_iter().take(GROUP_JOBS_MAX - 1)).collect();
        if failed_at.is_some_and(|at: Instant| at.elapsed() >= REOPEN_INTERVAL) {
            let reopened = folder.open().map(Arc::new);
            failed_at = reopened.is_err().then(Instant::now);
            *shared.write() = reopened.map_err(|error| StoreError::Unavailable(error.to_string()));
        }
        let database = shared.read().clone();
        let answers = database.and_then(|database| {
            write_group(&database, &group, folder.is_nearly_full()).map_err(|error| {
                tracing::error!(%error, "the store cannot be written");
                let error = StoreError::Unavailable(error.to_string());
                *shared.write() = Err(error.clone());
                failed_at = Some(Instant::now());
                error
            })
        });
        let answers = answers.unwrap_or_else(|error| vec![Err(error); group.len()]);
        for (job, answer) in group.into_iter().zip(answers) {
            _ = job.done.send(answer);
        }
    }
    *shared.write() = Err(StoreError::Unavailable("it is closed".into()));
}

fn write_group(
    database: &Database,
    group: &[Job],
    nearly_full: bool,
) -> Result<Vec<Answer>, redb::Error> {
    let transaction = database.begin_write()?;
    let mut open = Open::new(&transaction)?;
    let answers = group.iter().map(|job| match &job.write {
        Write::Record(_) if nearly_full => {
            Ok(Err(StoreError::Unavailable("its disk is full".into())))
        }
        Write::Record(record) => open.record(&job.route, record),
        Write::Commit(commit) => open.commit(&job.route, commit),
    });
    let answers = answers.collect::<Result<Vec<_>, _>>()?;
    open.finish()?;
    if answers.iter().any(Result::is_ok) {
        transaction.commit()?;
    }
    Ok(answers)
}
