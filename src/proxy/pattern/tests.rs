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

/// `yaml` has the route's `service`, `method` and `types`.
fn tracked(yaml: &str) -> Route {
    #[derive(serde::Deserialize)]
    struct Written {
        service: Names,
        method: Names,
        types: Option<super::Types>,
    }
    let Written { service, method, types } = serde_saphyr::from_str(yaml).unwrap();
    let pattern = Pattern { service, method: Some(method), types, ..Pattern::default() };
    Route { pattern, is_tracked: true }
}

fn place_of(routes: &[Route], call: impl Into<Request>) -> Option<usize> {
    let call = call.into();
    choose(routes, &call, &call.target().unwrap())
}

#[test]
fn a_pattern_takes_what_it_matches_but_for_the_frameworks_own_calls() {
    let routes = [
        tracked("{service: a.*, method: [save, update*]}"),
        tracked("{service: '*', method: '*'}"),
    ];
    let place = |service, method| {
        place_of(&routes, dubbo::Request::from_json(service, method, "", &[], &json!({})).unwrap())
    };
    assert_eq!(place("a.b.Users", "updateName"), Some(0));
    assert_eq!(place("a.Users", "saveAll"), Some(1));
    assert_eq!(place("a.Users", "$echo"), None);
    assert_eq!(place("org.apache.dubbo.metadata.MetadataService", "getMetadataInfo"), None);
}

#[test]
fn types_pick_an_overload_in_plain_generic_and_json_calls() {
    let routes = ["[a.Outer.User]", "[String, 'long...']", "[]", "[java.util.List]"]
        .map(|types| tracked(&format!("{{service: S, method: m, types: {types}}}")));
    let plain = |method, descriptor, args: Value| {
        let args = args.as_array().unwrap();
        place_of(
            &routes,
            dubbo::Request::from_json("S", method, descriptor, args, &json!({})).unwrap(),
        )
    };
    assert_eq!(plain("m", "La/Outer$User;", json!([{}])), Some(0));
    assert_eq!(plain("m", "Ljava/lang/String;[J", json!(["a", [1]])), Some(1));
    assert_eq!(plain("m", "", json!([])), Some(2));
    assert_eq!(plain("m", "Ljava/util/List;", json!([[]])), Some(3));
    assert_eq!(plain("m", "Lb/a/Outer$User;", json!([{}])), None);
    assert_eq!(plain("m", "La/MyString;[J", json!(["a", [1]])), None);

    let invoke = "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;";
    assert_eq!(plain("$invoke", invoke, json!(["m", ["java.util.List"], [[]]])), Some(3));
    assert_eq!(plain("$invoke", invoke, json!(["m", null, ["a", [1]]])), Some(1));

    for (body, place) in [
        ("{}", Some(0)),
        (r#"["a", [1]]"#, Some(1)),
        ("[{}, {}, {}]", Some(3)),
        ("[[], 1, 2]", None),
    ] {
        let Request::Http(call) = http("application/json", &[]) else { unreachable!() };
        assert_eq!(
            place_of(&routes, triple::Request { body: body.into(), ..call }),
            place,
            "{body}"
        );
    }
}

#[test]
fn a_relaying_route_keeps_its_method_out_of_a_later_pattern_on_every_protocol() {
    for version in [None, Some("2.0.0".to_owned())] {
        let mut routes = [route("?/? relay"), tracked("{service: S, method: '*'}")];
        routes[1].pattern.version = version;
        for call in [grpc("", ""), http("application/json", &[]), dubbo(json!({})).into()] {
            assert_eq!(place_of(&routes, call), Some(0));
        }
    }
}
