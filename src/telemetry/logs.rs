//! The log, on stderr.

use std::io::IsTerminal;

use schemars::JsonSchema;
use serde::Deserialize;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::broker;
use crate::discovery::SECRET_LOGGING_CRATES;
use crate::units::word;

word! {
    pub enum LogFormat {
        Text = "text",
        Json = "json",
    }
}

word! {
    pub enum Level {
        Error = "error",
        Warn = "warn",
        Info = "info",
        Debug = "debug",
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LogSettings {
    /// `json` writes one object a line.
    pub format: LogFormat,
    /// The environment variable `BACKORDER_LOG` overrides it.
    pub level: Level,
    /// Writes a line for each call to stdout, with no payload.
    pub access: bool,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: Level::Info, access: false }
    }
}

impl LogSettings {
    pub fn install(&self) {
        // A library's debug lines could show headers and URLs, which hold secrets.
        let levels = format!("{},backorder={}", self.level.min(Level::Info), self.level);
        let filter = EnvFilter::try_from_env("BACKORDER_LOG").unwrap_or_else(|_| levels.into());
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
        // Saying that a line could not be written would panic, as when the log's disk is full.
        let logs = logs.with_writer(std::io::stderr).log_internal_errors(false);
        // These crates log secrets, so no level lets their lines through.
        let hushed = || SECRET_LOGGING_CRATES.iter().chain(&broker::SECRET_LOGGING_CRATES);
        let hush = filter_fn(move |line| !hushed().any(|it| line.target().starts_with(it)));
        match self.format {
            LogFormat::Text => {
                logs.with_ansi(std::io::stderr().is_terminal()).finish().with(hush).init();
            }
            LogFormat::Json => logs.json().flatten_event(true).finish().with(hush).init(),
        }
    }
}
