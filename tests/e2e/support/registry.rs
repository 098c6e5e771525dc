//! A registry's server, in a [`namespace`](super::namespace).

use std::env;
use std::fs::{self, File};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::jvm::QUICK_START;
use super::namespace::HOST;
use super::{eventually, http_client};

const DEBIAN_JARS: [&str; 4] = ["zookeeper", "metrics-core", "snappy-java", "slf4j-simple"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ZooKeeper,
    Nacos,
}

pub struct Registry {
    kind: Kind,
    folder: TempDir,
    process: Option<Child>,
}

impl Registry {
    pub const PASSWORD: &str = "registry-secret";

    pub async fn start(kind: Kind) -> Self {
        let mut registry = Self { kind, folder: tempfile::tempdir().unwrap(), process: None };
        registry.come_back().await;
        registry
    }

    /// For Java.
    pub fn url(&self) -> String {
        let password = Self::PASSWORD;
        match self.kind {
            Kind::ZooKeeper => format!("zookeeper://dubbo:{password}@{HOST}:2181"),
            Kind::Nacos => format!("nacos://{HOST}:8848?username=dubbo&password={password}"),
        }
    }

    /// Keys of the proxy's `registry`.
    pub fn settings(&self) -> String {
        let servers = match self.kind {
            Kind::ZooKeeper => format!("zookeeper: ['{HOST}:2181']"),
            Kind::Nacos => format!("nacos: ['{HOST}:8848']"),
        };
        format!("{servers}, user: dubbo, password: {}", Self::PASSWORD)
    }

    pub async fn go_away(&mut self) {
        self.process.take().unwrap().kill().await.unwrap();
    }

    /// While it is away: it will come back knowing no session and no entry.
    pub fn lose_data(&self) {
        fs::remove_dir_all(self.folder.path().join("data")).unwrap();
    }

    pub async fn come_back(&mut self) {
        let (mut command, port) = match self.kind {
            Kind::ZooKeeper => (self.zookeeper(), 2181),
            Kind::Nacos => (self.nacos(), 9848),
        };
        let log = File::create(self.folder.path().join("log")).unwrap();
        command.current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        self.process = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let listens = async || TcpStream::connect((HOST, port)).await.is_ok();
        eventually("the registry to listen", listens, |listens| *listens).await;
        if self.kind == Kind::Nacos {
            // r-nacos listens before it has made its first user.
            let url = format!("http://{HOST}:8848/nacos/v1/auth/users/login");
            let form = format!("username=dubbo&password={}", Self::PASSWORD);
            let login = async || {
                let login = http_client().post(&url).body(form.clone());
                let login = login.header("content-type", "application/x-www-form-urlencoded");
                login.send().await.is_ok_and(|reply| reply.status().is_success())
            };
            eventually("a login", login, |is_let_in| *is_let_in).await;
        }
    }

    fn zookeeper(&self) -> Command {
        let debian = DEBIAN_JARS.map(|jar| format!("/usr/share/java/{jar}.jar")).join(":");
        let mut command = Command::new("java");
        command.args(QUICK_START.split(' ')).arg("-Dzookeeper.admin.enableServer=false");
        command.args(["-cp", &env::var("ZOOKEEPER_CLASSPATH").unwrap_or(debian)]);
        command.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "2181", "data"]);
        command
    }

    fn nacos(&self) -> Command {
        let mut command = Command::new(env::var("RNACOS").expect("run scripts/test-nacos"));
        command.envs([
            ("RNACOS_DATA_DIR", "data"),
            ("RNACOS_ENABLE_OPEN_API_AUTH", "true"),
            ("RNACOS_INIT_ADMIN_USERNAME", "dubbo"),
            ("RNACOS_INIT_ADMIN_PASSWORD", Self::PASSWORD),
        ]);
        command
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            let last: Vec<_> = log.lines().rev().take(10).collect();
            eprintln!("--- the registry's last lines, newest first ---\n{}", last.join("\n"));
        }
    }
}
