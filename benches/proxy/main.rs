//! The release binary beside its peers. docs/performance.md has the method.

mod admin;
mod contender;
mod listener;
mod load;
mod measure;
mod options;
mod payload;
mod peers;
mod process;
mod product;
mod provider;
mod redis_server;
mod rows;
mod table;
mod wire;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use options::Options;
use rows::Row;
use tokio::signal::unix::{SignalKind, signal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let mut rows = rows::read(&options.rows)?;
    rows.retain(|row| options.takes(&row.name));
    ensure!(!rows.is_empty(), "no row has such a name: see --list");
    if options.list || !options.bench {
        rows.iter().for_each(|row| println!("{}", row.name));
        return Ok(());
    }
    options.prepare_dir()?;
    process::pin_self(options.load_core)?;
    let (tasks, mut terminate) = (tokio::task::LocalSet::new(), signal(SignalKind::terminate())?);
    // On a signal the run is dropped, which ends its programs and removes their stores.
    tokio::select! {
        ended = tasks.run_until(run(&options, &rows)) => ended,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("interrupted"),
    }
}

async fn run(options: &Options, rows: &[Row]) -> Result<()> {
    println!("{}", table::HEAD);
    let mut failures = Vec::new();
    for row in rows {
        match measure::measure(options, row).await {
            Ok(lines) => lines.iter().for_each(|line| println!("{line}")),
            Err(error) => {
                let (name, figure) = (row.name.clone(), "FAILED".to_owned());
                println!("{}", table::Line { name, figure, ..table::Line::default() });
                failures.push(format!("{}: {error:#}", row.name));
            }
        }
    }
    ensure!(failures.is_empty(), "some rows failed\n{}", failures.join("\n"));
    Ok(())
}
