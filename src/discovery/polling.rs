//! Reads many names of a registry, so that one which fails or hangs costs only itself.

use std::collections::HashMap;
use std::future::ready;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};

use super::entry::Skipped;
use super::registry::ByName;

const READS_AT_ONCE: usize = 16;
/// A name that has not been asked for in this time is forgotten.
const MEMORY_TIME: Duration = Duration::from_secs(300);

pub(super) struct Polling<T> {
    /// The time in which a round starts its reads, and the time that each then has.
    time_max: Duration,
    last: HashMap<String, LastRead<T>>,
}

struct LastRead<T> {
    tried_at: Instant,
    entries: Vec<Result<T, Skipped>>,
    has_failed: bool,
}

pub(super) struct Round<T> {
    /// A name that failed, or for which there was no time, has the entries that it last had.
    pub found: ByName<T>,
    /// Set if every read failed.
    pub failure: Option<Error>,
}

impl<T: Clone> Polling<T> {
    pub fn new(time_max: Duration) -> Self {
        Self { time_max, last: HashMap::new() }
    }

    pub async fn read_each<F: Future<Output = Result<Vec<Result<T, Skipped>>>>>(
        &mut self,
        mut names: Vec<String>,
        read: impl Fn(String) -> F,
    ) -> Round<T> {
        let time_max = self.time_max;
        let started = Instant::now();
        self.last.retain(|_, last| started - last.tried_at < MEMORY_TIME);
        // Those that the last round had no time for go first.
        names.sort_by_key(|name| self.last.get(name).map(|last| last.tried_at));
        let reads = stream::iter(names.clone()).take_while(|_| ready(started.elapsed() < time_max));
        let reads = reads.map(|name| {
            let answer = timeout(time_max, read(name.clone()));
            async move { (name, answer.await.context("it does not answer").flatten()) }
        });
        let answers: Vec<_> = reads.buffer_unordered(READS_AT_ONCE).collect().await;
        let have_all_failed = answers.iter().all(|(_, answer)| answer.is_err());
        let mut failure = None;
        for (name, answer) in answers {
            let has_failed = answer.is_err();
            let entries = answer.unwrap_or_else(|error| {
                tracing::debug!("{name:?} cannot be read: {error:#}");
                failure = Some(error);
                self.last.remove(&name).map(|last| last.entries).unwrap_or_default()
            });
            self.last.insert(name, LastRead { tried_at: started, entries, has_failed });
        }
        let found = names.into_iter().filter_map(|name| {
            let last = self.last.get(&name)?;
            let note = last.has_failed.then(|| Err(format!("{name:.200} cannot be read")));
            Some((name, last.entries.iter().cloned().chain(note).collect()))
        });
        Round { found: found.collect(), failure: failure.filter(|_| have_all_failed) }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    const TIME_MAX: Duration = Duration::from_secs(2);

    async fn read(name: String) -> Result<Vec<Result<u8, Skipped>>> {
        match name.split(' ').next() {
            Some("hangs") => std::future::pending().await,
            Some("fails") => bail!("refused"),
            _ => Ok(vec![Ok(1)]),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_name_that_fails_or_hangs_costs_only_itself_and_keeps_its_last_entries() {
        let mut polling = Polling::new(TIME_MAX);
        let names = ["fails", "hangs", "shop"].map(String::from).to_vec();
        let round = polling.read_each(names.clone(), read).await;
        assert!(round.failure.is_none());
        assert_eq!(round.found["shop"], [Ok(1)]);
        assert_eq!(round.found["hangs"], [Err("hangs cannot be read".into())]);
        let round = polling.read_each(names, |_| read("fails".into())).await;
        assert!(round.failure.is_some());
        assert_eq!(round.found["shop"], [Ok(1), Err("shop cannot be read".into())]);
    }

    #[tokio::test(start_paused = true)]
    async fn names_that_hang_keep_no_other_from_its_turn() {
        let mut polling = Polling::new(TIME_MAX);
        let hanging = (0..READS_AT_ONCE).map(|number| format!("hangs {number}"));
        let names: Vec<_> = hanging.chain(["shop".into()]).collect();
        assert_eq!(polling.read_each(names.clone(), read).await.found.get("shop"), None);
        for _ in 0..3 {
            assert_eq!(polling.read_each(names.clone(), read).await.found["shop"], [Ok(1)]);
        }
    }
}
