//! Many services behind one upstream, and the entries that the proxy makes for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::discovery::entry::Export;
use crate::discovery::offered::{ABSENCE_MAX, ENTRIES_MAX, Offered, RETIRE_TIME};
use crate::discovery::{Catalog, Listing, Offer, Protocol, RegistrySettings};
use crate::units::Millis;

const USERS: &str = "dubbo://h:1/a.Users?application=shop&timestamp=10";
const STOCK: &str = "dubbo://h:1/a.Stock?application=shop&timestamp=11&version=2";
const BILLS: &str = "dubbo://k:1/a.Bills?application=bank&timestamp=12";

fn settings(keys: &str) -> RegistrySettings {
    serde_saphyr::from_str(&format!("{{zookeeper: ['zk:2181'], {keys}}}")).unwrap()
}

fn catalog(keys: &str, urls: &[&str]) -> Catalog {
    let wanted = settings(keys);
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for url in urls {
        let service = url.split(['/', '?']).nth(3).unwrap();
        let node: String = form_urlencoded::byte_serialize(url.as_bytes()).collect();
        found.entry(service).or_default().push(Export::from_node(&node).unwrap().judge(&wanted));
    }
    let list =
        |(name, found): (&str, _)| (name.into(), Listing::new(name.into(), found, |_| false));
    let services = found.into_iter().map(list).collect();
    Catalog { registry: Some(Arc::new(wanted)), services, ..Catalog::default() }
}

/// What is registered once `urls` are the providers.
fn after(offered: &mut Offered, keys: &str, urls: &[&str], now: Millis) -> Vec<String> {
    offered.update(&catalog(keys, urls), Protocol::Dubbo, now);
    let wanted = settings(keys);
    let entries = offered.entries(&wanted).into_iter();
    entries.map(|(service, version, _)| format!("{service}:{version}")).collect()
}

/// What A inherits from the proxy's entry, apart from what every entry has.
fn inherited(overrides: &str, urls: &[&str]) -> String {
    let keys = format!(
        "service: a.*, register: {{group: g, protocol: dubbo, parameters: {{{overrides}}}}}"
    );
    let wanted = settings(&keys);
    let offer = Offer::new(&wanted, &"10.0.0.1:5".parse().unwrap()).unwrap().unwrap();
    let mut offered = Offered::default();
    offered.update(&catalog(&keys, urls), Protocol::Dubbo, 0);
    let offered = Offered::from_bytes(&offered.to_bytes());
    let (service, version, inherited) = offered.entries(&wanted).remove(0);
    let plain = Offer::new(
        &settings("service: a.B, register: {group: g, protocol: dubbo}"),
        &offer.address,
    );
    let plain = plain.unwrap().unwrap().entry(service, version, &Default::default(), 1).parameters;
    let all = offer.entry(service, version, &inherited, 1).parameters.into_iter();
    let more = all.filter(|(name, value)| plain.get(name) != Some(value));
    more.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pattern_takes_none_of_dubbos_own_services() {
    let all = settings("service: ['*', grpc.health.v1.Health]");
    assert!(all.covers("org.apache.dubbo.demo.DemoService") && all.covers("grpc.health.v1.Health"));
    assert!(!all.covers("org.apache.dubbo.metadata.MetadataService"));
    assert!(!all.covers("grpc.reflection.v1alpha.ServerReflection"));
}

#[test]
fn a_version_that_is_left_out_means_none_for_one_service_and_any_for_more() {
    let providers = |keys| catalog(keys, &[STOCK]).provided().count();
    assert_eq!(["service: a.Stock", "service: a.*, version: ''"].map(providers), [0, 0]);
    assert_eq!(["service: a.*", "service: [a.Stock, a.B], version: 2"].map(providers), [1, 1]);
    assert_eq!(
        catalog("service: a.*", &[STOCK]).why_none("a.Stock", "3", Some(Protocol::Dubbo)),
        "no dubbo:// provider of a.Stock with group \"\" and version \"3\" in ZooKeeper at \
         zk:2181: h:1 has version \"2\""
    );
}

#[test]
fn a_inherits_what_b_sets_and_nothing_that_is_bs_alone() {
    assert_eq!(inherited("", &[USERS]), "");
    let url = format!(
        "{USERS}&methods=save,find&timeout=5000&retries=0&save.timeout=9000&connect.timeout=1&\
         token=hush&weight=5&actives=2&serialization=kryo&cluster=broadcast&find.cache=a b"
    );
    assert_eq!(inherited("", &[&url]), "retries=0 save.timeout=9000 timeout=5000");
    assert_eq!(inherited("timeout: 1", &[&url]), "retries=0 timeout=1");
}

#[test]
fn a_inherits_from_the_newest_provider_that_has_no_tag() {
    let old = "dubbo://h:1/a.B?timestamp=1&timeout=1";
    let new = "dubbo://h:2/a.B?timestamp=2&timeout=2";
    let grey = "dubbo://h:3/a.B?timestamp=3&timeout=3&dubbo.tag=grey";
    assert_eq!(inherited("", &[old, new, grey]), "timeout=2");
}

#[test]
fn a_service_stays_registered_while_its_application_is_down_and_across_a_restart() {
    let all = ["a.Bills:", "a.Stock:2", "a.Users:"];
    let mut offered = Offered::default();
    assert_eq!(after(&mut offered, "service: a.*", &[USERS, STOCK, BILLS], 0), all);
    assert_eq!(after(&mut offered, "service: a.*", &[BILLS], 1), all);
    let mut offered = Offered::from_bytes(&offered.to_bytes());
    assert_eq!(after(&mut offered, "service: a.*", &[BILLS], ABSENCE_MAX), all);
    assert_eq!(after(&mut offered, "service: a.*", &[BILLS], ABSENCE_MAX + 1), ["a.Bills:"]);
}

#[test]
fn a_service_is_withdrawn_once_its_application_has_run_without_it() {
    let older = "dubbo://old:1/a.Users?application=shop&timestamp=5";
    let newer = "dubbo://new:1/a.Users?application=shop&timestamp=50";
    for (keys, left, stays) in [
        ("service: a.*", USERS, false),
        ("service: a.*", newer, false),
        ("service: a.*", older, true),
        ("service: [a.Users, a.Stock]", USERS, true),
    ] {
        let mut offered = Offered::default();
        after(&mut offered, keys, &[USERS, STOCK], 0);
        // The time counts from the application's return.
        after(&mut offered, keys, &[], 1);
        after(&mut offered, keys, &[left], RETIRE_TIME);
        assert_eq!(after(&mut offered, keys, &[left], 2 * RETIRE_TIME - 1).len(), 2);
        let entries = after(&mut offered, keys, &[left], 2 * RETIRE_TIME);
        assert_eq!(entries.contains(&"a.Stock:2".into()), stays, "{keys}, {left}");
    }
}

#[test]
fn a_first_start_while_b_is_down_registers_what_is_named_or_listed() {
    let keys = "service: [b.Named, a.*], version: 1";
    let only_proxies = ["dubbo://p:1/a.Listed?backorder=true"];
    assert_eq!(after(&mut Offered::default(), keys, &only_proxies, 0), ["b.Named:1", "a.Listed:1"]);
}

#[test]
fn entries_are_bounded_and_hold_no_odd_text() {
    let odd = ["dubbo://h:1/a.B:c?", "dubbo://h:1/a.B?version=1:2", "tri://h:1/a.Triple?"];
    assert_eq!(after(&mut Offered::default(), "service: a.*", &odd, 0), [""; 0]);
    let urls: Vec<_> =
        (0..ENTRIES_MAX + 9).map(|n| format!("dubbo://h:1/a.B?version={n}")).collect();
    let urls: Vec<_> = urls.iter().map(String::as_str).collect();
    assert_eq!(after(&mut Offered::default(), "service: a.*", &urls, 0).len(), ENTRIES_MAX);
}

#[test]
fn a_registry_that_comes_back_empty_costs_no_service_its_providers() {
    let last = catalog("service: a.*", &[USERS, BILLS]);
    let mut next = catalog("service: a.*", &[STOCK, BILLS]);
    assert!(next.keep_lost(&last));
    assert_eq!(next, catalog("service: a.*", &[USERS, STOCK, BILLS]));
    assert!(!next.keep_lost(&last));
}

#[test]
fn a_list_that_shrinks_to_one_name_keeps_its_versions() {
    let mut offered = Offered::default();
    after(&mut offered, "service: [a.Stock, a.Users]", &[USERS, STOCK], 0);
    assert_eq!(after(&mut offered, "service: [a.Stock]", &[STOCK], 1), ["a.Stock:2"]);
    assert_eq!(catalog("service: [a.Stock]", &[STOCK]).provided().count(), 1);
}

#[test]
fn a_service_whose_providers_are_all_disabled_stays_registered_and_gets_no_calls() {
    let disabled = &*format!("{STOCK}&enabled=false");
    let mut offered = Offered::default();
    after(&mut offered, "service: a.*", &[USERS, STOCK], 0);
    for now in [1, 2 * RETIRE_TIME, 2 * ABSENCE_MAX] {
        let entries = after(&mut offered, "service: a.*", &[USERS, disabled], now);
        assert_eq!(entries, ["a.Stock:2", "a.Users:"]);
    }
    let mut next = catalog("service: a.*", &[disabled]);
    assert!(!next.keep_lost(&catalog("service: a.*", &[STOCK])));
    assert_eq!(next.provided().count(), 0);
}

#[test]
fn a_service_whose_providers_may_be_hidden_stays_registered_until_its_name_goes() {
    let mut offered = Offered::default();
    after(&mut offered, "service: a.*", &[USERS, STOCK], 0);
    let may_hide = [("a.Stock".into(), ["2".into()].into())].into();
    let hiding = Catalog { may_hide, ..catalog("service: a.*", &[USERS]) };
    for now in [1, 2 * RETIRE_TIME] {
        offered.update(&hiding, Protocol::Dubbo, now);
        assert_eq!(offered.entries(&settings("service: a.*")).len(), 2);
    }
    assert_eq!(after(&mut offered, "service: a.*", &[USERS], 2 * RETIRE_TIME), ["a.Users:"]);
}
