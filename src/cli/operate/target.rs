//! Which proxy, and which of its routes, a command is for.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use reqwest::Url;

use crate::cli::client::{Client, TOKEN_VARIABLE, given_token};
use crate::config::Access;
use crate::operations::RouteStatus;

const DEFAULT_FILE: &str = "backorder.yaml";

#[derive(clap::Args)]
#[command(next_help_heading = "Proxy")]
pub struct RouteOptions {
    /// The route. May be left out if only one is tracked
    #[arg(long)]
    route: Option<String>,
    #[command(flatten)]
    proxy: ProxyOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Proxy")]
pub struct ProxyOptions {
    /// The proxy's YAML file, for its address and token [default: backorder.yaml, if it is here]
    #[arg(long, value_name = "FILE", env = "BACKORDER_CONFIG")]
    config: Option<PathBuf>,
    /// The proxy's admin port, with the token in BACKORDER_TOKEN [default: 127.0.0.1:9880]
    #[arg(long, value_name = "URL", env = "BACKORDER_ADMIN", hide_env_values = true)]
    admin: Option<String>,
    /// For https: the authorities to trust, as PEM [default: `admin.client_tls`, or the system's]
    #[arg(long, value_name = "FILE", env = "BACKORDER_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// For mutual TLS: the certificate to show, as PEM
    #[arg(long, value_name = "FILE", env = "BACKORDER_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", env = "BACKORDER_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl ProxyOptions {
    pub fn client(&self) -> anyhow::Result<Client> {
        // A token that was merely found here is not for a proxy somewhere else.
        let here = self.admin.is_none();
        let file = Some(Path::new(DEFAULT_FILE)).filter(|file| here && file.exists());
        let access = self.config.as_deref().or(file).map(Access::load).transpose()?;
        let access = access.or(here.then(Access::default));
        let remedy = || format!("no token: set {TOKEN_VARIABLE}, or give --config FILE");
        let token = match given_token() {
            Some(token) => token,
            None => access.as_ref().with_context(remedy)?.token().with_context(remedy)?,
        };
        let access = access.unwrap_or_default();
        let admin = self.admin.clone().unwrap_or(access.url());
        let mut tls = access.client_tls();
        tls.ca_file = self.tls_ca.clone().or(tls.ca_file);
        tls.cert_file = self.tls_cert.clone().or(tls.cert_file);
        tls.key_file = self.tls_key.clone().or(tls.key_file);
        let admin = if admin.contains("://") { admin } else { format!("http://{admin}") };
        let url = Url::parse(&admin).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Client::new(url.context("write --admin like http://127.0.0.1:9880")?, token, &tls)
    }
}

impl RouteOptions {
    pub fn route_name(&self) -> Option<&str> {
        self.route.as_deref()
    }

    /// The route that was named, or else all.
    pub async fn routes(&self) -> anyhow::Result<(Client, Vec<RouteStatus>)> {
        let client = self.proxy.client()?;
        let routes = match &self.route {
            Some(route) => vec![client.route(route).await?],
            None => client.routes().await?,
        };
        Ok((client, routes))
    }

    pub async fn route(&self) -> anyhow::Result<(Client, RouteStatus)> {
        let (client, mut routes) = self.routes().await?;
        let names: Vec<_> = routes.iter().map(|route| route.name.as_str()).collect();
        ensure!(names.len() < 2, "give --route, as there are several: {}", names.join(", "));
        let Some(route) = routes.pop() else { bail!("the proxy tracks no route") };
        Ok((client, route))
    }
}
