//! Relayed Triple calls between Dubbo's own consumer and provider.

use serde_json::{Value, json};

use super::WRAPPER;
use crate::support::Dubbo::{V3_2, V3_3};
use crate::support::{Call, Proxy, Scenario, Way, Wire};

#[tokio::test]
async fn a_sees_what_it_would_see_of_b_itself() {
    let old = Way::new(V3_2, Wire::TripleWrapper);
    for way in [WRAPPER, WRAPPER.fastjson2(), WRAPPER.generic(), old, old.fastjson2().generic()] {
        let scenario = Scenario::new(way).await;
        let proxy = Proxy::before(scenario.b(), &way.orders_route()).await;
        for (method, args) in [
            ("echo", json!(["订单 🚚"])),
            ("absent", json!([])),
            ("ignore", json!(["x"])),
            ("repeat", json!(["0123456789", 20_000])),
        ] {
            let call = |to| Call::new(to, &format!("PlainService.{method}")).args(args.clone());
            let direct = scenario.call(&call(scenario.b())).await.returned();
            assert_eq!(scenario.call(&call(proxy.address)).await.returned(), direct, "{way:?}");
        }
        let fail = Call::new(proxy.address, "PlainService.fail").args(json!(["one\ntwo"]));
        let thrown = format!("{:?}", scenario.call(&fail).await);
        assert!(
            thrown.contains("IllegalStateException") && thrown.contains("one\\ntwo"),
            "{thrown}"
        );
        proxy.expect_totals("orders", json!({"received": 0})).await;
    }
}

#[tokio::test]
async fn all_kinds_of_stream_pass_with_tiny_and_large_messages() {
    for dubbo in [V3_3, V3_2] {
        let scenario = Scenario::new(Way::new(dubbo, Wire::TripleProtobuf)).await;
        let proxy = Proxy::before(scenario.b(), "").await;
        for (count, size) in [(2000, 1), (2, 5 << 20)] {
            for method in ["download", "upload", "echo"] {
                let call = Call::new(proxy.address, &format!("streams.StreamService.{method}"));
                let demand = json!({"count": count, "size": size, "fail": ""});
                let (numbers, bytes) = match method {
                    "upload" => (json!([count * size]), 0),
                    _ => (Value::from_iter(0..count), count * size),
                };
                let wanted = json!({"numbers": numbers, "bytes": bytes, "error": null});
                assert_eq!(scenario.stream(&call, demand).await, wanted, "{dubbo:?} {method}");
            }
        }
    }
}

#[tokio::test]
async fn an_attachment_that_http_forbids_does_not_cost_a_its_connection() {
    let scenario = Scenario::new(WRAPPER).await;
    let proxy = Proxy::before(scenario.b(), "").await;
    let call = Call::new(proxy.address, "PlainService.echo").args(json!(["x"]));
    let call = call.attach("note", "one\r\ntwo").attach("my key", "v");
    for _ in 0..2 {
        assert_eq!(scenario.call(&call).await.returned(), "x");
    }
    let seen = &scenario.received(2).await[1].attachments;
    assert_eq!((seen["note"].as_str(), seen["my_key"].as_str()), ("one  two", "v"));
}
