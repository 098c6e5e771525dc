//! The release binary beside its peers. docs/performance.md has the method.

mod admin;
mod broker;
mod contender;
mod figure;
mod java;
mod listener;
mod load;
mod measure;
mod options;
mod payload;
mod peers;
mod process;
mod product;
mod provider;
#[path = "../../tests/e2e/support/rabbitmq_server.rs"]
mod rabbitmq_server;
mod redis_server;
mod report;
mod rows;
mod target;
mod usage;
mod wire;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use options::Options;
use report::Results;
use rows::Section;
use tokio::signal::unix::{SignalKind, signal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let sections = rows::read(&options.rows)?;
    let rows = sections.iter().flat_map(|section| &section.rows);
    let chosen: Vec<_> = rows.filter(|row| options.takes(&row.name)).collect();
    ensure!(!chosen.is_empty(), "no row has such a name: see --list");
    if options.list || !options.bench {
        chosen.iter().for_each(|row| println!("{}", row.name));
        return Ok(());
    }
    if options.redraw {
        return Results::saved(&options.docs)?.publish(&sections, &options.docs);
    }
    options.prepare_dir()?;
    let results = match options.publish && !options.filters.is_empty() {
        true => Results::saved(&options.docs)?,
        false => Results::new()?,
    };
    process::prepare_self(options.load_core)?;
    let tasks = tokio::task::LocalSet::new();
    let mut terminate = signal(SignalKind::terminate())?;
    // On a signal the run is dropped, which ends its programs and removes their stores.
    tokio::select! {
        ended = tasks.run_until(run(&options, &sections, results)) => ended,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("interrupted"),
    }
}

async fn run(options: &Options, sections: &[Section], mut results: Results) -> Result<()> {
    let mut failures = Vec::new();
    results.is_shortened |= options.is_shortened();
    for section in sections {
        let rows: Vec<_> = section.rows.iter().filter(|row| options.takes(&row.name)).collect();
        for row in &rows {
            let started = Instant::now();
            let lines = measure::measure(options, row).await;
            eprintln!("{} took {} s", row.name, started.elapsed().as_secs());
            let lines = lines.map_err(|error| failures.push(format!("{}: {error:#}", row.name)));
            results.rows.insert(row.name.clone(), lines.ok());
        }
        print!("{}", results.table(&section.title, rows));
    }
    if options.publish {
        results.publish(sections, &options.docs)?;
    }
    ensure!(failures.is_empty(), "some rows failed\n{}", failures.join("\n"));
    Ok(())
}
