//! B behind the queues: a Java provider whose record outlives it.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::redis_server::free_port;
use crate::support::{Jvm, PATIENCE};

pub struct Warehouse {
    pub port: u16,
    process: Option<Jvm>,
    folder: TempDir,
    /// One for each start, as a kill may leave half a line.
    files: Vec<PathBuf>,
}

impl Warehouse {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut b = Self { port: free_port(), process: None, folder, files: Vec::new() };
        b.start_again().await;
        b
    }

    pub async fn start_again(&mut self) {
        let file = self.folder.path().join(format!("orders-{}", self.files.len()));
        let process = Jvm::start_spring("queue.Warehouse", self.folder.path(), &[]);
        process.ask("start", json!({"port": self.port, "file": file})).await;
        self.files.push(file);
        self.process = Some(process);
    }

    pub async fn kill(&mut self) {
        self.process.take().unwrap().end_by("KILL").await;
    }

    pub fn written_bytes(&self) -> u64 {
        self.files.iter().map(|file| fs::metadata(file).unwrap().len()).sum()
    }

    /// Looks often, so as to return while B still holds back its reply to the call that it wrote.
    pub async fn expect_written(&self, bytes: u64) {
        let started = Instant::now();
        while self.written_bytes() < bytes {
            assert!(started.elapsed() < PATIENCE, "B gets no more orders");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Each order that it took, as often as it did.
    pub fn for_each_order(&self, mut visit: impl FnMut(Value)) {
        for file in &self.files {
            let bytes = fs::read(file).unwrap();
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            for line in lines.filter(|line| line.ends_with(b"\n")) {
                let orders: Vec<Value> = serde_json::from_slice(line).unwrap();
                orders.into_iter().for_each(&mut visit);
            }
        }
    }
}
