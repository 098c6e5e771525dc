//! A consumer or provider in a process of its own, which takes commands as JSON lines.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

/// None once the process has ended.
type Waiting = Option<HashMap<u64, oneshot::Sender<Value>>>;

/// Belongs to no Tokio runtime, so that tests can share it. Ends when its stdin closes.
pub struct Peer {
    pub pid: u32,
    stdin: Mutex<ChildStdin>,
    waiting: Arc<Mutex<Waiting>>,
    log: PathBuf,
}

/// Where the peers of one language keep their logs and other files.
pub fn folder(language: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(language);
    fs::create_dir_all(&folder).unwrap();
    folder
}

impl Peer {
    /// Its stderr goes to a file in `folder` with `name` in its name.
    pub fn spawn(command: &mut Command, folder: &Path, name: &str) -> Self {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let number = STARTED.fetch_add(1, Relaxed);
        let test = std::env::var(super::namespace::INSIDE).unwrap_or_default().replace(':', "-");
        let log = folder.join(format!("{test}{name}-{number}.log"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{name} did not start; run scripts/test: {error}"));
        let pid = process.id();
        let stdin = Mutex::new(process.stdin.take().unwrap());
        let waiting = Arc::new(Mutex::new(Some(HashMap::<_, oneshot::Sender<_>>::new())));
        let askers = waiting.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(process.stdout.take().unwrap()).lines() {
                let answer: Value = serde_json::from_str(&line.unwrap()).unwrap();
                let id = answer["id"].as_u64().unwrap();
                if let Some(asker) = askers.lock().as_mut().and_then(|all| all.remove(&id)) {
                    _ = asker.send(answer);
                }
            }
            process.wait().unwrap();
            *askers.lock() = None;
        });
        Self { pid, stdin, waiting, log }
    }

    pub fn has_ended(&self) -> bool {
        self.waiting.lock().is_none()
    }

    /// Sends a signal, and waits until the process has ended.
    pub async fn end_by(&self, name: &str) {
        super::redis_server::signal_pid(self.pid, name);
        super::eventually("the process to end", async || self.has_ended(), |ended| *ended).await;
    }

    /// Sends a command without waiting for its answer.
    pub fn tell(&self, op: &str, mut command: Value) -> oneshot::Receiver<Value> {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let id = SENT.fetch_add(1, Relaxed);
        let (asker, answer) = oneshot::channel();
        if let Some(waiting) = self.waiting.lock().as_mut() {
            waiting.insert(id, asker);
        }
        command["id"] = id.into();
        command["op"] = op.into();
        _ = self.stdin.lock().write_all(format!("{command}\n").as_bytes());
        answer
    }

    pub async fn ask(&self, op: &str, command: Value) -> Value {
        let log = self.log.display();
        // A load may run for as long as its test does.
        let patience = if op == "load" { super::PATIENCE * 10 } else { super::PATIENCE * 2 };
        let mut answer = (tokio::time::timeout(patience, self.tell(op, command)).await)
            .unwrap_or_else(|_| panic!("`{op}` was not answered; see {log}"))
            .unwrap_or_else(|_| panic!("the process ended during `{op}`; see {log}"));
        if let Some(trace) = answer["error"].as_str() {
            panic!("`{op}` failed: {trace}");
        }
        answer["ok"].take()
    }
}
