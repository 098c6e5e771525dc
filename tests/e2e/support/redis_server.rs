//! Real Redis servers on loopback. `REDIS_SERVER` names another program, such as `valkey-server`.
//!
//! The library's own tests use this file too, so it imports nothing of the project's.

#![allow(dead_code, reason = "the library's tests and the end-to-end tests each use a part")]

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;

pub const SYNCED: &str = "appendonly yes\nappendfsync always\n";
pub const PRIMARY_NAME: &str = "ledger";

/// Below the ports that the kernel hands out, so that it stays free across a restart. A Cluster's
/// node also uses the port 10000 above.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(11_000..19_000).into());
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|&port| is_free(port) && is_free(port + 10_000)).expect("a free port")
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub fn signal(process: &Child, name: &str) {
    signal_pid(process.id(), name);
}

pub fn signal_pid(pid: u32, name: &str) {
    let status = Command::new("sh").arg("-c").arg(format!("kill -{name} {pid}")).status();
    assert!(status.is_ok_and(|status| status.success()));
}

pub struct Server {
    pub port: u16,
    /// More of the environment, for the next restart.
    pub env: Vec<(String, String)>,
    folder: TempDir,
    process: Option<Child>,
}

impl Server {
    /// `config` is lines of a redis.conf.
    pub async fn start(config: &str) -> Self {
        let port = free_port();
        let folder = tempfile::tempdir().expect("a folder");
        let usual = "bind 127.0.0.1\nlogfile log\nunixsocket socket\n";
        let data = if config.starts_with("sentinel") {
            ""
        } else {
            "save \"\"\nrepl-diskless-sync-delay 0\nrepl-ping-replica-period 1\n"
        };
        let config = format!("port {port}\n{usual}{data}{config}\n");
        std::fs::write(folder.path().join("redis.conf"), config).expect("a config file");
        let mut server = Self { port, env: Vec::new(), folder, process: None };
        server.restart().await;
        server
    }

    pub async fn replica_of(primary: &Self, config: &str) -> Self {
        let replica = Self::start(&format!("{config}\nreplicaof 127.0.0.1 {}", primary.port)).await;
        primary.wait_for_replica(&replica).await;
        replica
    }

    pub async fn wait_for_replica(&self, replica: &Self) {
        let online = format!("port={},state=online", replica.port);
        until("the replica is in step", || {
            replica.says("master_link_status:up") && self.says(&online)
        })
        .await;
    }

    pub async fn restart(&mut self) {
        let is_up = self.try_restart().await;
        assert!(is_up, "{:?}", std::fs::read_to_string(self.folder().join("log")));
    }

    /// False if it refuses to start.
    pub async fn try_restart(&mut self) -> bool {
        self.kill();
        let program = std::env::var("REDIS_SERVER").unwrap_or("redis-server".into());
        let config = self.folder().join("redis.conf");
        let is_sentinel =
            std::fs::read_to_string(&config).is_ok_and(|c| c.contains("sentinel mon"));
        let mut command = Command::new(&program);
        command
            .arg(config)
            .args(is_sentinel.then_some("--sentinel"))
            .envs(self.env.iter().cloned());
        let process = command.current_dir(self.folder()).stdout(Stdio::null()).spawn();
        self.process = Some(process.unwrap_or_else(|error| panic!("install {program}: {error}")));
        until("Redis is up", || {
            if !self.is_running() {
                return true;
            }
            let answer = self.try_ask::<()>("PING");
            answer.is_ok() || answer.is_err_and(|error| error.code() == Some("NOAUTH"))
        })
        .await;
        self.is_running()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None)))
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        signal(self.process.as_ref().expect("a running server"), name);
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Goes by the server's own socket file, so it needs no TLS and can reach no other server.
    pub fn try_ask<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        let socket = format!("unix://{}", self.folder().join("socket").display());
        let mut connection = redis::Client::open(socket)?.get_connection()?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_ask(command).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    /// Whether `INFO` holds this text.
    pub fn says(&self, text: &str) -> bool {
        self.try_ask::<String>("INFO").is_ok_and(|info| info.contains(text))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Primaries, each with one replica, and what fails them over.
pub struct Deployment {
    pub pairs: Vec<[Server; 2]>,
    pub sentinels: Vec<Server>,
    /// The value of `store.redis`.
    pub yaml: String,
}

fn list<'s>(servers: impl Iterator<Item = &'s Server>) -> String {
    format!("{:?}", servers.map(Server::address).collect::<Vec<_>>())
}

impl Deployment {
    pub async fn sentinel(config: &str) -> Self {
        let primary = Server::start(config).await;
        let replica = Server::replica_of(&primary, config).await;
        let watch = format!(
            "sentinel monitor {PRIMARY_NAME} 127.0.0.1 {} 2\n\
             sentinel down-after-milliseconds {PRIMARY_NAME} 2000\n\
             sentinel failover-timeout {PRIMARY_NAME} 4000",
            primary.port
        );
        let mut sentinels = Vec::new();
        for _ in 0..3 {
            sentinels.push(Server::start(&watch).await);
        }
        let is_ready = |sentinel: &Server| {
            let replicas: Vec<HashMap<String, String>> =
                sentinel.ask(&format!("SENTINEL REPLICAS {PRIMARY_NAME}"));
            sentinel.says("sentinels=3") && replicas.iter().any(|r| r["master-link-status"] == "ok")
        };
        until("the Sentinels know everyone", || sentinels.iter().all(is_ready)).await;
        let addresses = list(sentinels.iter());
        let yaml = format!("{{sentinel: {{name: {PRIMARY_NAME}, addresses: {addresses}}}}}");
        Self { pairs: vec![[primary, replica]], sentinels, yaml }
    }

    pub async fn cluster(config: &str) -> Self {
        let config = format!("{config}\ncluster-enabled yes\ncluster-node-timeout 2000");
        let mut pairs: Vec<[Server; 2]> = Vec::new();
        for shard in 0..3 {
            let pair = [Server::start(&config).await, Server::start(&config).await];
            let slots = (shard * 16384 / 3..(shard + 1) * 16384 / 3).map(|slot| slot.to_string());
            pair[0].ask::<()>(&format!("CLUSTER ADDSLOTS {}", slots.collect::<Vec<_>>().join(" ")));
            pair[0].ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", shard + 1));
            pairs.push(pair);
        }
        let servers = || pairs.iter().flatten();
        for (place, server) in servers().enumerate() {
            for other in servers().take(place) {
                server.ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", other.port));
            }
        }
        for [primary, replica] in &pairs {
            let follow = format!("CLUSTER REPLICATE {}", primary.ask::<String>("CLUSTER MYID"));
            until("the nodes have met", || replica.try_ask::<()>(&follow).is_ok()).await;
        }
        for [primary, replica] in &pairs {
            primary.wait_for_replica(replica).await;
        }
        let is_ready = |server: &Server| {
            server.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")
                && server.ask::<String>("CLUSTER NODES").matches("slave ").count() == 3
        };
        until("the Cluster is up", || servers().all(is_ready)).await;
        let yaml = format!("{{cluster: {}}}", list(servers().take(2)));
        Self { pairs, sentinels: Vec::new(), yaml }
    }

    /// The primary that holds the route's keys, and its replica.
    pub fn pair_of(&mut self, route: &str) -> &mut [Server; 2] {
        let holds =
            |pair: &&mut [Server; 2]| pair[0].try_ask::<()>(&format!("GET {{{route}}}")).is_ok();
        self.pairs.iter_mut().find(holds).expect("a primary for the route")
    }
}
