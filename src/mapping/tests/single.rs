//! Calls that are one item, and routes of several methods.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::item::ItemHash;
use crate::units::Names;

const VOID: &str = "{verdict: SUCCESS}";
const BY_CODE: &str = "{verdict: [{if: {reply.code: 200}, then: SUCCESS}, \
                       {if: {reply.code: 503}, then: BLOCKED}, ERROR]}";

fn for_any_method(mapping: Mapping) -> Mapping {
    let any = || Names::from_iter(["*"]);
    mapping.for_methods(Methods { services: any(), names: any() })
}

fn single(request: &str) -> Mapping {
    for_any_method(mapping(request, VOID))
}

/// `name` is such as `Users.save`.
fn call_to(name: &str, descriptor: &str, args: Value) -> Request {
    let (service, method) = name.split_once('.').unwrap();
    let args = args.as_array().unwrap();
    dubbo::Request::from_json(service, method, descriptor, args, &json!({})).unwrap().into()
}

fn user(id: Value, name: &str) -> Value {
    json!({"$class": "a.User", "userId": id, "name": name, "tags": ["vip", "new"]})
}

fn hash_of(mapping: &Mapping, call: &Request) -> ItemHash {
    let items = mapping.read(call).unwrap();
    assert_eq!(items.len(), 1);
    items.hashes()[0]
}

fn key_of(mapping: &Mapping, call: &Request) -> String {
    mapping.read(call).unwrap().key(0).unwrap()
}

#[test]
fn a_key_starts_at_the_first_argument_or_at_any() {
    let call = call(json!([user(json!(7), "Ann"), "shop-1"]));
    assert_eq!(key_of(&single("{key: item.userId}"), &call), "7");
    assert_eq!(key_of(&single("{key: args.1}"), &call), "shop-1");
    assert_eq!(key_of(&single("{key: [args.1, item.userId]}"), &call), "shop-1|7");
}

#[test]
fn with_no_key_or_a_null_one_equal_tries_share_a_key_and_no_other_call_does() {
    for mapping in [single("{}"), single("{key: item.userId}")] {
        let try_of = |name, id| {
            let call = call_with(json!([user(Value::Null, name)]), json!({"requestId": id}));
            hash_of(&mapping, &call)
        };
        assert_eq!(try_of("Ann", "1"), try_of("Ann", "2"));
        assert_ne!(try_of("Ann", "1").key_hash(), try_of("Bob", "1").key_hash());
        assert!(!try_of("Ann", "1").is_keyless());
    }
    let insert = call(json!([user(json!(0), "Ann"), "shop-1"]));
    assert!(key_of(&single("{key: item.userId, scope: args.1}"), &insert).starts_with('#'));
}

#[test]
fn a_call_with_no_arguments_is_an_item_that_is_resent_as_it_came() {
    let mapping = single("{key: item.userId}");
    let [flush, reset] = ["S.flush", "S.reset"].map(|name| call_to(name, "", json!([])));
    assert_ne!(hash_of(&mapping, &flush).identity, hash_of(&mapping, &reset).identity);
    let resend = mapping.find(&flush).unwrap().cut(&keeping(&[0])).unwrap();
    assert_eq!(hash_of(&mapping, &resend), hash_of(&mapping, &flush));
    let patches = [Patch { position: 0, path: "item".into(), value: "x".into() }];
    let mended = mapping.find(&flush).unwrap().cut(&Cut { patches: &patches, ..keeping(&[0]) });
    assert!(mended.unwrap_err().to_string().contains("no arguments"));
}

#[test]
fn methods_share_a_key_within_a_service_and_never_their_content() {
    let batches = for_any_method(finder("{items: args.0.*, key: item}"));
    for (mapping, args) in [(single("{key: item}"), json!(["7"])), (batches, json!([["7"]]))] {
        let hash = |name, descriptor| hash_of(&mapping, &call_to(name, descriptor, args.clone()));
        let create = hash("Orders.create", "LA;");
        for other in [hash("Orders.cancel", "LA;"), hash("Orders.create", "LB;")] {
            assert_eq!(other.identity, create.identity);
            assert_ne!(other.content, create.content);
        }
        let of_users = hash("Users.create", "LA;");
        assert_ne!(of_users.identity, create.identity);
        assert_eq!(of_users.key_hash(), create.key_hash());
    }
}

#[test]
fn a_method_may_have_its_key_elsewhere_or_none() {
    let mapping = single("{key: item.userId, key_for: {remove*: args.0, addPoints: []}}");
    let save = call_to("Users.save", "La/User;", json!([user(json!(7), "Ann")]));
    let remove = call_to("Users.removeById", "J", json!([7]));
    assert_eq!(hash_of(&mapping, &save).identity, hash_of(&mapping, &remove).identity);
    assert!(key_of(&mapping, &call_to("Users.addPoints", "JI", json!([7, 5]))).starts_with('#'));
}

#[test]
fn a_call_that_does_not_fit_is_told_its_types_and_the_line_to_add() {
    let overload = call_to("Users.save", "[Ljava/lang/String;I", json!([["a"], 1]));
    let batches = finder("{items: args.1.*}");
    for mapping in [single("{key: item.userId}"), single("{key: args.2}"), batches] {
        let why = mapping.read(&overload).err().unwrap().to_string();
        assert!(why.contains("save(java.lang.String[], int)"), "{why}");
        assert!(why.contains(r#"`types: ["java.lang.String[]", int]`"#), "{why}");
    }
}

#[test]
fn an_ignored_argument_is_no_part_of_the_content() {
    let mapping = single("{ignore: [args.0, args.1.name]}");
    let hash = |id, user| hash_of(&mapping, &call(json!([id, user])));
    assert_eq!(hash("r1", user(json!(7), "Ann")), hash("r2", user(json!(7), "Bob")));
    assert_ne!(hash("r1", user(json!(7), "Ann")), hash("r1", user(json!(8), "Ann")));
}

#[test]
fn one_verdict_judges_a_single_call_and_a_batch_alike() {
    let batch = call(json!([["A", "B"]]));
    for (request, items) in [("{}", 1), ("{items: args.0.*}", 2)] {
        let mapping = mapping(request, BY_CODE);
        for (reply, verdict) in [
            (json!({"code": 200}), "S"),
            (json!({"code": 503}), "B"),
            (json!({"code": 40301}), "E"),
            (json!({"message": "no code"}), "E"),
            (Value::Null, "E"),
        ] {
            assert_eq!(outcome(&mapping, &batch, &returned(reply)), verdict.repeat(items));
        }
        let judged = mapping.read(&batch).unwrap().judge(&returned(json!({"code": 7}))).unwrap();
        assert_eq!(judged.items[0].reason.as_deref(), Some("`reply.code` is 7"));
    }
}

#[test]
fn a_bare_success_takes_no_exception_and_no_plain_failure() {
    let call = call(json!(["A"]));
    let judge = |reply: Reply| outcome(&mapping("{}", VOID), &call, &reply);
    let successes = json!([
        null, true, 17, {"success": true, "code": 1}, {"code": 200, "msg": "saved"}, {"msg": "OK"},
        {"code": "SKU-1", "name": "a product"}, "ORD-1", {"status": "PAID"},
    ]);
    for value in successes.as_array().unwrap() {
        assert_outcome(&judge(returned(value.clone())), "S");
    }
    for (value, sign) in [
        (json!(false), "`reply` may"),
        (json!("FAIL"), "`reply` may"),
        (json!(-1), "`reply` may"),
        (json!({"$class": "a.Outcome", "name": "FAILED"}), "`reply` may"),
        (json!({"result": "fail", "error": "no funds"}), "`reply.result` may"),
        (json!({"success": false, "code": 200}), "`reply.success` may"),
        (json!({"code": 500}), "`reply.code` may"),
        (json!({"code": "E17", "msg": ""}), "`reply.code` may"),
        (json!({"message": "no stock"}), "`reply.message` may"),
    ] {
        assert_outcome(&judge(returned(value)), sign);
    }
    assert_outcome(&judge(thrown(json!({"$class": "a.Refused", "detailMessage": "no"}))), "E");
    let any_reply = mapping("{}", "{read_if: always, verdict: SUCCESS}");
    assert_outcome(&outcome(&any_reply, &call, &returned(json!(false))), "S");
}

#[test]
fn a_verdict_on_exceptions_leaves_passing_failures_blocked() {
    let yaml = |verdict| format!("request: {{}}\nreply: {VOID}\non_throw: {{verdict: {verdict}}}");
    assert!(try_mapping(&yaml("SUCCESS")).err().unwrap().contains("names the exception"));
    let rules = "[{if: {thrown.$class: a.Duplicate}, then: SUCCESS}, ERROR]";
    let mapping = try_mapping(&yaml(rules)).unwrap();
    for (class, verdict) in
        [("a.Duplicate", "S"), ("java.net.SocketTimeoutException", "B"), ("a.Refused", "E")]
    {
        let reply = thrown(json!({"$class": class, "detailMessage": "text"}));
        assert_outcome(&outcome(&mapping, &call(json!(["A"])), &reply), verdict);
    }
}

#[test]
fn settings_for_batches_are_refused_with_a_remedy() {
    let rows = "{rows: [{from: reply.*, key: row, verdict: SUCCESS}], unmentioned: BLOCKED}";
    for (request, reply, remedy) in [
        ("{key: item.id}", rows, "add `items`"),
        ("{items: args.0}", VOID, "leave `items` out"),
        ("{parallel: args.1.*}", VOID, "it needs `items`"),
        ("{items: args.0.*, key_for: {a: item}}", VOID, "calls that are one item"),
        ("{items: args.0.*}", "{verdict: ERROR, for: {a: {verdict: ERROR}}}", "of its own"),
        ("{}", "{verdict: ERROR, for: {a: {reason: reply.message}}}", "reply.for.a"),
        ("{key: $key}", VOID, "cannot be used here"),
        ("{}", "{reason: reply.message}", "`verdict: SUCCESS`"),
        ("{}", "{verdict: SUCCESS, unmentioned: BLOCKED}", "for the whole call"),
    ] {
        let why = try_mapping(&format!("request: {request}\nreply: {reply}")).err().unwrap();
        assert!(why.contains(remedy), "{why}");
    }
}

#[test]
fn the_bare_strings_of_a_method_that_takes_a_password_are_masked() {
    let shown = |request, name| {
        let call = call_to(name, "LS;LS;I", json!(["ann", "hunter2", 3]));
        single(request).call_json(&call, &[]).unwrap()["args"].take()
    };
    assert_eq!(shown("{}", "Users.resetPassword"), json!([MASK, MASK, 3]));
    assert_eq!(shown("{key: args.0}", "Users.register"), json!(["ann", MASK, 3]));
    assert_eq!(shown("{key: item.userId}", "Users.saveToken"), json!([MASK, MASK, 3]));
    assert_eq!(shown("{}", "Users.rename"), json!(["ann", "hunter2", 3]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), ..Default::default() })]

    #[test]
    fn a_resend_has_every_argument_whole(
        lists in prop::collection::vec(prop::collection::vec("[a-c]{0,2}", 0..4), 0..4),
    ) {
        let args: Value = lists.iter().map(|tags| json!({"$class": "a.User", "tags": tags})).collect();
        let mapping = single("{}");
        let call = call(args.clone());
        let resend = mapping.find(&call).unwrap().cut(&keeping(&[0])).unwrap();
        prop_assert_eq!(&mapping.call_json(&resend, &[]).unwrap()["args"], &args);
        prop_assert_eq!(hash_of(&mapping, &resend), hash_of(&mapping, &call));
    }
}

#[test]
fn a_method_may_have_a_verdict_of_its_own() {
    let reply = "{verdict: [{if: {reply.code: 200}, then: SUCCESS}, ERROR], reason: reply.message, \
                 for: {update*: {verdict: [{if: {reply: true}, then: SUCCESS}, BLOCKED]}}}";
    let mapping = for_any_method(mapping("{key: args.0}", reply));
    for (name, returns, verdict) in [
        ("Users.save", json!({"code": 200}), "S"),
        ("Users.save", json!({"code": 500}), "E"),
        ("Users.updateName", json!(true), "S"),
        ("Users.updateName", json!(false), "B"),
    ] {
        let call = call_to(name, "J", json!([7]));
        assert_outcome(&outcome(&mapping, &call, &returned(returns)), verdict);
    }
}
