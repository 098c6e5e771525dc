//! The ways in which A can push the same orders.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Call, Dubbo, Outcome, Scenario, http_client};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Dubbo,
    TripleWrapper,
    /// Through a plain interface with protobuf parameters.
    TripleProtobuf,
    /// Through generated stubs on both sides.
    TripleStub,
    /// From a plain HTTP client, and not from the Java consumer.
    Json,
    /// The same calls, which the route converts for B's dubbo:// port.
    JsonToDubbo,
}

#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub dubbo: Dubbo,
    pub wire: Wire,
    pub serialization: &'static str,
    pub generic: bool,
    /// B is dubbo-go, and `dubbo` is the consumer's release alone.
    pub go_provider: bool,
}

impl Way {
    pub const DEFAULT: Self = Self::new(Dubbo::V3_3, Wire::Dubbo);

    pub const fn new(dubbo: Dubbo, wire: Wire) -> Self {
        Self { dubbo, wire, serialization: "hessian2", generic: false, go_provider: false }
    }

    pub const fn fastjson2(self) -> Self {
        Self { serialization: "fastjson2", ..self }
    }

    pub const fn generic(self) -> Self {
        Self { generic: true, ..self }
    }

    pub const fn to_go(self) -> Self {
        Self { go_provider: true, ..self }
    }

    pub fn protocol(self) -> &'static str {
        if matches!(self.wire, Wire::Dubbo | Wire::JsonToDubbo) { "dubbo" } else { "tri" }
    }

    /// The method that takes the orders, below `com.acme`, and its file if it is in protobuf.
    fn method(self) -> (&'static str, Option<&'static str>) {
        match self.wire {
            Wire::TripleStub => ("proto.StubOrderService.push", Some("stubs.proto")),
            Wire::TripleProtobuf => ("ProtoOrderService.push", Some("orders.proto")),
            // dubbo-go takes JSON for protobuf methods only.
            Wire::Json if self.go_provider => ("ProtoOrderService.push", Some("orders.proto")),
            Wire::Dubbo | Wire::TripleWrapper | Wire::Json | Wire::JsonToDubbo => {
                ("OrderService.push", None)
            }
        }
    }

    /// The route `orders`, which differs only for protobuf, where the service and message do.
    pub fn orders_route(self) -> String {
        let (method, proto) = self.method();
        if self.wire == Wire::JsonToDubbo {
            let route = tracked_route("orders", method, "args.0.*");
            return format!("{route}    protocol: dubbo\n    headers: [scenario, TraceId]\n");
        }
        let Some(proto) = proto else { return tracked_route("orders", method, "args.0.*") };
        let proto = format!("{}/tests/java/src/main/proto/{proto}", env!("CARGO_MANIFEST_DIR"));
        // A stub names its service by the package of the .proto file, but on 3.1 by Java's.
        let method = match self.dubbo {
            Dubbo::V3_1 => method.to_owned(),
            _ => method.replace("proto.Stub", "stubs.Stub"),
        };
        let route = tracked_route("orders", &method, "args.0.orders.*");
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
        if matches!(self.way.wire, Wire::Json | Wire::JsonToDubbo) {
            return self.push_json(to, keys).await;
        }
        let (method, proto) = self.way.method();
        let sample = if proto.is_some() { "proto" } else { "orders" };
        // The samples are Java's, so dubbo-go compares each item with its first sighting.
        if !self.way.go_provider {
            self.expect(sample, keys).await;
        }
        self.call(&Call::new(to, method).sample(sample, keys).attach("TraceId", "t-1")).await
    }

    async fn push_json(&self, to: SocketAddr, keys: &[&str]) -> Outcome {
        let (method, proto) = self.way.method();
        let (service, method) = method.rsplit_once('.').unwrap();
        let body = if proto.is_some() {
            let orders: Vec<_> = keys.iter().map(|key| json!({"id": key, "skus": ["7"]})).collect();
            json!({"shop": "north", "orders": orders}).to_string()
        } else {
            // Written as text, since `equals` tells 1.10 from 1.1.
            let order = |key| format!(r#"{{"id": "{key}", "amount": 1.10, "priority": "LOW"}}"#);
            let orders: Vec<_> = keys.iter().map(order).collect();
            format!("[[{}]]", orders.join(", "))
        };
        let reply = (http_client().post(format!("http://{to}/com.acme.{service}/{method}")))
            .header("content-type", "application/json")
            .header("scenario", &self.name)
            .header("traceid", "t-1")
            .body(body);
        let reply = reply.send().await.unwrap();
        let status = reply.status();
        let body = reply.json::<Value>().await.unwrap();
        if status.is_success() {
            return Outcome::Returned(body);
        }
        Outcome::Threw { class: status.as_str().into(), message: body.to_string() }
    }
}
