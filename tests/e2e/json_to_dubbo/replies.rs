//! What the caller gets back.

use serde_json::json;

use super::{VALUES, gateway, post, post_with};
use crate::support::{Dubbo, Proxy, closed_port};

on_each_release! {
    a_reply_is_exact_and_names_no_class,
    an_exception_is_its_class_and_message,
}

const PLAIN: &str = "  - {name: plain, service: 'com.acme.P*', method: '*', protocol: dubbo, headers: [scenario]}\n";

async fn a_reply_is_exact_and_names_no_class(dubbo: Dubbo) {
    let proxy = gateway(dubbo, &[VALUES, PLAIN].concat()).await;
    // Each comes back letter for letter.
    let fields = [
        r#""text":"订单 😀 \"\\\n""#,
        r#""id":-9223372036854775808"#,
        r#""ratio":0.1"#,
        r#""flag":false"#,
        r#""amount":12345678901234567890.1230"#,
        r#""huge":-123456789012345678901234567890"#,
        r#""priority":"URGENT""#,
        r#""date":"2024-02-29T04:30:45.123Z""#,
        r#""timestamp":"2024-02-29T04:30:45.123Z""#,
        r#""instant":"1969-12-31T23:59:59.123456789Z""#,
        r#""offset":"2024-02-29T12:30:45-03:30""#,
        r#""zoned":"2024-02-29T12:30:45+08:00""#,
        r#""day":"2024-02-29""#,
        r#""time":"12:30:45""#,
        r#""local":"2024-02-29T12:30:45""#,
        r#""uuid":"f81d4fae-7dec-11d0-a765-00a0c91e6bf6""#,
        r#""bytes":[0,-1,127]"#,
        r#""ids":[1,1234567890123456789]"#,
        r#""extra":{"a":1.10,"b":[null]}"#,
    ];
    let nested = r#""orders":[{"id":"A"}],"setters":{"count":1000}"#;
    let answer = post(&proxy, "echo", &format!("{{{},{nested}}}", fields.join(","))).await;
    for field in fields {
        let has = |end| answer.1.contains(&format!("{field}{end}"));
        assert!(has(',') || has('}'), "{field} is not in {answer:?}");
    }
    assert!(answer.0 == 200 && !answer.1.contains("class"), "{answer:?}");
    assert_eq!(answer.json()["orders"][0]["id"], "A");
    assert_eq!(answer.json()["setters"]["count"], 1000);

    for (method, body) in [("absent", ""), ("ignore", r#"["a"]"#)] {
        let answer = post_with(&proxy, &format!("PlainService/{method}"), &[], body).await;
        assert_eq!((answer.0, &*answer.1), (200, "null"));
    }
    post(&proxy, "cycle", "").await.expect_error(500, "B has run the call");
}

async fn an_exception_is_its_class_and_message(dubbo: Dubbo) {
    let proxy = gateway(dubbo, &[VALUES, PLAIN].concat()).await;
    let failed = post_with(&proxy, "PlainService/fail", &[], r#"["one\ntwo"]"#).await;
    let class = "java.lang.IllegalStateException";
    assert_eq!(failed.json(), json!({"status": "500", "exception": class, "message": "one\ntwo"}));
    assert_eq!(failed.0, 500);

    let timed_out = post(&proxy, "timeOut", "").await;
    timed_out.expect_error(500, "no stock service");
    let cause =
        json!({"exception": "java.net.SocketTimeoutException", "message": "Read timed out"});
    assert_eq!(timed_out.json()["cause"], cause);

    // This failure looks like a refused argument, but the method has run and must not run again.
    let miscast = post(&proxy, "miscast", r#"["2024-02-29T04:30:45Z"]"#).await;
    miscast.expect_error(500, "java.lang.ClassCastException");
    assert_eq!(post(&proxy, "miscasts", "").await.1, "1");

    post(&proxy, "nothing", "").await.expect_error(404, "nothing");
    let unknown = post_with(&proxy, "PhantomService/call", &[], "").await;
    unknown.expect_error(404, "B has no com.acme.PhantomService with no version");
    assert!(!unknown.1.contains("ValueService"), "B's other services are named: {unknown:?}");
}

#[tokio::test]
async fn a_provider_that_is_away_is_a_503() {
    let (_held, nobody) = closed_port();
    let proxy = Proxy::before(nobody, VALUES).await;
    post(&proxy, "none", "").await.expect_error(503, "Backorder");
}
