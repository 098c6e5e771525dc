//! A way to measure for each kind of row.

mod operator;
mod proxy_cpu;
mod redis_cpu;
mod round_trips;

use anyhow::Result;

use crate::options::Options;
use crate::rows::{Measure, Row};
use crate::table::Line;

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    match row.measure {
        Measure::Relay | Measure::Tracked => Ok(vec![proxy_cpu::measure(options, row).await?]),
        Measure::RedisCpu => redis_cpu::measure(options, row).await,
        Measure::RedisRoundTrips => round_trips::measure(options, row).await,
        Measure::Operator => operator::measure(options, row).await,
    }
}
