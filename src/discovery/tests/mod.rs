mod levels;
mod services;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::entry::Export;
use super::instance::{Instance, Service};
use super::*;
use crate::units::Address;

fn wanted(more: &str) -> RegistrySettings {
    serde_saphyr::from_str(&format!("{{zookeeper: ['zk:2181'], service: a.B, {more}}}")).unwrap()
}

fn judge(url: &str, settings: &str) -> Result<Entry, String> {
    let node: String = form_urlencoded::byte_serialize(url.as_bytes()).collect();
    Export::from_node(&node)?.judge(&wanted(settings))
}

#[test]
fn a_node_gives_what_choosing_needs() {
    let url = "tri://10.0.0.1:50051/a.B?group=g&version=1.10&weight=7&timestamp=5&warmup=9&\
               dubbo.tag=grey one&token=a=b%20&odd";
    let entry = judge(url, "group: g, version: 1.10, send_token: true").unwrap();
    assert_eq!(
        (entry.address.as_str(), entry.protocol),
        ("10.0.0.1:50051", Some(Protocol::Triple))
    );
    assert_eq!((entry.weight, entry.started_at, entry.warm_up), (7, Some(5), 9));
    assert_eq!(entry.tag.as_deref(), Some("grey one"));
    assert_eq!(entry.token.unwrap().expose(), "a=b%20");
    assert_eq!(judge(url, "group: g, version: 1.10").unwrap().token, None);
}

#[test]
fn every_parameter_is_optional() {
    let entry = judge("dubbo://fd00::1:20880/a.B", "").unwrap();
    assert_eq!((entry.address.as_str(), entry.weight_at(0)), ("[fd00::1]:20880", 100));
    assert_eq!(judge("dubbo://h:1?weight=-3&version=0.0.0", "").unwrap().weight, 0);
}

#[test]
fn an_entry_that_is_skipped_says_why_and_keeps_its_token() {
    for (url, why) in [
        ("rest://h:1/a.B?", "speaks \"rest\""),
        ("dubbo://h:1/a.B?group=g", "has group \"g\""),
        ("dubbo://h:1/a.B?version=2", "version \"2\""),
        ("dubbo://h:1/a.B?enabled=FALSE", "h:1 is disabled"),
        ("dubbo://h:1/a.B?disabled=true", "h:1 is disabled"),
        ("dubbo://h:1/a.B?backorder=true", "Backorder proxy"),
        ("dubbo://h:99999/a.B?", "no usable address"),
        ("nonsense", "not a provider's URL"),
    ] {
        let entry = judge(&format!("{url}&token=hush"), "send_token: true");
        let listing = Listing::new("a.B".into(), [entry], |_| false);
        assert_eq!(listing.entries, []);
        let said = listing.why_none(None);
        assert!(said.contains(why) && !said.contains("hush"), "{url}: {said}");
    }
}

#[test]
fn a_listing_keeps_the_good_entries_and_the_newest_at_each_address() {
    let urls = ["dubbo://h:1?timestamp=1", "bad", "dubbo://h:1?timestamp=2", "dubbo://me:1"];
    let is_own = |address: &Address| address.host() == "me";
    let listing = Listing::new("a.B".into(), urls.map(|url| judge(url, "")), is_own);
    assert_eq!(listing.entries, [judge(urls[2], "").unwrap()]);
    assert_eq!(
        listing.why_none(Some(Protocol::Triple)),
        "no tri:// provider of a.B: h:1 speaks dubbo; an entry is not a provider's URL; \
         me:1 is this proxy"
    );
}

#[test]
fn the_proxy_knows_itself_behind_a_wildcard() {
    let reaches = |address: &str, listen: &str| {
        finder::reaches(&address.parse().unwrap(), listen.parse().unwrap())
    };
    assert!(reaches("127.0.0.1:5", "0.0.0.0:5") && reaches("10.0.0.1:5", "10.0.0.1:5"));
    assert!(!reaches("127.0.0.1:6", "0.0.0.0:5") && !reaches("10.0.0.2:5", "10.0.0.1:5"));
}

#[test]
fn a_port_comes_from_the_service_then_the_endpoints_then_the_instance() {
    let metadata =
        json!({"dubbo.endpoints": r#"[{"port": 2, "protocol": "tri"}]"#, "timestamp": "8"});
    let node = json!({"address": "h", "port": 3, "payload": {"metadata": metadata}});
    let instance = Instance::from_curator(node.to_string().as_bytes()).unwrap();
    let info = json!({"services": {
        "a": {"name": "a.B", "protocol": "tri", "port": 1, "params": {"weight": "5"}},
        "b": {"name": "a.B", "protocol": "tri", "port": -1},
        "c": {"name": "a.B", "protocol": "dubbo", "group": null},
        "d": {"name": "a.Other", "protocol": "dubbo", "port": 4},
    }});
    let exports = instance.exports("shop", &Service::all_in(&info, &wanted("")).unwrap());
    let entries = exports.iter().map(|(_, export)| export.judge(&wanted("")).unwrap());
    let seen = entries.map(|it| (it.address.port(), it.weight, it.started_at));
    assert_eq!(seen.collect::<Vec<_>>(), [(1, 5, Some(8)), (2, 100, Some(8)), (3, 100, Some(8))]);
    assert_eq!(instance.revision(), Err("h:3 exports no service".into()));
}

#[test]
fn weight_rises_while_a_provider_warms_up() {
    let entry = judge("dubbo://h:1?timestamp=1000&warmup=100&weight=50", "").unwrap();
    assert_eq!([0, 1000, 1050, 1100, 9999].map(|now| entry.weight_at(now)), [1, 1, 25, 50, 50]);
    assert_eq!(Entry { weight: 0, ..entry }.weight_at(1050), 0);
}

#[test]
fn calls_follow_weights_and_shun_the_busy() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut wins = |(weight, calls), (other_weight, other_calls)| {
        let mut race = || {
            busyness(weight, calls, random.f64())
                < busyness(other_weight, other_calls, random.f64())
        };
        (0..10_000).filter(|_| race()).count()
    };
    assert!((7300..7700).contains(&wins((300, 0), (100, 0))));
    assert!((800..1200).contains(&wins((100, 8), (100, 0))));
    assert_eq!(wins((0, 0), (1, 1000)), 0);
}

#[test]
fn an_offer_brings_a_back_soon_after_a_restart_unless_it_is_told_otherwise() {
    let heartbeat = |register: &str| {
        let settings = wanted(&format!("register: {{group: own, {register}}}"));
        let offer = Offer::new(&settings, &"10.0.0.1:5".parse().unwrap()).unwrap().unwrap();
        offer.entry("a.B", "", &Default::default(), 1).parameters.remove("heartbeat")
    };
    assert_eq!(heartbeat("protocol: dubbo").unwrap(), "2000");
    assert_eq!(heartbeat("protocol: dubbo, parameters: {heartbeat: 9000}").unwrap(), "9000");
    assert_eq!(heartbeat("protocol: tri"), None);
}

#[test]
fn an_offer_reads_back_as_a_proxy_and_needs_an_address_that_a_can_reach() {
    let settings = wanted("version: '2', register: {group: own, protocol: tri}");
    let offer = |listen: &str| Offer::new(&settings, &listen.parse().unwrap());
    let inherited = judge("tri://h:1?timeout=7", "").unwrap().inherited;
    let entry = offer("10.0.0.1:5").unwrap().unwrap().entry("a.B", "2", &inherited, 1);
    let export = Export::from_node(&entry.node()).unwrap();
    assert_eq!(
        ["group", "version", "timeout"].map(|it| &*export.parameters[it]),
        ["own", "2", "7"]
    );
    assert_eq!(
        export.judge(&settings),
        Err("10.0.0.1:5 is a Backorder proxy, and not a provider".into())
    );
    for listen in ["127.0.0.1:5", "0.0.0.0:5", "[::]:5", "localhost:5"] {
        assert!(offer(listen).unwrap_err().contains("register.address"), "{listen}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (more, why) in [
        ("nacos: ['n:8848']", "either"),
        ("user: u", "go together"),
        ("namespace: n", "registry_group"),
        ("group: '*'", "one value"),
        ("group: g, register: {group: g, protocol: dubbo}", "of the proxy's own"),
    ] {
        assert!(wanted(more).check().unwrap_err().contains(why), "{more}");
    }
    assert_eq!(wanted("").check(), Ok(()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_numbers_give_a_weight_within_the_registered_one(
        weight: i64, timestamp: i64, warmup: i64, now: u64, rest in "[^&]{0,40}",
    ) {
        let url = format!("tri://h:1/?weight={weight}&timestamp={timestamp}&warmup={warmup}&x={rest}");
        let entry = judge(&url, "").unwrap();
        prop_assert!(entry.weight_at(now) <= entry.weight);
        prop_assert_eq!(entry.weight_at(now) == 0, weight <= 0);
    }
}
