use std::io::{BufRead, BufReader};

use backorder_codec::{dubbo, triple};
use prometheus_client::metrics::counter::Counter;
use serde_json::{Value, json};

use super::access_log::WAITING_LINES_MAX;
use super::table::METHODS_MAX;
use super::*;
use crate::telemetry::LogFormat;

fn count(traffic: &Traffic, method: &str, outcome: Outcome) {
    count_from(Instant::now(), traffic, method, outcome);
}

fn count_from(started: Instant, traffic: &Traffic, method: &str, outcome: Outcome) {
    let target = Target {
        service: "com.acme.Users".into(),
        version: "".into(),
        method: method.into(),
        generic: false,
    };
    let body = Default::default();
    let request = Request::Dubbo(dubbo::Request { serialization: dubbo::HESSIAN2, body });
    let mut call = traffic.begin(&Incoming {
        caller: Some([10, 0, 0, 1].into()),
        protocol: Protocol::Dubbo,
        named: Some((&request, &target)),
        handling: Some(&Handling::Relayed(None)),
    });
    traffic.end(&mut call, outcome, started, Duration::from_millis(2));
}

fn calls_of(report: &TrafficReport, method: &str) -> Option<u64> {
    report.methods.iter().find(|it| it.method.as_deref() == Some(method)).map(|it| it.calls)
}

#[test]
fn a_flood_on_many_threads_evicts_no_real_method_and_loses_no_count() {
    let traffic = Traffic::new(None);
    count(&traffic, "rare", Outcome::Returned);
    count(&traffic, "oneWay", Outcome::Sent);
    count(&traffic, "oneWay", Outcome::Sent);
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let traffic = &traffic;
            scope.spawn(move || {
                for nth in 0..METHODS_MAX {
                    count(traffic, "busy", Outcome::Returned);
                    count(traffic, &format!("madeUp{thread}x{nth}"), Outcome::ProviderError);
                }
            });
        }
    });
    let report = traffic.snapshot().report(Vec::new());
    assert!(report.methods.len() <= METHODS_MAX);
    let busy = 4 * METHODS_MAX as u64;
    let real = ["rare", "oneWay", "busy"].map(|method| calls_of(&report, method));
    assert_eq!(real, [Some(1), Some(2), Some(busy)]);
    let listed: u64 = report.methods.iter().map(|method| method.calls).sum();
    assert_eq!(listed + report.unlisted_calls, 3 + 2 * busy);
    assert!(traffic.buffers.iter().all(|buffer| buffer.lock().known.len() <= METHODS_MAX + 1));
}

#[test]
fn a_new_method_gets_into_a_table_that_is_full_of_answered_ones() {
    let traffic = Traffic::new(None);
    for nth in 0..4 * METHODS_MAX {
        count(&traffic, &format!("madeUp{}", nth / 2), Outcome::Returned);
    }
    count(&traffic, "real", Outcome::Threw);
    assert_eq!(calls_of(&traffic.snapshot().report(Vec::new()), "real"), Some(1));
}

struct TracksAll;

impl Routing for TracksAll {
    fn handling_of(&self, _: &Signature) -> Handling {
        Handling::Tracked("users".into())
    }

    fn hints(&self, _: &[Seen]) -> Vec<Hint> {
        Vec::new()
    }
}

#[test]
fn a_call_that_crosses_a_reload_does_not_bring_its_old_route_back() {
    let traffic = Traffic::new(None);
    let started = Instant::now();
    traffic.set_routing(Arc::new(TracksAll));
    count_from(started, &traffic, "save", Outcome::Returned);
    assert_eq!(traffic.snapshot().report(Vec::new()).methods[0].treatment, Treatment::Tracked);
}

#[test]
fn a_long_name_is_cut_between_letters() {
    let traffic = Traffic::new(None);
    count(&traffic, &"名".repeat(100_000), Outcome::ProviderError);
    let report = traffic.snapshot().report(Vec::new());
    assert_eq!(calls_of(&report, &("名".repeat(66) + "…")), Some(1));
}

#[test]
fn json_is_told_from_triple() {
    let protocol = |content_type: &str| {
        let headers = [(http::header::CONTENT_TYPE, content_type.parse().unwrap())];
        let headers = headers.into_iter().collect();
        Protocol::of(
            &triple::Request { path: "/".into(), headers, body: Default::default() }.into(),
        )
    };
    assert_eq!(protocol("application/grpc+proto"), Protocol::Triple);
    assert_eq!(protocol("application/json"), Protocol::Http);
}

fn logged(format: LogFormat) -> (Arc<Traffic>, impl Iterator<Item = String>, Counter) {
    let (reader, writer) = std::io::pipe().unwrap();
    let dropped = Counter::default();
    let log = AccessLog::start(writer, format, dropped.clone()).unwrap();
    (Traffic::new(Some(log)), BufReader::new(reader).lines().map(Result::unwrap), dropped)
}

#[test]
fn a_name_cannot_forge_a_field_or_a_line() {
    let name = "x outcome=returned\"\n\u{1b}[2J\u{9b}\u{202e}";
    let (traffic, mut lines, _) = logged(LogFormat::Text);
    count(&traffic, name, Outcome::Threw);
    let wanted = r#"  INFO call caller=10.0.0.1 protocol=dubbo service=com.acme.Users method="x outcome=returned\"\n\u001b[2J\u009b\u202e" route=- provider=- outcome=threw duration_ms=2.0 call_bytes=0 reply_bytes=0"#;
    assert_eq!(lines.next().unwrap().split_once('Z').unwrap().1, wanted);

    let (traffic, mut lines, _) = logged(LogFormat::Json);
    count(&traffic, name, Outcome::Threw);
    let line = lines.next().unwrap();
    assert!(line.is_ascii(), "{line}");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["method"], json!(name));
}

#[test]
fn a_reader_that_stalls_holds_up_no_call_and_every_dropped_line_is_counted() {
    let (traffic, lines, dropped) = logged(LogFormat::Text);
    let calls = 2 * WAITING_LINES_MAX as u64;
    for _ in 0..calls {
        count(&traffic, "save", Outcome::Returned);
    }
    drop(traffic);
    assert!(dropped.get() > 0);
    assert_eq!(lines.count() as u64 + dropped.get(), calls);
}

#[test]
fn a_routes_old_items_keep_its_hint_back_for_five_minutes_from_the_start() {
    let traffic = Traffic::new(None);
    let is_settled =
        |seconds| traffic.snapshot().is_settled(traffic.since + Duration::from_secs(seconds));
    assert_eq!([0, 299, 300].map(is_settled), [false, false, true]);
}
