//! One outage of B, met by the proxy or by Dubbo's `failback`. docs/failback.md has the long run.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::calls::{Call, import_orders, notify_paid};
use super::shop::{self, Shop, THROUGH_THE_PROXY, isolated, routes, warm_up};
use crate::support::redis_server::{SYNCED, Server};
use crate::support::{Jvm, Proxy, eventually, length};

const SETTINGS: &str = include_str!("../../../config/failback.yaml");
const FAILBACK: &[&str] = &["--dubbo.consumer.cluster=failback"];
/// By default Dubbo sets a provider aside once it is found away, and throws before `failback` is asked.
const EAGER_FAILBACK: &[&str] = &[FAILBACK[0], "--dubbo.connectivity.validation=false"];
/// A calls each of the two methods this often.
const CALL_EVERY: Duration = Duration::from_millis(100);
/// From a SIGKILL to the start of the next process.
const RESTART_AFTER: Duration = Duration::from_secs(1);
/// `failback` tries three more times, 5 s apart, on a timer that ticks once a second.
const FAILBACK_GIVES_UP: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outage {
    /// By SIGKILL, so that its entries stay in the registry until its session ends.
    Killed,
    /// By SIGTERM, so that it leaves the registry.
    Stopped,
    /// Its database is unreachable.
    Throws,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Consumer {
    Runs,
    /// Half way through the outage. It calls on once it has started again.
    IsKilled,
}

#[tokio::test]
async fn the_proxy_when_b_is_killed() {
    isolated(with_proxies(Outage::Killed, 1, &[])).await;
}

#[tokio::test]
async fn the_proxy_when_b_is_stopped() {
    isolated(with_proxies(Outage::Stopped, 1, &[])).await;
}

#[tokio::test]
async fn the_proxy_when_b_throws() {
    isolated(with_proxies(Outage::Throws, 1, &[])).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn two_replicas_when_b_is_killed() {
    isolated(with_proxies(Outage::Killed, 2, &[])).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn the_proxy_and_failback_when_b_is_killed() {
    isolated(with_proxies(Outage::Killed, 1, EAGER_FAILBACK)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn failback_when_b_is_killed() {
    isolated(with_failback(Outage::Killed, FAILBACK, Consumer::Runs)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn failback_when_b_and_a_are_killed() {
    isolated(with_failback(Outage::Killed, FAILBACK, Consumer::IsKilled)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn failback_when_b_is_stopped() {
    isolated(with_failback(Outage::Stopped, FAILBACK, Consumer::Runs)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn failback_when_b_throws() {
    isolated(with_failback(Outage::Throws, FAILBACK, Consumer::Runs)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn failback_when_b_throws_and_a_is_killed() {
    isolated(with_failback(Outage::Throws, FAILBACK, Consumer::IsKilled)).await;
}

#[tokio::test]
#[ignore = "scripts/soak failback runs it"]
async fn eager_failback_when_b_is_killed() {
    isolated(with_failback(Outage::Killed, EAGER_FAILBACK, Consumer::Runs)).await;
}

#[tokio::test]
async fn eager_failback_when_b_and_a_are_killed() {
    isolated(with_failback(Outage::Killed, EAGER_FAILBACK, Consumer::IsKilled)).await;
}

/// The first replica is killed half way through the outage, and started again.
async fn with_proxies(outage: Outage, replicas: u16, a_args: &[&str]) {
    let mut shop = Shop::start().await;
    let mut settings = shop::example(SETTINGS);
    let redis = if replicas > 1 { Some(Server::start(SYNCED).await) } else { None };
    if let Some(redis) = &redis {
        settings += &format!("store: {{redis: '{}'}}\n", redis.url());
    }
    let mut proxies = Vec::new();
    for replica in 0..replicas {
        proxies.push(shop::start_proxy(&settings, replica).await);
    }
    let a = shop.start_a(&[&[THROUGH_THE_PROXY], a_args].concat()).await;
    warm_up(&a).await;

    let schedule = outage.begin(&shop).await;
    let crash = async {
        sleep_until(schedule.middle).await;
        proxies[0].kill();
        sleep(RESTART_AFTER).await;
        proxies[0].restart().await;
    };
    let (sent, ()) = tokio::join!(schedule.call(&a, schedule.start..schedule.end), crash);
    let made = answers(sent).await;
    outage.end(&mut shop).await;
    if a_args == EAGER_FAILBACK {
        sleep(FAILBACK_GIVES_UP).await;
    }
    expect_drained(&proxies[0]).await;
    let rows = shop.rows();
    report(&format!("{replicas} proxies, A with {a_args:?}, B {outage:?}"), &made, &rows);
    for made in made.iter().filter(|made| made.is_taken()) {
        assert_eq!(made.outcome, json!({"returned": null}));
        assert!(made.has_arrived(&rows), "{made:?} is lost");
    }
    assert!(made.iter().any(|made| made.is_taken() && made.at < schedule.middle));

    // A still owns the calls that threw, and need only make them again.
    for made in made.iter().filter(|made| !made.is_taken()) {
        let again = async || a.ask("call", made.call.command()).await;
        eventually("A to reach the proxy", again, |it| it.get("returned").is_some()).await;
    }
    expect_drained(&proxies[0]).await;
    assert_eq!(shop.rows(), made.iter().flat_map(|made| made.call.rows()).collect());
}

async fn with_failback(outage: Outage, a_args: &[&str], consumer: Consumer) {
    let mut shop = Shop::start().await;
    let mut a = shop.start_a(a_args).await;
    warm_up(&a).await;

    let schedule = outage.begin(&shop).await;
    let mut sent = schedule.call(&a, schedule.start..schedule.middle).await;
    let mut resumed = schedule.middle;
    if consumer == Consumer::IsKilled {
        a.end_by("KILL").await;
        sleep(RESTART_AFTER).await;
        // Dubbo's consumer would otherwise refuse to start while B is away.
        a = shop.start_a(&[a_args, &["--dubbo.consumer.check=false"]].concat()).await;
        resumed = Instant::now();
    }
    sent.extend(schedule.call(&a, resumed..schedule.end).await);
    let made = answers(sent).await;
    outage.end(&mut shop).await;
    sleep(FAILBACK_GIVES_UP).await;
    let rows = shop.rows();
    report(&format!("no proxy, A with {a_args:?}, B {outage:?}, A {consumer:?}"), &made, &rows);

    let early: Vec<_> = made.iter().filter(|made| made.at < schedule.middle).collect();
    if outage == Outage::Killed {
        assert!(early.iter().any(|made| made.outcome == json!({"returned": null})));
    }
    if consumer == Consumer::IsKilled || schedule.end - schedule.middle > FAILBACK_GIVES_UP {
        assert!(!early.iter().any(|made| made.has_arrived(&rows)));
    }
}

impl Outage {
    async fn begin(self, shop: &Shop) -> Schedule {
        match self {
            Self::Killed => shop.b.end_by("KILL").await,
            Self::Stopped => shop.b.end_by("TERM").await,
            Self::Throws => shop.set_database("UNREACHABLE").await,
        }
        let start = Instant::now();
        let lasts = Duration::from_secs(length("BACKORDER_OUTAGE_SECONDS", 6));
        Schedule { start, middle: start + lasts / 2, end: start + lasts }
    }

    async fn end(self, shop: &mut Shop) {
        match self {
            Self::Killed | Self::Stopped => shop.restart_b().await,
            Self::Throws => shop.set_database("WELL").await,
        }
    }
}

struct Schedule {
    start: Instant,
    middle: Instant,
    end: Instant,
}

type Sent = (Instant, Call, oneshot::Receiver<Value>);

impl Schedule {
    /// Makes the calls that are due within `span`, and waits for no answer.
    async fn call(&self, a: &Jvm, span: Range<Instant>) -> Vec<Sent> {
        let ticks = (0..).map(|tick: u32| (tick, self.start + CALL_EVERY * tick));
        let ticks = ticks.take_while(|(_, at)| *at < span.end).filter(|(_, at)| *at >= span.start);
        let mut sent = Vec::new();
        for (tick, at) in ticks {
            sleep_until(at).await;
            for call in [import_orders(tick.into()), notify_paid(tick.into())] {
                let answer = a.tell("call", call.command());
                sent.push((at, call, answer));
            }
        }
        sent
    }
}

#[derive(Debug)]
struct Made {
    at: Instant,
    call: Call,
    /// Null if A was killed first.
    outcome: Value,
}

impl Made {
    fn is_taken(&self) -> bool {
        self.outcome.get("returned").is_some()
    }

    fn has_arrived(&self, rows: &HashSet<Value>) -> bool {
        self.call.rows().iter().all(|row| rows.contains(row))
    }
}

async fn answers(sent: Vec<Sent>) -> Vec<Made> {
    let mut made = Vec::new();
    for (at, call, answer) in sent {
        let outcome = answer.await.map_or(Value::Null, |mut answer| answer["ok"].take());
        made.push(Made { at, call, outcome });
    }
    made
}

/// The backoff has grown with the outage, so this waits for as long as items keep closing.
async fn expect_drained(proxy: &Proxy) {
    for route in routes(proxy).await {
        let open = async || {
            let totals = proxy.get(&format!("routes/{route}")).await["totals"].take();
            assert_eq!(totals["ERROR"], 0, "{:?}", proxy.items(&route, "status=ERROR").await[0]);
            totals["SENDING"].as_u64().unwrap() + totals["BLOCKED"].as_u64().unwrap()
        };
        let mut left = open().await;
        while left > 0 {
            left = eventually("an item to close", &open, |now| *now < left).await;
        }
    }
}

fn report(setup: &str, made: &[Made], rows: &HashSet<Value>) {
    for method in ["importOrders", "notifyPaid"] {
        let calls = made.iter().filter(|made| made.call.method == method);
        let (taken, failed): (Vec<_>, Vec<_>) = calls.partition(|made| made.is_taken());
        let unanswered = failed.iter().filter(|made| made.outcome.is_null()).count();
        let arrived = taken.iter().filter(|made| made.has_arrived(rows)).count();
        println!(
            "{setup}, {method}: {} taken, of which {arrived} arrived; {} threw; {unanswered} unanswered",
            taken.len(),
            failed.len() - unanswered
        );
        if let (Some(first), Some(last)) = (failed.first(), failed.last()) {
            let [from, to] = [first, last].map(|it| it.at - made[0].at);
            println!("  from {from:?} to {to:?}, the last with {:.300}", last.outcome.to_string());
        }
    }
}
