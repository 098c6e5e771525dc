//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use crate::rows::Row;

/// The `f_type` of tmpfs and ramfs, where an fsync costs nothing.
const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];

/// Measures Backorder beside its peers, and prints Markdown tables
#[derive(clap::Parser)]
#[command(bin_name = "scripts/bench")]
pub struct Options {
    /// Run only the rows whose name holds one of these texts
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Print the rows' names, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Save the results, and write the tables and the chart into the docs. With a filter, the other
    /// rows keep their saved results
    #[arg(long)]
    pub publish: bool,
    /// Write the tables and the chart from the saved results, and run nothing
    #[arg(long, conflicts_with_all = ["publish", "filters"])]
    pub redraw: bool,
    /// The folder of performance.md, performance.svg and performance.json
    #[arg(long, value_name = "DIR", default_value = "docs")]
    pub docs: PathBuf,
    /// The length of a run [default: 2, or 1 for a row with no target]
    #[arg(long, value_parser = seconds)]
    seconds: Option<Duration>,
    /// The number of runs, of which the median counts [default: 3, or 2 for a row with no target]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    runs: Option<u16>,
    /// A history smaller than the default, such as 64MiB, which fills sooner
    #[arg(long, value_name = "SIZE")]
    pub history: Option<ByteSize>,
    /// A backlog other than the row's own, for the large ledger, the drain and the receipts
    #[arg(long, value_name = "ITEMS")]
    pub open_items: Option<u64>,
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

    pub fn time(&self, row: &Row) -> Duration {
        self.seconds.unwrap_or(Duration::from_secs(if row.targets.is_empty() { 1 } else { 2 }))
    }

    pub fn runs(&self, row: &Row) -> u16 {
        self.runs.unwrap_or(if row.targets.is_empty() { 2 } else { 3 })
    }

    /// Long enough to open connections and grow buffers.
    pub fn warm_up(&self, row: &Row) -> Duration {
        self.time(row) / 5
    }

    pub fn open_items(&self, row: &Row) -> u64 {
        self.open_items.unwrap_or(row.open_items)
    }

    /// Whether the runs do less than docs/performance.md says.
    pub fn is_shortened(&self) -> bool {
        self.seconds.is_some_and(|time| time < Duration::from_secs(2))
            || self.runs.is_some_and(|runs| runs < 3)
            || self.history.is_some()
            || self.open_items.is_some()
    }

    pub fn prepare_dir(&self) -> Result<()> {
        std::fs::create_dir_all(&self.dir)?;
        let in_memory = IN_MEMORY.contains(&(rustix::fs::statfs(&self.dir)?.f_type as u32));
        ensure!(!in_memory, "{} is in memory: set --dir to a folder on a disk", self.dir.display());
        Ok(())
    }
}
