//! What a process has used, from /proc.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The unit of the times in /proc.
const TICK_SECONDS: f64 = 0.01;

pub struct Usage(PathBuf);

/// Seconds of utime + stime, over all threads.
#[derive(Clone, Copy, Default)]
pub struct Cpu {
    pub own: f64,
    /// Of the children that have ended.
    pub children: f64,
}

impl Usage {
    pub fn of(process_id: u32) -> Self {
        Self(format!("/proc/{process_id}").into())
    }

    pub fn cpu(&self) -> Result<Cpu> {
        cpu_in(&self.0)
    }

    pub fn cpu_since(&self, before: Cpu) -> Result<Cpu> {
        let now = self.cpu()?;
        ensure!(now.own > before.own, "the run was too short to measure: raise --seconds");
        Ok(Cpu { own: now.own - before.own, children: now.children - before.children })
    }

    /// The CPU seconds of each thread that is still there.
    pub fn threads(&self) -> Result<HashMap<PathBuf, f64>> {
        let threads = fs::read_dir(self.0.join("task"))?.flatten().map(|entry| entry.path());
        Ok(threads.filter_map(|it| cpu_in(&it).ok().map(|cpu| (it, cpu.own))).collect())
    }

    /// The CPU seconds of a JVM's compilers.
    pub fn compiling(&self) -> Result<f64> {
        let is_compiler = |thread: &Path| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.contains(" Compiler"))
        };
        Ok(self.threads()?.iter().filter(|(it, _)| is_compiler(it)).map(|(_, cpu)| cpu).sum())
    }

    pub fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(self.0.join("fd"))?.count())
    }

    pub fn rss_bytes(&self) -> Result<u64> {
        self.memory("VmRSS:")
    }

    pub fn peak_rss_bytes(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    /// Sets the peak to the present RSS.
    pub fn forget_peak(&self) -> Result<()> {
        Ok(fs::write(self.0.join("clear_refs"), "5")?)
    }

    fn memory(&self, field: &str) -> Result<u64> {
        let status = fs::read_to_string(self.0.join("status"))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kibibytes = line.context("the process has ended")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<u64>()? << 10)
    }
}

fn cpu_in(folder: &Path) -> Result<Cpu> {
    let stat = fs::read_to_string(folder.join("stat"))?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks = after_name.split_whitespace().skip(11).take(4).map(str::parse::<f64>);
    let [user, system, children_user, children_system] = ticks.collect::<Result<Vec<_>, _>>()?[..]
    else {
        bail!("cannot read a process's times");
    };
    let children = (children_user + children_system) * TICK_SECONDS;
    Ok(Cpu { own: (user + system) * TICK_SECONDS, children })
}
