//! The `backorder` process, and a client of its admin port.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::Value;
use tempfile::TempDir;

use super::{PATIENCE, any_port, eventually, http_client};

pub struct Proxy {
    pub address: SocketAddr,
    pub admin: SocketAddr,
    /// Holds backorder.yaml, the store and the log.
    pub folder: TempDir,
    /// More keys of `admin`, such as `url: …`, for the next restart.
    pub admin_settings: String,
    /// A socket that the next restart passes on, as systemd would.
    pub socket: Option<TcpListener>,
    /// More of the environment, for the next restart.
    pub env: Vec<(String, String)>,
    /// From the next restart on, a write past `RLIMIT_FSIZE` just fails.
    pub survives_file_limits: bool,
    /// The two addresses as the file has them.
    listen: (SocketAddr, SocketAddr),
    settings: String,
    process: Option<Child>,
    client: reqwest::Client,
}

impl Proxy {
    pub const TOKEN: &str = "a-token-for-the-tests-only";
    /// The tokens of the operator `alice`, and of the read-only `viewer`.
    pub const ALICE: &str = "alices-token-for-the-tests";
    pub const VIEWER: &str = "the-viewers-token-for-the-tests";

    /// `settings` is all of the YAML but `listen` and `admin`.
    pub async fn start(settings: &str) -> Self {
        let mut proxy = Self::unstarted(settings);
        proxy.restart().await;
        proxy
    }

    pub fn unstarted(settings: &str) -> Self {
        Self {
            address: any_port(),
            admin: any_port(),
            folder: tempfile::tempdir().unwrap(),
            admin_settings: String::new(),
            socket: None,
            env: Vec::new(),
            survives_file_limits: false,
            listen: (any_port(), any_port()),
            settings: settings.into(),
            process: None,
            client: http_client(),
        }
    }

    /// With the one upstream `b`. `rest` is the entries of `routes`, then any other sections.
    pub async fn before(b: SocketAddr, rest: &str) -> Self {
        let routes = if rest.is_empty() { "" } else { "routes:\n" };
        Self::start(&format!("upstreams:\n  b: {{addresses: ['{b}']}}\n{routes}{rest}")).await
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// Such as `STOP` or `HUP`.
    pub fn signal(&self, name: &str) {
        super::redis_server::signal(self.process.as_ref().unwrap(), name);
    }

    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn resident_bytes(&self) -> u64 {
        self.memory("VmRSS:")
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("it has ended");
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    /// Waits for it to end after a SIGTERM, and checks that it exits with 0.
    pub async fn expect_exit(&mut self) {
        let process = self.process.as_mut().unwrap();
        let status = eventually("an exit", async || process.try_wait().unwrap(), Option::is_some);
        assert_eq!(status.await.unwrap().code(), Some(0));
        self.process = None;
    }

    /// Replaces one piece of its settings in the file, for a reload to find.
    pub fn edit(&mut self, old: &str, new: &str) {
        assert!(self.settings.contains(old), "{old}");
        self.settings = self.settings.replace(old, new);
        self.write_file();
    }

    fn write_file(&self) -> PathBuf {
        let Self { listen: (address, admin), settings, .. } = self;
        let token = Self::TOKEN;
        let alice = Self::ALICE;
        let viewer = Self::VIEWER;
        let tokens = format!(
            "alice: {{token: {alice}, role: operator}}, viewer: {{token: {viewer}, role: read-only}}"
        );
        let more = &self.admin_settings;
        let admin = format!("listen: '{admin}', token: {token}, tokens: {{{tokens}}}, {more}");
        let yaml = format!("listen: {address}\nadmin: {{{admin}}}\n{settings}");
        let file = self.folder.path().join("backorder.yaml");
        fs::write(&file, yaml).unwrap();
        file
    }

    /// Kills it if it runs, and starts it on the same ports and store.
    pub async fn restart(&mut self) {
        assert!(self.try_restart().await, "the proxy ended before it was ready");
    }

    /// As [`restart`](Self::restart), but does not wait until it is ready.
    pub fn spawn(&mut self) -> &mut Child {
        self.kill();
        self.listen = (self.address, self.admin);
        let mut command =
            command(&self.write_file(), self.socket.as_ref(), self.survives_file_limits);
        let log = File::options().create(true).append(true).open(self.folder.path().join("log"));
        command.envs(self.env.iter().cloned()).stderr(log.unwrap());
        self.process.insert(command.spawn().unwrap())
    }

    /// False if it refuses to start.
    pub async fn try_restart(&mut self) -> bool {
        let mut lines = BufReader::new(self.spawn().stdout.take().unwrap()).lines();
        let ready = tokio::task::spawn_blocking(move || lines.next());
        let ready = tokio::time::timeout(PATIENCE, ready).await.expect("the proxy is not ready");
        let Some(ready) = ready.unwrap().transpose().unwrap() else {
            assert_eq!(self.process.take().unwrap().wait().unwrap().code(), Some(1));
            return false;
        };
        let (address, admin) =
            ready.strip_prefix("listening on ").unwrap().split_once(", admin on ").unwrap();
        self.address = address.parse().unwrap();
        self.admin = admin.parse().unwrap();
        true
    }

    /// Restarts it with one piece of its settings replaced.
    pub async fn restart_with(&mut self, old: &str, new: &str) {
        self.edit(old, new);
        self.restart().await;
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// A request to the admin port, with the token.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.admin)).bearer_auth(Self::TOKEN)
    }

    /// `path` is below `/api/v1/`.
    pub async fn get(&self, path: &str) -> Value {
        json_of(self.request(Method::GET, &format!("/api/v1/{path}"))).await
    }

    pub async fn act(&self, route: &str, action: Value) -> Value {
        let path = format!("/api/v1/routes/{route}/actions");
        json_of(self.request(Method::POST, &path).json(&action)).await
    }

    /// The first page of the listing. `query` is such as `status=ERROR`, or empty.
    pub async fn items(&self, route: &str, query: &str) -> Vec<Value> {
        let mut page = self.get(&format!("routes/{route}/items?{query}")).await;
        serde_json::from_value(page["items"].take()).unwrap()
    }

    /// Waits until the totals have these values, and checks that all of them add up.
    pub async fn expect_totals(&self, route: &str, wanted: Value) {
        let look = async || self.get(&format!("routes/{route}")).await["totals"].take();
        let agree = |totals: &Value| {
            wanted.as_object().unwrap().iter().all(|(name, count)| totals[name] == *count)
        };
        let totals = eventually(&format!("the totals {wanted}"), look, agree).await;
        let statuses = ["SENDING", "BLOCKED", "ERROR", "SUCCESS", "SUPERSEDED", "DISCARDED"];
        let sum: u64 = statuses.iter().map(|status| totals[status].as_u64().unwrap()).sum();
        assert_eq!(totals["received"], sum, "{totals}");
    }
}

fn command(file: &Path, socket: Option<&TcpListener>, survives_file_limits: bool) -> Command {
    let program = super::binary();
    let mut command = Command::new(if socket.is_some() { Path::new("sh") } else { &program });
    if survives_file_limits {
        command = Command::new("env");
        command.arg("--ignore-signal=XFSZ").arg(&program);
    }
    command.stdin(Stdio::null());
    if let Some(socket) = socket {
        command.args(["-c", r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&0 0</dev/null"#]);
        command.arg(&program);
        command.stdin(OwnedFd::from(socket.try_clone().unwrap()));
    }
    command.arg("run").arg(file).stdout(Stdio::piped());
    command
}

/// Asks again while Redis is away, as it seems to be for a moment on a crowded machine.
pub async fn reply_to(request: reqwest::RequestBuilder) -> (reqwest::StatusCode, String) {
    let ask = async || {
        let reply = request.try_clone().unwrap().send().await.unwrap();
        (reply.status(), reply.text().await.unwrap())
    };
    eventually("Redis", ask, |(status, body)| {
        *status != 503 || !body.contains("unavailable: Redis")
    })
    .await
}

async fn json_of(request: reqwest::RequestBuilder) -> Value {
    let (status, body) = reply_to(request).await;
    assert!(status.is_success(), "{status}: {body}");
    serde_json::from_str(&body).unwrap()
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let start = log.rmatch_indices('\n').nth(300).map_or(0, |(at, _)| at + 1);
            eprintln!(
                "--- the end of the log of the proxy on {} ---\n{}",
                self.address,
                &log[start..]
            );
        }
    }
}
