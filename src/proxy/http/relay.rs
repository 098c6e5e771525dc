//! Relays one HTTP/2 stream in both directions at once, for as long as its two ends like.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use backorder_codec::triple::Reply;
use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::Response;
use http::header::CONTENT_TYPE;

use super::Caller;
use crate::call::{Failure, FailureKind};
use crate::http2::{self, Pump, PumpError};
use crate::traffic::Outcome;
use crate::upstream::Exchange;

/// Fails only while A has had no part of a reply. Returning cancels whatever B has not finished.
pub async fn relay(
    caller: &mut Caller<'_>,
    mut upload: Option<Pump>,
    mut exchange: Exchange,
    respond: &mut SendResponse<Bytes>,
) -> Result<(), Failure> {
    let count = &mut caller.count;
    count.set_provider(Some(exchange.call.address()));
    let reply = poll_fn(|context| {
        let broken = poll_upload(context, &mut upload, &mut exchange.upload, &mut count.call_bytes);
        match (Pin::new(&mut exchange.reply).poll(context), broken) {
            (Poll::Pending, Some(broken)) => Poll::Ready(Err(broken)),
            (Poll::Pending, None) => respond.poll_reset(context).map(|_| Err(PumpError::Sink)),
            (reply, _) => reply.map(Ok),
        }
    });
    let reply = reply.await;
    if let Ok(reply) = &reply {
        exchange.call.observe(reply.as_ref().ok());
    }
    let (mut head, body) = match reply {
        Err(PumpError::NoRoom) => return Err(no_room()),
        Err(_) => return Ok(()),
        Ok(Ok(reply)) => reply.into_parts(),
        Ok(Err(error)) if is_cancellation(&error) => {
            count.outcome = Outcome::ProviderError;
            respond.send_reset(Reason::CANCEL);
            return Ok(());
        }
        Ok(Err(error)) => return Err(exchange.call.unanswered(&error)),
    };
    http2::tidy_reply(&mut head.headers);
    let copier = caller.recording.as_ref().map(|it| it.reply_copier(head.status, &head.headers));
    let mut class = Reply::class_of_head(head.status, &head.headers);
    let is_all = body.is_end_stream();
    let download = respond.send_response(Response::from_parts(head, ()), is_all);
    let Ok(mut download) = download else { return Ok(()) };
    if is_all {
        count.outcome = class.map_or(Outcome::ProviderError, Outcome::from);
        return Ok(());
    }

    let mut pump = Pump::new(body, http2::tidy_reply, copier);
    let ended = poll_fn(|context| {
        let broken = poll_upload(context, &mut upload, &mut exchange.upload, &mut count.call_bytes);
        let see_trailers = |trailers: &_| {
            class.get_or_insert_with(|| Reply::class_of_trailers(trailers));
        };
        match (pump.poll(context, &mut download, see_trailers), broken) {
            (Poll::Pending, Some(broken)) => Poll::Ready(Err(broken)),
            (Poll::Pending, None) => download.poll_reset(context).map(|_| Err(PumpError::Sink)),
            (ended, _) => ended,
        }
    });
    let ended = ended.await;
    count.reply_bytes = pump.passed_bytes();
    match ended {
        Ok(()) => count.outcome = class.map_or(Outcome::ProviderError, Outcome::from),
        Err(PumpError::Source(error)) if !is_cancellation(&error) => {
            break_off(caller, &mut download, &exchange.call.lost(&error));
        }
        Err(PumpError::NoRoom) => break_off(caller, &mut download, &no_room()),
        Err(_) => download.send_reset(Reason::CANCEL),
    }
    Ok(())
}

/// Why the upload ends the call, if it does: [`PumpError::Sink`] when A has broken its side off. If B has
/// stopped listening, its reply still counts.
fn poll_upload(
    context: &mut Context,
    upload: &mut Option<Pump>,
    to: &mut SendStream<Bytes>,
    passed_bytes: &mut u64,
) -> Option<PumpError> {
    let pump = upload.as_mut()?;
    let polled = pump.poll(context, to, |_| ());
    *passed_bytes = pump.passed_bytes();
    let Poll::Ready(ended) = polled else { return None };
    *upload = None;
    match ended.err()? {
        PumpError::Source(_) => Some(PumpError::Sink),
        PumpError::Sink => None,
        PumpError::NoRoom => Some(PumpError::NoRoom),
    }
}

fn no_room() -> Failure {
    let why = "the stream was broken off: bytes that wait for slow readers fill max_buffered";
    Failure::new(FailureKind::Lost, why)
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
