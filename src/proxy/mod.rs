//! The port that A calls.

mod dubbo;
mod http;
mod router;
mod tap;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
pub use router::{Destination, Pattern, Router};
pub use tap::{Overheard, Tap};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::framed::STALL_MAX;

const CONNECTIONS_MAX: usize = 20_000;
/// A Java consumer sends a heartbeat each minute.
const SILENCE_MAX: Duration = Duration::from_secs(600);
const TLS_HANDSHAKE: u8 = 0x16;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Proxy {
    pub router: Router,
    pub message_bytes_max: usize,
    pub connections: Gauge,
    /// Overhears the calls that are only relayed.
    pub tap: Option<Arc<Tap>>,
}

impl Proxy {
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let places = Arc::new(Semaphore::new(CONNECTIONS_MAX));
        loop {
            let (socket, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                }
            };
            let Ok(place) = places.clone().try_acquire_owned() else {
                tracing::warn!(%peer, "refused: {CONNECTIONS_MAX} connections are open");
                continue;
            };
            let proxy = self.clone();
            tokio::spawn(async move {
                proxy.connections.inc();
                if let Err(error) = proxy.serve_connection(socket).await {
                    tracing::info!(%peer, %error, "closed a consumer's connection");
                }
                proxy.connections.dec();
                drop(place);
            });
        }
    }

    /// Tells the protocols apart by the first bytes.
    async fn serve_connection(self: &Arc<Self>, mut socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut start = [0; 3];
        // A dubbo:// consumer connects at once, and says nothing until its first call or heartbeat.
        timeout(SILENCE_MAX, socket.peek(&mut start[..1])).await??;
        match start[0] {
            b'A'..=b'Z' => {
                timeout(STALL_MAX, socket.read_exact(&mut start)).await??;
                // Boxed, so that a dubbo:// connection's task stays small.
                match &start {
                    b"PRI" => Box::pin(http::serve_v2(self, &start, socket)).await,
                    _ => Box::pin(http::serve_v1(self, &start, socket)).await,
                }
            }
            TLS_HANDSHAKE => Err(io::Error::other("it began with TLS, and this port is plain")),
            _ => dubbo::serve(self, socket).await,
        }
    }
}
