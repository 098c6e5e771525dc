//! One consumer's HTTP/2 connection.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Poll, ready};
use std::time::Duration;

use backorder_codec::triple;
use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use http::Request;
use http::request::Parts;
use tokio_util::sync::CancellationToken;

use super::relay::relay;
use super::{Caller, body, convert, deadline, head_size, is_generic, response, track};
use crate::call::memory::{self, CALL_BYTES, Share};
use crate::call::{Failure, NOT_RECORDED, Order, Ticket};
use crate::framed::{STALL_MAX, Writer};
use crate::http2::{self, Pump, Reader};
use crate::net::ReadHalf;
use crate::proxy::Proxy;
use crate::traffic::Outcome;

/// gRPC allows no more than one ping in five minutes.
const PING_INTERVAL: Duration = Duration::from_secs(300);

/// A call that A has cancelled is no stream any more, but may still wait for a provider.
const CALLS_MAX: usize = 2 * http2::STREAMS_MAX as usize;

/// Calls keep the order of their heads, but one whose body takes longer lets later ones pass.
const BODY_WAIT_MAX: Duration = Duration::from_secs(1);

/// Only a drain closes a connection that works: Java stays away for a second after a GOAWAY.
pub async fn serve(
    proxy: &Proxy,
    start: &[u8],
    reader: ReadHalf,
    writer: Writer,
    order: Order,
    draining: &CancellationToken,
) -> io::Result<()> {
    let socket = tokio::io::join(Reader::of_consumer(start, reader, draining.clone()), writer);
    let handshake = h2::server::Builder::new()
        .initial_window_size(http2::STREAM_WINDOW)
        .initial_connection_window_size(http2::CONNECTION_WINDOW)
        .max_frame_size(http2::FRAME_BYTES_MAX)
        .max_header_list_size(http2::CALL_HEADER_BYTES_MAX)
        .max_concurrent_streams(http2::STREAMS_MAX)
        // A consumer resets every call that times out, and that can be all of them at once.
        .max_pending_accept_reset_streams(http2::STREAMS_MAX as usize)
        .max_local_error_reset_streams(None)
        .handshake::<_, Bytes>(socket);
    let mut connection =
        tokio::time::timeout(STALL_MAX, handshake).await?.map_err(io::Error::other)?;
    let pings = connection.ping_pong().ok_or(io::ErrorKind::Unsupported)?;
    // The calls run in the connection's task, so that all their frames go out together.
    let mut calls = FuturesUnordered::new();
    let mut draining = pin!(draining.cancelled().fuse());
    let serving = poll_fn(|context| {
        if draining.poll_unpin(context).is_ready() {
            // Two GOAWAYs with a ping between them, so that calls which cross the first are taken.
            connection.graceful_shutdown();
        }
        loop {
            while let Poll::Ready(Some(())) = calls.poll_next_unpin(context) {}
            let mut accepted = ready!(connection.poll_accept(context));
            loop {
                let Some((request, mut respond)) = accepted.transpose()? else {
                    return Poll::Ready(Ok::<_, h2::Error>(()));
                };
                if calls.len() < CALLS_MAX {
                    calls.push(serve_call(proxy, &order, order.to_arrive(), request, respond));
                } else {
                    respond.send_reset(Reason::REFUSED_STREAM);
                }
                let Poll::Ready(next) = connection.poll_accept(context) else { break };
                accepted = next;
            }
        }
    });
    tokio::select! {
        biased;
        ended = serving => ended.map_err(io::Error::other),
        silent = http2::keep_alive(pings, PING_INTERVAL, PING_INTERVAL) => Err(silent),
    }
}

async fn serve_call(
    proxy: &Proxy,
    order: &Order,
    arrival: Ticket,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) {
    let (head, body) = request.into_parts();
    let mut caller = Caller::new(proxy, order, &head);
    if let Err(failure) = answer(&mut caller, arrival, head, body, &mut respond).await {
        _ = send_whole(&mut respond, caller.refusal(&failure));
    }
}

/// Fails only while A has had no part of a reply.
async fn answer(
    caller: &mut Caller<'_>,
    arrival: Ticket,
    mut head: Parts,
    body: RecvStream,
    respond: &mut SendResponse<Bytes>,
) -> Result<(), Failure> {
    let share = Share::of_call(CALL_BYTES + head_size(&head)).map_err(|it| it.and(NOT_RECORDED));
    let _share = share.inspect_err(|_| caller.count_by_head(&mut head))?;
    if !is_generic(&head)
        && let Some(destination) = caller.relayed_to(&mut head)?
    {
        let has_body = !body.is_end_stream();
        let deadline = deadline(&destination);
        let upstream = &destination.upstream;
        let copier = caller.recording.as_ref().map(|recording| recording.call_copier());
        let mut upload = has_body.then(|| Pump::new(body, |_| (), copier));
        // What arrives while a provider is sought must be counted too.
        let no_room = poll_fn(|context| match upload.as_mut().map(|it| it.hold(context)) {
            Some(Err(_)) => Poll::Ready(memory::no_room_for_call().and(NOT_RECORDED)),
            _ => Poll::Pending,
        });
        let opening = async {
            arrival.wait().await;
            let ticket = caller.order.to_relay(&upstream.name);
            drop(arrival);
            let head = Request::from_parts(head, ());
            upstream.relayed_http.open(head, has_body, &ticket, deadline).await
        };
        let exchange = tokio::select! {
            biased;
            exchange = opening => exchange?,
            failure = no_room => return Err(failure),
        };
        return relay(caller, upload, exchange, respond).await;
    }
    // The future is boxed, so that a relayed call stays small.
    Box::pin(answer_whole(caller, arrival, head, body, respond)).await
}

async fn answer_whole(
    caller: &mut Caller<'_>,
    arrival: Ticket,
    mut head: Parts,
    body: RecvStream,
    respond: &mut SendResponse<Bytes>,
) -> Result<(), Failure> {
    let mut reading = pin!(body::read(http2::pieces(body), caller.proxy.message_bytes_max));
    let (body, arrival) = match tokio::time::timeout(BODY_WAIT_MAX, &mut reading).await {
        Ok(body) => (body, arrival),
        Err(_) => {
            drop(arrival);
            (reading.await, caller.order.to_arrive())
        }
    };
    let body = body.inspect_err(|_| caller.count_by_head(&mut head))?;
    arrival.wait().await;
    let (destination, intake) = caller.admit(&mut head, body.clone()).await?;
    let reply = match (intake, &destination.conversion) {
        (Some(intake), _) => track(caller, intake, head, body, arrival).await?,
        (None, Some(conversion)) => {
            convert(caller, &destination, conversion, head, body, arrival).await?
        }
        (None, None) => {
            let head = Request::from_parts(head, ());
            let deadline = deadline(&destination);
            let upstream = &destination.upstream;
            let ticket = caller.order.to_relay(&upstream.name);
            drop(arrival);
            let exchange = upstream.relayed_http.open_whole(head, body, ticket, deadline).await?;
            return relay(caller, None, exchange, respond).await;
        }
    };
    if send_whole(respond, reply).is_err() {
        caller.count.outcome = Outcome::Cancelled;
    }
    Ok(())
}

fn send_whole(respond: &mut SendResponse<Bytes>, reply: triple::Reply) -> Result<(), h2::Error> {
    let triple::Reply { status, headers, body, trailers } = reply;
    let is_all = body.is_empty() && trailers.is_none();
    let mut download = respond.send_response(response(status, headers, ()), is_all)?;
    if !body.is_empty() {
        download.send_data(body, trailers.is_none())?;
    }
    trailers.map_or(Ok(()), |trailers| download.send_trailers(trailers))
}
