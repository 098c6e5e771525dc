//! Checks a route's `from` against the rest of the route.

use std::path::Path;
use std::sync::Arc;

use super::error::Problem;
use super::routes::RouteSettings;
use super::settings::Settings;
use crate::broker::rabbitmq::{Endpoint, RabbitQueue};
use crate::ledger::Mode;
use crate::queue::FromSettings;
use crate::route::{Callee, MessageCall, Source};
use crate::units::{Count, Period};

const BATCH_LEN_MAX: u32 = 1000;
const BATCH_WAIT_MAX: Period = Period(10_000);
const CONCURRENCY_MAX: u32 = 1000;
const PREFETCH_MIN_DEFAULT: u32 = 32;
/// A quorum queue allows no more.
const PREFETCH_MAX: u32 = 2000;

/// `mode` is the one that applies.
pub(super) fn source(
    route: &RouteSettings,
    settings: &Settings,
    upstream: &str,
    mode: Mode,
    folder: &Path,
) -> Result<Option<Source>, Problem> {
    let Some(from) = &route.from else { return Ok(None) };
    let source = check_route(route, mode).and_then(|()| {
        let timeout = settings.upstreams.get(upstream).map_or(0, |it| it.value.timeout.0);
        let call = message_call(route, timeout)?;
        source_of(&from.value, route, call, settings.message_bytes_max(), folder)
    });
    source.map(Some).map_err(|why| Problem::at(from, why))
}

fn check_route(route: &RouteSettings, mode: Mode) -> Result<(), String> {
    let request = route.request.as_ref().map(|request| &request.value);
    let of_calls = [
        ("answer", route.answer.is_some()),
        ("hold", route.hold.is_some()),
        ("accept_with", route.accept_with.is_some()),
        ("accept_for", route.accept_for.is_some()),
        ("headers", !route.headers.is_empty()),
        ("dedupe", route.dedupe.is_some()),
        ("request.parallel", request.is_some_and(|request| !request.parallel.is_empty())),
    ];
    if let Some((setting, _)) = of_calls.iter().find(|(_, is_set)| *is_set) {
        return Err(format!("`{setting}` is for calls from A, and not for `from`: remove it"));
    }
    if mode != Mode::Subset {
        return Err("`from` needs `resend.mode: subset`, so that a message costs no other".into());
    }
    Ok(())
}

fn message_call(route: &RouteSettings, timeout: u64) -> Result<MessageCall, String> {
    let method = route.method.as_ref().and_then(|method| method.only());
    let names = route.service.only().zip(method);
    let (service, method) = names.ok_or("`from` needs one `service` and one `method` to call")?;
    let callee = Callee {
        service,
        method,
        group: route.group.as_deref(),
        version: route.version.as_deref(),
        timeout,
        is_protobuf: route.proto.is_some(),
    };
    MessageCall::new(&callee, route.request.as_ref().and_then(|it| it.value.items.as_ref()))
}

fn source_of(
    from: &FromSettings,
    route: &RouteSettings,
    call: MessageCall,
    message_bytes_max: usize,
    folder: &Path,
) -> Result<Source, String> {
    let has_items = route.request.as_ref().is_some_and(|it| it.value.items.is_some());
    let batch = from.batch.unwrap_or_default();
    if !has_items && from.batch.is_some_and(|batch| batch.max.0 > 1) {
        return Err("`batch` needs `request.items`: without it, each message is one call".into());
    }
    let batch_len_max = if has_items { batch.max.0 } else { 1 };
    if batch_len_max > BATCH_LEN_MAX || batch.wait > BATCH_WAIT_MAX {
        return Err("`batch` may have a `max` of up to 1000, and a `wait` of up to 10s".into());
    }
    let concurrency = from.concurrency.unwrap_or(Count(8)).0;
    if concurrency > CONCURRENCY_MAX {
        return Err("`concurrency` must be 1000 or less".into());
    }
    let prefetch = (3 * batch_len_max).clamp(PREFETCH_MIN_DEFAULT, PREFETCH_MAX);
    let prefetch = from.prefetch.map_or(prefetch, |prefetch| prefetch.0);
    if !(batch_len_max..=PREFETCH_MAX).contains(&prefetch) {
        return Err("`prefetch` must be from `batch.max` to 2000".into());
    }
    let endpoint = Endpoint::new(&from.rabbitmq, from.tls.as_ref(), folder)?;
    Ok(Source {
        queue: Arc::new(RabbitQueue::new(endpoint, &from.queue)?),
        call,
        batch_len_max: batch_len_max as usize,
        batch_wait: batch.wait.duration(),
        concurrency: concurrency as usize,
        prefetch: prefetch as u16,
        message_bytes_max,
        shows_unreadable: from.show_unreadable,
    })
}
