//! The Prometheus metrics. Every label's value comes from the settings or from this program.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

pub struct Metrics {
    registry: Registry,
    pub items: Labelled<Gauge>,
    pub oldest_open_seconds: Labelled<Gauge>,
    pub backlog_bytes: Labelled<Gauge>,
    pub paused: Labelled<Gauge>,
    pub breaker_open: Labelled<Gauge>,
    pub resent_items: Labelled<Counter>,
    pub deduplicated_calls: Labelled<Counter>,
    pub queue_messages: Labelled<Counter>,
    pub queue_redelivered_messages: Labelled<Counter>,
    pub queue_consuming: Labelled<Gauge>,
    pub queue_ready_messages: Labelled<Gauge>,
    pub alerts: Labelled<Counter>,
    pub store_commit_seconds: Histogram,
    pub store_failing: Gauge,
    pub leader: Gauge,
    pub connections: Gauge,
    pub reload_refused: Gauge,
    pub access_log_dropped_lines: Counter,
    calls: Labelled<Counter>,
    call_duration_seconds: Labelled<Histogram>,
}

/// From 0.25 ms to 33 s.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 2.0, 18))
}

/// The series of a family that has these labels.
pub fn series<M: Clone>(family: &Labelled<M>, labels: &[(&'static str, &str)]) -> M {
    let labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned()));
    family.get_or_create_owned(&labels.collect())
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("backorder");
        macro_rules! register {
            ($($name:ident: $metric:expr, $help:literal;)+) => {{
                $(let $name = $metric;)+
                let mut metrics = Self { $($name,)+ registry: Registry::default() };
                $(registry.register(stringify!($name), $help, metrics.$name.clone());)+
                metrics.registry = registry;
                metrics
            }};
        }
        register! {
            items: Family::default(), "Items ever recorded, by their present status";
            oldest_open_seconds: Family::default(), "Age of the oldest batch with an open item";
            backlog_bytes: Family::default(), "Stored size of the open batches";
            paused: Family::default(), "1 while an operator has paused the route's resends";
            breaker_open: Family::default(), "1 while resends to the upstream wait for a probe";
            resent_items: Family::default(), "Items sent again";
            deduplicated_calls: Family::default(), "Calls that got the answer of an equal one";
            queue_messages: Family::default(), "Messages from the route's queue that were recorded";
            queue_redelivered_messages: Family::default(), "Those that a consumer had had before";
            queue_consuming: Family::default(), "1 on the replica that takes the route's messages";
            queue_ready_messages: Family::default(), "Messages that wait in the broker";
            alerts: Family::default(), "Tries to send an alert or a callback";
            store_commit_seconds: seconds(), "Time for a write to become durable";
            store_failing: Gauge::default(), "1 while the store refuses writes";
            leader: Gauge::default(), "1 on the replica that alerts and trims";
            connections: Gauge::default(), "Open connections from consumers";
            reload_refused: Gauge::default(), "1 if the last reload was refused";
            access_log_dropped_lines: Counter::default(), "Lines that the reader did not take";
            calls: Family::default(), "Calls from consumers";
            call_duration_seconds: Family::new_with_constructor(seconds as fn() -> Histogram),
                "Time from a consumer's call to its answer";
        }
    }
}

impl Metrics {
    /// `route` is empty for calls that match no route.
    pub fn for_calls(&self, route: &str) -> CallMetrics {
        let calls = |result| series(&self.calls, &[("route", route), ("result", result)]);
        CallMetrics {
            replied: calls("replied"),
            failed: calls("failed"),
            duration: series(&self.call_duration_seconds, &[("route", route)]),
        }
    }

    /// The next scrape sets these gauges again, for the routes and upstreams that there are then.
    pub fn forget_routes_and_upstreams(&self) {
        let Self { items, oldest_open_seconds, backlog_bytes, paused, breaker_open, .. } = self;
        for family in [items, oldest_open_seconds, backlog_bytes, paused, breaker_open] {
            family.clear();
        }
        self.queue_consuming.clear();
        self.queue_ready_messages.clear();
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// One route's series, found once so that a call looks nothing up.
#[derive(Clone)]
pub struct CallMetrics {
    replied: Counter,
    failed: Counter,
    duration: Histogram,
}

impl CallMetrics {
    /// `replied` is false when the answer was the proxy's own error.
    pub fn observe(&self, took: Duration, replied: bool) {
        let calls = if replied { &self.replied } else { &self.failed };
        calls.inc();
        self.duration.observe(took.as_secs_f64());
    }
}
