//! Every write is tracked and every query relayed, by a file that is written by hand or drafted.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use serde_json::{Value, json};

use super::calls::{Call, import_a_bad_order, queries, writes};
use super::shop::{self, Shop, THROUGH_THE_PROXY, isolated, outcome, routes, warm_up};
use crate::support::{Jvm, Learner, Proxy, eventually};

const BY_HAND: &str = include_str!("../../../config/application.yaml");
/// Each is a round of all calls, and the state of B's database during it.
const ROUNDS: [(u64, &str); 3] = [(11, "WELL"), (12, "BUSY"), (13, "UNREACHABLE")];

#[tokio::test]
async fn a_short_file_tracks_every_write_and_relays_every_query() {
    assert!(BY_HAND.lines().count() < 40);
    isolated(async {
        let shop = Shop::start().await;
        let proxy = shop::start_proxy(&shop::example(BY_HAND), 0).await;
        let a = shop.start_a(&[THROUGH_THE_PROXY]).await;
        let needed_a_person = expect_all_tracked(&shop, &proxy, &a).await;
        // These returned false, which the file calls a refusal.
        assert_eq!(needed_a_person, ["deductStock", "releaseStock", "updateMobile", "useCoupon"]);
    })
    .await;
}

#[tokio::test]
async fn the_draft_is_right_but_for_its_mode() {
    isolated(async {
        let shop = Shop::start().await;
        let listen = shop::proxy_address(0);
        let (upstreams, _routes) = BY_HAND.split_once("routes:").unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("listen: {listen}\n{}", shop::example(upstreams))).unwrap();
        let learner = Learner::start(listen, file.path().to_str().unwrap()).await;
        shop::expect_registered(|| learner.log()).await;
        let a = shop.start_a(&[THROUGH_THE_PROXY]).await;
        play(&shop, &a, &[(1, "WELL"), (2, "WELL"), (3, "BUSY"), (4, "WELL")]).await;
        outcome(&a, &import_a_bad_order(5)).await;
        let draft = learner.finish().await;
        println!("{}", draft.0);
        shop.forget_rows();

        let proxy = shop::start_proxy(&draft.with_resending(), 0).await;
        expect_all_tracked(&shop, &proxy, &a).await;
    })
    .await;
}

/// Returns the methods of the items that waited for an operator's retry.
async fn expect_all_tracked(shop: &Shop, proxy: &Proxy, a: &Jvm) -> Vec<String> {
    let direct = play(shop, &shop.start_a(&[]).await, &ROUNDS).await;
    let stored_directly = shop.rows();
    shop.forget_rows();
    for (through, direct) in play(shop, a, &ROUNDS).await.iter().zip(&direct) {
        assert_eq!(through, direct);
    }

    let writes: Vec<_> = ROUNDS.iter().flat_map(|(round, _)| writes(*round)).collect();
    let owed: HashSet<_> = writes.iter().flat_map(Call::rows).collect();
    assert_eq!(shop.rows(), stored_directly);
    assert!(stored_directly.len() < owed.len() / 2);
    expect_count(proxy, "history=true", owed.len()).await;
    expect_count(proxy, "history=true&status=SUCCESS", stored_directly.len()).await;
    let written: BTreeSet<_> = writes.iter().map(|call| call.method).collect();
    assert_eq!(methods(proxy, "history=true").await, Vec::from_iter(written));

    shop.set_database("WELL").await;
    for route in routes(proxy).await {
        proxy.expect_totals(&route, json!({"SENDING": 0, "BLOCKED": 0})).await;
    }
    let needed_a_person = methods(proxy, "status=ERROR").await;
    // Only a refusal may need a person, and never an outage of the database.
    let (last_round, _) = ROUNDS[2];
    let rows = shop.rows();
    for row in super::calls::writes(last_round).iter().flat_map(Call::rows) {
        assert!(rows.contains(&row), "{row} was not resent");
    }
    for route in routes(proxy).await {
        proxy.act(&route, json!({"action": "retry", "filter": {"status": "ERROR"}})).await;
        proxy.expect_totals(&route, json!({"SENDING": 0, "BLOCKED": 0, "ERROR": 0})).await;
    }
    assert_eq!(shop.rows(), owed);
    expect_count(proxy, "history=true&status=SUCCESS", owed.len()).await;
    needed_a_person
}

/// Each call's method, and what A got.
async fn play(shop: &Shop, a: &Jvm, rounds: &[(u64, &str)]) -> Vec<(&'static str, Value)> {
    warm_up(a).await;
    let mut outcomes = Vec::new();
    for (round, state) in rounds {
        shop.set_database(state).await;
        for call in writes(*round).into_iter().chain(queries(*round)) {
            outcomes.push((call.method, outcome(a, &call).await));
        }
    }
    outcomes
}

/// The method and key of the items of all routes, so that A's own retries count once.
async fn items(proxy: &Proxy, query: &str) -> BTreeSet<(String, String)> {
    let mut all = BTreeSet::new();
    for route in routes(proxy).await {
        for item in proxy.items(&route, query).await {
            all.insert((item["method"].as_str().unwrap().to_owned(), item["key"].to_string()));
        }
    }
    all
}

async fn expect_count(proxy: &Proxy, query: &str, count: usize) {
    let what = format!("{count} items with {query}");
    eventually(&what, async || items(proxy, query).await, |items| items.len() == count).await;
}

async fn methods(proxy: &Proxy, query: &str) -> Vec<String> {
    let items = items(proxy, query).await.into_iter();
    let mut methods: Vec<_> = items.map(|(method, _)| method).collect();
    methods.dedup();
    methods
}
