//! A program under measurement: pinned, in a folder of its own, ended when dropped.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::usage::Usage;

const LOG: &str = "output.log";
const PATIENCE: Duration = Duration::from_secs(300);
const QUIET_FOR: Duration = Duration::from_millis(500);
const QUIET_CPU_SHARE: f64 = 0.05;

pub struct Process {
    child: Child,
    taskset: Command,
    folder: TempDir,
}

impl Process {
    /// Runs `command` in a new folder under `parent`, which holds `files`.
    pub fn start(
        parent: &Path,
        cores: &[usize],
        command: &[&str],
        files: &[(&str, &str)],
    ) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        for (name, text) in files {
            fs::write(folder.path().join(name), text)?;
        }
        let cores: Vec<_> = cores.iter().map(usize::to_string).collect();
        let mut taskset = Command::new("taskset");
        taskset.args(["-c", &cores.join(",")]).args(command).current_dir(&folder);
        Ok(Self { child: spawn(&mut taskset, folder.path())?, taskset, folder })
    }

    /// With SIGKILL. Its folder stays.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// In the same folder, after a [`kill`](Self::kill).
    pub fn start_again(&mut self) -> Result<()> {
        self.child = spawn(&mut self.taskset, self.folder.path())?;
        Ok(())
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn usage(&self) -> Usage {
        Usage::of(self.child.id())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join(LOG)).unwrap_or_default()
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

    pub async fn until_ended(&mut self) -> Result<()> {
        let status = poll("a program to end", async || Ok(self.child.try_wait()?)).await?;
        ensure!(status.success(), "a program ended with {status}; {}", self.last_words());
        Ok(())
    }

    /// Waits for the background work that no total shows.
    pub async fn until_quiet(&self) -> Result<()> {
        poll("a program to come to rest", async || {
            Ok((self.cpu_share_over(QUIET_FOR).await? < QUIET_CPU_SHARE).then_some(()))
        })
        .await
    }

    /// The share of a core that it uses from now on.
    pub async fn cpu_share_over(&self, time: Duration) -> Result<f64> {
        let before = self.usage().cpu()?.own;
        sleep(time).await;
        Ok((self.usage().cpu()?.own - before) / time.as_secs_f64())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(taskset: &mut Command, folder: &Path) -> Result<Child> {
    let log = File::create(folder.join(LOG))?;
    let child = taskset.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
    child.context("cannot run taskset")
}

/// Pins the benchmark itself, which is the load and the provider, and lets it open many connections.
pub fn prepare_self(core: usize) -> Result<()> {
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files })?;
    let mut taskset = Command::new("taskset");
    taskset.args(["-acp", &core.to_string(), &std::process::id().to_string()]);
    let pinned = taskset.stdout(Stdio::null()).status().context("cannot run taskset")?.success();
    ensure!(pinned, "cannot run on core {core}: set --load-core");
    Ok(())
}

/// Its pauses grow with the wait, so that a wait is timed to a twentieth and a long one costs little.
pub async fn poll<T>(what: &str, mut check: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        ensure!(started.elapsed() < PATIENCE, "waited {PATIENCE:?} for {what}");
        sleep(
            (started.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(100)),
        )
        .await;
    }
}
