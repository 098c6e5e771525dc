//! The log, on stderr.

use std::io::IsTerminal;

use schemars::JsonSchema;
use serde::Deserialize;
use tracing_subscriber::EnvFilter;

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
}

impl Default for LogSettings {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: Level::Info }
    }
}

impl LogSettings {
    pub fn install(&self) {
        // A library's debug lines could show headers and URLs, which hold secrets.
        let levels = format!("{},backorder={}", self.level.min(Level::Info), self.level);
        let filter = EnvFilter::try_from_env("BACKORDER_LOG").unwrap_or_else(|_| levels.into());
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
        let logs = logs.with_writer(std::io::stderr);
        match self.format {
            LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => logs.json().flatten_event(true).init(),
        }
    }
}
