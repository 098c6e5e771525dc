//! Routes that consume from a real RabbitMQ, and callbacks that publish to one.

mod bad_messages;
mod connecting;
mod delivering;
mod java;
mod outcomes;
mod redelivery;
mod replicas;
mod settings;
mod stopping;
mod wire;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::broker::{Broker, Kind, Queue};
use crate::support::mock::{EAGER, MockB, Order, Reaction, SERVICE, orders, route};
use crate::support::redis_server::Server;
use crate::support::{Proxy, eventually};

const ROUTE: &str = "orders";

async fn new_queue(kind: Kind) -> Queue {
    Broker::shared().await.queue(kind).await
}

/// The `from` of a route. `more` is the inside of a YAML map.
fn from(queue: &Queue, more: &str) -> String {
    format!("from: {{rabbitmq: '{}', queue: {}, {more}}}", queue.url(), queue.name)
}

/// The route `orders`, for a `MockB`.
fn route_from(queue: &Queue, more_of_from: &str, more: &str) -> String {
    route(EAGER, &format!("{}, {more}", from(queue, more_of_from)))
}

fn value_of(order: &Order) -> Value {
    json!({"id": order.id, "amount": order.amount})
}

/// One message for each of the [`orders`].
async fn publish(queue: &Queue, text: &str) {
    queue.publish(orders(text).iter().map(|order| value_of(order).to_string())).await;
}

/// `"0 1 2"` for `0..3`.
fn numbered(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("{number} ")).collect()
}

/// Returns the route's `queue`.
async fn expect_state(proxy: &Proxy, state: &str) -> Value {
    let look = async || proxy.get("routes/orders").await["queue"].take();
    eventually(state, look, |queue| queue["state"] == state).await
}

/// Stops the proxy, so that whatever it has not acknowledged is back in the queue.
async fn expect_all_acknowledged(proxy: &mut Proxy, queue: &Queue) {
    proxy.signal("TERM");
    proxy.expect_exit().await;
    queue.expect_consumers(0).await;
    assert_eq!(queue.ready().await, 0);
}

/// The route `orders` for a B that takes one order in each call.
fn single_route(queue: &Queue, request: &str) -> String {
    format!(
        "  - {{name: orders, service: {SERVICE}, method: save, resend: {{{EAGER}}}, \
         request: {{{request}}}, reply: {{verdict: SUCCESS}}, {}}}\n",
        from(queue, "")
    )
}

/// The route `orders` with no `key`, for a B that answers as [`take_by_position`] has it.
fn keyless_route(queue: &Queue, more_of_from: &str) -> String {
    format!(
        "  - {{name: orders, service: {SERVICE}, method: push, resend: {{{EAGER}}}, \
         request: {{items: args.0.*}}, \
         reply: {{rows: [{{from: reply.*, index: row, verdict: SUCCESS}}], unmentioned: BLOCKED}}, {}}}\n",
        from(queue, more_of_from)
    )
}

fn take_by_position(b: &MockB) {
    b.react(|orders| Reaction::Return((0..orders.len()).collect()));
}

fn on_redis(redis: &Server, b: &MockB, route: &str) -> String {
    format!(
        "store: {{redis: '{}'}}\nupstreams: {{b: {{addresses: ['{}'], timeout: 2s}}}}\nroutes:\n{route}",
        redis.url(),
        b.address
    )
}

/// The value of one series, such as `queue_consuming{route="orders"}`.
async fn metric(proxy: &Proxy, series: &str) -> Option<u64> {
    let page = proxy.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    let start = format!("backorder_{series} ");
    page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
}

/// Each of these has used up one of a quorum queue's deliveries.
async fn redelivered(proxy: &Proxy) -> u64 {
    metric(proxy, r#"queue_redelivered_messages_total{route="orders"}"#).await.unwrap()
}

async fn received(proxy: &Proxy) -> u64 {
    proxy.get("routes/orders").await["totals"]["received"].as_u64().unwrap()
}

async fn expect_received(proxy: &Proxy, at_least: u64) {
    eventually("more items", async || received(proxy).await, |now| *now >= at_least).await;
}
