//! The proxy's settings for a scenario, wired to the simulated parts.

use std::sync::Arc;

use backorder::alerting::Target;
use backorder::history::History;
use backorder::ledger::{Backoff, Clear, Mode, OnNewer, Rules};
use backorder::mapping::{AcceptValue, Mapping, ReplySettings};
use backorder::notify::Channel;
use backorder::route::{Answering, CallbackSettings, Hold, Recipient, RouteSettings};
use backorder::units::{Address, Period, Rate};
use backorder::upstream::{Carrier, Dialer, Upstream, UpstreamSettings};
use serde_json::{from_value, json};

use super::listeners::{AlertChannel, CallbackMethod};
use super::process::Process;
use super::provider::{self, Providers};
use crate::faults::Plant;
use crate::orders::{ROUTES, RouteId};
use crate::scenario::{Answers, BACKOFF_MAX};
use crate::world::World;

const TARGET: &str = "ops";

fn a_second(items: u32) -> Rate {
    Rate { items, per: Period(1000) }
}

/// No socket is opened to the addresses.
fn carried(carrier: impl Carrier + 'static, settings: &UpstreamSettings) -> Upstream {
    Upstream::with_dialer("b", settings, Dialer::carried_by(Arc::new(carrier)))
}

pub fn upstream(process: &Arc<Process>) -> Arc<Upstream> {
    let scenario = &process.world.scenario;
    let settings = UpstreamSettings {
        addresses: (0..scenario.providers.len()).map(provider::address).collect(),
        timeout: Period(scenario.timeout),
        rate: scenario.upstream_rate.map(a_second),
        ..UpstreamSettings::at(provider::address(0))
    };
    Arc::new(carried(Providers(process.clone()), &settings))
}

pub fn route(process: &Arc<Process>, route: RouteId) -> RouteSettings {
    let world = &process.world;
    let scenario = &world.scenario;
    let ordered = scenario.answers == Answers::Ordered;
    let order_by =
        if world.plant == Some(Plant::IgnoresOrder) { "item.id" } else { "item.account" };
    RouteSettings {
        source: None,
        conversion: None,
        name: ROUTES[route].into(),
        mapping: mapping(world),
        masks: Vec::new(),
        mode_as_written: process.policy.mode,
        rules: Rules {
            mode: if world.plant == Some(Plant::ResendsWhole) {
                Mode::Whole
            } else {
                process.policy.mode
            },
            backoff: Backoff { first: Period(scenario.first_backoff), max: Period(BACKOFF_MAX) },
            max_attempts: scenario.max_attempts,
            alert_after: 3,
            alert_age: if world.plant == Some(Plant::IgnoresAlertAge) {
                u64::MAX
            } else {
                scenario.alert_age
            },
            clear: Clear::default(),
            on_newer: if world.plant == Some(Plant::KeepsBoth) {
                OnNewer::KeepBoth
            } else {
                process.policy.on_newer
            },
            ordered,
            calls_back: scenario.calls_back,
            gathers: false,
        },
        answering: match scenario.answers {
            Answers::Provider => Answering::Provider,
            Answers::Merged => Answering::Merged(Hold::default()),
            Answers::Accepted | Answers::Ordered => Answering::Accepted {
                value: AcceptValue::default(),
                by_method: Default::default(),
                order_by: ordered.then(|| from_value(json!(order_by)).unwrap()),
            },
        },
        callback: scenario.calls_back.then(|| recipient(process, route)),
        dedupe: scenario.dedupe.then_some(Period(2000)),
        resend_rate: a_second(scenario.resends_a_second),
        backlog_bytes_max: scenario.backlog_bytes_max,
        notify: vec![TARGET.into()],
    }
}

fn mapping(world: &World) -> Mapping {
    let request = from_value(json!({"items": "args.0.*", "key": "item.id"})).unwrap();
    let is_wrong = world.now() < world.scenario.wrong_mapping_until;
    let reply = json!({
        "read_if": "always",
        "rows": [
            {"from": "reply.done.*", "key": "row", "verdict": "SUCCESS"},
            {"from": "reply.busy.*", "key": "row", "verdict": "RESEND_NOW"},
            {"from": "reply.failed.*", "key": "row", "verdict": "ERROR"},
            {"from": "reply.rejected.*", "key": "row", "verdict": "REJECTED"},
        ],
        "unmentioned": if is_wrong { "SUCCESS" } else { "BLOCKED" },
    });
    let on_throw = || {
        let never = json!({"thrown.$class": "com.acme.PartialFailure"});
        from_value(json!({"read_if": never, "else": "BLOCKED", "unmentioned": "BLOCKED"})).unwrap()
    };
    let on_throw: Option<ReplySettings> = world.scenario.resends_on_throw.then(on_throw);
    Mapping::new(&request, &from_value(reply).unwrap(), on_throw.as_ref(), None).unwrap()
}

fn recipient(process: &Arc<Process>, route: RouteId) -> Arc<Recipient> {
    let method = json!({"dubbo": {"addresses": [], "service": "A", "method": "settled"}});
    let Ok(CallbackSettings::Dubbo(method)) = from_value(method) else { unreachable!() };
    let a = carried(
        CallbackMethod(process.clone(), route),
        &UpstreamSettings::at(Address::loopback(1)),
    );
    Arc::new(Recipient::Dubbo(Box::new(a), method))
}

pub fn targets(process: &Arc<Process>) -> Vec<Target> {
    let channel = Channel::over(Arc::new(AlertChannel(process.clone())));
    vec![Target { name: TARGET.into(), channel, console: None }]
}

pub fn history(world: &World) -> History {
    let keep = if world.facts().ending { 1 } else { world.scenario.history_keep };
    History { keep: Period(keep), bytes_max: world.scenario.history_bytes_max }
}
