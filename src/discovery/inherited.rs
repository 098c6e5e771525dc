//! The parameters of B's entry that shape a consumer, and that the proxy's entry passes on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::{Parameters, is_plain};

/// Those that count for each provider, such as `actives`, would mean less for one proxy than for
/// all of B.
const NAMES: [&str; 9] =
    ["async", "cache", "cluster", "payload", "retries", "return", "sent", "timeout", "validation"];
/// The others, such as `broadcast`, would send one call to every replica.
const CLUSTERS: [&str; 5] = ["available", "failback", "failfast", "failover", "failsafe"];
const PARAMETERS_MAX: usize = 512;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inherited(BTreeMap<String, String>);

impl Inherited {
    pub(super) fn among(parameters: &Parameters) -> Self {
        // `connect.timeout` is no method's. Dubbo 2.6 writes a provider's defaults as `default.timeout`.
        let is_method = |name: &str| {
            let methods = parameters.get("methods");
            name == "default" || methods.is_none_or(|all| all.split(',').any(|it| it == name))
        };
        let passes = |(key, value): &(&String, &String)| {
            let (method, name) = split(key);
            NAMES.contains(&name)
                && method.is_none_or(is_method)
                && (name != "cluster" || CLUSTERS.contains(&value.as_str()))
                && is_plain(key)
                && is_plain(value)
        };
        let mut passed: Vec<_> = parameters.iter().filter(passes).collect();
        passed.sort_by_key(|(key, _)| split(key));
        let passed = passed.into_iter().take(PARAMETERS_MAX);
        Self(passed.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// An override of `timeout` holds for every method, so it replaces B's `save.timeout` too.
    pub(super) fn overridden_by(
        &self,
        overrides: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        let mut all = self.0.clone();
        all.retain(|key, _| !overrides.contains_key(split(key).1));
        all.extend(overrides.clone());
        all
    }
}

/// `save.timeout` into the method and the parameter's name.
fn split(key: &str) -> (Option<&str>, &str) {
    key.split_once('.').map_or((None, key), |(method, name)| (Some(method), name))
}
