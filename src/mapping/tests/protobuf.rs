//! Protobuf, where the schema says what an absent field stands for.

use backorder_codec::triple;
use http::{HeaderMap, HeaderValue};

use super::*;

const PROTO: &str = "syntax = 'proto3';
    enum State { DONE = 0; BUSY = 1; }
    message Line { int64 id = 1; int32 amount = 2; string note = 3; optional int32 rank = 4; }
    message Batch { repeated Line lines = 1; int32 total = 2; Batch inner = 3; string csv = 4; }
    message Row { int64 id = 1; State state = 2; int32 index = 3; optional int32 code = 4; Fault fault = 5; }
    message Fault { string text = 1; repeated int64 ids = 2; }
    message Result { int32 code = 1; repeated Row rows = 2; Fault fault = 3; string bad = 4;
                     int32 done_count = 5; map<int32, string> errors = 6; repeated string keys = 7; }
    service S { rpc Run(Batch) returns (Result); rpc Echo(Batch) returns (Batch); }";

fn mapping_of(method: &str, request: &str, reply: &str) -> Mapping {
    let proto = backorder_codec::ProtoFile::from_source("s.proto", |_| Some(PROTO.into()))
        .and_then(|file| file.method("S", method))
        .unwrap();
    let request = serde_saphyr::from_str(request);
    let reply = serde_saphyr::from_str(reply);
    Mapping::new(&request.unwrap(), &reply.unwrap(), None, Some(proto)).unwrap()
}

fn request(body: bytes::Bytes) -> Request {
    let grpc = (http::header::CONTENT_TYPE, HeaderValue::from_static("application/grpc+proto"));
    triple::Request { path: "/S/Run".into(), headers: HeaderMap::from_iter([grpc]), body }.into()
}

fn message(method: &str, value: Value) -> Result<Reply, Unreadable> {
    let mapping = mapping_of(method, LINES, "{unmentioned: BLOCKED}");
    mapping.read(&request(vec![0; 5].into()))?.accept(&serde_json::from_value(value).unwrap())
}

fn batch(value: Value) -> Request {
    let Ok(Reply::Http(reply)) = message("Echo", value) else { panic!("not a batch") };
    request(reply.body)
}

fn result(value: Value) -> Reply {
    message("Run", value).unwrap()
}

/// The items 0, 1 and 2, of which the first has its key left off the wire.
fn three() -> Request {
    batch(json!({"lines": [{"amount": 5}, {"id": 1, "amount": -5}, {"id": 2, "rank": 1}]}))
}

const LINES: &str = "{items: args.0.lines.*, key: item.id}";

#[track_caller]
fn check<const N: usize>(reply: &str, cases: [(Value, &str); N]) {
    let mapping = mapping_of("Run", LINES, reply);
    for (value, expected) in cases {
        assert_outcome(&outcome(&mapping, &three(), &result(value)), expected);
    }
}

fn rows(join: &str, condition: &str) -> String {
    let verdict = format!("[{{if: {condition}, then: SUCCESS}}, ERROR]");
    format!("{{unmentioned: BLOCKED, rows: [{{from: reply.rows.*, {join}, verdict: {verdict}}}]}}")
}

#[test]
fn an_absent_scalar_is_its_zero_but_is_not_present() {
    let reply = json!({"rows": [{}, {"id": 2, "index": 2, "state": "BUSY"}]});
    for join in ["key: row.id", "index: row.index"] {
        check(&rows(join, "{row.state: DONE}"), [(reply.clone(), "SBE")]);
        check(&rows(join, "{row.state: {present: true}}"), [(reply.clone(), "EBS")]);
    }
    let whole = "{read_if: {reply.code: 0, reply.bad: ''}, else: BLOCKED, unmentioned: SUCCESS}";
    check(whole, [(json!({}), "SSS"), (json!({"code": 5}), "BBB"), (json!({"bad": "x"}), "BBB")]);
}

#[test]
fn an_unset_optional_or_message_is_null_and_not_zero() {
    let reply = json!({"rows": [{}, {"id": 1, "code": 0}, {"id": 2, "fault": {}}]});
    check(&rows("key: row.id", "{row.code: 0}"), [(reply.clone(), "ESE")]);
    check(&rows("key: row.id", "{row.fault: {present: false}}"), [(reply.clone(), "SSE")]);
    check(&rows("key: row.id", "{row.fault.text: ''}"), [(reply.clone(), "SSS")]);
    check(&rows("index: row.code", "always"), [(reply.clone(), "there is no `row.code`")]);
    check(&rows("key: row.id", "{row.status: 0}"), [(reply, "there is no `status`")]);
}

#[test]
fn absent_rows_are_none_unless_the_message_around_them_is_absent_too() {
    let failures = |read_if: &str, from: &str| {
        let rows = format!("[{{from: {from}, key: row, verdict: ERROR}}]");
        format!("{{read_if: {read_if}, unmentioned: SUCCESS, rows: {rows}}}")
    };
    check(
        &failures("always", "reply.bad.split().*"),
        [(json!({}), "SSS"), (json!({"bad": "2"}), "SSE")],
    );
    check(&failures("{reply.code: 0}", "reply.fault.ids.*"), [(json!({}), "SSS")]);
    check(
        &failures("always", "reply.fault.ids.*"),
        [(json!({}), "no evidence"), (json!({"fault": {"ids": [0]}}), "ESS")],
    );
}

#[test]
fn a_call_with_an_unset_holder_or_an_empty_string_has_no_items() {
    for items in ["{items: args.0.inner.lines.*}", "{items: args.0.csv.split().*}"] {
        let mapping = mapping_of("Run", items, "{unmentioned: BLOCKED}");
        assert!(mapping.read(&three()).unwrap().is_empty());
    }
}

#[test]
fn a_zero_takes_a_rewrite_or_a_patch_and_an_unset_field_adds_nothing_to_a_sum() {
    for (sum, total) in [("item.amount", -5), ("item.rank", 1)] {
        let request =
            format!("{{items: args.0.lines.*, rewrite: {{args.0.total: {{sum: {sum}}}}}}}");
        let mapping = mapping_of("Run", &request, "{unmentioned: BLOCKED}");
        let patches = [Patch { position: 1, path: "item.note".into(), value: "mended".into() }];
        let cut =
            mapping.read(&three()).unwrap().cut(&Cut { patches: &patches, ..keeping(&[1, 2]) });
        let sent = mapping.call_json(&cut.unwrap(), &[]).unwrap()["args"][0].take();
        assert_eq!((&sent["total"], &sent["lines"][0]["note"]), (&json!(total), &json!("mended")));
    }
}

#[test]
fn replies_merge_into_fields_that_were_absent() {
    let busy = |index: i32| json!({"index": index, "state": "BUSY"});
    let counted = rows("index: row.index", "{row.state: DONE}")
        .replace("{unmentioned", "{counts: {success: reply.doneCount}, unmentioned");
    let in_map = "{read_if: always, unmentioned: SUCCESS, \
                  rows: [{from: reply.errors.*, index: $key, verdict: ERROR}]}";
    for (reply, first, second, merged) in [
        (
            &*counted,
            json!({"rows": [{}], "doneCount": 1}),
            json!({"rows": [{"state": "BUSY"}, busy(1)]}),
            json!({"rows": [{}, busy(1), busy(2)], "doneCount": 1}),
        ),
        (
            in_map,
            json!({"errors": {"1": "a", "2": "b"}}),
            json!({"errors": {"1": "c"}}),
            json!({"errors": {"2": "c"}}),
        ),
    ] {
        let mapping = mapping_of("Run", LINES, reply);
        let call = three();
        let sends = [(&[0, 1, 2][..], result(first)), (&[1, 2], result(second))];
        assert_eq!(merging::merge(&mapping, &call, &sends), Ok(result(merged)));
    }
}

#[test]
fn an_accepting_reply_is_written_by_the_schema() {
    let mapping = mapping_of("Run", LINES, "{unmentioned: BLOCKED}");
    let value =
        json!({"code": "7", "fault": {"ids": "$keys"}, "doneCount": "$count", "keys": "$keys"});
    let reply = mapping.read(&three()).unwrap().accept(&serde_json::from_value(value).unwrap());
    let Ok(Reply::Http(reply)) = reply else { panic!("no reply") };
    let message = b"\x08\x07\x1a\x05\x12\x03\x00\x01\x02\x28\x03\x3a\x010\x3a\x011\x3a\x012";
    assert_eq!(reply.body, [&[0, 0, 0, 0, 20], &message[..]].concat());
    assert_eq!(reply.trailers.unwrap()["grpc-status"], "0");
    for (value, remedy) in [
        (json!({"status": 0}), "has no field `status`; it has: code, rows"),
        (json!({"code": "many"}), "`Result.code` takes a whole number"),
        (json!({"rows": [{"state": "LATE"}]}), "`Row.state` takes a constant"),
        (json!(true), "write a map"),
    ] {
        let error = self::message("Run", value).unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
    }
}
