//! The forms that Jackson writes by default for bytes and for the classes of `java.time`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{VALUES, gateway, post};
use crate::support::{Dubbo, Proxy};

on_each_release! {
    a_property_arrives_equal_or_is_refused,
    an_element_arrives_equal_or_is_refused,
    a_parameter_arrives_equal,
}

/// A property, its JSON, and what B gets. None if the call is refused.
type Row = (&'static str, &'static str, Option<&'static str>);

/// Both `Fields` and `Setters` have these.
#[rustfmt::skip]
const PROPERTIES: &[Row] = &[
    ("bytes", r#""AP9/gA==""#, Some("[0, -1, 127, -128]")),
    ("bytes", r#""AP9\/""#, Some("[0, -1, 127]")),
    ("bytes", r#""not base64""#, None),
    ("bytes", "[12, 30]", Some("[12, 30]")),
    ("bytes", "1234", None),
    ("bytes", r#""1234""#, Some("[-41, 109, -8]")),
    ("bytes", r#""""#, Some("[]")),
    ("text", r#""AP9/gA==""#, Some("String AP9/gA==")),
    ("text", "[12, 30]", None),
    ("ids", r#""AP9/gA==""#, None),
    ("ids", "[2024, 2, 29]", Some("[Long 2024, Long 2, Long 29]")),
    ("day", "[2024, 2, 29]", Some("LocalDate 2024-02-29")),
    ("day", "[2023, 2, 29]", None),
    ("day", "[12, 30]", None),
    ("day", "[2024, 2, 29, 12, 30]", None),
    ("day", r#""2024-02-29""#, Some("LocalDate 2024-02-29")),
    ("day", "[12, 10, 5]", Some("LocalDate 0012-10-05")),
    ("time", "[12, 10, 5]", Some("LocalTime 12:10:05")),
    ("time", "[24, 0]", None),
    ("time", "[12, 30, 60]", None),
    ("time", "[12, 30, 0, 1]", Some("LocalTime 12:30:00.000000001")),
    ("time", "[12, 30]", Some("LocalTime 12:30")),
    ("local", "[2024, 2, 29, 12, 30]", Some("LocalDateTime 2024-02-29T12:30")),
    ("local", "[2024, 2, 29, 12, 30, 45]", Some("LocalDateTime 2024-02-29T12:30:45")),
    ("local", "[2024, 2, 29, 12, 30, 45, 123000000]", Some("LocalDateTime 2024-02-29T12:30:45.123")),
    ("local", "[2024, 2, 29, 12, 30, 45, 1000000000]", None),
    ("local", "[2024, 2, 29, 12, 30, 45, 0, 0]", None),
    ("local", "[2024, 2, 29, 12, 30.5]", None),
    ("local", "[2024, 2, 29, 12]", None),
    ("instant", "1709181045.123456789", Some("Instant 2024-02-29T04:30:45.123456789Z")),
    ("instant", "0.0", Some("Instant 1970-01-01T00:00:00Z")),
    ("instant", "1E-9", Some("Instant 1970-01-01T00:00:00.000000001Z")),
    ("instant", "-1.000000000", Some("Instant 1969-12-31T23:59:59Z")),
    ("instant", "-1.250000000", None),
    ("instant", "1709181045", None),
    ("instant", "1709181045123.0", None),
    ("instant", "1.5e999", None),
    ("instant", "1.0000000001", None),
    ("offset", "1709181045.123000000", Some("OffsetDateTime 2024-02-29T04:30:45.123Z")),
    ("zoned", "1709181045.000000000", Some("ZonedDateTime 2024-02-29T04:30:45Z")),
    ("amount", "1709181045.123000000", Some("BigDecimal 1709181045.123000000")),
    ("date", "1709181045.123000000", None),
];

/// The fields of `Containers`.
#[rustfmt::skip]
const ELEMENTS: &[Row] = &[
    ("bytesList", r#"["AP9/gA==", "", null]"#, Some("[[0, -1, 127, -128], [], null]")),
    ("bytesList", "[[12, 30]]", Some("[[12, 30]]")),
    ("bytesList", r#"["not base64"]"#, None),
    ("bytes", r#"{"a": "AP9/", "b": null}"#, Some("[a=[0, -1, 127], b=null]")),
    ("bytesLists", r#"{"a": ["AP9/"]}"#, Some("[a=[[0, -1, 127]]]")),
    ("texts", r#"{"a": "AP9/"}"#, Some("[a=String AP9/]")),
    ("textList", r#"["AP9/"]"#, Some("[String AP9/]")),
    ("priorityList", r#"["LOW"]"#, Some("[Priority LOW]")),
    ("dayList", "[[2024, 2, 29], null]", Some("[LocalDate 2024-02-29, null]")),
    ("dayList", r#"["2024-02-29"]"#, Some("[LocalDate 2024-02-29]")),
    ("dayList", "[2024, 2, 29]", None),
    ("dayList", "[[2023, 2, 29]]", None),
    ("timeList", "[[12, 10, 5], [12, 30]]", Some("[LocalTime 12:10:05, LocalTime 12:30]")),
    ("timeList", r#"["12:30:45"]"#, Some("[LocalTime 12:30:45]")),
    ("localList", "[[2024, 2, 29, 12, 30]]", Some("[LocalDateTime 2024-02-29T12:30]")),
    ("localList", "[[2024]]", None),
    ("days", r#"{"a": [2024, 2, 29]}"#, Some("[a=LocalDate 2024-02-29]")),
    ("days", r#"{"a": [2024, 13, 1]}"#, None),
    ("dayArray", "[[2024, 2, 29]]", Some("[LocalDate 2024-02-29]")),
    ("dayArrays", "[[[2024, 2, 29]]]", Some("[[LocalDate 2024-02-29]]")),
    ("instantList", "[1709181045.123000000]", Some("[Instant 2024-02-29T04:30:45.123Z]")),
    ("offsetList", "[1709181045.123000000]", Some("[OffsetDateTime 2024-02-29T04:30:45.123Z]")),
    ("zonedList", "[1709181045.123000000]", Some("[ZonedDateTime 2024-02-29T04:30:45.123Z]")),
    ("intList", "[2024, 2, 29]", Some("[Integer 2024, Integer 2, Integer 29]")),
    ("intTable", "[[2024, 2, 29]]", Some("[[Integer 2024, Integer 2, Integer 29]]")),
    ("anyList", r#"[[12, 30], "AP9/"]"#, Some("[[Integer 12, Integer 30], String AP9/]")),
];

/// `@` in `body` stands for a row's JSON, and in `given` for what B gets.
async fn check(proxy: &mut Proxy, rows: &[Row], method: &str, body: &str, given: &str) {
    let mut wrong = Vec::new();
    // Each order lets another row of a property come first, and the second pass has known forms.
    for rows in [rows.to_vec(), rows.iter().rev().copied().collect()] {
        proxy.restart().await;
        for (name, json, java) in rows.iter().chain(&rows) {
            let body = body.replace('@', &format!(r#""{name}": {json}"#));
            let answer = post(proxy, method, &body).await;
            let is_right = match java {
                Some(java) => answer.json() == given.replace('@', &format!("{name}={java}")),
                None => answer.0 == 400 && !answer.1.contains("Backorder asks"),
            };
            if !is_right {
                wrong.push(format!("{body}: {answer:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

async fn a_property_arrives_equal_or_is_refused(dubbo: Dubbo) {
    let mut proxy = gateway(dubbo, VALUES).await;
    check(&mut proxy, PROPERTIES, "one", "{@}", "Fields[@]").await;
    check(&mut proxy, PROPERTIES, "list", "[[{@}, {@}]]", "[Setters[@], Setters[@]]").await;

    // One call has to learn all of these, and B's complaints fit several.
    let json = r#""local": [2024, 2, 29, 12, 30], "day": [12, 10, 5], "time": [12, 10, 5], "bytes": "AP9/""#;
    let java = "local=LocalDateTime 2024-02-29T12:30, day=LocalDate 0012-10-05, \
        time=LocalTime 12:10:05, bytes=[0, -1, 127]";
    let body =
        format!(r#"{{"extra": {{{json}}}, "setters": {{{json}}}, "byName": {{"a": {{{json}}}}}}}"#);
    let given = post(&proxy, "one", &body).await.text();
    assert_eq!(given.matches(java).count(), 2, "{given}");
    assert!(
        given.contains("time=[Integer 12, Integer 10, Integer 5], bytes=String AP9/"),
        "{given}"
    );

    // Hessian2 cuts these into chunks.
    let bytes: Vec<u8> = (0..70_000_u32).map(|nth| (nth % 127) as u8).collect();
    let body = format!(r#"{{"bytes": "{}"}}"#, BASE64_STANDARD.encode(&bytes));
    assert!(post(&proxy, "one", &body).await.text() == format!("Fields[bytes={bytes:?}]"));
}

async fn an_element_arrives_equal_or_is_refused(dubbo: Dubbo) {
    let mut proxy = gateway(dubbo, VALUES).await;
    check(&mut proxy, ELEMENTS, "containers", "{@}", "Containers[@]").await;
}

async fn a_parameter_arrives_equal(dubbo: Dubbo) {
    let typed = "  - {name: typed, service: com.acme.json.ValueService, method: stamped, protocol: dubbo, \
        types: ['byte[]', java.time.LocalDate, java.time.LocalTime, java.time.Instant]}\n";
    let body = r#"["AP9/", [12, 10, 5], [12, 10, 5], 1.500000000]"#;
    let given = "[[0, -1, 127], LocalDate 0012-10-05, LocalTime 12:10:05, Instant 1970-01-01T00:00:01.500Z]";
    for routes in [VALUES, typed] {
        let proxy = gateway(dubbo, routes).await;
        for _ in ["learning", "known"] {
            assert_eq!(post(&proxy, "stamped", body).await.text(), given);
            let impossible = post(&proxy, "stamped", "[null, [2023, 2, 29], null, null]").await;
            impossible.expect_error(400, "java.time.LocalDate");
        }
    }
}
