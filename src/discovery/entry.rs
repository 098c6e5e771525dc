//! One provider, as a registry describes it.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use super::RegistrySettings;
use super::inherited::Inherited;
use crate::units::{Address, Millis, Secret, word};

/// The version that a Triple provider tries first for a call that names none. Consumers on Dubbo 3.0
/// and 3.1 rely on that, and never send it.
pub const DEFAULT_VERSION: &str = "1.0.0";
const WEIGHT_DEFAULT: u32 = 100;
const WARM_UP_DEFAULT: Millis = 600_000;
/// The parameter by which a proxy's own registration is known.
pub(super) const PROXY_MARK: &str = "backorder";

word! {
    pub enum Protocol {
        Dubbo = "dubbo",
        Triple = "tri",
    }
}

pub(super) type Parameters = HashMap<String, String>;

/// Why a registered provider gets no calls. It never holds a token.
pub(super) type Skipped = String;

word! {
    /// Why a provider that is registered gets no calls for now.
    pub enum OutOfService {
        Disabled = "disabled",
        Unhealthy = "unhealthy",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub address: Address,
    /// None if unknown, as it is from DNS.
    pub protocol: Option<Protocol>,
    /// Empty if it has none.
    pub version: String,
    pub application: String,
    pub inherited: Inherited,
    pub weight: u32,
    pub started_at: Option<Millis>,
    pub warm_up: Millis,
    pub tag: Option<String>,
    /// Only with `send_token`.
    pub token: Option<Secret>,
    pub out_of_service: Option<OutOfService>,
}

/// A service on a port: what both registries and both levels come down to.
pub(super) struct Export {
    pub protocol: String,
    pub host: String,
    pub port: String,
    pub parameters: Parameters,
    /// By the registry's own flags.
    pub out_of_service: Option<OutOfService>,
}

impl Entry {
    pub fn at(address: Address) -> Self {
        let weight = WEIGHT_DEFAULT;
        Self {
            address,
            protocol: None,
            version: String::new(),
            application: String::new(),
            inherited: Inherited::default(),
            weight,
            started_at: None,
            warm_up: 0,
            tag: None,
            token: None,
            out_of_service: None,
        }
    }
}

impl Export {
    /// From the name of a ZooKeeper node: a URL, form-encoded once as a whole.
    pub fn from_node(name: &str) -> Result<Self, Skipped> {
        let spaced = name.replace('+', " ");
        let url = percent_encoding::percent_decode_str(&spaced).decode_utf8_lossy();
        let (place, query) = url.split_once('?').unwrap_or((&url, ""));
        let parsed = place.split_once("://").and_then(|(protocol, rest)| {
            let authority = rest.split('/').next()?.rsplit('@').next()?;
            let (host, port) = authority.rsplit_once(':')?;
            let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
            let parameters = pairs.map(|(name, value)| (name.into(), value.into())).collect();
            Some(Self {
                protocol: protocol.into(),
                host: host.into(),
                port: port.into(),
                parameters,
                out_of_service: None,
            })
        });
        parsed.ok_or_else(|| "an entry is not a provider's URL".into())
    }

    pub fn judge(&self, wanted: &RegistrySettings) -> Result<Entry, Skipped> {
        let address = address_of(&self.host, &self.port)?;
        let get =
            |name: &str| self.parameters.get(name).map(String::as_str).filter(|it| !it.is_empty());
        let is = |name, value: &str| get(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        let number =
            |name| get(name).and_then(|it| it.parse::<i64>().ok()).map(|it| it.max(0) as u64);
        let group = get("group").unwrap_or("");
        let version = plain_version(get("version").unwrap_or(""));
        let Ok(protocol) = self.protocol.parse() else {
            return Err(format!("{address} speaks {:?}", clip(&self.protocol)));
        };
        if get(PROXY_MARK).is_some() {
            return Err(format!("{address} is a Backorder proxy, and not a provider"));
        }
        if group != wanted.group || wanted.fixed_version().is_some_and(|it| it != version) {
            let group = clip(group);
            let version = clip(version);
            return Err(format!("{address} has group {group:?} and version {version:?}"));
        }
        let is_disabled = is("enabled", "false") || is("disabled", "true");
        Ok(Entry {
            address,
            protocol: Some(protocol),
            version: version.into(),
            application: get("application").unwrap_or("").into(),
            inherited: Inherited::among(&self.parameters),
            weight: number("weight").map_or(WEIGHT_DEFAULT, |it| it.try_into().unwrap_or(u32::MAX)),
            started_at: number("timestamp").filter(|at| *at > 0),
            warm_up: number("warmup").unwrap_or(WARM_UP_DEFAULT),
            tag: get("dubbo.tag").map(String::from),
            token: get("token").filter(|_| wanted.send_token).and_then(|it| it.parse().ok()),
            out_of_service: is_disabled.then_some(OutOfService::Disabled).or(self.out_of_service),
        })
    }
}

/// Dubbo writes an IPv6 address with or without brackets.
pub(super) fn address_of(host: &str, port: &str) -> Result<Address, Skipped> {
    let text = match host.parse::<Ipv6Addr>() {
        Ok(host) => format!("[{host}]:{port}"),
        Err(_) => format!("{host}:{port}"),
    };
    let is_usable = text.len() <= 260 && !text.contains('@') && port != "0";
    text.parse().ok().filter(|_| is_usable).ok_or_else(|| "an entry has no usable address".into())
}

/// A provider reads `0.0.0` and `*` as no version.
pub fn plain_version(version: &str) -> &str {
    if matches!(version, "0.0.0" | "*") { "" } else { version }
}

/// Whether a registry's text can go into the proxy's own entry, where `&` or `:` would end it.
pub(super) fn is_plain(text: &str) -> bool {
    text.len() <= 256 && text.chars().all(|it| it.is_alphanumeric() || "._$-".contains(it))
}

pub(super) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(100)]
}
