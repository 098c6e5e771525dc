//! ZooKeeper and the shop's programs. They keep Dubbo's defaults, so they need a network of their own.

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::calls::{Call, queries};
use crate::support::namespace::{self, HOST};
use crate::support::registry::{Kind, Registry};
use crate::support::{Jvm, Proxy, eventually, spring_class_path, without_ports};

/// All that changes at A.
pub const THROUGH_THE_PROXY: &str = "--dubbo.consumer.group=backorder";

pub async fn isolated(test: impl Future<Output = ()>) {
    // Maven needs the real network.
    spring_class_path();
    namespace::isolated(test).await;
}

pub fn zookeeper() -> String {
    format!("{HOST}:2181")
}

/// Where A reaches a replica of the proxy.
pub fn proxy_address(replica: u16) -> SocketAddr {
    format!("{HOST}:{}", 23000 + replica).parse().unwrap()
}

/// A file of config/ with this network's registry, for a [`Proxy`].
pub fn example(text: &str) -> String {
    without_ports(&serde_saphyr::from_str(&text.replace("zk1:2181", &zookeeper())).unwrap())
}

/// Returns once the proxy has registered for all five services.
pub async fn start_proxy(settings: &str, replica: u16) -> Proxy {
    let mut proxy = Proxy::unstarted(settings);
    proxy.address = proxy_address(replica);
    proxy.restart().await;
    expect_registered(|| proxy.log()).await;
    proxy
}

pub async fn expect_registered(log: impl Fn() -> String) {
    let all = |log: &String| log.matches("registered as").count() >= 5;
    eventually("five entries in the registry", async || log(), all).await;
}

pub struct Shop {
    pub b: Jvm,
    folder: TempDir,
    _registry: Registry,
}

impl Shop {
    pub async fn start() -> Self {
        let registry = Registry::start(Kind::ZooKeeper).await;
        let folder = tempfile::tempdir().unwrap();
        Self { b: start_b(&folder).await, folder, _registry: registry }
    }

    /// After B has ended. The new one has the same port and database.
    pub async fn restart_b(&mut self) {
        self.b = start_b(&self.folder).await;
    }

    /// `state` is `WELL`, `BUSY` or `UNREACHABLE`.
    pub async fn set_database(&self, state: &str) {
        self.b.ask("become", json!({"state": state})).await;
    }

    /// A consumer, with these arguments for Spring.
    pub async fn start_a(&self, args: &[&str]) -> Jvm {
        let args = args.iter().map(|arg| (*arg).to_owned()).collect();
        start("consumer.Front", &self.folder, args).await
    }

    /// What B has stored. A row that came twice counts once.
    pub fn rows(&self) -> HashSet<Value> {
        let text = fs::read_to_string(database(&self.folder)).unwrap_or_default();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn forget_rows(&self) {
        fs::remove_file(database(&self.folder)).unwrap();
    }
}

fn database(folder: &TempDir) -> PathBuf {
    folder.path().join("database")
}

async fn start_b(folder: &TempDir) -> Jvm {
    let database = format!("--database={}", database(folder).display());
    start("provider.Backend", folder, vec![database]).await
}

async fn start(class: &str, folder: &TempDir, mut args: Vec<String>) -> Jvm {
    args.push(format!("--zookeeper={}", zookeeper()));
    // A home for each process, as on machines of their own.
    let home = tempfile::tempdir_in(folder).unwrap().keep();
    let jvm = Jvm::start_spring(class, &home, &args);
    jvm.ask("start", json!({})).await;
    jvm
}

/// What A gets. A call is made again if it timed out: Dubbo's 1 s is short for a crowded machine.
pub async fn outcome(a: &Jvm, call: &Call) -> Value {
    let timed_out = |outcome: &Value| {
        outcome["threw"].as_str().is_some_and(|it| it.to_lowercase().contains("timeout"))
    };
    eventually(call.method, async || a.ask("call", call.command()).await, |it| !timed_out(it)).await
}

/// Waits until each service answers.
pub async fn warm_up(a: &Jvm) {
    for query in queries(0) {
        let answered = |outcome: &Value| !outcome["returned"].is_null();
        eventually(query.method, async || outcome(a, &query).await, answered).await;
    }
}

/// The names of the tracked routes.
pub async fn routes(proxy: &Proxy) -> Vec<String> {
    let routes = proxy.get("routes").await;
    let routes = routes.as_array().unwrap().iter();
    routes.map(|route| route["name"].as_str().unwrap().to_owned()).collect()
}
