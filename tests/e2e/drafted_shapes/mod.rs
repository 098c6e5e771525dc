//! Drafts for the methods of shapes.yaml, run unread on calls that fail.

mod shape;

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::support::mock::MockA;
use crate::support::redis_server::free_port;
use crate::support::{Draft, Learner, Proxy, eventually};
use shape::{Provider, Shape};

/// How many calls of a method B takes while `learn` watches.
const GOOD_SAMPLES: usize = 5;

#[tokio::test]
async fn each_method_by_itself() {
    let mut faults = Vec::new();
    for shape in Shape::all() {
        faults.extend(faults_of(&[shape]).await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Here methods may come to share a route.
#[tokio::test]
async fn all_methods_in_one_draft() {
    let faults = faults_of(&Shape::all()).await;
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

async fn faults_of(shapes: &[Shape]) -> Vec<String> {
    let b = Provider::start().await;
    let draft = learn(&b, shapes).await;
    let proxy = Proxy::start(&draft.with_resending()).await;
    let run = Run { a: MockA::new(proxy.address), proxy, b };
    let mut faults = Vec::new();
    for shape in shapes {
        let name = format!("{}({})", shape.method, shape.types);
        faults.extend(run.check(shape).await.iter().map(|fault| format!("{name}: {fault}")));
    }
    if !faults.is_empty() {
        println!("{}", draft.0);
    }
    faults
}

async fn learn(b: &Provider, shapes: &[Shape]) -> Draft {
    let listen = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let learner = Learner::start(listen, &format!("--listen {listen} --to {}", b.address)).await;
    let a = MockA::new(listen);
    for shape in shapes {
        let good = if shape.never_taken { 0 } else { GOOD_SAMPLES };
        for reply in std::iter::repeat_n(&shape.taken, good).chain(&shape.refused) {
            b.exchange(&a, shape, reply).await;
        }
    }
    learner.finish().await
}

struct Run {
    a: MockA,
    proxy: Proxy,
    b: Provider,
}

/// A call that a route has recorded.
struct Tracked {
    exchange: usize,
    route: String,
    batch: u64,
}

impl Run {
    async fn check(&self, shape: &Shape) -> Vec<String> {
        let Some(good) = self.call(shape, &shape.taken).await else {
            return vec!["is not tracked".into()];
        };
        let mut faults = Vec::new();
        // A draft that closed nothing would pass every other check.
        let items = self.items(&good).await;
        let must_close = !shape.never_taken && !shape.unclear;
        if must_close && items.iter().any(|item| item["status"] != "SUCCESS") {
            faults.push("a success stays open".into());
        }
        let mut failures: Vec<_> = shape.refused.iter().chain(&shape.unseen).collect();
        failures.dedup();
        for reply in failures {
            let call = self.call(shape, reply).await.unwrap();
            let found = self.check_failure(shape, &call).await;
            faults.extend(found.iter().map(|fault| format!("after {reply}, {fault}")));
        }
        faults
    }

    async fn check_failure(&self, shape: &Shape, call: &Tracked) -> Vec<String> {
        let mut faults = Vec::new();
        let items = self.items(call).await;
        let failed = if shape.batch.is_some() { &items[items.len() / 2..] } else { &items[..] };
        let is_open = |item: &&Value| item["status"] == "ERROR" || item["status"] == "BLOCKED";
        if !failed.iter().all(|item| is_open(&item)) {
            faults.push("a failed item is closed".into());
        }
        // An operator retries one item, which is the smallest part that the route would send.
        if let Some(item) = items.iter().rfind(is_open) {
            let sends = self.b.received(call.exchange).len();
            let filter = json!({"batch": call.batch, "position": item["position"]});
            self.proxy.act(&call.route, json!({"action": "retry", "filter": filter})).await;
            let received = async || self.b.received(call.exchange);
            let received = eventually("a resend", received, |all| all.len() > sends).await;
            let parts = received.iter().filter(|got| !shape.is_whole(got, &received[0]));
            faults.extend(parts.take(1).map(|part| format!("B got only {part}")));
        }
        faults
    }

    /// None if no route recorded the call.
    async fn call(&self, shape: &Shape, reply: &Value) -> Option<Tracked> {
        let before = self.received().await;
        let exchange = self.b.exchange(&self.a, shape, reply).await;
        let (route, _) = self.received().await.into_iter().find(|now| !before.contains(now))?;
        let items = self.proxy.items(&route, "history=true&limit=1000").await;
        let batch = items.iter().filter_map(|item| item["batch"].as_u64()).max().unwrap();
        Some(Tracked { exchange, route, batch })
    }

    /// Each tracked route's name, and how many items it has received.
    async fn received(&self) -> Vec<(String, Value)> {
        let routes = self.proxy.get("routes").await;
        let count = |route: &Value| {
            (route["name"].as_str().unwrap().to_owned(), route["totals"]["received"].clone())
        };
        routes.as_array().unwrap().iter().map(count).collect()
    }

    /// The call's items, once B's reply is judged.
    async fn items(&self, call: &Tracked) -> Vec<Value> {
        let query = format!("history=true&batch={}", call.batch);
        let look = async || self.proxy.items(&call.route, &query).await;
        let judged = |items: &Vec<Value>| items.iter().all(|item| item["status"] != "SENDING");
        eventually("a verdict", look, judged).await
    }
}
