//! Messages per CPU-second while a full queue drains to a Java B, beside a Spring AMQP listener.

use std::collections::HashSet;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::admin::{Admin, Totals};
use crate::broker::Broker;
use crate::figure::{Figure, Line, median};
use crate::listener::free_address;
use crate::options::Options;
use crate::payload::keys::{self, Key};
use crate::process::{Process, poll};
use crate::product::{self, Setup};
use crate::rows::Row;
use crate::{java, payload};

const SERVICE: &str = "com.acme.shop.queue.Intake";
const KEYS_FILE: &str = "keys";
/// Enough to fill the row's history, and for Java's figure to stop rising.
const WARM_UP_RUNS: u16 = 4;
/// The embedded store syncs its index up to a second after a write. The run pays for that too.
const AFTERMATH: Duration = Duration::from_millis(1250);

/// What the two consumers share.
struct Rig {
    broker: Broker,
    b: Process,
    b_address: SocketAddr,
    class_path: String,
    /// In one run.
    batches: u64,
    batches_sent: u64,
}

struct Consumer {
    /// Also that of its queue.
    name: &'static str,
    process: Process,
    runs: Vec<Run>,
}

/// Messages per CPU-second.
struct Run {
    own: f64,
    provider: f64,
}

pub async fn measure(options: &Options, row: &Row) -> Result<Vec<Line>> {
    let mut rig = Rig::start(options, row).await?;
    let (mut own, admin) = rig.start_backorder(options, row).await?;
    let mut spring = rig.start_listener(options, row).await?;
    let runs = WARM_UP_RUNS + options.runs(row);
    for _ in 0..runs {
        rig.drain(&mut own, row).await?;
        rig.drain(&mut spring, row).await?;
    }
    let success = u64::from(runs) * rig.batches * row.items as u64;
    admin.settle(Totals { success, ..Totals::default() }).await?;

    let line = |part, rate: fn(&Run) -> f64| {
        let [own, peer] = [&own, &spring].map(|consumer| {
            let counted = consumer.runs.iter().skip(WARM_UP_RUNS.into());
            Figure::ItemsPerCpuSecond(median(counted.map(rate)))
        });
        Line::new(part, own).against([(spring.name, peer)])
    };
    let rss_bytes = Some(own.process.usage().peak_rss_bytes()?);
    Ok(vec![Line { rss_bytes, ..line("", |run| run.own) }, line("B", |run| run.provider)])
}

impl Rig {
    async fn start(options: &Options, row: &Row) -> Result<Self> {
        let class_path = java::build("tests/spring").await?;
        let broker = Broker::start(options).await?;
        let b_address = free_address().await?;
        let args = [&b_address.port().to_string(), KEYS_FILE];
        let b = start_java(options, options.load_core, &class_path, "BenchProvider", &args).await?;
        let batches = options.open_items(row).min(row.open_items).div_ceil(row.items as u64);
        Ok(Self { broker, b, b_address, class_path, batches, batches_sent: 0 })
    }

    async fn start_backorder(&self, options: &Options, row: &Row) -> Result<(Consumer, Admin)> {
        let name = "Backorder";
        self.broker.declare(name).await?;
        // As long as the listener waits, so that a slow broker shortens neither's batches.
        let batch = json!({"max": row.items, "wait": "1s"});
        let from = json!({"rabbitmq": self.broker.url(), "queue": name, "batch": batch});
        let mut row = row.clone();
        row.route.insert("from".into(), from);
        row.route.insert("service".into(), SERVICE.into());
        row.route.insert("protocol".into(), "dubbo".into());
        let (mut process, history) = product::start(options, &row, Setup::Usual, self.b_address)?;
        let (_, admin) = product::until_listening(&mut process).await?;
        Ok((self.once_subscribed(name, process).await?, Admin::new(admin, history)?))
    }

    async fn start_listener(&self, options: &Options, row: &Row) -> Result<Consumer> {
        let name = "Spring AMQP";
        self.broker.declare(name).await?;
        let broker_port = self.broker.port().to_string();
        let b_port = self.b_address.port().to_string();
        let args = [&broker_port, name, &b_port, &row.items.to_string()];
        let core = options.proxy_core;
        let process = start_java(options, core, &self.class_path, "BenchListener", &args).await?;
        self.once_subscribed(name, process).await
    }

    async fn once_subscribed(&self, name: &'static str, process: Process) -> Result<Consumer> {
        let look = async || Ok((self.broker.declare(name).await? > 0).then_some(()));
        poll("a consumer", look).await.with_context(|| process.last_words())?;
        Ok(Consumer { name, process, runs: Vec::new() })
    }

    /// Fills the queue while the consumer is frozen, and lets it go.
    async fn drain(&mut self, consumer: &mut Consumer, row: &Row) -> Result<()> {
        let Consumer { name, process, runs } = consumer;
        let numbers = self.batches_sent..self.batches_sent + self.batches;
        self.batches_sent = numbers.end;
        let messages = self.batches as usize * row.items;
        let file = self.b.folder().join(KEYS_FILE);
        File::create(&file)?;
        process.signal(Signal::STOP)?;
        let mut batch = payload::messages(row.items, row.message_bytes);
        self.broker.publish(name, &mut batch, numbers).await?;

        let own_before = working_seconds(process)?;
        let providers_before = working_seconds(&self.b)?;
        process.signal(Signal::CONT)?;
        let all_bytes = (messages * (size_of::<Key>() + 1)) as u64;
        let look = async || Ok((fs::metadata(&file)?.len() >= all_bytes).then_some(()));
        poll("B to get each message", look).await.with_context(|| process.last_words())?;
        sleep(AFTERMATH).await;
        let own_seconds = working_seconds(process)? - own_before;
        let providers_seconds = working_seconds(&self.b)? - providers_before;
        ensure!(own_seconds.min(providers_seconds) > 0.0, "the run was too short to measure");
        runs.push(Run {
            own: messages as f64 / own_seconds,
            provider: messages as f64 / providers_seconds,
        });

        let calls = fs::read_to_string(&file)?;
        let mut found = Vec::new();
        keys::find(calls.as_bytes(), &mut found);
        let distinct = found.iter().collect::<HashSet<_>>().len();
        ensure!(distinct == messages, "{name} gave B {distinct} of {messages} orders");
        let calls = calls.lines().count() as u64;
        let is_alike = calls.abs_diff(self.batches) <= 1 + self.batches / 20;
        ensure!(is_alike, "{name} made {calls} calls of {} batches", self.batches);
        Ok(())
    }
}

/// A JVM that has run for long compiles no more, so its compilers are left out.
fn working_seconds(process: &Process) -> Result<f64> {
    let usage = process.usage();
    Ok(usage.cpu()?.own - usage.compiling()?)
}

async fn start_java(
    options: &Options,
    core: usize,
    class_path: &str,
    class: &str,
    args: &[&str],
) -> Result<Process> {
    let class = format!("com.acme.shop.queue.{class}");
    let flags =
        "-XX:+UseSerialGC -Xms1g -Xmx1g -XX:-UseDynamicNumberOfCompilerThreads -Duser.home=.";
    let mut command = vec!["java", "-cp", class_path];
    command.extend(flags.split(' '));
    command.push(&class);
    command.extend(args);
    let mut process = Process::start(&options.dir, &[core], &command, &[])?;
    process.until(async |it| it.log().lines().any(|line| line == "ready").then_some(())).await?;
    Ok(process)
}
