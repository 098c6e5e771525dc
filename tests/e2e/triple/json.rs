//! Triple's JSON form, from plain HTTP clients to a Dubbo provider.

use serde_json::{Value, json};

use super::peers::{Client, read, soon};
use super::{JSON, PROTOBUF};
use crate::failures::assert_says;
use crate::support::{Proxy, Scenario, http_client};

const PUSH: &str = "/com.acme.OrderService/push";

#[tokio::test]
async fn over_http_2_a_batch_is_resent_in_either_shape_with_its_numbers_as_written() {
    for (before, after) in [("[", "]"), ("[[", "]]")] {
        let scenario = Scenario::new(JSON).await;
        let proxy = Proxy::before(scenario.b(), &JSON.orders_route()).await;
        scenario.script(json!({"items": {"B": ["unmentioned", "done"]}})).await;
        let body = format!(r#"{before}{{"id": "A"}}, {{"id": "B", "amount": 1.10}}{after}"#);
        let len = body.len().to_string();
        let headers = [
            ("content-type", "application/json"),
            ("content-length", &len),
            ("scenario", &scenario.name),
        ];
        let reply = Client::connect(proxy.address).await.call(PUSH, &headers, body);
        let (reply, _) = read(soon(reply).await.unwrap().body_mut()).await.unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&reply).unwrap()["done"], json!(["A"]));
        proxy.expect_totals("orders", json!({"received": 2, "SUCCESS": 2})).await;
        let resent = &scenario.received(2).await[1];
        assert!(resent.keys == ["B"] && resent.changed.is_empty(), "{resent:?}");
    }
}

#[tokio::test]
async fn a_batch_inside_an_object_is_found_with_or_without_the_array_of_arguments() {
    let request = r#"{"shop": "s", "orders": [{"id": "A"}, {"id": "B"}]}"#;
    for body in [request.to_owned(), format!("[{request}]")] {
        let scenario = Scenario::new(PROTOBUF).await;
        let proxy = Proxy::before(scenario.b(), &PROTOBUF.orders_route()).await;
        scenario.script(json!({"items": {"B": ["unmentioned", "done"]}})).await;
        let url = format!("http://{}/com.acme.ProtoOrderService/push", proxy.address);
        let call = http_client().post(url).header("content-type", "application/json");
        let reply = call.header("scenario", &scenario.name).body(body).send().await.unwrap();
        assert_eq!(reply.text().await.unwrap(), r#"{"done":["A"]}"#);
        proxy.expect_totals("orders", json!({"received": 2, "SUCCESS": 2})).await;
        let resent = &scenario.received(2).await[1];
        assert!(resent.keys == ["B"] && resent.changed.is_empty(), "{resent:?}");
    }
}

#[tokio::test]
async fn untracked_calls_get_bs_own_status_and_body() {
    let scenario = Scenario::new(JSON).await;
    let proxy = Proxy::before(scenario.b(), &JSON.orders_route()).await;
    for (path, body) in [
        ("com.acme.PlainService/echo", r#"["订单"]"#),
        ("com.acme.PlainService/repeat", r#"["0123456789", 300000]"#),
        ("com.acme.PlainService/fail", r#"["one\ntwo"]"#),
        ("com.acme.PlainService/absent", ""),
        ("com.acme.Nobody/home", "[]"),
        ("", ""),
    ] {
        let call = async |to| {
            let call = http_client().post(format!("http://{to}/{path}")).body(body);
            let reply = call.header("content-type", "application/json").send().await.unwrap();
            (reply.status(), reply.text().await.unwrap())
        };
        assert_eq!(call(proxy.address).await, call(scenario.b()).await, "{path}");
    }
}

#[tokio::test]
async fn a_refusal_is_json_and_records_nothing() {
    let scenario = Scenario::new(JSON).await;
    let proxy = Proxy::before(scenario.b(), &(JSON.orders_route() + "max_message: 64KiB\n")).await;
    let (client, url) = (http_client(), format!("http://{}{PUSH}", proxy.address));
    for (call, says) in [
        (client.post(&url).body(" ".repeat(200_000)), "max_message"),
        (client.post(&url).header("note", "x".repeat(40_000)).body("[]"), "headers are over"),
        (client.get(&url), "only POST"),
    ] {
        let reply = call.send().await.unwrap();
        assert_eq!(reply.status(), 400);
        let error: Value = reply.json().await.unwrap();
        assert_says(error["message"].as_str().unwrap(), &["Backorder: ", says]);
    }
    proxy.expect_totals("orders", json!({"received": 0})).await;
}
