//! The `registry` of an upstream.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Protocol;
use super::entry::plain_version;
use crate::units::{Address, Names, Secret};

/// How the names of the services start that Dubbo itself exports.
const BUILT_IN: [&str; 12] = [
    "com.alibaba.cloud.dubbo.",
    "com.alibaba.dubbo.monitor.",
    "grpc.health.",
    "grpc.reflection.",
    "io.grpc.health.",
    "io.grpc.reflection.",
    "org.apache.dubbo.metadata.",
    "org.apache.dubbo.metrics.",
    "org.apache.dubbo.monitor.",
    "org.apache.dubbo.registry.",
    "org.apache.dubbo.remoting.",
    "org.apache.dubbo.rpc.",
];

/// Whether Dubbo or gRPC exports the service by itself.
pub fn is_built_in_service(service: &str) -> bool {
    BUILT_IN.iter().any(|start| service.starts_with(start))
}

/// Where B's providers register, and which of them to take.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegistrySettings {
    /// The ZooKeeper servers.
    #[serde(default)]
    pub zookeeper: Vec<Address>,
    /// The Nacos servers, by their HTTP port.
    #[serde(default)]
    pub nacos: Vec<Address>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// The id of a Nacos namespace.
    pub namespace: Option<String>,
    /// Dubbo's `dubbo.registry.group`, which is not the service's group.
    pub registry_group: Option<String>,
    /// B's interfaces: one name, a list, or a pattern with `*`.
    pub service: Names,
    /// B's service group. Left out: providers that have none.
    #[serde(default)]
    pub group: String,
    /// B's service version. Left out: with one `service`, providers that have none; with a list or
    /// a pattern, those of the version that each call names.
    pub version: Option<String>,
    /// B's application. With it, only that application's instances are taken.
    pub application: Option<String>,
    /// The `dubbo.tag` of calls that carry none.
    pub tag: Option<String>,
    /// Adds each provider's token to its calls, so whoever reaches the proxy passes B's token check.
    #[serde(default)]
    pub send_token: bool,
    /// Registers the proxy as a provider of each service, in a group of its own.
    pub register: Option<RegisterSettings>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegisterSettings {
    /// The service group that A changes to. B is still sent its own.
    pub group: String,
    /// What A is to speak, which B must serve too.
    pub protocol: Protocol,
    /// Where A reaches this proxy. `listen` unless set.
    pub address: Option<Address>,
    /// Parameters for A to inherit in place of B's, such as `retries`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
}

/// Of the upstreams that cover a service, the one with the greatest takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    has_version: bool,
    has_group: bool,
    is_named: bool,
    pattern_len: usize,
}

impl Fit {
    /// Whether the upstream has the version and the group that were asked for.
    pub fn serves(self) -> bool {
        self.has_version && self.has_group
    }
}

impl RegistrySettings {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_name = |name: &String| !name.is_empty() && !name.contains(['/', ' ', '*']);
        let own_group = self.register.as_ref().map(|register| &register.group);
        if self.zookeeper.is_empty() == self.nacos.is_empty() {
            Err("`registry` needs the servers of either `zookeeper` or `nacos`")
        } else if self.servers().iter().any(|server| server.as_str().contains('@')) {
            Err("a registry's address is HOST:PORT: move the rest to `user` and `password`")
        } else if self.user.is_some() != self.password.is_some() {
            Err("`user` and `password` go together: set both or neither")
        } else if self.namespace.is_some() && self.nacos.is_empty() {
            Err("ZooKeeper has no `namespace`: its root is `registry_group`")
        } else if self.service.iter().any(|it| it.is_empty() || it.contains(['/', ' ', ','])) {
            Err("`service` takes a name like com.acme.OrderService, a pattern like com.acme.*, \
                 or a list like [a, b]")
        } else if !self.application.iter().all(is_name) {
            Err("`application` takes one name: leave it out to find every application")
        } else if self.version.iter().chain([&self.group]).any(|it| it.contains(['*', ','])) {
            Err("`group` and `version` each take one value: use an upstream for each")
        } else if own_group.is_some_and(|own| !is_name(own) || *own == self.group) {
            Err("`register.group` must be a group of the proxy's own, like backorder: \
                 in B's group, some calls would pass the proxy by")
        } else {
            Ok(())
        }
    }

    /// Whether `service` is one of B's. A pattern takes none of Dubbo's own.
    pub fn covers(&self, service: &str) -> bool {
        self.service.matches(service) && (!is_built_in_service(service) || self.names(service))
    }

    /// Whether `service` is one name, whose providers take every call. A list of one is still a list.
    pub fn has_one_service(&self) -> bool {
        self.service.only().is_some() && !self.service.is_list()
    }

    /// Whether `service` is written out, and not only matched by a pattern.
    pub fn names(&self, service: &str) -> bool {
        self.service.literals().any(|name| name == service)
    }

    /// How well these settings suit `service`, which may be a pattern. None if they do not cover it.
    pub fn fit(&self, service: &str, version: Option<&str>, group: Option<&str>) -> Option<Fit> {
        let is_own = |group| self.register.as_ref().is_some_and(|it| it.group == group);
        let versions = self.fixed_version().zip(version.map(plain_version));
        self.covers(service).then(|| Fit {
            has_version: versions.is_none_or(|(own, asked)| own == asked),
            has_group: group.is_none_or(|group| group == self.group || is_own(group)),
            is_named: self.names(service),
            pattern_len: self.service.matching(service).map(str::len).max().unwrap_or(0),
        })
    }

    /// B's group, and the proxy's own.
    pub fn groups(&self) -> (&str, Option<&str>) {
        (&self.group, self.register.as_ref().map(|register| register.group.as_str()))
    }

    /// The version that providers must have. None if each call chooses.
    pub fn fixed_version(&self) -> Option<&str> {
        self.version.as_deref().map(plain_version).or(self.has_one_service().then_some(""))
    }

    /// What is looked for and where, for a message.
    pub fn sought(&self, service: &str, version: Option<&str>) -> String {
        let version = version.map(|it| format!(" and version {it:?}")).unwrap_or_default();
        let among = self.application.as_ref().map(|it| format!(" among the instances of {it}"));
        let among = among.unwrap_or_default();
        format!("{service} with group {:?}{version}{among} in {self}", self.group)
    }

    fn servers(&self) -> &[Address] {
        if self.nacos.is_empty() { &self.zookeeper } else { &self.nacos }
    }

    /// The servers as one string, which is how both clients take them.
    pub(super) fn server_list(&self) -> String {
        self.servers().iter().map(Address::as_str).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for RegistrySettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.nacos.is_empty() { "ZooKeeper" } else { "Nacos" };
        write!(f, "{kind} at {}", self.server_list())
    }
}
