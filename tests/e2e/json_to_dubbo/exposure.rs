//! What a caller can and cannot choose.

use serde_json::json;

use super::{VALUES, gateway, post, post_with};
use crate::support::{Call, Dubbo, Provider, Proxy, Scenario, Way, http_client};

const ECHO: &str = "  - name: echo
    service: com.acme.PlainService
    method: echo
    protocol: dubbo
    headers: [scenario, X-Tenant]
";

#[tokio::test]
async fn only_the_methods_that_a_route_names_are_exposed() {
    let scenario = Scenario::new(Way::DEFAULT).await;
    let proxy = Proxy::before(scenario.b(), &[ECHO, VALUES].concat()).await;
    let headers = [("scenario", &*scenario.name)];
    let generic = r#"["ignore", ["java.lang.String"], ["a"]]"#;
    for (path, body) in [
        ("PlainService/ignore", r#"["a"]"#),
        ("PlainService/Echo", r#"["a"]"#),
        ("PlainService/$invoke", generic),
        ("OrderService/push", "[[]]"),
        ("json.ValueService/$invoke", r#"["none", [], []]"#),
        ("json.ValueService/$echo", r#"["a"]"#),
    ] {
        post_with(&proxy, path, &headers, body).await.expect_error(400, "Backorder: ");
    }
    let url = format!("http://{}/com.acme.PlainService/echo", proxy.address);
    let client = http_client();
    let as_json = |call: reqwest::RequestBuilder| call.header("content-type", "application/json");
    for call in [as_json(client.get(&url)), client.post(&url).header("content-type", "text/plain")]
    {
        let reply = call.header("scenario", &scenario.name).body(r#"["a"]"#).send().await;
        assert_eq!(reply.unwrap().status(), 400);
    }

    let unnamed = client.post(url.replace("echo", "ignore")).body(r#"["a"]"#);
    let refused = unnamed.header("content-type", "application/grpc").send().await.unwrap();
    assert!(refused.headers()["grpc-message"].to_str().unwrap().contains("no route exposes"));

    // A Java consumer calls as before.
    let call = Call::new(proxy.address, "PlainService.echo").args(json!(["b"]));
    assert_eq!(scenario.call(&call).await.returned(), "b");
    let seen = scenario.received(1).await;
    assert!(seen.len() == 1 && seen[0].keys == ["b"], "{seen:?}");
}

#[tokio::test]
async fn only_the_listed_headers_become_attachments() {
    let scenario = Scenario::new(Way::DEFAULT).await;
    let proxy = Proxy::before(scenario.b(), ECHO).await;
    let mut headers = vec![("scenario", &*scenario.name), ("x-tenant", "north")];
    let unlisted = ["generic", "path", "interface", "version", "token", "dubbo.tag", "x-user"];
    headers.extend(unlisted.map(|name| (name, "chosen")));
    let answer = post_with(&proxy, "PlainService/echo", &headers[..2], r#"["a"]"#).await;
    assert_eq!(answer.text(), "a");
    headers.retain(|(name, _)| *name != "version");
    assert_eq!(post_with(&proxy, "PlainService/echo", &headers, r#"["a"]"#).await.text(), "a");
    for call in scenario.received(2).await {
        assert_eq!(call.attachments["X-Tenant"], "north");
        assert!(call.attachments.values().all(|value| value != "chosen"), "{call:?}");
    }
    for header in ["tri-service-group", "tri-service-version"] {
        let answer = post_with(&proxy, "PlainService/echo", &[(header, "2")], r#"["a"]"#).await;
        answer.expect_error(400, header);
    }
}

#[tokio::test]
async fn the_route_gives_the_group_and_the_version() {
    let b = Provider::start(Dubbo::V2_7, json!({"group": "north", "version": "2.0"})).await;
    let fixed = format!("{VALUES}    group: north\n    version: '2.0'\n");
    let chosen = ECHO.replace("X-Tenant", "tri-service-group, tri-service-version");
    let proxy = Proxy::before(b.address("dubbo"), &(fixed + &chosen)).await;
    assert_eq!(post(&proxy, "none", "").await.text(), "none");
    let headers = [("tri-service-group", "north"), ("tri-service-version", "2.0")];
    assert_eq!(post_with(&proxy, "PlainService/echo", &headers, r#"["a"]"#).await.text(), "a");
    post_with(&proxy, "PlainService/echo", &[], r#"["a"]"#).await.expect_error(404, "PlainService");
}

#[tokio::test]
async fn the_path_cannot_choose_a_group_or_a_version() {
    let any = "  - {name: any, service: 'com.acme.*', method: none, protocol: dubbo}\n";
    let proxy = gateway(Dubbo::V2_7, any).await;
    for path in ["json.ValueService:2.0/none", "north/com.acme.json.ValueService/none"] {
        post_with(&proxy, path, &[], "").await.expect_error(400, "no route exposes the service");
    }
}

/// Dubbo 2.7 would build any class that it can load.
#[tokio::test]
async fn a_class_key_must_name_a_listed_class() {
    let proxy = gateway(Dubbo::V2_7, VALUES).await;
    for body in [
        r#"{"class": "com.acme.json.Fields"}"#,
        r#"{"any": {"class": "com.acme.Order"}}"#,
        r#"{"extra": {"a": [{"cl\u0061ss": "com.acme.Order"}]}}"#,
        r#"{"any": {"class": "com.acme.json.Payment$Card", "class": "com.acme.Order"}}"#,
        r#"{"any": {"class": ["com.acme.Order"]}}"#,
    ] {
        post(&proxy, "one", body).await.expect_error(400, "`classes`");
    }
}
