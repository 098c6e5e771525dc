//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;

/// The `f_type` of tmpfs and ramfs, where an fsync costs nothing.
const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];

/// Measures Backorder beside its peers, and prints a Markdown table
#[derive(clap::Parser)]
#[command(bin_name = "scripts/bench")]
pub struct Options {
    /// Run only the rows whose name holds one of these texts
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Print the rows' names, and run nothing
    #[arg(long)]
    pub list: bool,
    /// The length of a run
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    pub time: Duration,
    /// The number of runs, of which the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    pub runs: u16,
    /// A history smaller than the default, such as 64MiB, which fills sooner
    #[arg(long, value_name = "SIZE")]
    pub history: Option<ByteSize>,
    /// The backlog of the operator's rows
    #[arg(long, value_name = "ITEMS", default_value_t = 1_000_000)]
    pub open_items: u64,
    /// The rows to choose from
    #[arg(long, value_name = "FILE", default_value = "benches/proxy/rows.yaml")]
    pub rows: PathBuf,
    /// The build to measure
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_backorder"))]
    pub binary: PathBuf,
    /// Where the stores lie, on a real disk
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    pub dir: PathBuf,
    /// The core of the proxy
    #[arg(long, value_name = "CORE", default_value_t = 1)]
    pub proxy_core: usize,
    /// The core of the load, the provider and Redis
    #[arg(long, value_name = "CORE", default_value_t = 0)]
    pub load_core: usize,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    pub bench: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    pub fn takes(&self, row: &str) -> bool {
        let row = row.to_lowercase();
        self.filters.is_empty() || self.filters.iter().any(|it| row.contains(&it.to_lowercase()))
    }

    /// Long enough to open connections and grow buffers.
    pub fn warm_up(&self) -> Duration {
        self.time / 6
    }

    pub fn prepare_dir(&self) -> Result<()> {
        std::fs::create_dir_all(&self.dir)?;
        let in_memory = IN_MEMORY.contains(&(rustix::fs::statfs(&self.dir)?.f_type as u32));
        ensure!(!in_memory, "{} is in memory: set --dir to a folder on a disk", self.dir.display());
        Ok(())
    }
}
