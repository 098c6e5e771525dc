//! `backorder learn`, and its draft as a user would run it.

use std::fs::{self, File};
use std::net::SocketAddr;

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Child;

use super::redis_server::signal_pid;
use super::{Cli, PATIENCE, eventually};

pub struct Learner {
    folder: TempDir,
    process: Child,
}

impl Learner {
    /// `options` say where B is, and that A calls at `listen`.
    pub async fn start(listen: SocketAddr, options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let mut cli = Cli::new(folder.path(), &format!("learn {options}"));
        let process = cli.0.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let learner = Self { folder, process };
        let look = async || (TcpStream::connect(listen).await.is_ok(), learner.log());
        eventually("`learn` to listen", look, |(listens, _)| *listens).await;
        learner
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub async fn finish(mut self) -> Draft {
        signal_pid(self.process.id().unwrap(), "TERM");
        let status = tokio::time::timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap();
        assert!(status.success(), "{}", self.log());
        let text = fs::read_to_string(self.folder.path().join("backorder.yaml"));
        Draft(text.unwrap_or_else(|error| panic!("no draft: {error}\n{}", self.log())))
    }
}

pub struct Draft(pub String);

impl Draft {
    /// For a [`Proxy`](super::Proxy). Only `mode` is edited: `subset` where replies name items.
    pub fn with_resending(&self) -> String {
        let mut settings: Value = serde_saphyr::from_str(&self.0).unwrap();
        let routes = settings.get_mut("routes").and_then(Value::as_array_mut);
        for route in routes.into_iter().flatten().filter(|route| route["resend"].is_object()) {
            let mode = if route["reply"]["rows"].is_array() { "subset" } else { "whole" };
            route["resend"]["mode"] = mode.into();
        }
        without_ports(&settings)
    }
}

/// A whole file's settings as YAML, but for those that a [`Proxy`](super::Proxy) writes itself.
pub fn without_ports(settings: &Value) -> String {
    let sections = settings.as_object().unwrap().iter();
    let kept = sections.filter(|(name, _)| !["listen", "admin"].contains(&name.as_str()));
    kept.map(|(name, section)| format!("{name}: {section}\n")).collect()
}
