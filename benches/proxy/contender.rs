//! A proxy between a load and a provider of its own.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::admin::Admin;
use crate::load::{Expect, Load, Shape};
use crate::options::Options;
use crate::process::Process;
use crate::provider::{Provider, Script};
use crate::rows::{Peer, Row};
use crate::{peers, product};

/// Deep, so that a ledger is filled in large commits.
pub const FILLING: Shape = Shape(4, 64);

pub struct Contender {
    pub name: &'static str,
    pub process: Process,
    pub script: Script,
    address: SocketAddr,
    provider: Provider,
    expect: Expect,
    admin: Option<Admin>,
    /// All that it has been sent.
    pub calls: Cell<u64>,
    items: Cell<u64>,
}

pub struct Run {
    pub elapsed: Duration,
    /// One for each call.
    pub latencies_us: Vec<u32>,
}

impl Contender {
    pub async fn backorder(
        options: &Options,
        row: &Row,
        redis: Option<SocketAddr>,
    ) -> Result<Self> {
        let provider = Provider::start(row.script()).await?;
        let (process, address, admin) =
            product::start(options, row, provider.address(), redis).await?;
        let relay = Self::new("Backorder", (process, address), provider);
        Ok(Self { admin, expect: row.expect, ..relay })
    }

    pub async fn peer(options: &Options, row: &Row, peer: Peer) -> Result<Self> {
        if peer == Peer::Hessian2 {
            let row = Row { format: row.format.with_hessian2(), ..row.clone() };
            return Ok(Self { name: "Hessian2", ..Self::backorder(options, &row, None).await? });
        }
        let provider = Provider::start(row.script()).await?;
        let to = provider.address();
        Ok(match peer {
            Peer::Nginx => Self::new("nginx", peers::nginx(options, to).await?, provider),
            _ => Self::new("HAProxy", peers::haproxy(options, row.format, to).await?, provider),
        })
    }

    fn new(name: &'static str, server: (Process, SocketAddr), provider: Provider) -> Self {
        let ((process, address), script) = (server, provider.state.script.get());
        let (expect, calls, items) = Default::default();
        Self { name, process, script, address, provider, expect, admin: None, calls, items }
    }

    pub fn admin(&self) -> Result<&Admin> {
        self.admin.as_ref().context("the row is not tracked")
    }

    /// Makes `calls` calls, or fewer if `stop` comes first.
    async fn load(
        &self,
        script: Script,
        shape: Shape,
        calls: u64,
        stop: impl Future<Output = ()>,
    ) -> Result<Run> {
        self.provider.state.script.set(script);
        let first = self.calls.get();
        let load = Load::new(script, self.expect, first..first.saturating_add(calls));
        let (started, mut running) =
            (Instant::now(), std::pin::pin!(load.run(self.address, shape)));
        let latencies_us = tokio::select! {
            ended = &mut running => ended,
            () = stop => {
                load.stop();
                running.await
            }
        };
        let elapsed = started.elapsed();
        if let Some(fault) = self.provider.state.fault.take() {
            return Err(fault.context(format!("{} broke the protocol", self.name)));
        }
        let context = || format!("{} failed; {}", self.name, self.process.last_words());
        let latencies_us = latencies_us.with_context(context)?;
        let calls = latencies_us.len() as u64;
        self.calls.update(|before| before + calls);
        self.items.update(|before| before + calls * script.items as u64);
        Ok(Run { elapsed, latencies_us })
    }

    pub async fn send(&self, script: Script, shape: Shape, calls: u64) -> Result<Run> {
        self.load(script, shape, calls, std::future::pending()).await
    }

    pub async fn run_until(&self, shape: Shape, stop: impl Future<Output = ()>) -> Result<Run> {
        self.load(self.script, shape, u64::MAX, stop).await
    }

    /// One run, and all the work that it leaves behind.
    pub async fn run_for(&self, shape: Shape, time: Duration) -> Result<Run> {
        let run = self.run_until(shape, tokio::time::sleep(time)).await?;
        self.settle(0).await?;
        Ok(run)
    }

    /// Fails unless every tracked item but `errors` ends as SUCCESS, with the provider's word for it.
    pub async fn settle(&self, errors: u64) -> Result<()> {
        let Some(admin) = &self.admin else { return Ok(()) };
        admin.settle(self.items.get(), errors).await?;
        let (done, success) = (self.provider.state.done.get(), self.items.get() - errors);
        ensure!(done >= success, "{success} items are SUCCESS, but the provider took only {done}");
        Ok(())
    }

    /// Sends a tenth more than the history can hold, so that trimming is at work from then on.
    pub async fn fill_history(&self) -> Result<()> {
        let Some(admin) = &self.admin else { return Ok(()) };
        let script = Script { format: self.script.format, items: 100, ..Script::default() };
        let (trial, limit) = (20, admin.history_bytes_max);
        self.send(script, FILLING, trial).await?;
        self.settle(0).await?;
        let call_bytes = (admin.status().await?.history_bytes / trial).max(1);
        self.send(script, FILLING, (limit + limit / 10) / call_bytes).await?;
        self.settle(0).await?;
        let held = admin.status().await?.history_bytes;
        ensure!(held > limit / 10 * 8, "the history holds only {held} of {limit} bytes");
        Ok(())
    }
}
