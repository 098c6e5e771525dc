use serde_json::json;

use crate::support::{Call, Dubbo, Proxy, Scenario, Way, Wire};

const TIMEOUT: &str = "java.net.SocketTimeoutException: Read timed out";

fn route(service: &str, more: &str) -> String {
    format!(
        "  - {{name: orders, service: '{service}', reply: {{verdict: SUCCESS}}, \
         on_throw: {{verdict: BLOCKED}}, resend: {{mode: whole, backoff: {{first: 20ms}}}}, {more}}}\n"
    )
}

fn plain_ways() -> impl Iterator<Item = Way> {
    let [dubbo, triple] = [Wire::Dubbo, Wire::TripleWrapper].map(|it| Way::new(Dubbo::V3_3, it));
    let older = Dubbo::ALL.into_iter().map(|release| Way::new(release, Wire::Dubbo));
    older.chain([dubbo.fastjson2(), dubbo.generic(), triple, triple.fastjson2(), triple.generic()])
}

#[tokio::test]
async fn void_methods_and_those_with_no_or_many_arguments_work_as_they_do_directly() {
    for way in plain_ways() {
        let scenario = Scenario::new(way).await;
        let settings = route("com.acme.Plain*", "method: [ignore, absent, re*]");
        let proxy = Proxy::before(scenario.b(), &settings).await;
        scenario.script(json!({"calls": [{"throwing": TIMEOUT}, {}]})).await;
        scenario.call(&Call::new(proxy.address, "PlainService.ignore").args(json!(["A"]))).await;
        assert_eq!(scenario.received(2).await[1].keys, ["A"], "{way:?}");

        for (method, args) in
            [("absent", json!([])), ("repeat", json!(["ab", 2])), ("echo", json!(["x"]))]
        {
            let call = |to| Call::new(to, &format!("PlainService.{method}")).args(args.clone());
            let direct = scenario.call(&call(scenario.b())).await;
            assert_eq!(scenario.call(&call(proxy.address)).await, direct, "{way:?}");
        }
        proxy.expect_totals("orders", json!({"received": 3, "SUCCESS": 3})).await;
        proxy
            .act(
                "orders",
                json!({"action": "replay", "filter": {"status": "SUCCESS", "history": true}}),
            )
            .await;
        proxy.expect_totals("orders", json!({"received": 6, "SUCCESS": 6})).await;
    }
}

#[tokio::test]
async fn types_are_read_from_what_java_sends() {
    for way in plain_ways() {
        let scenario = Scenario::new(way).await;
        let settings =
            route("com.acme.PlainService", "method: '*', types: [java.lang.String, int]");
        let proxy = Proxy::before(scenario.b(), &settings).await;
        for (method, args) in [("echo", json!(["x"])), ("repeat", json!(["ab", 2]))] {
            let call = Call::new(proxy.address, &format!("PlainService.{method}")).args(args);
            scenario.call(&call).await.returned();
        }
        proxy.expect_totals("orders", json!({"received": 1, "SUCCESS": 1})).await;
        assert_eq!(proxy.items("orders", "history=true").await[0]["method"], "repeat", "{way:?}");
    }
}

#[tokio::test]
async fn a_resend_gives_java_equal_arguments_in_protobuf_and_json_too() {
    let proto = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/src/main/proto/orders.proto");
    let way = |wire| Way::new(Dubbo::V3_3, wire);
    for way in [Way::DEFAULT, Way::DEFAULT.fastjson2(), way(Wire::TripleProtobuf), way(Wire::Json)]
    {
        let scenario = Scenario::new(way).await;
        let settings = route("com.acme.*", &format!("method: pu*, proto: {}", json!(proto)));
        let proxy = Proxy::before(scenario.b(), &settings).await;
        scenario.script(json!({"calls": [{"throwing": TIMEOUT}, {}]})).await;
        scenario.push(proxy.address, &["A", "B"]).await;
        proxy.expect_totals("orders", json!({"received": 1, "SUCCESS": 1})).await;
        let resend = scenario.received(2).await.remove(1);
        assert_eq!(
            (resend.keys, resend.changed),
            (vec!["A".into(), "B".into()], vec![]),
            "{way:?}"
        );
    }
}

#[tokio::test]
async fn a_pattern_leaves_the_streams_of_its_proto_file_to_be_relayed() {
    let proto = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/src/main/proto/streams.proto");
    let scenario = Scenario::new(Way::new(Dubbo::V3_3, Wire::TripleProtobuf)).await;
    let settings = route("com.acme.*", &format!("method: '*', proto: {}", json!(proto)));
    let proxy = Proxy::before(scenario.b(), &settings).await;
    for method in ["download", "upload", "echo"] {
        let call = |to| Call::new(to, &format!("streams.StreamService.{method}"));
        let demand = json!({"count": 2, "size": 5, "fail": ""});
        let direct = scenario.stream(&call(scenario.b()), demand.clone()).await;
        assert_eq!(scenario.stream(&call(proxy.address), demand).await, direct);
    }
    proxy.expect_totals("orders", json!({"received": 0})).await;
}
