//! The ways in which A can push the same orders.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Call, Dubbo, Outcome, Scenario, http_client};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Dubbo,
    TripleWrapper,
    TripleProtobuf,
    /// From a plain HTTP client, and not from the Java consumer.
    Json,
}

#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub dubbo: Dubbo,
    pub wire: Wire,
    pub serialization: &'static str,
    pub generic: bool,
}

impl Way {
    pub const DEFAULT: Self = Self::new(Dubbo::V3_3, Wire::Dubbo);

    pub const fn new(dubbo: Dubbo, wire: Wire) -> Self {
        Self { dubbo, wire, serialization: "hessian2", generic: false }
    }

    pub const fn fastjson2(self) -> Self {
        Self { serialization: "fastjson2", ..self }
    }

    pub const fn generic(self) -> Self {
        Self { generic: true, ..self }
    }

    pub fn protocol(self) -> &'static str {
        if self.wire == Wire::Dubbo { "dubbo" } else { "tri" }
    }

    /// The route `orders`, which differs only for protobuf, where the service and message do.
    pub fn orders_route(self) -> String {
        if self.wire != Wire::TripleProtobuf {
            return tracked_route("orders", "OrderService.push", "args.0.*");
        }
        let proto = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/src/main/proto/orders.proto");
        let route = tracked_route("orders", "ProtoOrderService.push", "args.0.orders.*");
        format!("{route}    proto: {}\n", json!(proto))
    }
}

/// An entry of `routes` for a method that answers with `done` and `failed`. Further keys can be
/// appended, indented by four spaces.
pub fn tracked_route(name: &str, method: &str, items: &str) -> String {
    let (service, method) = method.rsplit_once('.').unwrap();
    format!(
        "  - name: {name}
    service: com.acme.{service}
    method: {method}
    request: {{items: {items}, key: item.id}}
    reply:
      rows:
        - {{from: reply.done.*, key: row, verdict: SUCCESS}}
        - {{from: reply.failed.*, key: $key, reason: row, verdict: ERROR}}
      unmentioned: BLOCKED
    resend: {{mode: subset, backoff: {{first: 20ms, max: 200ms}}}}
"
    )
}

impl Scenario {
    /// Pushes one order for each key, in the scenario's way.
    pub async fn push(&self, to: SocketAddr, keys: &[&str]) -> Outcome {
        let (method, sample) = match self.way.wire {
            Wire::Json => return self.push_json(to, keys).await,
            Wire::TripleProtobuf => ("ProtoOrderService.push", "proto"),
            Wire::Dubbo | Wire::TripleWrapper => ("OrderService.push", "orders"),
        };
        self.expect(sample, keys).await;
        self.call(&Call::new(to, method).sample(sample, keys).attach("TraceId", "t-1")).await
    }

    async fn push_json(&self, to: SocketAddr, keys: &[&str]) -> Outcome {
        // Written as text, since `equals` tells 1.10 from 1.1.
        let order = |key| format!(r#"{{"id": "{key}", "amount": 1.10, "priority": "LOW"}}"#);
        let orders: Vec<_> = keys.iter().map(order).collect();
        let reply = (http_client().post(format!("http://{to}/com.acme.OrderService/push")))
            .header("content-type", "application/json")
            .header("scenario", &self.name)
            .header("traceid", "t-1")
            .body(format!("[[{}]]", orders.join(", ")));
        let reply = reply.send().await.unwrap();
        let (status, body) = (reply.status(), reply.json::<Value>().await.unwrap());
        if status.is_success() {
            return Outcome::Returned(body);
        }
        Outcome::Threw { class: status.as_str().into(), message: body.to_string() }
    }
}
