//! A way to measure for each kind of row.

mod backlog;
mod commands;
mod cores;
mod drain;
mod idle;
mod latency;
mod ledger;
mod proxy_cpu;
mod queue;
mod reading;
mod receipts;
mod redis_cpu;
mod round_trips;

use anyhow::{Result, ensure};

use crate::figure::Line;
use crate::options::Options;
use crate::rows::{Measure, Row};

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let lines = match row.measure {
        Measure::ProxyCpu => proxy_cpu::measure(options, row).await,
        Measure::RedisCpu => redis_cpu::measure(options, row).await,
        Measure::RoundTrips => round_trips::measure(options, row).await,
        Measure::Reading => reading::measure(options, row).await,
        Measure::Latency => latency::measure(options, row).await,
        Measure::Ledger => ledger::measure(options, row).await,
        Measure::Receipts => receipts::measure(options, row).await,
        Measure::Idle => idle::measure(options, row).await,
        Measure::Drain => drain::measure(options, row).await,
        Measure::Queue => queue::measure(options, row).await,
        Measure::HotKey => backlog::hot_key(options, row).await,
        Measure::SlowProvider => backlog::slow_provider(options, row).await,
        Measure::FarRedis => backlog::far_redis(options, row).await,
        Measure::Cores => cores::measure(options, row).await,
    }?;
    let judged = lines.iter().filter_map(|line| row.standing(line)).count();
    ensure!(judged == row.targets.len(), "one of its targets fits none of its lines");
    Ok(lines)
}
