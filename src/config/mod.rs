//! The YAML file, into each module's own settings, and those into a running proxy.

mod access;
mod answers;
mod environment;
mod ports;
mod proto;
mod routes;
mod schema;
mod security;
mod server;
mod settings;
mod store;
mod syntax;
mod tapped;
#[cfg(test)]
mod tests;
mod token;

use std::path::{Path, PathBuf};

pub use access::Access;
pub use proto::load as load_proto;
pub use routes::RoutePlan;
pub use schema::schema;
pub use security::Security;
use serde_saphyr::Spanned;
pub use server::Server;
pub use settings::Settings;
pub use tapped::TappedRelay;

use crate::delivery::Target;
use crate::notify::Channel;
use crate::units::utf8_text;

/// What is wrong with a file, where, and the remedy. It never quotes the file, which holds secrets.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {problem}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    pub file: PathBuf,
    pub line: Option<u64>,
    pub problem: String,
}

/// A [`ConfigError`] that does not yet know its file.
struct Problem(Option<u64>, String);

impl Problem {
    fn at<T>(place: &Spanned<T>, problem: impl ToString) -> Self {
        Self(Some(place.referenced.line()), problem.to_string())
    }

    fn of(self, file: &Path) -> ConfigError {
        ConfigError { file: file.to_owned(), line: self.0, problem: self.1 }
    }
}

/// Settings that are known to work together. Making one connects to nothing.
pub struct Config {
    pub settings: Settings,
    pub routes: Vec<RoutePlan>,
    pub targets: Vec<Target>,
    pub security: Security,
}

impl Config {
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read_file(file)?, file)
    }

    /// Relative paths in `text` start beside `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let folder = file.parent().unwrap_or(Path::new(""));
        let config = environment::expand(text, |name| std::env::var(name).ok())
            .and_then(|text| Self::check(deserialize(&text)?, folder));
        config.map_err(|problem| problem.of(file))
    }

    fn check(mut settings: Settings, folder: &Path) -> Result<Self, Problem> {
        settings.check()?;
        settings.store.value.path = Some(folder.join(settings.store.value.folder()));
        settings.store.value.redis.iter_mut().for_each(|redis| redis.resolve_paths(folder));
        let console = settings.admin.url.clone();
        let scheme = if settings.admin.tls.is_some() { "https" } else { "http" };
        let console = console.unwrap_or_else(|| format!("{scheme}://{}/", settings.admin.listen));
        let mut targets = Vec::new();
        for (name, channel) in &mut settings.notify {
            channel.value.resolve_paths(folder);
            let channel = Channel::new(&channel.value).map_err(|why| Problem::at(channel, why))?;
            targets.push(Target { name: name.clone(), channel, console: Some(console.clone()) });
        }
        let security = Security::load(&settings, folder)?;
        Ok(Self { routes: routes::plan(&settings, folder)?, targets, security, settings })
    }
}

fn read_file(file: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(file).map_err(|error| Problem(None, error.to_string()).of(file))?;
    let text = utf8_text(&bytes).map_err(|why| Problem(None, why.into()).of(file))?;
    Ok(text.to_owned())
}

fn deserialize<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let options = serde_saphyr::options! { with_snippet: false, coerce_quoted_scalars: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let line = error.location().map(|place| place.line());
        Problem(line, syntax::with_remedy(&said, text, line))
    })
}
