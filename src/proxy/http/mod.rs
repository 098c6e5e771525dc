//! Calls over HTTP/2 and HTTP/1.1: Triple, gRPC and JSON.

mod body;
mod count;
mod relay;
mod v1;
mod v2;

use std::io;
use std::sync::Arc;

use backorder_codec::triple::{self, Code};
use backorder_codec::{Reply, Request, Target};
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::count::Count;
use super::tap::HttpRecording;
use super::{Destination, Proxy};
use crate::call::memory::Share;
use crate::call::{Answer, Failure, FailureKind, Order, Ticket};
use crate::delivery::Intake;
use crate::framed::Writer;
use crate::net::Socket;
use crate::traffic::{Handling, Outcome};
use crate::upstream::{Dispatch, JsonToDubbo};

/// `start` has been read already.
pub async fn serve(
    proxy: &Proxy,
    start: &[u8],
    socket: Socket,
    order: Order,
    draining: &CancellationToken,
) -> io::Result<()> {
    let (writer, written) = Writer::start(socket.writer);
    let ended = match start {
        b"PRI" => Box::pin(v2::serve(proxy, start, socket.reader, writer, order, draining)).await,
        _ => Box::pin(v1::serve(proxy, start, socket.reader, writer, order, draining)).await,
    };
    _ = written.await;
    ended
}

/// One call, from its head to its answer.
struct Caller<'a> {
    proxy: &'a Proxy,
    /// The order of the connection's calls.
    order: &'a Order,
    /// None until the route is known.
    destination: Option<Arc<Destination>>,
    /// Says in which form the caller can read an error.
    content_type: Option<HeaderValue>,
    count: Count,
    recording: Option<HttpRecording>,
}

impl<'a> Caller<'a> {
    fn new(proxy: &'a Proxy, order: &'a Order, head: &Parts) -> Self {
        let content_type = head.headers.get(CONTENT_TYPE).cloned();
        let recording = proxy.tap.as_ref().and_then(|tap| tap.record_http(head));
        Self {
            proxy,
            order,
            destination: None,
            content_type,
            count: Count::new(order.caller()),
            recording,
        }
    }

    /// Where the call goes if it is only relayed, as far as its head can tell.
    fn relayed_to(&mut self, head: &mut Parts) -> Result<Option<Arc<Destination>>, Failure> {
        let call = Request::Http(take_call(head, Bytes::new()));
        let target = call.target();
        let router = self.proxy.router.load();
        let found =
            (!router.needs_body(&call, &target)).then(|| router.find(&call, &target).cloned());
        // A call that may be tracked is counted once its body has settled its route.
        let handling = match &found {
            Some(Ok(destination)) if destination.streams() => Some(&destination.handling),
            Some(Err(_)) => Some(&Handling::Unrouted),
            _ => None,
        };
        if handling.is_some() {
            self.count.begin(&self.proxy.traffic, &call, &target, handling);
        }
        give_back(call, head);
        self.destination = found.transpose()?;
        Ok(self.destination.clone().filter(|destination| destination.streams()))
    }

    /// Counts a call that failed before its route was settled, under the names in its head.
    fn count_by_head(&mut self, head: &mut Parts) {
        let call = take_call(head, Bytes::new());
        let named = Request::Http(call.clone());
        self.count.begin(
            &self.proxy.traffic,
            &named,
            &Target::of_http(&call.path, &call.headers),
            None,
        );
        give_back(named, head);
    }

    async fn admit(
        &mut self,
        head: &mut Parts,
        body: Bytes,
    ) -> Result<(Arc<Destination>, Option<Intake>), Failure> {
        if let Some(recording) = &self.recording {
            recording.add_to_call(&body);
        }
        self.count.call_bytes = body.len() as u64;
        let call = Request::Http(take_call(head, body));
        let target = call.target();
        let router = self.proxy.router.load();
        let admitted = self.proxy.admit(&router, &call, &target).await;
        let handling = admitted.as_ref().map_or(&Handling::Unrouted, |(it, _)| &it.handling);
        self.count.begin(&self.proxy.traffic, &call, &target, Some(handling));
        let checked = match (&admitted, &call) {
            (Ok((destination, _)), Request::Http(call)) => match &destination.conversion {
                Some(conversion) => conversion.check(call),
                // No Triple consumer speaks HTTP/1.1, so this is a JSON caller with another content type.
                None if head.version < http::Version::HTTP_2
                    && router.takes_only_routed_http(destination) =>
                {
                    Err(Failure::new(FailureKind::BadCall, "no route exposes this method"))
                }
                None => Ok(()),
            },
            _ => Ok(()),
        };
        give_back(call, head);
        let (destination, intake) = admitted?;
        let destination = destination.into_owned();
        self.destination = Some(destination.clone());
        checked?;
        Ok((destination, intake))
    }

    fn refusal(&mut self, failure: &Failure) -> triple::Reply {
        self.count.outcome = Outcome::ProxyError;
        let code = match failure.kind {
            FailureKind::BadCall => Code::InvalidArgument,
            FailureKind::TimedOut => Code::DeadlineExceeded,
            FailureKind::NotSent | FailureKind::Lost | FailureKind::ReplyTooLarge => {
                Code::Unavailable
            }
        };
        let headers: HeaderMap =
            self.content_type.iter().map(|it| (CONTENT_TYPE, it.clone())).collect();
        triple::Reply::error(&headers, code, &failure.for_caller())
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        let took = self.count.elapsed();
        let replied = self.count.outcome != Outcome::ProxyError;
        match &self.destination {
            Some(destination) => destination.metrics.observe(took, replied),
            None => self.proxy.count_unrouted(took, replied),
        }
        self.count.end(&self.proxy.traffic, took);
    }
}

/// When a provider must have been found for a relayed call, and on HTTP/1.1 have begun its reply.
fn deadline(destination: &Destination) -> tokio::time::Instant {
    tokio::time::Instant::now() + destination.upstream.timeout.duration()
}

/// The size of the head, as HTTP/2 counts it.
fn head_size(head: &Parts) -> usize {
    const FIELD_COST: usize = 32;
    let fields = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    let authority = head.uri.authority().map_or(0, |it| it.as_str().len());
    let path = head.uri.path_and_query().map_or(0, |it| it.as_str().len());
    let line = head.method.as_str().len() + authority + path;
    fields.chain([line]).map(|len| len + FIELD_COST).sum()
}

/// The real method of such a call is in its body.
fn is_generic(head: &Parts) -> bool {
    Target::of_http(head.uri.path(), &head.headers).is_ok_and(|target| target.generic)
}

fn take_call(head: &mut Parts, body: Bytes) -> triple::Request {
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    triple::Request { path, headers: std::mem::take(&mut head.headers), body }
}

fn give_back(call: Request, head: &mut Parts) {
    if let Request::Http(call) = call {
        head.headers = call.headers;
    }
}

/// The call runs as a task of its own, so dropping this future cancels nothing. `arrival` is dropped
/// once the call has its place in the caller's order.
async fn track(
    caller: &mut Caller<'_>,
    mut intake: Intake,
    mut head: Parts,
    body: Bytes,
    arrival: Ticket,
) -> Result<triple::Reply, Failure> {
    if head.method != Method::POST {
        let why = format!("the route `{}` is tracked, and takes only POST", intake.route_name());
        return Err(Failure::new(FailureKind::BadCall, why));
    }
    // A resend has another length.
    head.headers.remove(CONTENT_LENGTH);
    let call = Request::Http(take_call(&mut head, body));
    let (answer_a, answer) = oneshot::channel();
    let provider = caller.count.is_logged().then(|| intake.note_provider());
    tokio::spawn(intake.receive(call, caller.order, |answer| _ = answer_a.send(answer)));
    drop(arrival);
    let answer = answer.await;
    caller.count.set_provider(provider.as_ref().and_then(|provider| provider.get()));
    whole_reply(caller, answer.ok())
}

/// Relays a call on a route with `protocol: dubbo`.
async fn convert(
    caller: &mut Caller<'_>,
    destination: &Destination,
    conversion: &JsonToDubbo,
    mut head: Parts,
    body: Bytes,
    arrival: Ticket,
) -> Result<triple::Reply, Failure> {
    if head.method != Method::POST {
        return Err(Failure::new(FailureKind::BadCall, "this route takes only POST"));
    }
    let call = Request::Http(take_call(&mut head, body));
    let upstream = &destination.upstream;
    let ticket = caller.order.to_relay(&upstream.name);
    drop(arrival);
    let mut dispatch = Dispatch::default();
    let relaying = conversion.relay(upstream, &mut dispatch, &call, ticket, deadline(destination));
    let answer = relaying.await;
    caller.count.set_provider(dispatch.last_tried().as_ref());
    whole_reply(caller, Some(answer))
}

fn whole_reply(caller: &mut Caller, answer: Option<Answer>) -> Result<triple::Reply, Failure> {
    match answer {
        Some(Ok(Reply::Http(reply))) => {
            caller.count.outcome = reply.class().into();
            caller.count.reply_bytes = reply.body.len() as u64;
            let share = Share::of_reply(reply.body.len())?;
            Ok(triple::Reply { body: share.attach(reply.body), ..reply })
        }
        Some(Err(failure)) => Err(failure),
        _ => Err(Failure::new(FailureKind::Lost, "the proxy is stopping")),
    }
}

fn response<B>(status: http::StatusCode, headers: HeaderMap, body: B) -> Response<B> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}
