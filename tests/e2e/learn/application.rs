//! Learning through a registry, and running the draft.

use std::fs;

use serde_json::{Value, json};

use super::{Learner, assert_has, resending_draft};
use crate::support::namespace::{HOST, isolated};
use crate::support::registry::{Kind, Registry};
use crate::support::{Dubbo, Jvm, Proxy, eventually};

/// A knows only the registry, and the proxy's group.
async fn call(a: &Jvm, method: &str, keys: &[&str]) -> Value {
    let call = json!({"scenario": "learn", "group": "backorder", "service": "com.acme.OrderService",
                      "method": method, "attachments": {}, "sample": "orders", "keys": keys});
    a.ask("call", call).await
}

async fn learn_and_run() {
    let [a, b] = [(); 2].map(|()| Jvm::start(Dubbo::V3_3, "Registered"));
    let registry = Registry::start(Kind::ZooKeeper).await;
    let script = json!({"B": ["unmentioned"], "C": ["no stock"], "E": ["unmentioned", "done"]});
    b.ask("script", json!({"scenario": "learn", "items": script})).await;
    tokio::join!(
        b.ask("provide", json!({"registry": registry.url(), "port": 21000, "properties": {}})),
        a.ask("consume", json!({"registry": registry.url()})),
    );
    let home = tempfile::tempdir().unwrap();
    let settings = format!(
        "listen: {HOST}:22000\nupstreams:\n  shop:\n    registry: {{{}, service: com.acme.*,\n      \
         register: {{group: backorder, protocol: dubbo}}}}\n",
        registry.settings()
    );
    fs::write(home.path().join("shop.yaml"), settings).unwrap();
    let learner = Learner::run(home.path(), "learn shop.yaml", &[]).await;
    call(&a, "push", &["A", "B", "C"]).await;
    assert_eq!(call(&a, "submit", &["S"]).await, json!({"returned": null}));
    let report = learner.finish().await;
    assert_has(&report, &["push 1 dubbo hessian2 batch", "password from REGISTRY_PASSWORD"]);
    let draft = resending_draft(home.path());
    assert!(!(report + &draft).contains(Registry::PASSWORD), "{draft}");

    let mut proxy = Proxy::unstarted(&draft);
    proxy.env.push(("REGISTRY_PASSWORD".into(), Registry::PASSWORD.into()));
    proxy.address = format!("{HOST}:22001").parse().unwrap();
    proxy.restart().await;
    let submit = async || call(&a, "submit", &["T"]).await;
    eventually("A to find the proxy", submit, |it| it["threw"].is_null()).await;
    call(&a, "push", &["D", "E"]).await;
    proxy.expect_totals("OrderService-push", json!({"received": 2, "SUCCESS": 2})).await;
    proxy.expect_totals("OrderService-submit", json!({"SUCCESS": 1})).await;
}

#[tokio::test]
async fn a_finds_the_learner_in_zookeeper_and_then_the_proxy_that_runs_its_draft() {
    isolated(learn_and_run()).await;
}
