//! The processes of one RabbitMQ node, with every socket on loopback.
//!
//! The benchmark uses this file too, so it imports nothing of the project's.

#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::fs::{self, File};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
const NODE: &str = "rabbit@localhost";
const ERLANG_FLAGS: &str = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false \
    +S 2:2 +SDcpu 1:1 +SDio 4 +sbwt none +sbwtdcpu none +sbwtdio none";

/// The shell becomes the node. Its group ends when stdin closes, as it does however a test ends.
const LAUNCH: &str = r#"
exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) &
epmd &
exec "$0" -noinput
"#;

#[derive(Clone, Copy)]
pub struct Ports {
    pub amqp: u16,
    pub distribution: u16,
    pub epmd: u16,
}

pub struct Server {
    pub ports: Ports,
    folder: TempDir,
    process: Option<Child>,
}

/// Where scripts/test installs RabbitMQ 4, with its own Erlang.
fn prefix() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    cache.join("backorder/rabbitmq")
}

impl Server {
    /// `config` is lines of a rabbitmq.conf. The node's files go below `parent`.
    pub fn start(parent: &Path, ports: Ports, config: &str) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        let config = format!("listeners.tcp.1 = 127.0.0.1:{}\n{config}\n", ports.amqp);
        fs::write(folder.path().join("rabbitmq.conf"), config)?;
        fs::write(folder.path().join("plugins"), "[].")?;
        let mut server = Self { ports, folder, process: None };
        server.restart()?;
        Ok(server)
    }

    /// Kills the node if it runs. The new one has the same ports and files.
    pub fn restart(&mut self) -> io::Result<()> {
        self.kill();
        let log = File::create(self.folder.path().join("log"))?;
        let mut shell = Command::new("sh");
        let sbin = self.set_environment(&mut shell)?;
        shell.args(["-c", LAUNCH]).arg(sbin.join("rabbitmq-server"));
        shell.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        self.process = Some(shell.process_group(0).spawn()?);
        self.wait_until("started", |server| {
            server.has_ended() || server.log().contains("Server startup complete")
        })?;
        if self.has_ended() {
            return Err(io::Error::other(format!("RabbitMQ did not start:\n{}", self.log())));
        }
        Ok(())
    }

    /// Shuts down in good order.
    pub fn stop(&mut self) -> io::Result<()> {
        self.signal(Signal::TERM)?;
        self.wait_until("stopped", Self::has_ended)?;
        self.kill();
        Ok(())
    }

    pub fn kill(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        _ = kill_process_group(Pid::from_child(&process), Signal::KILL);
        _ = process.wait();
        // epmd is no child of this process, so only its port tells that it has gone.
        let epmd = ("127.0.0.1", self.ports.epmd);
        _ = self.wait_until("ended", |_| TcpStream::connect(epmd).is_err());
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let process = self.process.as_ref().ok_or(io::ErrorKind::NotFound)?;
        Ok(kill_process(Pid::from_child(process), signal)?)
    }

    /// The node's, which is also that of its process group.
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// Since the last start.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// Runs `rabbitmqctl`, and returns what it prints.
    pub fn control(&self, args: &[&str]) -> io::Result<String> {
        let mut shell = Command::new("sh");
        let sbin = self.set_environment(&mut shell)?;
        let output = shell.arg(sbin.join("rabbitmqctl")).arg("--silent").args(args).output()?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Leaves nothing to the machine's own settings. Returns the folder of RabbitMQ's scripts.
    fn set_environment(&self, command: &mut Command) -> io::Result<PathBuf> {
        let mut path = env::var("PATH").unwrap_or_default();
        let cached = prefix().join("lib/rabbitmq/sbin");
        let sbin = match env::var_os("RABBITMQ_SBIN") {
            Some(named) => std::path::absolute(named)?,
            None if cached.exists() => {
                path = format!("{}:{path}", prefix().join("bin").display());
                cached
            }
            None => "/usr/lib/rabbitmq/bin".into(),
        };
        if !sbin.join("rabbitmq-server").exists() {
            return Err(io::Error::other("RabbitMQ is needed; scripts/test installs it"));
        }
        let folder = self.folder.path();
        command
            .current_dir(folder)
            .env_clear()
            .env("PATH", path)
            .env("HOME", folder)
            .env("LANG", "C.UTF-8")
            .env("ERL_AFLAGS", ERLANG_FLAGS)
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.ports.epmd.to_string())
            .env("RABBITMQ_DIST_PORT", self.ports.distribution.to_string())
            .env("RABBITMQ_NODENAME", NODE)
            // With this the script becomes the node, and does not start it as a child.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            // Left alone, every node would bind its schedulers to the same cores.
            .env("RABBITMQ_SCHEDULER_BIND_TYPE", "u")
            .env("RABBITMQ_LOGS", "-")
            .env("RABBITMQ_LOG_BASE", folder)
            .env("RABBITMQ_CONF_ENV_FILE", folder.join("absent"))
            .env("RABBITMQ_ADVANCED_CONFIG_FILE", folder.join("absent.config"))
            .env("RABBITMQ_CONFIG_FILES", folder.join("absent.d"))
            .env("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("plugins"))
            .env("RABBITMQ_MNESIA_BASE", folder.join("data"));
        Ok(sbin)
    }

    fn has_ended(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| !matches!(process.try_wait(), Ok(None)))
    }

    fn wait_until(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) -> io::Result<()> {
        let started = Instant::now();
        while !holds(self) {
            if started.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("RabbitMQ has not {what}:\n{}", self.log())));
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
