//! Calls per CPU-second of the proxy, in runs that alternate with its peers'.

use std::time::Duration;

use anyhow::Result;

use crate::contender::{Contender, Run};
use crate::options::Options;
use crate::rows::Row;
use crate::table::{Line, median, rate};

/// The embedded store syncs its index up to a second after a write. The run pays for that too.
const AFTERMATH: Duration = Duration::from_millis(1250);

struct Score {
    contender: Contender,
    runs: Vec<Run>,
    calls_per_cpu_second: Vec<f64>,
}

impl Score {
    async fn warmed_up(contender: Contender, options: &Options, row: &Row) -> Result<Self> {
        contender.fill_history().await?;
        contender.run_for(row.load, options.warm_up()).await?;
        Ok(Self { contender, runs: Vec::new(), calls_per_cpu_second: Vec::new() })
    }

    async fn add_run(&mut self, options: &Options, row: &Row) -> Result<()> {
        let before = self.contender.process.cpu()?;
        let run = self.contender.run_for(row.load, options.time).await?;
        if self.contender.admin().is_ok() {
            tokio::time::sleep(AFTERMATH).await;
        }
        let cpu = self.contender.process.cpu_since(before)?;
        self.calls_per_cpu_second.push(run.latencies_us.len() as f64 / cpu.own);
        self.runs.push(run);
        Ok(())
    }

    fn median(&self) -> f64 {
        median(self.calls_per_cpu_second.iter().copied())
    }
}

pub async fn measure(options: &Options, row: &Row) -> Result<Line> {
    let backorder = Contender::backorder(options, row, None).await?;
    let (mut own, mut peers) = (Score::warmed_up(backorder, options, row).await?, Vec::new());
    for peer in &row.beside {
        let peer = Contender::peer(options, row, *peer).await?;
        peers.push(Score::warmed_up(peer, options, row).await?);
    }
    for _ in 0..options.runs {
        for score in std::iter::once(&mut own).chain(&mut peers) {
            score.add_run(options, row).await?;
        }
    }
    let named = peers.iter().map(|peer| format!("{} {}", peer.contender.name, rate(peer.median())));
    Ok(Line {
        figure: rate(own.median()),
        peers: named.collect::<Vec<_>>().join(", "),
        ratio: peers.iter().map(Score::median).reduce(f64::max).map(|best| own.median() / best),
        rss_bytes: Some(own.contender.process.peak_rss_bytes()?),
        ..Line::of_runs(row.name.clone(), &mut own.runs)
    })
}
