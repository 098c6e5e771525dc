//! The port that A calls.

mod dubbo;
mod hints;
mod http;
pub mod pattern;
mod relays;
mod router;
mod tap;

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use arc_swap::ArcSwap;
use backorder_codec::Request;
pub use pattern::{Pattern, Types};
use prometheus_client::metrics::gauge::Gauge;
pub use router::{Destination, Router};
use rustix::process::{Resource, getrlimit};
pub use tap::{Tap, TappedCall};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::router::ReadTarget;
use crate::call::{Failure, Order};
use crate::delivery::Intake;
use crate::framed::STALL_MAX;
use crate::net::AccessPolicy;
use crate::traffic::Traffic;

const CONNECTIONS_MAX: u32 = 20_000;
/// A Java consumer sends a heartbeat each minute.
const SILENCE_MAX: Duration = Duration::from_secs(600);
/// Files that consumers may not take from the store, the providers and the admin port.
const SPARE_FILES: u64 = 4096;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// How long a drain waits for a connection that has said nothing yet.
const FIRST_BYTE_GRACE: Duration = Duration::from_millis(500);

pub struct Proxy {
    router: ArcSwap<Router>,
    pub traffic: Arc<Traffic>,
    pub access_policy: ArcSwap<AccessPolicy>,
    /// Copies the calls that are only relayed.
    pub tap: Option<Arc<Tap>>,
    message_bytes_max: usize,
    connections: Gauge,
    connection_permits: Arc<Semaphore>,
    draining: CancellationToken,
    says_read_only: AtomicBool,
}

/// How many connections `ulimit -n` has room for.
fn connections_by_files() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(files - SPARE_FILES.min(files / 2)).unwrap_or(usize::MAX)
}

impl Proxy {
    pub fn new(
        router: Router,
        access_policy: AccessPolicy,
        message_bytes_max: usize,
        connections: Gauge,
        traffic: Arc<Traffic>,
    ) -> Self {
        let router = Arc::new(router);
        traffic.set_routing(router.clone());
        Self {
            router: ArcSwap::new(router),
            traffic,
            access_policy: ArcSwap::from_pointee(access_policy),
            tap: None,
            message_bytes_max,
            connections,
            connection_permits: Arc::new(Semaphore::new(CONNECTIONS_MAX as usize)),
            draining: CancellationToken::new(),
            says_read_only: AtomicBool::new(false),
        }
    }

    pub fn set_router(&self, router: Router) {
        let router = Arc::new(router);
        self.router.store(router.clone());
        self.traffic.set_routing(router);
    }

    /// Takes connections until the drain begins.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Some(accepted) = self.draining.run_until_cancelled(listener.accept()).await {
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                }
            };
            if !self.access_policy.load().allows(peer.ip()) {
                tracing::info!(%peer, "refused: the address is not under `allow`");
                continue;
            }
            let open = CONNECTIONS_MAX as usize - self.connection_permits.available_permits();
            let permit = self.connection_permits.clone().try_acquire_owned().ok();
            let Some(permit) = permit.filter(|_| open < connections_by_files()) else {
                tracing::warn!(%peer, "refused: {open} connections are open");
                continue;
            };
            let proxy = self.clone();
            tokio::spawn(async move {
                proxy.connections.inc();
                if let Err(error) =
                    proxy.serve_connection(stream, Order::of_connection(peer.ip())).await
                {
                    tracing::info!(%peer, %error, "closed a consumer's connection");
                }
                proxy.connections.dec();
                drop(permit);
            });
        }
    }

    /// Closes the port, tells the consumers, and closes each connection once its calls have ended.
    pub fn begin_drain(&self, say_read_only: bool) {
        self.says_read_only.store(say_read_only, SeqCst);
        self.draining.cancel();
    }

    pub async fn drained(&self) {
        _ = self.connection_permits.acquire_many(CONNECTIONS_MAX).await;
    }

    /// Tells the protocols apart by the first bytes.
    async fn serve_connection(&self, stream: TcpStream, order: Order) -> io::Result<()> {
        // Each connection has a token of its own, so that checking it takes no shared lock.
        let draining = self.draining.child_token();
        let mut start = [0; 3];
        let opening = async {
            let mut socket = self.access_policy.load_full().handshake(stream).await?;
            // A dubbo:// consumer connects at once, and says nothing until its first call or heartbeat.
            let read = timeout(SILENCE_MAX, socket.reader.read(&mut start[..1])).await??;
            io::Result::Ok((read > 0).then_some(socket))
        };
        let given_up = async {
            draining.cancelled().await;
            tokio::time::sleep(FIRST_BYTE_GRACE).await;
        };
        let opened = tokio::select! {
            opened = opening => opened?,
            () = given_up => None,
        };
        let Some(mut socket) = opened else { return Ok(()) };
        match start[0] {
            b'A'..=b'Z' => {
                timeout(STALL_MAX, socket.reader.read_exact(&mut start[1..])).await??;
                Box::pin(http::serve(self, &start, socket, order, &draining)).await
            }
            AccessPolicy::TLS_HANDSHAKE => {
                Err(io::Error::other("it began with TLS: set `tls` to take it"))
            }
            _ => dubbo::serve(self, &start[..1], socket, order, &draining).await,
        }
    }

    /// Where the call goes, and its intake if it is tracked. While a reload decides on the call's route,
    /// this waits, and then follows the settings that are in force.
    async fn admit<'a>(
        &self,
        router: &'a Router,
        call: &Request,
        target: &ReadTarget<'_>,
    ) -> Result<(Cow<'a, Arc<Destination>>, Option<Intake>), Failure> {
        // The destination is borrowed, since every thread would contend for the count of a clone.
        let mut destination = Cow::Borrowed(router.find(call, target)?);
        while let Some(delivery) = &destination.tracked {
            if let Some(intake) = Intake::enter(delivery).await {
                return Ok((destination, Some(intake)));
            }
            destination = Cow::Owned(self.router.load().find(call, target)?.clone());
        }
        Ok((destination, None))
    }

    fn count_unrouted(&self, took: Duration, replied: bool) {
        self.router.load().unrouted.observe(took, replied);
    }
}
