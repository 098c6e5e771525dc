//! `backorder run`.

use std::path::{Path, PathBuf};

use super::client::given_token;
use crate::config::Config;
use crate::server;
use crate::units::Address;

#[derive(clap::Args)]
pub struct Run {
    /// The YAML settings
    #[arg(required_unless_present = "to", conflicts_with = "to")]
    file: Option<PathBuf>,
    /// With no file: relay every call to this provider, and track nothing
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<Address>,
    /// Where A calls, in place of `listen`
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<Address>,
    /// The admin port, in place of `admin.listen`
    #[arg(long, value_name = "HOST:PORT")]
    admin: Option<Address>,
}

impl Run {
    pub async fn serve(self) -> anyhow::Result<()> {
        let scratch = self.to.as_ref().map(|_| tempfile::tempdir()).transpose()?;
        let read = || self.read(scratch.as_ref().map(|scratch| scratch.path()));
        let config = read()?;
        config.settings.log.install();
        server::run(config, read).await
    }

    /// `scratch` is a folder for the store, where there is no file.
    fn read(&self, scratch: Option<&Path>) -> anyhow::Result<Config> {
        let mut config = match self.to.as_ref().zip(scratch) {
            Some((to, scratch)) => {
                let listen = self.listen.clone().unwrap_or(Address::loopback(20880));
                let text = format!("listen: '{listen}'\nupstreams: {{b: {{addresses: ['{to}']}}}}");
                let config = Config::parse(&text, &scratch.join("relay.yaml"));
                config.map_err(|error| anyhow::anyhow!("--to {to}: {}", error.problem))?
            }
            None => Config::load(&self.file.clone().unwrap_or_default())?,
        };
        let settings = &mut config.settings;
        settings.listen = self.listen.clone().unwrap_or(settings.listen.clone());
        settings.admin.listen = self.admin.clone().unwrap_or(settings.admin.listen.clone());
        if scratch.is_some() {
            // The commands would not find a token that is made in the scratch folder.
            settings.admin.token = given_token();
        }
        Ok(config)
    }
}
