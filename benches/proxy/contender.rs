//! A proxy between a load and a provider of its own.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::admin::{Admin, Totals};
use crate::load::{Expect, Load, Run, Shape};
use crate::options::Options;
use crate::payload::Format;
use crate::process::Process;
use crate::product::Setup;
use crate::provider::{Provider, Script};
use crate::rows::{Peer, Row};
use crate::{peers, product};

/// What is in flight on each connection while a ledger is filled: much, so that commits are large.
const FILLING_CALLS_MAX: usize = 64;
const FILLING_ITEMS_MAX: usize = 6400;
const FILLING_BYTES_MAX: usize = 2 << 20;

pub struct Contender {
    pub name: &'static str,
    pub process: Process,
    pub script: Script,
    pub address: SocketAddr,
    pub provider: Provider,
    pub expect: Expect,
    admin: Option<Admin>,
    /// All that it has been sent.
    pub calls: Cell<u64>,
    /// What the ledger must come to.
    pub totals: RefCell<Totals>,
    /// The SUCCESS items that have an operator's word and not the provider's.
    pub resolved: Cell<u64>,
}

impl Contender {
    pub async fn backorder(options: &Options, row: &Row, setup: Setup) -> Result<Self> {
        let provider = Provider::start(row.script()).await?;
        let (mut process, history_bytes) = product::start(options, row, setup, provider.address())?;
        let (address, admin) = product::until_listening(&mut process).await?;
        let admin = (!row.relayed).then(|| Admin::new(admin, history_bytes)).transpose()?;
        let relay = Self::new("Backorder", (process, address), provider);
        Ok(Self { admin, expect: row.expect, ..relay })
    }

    pub async fn peer(options: &Options, row: &Row, peer: Peer) -> Result<Self> {
        let other_setup = match peer {
            Peer::Hessian2 => {
                Some(("Hessian2", Row { format: row.format.with_hessian2(), ..row.clone() }))
            }
            Peer::Batch => Some((
                "a batch of one",
                Row { single: false, route: Default::default(), ..row.clone() },
            )),
            Peer::OneRoute => Some(("one route", Row { routes: 1, ..row.clone() })),
            Peer::TripleJson => {
                Some(("JSON to Triple", Row { format: Format::TripleJson, ..row.clone() }))
            }
            Peer::Haproxy | Peer::Nginx => None,
        };
        if let Some((name, row)) = other_setup {
            return Ok(Self { name, ..Self::backorder(options, &row, Setup::Usual).await? });
        }
        let provider = Provider::start(row.script()).await?;
        let to = provider.address();
        Ok(match peer {
            Peer::Nginx => Self::new("nginx", peers::nginx(options, to).await?, provider),
            _ => Self::new("HAProxy", peers::haproxy(options, row.format, to).await?, provider),
        })
    }

    fn new(name: &'static str, server: (Process, SocketAddr), provider: Provider) -> Self {
        let (process, address) = server;
        let script = provider.state.script.get();
        Self {
            name,
            process,
            script,
            address,
            provider,
            expect: Default::default(),
            admin: Default::default(),
            calls: Default::default(),
            totals: Default::default(),
            resolved: Default::default(),
        }
    }

    pub fn admin(&self) -> Result<&Admin> {
        self.admin.as_ref().context("the row is not tracked")
    }

    /// Sends SIGKILL, and returns the time from the next start until it is ready and has answered a call.
    pub async fn crash(&mut self) -> Result<Duration> {
        self.process.kill();
        let started = Instant::now();
        self.process.start_again()?;
        let (address, admin) = product::until_listening(&mut self.process).await?;
        let admin = Admin::new(admin, self.admin()?.history_bytes_max)?;
        admin.check_ready().await?;
        self.address = address;
        self.admin = Some(admin);
        self.send(self.script, Shape::ONE_CALLER, 1).await?;
        Ok(started.elapsed())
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
        let run = load.run(self.address, shape, stop).await;
        if let Some(fault) = self.provider.state.fault.take() {
            return Err(fault.context(format!("{} broke the protocol", self.name)));
        }
        let context = || format!("{} failed; {}", self.name, self.process.last_words());
        let run = run.with_context(context)?;
        let calls = run.latencies_us.len() as u64;
        self.calls.update(|before| before + calls);
        let mut totals = self.totals.borrow_mut();
        let status = if script.fails { &mut totals.error } else { &mut totals.success };
        *status += calls * script.calls.items as u64;
        Ok(run)
    }

    pub async fn send(&self, script: Script, shape: Shape, calls: u64) -> Result<Run> {
        self.load(script, shape, calls, std::future::pending()).await
    }

    /// Sends so many calls as quickly as it can.
    pub async fn fill(&self, script: Script, calls: u64) -> Result<Run> {
        let by_bytes = FILLING_BYTES_MAX / script.calls.request(0).len();
        let depth =
            by_bytes.min(FILLING_ITEMS_MAX / script.calls.items).clamp(1, FILLING_CALLS_MAX);
        self.send(script, Shape::Closed { connections: 4, depth }, calls).await
    }

    pub async fn run_until(&self, shape: Shape, stop: impl Future<Output = ()>) -> Result<Run> {
        self.load(self.script, shape, u64::MAX, stop).await
    }

    /// One run, and all the work that it leaves behind.
    pub async fn run_for(&self, shape: Shape, time: Duration) -> Result<Run> {
        let run = self.run_until(shape, async { tokio::time::sleep(time).await }).await?;
        self.settle().await?;
        Ok(run)
    }

    /// Fails unless every tracked item ends as it should, each SUCCESS with the provider's word.
    pub async fn settle(&self) -> Result<()> {
        let Some(admin) = &self.admin else { return Ok(()) };
        let totals = *self.totals.borrow();
        admin.settle(totals).await?;
        let done = self.provider.state.done.get();
        let success = totals.success - self.resolved.get();
        ensure!(done >= success, "{success} items are SUCCESS, but the provider took only {done}");
        Ok(())
    }

    pub async fn warm_up(&self, options: &Options, row: &Row) -> Result<()> {
        self.fill_history().await?;
        self.run_for(row.load, options.warm_up(row)).await.map(drop)
    }

    /// Sends a tenth more than the history can hold, so that trimming is at work from then on.
    pub async fn fill_history(&self) -> Result<()> {
        let Some(admin) = &self.admin else { return Ok(()) };
        let script = Script { calls: self.script.calls, ..Script::default() };
        let limit = admin.history_bytes_max;
        self.fill(script, 1).await?;
        self.settle().await?;
        let call_bytes = admin.status().await?.history_bytes.max(1);
        self.fill(script, (limit + limit / 10) / call_bytes).await?;
        self.settle().await?;
        let held = admin.status().await?.history_bytes;
        ensure!(held > limit / 10 * 8, "the history holds only {held} of {limit} bytes");
        Ok(())
    }
}
