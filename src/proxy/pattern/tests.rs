use backorder_codec::{Request, dubbo, triple};
use serde_json::{Value, json};

use super::{Candidate, Pattern, choose};
use crate::units::Names;

struct Route {
    pattern: Pattern,
    is_tracked: bool,
}

impl Candidate for Route {
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    fn is_tracked(&self) -> bool {
        self.is_tracked
    }
}

/// `group/version`, where `?` leaves one out. A route that only relays ends with ` relay`.
fn route(text: &str) -> Route {
    let names = text.trim_end_matches(" relay");
    let (group, version) = names.split_once('/').unwrap();
    let setting = |name: &str| (name != "?").then(|| name.to_owned());
    let pattern = Pattern {
        service: Names::from_iter(["S"]),
        method: Some(Names::from_iter(["m"])),
        types: None,
        group: setting(group),
        version: setting(version),
    };
    Route { pattern, is_tracked: names == text }
}

fn chosen<'a>(routes: &[&'a str], call: &Request) -> Option<&'a str> {
    let parsed: Vec<_> = routes.iter().map(|text| route(text)).collect();
    choose(&parsed, call, &call.target().unwrap()).map(|at| routes[at])
}

fn http(content_type: &str, pairs: &[(&str, &str)]) -> Request {
    let pairs = pairs.iter().copied().chain([("content-type", content_type)]);
    let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    triple::Request { path: "/S/m".into(), headers: headers.collect(), body: Default::default() }
        .into()
}

fn grpc(group: &str, version: &str) -> Request {
    let pairs = [("tri-service-group", group), ("tri-service-version", version)];
    let given: Vec<_> = pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    http("application/grpc", &given)
}

fn dubbo(attachments: Value) -> dubbo::Request {
    dubbo::Request::from_json("S", "m", "", &[], &attachments).unwrap()
}

#[test]
fn a_triple_call_with_no_version_goes_to_none_then_to_the_default_then_to_any() {
    for call in [grpc("", ""), grpc("", "0.0.0"), http("application/json", &[])] {
        assert_eq!(chosen(&["?/2.0.0", "?/1.0.0", "?/0.0.0"], &call), Some("?/0.0.0"));
        assert_eq!(chosen(&["?/2.0.0", "?/1.0.0", "?/?"], &call), Some("?/1.0.0"));
        assert_eq!(chosen(&["?/2.0.0", "?/3.0.0"], &call), Some("?/2.0.0"));
        assert_eq!(chosen(&["?/2.0.0", "?/? relay"], &call), Some("?/2.0.0"));
    }
}

#[test]
fn a_triple_call_with_no_group_falls_back_on_any_group() {
    assert_eq!(chosen(&["eu/2.0.0", "eu/1.0.0"], &grpc("", "")), Some("eu/1.0.0"));
    assert_eq!(chosen(&["eu/1.0.0", "us/2.0.0"], &grpc("", "2.0.0")), Some("us/2.0.0"));
    assert_eq!(chosen(&["eu/1.0.0", "us/2.0.0"], &grpc("us", "")), Some("us/2.0.0"));
    assert_eq!(chosen(&["eu/?", "?/? relay"], &grpc("", "")), Some("eu/?"));
}

#[test]
fn the_fallback_takes_no_call_from_a_route_that_is_meant_for_it() {
    let call = grpc("", "");
    for meant in ["?/?", "?/0.0.0 relay", "?/1.0.0 relay"] {
        assert_eq!(chosen(&["?/2.0.0", meant], &call), Some(meant));
    }
    for meant in ["?/?", "/? relay"] {
        assert_eq!(chosen(&["eu/?", meant], &call), Some(meant));
    }
}

#[test]
fn a_call_that_names_another_version_or_group_is_left_to_that_service() {
    assert_eq!(chosen(&["?/1.0.0"], &grpc("", "2.0.0")), None);
    assert_eq!(chosen(&["eu/?"], &grpc("us", "")), None);
}

#[test]
fn the_rest_headers_count_only_outside_grpc() {
    let routes = ["?/1.0.0", "?/2.0.0"];
    let version = [("rest-service-version", "2.0.0")];
    assert_eq!(chosen(&routes, &http("application/json", &version)), Some("?/2.0.0"));
    assert_eq!(chosen(&routes, &http("application/grpc", &version)), Some("?/1.0.0"));
}

#[test]
fn dubbo_has_no_fallback_and_three_ways_to_say_no_version() {
    for version in ["", "0.0.0", "*"] {
        let call = dubbo(json!({"version": version})).into();
        assert_eq!(chosen(&["?/1.0.0", "eu/?"], &call), None);
        assert_eq!(chosen(&["?/1.0.0", "?/0.0.0"], &call), Some("?/0.0.0"));
    }
}

#[test]
fn on_dubbo_the_attached_version_counts_where_the_head_has_another() {
    let call = dubbo(json!({})).with_attachments(|_| [("version", Some("1.0.0"))]).unwrap();
    assert_eq!(call.target().unwrap().version, "0.0.0");
    assert_eq!(chosen(&["?/1.0.0", "?/? relay"], &call.into()), Some("?/1.0.0"));
}
