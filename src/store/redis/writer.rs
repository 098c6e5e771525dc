//! The task that writes to one primary: all that waits goes into one pipeline, with one
//! confirmation at its end.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use redis::aio::ConnectionLike;
use redis::{RedisError, RedisResult, Value};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::call::Call;
use super::keys::Keys;
use super::node::Link;
use super::script;
use super::write::Write;
use crate::ledger::BatchNumber;
use crate::store::StoreError;
use crate::store::grouping::let_grow;

const GROUP_JOBS_MAX: usize = 256;
/// A lone result waits this long, so that A's next call goes with it and not a round trip behind it.
const LINGER: Duration = Duration::from_millis(1);
const GROUP_BYTES_MAX: usize = 2 << 20;

pub struct Job {
    pub route: Box<str>,
    pub write: Write,
    /// When its caller gives up.
    pub deadline: Instant,
    pub done: oneshot::Sender<Result<BatchNumber, StoreError>>,
}

/// The calls of the script for one route's jobs of one kind.
#[derive(Default)]
struct Calls {
    jobs: Vec<Vec<Job>>,
    /// The batches that the last call changes.
    changed: HashSet<BatchNumber, foldhash::fast::RandomState>,
}

impl Calls {
    fn add(&mut self, job: Job) {
        let is_repeat = job.write.batches().any(|batch| self.changed.contains(&batch));
        if is_repeat {
            self.changed.clear();
        }
        self.changed.extend(job.write.batches());
        match self.jobs.last_mut().filter(|_| !is_repeat) {
            Some(last) => last.push(job),
            None => self.jobs.push(vec![job]),
        }
    }
}

/// The queue needs no limit of its own: every job has a caller that waits for it, or did lately.
pub async fn run(link: Arc<Link>, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = jobs.recv().await {
        let_grow(|| jobs.len()).await;
        if !first.write.adds_a_call() && jobs.is_empty() {
            tokio::time::sleep(LINGER).await;
        }
        let mut calls = BTreeMap::<_, Calls>::new();
        let mut next = Some(first);
        let mut count = 0;
        let mut bytes = 0;
        while let Some(job) = next {
            if job.deadline > Instant::now() {
                count += 1;
                bytes += job.write.bytes();
                calls.entry((job.write.adds_a_call(), job.route.clone())).or_default().add(job);
            }
            let has_room = count < GROUP_JOBS_MAX && bytes < GROUP_BYTES_MAX;
            next = if has_room { jobs.try_recv().ok() } else { None };
        }
        let calls = calls.into_values().flat_map(|calls| calls.jobs).collect();
        let forgotten = write_group(&link, calls, false).await;
        write_group(&link, forgotten, true).await;
    }
}

/// Answers each call's jobs, but returns the calls that did not run for want of the script.
/// Those alone are ever sent again.
async fn write_group(link: &Link, calls: Vec<Vec<Job>>, with_source: bool) -> Vec<Vec<Job>> {
    if calls.is_empty() {
        return calls;
    }
    let replies = match send(link, &calls, with_source).await {
        Ok(replies) => replies,
        Err(error) => {
            calls.into_iter().for_each(|jobs| fail(jobs, &error));
            return Vec::new();
        }
    };
    let mut forgotten = Vec::new();
    for (jobs, reply) in calls.into_iter().zip(replies) {
        match reply {
            Ok(numbers) => {
                for (job, number) in jobs.into_iter().zip(numbers) {
                    _ = job.done.send(script::answer(number));
                }
            }
            Err(error) if error.code() == Some("NOSCRIPT") && !with_source => forgotten.push(jobs),
            Err(error) => fail(jobs, &link.failed(error)),
        }
    }
    forgotten
}

fn fail(jobs: Vec<Job>, error: &StoreError) {
    for job in jobs {
        _ = job.done.send(Err(error.clone()));
    }
}

async fn send(
    link: &Link,
    calls: &[Vec<Job>],
    with_source: bool,
) -> Result<Vec<RedisResult<Vec<i64>>>, StoreError> {
    let confirmation = link.confirmation()?;
    let mut pipeline = redis::pipe();
    let mut lengths = Vec::with_capacity(calls.len());
    for jobs in calls {
        let route = jobs.first().map_or("", |job| &job.route);
        let call = Call::new(Keys::new(&link.prefix, route), jobs.iter().map(|job| &job.write));
        let before = pipeline.len();
        call.finish(with_source, &mut pipeline);
        lengths.push(pipeline.len() - before);
    }
    if let Some(command) = confirmation.command() {
        pipeline.add_command(command);
    }
    let mut connection = link.writes.clone();
    let replies = connection.req_packed_commands(&pipeline, 0, pipeline.len()).await;
    let mut replies = replies.map_err(|error| link.failed(error))?.into_iter();
    let answers = lengths.iter().map(|&len| script_reply(replies.by_ref().take(len).collect()));
    let answers = answers.collect();
    if let Some(reply) = replies.next() {
        let reply = reply.extract_error().map_err(|error| link.failed(error))?;
        confirmation.check(&reply).map_err(|what| link.unconfirmed(&what))?;
    }
    Ok(answers)
}

fn script_reply(replies: Vec<Value>) -> RedisResult<Vec<i64>> {
    let in_transaction = replies.len() > 1;
    let replies = replies.into_iter().map(Value::extract_error).collect::<Result<Vec<_>, _>>()?;
    let reply = match replies.into_iter().next_back() {
        Some(Value::Array(executed)) if in_transaction => executed.into_iter().nth(1),
        last => last,
    };
    redis::from_redis_value(reply.unwrap_or_default()).map_err(RedisError::from)
}
