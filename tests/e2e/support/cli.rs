//! The commands, as an operator runs them.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

use super::{PATIENCE, Proxy};

pub struct Cli(pub Command);

impl Cli {
    /// `line` is split at spaces. It runs in `folder`, with no settings from the environment.
    pub fn new(folder: &Path, line: &str) -> Self {
        let mut command = Command::new(super::binary());
        command.args(line.split_whitespace()).current_dir(folder).env_clear().env("TZ", "UTC");
        command.stdin(Stdio::null()).kill_on_drop(true);
        Self(command)
    }

    pub fn arg(mut self, arg: &str) -> Self {
        self.0.arg(arg);
        self
    }

    pub fn token(mut self, token: &str) -> Self {
        self.0.env("BACKORDER_TOKEN", token);
        self
    }

    /// Its exit code, stdout and stderr.
    pub async fn run(mut self) -> (Option<i32>, String, String) {
        let output = tokio::time::timeout(PATIENCE, self.0.output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code(), text(output.stdout), text(output.stderr))
    }

    pub async fn ok(self) -> String {
        let (code, out, error) = self.run().await;
        assert_eq!(code, Some(0), "{out}{error}");
        out
    }

    pub async fn json(self) -> Value {
        serde_json::from_str(&self.arg("--json").ok().await).unwrap()
    }

    /// Checks that it fails with a message that holds `why`, and returns its stdout.
    pub async fn refused(self, why: &str) -> String {
        let (code, out, error) = self.run().await;
        assert!(matches!(code, Some(1 | 2)) && error.contains(why), "{code:?} {out}{error}");
        out
    }
}

impl Proxy {
    /// A command for this proxy, by the operator `alice`.
    pub fn cli(&self, line: &str) -> Cli {
        let mut cli = Cli::new(self.folder.path(), line).token(Self::ALICE);
        cli.0.env("BACKORDER_ADMIN", self.admin.to_string());
        cli
    }

    /// Waits until all items, the history's too, stand as in `"A SUCCESS, B ERROR failed"`.
    pub async fn expect_ledger(&self, wanted: &str) {
        let look = async || {
            let items = self.items("orders", "history=true").await;
            let words = |item: &Value| {
                let words = ["key", "status", "cause"].map(|name| item[name].as_str());
                words.into_iter().flatten().collect::<Vec<_>>().join(" ")
            };
            items.iter().map(words).collect::<Vec<_>>().join(", ")
        };
        super::eventually(wanted, look, |seen| seen == wanted).await;
        self.expect_totals("orders", serde_json::json!({})).await;
    }
}
