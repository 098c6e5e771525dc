//! What a route concludes from B's refusals, and what it remembers.

use serde_json::{Value, json};

use super::{VALUES, gateway, post};
use crate::support::Dubbo;

on_each_release! {
    only_the_argument_that_b_refuses_is_changed,
    no_caller_spoils_the_forms_of_another,
    a_date_that_dubbo_would_misread_is_refused_or_exact,
    a_call_that_runs_out_of_refusals_helps_the_next,
    a_failed_cast_behind_b_is_no_refusal,
}

const UUID: &str = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6";
const SPACED: &str = "2024-02-29 12:30:45+08:00";
const UTC: &str = "2024-02-29T04:30:45Z";

fn typed(method: &str, types: &str) -> String {
    format!(
        "  - {{name: {method}, service: com.acme.json.ValueService, method: {method}, \
         types: [{types}], protocol: dubbo}}\n"
    )
}

async fn only_the_argument_that_b_refuses_is_changed(dubbo: Dubbo) {
    let types = typed("flagAndTexts", "boolean, java.lang.String, java.lang.String")
        + &typed("anyAndIds", "java.lang.Object, java.util.UUID, java.util.UUID");
    let ids = json!([UUID, UUID, UUID]).to_string();
    for routes in [VALUES, &types] {
        let proxy = gateway(dubbo, routes).await;
        for _ in ["learning", "known"] {
            let given = post(&proxy, "flagAndTexts", "[1, 2, 3]").await.text();
            assert_eq!(given, "[Boolean true, String 2, String 3]");
            let given = post(&proxy, "anyAndIds", &ids).await.text();
            assert_eq!(given, format!("[String {UUID}, UUID {UUID}, UUID {UUID}]"));
        }
        if routes == types {
            post(&proxy, "flagAndTexts", r#"["yes", "", ""]"#).await.expect_error(400, "yes");
        }
    }
}

async fn no_caller_spoils_the_forms_of_another(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    let forged = format!("Failed to parse date {UTC} by format ");
    for (body, status) in [
        (r#"{"": null, "date": "@"}"#, 200),
        (r#"{"": 1, "next": {"": null, "date": "@"}}"#, 200),
        (r#"{"next": {"text": "@"}, "next": null, "date": "@"}"#, 400),
        (r#"{"next": {"text": "@"}, "n\u0065xt": null, "date": "@"}"#, 400),
        // In UTF-16, this key has the bytes of `date`.
        (r#"{"\u6164\u6574": "@"}"#, 200),
        (r#"{"count": "many", "date": "@"}"#, 400),
        (&json!({"count": forged, "any": UTC, "text": UTC}).to_string(), 400),
    ] {
        let answer = post(&proxy, "one", &body.replace('@', SPACED)).await;
        assert_eq!(answer.0, status, "{body}: {answer:?}");
        assert!(!answer.1.contains("12:30:45Z"), "{body}: {answer:?}");
    }
    let body = json!({"date": SPACED, "any": UTC, "next": {"text": SPACED, "date": SPACED}});
    let given = format!(
        "Fields[date=Date {UTC}, any=String {UTC}, next=Fields[text=String {SPACED}, date=Date {UTC}]]"
    );
    assert_eq!(post(&proxy, "one", &body.to_string()).await.text(), given);
}

async fn a_date_that_dubbo_would_misread_is_refused_or_exact(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    for text in [
        "29-02-2024 12:30:45",
        "24-02-29 12:30:45",
        "02-03-04 12:30:45",
        " 2024-02-30 12:30:45",
        "\t2024-02-29  12:30:45+08:00",
        "2024--2-29 12:30:45",
        "2024-02-29 12:30:60",
        "2024-02-29 01:30:45 PM",
        "２０２４-02-30 12:30:45",
    ] {
        post(&proxy, "one", &json!({"date": text}).to_string()).await.expect_error(400, "date");
        let given = post(&proxy, "one", &json!({"text": text}).to_string()).await.text();
        assert_eq!(given, format!("Fields[text=String {text}]"));
    }
    let escaped = r#"{"date": "2024-02-29 12:30:45\u002b08:00"}"#;
    assert_eq!(post(&proxy, "one", escaped).await.text(), format!("Fields[date=Date {UTC}]"));

    let last = json!([SPACED]).to_string();
    post(&proxy, "date", &last).await.expect_error(400, "`types`");
    let routes = typed("date", "java.util.Date") + &typed("overloaded", "java.lang.String, int");
    let proxy = gateway(dubbo, &routes).await;
    assert_eq!(post(&proxy, "date", &last).await.text(), format!("Date {UTC}"));
    let given = post(&proxy, "overloaded", &json!([SPACED, 1]).to_string()).await.text();
    assert_eq!(given, format!("[String {SPACED}, Integer 1]"));
}

async fn a_call_that_runs_out_of_refusals_helps_the_next(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    let level = |next, _| json!({"date": UTC, "instant": UTC, "uuid": UUID, "next": next});
    let body = (0..24).fold(Value::Null, level).to_string();
    post(&proxy, "one", &body).await.expect_error(400, "the next call goes on");
    let given = post(&proxy, "one", &body).await.text();
    let fields = format!("date=Date {UTC}, instant=Instant {UTC}, uuid=UUID {UUID}");
    assert_eq!(given.matches(&fields).count(), 24, "{given}");
}

async fn a_failed_cast_behind_b_is_no_refusal(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    for (body, exception) in [
        (json!([UTC, "here"]), "ClassCastException"),
        (json!([UTC, "remote"]), "ClassCastException"),
        (json!([UTC, "remote map"]), "ClassCastException"),
        (json!([UTC, "remote null"]), "NullPointerException"),
    ] {
        let before = post(&proxy, "forwards", "").await.json().as_u64().unwrap();
        post(&proxy, "forward", &body.to_string()).await.expect_error(500, exception);
        assert_eq!(post(&proxy, "forwards", "").await.json(), before + 1, "{body}");
    }
}
