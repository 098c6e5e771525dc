//! The port that A calls.

mod dubbo;
mod router;

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
pub use router::{Destination, Pattern, Router};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

const CONNECTIONS_MAX: usize = 20_000;
/// A Java consumer sends a heartbeat each minute.
const SILENCE_MAX: Duration = Duration::from_secs(600);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Proxy {
    pub router: Router,
    pub message_bytes_max: usize,
    pub connections: Gauge,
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

    async fn serve_connection(self: &Arc<Self>, socket: TcpStream) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        dubbo::serve(self, socket).await
    }
}
