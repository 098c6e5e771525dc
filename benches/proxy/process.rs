//! A program under measurement: pinned to one core, in a folder of its own, ended when dropped.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::net::TcpStream;

const LOG: &str = "output.log";
/// The unit of the times in /proc.
const TICK_SECONDS: f64 = 0.01;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Process {
    child: Child,
    folder: TempDir,
}

/// Seconds of utime + stime, over all threads.
#[derive(Clone, Copy, Default)]
pub struct Cpu {
    pub own: f64,
    /// Of the children that have ended.
    pub children: f64,
}

impl Process {
    /// Runs `command` in a new folder under `parent`, which holds `files`.
    pub fn start(
        parent: &Path,
        core: usize,
        command: &[&str],
        files: &[(&str, &str)],
    ) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        for (name, text) in files {
            fs::write(folder.path().join(name), text)?;
        }
        let log = File::create(folder.path().join(LOG))?;
        let mut taskset = Command::new("taskset");
        taskset.args(["-c", &core.to_string()]).args(command).current_dir(&folder);
        let child = taskset.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        Ok(Self { child: child.context("cannot run taskset")?, folder })
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join(LOG)).unwrap_or_default()
    }

    /// The last lines of its output, for an error's text.
    pub fn last_words(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!("its last output: {:?}", &lines[lines.len().saturating_sub(5)..])
    }

    /// Waits until `ready` gives a value, and fails at once if the process ends.
    pub async fn until<T>(&mut self, ready: impl AsyncFn(&Self) -> Option<T>) -> Result<T> {
        poll("a program to start", async || {
            ensure!(self.child.try_wait()?.is_none(), "a program ended; {}", self.last_words());
            Ok(ready(self).await)
        })
        .await
    }

    pub async fn until_listening(&mut self, address: SocketAddr) -> Result<()> {
        self.until(async |_| TcpStream::connect(address).await.ok().map(drop)).await
    }

    pub fn cpu(&self) -> Result<Cpu> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default();
        let ticks = after_name.split_whitespace().skip(11).take(4).map(str::parse::<f64>);
        let [user, system, children_user, children_system] =
            ticks.collect::<Result<Vec<_>, _>>()?[..]
        else {
            bail!("cannot read a process's times");
        };
        let children = (children_user + children_system) * TICK_SECONDS;
        Ok(Cpu { own: (user + system) * TICK_SECONDS, children })
    }

    pub fn cpu_since(&self, before: Cpu) -> Result<Cpu> {
        let now = self.cpu()?;
        ensure!(now.own > before.own, "the run was too short to measure: raise --seconds");
        Ok(Cpu { own: now.own - before.own, children: now.children - before.children })
    }

    pub fn peak_rss_bytes(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = line.context("the process has ended")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<u64>()? << 10)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Pins the benchmark itself, which is the load and the provider.
pub fn pin_self(core: usize) -> Result<()> {
    let mut taskset = Command::new("taskset");
    taskset.args(["-acp", &core.to_string(), &std::process::id().to_string()]);
    let pinned = taskset.stdout(Stdio::null()).status().context("cannot run taskset")?.success();
    ensure!(pinned, "cannot run on core {core}: set --load-core");
    Ok(())
}

pub async fn poll<T>(what: &str, mut check: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        ensure!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
