use std::time::{Duration, Instant};

use super::*;
use crate::proxy::Pattern;
use crate::traffic::Protocol;

struct Tracked(Pattern);

impl Candidate for Tracked {
    fn pattern(&self) -> &Pattern {
        &self.0
    }

    fn is_tracked(&self) -> bool {
        true
    }
}

/// The hint of a route for version 1 of `methods`. Each call is a method, a version and its minute.
fn hint(methods: &[&str], calls: &[(&str, &str, u64)]) -> Option<String> {
    let name: Arc<str> = "users".into();
    let route = Tracked(Pattern {
        service: Names::from_iter(["a.Users"]),
        method: Some(Names::from_iter(methods)),
        version: Some("1".into()),
        ..Pattern::default()
    });
    let start = Instant::now();
    let seen = calls.iter().map(|&(method, version, minute)| {
        let signature = Signature {
            protocol: Protocol::Dubbo,
            service: "a.Users".into(),
            method: method.into(),
            version: version.into(),
            group: String::new(),
            types: None,
        };
        let handling = match methods.contains(&method) && version == "1" {
            true => Handling::Tracked(name.clone()),
            false => Handling::Relayed(None),
        };
        Seen::at(signature, handling, start + Duration::from_secs(60 * minute))
    });
    hint_for(&name, &route, &seen.collect::<Vec<_>>()).map(|hint| hint.to_string())
}

#[test]
fn a_route_that_has_stopped_matching_gets_a_hint() {
    assert_eq!(hint(&["save"], &[("save", "1", 0), ("save", "2", 4)]), None);
    assert_eq!(hint(&["save"], &[("save", "1", 60), ("save", "2", 0)]), None);
    assert_eq!(
        hint(&["save"], &[("save", "1", 0), ("save", "2", 6)]).unwrap(),
        "users matches no call, while a.Users.save is not tracked: change `version` from 1 to 2"
    );
}

#[test]
fn one_wrong_name_in_a_list_gets_a_hint() {
    let calls = [("save", "1", 0), ("saves", "1", 0), ("update", "1", 0)];
    assert_eq!(hint(&["save", "update"], &calls), None);
    assert_eq!(
        hint(&["save", "udpate"], &calls).unwrap(),
        "users (udpate) matches no call, while a.Users.update is not tracked: \
         change `method` from udpate to update"
    );
}
