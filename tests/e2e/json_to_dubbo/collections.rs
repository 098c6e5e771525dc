//! The elements of lists and maps, whose classes Dubbo does not check.

use super::{VALUES, gateway, post};
use crate::support::Dubbo;

on_each_release! {
    an_element_has_the_class_that_b_declares,
    an_element_that_does_not_fit_is_a_400,
}

/// A field of `Containers`, its JSON, and what B gets.
#[rustfmt::skip]
const FIELDS: &[(&str, &str, &str)] = &[
    ("intLists", r#"{"a": [1, 1000], "b": []}"#, "[a=[Integer 1, Integer 1000], b=[]]"),
    ("intArrays", r#"{"a": [1, 1000]}"#, "[a=[1, 1000]]"),
    ("longTables", r#"{"a": [[1], [1000]]}"#, "[a=[[Long 1], [Long 1000]]]"),
    ("dateLists", r#"{"a": ["2024-02-29 12:30:45+08:00"]}"#, "[a=[Date 2024-02-29T04:30:45Z]]"),
    ("dates", r#"{"": "2024-02-29 12:30:45+08:00"}"#, "[=Date 2024-02-29T04:30:45Z]"),
    ("texts", r#"{"zip": 310000, "floor": 3}"#, "[zip=String 310000, floor=String 3]"),
    ("texts", r#"{"vip": true}"#, "[vip=String true]"),
    ("texts", r#"{"": "a"}"#, "[=String a]"),
    ("numbers", r#"{"a": 1000}"#, "[a=Integer 1000]"),
    ("flags", r#"{"a": true, "b": 0}"#, "[a=Boolean true, b=Boolean false]"),
    ("instants", r#"{"a": "2024-02-29T04:30:45Z"}"#, "[a=Instant 2024-02-29T04:30:45Z]"),
    ("uuids", r#"{"a": "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"}"#, "[a=UUID f81d4fae-7dec-11d0-a765-00a0c91e6bf6]"),
    ("any", r#"{"a": [[1, 3000000000]], "b": "2024-02-29", "c": true}"#,
        "[a=[[Integer 1, Long 3000000000]], b=String 2024-02-29, c=Boolean true]"),
    ("anyList", r#"[1, 1000, 1.50, "2024-02-29 12:30:45Z"]"#,
        "[Integer 1, Integer 1000, BigDecimal 1.50, String 2024-02-29 12:30:45Z]"),
    ("textList", r#"[1, 1000, false, "2024-02-29"]"#, "[String 1, String 1000, String false, String 2024-02-29]"),
    ("timestampList", r#"["2024-02-29T04:30:45.123Z"]"#, "[Timestamp 2024-02-29T04:30:45.123Z]"),
    ("sqlDateList", r#"["2024-02-29", "2024-02-29T09:00:00Z"]"#, "[Date 2024-02-29, Date 2024-02-29]"),
    ("instantList", r#"["2024-02-29T04:30:45Z", null]"#, "[Instant 2024-02-29T04:30:45Z, null]"),
    ("offsetList", r#"["2024-02-29T12:30:45+08:00"]"#, "[OffsetDateTime 2024-02-29T12:30:45+08:00]"),
    ("zonedList", r#"["2024-02-29T12:30:45+08:00"]"#, "[ZonedDateTime 2024-02-29T12:30:45+08:00]"),
    ("uuidList", r#"["f81d4fae-7dec-11d0-a765-00a0c91e6bf6"]"#, "[UUID f81d4fae-7dec-11d0-a765-00a0c91e6bf6]"),
];

async fn an_element_has_the_class_that_b_declares(dubbo: Dubbo) {
    let mut proxy = gateway(dubbo, VALUES).await;
    let mut wrong = Vec::new();
    // Where a field has several rows, each order lets another one come first.
    for rows in [FIELDS.to_vec(), FIELDS.iter().rev().copied().collect()] {
        for (name, json, java) in rows.iter().chain(&rows) {
            let answer = post(&proxy, "containers", &format!(r#"{{"{name}": {json}}}"#)).await;
            if answer.json() != format!("Containers[{name}={java}]") {
                wrong.push(format!("{name}: {}", answer.1));
            }
        }
        proxy.restart().await;
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

async fn an_element_that_does_not_fit_is_a_400(dubbo: Dubbo) {
    let proxy = gateway(dubbo, VALUES).await;
    for (body, says) in [
        (r#"{"intLists": {"a": [3000000000]}}"#, "3000000000"),
        (r#"{"intLists": {"a": [1.5]}}"#, "1.5"),
        (r#"{"intLists": {"a": [true]}}"#, "true"),
        (r#"{"intArrays": {"a": [3000000000]}}"#, "3000000000"),
        (r#"{"longTables": {"a": [[1.5]]}}"#, "1.5"),
        (r#"{"dateLists": {"a": ["2024-02-30 12:30:45"]}}"#, "2024-02-30"),
        (r#"{"instants": {"a": "2024-02-29T12:30:45"}}"#, "java.time.Instant"),
        (r#"{"uuidList": [7]}"#, "java.util.UUID"),
    ] {
        post(&proxy, "containers", body).await.expect_error(400, says);
    }
}
