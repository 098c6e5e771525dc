//! Services behind one proxy are kept apart. The providers are mocks, in a real ZooKeeper.

use backorder_codec::dubbo;
use serde_json::{Value, json};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::support::mock::{Fate, MockA, MockB, Reaction, SERVICE, route};
use crate::support::namespace::{HOST, isolated};
use crate::support::registry::{Kind, Registry};
use crate::support::{Proxy, eventually};

const POOL_IS_FULL: u8 = 100;

struct ZooKeeper {
    server: Registry,
    client: Client,
}

impl ZooKeeper {
    async fn start() -> Self {
        let server = Registry::start(Kind::ZooKeeper).await;
        let connect = async || Client::connect(&format!("{HOST}:2181")).await;
        Self { server, client: eventually("a session", connect, Result::is_ok).await.unwrap() }
    }

    async fn provider(&self, parameters: &str) -> MockB {
        let b = MockB::start();
        self.register(&b, parameters).await;
        b
    }

    async fn register(&self, b: &MockB, parameters: &str) {
        let url = format!("dubbo://{}/{SERVICE}?{parameters}", b.address);
        let node: String = form_urlencoded::byte_serialize(url.as_bytes()).collect();
        let path = format!("/dubbo/{SERVICE}/providers/{node}");
        let open = CreateMode::Persistent.with_acls(Acls::anyone_all());
        self.client.mkdir(&path, &open).await.unwrap();
    }

    fn upstream(&self, name: &str, keys: &str) -> String {
        format!("  {name}: {{registry: {{{}, {keys}}}}}\n", self.server.settings())
    }
}

async fn push(a: &MockA, id: &str, attachments: Value) -> Result<Value, String> {
    a.call("push", json!([{"$class": "com.acme.Order", "id": id, "amount": 1}]), attachments).await
}

#[tokio::test]
async fn a_service_that_is_down_or_failing_holds_up_no_other_and_loses_no_item() {
    isolated(async {
        let zookeeper = ZooKeeper::start().await;
        let up = zookeeper.provider("version=up").await;
        up.each(|_, seen| if seen == 1 { Fate::Unmentioned } else { Fate::Done });
        let failing = zookeeper.provider("version=failing").await;
        failing.react(|_| Reaction::Status(POOL_IS_FULL));
        let upstream = zookeeper.upstream("b", "service: com.acme.*");
        let route = route("mode: subset, rate: 20/s, backoff: {first: 20ms, max: 1m}", "");
        let proxy = Proxy::start(&format!("upstreams:\n{upstream}routes:\n{route}")).await;
        let a = MockA::new(proxy.address);
        for (version, calls) in [("down", 40), ("failing", 5)] {
            for call in 0..calls {
                let id = format!("{version}{call}");
                push(&a, &id, json!({"version": version})).await.unwrap_err();
            }
        }
        push(&a, "up", json!({"version": "up"})).await.unwrap();
        proxy.expect_totals("orders", json!({"SUCCESS": 1})).await;
        let items = async || json!(proxy.items("orders", "status=BLOCKED").await).to_string();
        let reasons =
            ["no dubbo:// provider of", "every provider of the call's service is failing"];
        eventually("both reasons", items, |items| reasons.iter().all(|it| items.contains(it)))
            .await;
        assert_eq!(proxy.get("routes/orders").await["breaker_open"], false);

        failing.react(|_| Reaction::Usual);
        let down = zookeeper.provider("version=down").await;
        proxy.expect_totals("orders", json!({"SUCCESS": 46})).await;
        assert_eq!([up, failing, down].map(|b| b.done().len()), [1, 5, 40]);
    })
    .await;
}

#[tokio::test]
async fn a_service_that_fails_beside_one_that_answers_uses_up_no_attempts() {
    isolated(async {
        let zookeeper = ZooKeeper::start().await;
        let b = zookeeper.provider("version=up").await;
        zookeeper.register(&b, "version=failing").await;
        b.react(|orders| match orders[0].id.as_str() {
            "failing" => Reaction::Status(POOL_IS_FULL),
            _ => Reaction::Usual,
        });
        let upstream = zookeeper.upstream("b", "service: com.acme.*");
        let route = route("mode: subset, max_attempts: 6, backoff: {first: 100ms, max: 100ms}", "");
        let proxy = Proxy::start(&format!("upstreams:\n{upstream}routes:\n{route}")).await;
        let a = MockA::new(proxy.address);
        push(&a, "failing", json!({"version": "failing"})).await.unwrap_err();
        let item = async || {
            push(&a, "up", json!({"version": "up"})).await.unwrap();
            proxy.items("orders", "key=failing").await.remove(0)
        };
        let has_had_two_probes = |it: &Value| it["attempts"] == 7 || it["status"] == "ERROR";
        let item = eventually("two probes", item, has_had_two_probes).await;
        assert_eq!((&item["status"], &item["count"]), (&json!("BLOCKED"), &json!(5)));
        b.react(|_| Reaction::Usual);
        proxy.expect_totals("orders", json!({"BLOCKED": 0, "SENDING": 0, "ERROR": 0})).await;
    })
    .await;
}

#[tokio::test]
async fn a_backlog_that_outlasts_the_longest_backoff_leaves_other_services_their_turn() {
    isolated(async {
        let zookeeper = ZooKeeper::start().await;
        let up = zookeeper.provider("version=up").await;
        up.each(|_, seen| if seen < 10 { Fate::Unmentioned } else { Fate::Done });
        let upstream = zookeeper.upstream("b", "service: com.acme.*");
        let route = route("mode: subset, rate: 20/s, backoff: {first: 20ms, max: 20ms}", "");
        let proxy = Proxy::start(&format!("upstreams:\n{upstream}routes:\n{route}")).await;
        let a = MockA::new(proxy.address);
        for call in 0..200 {
            push(&a, &format!("down{call}"), json!({"version": "down"})).await.unwrap_err();
        }
        push(&a, "up", json!({"version": "up"})).await.unwrap();
        proxy.expect_totals("orders", json!({"SUCCESS": 1, "ERROR": 0})).await;
    })
    .await;
}

#[tokio::test]
async fn a_call_that_no_route_takes_goes_to_the_upstream_that_covers_it() {
    isolated(async {
        let zookeeper = ZooKeeper::start().await;
        let plain = zookeeper.provider("").await;
        let blue = zookeeper.provider("group=blue").await;
        let upstreams = [
            zookeeper.upstream("another", "service: org.*"),
            zookeeper.upstream("blue", &format!("service: {SERVICE}, group: blue")),
            zookeeper.upstream("plain", "service: com.acme.*"),
        ];
        let proxy = Proxy::start(&format!("upstreams:\n{}", upstreams.concat())).await;
        let a = MockA::new(proxy.address);
        push(&a, "plain", json!({})).await.unwrap();
        push(&a, "blue", json!({"group": "blue"})).await.unwrap();
        assert_eq!([plain, blue].map(|b| b.done().remove(0).id), ["plain", "blue"]);
        let call = dubbo::Request::from_json("net.Other", "m", "", &[], &json!({})).unwrap().into();
        let deadline = tokio::time::Instant::now() + crate::support::PATIENCE;
        let refusal = format!("{:?}", a.0.send(&call, deadline).await.unwrap().class());
        assert!(refusal.contains("no route matches net.Other.m"), "{refusal}");
    })
    .await;
}
