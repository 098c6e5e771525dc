use super::*;

const REQUEST: &str = "{items: args.0.*, key: item}";

#[test]
fn a_wrong_request_names_its_remedy() {
    for (request, remedy) in [
        ("{items: args.0}", "write `args.0.*`"),
        ("{items: reply.*}", "start with `args`"),
        ("{items: args.*}", "name one"),
        ("{items: args.0.*, keys: item}", "unknown field `keys`"),
        ("{items: args.0.*, key: id}", "start it with one of"),
        ("{items: args.0.*, key: args.1}", "same for every item"),
        ("{items: args.0.*, key: [$group, item]}", "cannot be used here"),
        ("{items: args.0.*, key: item.tags.*}", "one value"),
        ("{items: args.0.*, scope: args.1}", "needs a `key`"),
        ("{items: args.0.split().*, separator: ''}", "it is empty"),
        ("{items: args.0.*, parallel: args.1.*.*}", "as many `*`"),
        ("{items: args.0.*, key: item.id, rewrite: {item.id: new_id}}", "must not change"),
        ("{items: args.0.*, rewrite: {args.0.total: count}}", "beside the items"),
        ("{items: args.0.*, rewrite: {args.1: total}}", "write one of `count`"),
        ("{items: args.0.*, rewrite: {args.1: {new_id: {max_length: 4}}}}", "8 or more"),
    ] {
        let error =
            try_mapping(&format!("request: {request}\nreply: {{unmentioned: BLOCKED}}")).err();
        assert!(error.as_ref().is_some_and(|it| it.contains(remedy)), "{request}: {error:?}");
    }
}

#[test]
fn a_wrong_reply_names_its_remedy() {
    let row = |rest: &str| format!("{{unmentioned: BLOCKED, rows: [{{from: reply.*, {rest}}}]}}");
    for (reply, remedy) in [
        ("{rows: []}".into(), "it needs `unmentioned`"),
        ("{unmentioned: SUCCESS}".into(), "needs a `read_if`"),
        ("{unmentioned: [{if: {reply: true}, then: SUCCESS}, ERROR]}".into(), "needs a `read_if`"),
        ("{unmentioned: DONE}".into(), "write SUCCESS, RESEND_NOW"),
        ("{unmentioned: ERROR, else: BLOCKED}".into(), "add a `read_if`"),
        ("{unmentioned: SUCCESS, read_if: {}}".into(), "this condition is empty"),
        ("{unmentioned: SUCCESS, read_if: {row.ok: true}}".into(), "cannot be used here"),
        ("{unmentioned: SUCCESS, read_if: {reply.failed: []}}".into(), "{present: false}"),
        (
            "{unmentioned: SUCCESS, read_if: {reply.code: {equals: 0}}}".into(),
            "unknown field `equals`",
        ),
        ("{unmentioned: SUCCESS, read_if: {reply.code: {min: low}}}".into(), "write a number"),
        (
            "{unmentioned: SUCCESS, read_if: {reply.code: {matches: '('}}}".into(),
            "regular expression",
        ),
        (
            "{unmentioned: ERROR}\non_throw: {read_if: always, unmentioned: SUCCESS}".into(),
            "names the exception",
        ),
        (row("verdict: SUCCESS"), "exactly one of them"),
        (row("key: [row.a, row.b], verdict: SUCCESS"), "make them agree"),
        (row("key: $position, verdict: SUCCESS"), "`index: $position`"),
        (row("key: row, verdict: [{if: {row: 1}, then: ERROR}]"), "bare verdict"),
        (row("key: row, verdict: [ERROR, SUCCESS]"), "hides the rules"),
    ] {
        let error = try_mapping(&format!("request: {REQUEST}\nreply: {reply}")).err();
        assert!(error.as_ref().is_some_and(|it| it.contains(remedy)), "{reply}: {error:?}");
    }
}

#[test]
fn an_error_deep_in_a_rule_has_its_own_line() {
    let yaml = "request: {items: args.0.*}\nreply:\n  unmentioned:\n    - {if: {reply: 1}, then: ERROR}\n    - {if: {reply: 2}, then: LATER}\n    - ERROR\n";
    let error = try_mapping(yaml).err().unwrap();
    assert!(error.contains("line 5"), "{error}");
}

#[test]
fn words_may_be_in_any_letter_case() {
    let mapping = mapping(REQUEST, "{read_if: Always, unmentioned: resend_now}");
    assert_eq!(outcome(&mapping, &call(json!([[1]])), &returned(json!(null))), "N");
}

#[test]
fn the_fingerprint_follows_the_meaning() {
    let of = |request: &str| finder(request).request_fingerprint();
    let plain =
        of("{items: args.0.to.split().*, key: item, rewrite: {args.1: count, args.2: now}}");
    let respelt = "{key: [item], separator: ',', rewrite: {args.2: NOW, args.1: count}, items: Args.0.to.split().*}";
    assert_eq!(plain, of(respelt));
    assert_ne!(plain, of(&respelt.replace("','", "';'")));
    assert_ne!(of(REQUEST), of("{items: args.0.*, key: item, ignore_case: true}"));
    assert_ne!(of(REQUEST), of("{items: args.0.*, key: item, scope: args.1}"));
    // It is stored, so the text behind it must not change.
    assert_eq!(of(REQUEST), xxh3_64(br#"["args.0.*",["item"],[],false,null,[],[]]"#));
}

#[test]
fn the_schema_describes_every_form() {
    let schema = schemars::schema_for!(ReplySettings).to_value();
    for name in ["Rules", "Rule", "Verdict", "Condition", "NamedTests", "Paths"] {
        assert!(schema["$defs"][name].is_object(), "{name}");
    }
}
