//! Real faults against the binary, on both stores. See docs/reliability.md.

mod backlog;
mod backup;
mod clock;
mod consumer;
mod damage;
mod damaged_batch;
mod disk;
mod history;
mod kills;
mod mixed;
mod provider;
mod queue;
mod receipts;
mod repair;
mod saboteur;
mod shown;
mod stored;
mod traffic;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::mock::{EAGER, MockA, route};
use crate::support::redis_server::{SYNCED, Server, free_port};
use crate::support::{Proxy, eventually, length};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Store {
    Embedded,
    Redis,
}

async fn on_both_stores<F: Future<Output = ()>>(test: impl Fn(Store) -> F) {
    join_all([Store::Embedded, Store::Redis].map(test)).await;
}

type Files = Vec<(PathBuf, Vec<u8>)>;

fn read_files(folder: &Path) -> Files {
    let paths = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with("reserve") && !path.is_dir());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// What a [`Rig`]'s settings have. Each is a piece of YAML.
struct Plan<'a> {
    timeout: &'a str,
    history: &'a str,
    routes: &'a str,
}

impl Default for Plan<'_> {
    fn default() -> Self {
        Self { timeout: "5s", history: "", routes: "" }
    }
}

/// The route `orders`, which never gives up on an item.
fn tireless_route(more: &str) -> String {
    route(&format!("{EAGER}, max_attempts: 10000"), more)
}

/// A proxy and its store.
struct Rig {
    proxy: Proxy,
    redis: Option<Server>,
    settings: String,
}

impl Rig {
    async fn unstarted(store: Store, b: SocketAddr, plan: Plan<'_>) -> Self {
        let Plan { timeout, history, routes } = plan;
        let redis = match store {
            Store::Embedded => None,
            Store::Redis => Some(Server::start(SYNCED).await),
        };
        let url = redis.as_ref().map_or(String::new(), |it| format!("redis: '{}'", it.url()));
        let routes = if routes.is_empty() { &tireless_route("") } else { routes };
        let settings = format!(
            "store: {{history: {{{history}}}, {url}}}\n\
             upstreams: {{b: {{addresses: ['{b}'], timeout: {timeout}}}}}\nroutes:\n{routes}"
        );
        Self { proxy: Self::replica(&settings), redis, settings }
    }

    /// On ports that nobody is given while it is down.
    fn replica(settings: &str) -> Proxy {
        let mut proxy = Proxy::unstarted(settings);
        proxy.address.set_port(free_port());
        proxy.admin.set_port(free_port());
        proxy
    }

    async fn start(store: Store, b: SocketAddr, plan: Plan<'_>) -> Self {
        let mut rig = Self::unstarted(store, b, plan).await;
        rig.proxy.restart().await;
        rig
    }

    fn redis(&mut self) -> &mut Server {
        self.redis.as_mut().unwrap()
    }

    /// `store.path`.
    fn data(&self) -> PathBuf {
        self.proxy.folder.path().join("data")
    }

    async fn push(&self, orders: &str) -> Result<Value, String> {
        MockA::new(self.proxy.address).push(orders).await
    }

    /// Returns how many items it changed.
    async fn act(&self, action: &str, filter: Value) -> u64 {
        let report = self.proxy.act("orders", json!({"action": action, "filter": filter})).await;
        report["changed"].as_u64().unwrap()
    }

    async fn expect_ready(&self) {
        let ready = self.proxy.request(Method::GET, "/readyz").send().await.unwrap();
        assert_eq!(ready.status(), 200);
    }

    async fn expect_readiness(&self, words: &str) {
        let look = async || self.proxy.request(Method::GET, "/readyz").send().await?.text().await;
        eventually(words, look, |seen| seen.as_ref().is_ok_and(|it| it.contains(words)))
            .await
            .unwrap();
    }

    /// Runs `work` and kills the proxy. Of the embedded store, the log alone then has that work.
    async fn crash_before_a_checkpoint<T>(&mut self, work: impl AsyncFnOnce(&Self) -> T) -> T {
        self.proxy.signal("STOP");
        let before = if self.redis.is_none() { read_files(&self.data()) } else { Vec::new() };
        self.proxy.signal("CONT");
        let made = work(self).await;
        self.proxy.kill();
        // Undoes the checkpoints since, which wrote the index and removed dead segments.
        for (path, bytes) in before {
            if path.ends_with("ledger.redb") || !path.exists() {
                fs::write(path, bytes).unwrap();
            }
        }
        made
    }
}
