//! `backorder run`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, Server};
use crate::telemetry::Exporter;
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
        let traces = config.settings.traces.as_ref().map(Exporter::start).transpose()?;

        // The usual soft limit of 1,024 files is far below the limit on connections.
        let most_files = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
        let (mut stop, mut hangup) = (pin!(stop_signal()?), signal(SignalKind::hangup())?);
        let mut server = Server::start(config).await?;
        let mut requests = server.reload_requests();
        // It must serve even if this goes to a file on a full disk.
        let (calls, admin) = (server.address, server.admin_address);
        _ = writeln!(std::io::stdout(), "listening on {calls}, admin on {admin}");
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                _ = hangup.recv() => drop(server.reload(read(), "SIGHUP").await),
                Some(asked) = requests.recv() => {
                    _ = asked.outcome.send(server.reload(read(), &asked.who).await);
                }
            }
        }
        drop(requests);
        tracing::info!("stopping");
        server.stop().await;
        if let Some(traces) = traces {
            traces.finish().await;
        }
        Ok(())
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
        Ok(config)
    }
}

/// Listens from now on for Ctrl-C and SIGTERM.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
