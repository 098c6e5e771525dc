//! Items per CPU-second of Redis, beside a layout with an entry for each item.

use anyhow::Result;

use crate::contender::Contender;
use crate::options::Options;
use crate::process::Cpu;
use crate::redis_server::RedisServer;
use crate::rows::Row;
use crate::table::{Line, median, rate};

/// The items of a run, and what they cost.
type Sample = (f64, Cpu);

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let (redis, peer) = (RedisServer::start(options).await?, RedisServer::start(options).await?);
    let backorder = Contender::backorder(options, row, Some(redis.address)).await?;
    let mut peer_calls = 0;
    backorder.fill_history().await?;
    redis.settle().await?;
    peer.entry_per_item(row.items, options.warm_up(), &mut peer_calls).await?;
    peer.settle().await?;

    let (mut runs, mut proxy_rates) = (Vec::new(), Vec::new());
    let (mut ours, mut theirs): (Vec<Sample>, Vec<Sample>) = Default::default();
    for _ in 0..options.runs {
        let (before, proxy_before) = (redis.process.cpu()?, backorder.process.cpu()?);
        let run = backorder.run_for(row.load, options.time).await?;
        redis.settle().await?;
        let calls = run.latencies_us.len() as f64;
        ours.push((calls * row.items as f64, redis.process.cpu_since(before)?));
        proxy_rates.push(calls / backorder.process.cpu_since(proxy_before)?.own);
        runs.push(run);

        let (before, calls_before) = (peer.process.cpu()?, peer_calls);
        peer.entry_per_item(row.items, options.time, &mut peer_calls).await?;
        peer.settle().await?;
        let items = (peer_calls - calls_before) as f64 * row.items as f64;
        theirs.push((items, peer.process.cpu_since(before)?));
    }

    let line = |part: &str, figure: fn(&[Sample]) -> f64| Line {
        name: format!("{}: {part}", row.name),
        figure: format!("{} items", rate(figure(&ours))),
        peers: format!("entry per item {} items", rate(figure(&theirs))),
        ratio: Some(figure(&ours) / figure(&theirs)),
        ..Line::default()
    };
    Ok(vec![
        Line {
            figure: rate(median(proxy_rates)),
            rss_bytes: Some(backorder.process.peak_rss_bytes()?),
            ..Line::of_runs(format!("{}: the proxy", row.name), &mut runs)
        },
        Line { rss_bytes: Some(redis.process.peak_rss_bytes()?), ..line("Redis", server_alone) },
        line("Redis with its AOF rewrites", with_rewrites),
    ])
}

fn server_alone(samples: &[Sample]) -> f64 {
    median(samples.iter().map(|(items, cpu)| items / cpu.own))
}

/// Over all runs together, since a rewrite falls into only some of them.
fn with_rewrites(samples: &[Sample]) -> f64 {
    let seconds: f64 = samples.iter().map(|(_, cpu)| cpu.own + cpu.children).sum();
    samples.iter().map(|(items, _)| items).sum::<f64>() / seconds
}
