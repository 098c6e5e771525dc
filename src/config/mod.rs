//! The YAML file, into each module's own settings.

mod access;
mod admin;
mod answers;
mod conversion;
mod drain;
mod environment;
mod error;
mod excerpt;
mod plan;
mod proto;
mod routes;
mod schema;
mod security;
mod settings;
mod source;
mod store;
mod syntax;
#[cfg(test)]
mod tests;
mod token;
mod upstream_choice;
mod yaml;

use std::path::Path;

pub use access::Access;
pub use drain::DrainSettings;
pub use error::ConfigError;
use error::Problem;
pub use excerpt::RelayExcerpt;
pub use plan::RoutePlan;
pub use proto::load as load_proto;
pub use schema::schema;
pub use security::Security;
pub use settings::{MESSAGE_BYTES_DEFAULT, Settings};
pub use store::{open_store, open_store_to_migrate, open_store_to_serve};
pub use token::read_or_make_token;
use yaml::{deserialize, read_file};

use crate::alerting::Target;
use crate::notify::Channel;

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
        if let Some(redis) = &mut settings.store.value.redis {
            redis.resolve_paths(folder);
        }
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
        let routes = plan::routes(&settings, folder)?;
        Ok(Self { routes, targets, security, settings })
    }
}
