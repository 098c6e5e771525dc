//! One HTTP/2 connection to a provider, which the calls of all consumers share.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use backorder_codec::{Target, triple};
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, RecvStream, SendStream};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, Request, Response, Uri, Version};
use tokio::time::Instant;

use super::health::Signal;
use super::monitor::HealthMonitor;
use super::pool::{Chosen, Constraints, Link, Pool};
use crate::call::{Failure, FailureKind, SendTicket};
use crate::framed::{Outbox, Writer};
use crate::http2::{self, Reader};
use crate::net::Socket;
use crate::units::Address;

const GREETING_TIME_MAX: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(20);
const PING_TIME_MAX: Duration = Duration::from_secs(40);
/// How many links a call tries that turn out to be closing.
pub(super) const TRIES_MAX: usize = 3;

pub struct HttpLink {
    health: Arc<HealthMonitor>,
    scheme: Scheme,
    authority: Authority,
    sender: SendRequest<Bytes>,
    outbox: Arc<Outbox>,
    body_len_max: usize,
    in_flight: AtomicUsize,
    closed: AtomicBool,
}

/// A call whose headers are on their way to B. Dropping it cancels the call.
pub struct Exchange {
    pub upload: SendStream<Bytes>,
    pub reply: ResponseFuture,
    pub call: InFlight,
}

/// Counts as one of its link's calls.
pub struct InFlight {
    link: Arc<HttpLink>,
    health: Arc<HealthMonitor>,
}

impl Link for HttpLink {
    const ALPN: &[&str] = &["h2"];

    async fn start(
        health: Arc<HealthMonitor>,
        socket: Socket,
        body_len_max: usize,
    ) -> Result<Arc<Self>, Failure> {
        let start = Self::handshake(health.clone(), socket, body_len_max).await;
        let address = &health.address;
        start.map_err(|error| {
            Failure::not_sent(format!("{address} does not answer in Triple (HTTP/2): {error}"))
        })
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    fn health(&self) -> &Arc<HealthMonitor> {
        &self.health
    }

    fn calls_in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    fn outbox(&self) -> &Outbox {
        &self.outbox
    }
}

impl HttpLink {
    async fn handshake(
        health: Arc<HealthMonitor>,
        socket: Socket,
        body_len_max: usize,
    ) -> io::Result<Arc<Self>> {
        let address = health.address.clone();
        let authority = address.as_str().parse().map_err(io::Error::other)?;
        let scheme = if socket.has_tls() { Scheme::HTTPS } else { Scheme::HTTP };
        let (reader, writer) = socket.into_split();
        let (writer, _) = Writer::start(writer);
        let outbox = writer.outbox.clone();
        let handshake = h2::client::Builder::new()
            .enable_push(false)
            .initial_window_size(http2::STREAM_WINDOW)
            .initial_connection_window_size(http2::CONNECTION_WINDOW)
            .max_frame_size(http2::FRAME_BYTES_MAX)
            .max_header_list_size(http2::REPLY_HEADER_BYTES_MAX)
            .max_local_error_reset_streams(None)
            .handshake(tokio::io::join(Reader::of_provider(reader), writer));
        let (sender, mut connection) = handshake.await.map_err(io::Error::other)?;
        let mut pings = connection.ping_pong().ok_or(io::ErrorKind::Unsupported)?;
        // Until the provider has answered, nothing is sent that it could be thought to have seen.
        tokio::select! {
            biased;
            ended = &mut connection => {
                return Err(ended.map_or_else(io::Error::other, |()| io::Error::other("it hung up")));
            }
            pong = http2::ping(&mut pings, GREETING_TIME_MAX) => pong?,
        }
        let in_flight = AtomicUsize::new(0);
        let closed = AtomicBool::new(false);
        let link =
            Self { health, scheme, authority, sender, outbox, body_len_max, in_flight, closed };
        let link = Arc::new(link);
        // The connection ends by itself once the pool and the last call have let go of the link.
        let watched = Arc::downgrade(&link);
        tokio::spawn(async move {
            let ended = tokio::select! {
                biased;
                ended = &mut connection => ended.map_err(io::Error::other),
                silent = http2::keep_alive(pings, PING_INTERVAL, PING_TIME_MAX) => Err(silent),
            };
            let Some(link) = watched.upgrade() else { return };
            link.closed.store(true, Relaxed);
            let cause = ended.map_or_else(|error| error.to_string(), |()| "it was closed".into());
            let calls_in_flight = link.calls_in_flight();
            tracing::warn!(calls_in_flight, "the connection to {address} was lost: {cause}");
        });
        Ok(link)
    }

    /// None after a GOAWAY, which lets the calls under way end, and once the stream ids are used up.
    fn sender(&self) -> Option<SendRequest<Bytes>> {
        let mut sender = self.sender.clone();
        if let Poll::Ready(Err(_)) = sender.poll_ready(&mut Context::from_waker(Waker::noop())) {
            self.closed.store(true, Relaxed);
            return None;
        }
        Some(sender)
    }

    fn complete(&self, uri: &Uri) -> Result<Uri, Failure> {
        let path = uri
            .path_and_query()
            .cloned()
            .unwrap_or_else(|| http::uri::PathAndQuery::from_static("/"));
        let uri = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(path);
        uri.build().map_err(|error| Failure::new(FailureKind::BadCall, error.to_string()))
    }
}

impl Pool<HttpLink> {
    /// Sends the head of a call to the least busy provider. `deadline` is for finding one. Drop
    /// `ticket` once this has returned.
    pub fn open(
        &self,
        head: Request<()>,
        has_body: bool,
        ticket: &SendTicket,
        deadline: Instant,
    ) -> impl Future<Output = Result<Exchange, Failure>> {
        self.open_avoiding(None, head, has_body, ticket, deadline)
    }

    pub(super) async fn open_avoiding(
        &self,
        avoid: Option<Address>,
        mut head: Request<()>,
        has_body: bool,
        ticket: &SendTicket,
        deadline: Instant,
    ) -> Result<Exchange, Failure> {
        for _ in 0..TRIES_MAX {
            let constraints = self.constraints_of(head.uri().path(), head.headers(), deadline);
            let constraints = Constraints { avoid: avoid.clone(), ..constraints };
            let chosen = self.link_in_turn(&constraints, ticket).await?;
            let health = chosen.health().clone();
            let Chosen { link, rewrite, .. } = chosen;
            let Some(mut sender) = link.sender() else { continue };
            if let Some(rewrite) = rewrite {
                rewrite.on_http(&mut head)?;
            }
            if head.uri().scheme().is_none() {
                *head.uri_mut() = link.complete(head.uri())?;
            }
            *head.version_mut() = Version::HTTP_2;
            let (reply, upload) = sender.send_request(head, !has_body).map_err(|error| {
                Failure::not_sent(format!(
                    "the call cannot be sent to {}: {error}",
                    link.health.address
                ))
            })?;
            link.in_flight.fetch_add(1, Relaxed);
            return Ok(Exchange { upload, reply, call: InFlight { link, health } });
        }
        Err(Failure::not_sent("the providers are shutting down"))
    }

    pub(super) fn constraints_of<'a>(
        &self,
        path: &'a str,
        headers: &'a HeaderMap,
        deadline: Instant,
    ) -> Constraints<'a> {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.into());
        self.constraints(deadline, || Target::of_http(path, headers).ok(), || true, header)
    }

    /// As [`open`](Self::open), for a call that is all there.
    pub async fn open_whole(
        &self,
        head: Request<()>,
        body: Bytes,
        ticket: SendTicket,
        deadline: Instant,
    ) -> Result<Exchange, Failure> {
        Ok(self.open(head, !body.is_empty(), &ticket, deadline).await?.with_body(body))
    }
}

impl Exchange {
    pub(super) fn with_body(mut self, body: Bytes) -> Self {
        if !body.is_empty() {
            // If the stream has ended already, its reply says why.
            _ = self.upload.send_data(body, true);
        }
        self
    }

    /// Waits for the head of a relayed call's reply, and reports it to the provider's health.
    pub async fn reply_head(&mut self, deadline: Instant) -> Result<Response<RecvStream>, Failure> {
        let reply = self.wait_for_head(deadline).await;
        self.call.observe(reply.as_ref().ok());
        reply
    }

    pub(super) async fn wait_for_head(
        &mut self,
        deadline: Instant,
    ) -> Result<Response<RecvStream>, Failure> {
        let reply = tokio::time::timeout_at(deadline, &mut self.reply).await;
        let mut reply = (reply.map_err(|_| self.call.timed_out())?)
            .map_err(|error| self.call.unanswered(&error))?;
        http2::tidy_reply(reply.headers_mut());
        Ok(reply)
    }
}

impl InFlight {
    pub fn address(&self) -> &Address {
        &self.link.health.address
    }

    pub(super) fn provider(&self) -> &Arc<HealthMonitor> {
        &self.health
    }

    /// Tells the provider's health of the head of a relayed call's reply, or that none came: Dubbo
    /// resets the stream when its thread pool is full.
    pub fn observe(&self, reply: Option<&Response<RecvStream>>) {
        self.provider().on_signal(reply.map_or(Signal::Failed, signal_of));
    }

    pub(super) fn body_len_max(&self) -> usize {
        self.link.body_len_max
    }

    pub(super) fn timed_out(&self) -> Failure {
        super::timed_out(&self.link.health.address)
    }

    /// For an error that came in place of the reply's head.
    pub fn unanswered(&self, error: &h2::Error) -> Failure {
        // `h2` gives a GOAWAY only to the streams past the last one that the provider took.
        let refused = error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM);
        if refused && error.is_remote() {
            return Failure::not_sent(format!(
                "{} did not take the call",
                self.link.health.address
            ));
        }
        self.lost(error)
    }

    pub fn lost(&self, error: &h2::Error) -> Failure {
        let address = &self.link.health.address;
        let why = match error.is_reset() {
            true => format!("the call to {address} was broken off: {error}"),
            false => format!("the connection to {address} was lost: {error}"),
        };
        Failure::new(FailureKind::Lost, why)
    }
}

/// A provider that turns a call away says so in the head of its reply.
fn signal_of(reply: &Response<RecvStream>) -> Signal {
    if reply.status().is_success() && !reply.headers().contains_key("grpc-status") {
        return Signal::Answered;
    }
    let headers = reply.headers().clone();
    let head =
        triple::Reply { status: reply.status(), headers, body: Bytes::new(), trailers: None };
    head.class().into()
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.link.in_flight.fetch_sub(1, Relaxed);
    }
}
