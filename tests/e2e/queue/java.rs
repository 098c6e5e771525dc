//! From Spring to a real provider. Its own reply is the evidence of each SUCCESS.

use serde_json::{Value, json};

use super::{ROUTE, new_queue};
use crate::support::broker::{Kind, Queue};
use crate::support::producer::{Form, Producer};
use crate::support::{Dubbo, Provider, Proxy};

const PAGE: &str = include_str!("../../../docs/rabbitmq.md");

/// Runs the first example of the manual.
async fn start_example(queue: &Queue, dubbo: Dubbo, protocol: &str) -> Proxy {
    let b = Provider::shared(dubbo).await.address(protocol);
    let example = PAGE.split("```").nth(1).unwrap().strip_prefix("yaml\n").unwrap();
    let mut proxy = Proxy::unstarted(example);
    proxy.edit("127.0.0.1:20881", &b.to_string());
    proxy.edit("127.0.0.1:5672", &format!("127.0.0.1:{}", queue.port));
    proxy.edit("queue: orders", &format!("queue: {}", queue.name));
    proxy.edit("protocol: dubbo", &format!("protocol: {protocol}"));
    proxy.restart().await;
    proxy
}

async fn deliver(dubbo: Dubbo, protocol: &str) {
    let queue = new_queue(Kind::Classic).await;
    let order = |id, quantity: Value| json!({"id": id, "amount": 1.1, "quantity": quantity});
    let orders = [order("A", json!(1)), order("B", json!("many")), order("C", json!(3))];
    Producer::of(Form::Json).send(&queue, &orders).await;
    let proxy = start_example(&queue, dubbo, protocol).await;
    proxy.expect_totals(ROUTE, json!({"received": 3, "SUCCESS": 2})).await;
    // Over dubbo:// it stays BLOCKED until its attempts are used up.
    assert_ne!(proxy.items(ROUTE, "key=B").await[0]["status"], "SUCCESS");
    proxy.cli("doctor backorder.yaml").ok().await;
}

#[tokio::test]
async fn the_manuals_example_delivers_all_but_what_b_cannot_convert() {
    deliver(Dubbo::V3_3, "dubbo").await;
}

#[tokio::test]
async fn so_it_does_to_dubbo_2_7() {
    deliver(Dubbo::V2_7, "dubbo").await;
}

/// Dubbo gives B a null for that order, and B throws.
#[tokio::test]
async fn so_it_does_over_triple() {
    deliver(Dubbo::V3_3, "tri").await;
}

#[tokio::test]
async fn the_doctor_finds_a_missing_protocol() {
    let queue = new_queue(Kind::Classic).await;
    let mut proxy = start_example(&queue, Dubbo::V2_7, "dubbo").await;
    proxy.edit("protocol: dubbo", "");
    let said = proxy.cli("doctor backorder.yaml").refused("1 check failed").await;
    assert!(said.contains("only dubbo://, but route orders calls B over Triple"), "{said}");
}
