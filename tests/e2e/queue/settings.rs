//! The settings that `from` refuses.

use crate::support::Cli;
use crate::support::mock::{EAGER, route};

#[tokio::test]
async fn each_mistake_is_named() {
    let from = "from: {rabbitmq: 'amqp://127.0.0.1:1', queue: users, batch: {max: 10}}";
    let right = format!(
        "upstreams: {{b: {{addresses: ['127.0.0.1:1']}}}}\nroutes:\n{}",
        route(EAGER, from)
    );
    let folder = tempfile::tempdir().unwrap();
    let check = |settings: &str| {
        std::fs::write(folder.path().join("b.yaml"), settings).unwrap();
        Cli::new(folder.path(), "check b.yaml")
    };
    check(&right).ok().await;
    for (old, new, why) in [
        ("amqp://", "http://", "not the URL of a broker"),
        ("queue: users", "queue: ''", "`queue` is empty"),
        ("queue: users", "queue: users, tls: {}", "amqps://"),
        ("queue: users", "queue: users, prefetch: 9", "`prefetch`"),
        ("queue: users", "queue: users, concurrency: 1001", "`concurrency`"),
        ("max: 10", "max: 1001", "`batch`"),
        ("max: 10", "wait: 11s", "`batch`"),
        ("method: push", "method: [push, pull]", "one `method`"),
        ("method: push", "method: push, dedupe: 1m", "`dedupe`"),
        ("method: push", "method: push, answer: merged", "`answer`"),
        ("mode: subset", "mode: whole", "subset"),
        ("args.0.*", "args.1.*", "args.0.*"),
        (
            "method: push",
            "method: push, callback: {rabbitmq: {url: 'amqp://127.0.0.1:1'}}",
            "`routing_key`",
        ),
    ] {
        check(&right.replace(old, new)).refused(why).await;
    }
}
