//! Relays one HTTP/2 stream in both directions at once, for as long as its two ends like.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::Response;
use http::header::CONTENT_TYPE;

use super::Caller;
use crate::call::Failure;
use crate::http2::{self, Broken, Pump};
use crate::upstream::Exchange;

/// Fails only while A has had no part of a reply. Returning cancels whatever B has not finished.
pub async fn relay(
    caller: &mut Caller<'_>,
    mut upload: Option<Pump>,
    mut exchange: Exchange,
    respond: &mut SendResponse<Bytes>,
) -> Result<(), Failure> {
    let reply = poll_fn(|context| {
        let cancelled = poll_upload(context, &mut upload, &mut exchange.upload);
        match Pin::new(&mut exchange.reply).poll(context) {
            Poll::Pending if cancelled || respond.poll_reset(context).is_ready() => {
                Poll::Ready(None)
            }
            reply => reply.map(Some),
        }
    });
    let (mut head, body) = match reply.await {
        None => return Ok(()),
        Some(Ok(reply)) => reply.into_parts(),
        Some(Err(error)) if is_cancellation(&error) => {
            respond.send_reset(Reason::CANCEL);
            return Ok(());
        }
        Some(Err(error)) => return Err(exchange.call.unanswered(&error)),
    };
    http2::tidy_reply(&mut head.headers);
    let copier = caller.recording.as_ref().map(|it| it.reply_copier(head.status, &head.headers));
    let is_all = body.is_end_stream();
    let download = respond.send_response(Response::from_parts(head, ()), is_all);
    let (Ok(mut download), false) = (download, is_all) else { return Ok(()) };

    let mut pump = Pump::new(body, http2::tidy_reply, copier);
    let ended = poll_fn(|context| {
        let cancelled = poll_upload(context, &mut upload, &mut exchange.upload);
        match pump.poll(context, &mut download) {
            Poll::Pending if cancelled || download.poll_reset(context).is_ready() => {
                Poll::Ready(Err(Broken::Sink))
            }
            ended => ended,
        }
    });
    match ended.await {
        Ok(()) => {}
        Err(Broken::Source(error)) if !is_cancellation(&error) => {
            break_off(caller, &mut download, &exchange.call.lost(&error));
        }
        Err(_) => download.send_reset(Reason::CANCEL),
    }
    Ok(())
}

/// True if A has broken its side off. If B has stopped listening, its reply still counts.
fn poll_upload(
    context: &mut Context,
    upload: &mut Option<Pump>,
    to: &mut SendStream<Bytes>,
) -> bool {
    let Some(Poll::Ready(ended)) = upload.as_mut().map(|pump| pump.poll(context, to)) else {
        return false;
    };
    *upload = None;
    matches!(ended, Err(Broken::Source(_)))
}

fn is_cancellation(error: &h2::Error) -> bool {
    error.is_remote() && error.is_reset() && error.reason() == Some(Reason::CANCEL)
}

/// gRPC has a place for a status after the body. Any other reply must not look complete.
fn break_off(caller: &mut Caller, download: &mut SendStream<Bytes>, failure: &Failure) {
    let mut refusal = caller.refusal(failure);
    if refusal.body.is_empty() {
        refusal.headers.remove(CONTENT_TYPE);
        _ = download.send_trailers(refusal.headers);
    } else {
        download.send_reset(Reason::INTERNAL_ERROR);
    }
}
