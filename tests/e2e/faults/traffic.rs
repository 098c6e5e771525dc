//! Steady calls, and an audit of the ledger against what A and B themselves know.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::MissedTickBehavior;

use super::Rig;
use crate::support::eventually;
use crate::support::mock::{Fate, MockA, MockB, Reaction};

const ITEMS_A_CALL: u64 = 5;
const INTERVAL: Duration = Duration::from_millis(25);
/// B fails an order of this amount for good, and says this.
const FAILS: (i64, &str) = (0, "no amount");
/// B passes over an order of this amount twice.
const LINGERS: i64 = 9;

/// An order's id is its number, and all else follows from that.
fn amount_of(number: u64) -> i64 {
    match fastrand::Rng::with_seed(number).u8(..100) {
        0..2 => FAILS.0,
        2..15 => LINGERS,
        _ => 10 + number as i64,
    }
}

pub fn provider() -> MockB {
    let b = MockB::start();
    b.each(|order, seen| match order.amount {
        amount if amount == FAILS.0 => Fate::Failed(FAILS.1),
        LINGERS if seen <= 2 => Fate::Unmentioned,
        _ => Fate::Done,
    });
    b.react(|_| Reaction::Late(Duration::from_millis(fastrand::u64(..20))));
    b
}

/// The filter for the items that B fails for good.
pub fn hopeless() -> Value {
    json!({"status": "ERROR", "reason": FAILS.1})
}

struct Callers {
    to: Vec<MockA>,
    begun: AtomicU64,
    ended: AtomicU64,
    answered: Mutex<Vec<u64>>,
}

fn numbers_in(call: u64) -> std::ops::Range<u64> {
    call * ITEMS_A_CALL..(call + 1) * ITEMS_A_CALL
}

impl Callers {
    fn call(self: &Arc<Self>) {
        let callers = self.clone();
        let call = self.begun.fetch_add(1, Relaxed);
        tokio::spawn(async move {
            let orders: String =
                numbers_in(call).map(|it| format!("{it}={} ", amount_of(it))).collect();
            if callers.to[call as usize % callers.to.len()].push(&orders).await.is_ok() {
                callers.answered.lock().push(call);
            }
            callers.ended.fetch_add(1, Relaxed);
        });
    }
}

/// 40 calls a second, to the proxies in turn, whether or not they answer.
pub struct Traffic {
    callers: Arc<Callers>,
    ticking: JoinHandle<()>,
}

impl Traffic {
    pub fn start(proxies: &[SocketAddr]) -> Self {
        let to = proxies.iter().copied().map(MockA::new).collect();
        let callers = Arc::new(Callers {
            to,
            begun: Default::default(),
            ended: Default::default(),
            answered: Default::default(),
        });
        let ticked = callers.clone();
        let ticking = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(INTERVAL);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            loop {
                ticks.tick().await;
                ticked.call();
            }
        });
        Self { callers, ticking }
    }

    pub fn burst(&self, calls: usize) {
        (0..calls).for_each(|_| self.callers.call());
    }

    /// Waits until calls that begin from now on are answered.
    pub async fn expect_service(&self) {
        let first = self.callers.begun.load(Relaxed);
        let look = async || self.callers.answered.lock().last().copied();
        eventually("answers to A", look, |last| *last > Some(first + 4)).await;
    }

    /// Stops, lets the proxy finish, and checks every item that the ledger still has.
    pub async fn audit(self, rig: &Rig, b: &MockB) -> Audit {
        self.ticking.abort();
        _ = self.ticking.await;
        let Callers { begun, ended, answered, .. } = &*self.callers;
        let under_way = async || begun.load(Relaxed) - ended.load(Relaxed);
        eventually("A's last calls", under_way, |calls| *calls == 0).await;
        let totals = settle(rig).await;

        let mut seen = HashSet::new();
        for order in b.calls().into_iter().flatten() {
            let number = order.id.parse().unwrap();
            assert_eq!(order.amount, amount_of(number), "B got another value for {number}");
            seen.insert(number);
        }
        let answered = answered.lock().clone();
        let calls = answered.iter().copied().chain(seen.iter().map(|it| it / ITEMS_A_CALL));
        let owed: HashSet<_> = calls.flat_map(numbers_in).collect();
        assert_eq!(owed.difference(&seen).collect::<Vec<_>>(), [&0; 0], "B never got these");
        let done: HashSet<u64> = b.done().iter().map(|order| order.id.parse().unwrap()).collect();
        let left = seen.iter().filter(|it| amount_of(**it) != FAILS.0 && !done.contains(it));
        assert_eq!(left.collect::<Vec<_>>(), [&0; 0], "B never took these");

        let count = |name: &str| totals[name].as_u64().unwrap() as usize;
        let found = (count("received"), count("SUCCESS"), count("ERROR") + count("DISCARDED"));
        assert_eq!(found, (seen.len(), done.len(), seen.len() - done.len()), "{totals}");
        rig.proxy.expect_totals("orders", json!({"SUPERSEDED": 0})).await;
        let (kept, receipts) = statuses(rig).await;
        for (number, status) in &kept {
            let right =
                if done.contains(number) { &["SUCCESS"][..] } else { &["ERROR", "DISCARDED"] };
            assert!(seen.contains(number) && right.contains(&&**status), "{number} is {status}");
        }
        assert_eq!(kept.values().filter(|it| *it == "ERROR").count(), count("ERROR"));
        let log = rig.proxy.log();
        for words in ["panicked", "damaged", "lost batches", "came back empty"] {
            assert!(!log.contains(words), "the log says `{words}`");
        }
        let kept = kept.len() - receipts;
        Audit { totals, answered_calls: answered.len(), items: seen.len(), kept }
    }
}

pub struct Audit {
    pub totals: Value,
    pub answered_calls: usize,
    pub items: usize,
    /// Those whose calls have not left the history.
    pub kept: usize,
}

/// Retries what had a reply that could not be read, until nothing is left to send.
async fn settle(rig: &Rig) -> Value {
    let look = async || {
        let totals = rig.proxy.get("routes/orders").await["totals"].take();
        let is_quiet = totals["SENDING"] == 0 && totals["BLOCKED"] == 0;
        (is_quiet && rig.act("retry", json!({"cause": "unreadable"})).await == 0, totals)
    };
    eventually("the last resends", look, |(is_settled, _)| *is_settled).await.1
}

/// Also returns how many of the items are receipts.
async fn statuses(rig: &Rig) -> (HashMap<u64, String>, usize) {
    let mut receipts = 0;
    let mut statuses = HashMap::new();
    let mut cursor = Some(String::new());
    while let Some(from) = cursor {
        let page = format!("routes/orders/items?history=true&limit=2000&cursor={from}");
        let page = rig.proxy.get(&page).await;
        for item in page["items"].as_array().unwrap() {
            let [key, status] = ["key", "status"].map(|name| item[name].as_str().unwrap());
            let earlier = statuses.insert(key.parse().unwrap(), status.to_owned());
            assert_eq!(earlier, None, "{key} is in the ledger twice");
            receipts += usize::from(item["receipt"] == true);
        }
        cursor = page["next"].as_str().map(str::to_owned);
    }
    (statuses, receipts)
}
