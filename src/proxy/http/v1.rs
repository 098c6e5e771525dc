//! One consumer's HTTP/1.1 connection. Its calls go on to B over HTTP/2, on the shared connections.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use backorder_codec::triple;
use bytes::Bytes;
use futures_util::StreamExt;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use super::{Caller, body, convert, deadline, head_size, response, track};
use crate::call::{Failure, FailureKind, Order, Ticket};
use crate::framed::Writer;
use crate::http2::{self, CALL_HEADER_BYTES_MAX};
use crate::net::ReadHalf;
use crate::proxy::Proxy;
use crate::traffic::Outcome;

/// From the last reply to the end of the next call's head. Longer than clients keep idle connections.
const HEAD_TIME_MAX: Duration = Duration::from_secs(120);
const BUFFER_BYTES_MAX: usize = 128 << 10;

type Reply = Response<UnsyncBoxBody<Bytes, h2::Error>>;

pub async fn serve(
    proxy: &Proxy,
    start: &[u8],
    reader: ReadHalf,
    writer: Writer,
    order: Order,
    draining: &CancellationToken,
) -> io::Result<()> {
    let socket = TokioIo::new(tokio::io::join(AsyncReadExt::chain(start, reader), writer));
    let serving = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME_MAX)
        .max_buf_size(BUFFER_BYTES_MAX)
        .serve_connection(socket, service_fn(|request| serve_call(proxy, &order, request)));
    let mut serving = std::pin::pin!(serving);
    let ended = tokio::select! {
        // The connection is polled first, so that a call which has just come is read before the
        // drain finds it idle.
        biased;
        ended = &mut serving => ended,
        () = draining.cancelled() => {
            serving.as_mut().graceful_shutdown();
            serving.await
        }
    };
    ended.or_else(|error| if error.is_timeout() { Ok(()) } else { Err(io::Error::other(error)) })
}

async fn serve_call(
    proxy: &Proxy,
    order: &Order,
    request: Request<Incoming>,
) -> Result<Reply, Infallible> {
    let (head, body) = request.into_parts();
    let mut caller = Caller::new(proxy, order, &head);
    let reply = answer(&mut caller, head, body).await;
    Ok(reply.unwrap_or_else(|failure| whole(caller.refusal(&failure))))
}

/// Dubbo has no streams from the caller on HTTP/1.1, so every body is read first.
async fn answer(
    caller: &mut Caller<'_>,
    mut head: Parts,
    body: Incoming,
) -> Result<Reply, Failure> {
    let body = body::read(body.into_data_stream(), caller.proxy.message_bytes_max).await;
    http2::drop_hop_by_hop(&mut head.headers);
    let body = body.and_then(|body| check_size(&head).map(|()| body));
    let body = body.inspect_err(|_| caller.count_by_head(&mut head))?;
    let (destination, intake) = caller.admit(&mut head, body.clone()).await?;
    if let Some(intake) = intake {
        return track(caller, intake, head, body, Ticket::default()).await.map(whole);
    }
    if let Some(conversion) = &destination.conversion {
        let reply = convert(caller, &destination, conversion, head, body, Ticket::default());
        return reply.await.map(whole);
    }
    let head = Request::from_parts(head, ());
    let deadline = deadline(&destination);
    let upstream = &destination.upstream;
    let ticket = caller.order.to_relay(&upstream.name);
    let mut exchange = upstream.relayed_http.open_whole(head, body, ticket, deadline).await?;
    caller.count.set_provider(Some(exchange.call.address()));
    let (head, body) = exchange.reply_head(deadline).await?.into_parts();
    // No trailers reach A on HTTP/1.1.
    let class = triple::Reply::class_of_head(head.status, &head.headers);
    caller.count.outcome = class.map_or(Outcome::Returned, Outcome::from);
    let mut count = caller.count.hand_over(caller.proxy.traffic.clone());
    let copier = caller.recording.as_ref().map(|it| it.reply_copier(head.status, &head.headers));
    let frames = http2::pieces(body).map(move |piece| {
        let _in_flight = &exchange;
        count.on_piece(&piece);
        if let (Some(copy), Ok(data)) = (&copier, &piece) {
            copy(http2::Piece::Data(data));
        }
        piece.map(Frame::data)
    });
    Ok(response(head.status, head.headers, StreamBody::new(frames).boxed_unsync()))
}

/// Refuses a head over which B would close a connection that other calls share.
fn check_size(head: &Parts) -> Result<(), Failure> {
    if head_size(head) <= CALL_HEADER_BYTES_MAX as usize {
        return Ok(());
    }
    let why = format!("the call's headers are over {CALL_HEADER_BYTES_MAX} bytes");
    Err(Failure::new(FailureKind::BadCall, why))
}

fn whole(reply: triple::Reply) -> Reply {
    let body = Full::new(reply.body).map_err(|never| match never {});
    response(reply.status, reply.headers, body.boxed_unsync())
}
