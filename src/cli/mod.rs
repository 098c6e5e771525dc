//! The commands.

mod client;
mod demo;
mod doctor;
mod learn;
mod migrate;
mod operate;
mod repair;
mod run;
mod terminal;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    /// Relay real traffic, and draft a route for each batch method in it
    Learn(learn::Learn),
    /// Show what a mapping makes of samples or of a stored batch, sending nothing
    Explain(learn::Explain),
    /// Validate a YAML file, connecting to nothing
    Check { file: PathBuf },
    /// Try the store, the providers and the alert channels that a YAML file names
    Doctor(doctor::Doctor),
    #[command(flatten)]
    Operate(Box<operate::Operate>),
    /// Print the JSON Schema of the YAML file, for editors
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Copy a stopped ledger to another store, such as from the embedded one to Redis
    Migrate(migrate::Migrate),
    /// Keep all that the damaged embedded store of a stopped proxy still has, and list what is lost
    Repair(repair::Repair),
}

pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().event_interval(256).build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output, such as `head`, has had enough.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            format!("error: {error:#}").lines().for_each(terminal::remark);
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo => demo::play().await,
            Self::Run(run) => run.serve().await,
            Self::Learn(learn) => learn.run().await,
            Self::Explain(explain) => explain.run().await,
            Self::Schema => Ok(terminal::say_json(&crate::config::schema())?),
            Self::Migrate(migrate) => migrate.copy().await,
            Self::Repair(repair) => repair.run().await,
            Self::Doctor(doctor) => doctor.examine().await,
            Self::Operate(command) => command.run().await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "backorder", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
            Self::Check { file } => {
                let routes = Config::load(&file)?.routes;
                let tracked = routes.iter().filter(|route| route.tracked.is_some()).count();
                let file = file.display();
                let all = routes.len();
                let converting = match routes.iter().filter(|it| it.conversion.is_some()).count() {
                    0 => String::new(),
                    count => format!(", {count} converting JSON to dubbo://"),
                };
                let summary = format!("{tracked} of {all} routes tracked{converting}");
                Ok(terminal::say(format!("{file} is valid: {summary}"))?)
            }
        }
    }
}
