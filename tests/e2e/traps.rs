//! Batches that Java wrote to be hard to cut. B confirms each resent item with `equals`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::Dubbo::{V2_7, V3_2, V3_3};
use crate::support::{Call, Proxy, Scenario, Way, Wire, eventually, tracked_route};

macro_rules! ways {
    ($($name:ident: $way:expr,)*) => {$(
        #[tokio::test]
        async fn $name() {
            cut_every_sample($way).await;
        }
    )*};
}

ways! {
    hessian_lite_4_0: Way::new(V3_3, Wire::Dubbo),
    hessian_lite_3_2: Way::new(V3_2, Wire::Dubbo),
    hessian_lite_in_dubbo_2_7: Way::new(V2_7, Wire::Dubbo),
    fastjson2_in_dubbo_3_3: Way::new(V3_3, Wire::Dubbo).fastjson2(),
    fastjson2_in_dubbo_3_2: Way::new(V3_2, Wire::Dubbo).fastjson2(),
    triple_3_3_hessian2: Way::new(V3_3, Wire::TripleWrapper),
    triple_3_3_fastjson2: Way::new(V3_3, Wire::TripleWrapper).fastjson2(),
    triple_3_2_hessian2: Way::new(V3_2, Wire::TripleWrapper),
    triple_3_2_fastjson2: Way::new(V3_2, Wire::TripleWrapper).fastjson2(),
}

/// The methods of `ParcelService`, and the samples that each is called with.
const METHODS: [(&str, &[&str]); 6] = [
    (
        "list",
        &[
            "enums",
            "shared",
            "cycles",
            "classes",
            "collections",
            "emoji",
            "surrogates",
            "chunks",
            "numbers",
            "shadowed",
            "linked_list",
            "as_list",
        ],
    ),
    ("set", &["set"]),
    ("array", &["array"]),
    ("map", &["map"]),
    ("shipment", &["parent"]),
    ("followed", &["followed"]),
];

/// The first item, which holds the definitions that the others use, is cut first. Twelve, eight
/// and two items cross the length at which Hessian changes a list's tag.
const SENDS: [&[usize]; 3] =
    [&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], &[1, 2, 3, 5, 6, 8, 9, 11], &[3, 8]];

async fn cut_every_sample(way: Way) {
    let route = |(method, _)| {
        let items = if method == "shipment" { "args.0.parcels.*" } else { "args.0.*" };
        tracked_route(method, &format!("traps.ParcelService.{method}"), items)
    };
    let jvms = Scenario::new(way).await;
    let proxy = Proxy::before(jvms.b(), &METHODS.map(route).concat()).await;
    for (method, samples) in METHODS {
        join_all(samples.iter().map(|sample| cut(jvms.another(), &proxy, method, sample))).await;
        let items = samples.len() * SENDS[0].len();
        proxy.expect_totals(method, json!({"received": items, "SUCCESS": items})).await;
    }
}

async fn cut(scenario: Scenario, proxy: &Proxy, method: &str, sample: &str) {
    let key = |position: &usize| format!("{sample}-{position:02}");
    let steps = |position| {
        let resends = SENDS[1..].iter().filter(|send| send.contains(position)).count();
        (key(position), json!([vec!["unmentioned"; resends], vec!["done"]].concat()))
    };
    scenario.script(json!({"items": SENDS[0].iter().map(steps).collect::<Value>()})).await;
    let keys: Vec<_> = SENDS[0].iter().map(key).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    scenario.expect(sample, &keys).await;

    let call = Call::new(proxy.address, &format!("traps.ParcelService.{method}"));
    scenario.call(&call.sample(sample, &keys)).await.returned();

    let look = async || proxy.items(method, &format!("key={}", keys[3])).await;
    let ended = |found: &Vec<Value>| {
        found.iter().any(|item| item["status"] == "SUCCESS" || item["status"] == "ERROR")
    };
    let found = eventually(sample, look, ended).await;
    assert_eq!(found[0]["status"], "SUCCESS", "{sample}: {found:?}");
    let calls = scenario.received(SENDS.len()).await;
    assert_eq!(calls.len(), SENDS.len(), "{sample}");
    for (mut call, send) in calls.into_iter().zip(SENDS) {
        if ["set", "map"].contains(&method) {
            call.keys.sort();
        }
        assert_eq!(call.keys, send.iter().map(key).collect::<Vec<_>>());
        assert!(call.changed.is_empty(), "{sample}: not what A sent: {call:?}");
    }
}
