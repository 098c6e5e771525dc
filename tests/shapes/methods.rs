//! What `learn` makes of the methods of an application: which write, what their items are, and the file.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

use backorder::config::{Config, RoutePlan};
use backorder::learn::{
    DraftRoute, DraftedMethod, Effect, Masker, Sample, Survey, draft, key_gaps, routes,
    settings_file,
};
use backorder::mapping::{Mapping, verdict_name};
use backorder::proxy::pattern::{Candidate, Pattern, choose};
use backorder_codec::{Reply, Request, dubbo};
use itertools::Itertools;
use serde_json::{Value, json};

const HEAD: &str = "listen: 10.0.0.5:20880
upstreams:
  shop:
    registry:
      zookeeper: [zk1:2181]
      service: a.*
      register: {group: backorder, protocol: dubbo}
";

/// `name` is such as `Users.save`. Each parameter has the type of its argument.
fn call(name: &str, args: &Value) -> Request {
    let (service, method) = name.rsplit_once('.').unwrap();
    let args = args.as_array().unwrap();
    let descriptor = |arg: &Value| match arg {
        Value::Array(_) => "Ljava/util/List;".into(),
        Value::Number(_) => "J".into(),
        Value::Bool(_) => "Z".into(),
        _ => {
            format!("L{};", arg["$class"].as_str().unwrap_or("java.lang.Object").replace('.', "/"))
        }
    };
    let types: String = args.iter().map(descriptor).collect();
    let call = dubbo::Request::from_json(&format!("a.{service}"), method, &types, args, &json!({}));
    Request::Dubbo(call.unwrap())
}

fn reply(value: &Value) -> Reply {
    Reply::Dubbo(dubbo::Reply::from_json(value).unwrap())
}

/// The first letter of each verdict. A reply that cannot be read is ERROR.
fn verdicts(mapping: &Mapping, call: &Request, reply: &Reply) -> String {
    let items = mapping.read(call).unwrap();
    match items.judge(reply) {
        Ok(judged) => judged.items.iter().map(|it| &verdict_name(it.verdict)[..1]).collect(),
        Err(_) => "E".repeat(items.len()),
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Shape {
    method: String,
    #[serde(default)]
    request: Vec<String>,
    seen: Vec<(Value, Value, String)>,
    #[serde(default)]
    later: Vec<(Value, String)>,
}

#[test]
fn no_thing_is_cut_apart_and_no_failure_is_closed() {
    let shapes: Vec<Shape> = serde_saphyr::from_str(include_str!("methods.yaml")).unwrap();
    let mut wrong = Vec::new();
    for Shape { method, request, seen, later } in shapes {
        let name = format!("S.{method}");
        let samples =
            seen.iter().map(|it| Sample { call: call(&name, &it.0), reply: reply(&it.1) });
        let draft = draft(&samples.collect::<Vec<_>>(), None).unwrap();
        let yaml = draft.lines.join("\n");
        let lines = draft.lines.iter().take_while(|line| *line != "reply:");
        let lines = lines.map(|line| line.split('#').next().unwrap().trim());
        if !lines.filter(|line| !["", "request:"].contains(line)).eq(&request) {
            wrong.push(format!("{method}: not {request:?}\n{yaml}"));
        }
        let later = later.into_iter().map(|(reply, wanted)| (seen[0].0.clone(), reply, wanted));
        for (args, returns, wanted) in seen.iter().cloned().chain(later) {
            let got =
                verdicts(&draft.mapping(None).unwrap(), &call(&name, &args), &reply(&returns));
            if got != wanted {
                wrong.push(format!("{method}: {got} for {returns}\n{yaml}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

type Traffic<'a> = [(&'a str, Value, Value)];

fn survey(traffic: &Traffic) -> Survey {
    let mut survey = Survey::new(Masker::new(Vec::new()));
    for (name, args, returns) in traffic {
        survey.add(call(name, args), Some(reply(returns)), |_| unreachable!());
    }
    survey
}

#[test]
fn reads_are_told_by_name_and_by_reply() {
    use Effect::{MaybeRead, MaybeWrite, Read, Write};
    let thing = json!({"$class": "a.Thing", "id": 1});
    let status = json!({"$class": "a.Result", "code": 0, "msg": "ok", "data": null});
    let reads = "get getUser findByStatusAndCreateTime listOrders countUsers isActive batchGet \
                 selectForUpdate orderQuery refundQuery GetUser getUserAndOrder";
    let writes = "getOrCreate findAndModify checkIn checkout issue checkAndSave countDown syncList \
                  batchSave orderCreate settle";
    for (methods, returns, effect) in [
        (reads, &thing, Read),
        (writes, &thing, Write),
        ("listenTo isolate getaway", &Value::Null, Write),
        ("listenTo lodge checkInGuest", &thing, MaybeWrite),
        ("selectCourse readMessage", &json!(true), MaybeWrite),
        ("reduceStock", &json!(1), Write),
        ("selectCourse occupyStock", &json!(1), MaybeWrite),
        ("countUsers getAge", &json!(1), Read),
        ("userInfo", &thing, MaybeRead),
        ("refundList auditDetail payStatus", &thing, MaybeWrite),
        ("selectCourse", &json!({"$class": "a.Result", "code": 0, "traceId": "t"}), MaybeWrite),
        ("listItem", &status, MaybeWrite),
        ("loadCache verifyEmail", &Value::Null, MaybeWrite),
        ("checkStock validate", &json!(true), MaybeRead),
        ("findUser", &Value::Null, MaybeRead),
        ("recentOrders", &json!([thing]), MaybeRead),
    ] {
        for method in methods.split_whitespace() {
            let survey = survey(&[(&format!("S.{method}"), json!([7]), returns.clone())]);
            assert_eq!(survey.methods.values().next().unwrap().effect(), effect, "{method}");
        }
    }
}

fn file_of(survey: &Survey) -> String {
    settings_file(HEAD, &[], &routes_of(survey))
}

fn routes_of(survey: &Survey) -> Vec<DraftRoute<'_>> {
    let writes = survey.methods.iter().filter(|it| it.1.effect().is_tracked());
    let drafted = writes.map(|(name, seen)| DraftedMethod {
        name,
        surely_writes: seen.effect() == Effect::Write,
        proto: None,
        draft: seen.draft().unwrap(),
    });
    routes(drafted.collect(), &Vec::from_iter(survey.methods.keys()))
}

struct Tracked<'a>(&'a RoutePlan);

impl Candidate for Tracked<'_> {
    fn pattern(&self) -> &Pattern {
        &self.0.pattern
    }

    fn is_tracked(&self) -> bool {
        true
    }
}

/// Checks that the draft closes each of the `writes` and has no route for the `reads`.
fn check_file(writes: &Traffic, reads: &Traffic) -> String {
    let file = file_of(&survey(&[writes, reads].concat()));
    let config =
        Config::parse(&file, "b.yaml".as_ref()).unwrap_or_else(|it| panic!("{it}\n{file}"));
    let routes: Vec<_> = config.routes.iter().map(Tracked).collect();
    let route_for =
        |call: &Request| choose(&routes, call, &call.target().unwrap()).map(|at| routes[at].0);
    for (name, args, returns) in writes {
        let call = call(name, args);
        let route = route_for(&call).unwrap_or_else(|| panic!("no route for {name}\n{file}"));
        let got = verdicts(&route.tracked.as_ref().unwrap().mapping, &call, &reply(returns));
        assert!(got.starts_with('S'), "{name}: {got}\n{file}");
    }
    for (name, args, _) in reads {
        assert!(route_for(&call(name, args)).is_none(), "{name} is tracked\n{file}");
    }
    file
}

#[test]
fn an_application_of_five_services_takes_under_forty_lines() {
    let thing = |class: &str, id: &str| json!({"$class": format!("a.{class}"), id: "k-1", "tags": ["x1", "y1"]});
    let two = |class: &str, id: &str| {
        let items = ["A1", "B1"].map(|key| json!({"$class": format!("a.{class}"), id: key}));
        json!([items])
    };
    let result = |data| json!({"$class": "a.Result", "code": 200, "message": "ok", "data": data});
    let row = |sku, ok| json!({"$class": "a.Row", "skuId": sku, "success": ok, "reason": null});
    let pushed = json!({"$class": "a.Pushed", "done": ["A1"], "failed": {"B1": "no stock"}});
    let writes = [
        ("OrderService.pushOrders", two("Order", "orderNo"), pushed),
        ("OrderService.createOrder", json!([thing("Order", "orderNo")]), result(json!(9001))),
        ("OrderService.updateOrder", json!([thing("Order", "orderNo")]), result(Value::Null)),
        ("OrderService.cancel", json!(["N1", "late"]), json!(true)),
        ("OrderService.notifyPaid", json!(["N1"]), Value::Null),
        (
            "StockService.syncStock",
            two("Stock", "skuId"),
            json!([row("A1", true), row("B1", false)]),
        ),
        ("StockService.reserve", json!(["A1", 2]), json!(true)),
        ("StockService.release", json!(["A1", 2]), Value::Null),
        ("UserService.saveUser", json!([thing("User", "userId")]), Value::Null),
        ("UserService.updateUser", json!([thing("User", "userId")]), json!(1)),
        ("UserService.saveAddress", json!([thing("Address", "addressId")]), Value::Null),
        ("UserService.assignRoles", json!([7, [1, 2]]), Value::Null),
        ("UserService.addPoints", json!([7, 5]), Value::Null),
        ("UserService.deleteUser", json!([7]), json!(true)),
        ("PaymentService.pay", json!([thing("Payment", "payNo")]), result(Value::Null)),
        ("PaymentService.refund", json!(["P1", 5]), result(Value::Null)),
        ("MessageService.sendSms", json!(["138", "hello"]), Value::Null),
        ("MessageService.markRead", json!([3]), Value::Null),
    ];
    let reads = [
        ("OrderService.getOrder", json!(["N1"]), result(thing("Order", "orderNo"))),
        ("OrderService.findByIds", two("Order", "orderNo"), two("Order", "orderNo")[0].clone()),
        ("StockService.checkStock", json!(["A1", 2]), json!(true)),
        ("UserService.exists", json!([7]), json!(true)),
        ("PaymentService.queryStatus", json!(["P1"]), json!("PAID")),
        ("MessageService.countUnread", json!([7]), json!(0)),
    ];
    let file = check_file(&writes, &reads);
    assert!(file.lines().count() < 40 && file.lines().all(|it| it.len() <= 132), "{file}");
    // A user and an address may have the same id.
    let shares_keys = |route: &str| route.contains("saveUser") && route.contains("saveAddress");
    assert!(!file.split("  - ").any(shares_keys), "{file}");
}

#[test]
fn the_methods_that_store_one_thing_share_a_route_whatever_they_return() {
    let user = json!({"$class": "a.User", "userId": 7});
    let writes = [
        ("S.saveUser", json!([user]), Value::Null),
        ("S.updateUser", json!([user]), json!(true)),
        ("S.modifyUser", json!([user]), json!({"$class": "a.R", "code": 0, "msg": "ok"})),
    ];
    let file = check_file(&writes, &[]);
    assert_eq!(file.matches("name:").count(), 1, "{file}");
    let config = Config::parse(&file, "b.yaml".as_ref()).unwrap();
    let mapping = &config.routes[0].tracked.as_ref().unwrap().mapping;
    assert_eq!(verdicts(mapping, &call("S.updateUser", &json!([user])), &reply(&Value::Null)), "E");
}

/// The methods of each route, with the key of each.
fn keys_by_route(writes: &Traffic) -> Vec<String> {
    check_file(writes, &[]);
    let keys = |route: &DraftRoute| {
        let keys = route.methods.iter().map(|it| {
            let key = it.draft.call_key().map_or("none".into(), |key| key.path.to_string());
            format!("{}: {key}", it.name.method)
        });
        keys.sorted().join(", ")
    };
    routes_of(&survey(writes)).iter().map(keys).sorted().collect()
}

#[test]
fn the_methods_that_create_store_and_remove_one_thing_share_its_keys() {
    let user = json!({"$class": "a.User", "userId": 7});
    let address = json!({"$class": "a.AddressDTO", "id": 5, "userId": 7});
    let order = json!({"$class": "a.Order", "orderNo": "N1", "userId": 7});
    let result = |data| json!({"$class": "a.Result", "code": 200, "message": "ok", "data": data});
    let writes = [
        ("UserService.save", json!([user]), result(json!(true))),
        ("UserService.save", json!([user, true]), result(json!(true))),
        ("UserService.save", json!(["Ann"]), result(json!(true))),
        ("UserService.saveUser", json!([user]), Value::Null),
        ("UserService.removeUser", json!([7]), result(Value::Null)),
        ("UserService.remove", json!([7]), json!(1)),
        ("UserService.saveAddress", json!([address]), result(json!(true))),
        ("UserService.removeAddress", json!([5]), result(Value::Null)),
        ("UserService.addPoints", json!([7, 5]), json!("OK")),
        ("OrderService.createOrder", json!([order]), result(json!("N1"))),
        ("OrderService.cancelOrder", json!(["N1"]), json!(true)),
    ];
    let routes = [
        "addPoints: none",
        "cancelOrder: args.0, createOrder: item.orderNo",
        "remove: args.0, removeUser: args.0, save: item.userId, save: item.userId, saveUser: item.userId",
        "removeAddress: args.0, saveAddress: item.id",
        "save: none",
    ];
    assert_eq!(keys_by_route(&writes), routes);
}

#[test]
fn a_key_that_is_in_doubt_or_not_shared_is_reported_with_the_line_to_add() {
    let order = json!({"$class": "a.Order", "orderNo": "N1"});
    let writes = [
        ("Orders.updateOrder", json!([order]), Value::Null),
        // A number is not the `orderNo`.
        ("Orders.deleteOrder", json!([7]), json!(true)),
        ("Orders.cancelOrder", json!(["N1", "late"]), json!(1)),
        ("Orders.saveAll", json!([[order]]), Value::Null),
        ("Orders.setStatus", json!(["N1", "PAID"]), json!("OK")),
        ("Orders.deduct", json!(["N1", 5]), json!("OK")),
    ];
    let survey = survey(&writes);
    let gaps = key_gaps(&routes_of(&survey));
    let wanted = [
        (
            "a.Orders.cancelOrder:",
            "route Orders-updateOrder, with `key_for: {cancelOrder: args.0}`",
        ),
        ("a.Orders.deleteOrder and a.Orders.updateOrder:", "`key_for: {deleteOrder: args.0}`"),
        ("a.Orders.saveAll and a.Orders.updateOrder:", "`mode: never`"),
        ("a.Orders.setStatus:", "route Orders-updateOrder, with `key_for: {setStatus: args.0}`"),
    ];
    for (start, line) in wanted {
        assert!(gaps.iter().any(|it| it.starts_with(start) && it.contains(line)), "{gaps:#?}");
    }
    assert_eq!(gaps.len(), wanted.len(), "{gaps:#?}");
}

#[test]
fn a_reply_with_an_odd_message_is_kept_among_many_usual_ones() {
    let exchange = |text: String| {
        ("S.book", json!([1]), json!({"$class": "a.R", "code": 200, "message": text}))
    };
    for (usual, odd) in [("ok", "failed: sold out"), ("ok", "on hold"), ("queued #", "held #")] {
        for place in [0, 20] {
            let text = |nth: usize| {
                if nth == place { odd } else { usual }.replace('#', &format!("{}", nth + 1))
            };
            let survey = survey(&(0..40).map(text).map(exchange).collect_vec());
            let method = survey.methods.values().next().unwrap();
            let is_odd =
                |it: &Sample| String::from_utf8_lossy(&it.to_bytes()).contains(&text(place));
            let sample = method.samples().into_iter().find(is_odd).expect(odd);
            let mapping = method.draft().unwrap().mapping(None).unwrap();
            assert_eq!(verdicts(&mapping, &sample.call, &sample.reply), "E", "{odd}");
        }
    }
}

#[test]
fn a_list_of_services_takes_no_method_that_is_not_its_own() {
    let writes = [
        ("A.sync", json!([1]), Value::Null),
        ("A.load", json!([1]), Value::Null),
        ("B.sync", json!([1]), json!(true)),
        ("B.remove", json!([1]), Value::Null),
        ("C.send", json!([1]), Value::Null),
    ];
    let file = check_file(&writes, &[("C.load", json!([1]), json!([1]))]);
    assert!(file.contains("service: [a.B, a.C]"), "{file}");
}

#[test]
fn overloads_that_differ_get_their_types() {
    let user = json!({"$class": "a.User", "userId": 7});
    let writes = [
        ("S.save", json!([user]), Value::Null),
        ("S.save", json!([[user]]), json!(true)),
        ("S.load", json!([]), Value::Null),
        ("S.ship", json!([7]), Value::Null),
        ("S.ship", json!([7, 1]), Value::Null),
    ];
    let file = check_file(&writes, &[("S.load", json!([7]), user.clone())]);
    for types in ["types: [java.util.List]", "types: []"] {
        assert!(file.contains(types), "{file}");
    }
    assert_eq!(file.matches("types:").count(), 2, "{file}");
}

#[test]
fn thousands_of_queries_leave_room_for_a_write() {
    let names: Vec<_> = (0..2100).map(|nth| format!("S.getThing{nth}")).collect();
    let mut traffic: Vec<_> =
        names.iter().map(|it| (it.as_str(), json!([1]), json!([1]))).collect();
    traffic.push(("S.save", json!([1]), Value::Null));
    let survey = survey(&traffic);
    assert_eq!(survey.unlisted.0, 100);
    assert_eq!(survey.methods.values().map(|it| it.samples().len()).sum::<usize>(), 1);
    assert!(file_of(&survey).contains("method: save"));
}

#[test]
fn a_write_with_no_reply_is_tracked_and_only_a_one_way_call_is_taken_for_void() {
    let mut survey = survey(&[]);
    survey.add_one_way(call("S.fire", &json!([1])));
    survey.add(call("S.save", &json!([1])), None, |_| unreachable!());
    let on_null = survey.methods.values().map(|method| {
        let mapping = method.draft().unwrap().mapping(None).unwrap();
        verdicts(&mapping, &call("S.any", &json!([1])), &reply(&Value::Null))
    });
    assert_eq!(on_null.collect::<String>(), "SE");
}

#[test]
fn a_bare_password_is_in_no_sample() {
    let survey = survey(&[("S.resetPassword", json!([7, "open-sesame"]), json!("new-t0ken"))]);
    let sample = survey.methods.values().next().unwrap().samples()[0].to_bytes();
    let sample = String::from_utf8_lossy(&sample);
    assert!(!sample.contains("open-sesame") && !sample.contains("new-t0ken"), "{sample}");
}
