//! What B's method is given. B describes each value with its Java class.

use futures_util::future::join_all;

use super::{VALUES, gateway, post};
use crate::support::Dubbo;

on_each_release! {
    a_method_takes_no_one_or_several_arguments,
    each_type_arrives_equal,
    a_date_with_a_space_keeps_its_offset_and_a_text_its_letters,
    a_value_that_does_not_fit_is_a_400,
    only_an_overloaded_method_needs_types,
}

/// A field of `Fields`, its JSON, and what B gets. They are in the order of that class.
#[rustfmt::skip]
const FIELDS: &[(&str, &str, &str)] = &[
    ("text", r#""2024-02-29T04:30:45.123Z""#, "String 2024-02-29T04:30:45.123Z"),
    ("tiny", "-128", "Byte -128"),
    ("count", "2147483647", "Integer 2147483647"),
    ("id", "9223372036854775807", "Long 9223372036854775807"),
    ("ratio", "0.1", "Double 0.1"),
    ("flag", "true", "Boolean true"),
    ("amount", "12345678901234567890.1230", "BigDecimal 12345678901234567890.1230"),
    ("huge", "123456789012345678901234567890", "BigInteger 123456789012345678901234567890"),
    ("priority", r#""URGENT""#, "Priority URGENT"),
    ("date", r#""2024-02-29T04:30:45.123Z""#, "Date 2024-02-29T04:30:45.123Z"),
    ("timestamp", r#""2024-02-29T12:30:45.123+08:00""#, "Timestamp 2024-02-29T04:30:45.123Z"),
    ("sqlDate", r#""2024-02-29""#, "Date 2024-02-29"),
    ("instant", r#""1969-12-31T23:59:59.123456789Z""#, "Instant 1969-12-31T23:59:59.123456789Z"),
    ("offset", r#""2024-02-29T12:30:45-03:30""#, "OffsetDateTime 2024-02-29T12:30:45-03:30"),
    ("zoned", r#""2024-02-29T12:30:45+08:00""#, "ZonedDateTime 2024-02-29T12:30:45+08:00"),
    ("day", r#""2024-02-29""#, "LocalDate 2024-02-29"),
    ("time", r#""12:30:45""#, "LocalTime 12:30:45"),
    ("local", r#""2024-02-29T12:30:45.5""#, "LocalDateTime 2024-02-29T12:30:45.500"),
    ("uuid", r#""f81d4fae-7dec-11d0-a765-00a0c91e6bf6""#, "UUID f81d4fae-7dec-11d0-a765-00a0c91e6bf6"),
    ("bytes", "[0, -1, 127]", "[0, -1, 127]"),
    ("any", r#"{"n": 1000}"#, "[n=Integer 1000]"),
    ("ids", "[1, 1234567890123456789]", "[Long 1, Long 1234567890123456789]"),
    ("texts", r#"["", "订单 😀 \"\u00e9\ud83d\ude00"]"#, "[String , String 订单 😀 \"é😀]"),
    ("dates", r#"["1970-01-01T00:00:01Z"]"#, "[Date 1970-01-01T00:00:01Z]"),
    ("orders", r#"[{"id": "A", "quantity": 300, "amount": 1.10, "priority": "LOW", "unknown": 1000}]"#,
        "[Order[id=String A, quantity=Integer 300, amount=BigDecimal 1.10, priority=Priority LOW]]"),
    ("extra", r#"{"a": 1000, "b": 1234567890123456789, "c": 1.10, "d": "7", "e": [500], "f": null}"#,
        "[a=Integer 1000, b=Long 1234567890123456789, c=BigDecimal 1.10, d=String 7, e=[Integer 500], f=null]"),
    ("byName", r#"{"x": {"id": 1000, "date": 1000}}"#,
        "[x=Setters[id=Long 1000, date=Date 1970-01-01T00:00:01Z]]"),
    ("counts", r#"{"1": 1, "20000000000": 1000}"#, "[1=Integer 1, 20000000000=Integer 1000]"),
    ("prices", r#"{"a": 1234567890123456789, "b": 0}"#, "[a=BigDecimal 1234567890123456789, b=BigDecimal 0]"),
    ("payment", r#"{"class": "com.acme.json.Payment$Card", "number": 4111111111111111111}"#,
        "Card[number=Long 4111111111111111111]"),
    ("next", r#"{"text": 1000, "next": {"date": "2000-01-01T00:00:00Z"}}"#,
        "Fields[text=String 1000, next=Fields[date=Date 2000-01-01T00:00:00Z]]"),
];

/// Those that `Setters` has too, in its order.
const SETTERS: [&str; 10] =
    ["text", "count", "id", "amount", "date", "timestamp", "instant", "offset", "local", "uuid"];

/// The JSON of a bean with these fields, and B's description of it.
fn bean(class: &str, names: &[&str]) -> (String, String) {
    let fields = FIELDS.iter().filter(|(name, ..)| names.contains(name));
    let (json, described): (Vec<_>, Vec<_>) = fields
        .map(|(name, json, java)| (format!(r#""{name}": {json}"#), format!("{name}={java}")))
        .unzip();
    (format!("{{{}}}", json.join(", ")), format!("{class}[{}]", described.join(", ")))
}

async fn a_method_takes_no_one_or_several_arguments(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    let time = "2024-02-29T04:30:45Z";
    for (method, body, given) in [
        ("none", "", "none"),
        ("none", "[]", "none"),
        ("one", r#"{"id": 7}"#, "Fields[id=Long 7]"),
        ("one", r#"[{"id": 7}]"#, "Fields[id=Long 7]"),
        ("one", "[null]", "null"),
        ("one", r#"{"flag": 1, "amount": 0}"#, "Fields[flag=Boolean true, amount=BigDecimal 0]"),
        ("list", "[[]]", "[]"),
        ("list", r#"[[{"id": 7}, null]]"#, "[Setters[id=Long 7], null]"),
        (
            "several",
            &format!(r#"[1234567890123456789, "{time}", 0.10, "{time}", "{time}"]"#),
            &format!(
                "[Long 1234567890123456789, String {time}, BigDecimal 0.10, Date {time}, Instant {time}]"
            ),
        ),
        ("several", "[1, 2, 3, null, null]", "[Long 1, String 2, BigDecimal 3, null, null]"),
    ] {
        assert_eq!(post(&proxy, method, body).await.text(), given, "{method} {body}");
    }
}

async fn each_type_arrives_equal(dubbo: Dubbo) {
    let mut proxy = gateway(dubbo, VALUES).await;
    let names: Vec<_> = FIELDS.iter().map(|(name, ..)| *name).collect();
    for name in &names {
        let (json, described) = bean("Fields", &[name]);
        assert_eq!(post(&proxy, "one", &json).await.text(), described);
    }
    // A new process has to learn every form within one call, and several such calls race.
    proxy.restart().await;
    let (fields, described_fields) = bean("Fields", &names);
    let (setters, described) = bean("Setters", &SETTERS);
    let list = format!("[[{setters}, {setters}]]");
    for _ in ["learning", "known"] {
        for answer in join_all([(); 3].map(|()| post(&proxy, "one", &fields))).await {
            assert_eq!(answer.text(), described_fields);
        }
        assert_eq!(post(&proxy, "list", &list).await.text(), format!("[{described}, {described}]"));
    }
}

/// Left to itself, Dubbo reads such a date up to its seconds.
async fn a_date_with_a_space_keeps_its_offset_and_a_text_its_letters(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    let sent = "2024-02-29 12:30:45.123+08:00";
    let fields = r#"{"unknown": {"a": "@"}, "text": "@", "date": "@", "texts": ["a", "@"], "dates": ["@"],
        "extra": {"a": "@", "": 1}, "setters": {"text": "@", "date": "@", "instant": "@"}}"#;
    let given = "Fields[text=String @, date=Date #, texts=[String a, String @], dates=[Date #], \
        extra=[a=String @, =Integer 1], setters=Setters[text=String @, date=Date #, instant=Instant #]]";
    let several = "[Long 1, String @, null, Date #, null]";
    for _ in ["learning", "known"] {
        for inexact in ["2024-02-30 12:30:45", "2024-02-29 12:30:45.123"] {
            let body = format!(r#"{{"date": "{inexact}"}}"#);
            post(&proxy, "one", &body).await.expect_error(400, "parse date");
        }
        for (method, body, given) in
            [("one", fields, given), ("several", r#"[1, "@", null, "@", null]"#, several)]
        {
            let given = given.replace('@', sent).replace('#', "2024-02-29T04:30:45.123Z");
            assert_eq!(post(&proxy, method, &body.replace('@', sent)).await.text(), given);
        }
    }
}

async fn a_value_that_does_not_fit_is_a_400(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    for (method, body, says) in [
        ("one", r#"{"count": 2147483648}"#, "2147483648"),
        ("one", r#"{"tiny": 128}"#, "128"),
        ("one", r#"{"counts": {"1": 2147483648}}"#, "2147483648"),
        ("one", r#"{"id": 1.5}"#, "1.5"),
        ("one", r#"{"id": 9223372036854775808}"#, "9223372036854775808"),
        ("one", r#"{"priority": "NEVER"}"#, "NEVER"),
        ("one", r#"{"date": "yesterday"}"#, "yesterday"),
        ("one", r#"{"date": "2024-02-30T00:00:00Z"}"#, "2024-02-30"),
        ("one", r#"{"local": "2024-02-29T12:30:45Z"}"#, "2024-02-29"),
        ("one", r#"{"instant": "2024-02-29T12:30:45"}"#, "instant"),
        ("one", r#"{"setters": {"uuid": "no"}}"#, "uuid"),
        ("one", r#"{"orders": "A"}"#, "orders"),
        ("one", r#""text""#, "cannot be cast"),
        ("one", "[{}, {}]", "arguments"),
        ("several", "[null, null, null, null, null]", "null"),
        ("one", r#"{"id": 1"#, "cannot be read"),
        ("one", r#"{"amount": 1e999999999}"#, "exponent"),
    ] {
        post(&proxy, method, body).await.expect_error(400, says);
    }
    assert_eq!(post(&proxy, "one", r#"{"id": 1000}"#).await.text(), "Fields[id=Long 1000]");
}

async fn only_an_overloaded_method_needs_types(dubbo: Dubbo) {
    let route = |name: &str, method: &str, types: &str| {
        format!(
            "  - {{name: {name}, service: com.acme.json.ValueService, method: {method}, \
             types: {types}, protocol: dubbo}}\n"
        )
    };
    let routes = [
        route("by-id", "overloaded", "[long]"),
        route("by-name", "overloaded", "[java.lang.String, int]"),
        route("list", "list", "[java.util.List]"),
    ];
    let proxy = gateway(dubbo, &routes.concat()).await;
    assert_eq!(post(&proxy, "overloaded", "[1000]").await.text(), "Long 1000");
    assert_eq!(post(&proxy, "overloaded", r#"["a", 2]"#).await.text(), "[String a, Integer 2]");
    for body in [r#"[{"id": 1}]"#, r#"[[{"id": 1}]]"#] {
        assert_eq!(post(&proxy, "list", body).await.text(), "[Setters[id=Long 1]]");
    }
    let untyped = gateway(dubbo, VALUES).await;
    post(&untyped, "overloaded", "[1000]").await.expect_error(500, "`types`");
}
