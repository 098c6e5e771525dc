//! Calls that are one item, on routes of many methods.

mod answers;
mod java;
mod ledger;

use serde_json::{Value, json};

use crate::support::Proxy;
use crate::support::mock::{MockA, MockB, Reaction};

const ORDER: &str = "Lcom/acme/Order;";
const STRING: &str = "Ljava/lang/String;";
const KEYED: &str = "request: {key: item.id, key_for: {cancel: args.0}}";

/// The route `orders`, for the write methods of every service. `more` is the inside of a YAML map.
fn route(more: &str) -> String {
    format!(
        "  - {{name: orders, service: com.acme.*, method: [create, cancel, update*], \
         reply: {{reason: reply.message, verdict: [{{if: {{reply.code: 200}}, then: SUCCESS}}, \
         {{if: {{reply.code: 503}}, then: BLOCKED}}, \
         {{if: {{reply.code: 422}}, then: REJECTED}}, ERROR]}}, \
         resend: {{mode: whole, max_attempts: 1000, backoff: {{first: 20ms, max: 100ms}}}}, {more}}}\n"
    )
}

fn code(code: u32) -> Reaction {
    Reaction::Return(json!({"code": code, "message": format!("B says {code}")}))
}

/// B answers every call with `first` until it is told otherwise.
async fn start(first: u32, more: &str) -> (MockA, Proxy, MockB) {
    let b = MockB::start();
    b.react(move |_| code(first));
    let proxy = Proxy::before(b.address, &route(more)).await;
    (MockA::new(proxy.address), proxy, b)
}

/// The arguments of a call with one order.
fn order(id: &str, amount: i64) -> Value {
    json!([{"id": id, "amount": amount}])
}
