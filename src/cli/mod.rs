//! The commands.

mod client;
mod demo;
mod migrate;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::Config;

/// A proxy for Apache Dubbo that records each batch and resends the items a provider forgot.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the real proxy between a built-in consumer and a flaky provider
    Demo,
    /// Serve
    Run(run::Run),
    /// Validate a YAML file, connecting to nothing
    Check { file: PathBuf },
    /// Copy a stopped ledger to another store, such as from the embedded one to Redis
    Migrate(migrate::Migrate),
}

pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().event_interval(256).build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo => demo::play().await,
            Self::Run(run) => run.serve().await,
            Self::Migrate(migrate) => migrate.copy().await,
            Self::Check { file } => {
                let routes = Config::load(&file)?.routes;
                let tracked = routes.iter().filter(|route| route.tracked.is_some()).count();
                println!(
                    "{} is valid: {tracked} of {} routes tracked",
                    file.display(),
                    routes.len()
                );
                Ok(())
            }
        }
    }
}
