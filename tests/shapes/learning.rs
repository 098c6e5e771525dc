//! What `learn` keeps, masks and writes, on traffic that is not among the published shapes.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

use backorder::config::Config;
use backorder::learn::{
    Draft, DraftedMethod, Masker, MethodName, Sample, Survey, draft, routes, settings_file,
};
use backorder::mapping::Coverage;
use backorder::proxy::Pattern;
use backorder_codec::{Reply, Request, dubbo};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::cases;

fn sample(args: Value, returns: Value) -> Sample {
    let reply = Reply::Dubbo(dubbo::Reply::from_json(&returns).unwrap());
    Sample { call: cases::call(args.as_array().unwrap()), reply }
}

fn drafted(samples: &[Sample]) -> Draft {
    draft(samples, None).unwrap()
}

fn orders(ids: &[&str]) -> Value {
    json!([ids.iter().map(|id| json!({"$class": "a.Order", "id": id})).collect::<Vec<_>>()])
}

/// The first letter of each verdict.
fn verdicts(draft: &Draft, Sample { call, reply }: &Sample) -> String {
    let judged = draft.mapping(None).unwrap().read(call).unwrap().judge(reply).unwrap();
    judged.items.iter().map(|it| &backorder::mapping::verdict_name(it.verdict)[..1]).collect()
}

#[test]
fn a_rare_partial_failure_is_kept_among_many_good_calls() {
    let mut survey = Survey::new(Masker::new(Vec::new()));
    for nth in 0..600 {
        let ids = [0, 1, 2].map(|it| format!("o-{nth}-{it}"));
        let done = if nth == 400 { &ids[1..] } else { &ids };
        // A status that never repeats gives every reply a look of its own.
        let returns = json!({"$class": "a.Result", "state": format!("node {nth}"), "done": done});
        let Sample { call, reply } = sample(orders(&ids.each_ref().map(String::as_str)), returns);
        survey.add(call, Some(reply), |_| unreachable!());
    }
    let method = survey.methods.values().next().unwrap();
    assert_eq!((method.calls, method.samples().len()), (600, 24));
    assert_eq!(drafted(&method.samples()).partial_failures, 1);
}

#[test]
fn with_no_partial_failure_it_says_so_and_closes_nothing_that_fails_later() {
    let result = |failed: Value| json!({"$class": "a.Result", "code": 0, "failed": failed});
    let draft = drafted(&[sample(orders(&["A", "B"]), result(json!([])))]);
    assert!(draft.warnings()[0].starts_with("No partial failure was seen"));
    assert_eq!(verdicts(&draft, &sample(orders(&["C", "D"]), result(json!([])))), "SS");
    assert_eq!(verdicts(&draft, &sample(orders(&["C", "D"]), result(json!(["D"])))), "EE");

    let result =
        |done: Value, failed: Value| json!({"$class": "a.Result", "done": done, "failed": failed});
    let draft = drafted(&[sample(orders(&["A", "B"]), result(json!(["A", "B"]), json!({})))]);
    let later = sample(orders(&["C", "D", "E"]), result(json!(["C"]), json!({"D": "no stock"})));
    assert_eq!(verdicts(&draft, &later), "SEB");
}

#[test]
fn a_code_that_only_failures_have_is_heeded() {
    let replies =
        [json!({"failed": []}), json!({"failed": ["B"]}), json!({"code": 500, "failed": []})];
    let samples = replies.map(|returns| sample(orders(&["A", "B"]), returns));
    let draft = drafted(&samples);
    assert_eq!(samples.map(|it| verdicts(&draft, &it)), ["SS", "SE", "EE"]);
}

/// Replies to the orders A, B and C.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Unseen {
    name: String,
    /// What `learn` sees, and the verdicts of its draft on each.
    seen: Vec<(Value, String)>,
    /// What B answers once the draft runs.
    later: Vec<(Value, String)>,
}

#[test]
fn a_reply_that_is_unlike_the_samples_closes_and_resends_nothing() {
    let cases: Vec<Unseen> = serde_saphyr::from_str(include_str!("unseen-replies.yaml")).unwrap();
    let exchange = |reply: &Value| match reply.get("throws") {
        Some(thrown) => Sample {
            call: sample(orders(&["A", "B", "C"]), Value::Null).call,
            reply: Reply::Dubbo(dubbo::Reply::thrown_from_json(thrown).unwrap()),
        },
        None => sample(orders(&["A", "B", "C"]), reply.clone()),
    };
    let mut wrong = Vec::new();
    for Unseen { name, seen, later } in cases {
        let draft = drafted(&seen.iter().map(|(reply, _)| exchange(reply)).collect::<Vec<_>>());
        let mapping = draft.mapping(None).unwrap();
        for (reply, wanted) in seen.iter().chain(&later) {
            let sample = exchange(reply);
            let is_readable = mapping.read(&sample.call).unwrap().judge(&sample.reply).is_ok();
            let got = if is_readable { verdicts(&draft, &sample) } else { "EEE".into() };
            if got != *wanted {
                wrong.push(format!("{name}: {got} for {reply}\n{}", draft.lines.join("\n")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

/// The lines of `scope` and `ignore` that are drafted from calls with these arguments and attachments,
/// of which the first got no answer.
fn proposals(method: &str, calls: &[(Value, Value)]) -> Vec<String> {
    proposals_after(None, method, calls)
}

fn proposals_after(first: Option<Reply>, method: &str, calls: &[(Value, Value)]) -> Vec<String> {
    let mut survey = Survey::new(Masker::new(Vec::new()));
    for (nth, (args, attachments)) in calls.iter().enumerate() {
        let args = args.as_array().unwrap();
        let types = "Ljava/lang/Object;".repeat(args.len());
        let call = dubbo::Request::from_json("a.S", method, &types, args, attachments).unwrap();
        // A nested list is a batch only if a reply names its elements.
        let named = args[0].pointer("/orders/0/id").or_else(|| args.get(1)?.get(0));
        let returns = named.map_or(Value::Null, |id| json!({"$class": "a.R", "done": [id]}));
        let reply = Reply::Dubbo(dubbo::Reply::from_json(&returns).unwrap());
        let reply = if nth == 0 { first.clone() } else { Some(reply) };
        survey.add(Request::Dubbo(call), reply, |_| unreachable!());
    }
    let draft = survey.methods.values().next().unwrap().draft().unwrap();
    let lines = draft.lines.iter().filter(|it| it.contains("scope:") || it.contains("ignore:"));
    lines.map(|line| line[..=line.find(']').unwrap()].trim().to_owned()).collect()
}

/// One argument with the order `id` and these other fields.
fn request(id: &str, mut fields: Value) -> Value {
    fields["$class"] = "a.Request".into();
    fields["orders"] = orders(&[id])[0].take();
    json!([fields])
}

const NOTHING: [&str; 0] = [];

#[test]
fn only_what_marks_a_try_is_ignored_and_only_where_repeats_showed_it() {
    let in_args = |name: &str, values: [Value; 2]| {
        proposals("push", &values.map(|value| (request("A", json!({name: value})), json!({}))))
    };
    let attached = |name: &str, ids: [&str; 2]| {
        let call = |nth: usize| (orders(&[ids[nth]]), json!({name: format!("179900000{nth}")}));
        proposals("push", &[call(0), call(1)])
    };
    assert_eq!(attached("x-call-seq", ["A", "A"]), ["ignore: [attachments.x-call-seq]"]);
    assert_eq!(attached("timestamp", ["A", "A"]), ["ignore: [attachments.timestamp]"]);
    assert_eq!(attached("seq", ["A", "B"]), NOTHING);
    for name in ["traceId", "userId", "operatorNo", "orderSeq", "user-request-id"] {
        assert_eq!(attached(name, ["A", "A"]), NOTHING, "{name}");
    }

    let ids = || [json!("r-1"), json!("r-2")];
    assert_eq!(in_args("requestId", ids()), ["ignore: [args.0.requestId]"]);
    assert_eq!(in_args("batchNo", ids()), ["# ignore: [args.0.batchNo]"]);
    for name in ["amount", "refundRequestId", "payTime", "version", "message"] {
        assert_eq!(in_args(name, ids()), NOTHING, "{name}");
    }
    let times = |later: u64| [0, later].map(|it| json!(1_799_000_000_000 + it));
    assert_eq!(in_args("sendTime", times(3000)), ["ignore: [args.0.sendTime]"]);
    assert_eq!(in_args("sendTime", times(86_400_000)), ["# ignore: [args.0.sendTime]"]);

    let items = |item: fn(u32) -> Value| {
        proposals("push", &[1, 2].map(|nth| (json!([[item(nth)]]), json!({"seq": nth}))))
    };
    let both = ["ignore: [attachments.seq]", "# ignore: [attachments.seq, item.timestamp]"];
    assert_eq!(items(|nth| json!({"id": "A", "timestamp": nth})), both);
    assert_eq!(items(|nth| json!({"requestId": format!("r-{nth}"), "amount": 5})), NOTHING);
}

#[test]
fn only_a_retry_of_a_failed_call_makes_ignore_take_effect() {
    let calls = [1, 2, 3].map(|nth| (request("A", json!({"requestId": nth})), json!({})));
    let returned = dubbo::Reply::from_json(&Value::Null).unwrap();
    let threw = dubbo::Reply::thrown_from_json(&json!({"$class": "a.Busy"})).unwrap();
    // Well-formed, but no answer to a call in Hessian2.
    let body = vec![0, 0, 0, 1, 2].into();
    let foreign = dubbo::Reply { serialization: dubbo::FASTJSON2, status: 20, body };
    for (first, calls, expected) in [
        (threw.clone(), &calls[..2], "ignore: [args.0.requestId]"),
        (foreign, &calls[..2], "ignore: [args.0.requestId]"),
        (returned, &calls[..2], "# ignore: [args.0.requestId]"),
        (threw, &calls[..], "# ignore: [args.0.requestId]"),
    ] {
        assert_eq!(proposals_after(Some(Reply::Dubbo(first)), "push", calls), [expected]);
    }
}

#[test]
fn a_scope_takes_effect_only_for_an_owner_that_every_call_names() {
    let owned = |method: &str, name: &str, calls: &[(&str, &str)]| {
        let call = |(id, owner): &(&str, &str)| (request(id, json!({name: owner})), json!({}));
        proposals(method, &calls.iter().map(call).collect::<Vec<_>>())
    };
    let shared = [("A", "w1"), ("B", "w1"), ("A", "w2")];
    assert_eq!(owned("sync", "warehouseId", &shared), ["scope: [args.0.warehouseId]"]);
    assert_eq!(owned("sync", "tenantId", &shared[..2]), ["scope: [args.0.tenantId]"]);
    for name in ["status", "operatorId", "targetWarehouseId"] {
        assert_eq!(owned("sync", name, &shared), NOTHING, "{name}");
    }

    let doubtful = ["# scope: [args.0.shopId]"];
    assert_eq!(owned("moveAll", "shopId", &shared), doubtful);
    assert_eq!(owned("sync", "shopId", &[("A", "s1"), ("B", "s1"), ("C", "s2")]), doubtful);
    assert_eq!(owned("sync", "shopId", &[("A", "s1"), ("A", "s2")]), doubtful);
    assert_eq!(owned("sync", "shopId", &[&shared[..], &[("C", "")]].concat()), doubtful);
    let never_twice = [("A", "1"), ("A", "2"), ("A", "3"), ("A", "4")];
    assert_eq!(owned("sync", "tenantId", &never_twice), NOTHING);

    let argument = |owners: [&str; 3]| {
        let call = |(owner, user)| (json!([owner, [user, "u9"]]), json!({}));
        proposals(
            "grant",
            &owners.into_iter().zip(["u1", "u2", "u1"]).map(call).collect::<Vec<_>>(),
        )
    };
    assert_eq!(argument(["coupon-1", "coupon-1", "coupon-2"]), ["scope: [args.0]"]);
    assert_eq!(argument(["COUPON_NEW", "COUPON_NEW", "COUPON_USED"]), ["# scope: [args.0]"]);
}

#[test]
fn a_map_of_beans_is_the_batch_though_its_keys_look_like_fields() {
    let parcel = json!({"$class": "a.Parcel", "tags": ["fragile"]});
    let only = [sample(json!([{"north": parcel, "south": parcel}]), Value::Null)];
    assert!(drafted(&only).lines[1].starts_with("  items: args.0.* "));
}

#[test]
fn a_list_that_could_be_either_gives_no_success() {
    let only = [sample(orders(&["A", "B", "C"]), json!({"$class": "a.Result", "data": ["B"]}))];
    assert_eq!(verdicts(&drafted(&only), &only[0]), "EEE");
}

#[test]
fn small_ids_are_not_taken_for_statuses_or_quantities() {
    let item = |id, quantity| json!({"$class": "a.Line", "quantity": quantity, "id": id});
    let row = |id, status| json!({"$class": "a.Row", "status": status, "lineId": id});
    let args = json!([[item(1, 3), item(2, 1), item(3, 2)]]);
    let only = [sample(args, json!([row(3, 0), row(1, 2), row(2, 0)]))];
    assert_eq!(verdicts(&drafted(&only), &only[0]), "ESS");
}

#[test]
fn secrets_are_masked_wherever_they_stand_and_keys_still_join() {
    let user = |key, pin| json!({"$class": "a.User", "cardKey": key, "password": pin, "phone": "13800001111"});
    let args = [
        json!([user("card-one", 987654), user("card-two", 456789)]),
        json!(r#"{"apiToken": "packed-secret", "pwd": "esc\u0061ped-word", "cvv": 737}"#),
        json!({"url": "/pay?access_token=query-secret", "name": "pwd", "value": "pair-secret"}),
    ];
    let attachments = json!({"Authorization": "Bearer bearer-secret", "token2": "other-secret"});
    let call = dubbo::Request::from_json(
        "a.S",
        "add",
        &"Ljava/lang/Object;".repeat(3),
        &args,
        &attachments,
    );
    let failed = json!({"card-two": "bearer-secret refused 456789 for 13800001111"});
    let reply =
        sample(json!([]), json!({"$class": "a.Result", "done": ["card-one"], "failed": failed}))
            .reply;
    let masker = Masker::new(vec!["args.0.*.phone".parse().unwrap()]);
    let masked = masker.mask(&Sample { call: Request::Dubbo(call.unwrap()), reply }, None).unwrap();

    let stored = Sample::from_bytes(&masked.to_bytes()).unwrap();
    let draft = drafted(std::slice::from_ref(&stored));
    let seen = format!("{} {:?}", String::from_utf8_lossy(&stored.to_bytes()), draft.tree);
    for secret in [
        "card-one",
        "card-two",
        "987654",
        "456789",
        "-secret",
        "ped-word",
        ":737",
        " 737",
        "13800001111",
    ] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
    assert_eq!(verdicts(&draft, &stored), "SE");
}

#[test]
fn paths_that_never_matched_are_listed_with_the_fields_that_are_there() {
    let Sample { call, reply } = sample(orders(&["A"]), json!({"done": ["A"], "failed": []}));
    let mut draft = drafted(&[Sample { call: call.clone(), reply: reply.clone() }]);
    let unmentioned = draft.lines.iter().position(|line| line.contains("unmentioned:")).unwrap();
    draft.lines.insert(
        unmentioned,
        "    - {from: reply.skipped.*, key: row, verdict: ERROR, optional: true}".into(),
    );
    let mapping = draft.mapping(None).unwrap();
    let mut coverage = Coverage::new(&mapping);
    coverage.add(&call, &reply);
    let unmatched: Vec<_> =
        coverage.unmatched().map(|(path, why)| format!("{path}: {why}")).collect();
    let skipped =
        "reply.skipped.*: `skipped` has no value in `reply`, a map with the fields done, failed";
    let guard = "reply.code: `code` has no value in `reply`, a map with the fields done, failed";
    assert_eq!(unmatched, [guard, "reply.failed.*: `reply.failed` was empty", skipped]);
}

const AWKWARD: &str =
    "([a1 .:#'\"\\\\*,\\[\\]{}\\n\\r\\x1b\u{85}\u{202e}单😀-]|\\$\\{HOME\\}|\\$\\{NO_SUCH\\}){0,6}";

fn any_value() -> impl Strategy<Value = Value> {
    let name = "(id|code|done|failed|index|success|error)";
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..4).prop_map(Value::from),
        "[AB,]{0,3}".prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((name, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_from_a_or_b_breaks_the_file(texts in [AWKWARD; 5]) {
        let [service, method, list, field, code] = texts;
let list = format!("l{list}x");
let field = format!("f{field}x");
        let items = ["A", "B"].map(|id| json!({"$class": "a.Item", &field: id}));
        let returns = json!({"$class": "a.Result", "code": code, "done": ["A"]});
        let only = [sample(json!([{"$class": "a.Batch", &list: items}]), returns)];
        let parse = |service: &str, method: &str| {
            let name = MethodName { service: service.into(), method: method.into(), types: None };
            let method = DraftedMethod { name: &name, surely_writes: true, proto: None, draft: drafted(&only) };
            let head = "upstreams: {b: {addresses: ['127.0.0.1:2']}}\n";
            let file = settings_file(head, &[], &routes(vec![method], &[]));
            assert!(file.chars().all(|it| it == '\n' || !(it.is_control() || it == '\u{202e}')));
            Config::parse(&file, "b.yaml".as_ref()).map(|mut config| config.routes.remove(0))
        };
        // `learn` drafts no route for a name that is refused, which must be the one that was sent.
        if Pattern::check_literal(&service, &method).is_ok() {
            let Pattern { service: services, method: methods, .. } = parse(&service, &method).unwrap().pattern;
            prop_assert_eq!((services.only(), methods.as_ref().and_then(|it| it.only())), (Some(&*service), Some(&*method)));
        }
        let mapping = parse("a.Service", "push").unwrap().tracked.unwrap().mapping;
        prop_assert_eq!(mapping.read(&only[0].call).unwrap().judge(&only[0].reply).unwrap().items.len(), 2);
    }

    #[test]
    fn any_traffic_gives_a_valid_draft_with_every_success_marked(
        pairs in prop::collection::vec((any_value(), any_value()), 1..4),
    ) {
        let samples: Vec<_> = pairs.into_iter().map(|(arg, returns)| sample(json!([arg]), returns)).collect();
        for line in draft(&samples, None).unwrap().lines {
            prop_assert!(!line.contains("SUCCESS") || line.contains("# GUESS"), "{}", line);
        }
    }
}
