//! Where Redis is, and how sure a write must be.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use redis::{ConnectionAddr, ConnectionInfo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::units::{Secret, from_scalar, word};

word! {
    /// When a write counts.
    ///
    /// - `confirmed`: once the replicas have it or, where there is none, the disk.
    /// - `relaxed`: once it is in the primary's memory. A crash or a failover can lose it.
    pub enum Durability {
        Confirmed = "confirmed",
        Relaxed = "relaxed",
    }
}

/// A URL, or the map form.
#[derive(Clone, Debug, PartialEq)]
pub struct RedisSettings {
    pub(super) topology: Topology,
    pub(super) user: Option<String>,
    pub(super) password: Option<Secret>,
    pub(super) database: Option<u32>,
    pub(super) tls: bool,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) cert_and_key_files: Option<[PathBuf; 2]>,
    pub prefix: String,
    pub(super) durability: Durability,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Topology {
    Single(Endpoint),
    Sentinel(SentinelSettings),
    Cluster(Vec<Endpoint>),
}

/// Set exactly one of `url`, `sentinel` and `cluster`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RedisMap {
    /// One server, such as `redis://127.0.0.1:6379/0`. `rediss://` means TLS.
    url: Option<Endpoint>,
    /// A primary that Sentinels watch.
    sentinel: Option<SentinelSettings>,
    /// Some nodes of a Redis Cluster, as `host:port`. The others are found.
    cluster: Option<Vec<Endpoint>>,
    /// An ACL user.
    user: Option<String>,
    password: Option<Secret>,
    /// The database's number. Default: the URL's, or 0.
    database: Option<u32>,
    /// Connect with TLS, to Sentinels too. `ca_file` and `cert_file` imply it.
    #[serde(default)]
    tls: bool,
    /// PEM certificates to trust in place of the system's.
    ca_file: Option<PathBuf>,
    /// A PEM client certificate, for a server that asks for one.
    cert_file: Option<PathBuf>,
    /// The PEM key of `cert_file`.
    key_file: Option<PathBuf>,
    /// Every key starts with this and a colon. Default: `backorder`.
    prefix: Option<String>,
    /// Default: `confirmed`.
    durability: Option<Durability>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SentinelSettings {
    /// The name in `sentinel monitor NAME …`.
    pub name: String,
    /// Every Sentinel, as `host:port`.
    pub addresses: Vec<Endpoint>,
    /// The Sentinels' own ACL user, if they have one.
    pub user: Option<String>,
    /// The Sentinels' own password, if they have one.
    pub password: Option<Secret>,
}

/// `host:port`, or a Redis URL. Its `Debug` hides the password.
#[derive(Clone, Debug)]
pub(super) struct Endpoint(pub ConnectionInfo);

impl PartialEq for Endpoint {
    fn eq(&self, other: &Self) -> bool {
        let a = self.0.redis_settings();
        let b = other.0.redis_settings();
        self.0.addr() == other.0.addr()
            && (a.db(), a.username(), a.password()) == (b.db(), b.username(), b.password())
    }
}

impl FromStr for Endpoint {
    // The text may hold a password, so it is not repeated.
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scheme = if text.contains("://") { "" } else { "redis://" };
        format!("{scheme}{text}").parse().map(Self).map_err(|_| {
            "this is not a Redis address: write it like redis://127.0.0.1:6379, \
             and put a password with special characters under `password`"
        })
    }
}

impl<'de> Deserialize<'de> for Endpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_scalar(deserializer)
    }
}

impl JsonSchema for Endpoint {
    fn schema_name() -> Cow<'static, str> {
        "RedisAddress".into()
    }
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["redis://127.0.0.1:6379"]})
    }
}

impl Topology {
    fn endpoints(&self) -> &[Endpoint] {
        match self {
            Self::Single(endpoint) => std::slice::from_ref(endpoint),
            Self::Sentinel(sentinel) => &sentinel.addresses,
            Self::Cluster(seeds) => seeds,
        }
    }

    pub fn addresses(&self) -> Vec<ConnectionAddr> {
        self.endpoints().iter().map(|endpoint| endpoint.0.addr().clone()).collect()
    }

    /// The user, password and database that the first address holds.
    pub fn login(&self) -> redis::RedisConnectionInfo {
        self.endpoints().first().map(|first| first.0.redis_settings().clone()).unwrap_or_default()
    }
}

impl TryFrom<RedisMap> for RedisSettings {
    type Error = &'static str;
    fn try_from(map: RedisMap) -> Result<Self, Self::Error> {
        let topology = match (map.url, map.sentinel, map.cluster) {
            (Some(url), None, None) => Topology::Single(url),
            (None, Some(sentinel), None) => Topology::Sentinel(sentinel),
            (None, None, Some(seeds)) => Topology::Cluster(seeds),
            _ => return Err("`redis` needs exactly one of `url`, `sentinel` and `cluster`"),
        };
        let addresses = topology.addresses();
        if addresses.is_empty() {
            return Err("the list of addresses is empty: add at least one host:port");
        }
        if matches!(topology, Topology::Cluster(_)) && map.database.unwrap_or(0) != 0 {
            return Err("Redis Cluster has only database 0: remove `database`, and use `prefix`");
        }
        if map.user.is_some() && map.password.is_none() && topology.login().password().is_none() {
            return Err("`user` needs a `password`");
        }
        let cert_and_key_files = match (map.cert_file, map.key_file) {
            (Some(cert), Some(key)) => Some([cert, key]),
            (None, None) => None,
            _ => return Err("`cert_file` and `key_file` go together: set both or neither"),
        };
        let prefix = map.prefix.as_deref().unwrap_or("backorder").trim_end_matches(':');
        if prefix.is_empty() || prefix.contains(['{', '}']) {
            return Err("`prefix` must be a name with no braces, such as backorder");
        }
        let tls = map.tls
            || map.ca_file.is_some()
            || cert_and_key_files.is_some()
            || addresses.iter().any(|address| matches!(address, ConnectionAddr::TcpTls { .. }));
        Ok(Self {
            topology,
            user: map.user,
            password: map.password,
            database: map.database,
            tls,
            ca_file: map.ca_file,
            cert_and_key_files,
            prefix: prefix.to_owned(),
            durability: map.durability.unwrap_or(Durability::Confirmed),
        })
    }
}

impl RedisSettings {
    /// Makes the paths of certificates relative to `folder`.
    pub fn resolve_paths(&mut self, folder: &Path) {
        for path in self.ca_file.iter_mut().chain(self.cert_and_key_files.iter_mut().flatten()) {
            *path = folder.join(&path);
        }
    }
}

/// Says where the ledger is, with no password.
impl fmt::Display for RedisSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let addresses: Vec<_> = self.topology.addresses().iter().map(ToString::to_string).collect();
        match &self.topology {
            Topology::Single(_) => f.write_str("Redis")?,
            Topology::Sentinel(sentinel) => write!(f, "Redis `{}` by Sentinel", sentinel.name)?,
            Topology::Cluster(_) => f.write_str("Redis Cluster")?,
        }
        write!(f, " at {}", addresses.join(", "))
    }
}

impl FromStr for RedisSettings {
    type Err = &'static str;
    fn from_str(url: &str) -> Result<Self, Self::Err> {
        RedisMap { url: Some(url.trim().parse()?), ..RedisMap::default() }.try_into()
    }
}

impl<'de> Deserialize<'de> for RedisSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct UrlOrMap;
        impl<'de> Visitor<'de> for UrlOrMap {
            type Value = RedisSettings;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a URL like redis://127.0.0.1:6379, or a map")
            }
            fn visit_str<E: de::Error>(self, url: &str) -> Result<RedisSettings, E> {
                url.parse().map_err(E::custom)
            }
            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<RedisSettings, M::Error> {
                let map = RedisMap::deserialize(de::value::MapAccessDeserializer::new(map))?;
                map.try_into().map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(UrlOrMap)
    }
}

impl JsonSchema for RedisSettings {
    fn schema_name() -> Cow<'static, str> {
        "RedisSettings".into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = [generator.subschema_for::<Endpoint>(), generator.subschema_for::<RedisMap>()];
        json_schema!({"anyOf": forms})
    }
}
