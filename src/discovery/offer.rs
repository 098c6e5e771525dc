//! What the proxy publishes of itself.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::entry::PROXY_MARK;
use super::inherited::Inherited;
use super::{Protocol, RegistrySettings};
use crate::units::{Address, Millis, Names};

/// On dubbo://, a Java consumer that has found a port closed dials it again only at the longer of
/// these two times, and both are a minute by default. It also hangs up after three silent heartbeats.
const QUICK_RECONNECT: [(&str, &str); 2] =
    [("heartbeat", "2000"), ("dubbo.application.least-reconnect-duration", "2000")];

/// What all the entries of one upstream have in common.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub(super) registry: RegistrySettings,
    pub(super) group: String,
    pub(super) protocol: Protocol,
    pub(super) address: Address,
    overrides: BTreeMap<String, String>,
}

/// The proxy as a provider of one version of one service.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OwnEntry {
    pub service: String,
    pub version: String,
    pub group: String,
    pub protocol: Protocol,
    pub address: Address,
    pub parameters: BTreeMap<String, String>,
}

impl Offer {
    /// None unless the settings say to register.
    pub fn new(
        registry: &RegistrySettings,
        listen: &Address,
    ) -> Result<Option<Self>, &'static str> {
        let Some(register) = &registry.register else { return Ok(None) };
        let address = register.address.clone().unwrap_or_else(|| listen.clone());
        let host = address.host();
        let ip = host.parse::<IpAddr>();
        if host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified()) {
            return Err("A cannot reach the proxy at a loopback or wildcard address: \
                        set `register.address` to this machine's, like 10.0.0.5:20880");
        }
        let overrides = register.parameters.clone();
        if overrides.iter().any(|(name, value)| name.contains(['&', '=']) || value.contains('&')) {
            return Err("`register.parameters` cannot hold `&`: give each parameter its own key");
        }
        let group = register.group.clone();
        let protocol = register.protocol;
        // These settings only choose among B's services and providers, so they are cleared: a reload
        // may change them.
        let registry = RegistrySettings {
            service: Names::default(),
            application: None,
            tag: None,
            send_token: false,
            ..registry.clone()
        };
        Ok(Some(Self { registry, group, protocol, address, overrides }))
    }

    /// `started_at` tells this entry from one that a crashed proxy left behind.
    pub(super) fn entry(
        &self,
        service: &str,
        version: &str,
        inherited: &Inherited,
        started_at: Millis,
    ) -> OwnEntry {
        let defaults =
            [("serialization", "hessian2"), ("prefer.serialization", "hessian2"), ("warmup", "0")];
        let own = [
            ("application", "backorder"),
            (PROXY_MARK, "true"),
            ("category", "providers"),
            ("dubbo", "2.0.2"),
            ("group", &self.group),
            ("interface", service),
            ("path", service),
            ("protocol", self.protocol.as_str()),
            ("side", "provider"),
            ("timestamp", &started_at.to_string()),
            ("version", version),
        ];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let mut parameters = BTreeMap::from(defaults.map(owned));
        if self.protocol == Protocol::Dubbo {
            parameters.extend(QUICK_RECONNECT.map(owned));
        }
        parameters.extend(inherited.overridden_by(&self.overrides));
        parameters.extend(own.map(owned));
        parameters.retain(|_, value| !value.is_empty());
        OwnEntry {
            service: service.into(),
            version: version.into(),
            group: self.group.clone(),
            protocol: self.protocol,
            address: self.address.clone(),
            parameters,
        }
    }
}

impl OwnEntry {
    /// The name of its ZooKeeper node.
    pub fn node(&self) -> String {
        let Self { protocol, address, service, parameters, .. } = self;
        let query: Vec<_> =
            parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let url = format!("{protocol}://{address}/{service}?{}", query.join("&"));
        form_urlencoded::byte_serialize(url.as_bytes()).collect()
    }

    pub fn is_for_same_service(&self, other: &Self) -> bool {
        self.service == other.service && self.version == other.version
    }
}
