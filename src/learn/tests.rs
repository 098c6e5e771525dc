//! Drafts from fastjson2, which leaves out an `int` of 0. All other traffic is under tests/shapes.

use serde_json::{Value, json};

use super::{Draft, Sample, draft};
use crate::mapping::tests::omitted::{jsonb_call, jsonb_reply};
use crate::mapping::tests::outcome;

fn sample(reply: &Value) -> Sample {
    Sample { call: jsonb_call(json!([{"id": "A"}, {"id": "B"}])), reply: jsonb_reply(reply) }
}

fn drafted(replies: &[Value]) -> Draft {
    draft(&replies.iter().map(sample).collect::<Vec<_>>(), None).unwrap()
}

/// On a route that has seen no other reply.
#[track_caller]
fn check(draft: &Draft, reply: Value, expected: &str) {
    let Sample { call, reply } = sample(&reply);
    let outcome = outcome(&draft.mapping(None).unwrap(), &call, &reply);
    assert_eq!(outcome, expected, "{}", draft.lines.join("\n"));
}

#[test]
fn a_code_that_was_written_as_zero_is_no_success_when_it_is_null() {
    let draft = drafted(&[json!({"code": 0, "failed": []}), json!({"code": 0, "failed": ["B"]})]);
    check(&draft, json!({"code": 0, "failed": []}), "SS");
    check(&draft, json!({"failed": []}), "EE");

    let draft = drafted(&[json!([{"id": "A", "code": 0}, {"id": "B", "code": 5}])]);
    check(&draft, json!([{"id": "A", "code": 0}, {"id": "B", "code": 5}]), "SE");
    check(&draft, json!([{"id": "A"}, {"id": "B"}]), "EE");

    let draft = drafted(&[json!({"code": 0, "done": ["A"], "errors": 0})]);
    check(&draft, json!({"code": 0, "done": ["A"], "errors": 0}), "SB");
    check(&draft, json!({"code": 0, "done": ["A"]}), "SE");
}

#[test]
fn a_zero_that_was_left_out_may_be_the_failure_beside_a_one() {
    let success = json!({"code": 1, "msg": "ok"});
    let failure = json!({"msg": "credit hold"});
    let draft = drafted(&[success.clone(), failure.clone()]);
    check(&draft, success, "SS");
    check(&draft, failure, "EE");

    let rows = json!([{"id": "A", "status": 1}, {"id": "B"}]);
    check(&drafted(std::slice::from_ref(&rows)), rows, "EE");
    let rows = json!([{"id": "A", "status": 1}, {"id": "B", "msg": "no stock"}]);
    let draft = drafted(std::slice::from_ref(&rows));
    check(&draft, rows, "SE");
    check(&draft, json!([{"id": "A", "status": 2}, {"id": "B"}]), "EE");
}
