//! What the tests stand on. Everything binds and dials loopback only, or a [`namespace`] of its own.

pub mod broker;
mod certificates;
mod cli;
mod draft;
mod go;
mod jvm;
pub mod mock;
pub mod namespace;
mod peer;
pub mod producer;
mod proxy;
mod rabbitmq_server;
pub mod redis_server;
pub mod registry;
mod scenario;
mod tap;
mod way;
mod webhook;

use std::fmt::Debug;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use cli::Cli;
pub use draft::{Draft, Learner, without_ports};
pub use jvm::{Dubbo, Jvm, spring_class_path};
pub use proxy::{Proxy, reply_to};
pub use scenario::{Call, Made, Outcome, Provider, Scenario};
pub use tap::Tap;
use tokio::net::TcpSocket;
pub use way::{Way, Wire, tracked_route};
pub use webhook::Webhook;

/// The longest wait for anything. Only a failing test uses it up.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The program under test: this build's, unless `BACKORDER_BINARY` names another.
pub fn binary() -> PathBuf {
    let named = std::env::var_os("BACKORDER_BINARY");
    std::path::absolute(named.unwrap_or(env!("CARGO_BIN_EXE_backorder").into())).unwrap()
}

/// Looks again and again until it sees what is `wanted`, and returns that.
pub async fn eventually<T: Debug>(
    what: &str,
    mut look: impl AsyncFnMut() -> T,
    wanted: impl Fn(&T) -> bool,
) -> T {
    let started = Instant::now();
    loop {
        let seen = look().await;
        if wanted(&seen) {
            return seen;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}; last saw {seen:?}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A number from the environment, for a longer run than the usual one.
pub fn length(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().expect(variable))
}

pub fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// A port that refuses connections, and that nobody else is given while the socket lives.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(any_port()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

pub fn http_client() -> reqwest::Client {
    backorder::net::http_client(&"http://127.0.0.1".parse().unwrap(), PATIENCE).unwrap()
}
