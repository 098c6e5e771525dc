//! The figures, and the Markdown table of them.

use std::fmt;

use crate::contender::Run;

pub const HEAD: &str = "| Row | Calls/CPU-s | Peer's | Ratio | Calls/s | p50 | p99 | RSS |\n\
                        |---|--:|--:|--:|--:|--:|--:|--:|";

#[derive(Default)]
pub struct Line {
    pub name: String,
    /// Calls per CPU-second, unless it names another unit.
    pub figure: String,
    pub peers: String,
    pub ratio: Option<f64>,
    pub calls_per_second: Option<f64>,
    pub latency_us: Option<[f64; 2]>,
    pub rss_bytes: Option<u64>,
}

impl Line {
    /// With the medians, over `runs`, of their rates and of their p50 and p99.
    pub fn of_runs(name: String, runs: &mut [Run]) -> Self {
        runs.iter_mut().for_each(|run| run.latencies_us.sort_unstable());
        let rate = |run: &Run| run.latencies_us.len() as f64 / run.elapsed.as_secs_f64();
        let latency_us = [50, 99].map(|percent| {
            let at = |all: &[u32]| all.get(all.len() * percent / 100).copied().map(f64::from);
            median(runs.iter().filter_map(|run| at(&run.latencies_us)))
        });
        let calls_per_second = Some(median(runs.iter().map(rate)));
        Self { name, calls_per_second, latency_us: Some(latency_us), ..Self::default() }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cells = [
            self.ratio.map(|ratio| format!("{ratio:.2}")),
            self.calls_per_second.map(rate),
            self.latency_us.map(|[p50, _]| milliseconds(p50)),
            self.latency_us.map(|[_, p99]| milliseconds(p99)),
            self.rss_bytes.map(|bytes| format!("{} MiB", bytes >> 20)),
        ];
        let cells = cells.map(Option::unwrap_or_default).join(" | ");
        write!(f, "| {} | {} | {} | {cells} |", self.name, self.figure, self.peers)
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let at = |index: usize| values.get(index).copied().unwrap_or(f64::NAN);
    at(values.len().saturating_sub(1) / 2).midpoint(at(values.len() / 2))
}

pub fn rate(value: f64) -> String {
    match value {
        1e6.. => format!("{}M", three_digits(value / 1e6)),
        1e3.. => format!("{}k", three_digits(value / 1e3)),
        _ => three_digits(value),
    }
}

pub fn milliseconds(microseconds: f64) -> String {
    format!("{} ms", three_digits(microseconds / 1e3))
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
