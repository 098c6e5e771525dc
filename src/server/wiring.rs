//! Builds the upstreams and the routes that a start or a reload puts in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;

use super::generation::Generation;
use crate::config::{RoutePlan, Settings};
use crate::metrics::Metrics;
use crate::net::ClientTls;
use crate::proxy::{Destination, Router};
use crate::traffic::{AccessLog, Handling, Traffic};
use crate::upstream::{Dialer, Upstream};

/// `kept` gives an upstream that is to go on as it is.
pub fn upstreams_of(
    settings: &Settings,
    tls: &BTreeMap<String, ClientTls>,
    kept: impl Fn(&str) -> Option<Arc<Upstream>>,
) -> Vec<Arc<Upstream>> {
    let upstreams = settings.upstreams.iter().map(|(name, upstream)| {
        kept(name).unwrap_or_else(|| {
            let dialer = Dialer::new(settings.message_bytes_max(), tls.get(name).cloned());
            Arc::new(Upstream::with_dialer(name, &upstream.value, dialer))
        })
    });
    upstreams.collect()
}

pub fn connect_routes(
    plans: Vec<RoutePlan>,
    upstreams: Vec<Arc<Upstream>>,
    earlier: &Generation,
) -> anyhow::Result<(Router, Arc<Generation>)> {
    let mut tracked = Vec::new();
    let mut planned = Vec::new();
    for plan in plans {
        let upstream = upstreams.iter().find(|upstream| upstream.name == plan.upstream);
        let upstream = upstream.context("a route has no upstream")?;
        if plan.takes_calls() {
            planned.push((plan.name, plan.pattern, upstream.clone(), plan.conversion));
        }
        if let Some(settings) = plan.tracked {
            tracked.push((settings, upstream.clone()));
        }
    }
    let next = earlier.successor(tracked, upstreams.clone());
    let metrics = earlier.metrics();
    let patterns = planned.into_iter().map(|(name, pattern, upstream, conversion)| {
        let tracked = next.delivery(&name).cloned();
        let handling = match tracked {
            Some(_) => Handling::Tracked(name.as_str().into()),
            None => Handling::Relayed(Some(name.as_str().into())),
        };
        let metrics = metrics.for_calls(&name);
        (pattern, Destination { upstream, tracked, conversion, metrics, handling })
    });
    let patterns = patterns.collect();
    let otherwise = upstreams.into_iter().map(|upstream| Destination {
        upstream,
        tracked: None,
        conversion: None,
        metrics: metrics.for_calls(""),
        handling: Handling::Relayed(None),
    });
    let router = Router::new(patterns, otherwise, metrics.for_calls(""));
    Ok((router, next))
}

/// The access log has stdout, so that its lines cannot fill the pipe of the other logs.
pub fn traffic_of(settings: &Settings, metrics: &Metrics) -> anyhow::Result<Arc<Traffic>> {
    let dropped = metrics.access_log_dropped_lines.clone();
    let start = || AccessLog::start(std::io::stdout(), settings.log.format, dropped);
    Ok(Traffic::new(settings.log.access.then(start).transpose()?))
}
