//! The top of the YAML file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::admin::AdminSettings;
use super::drain::DrainSettings;
use super::error::Problem;
use super::routes::RouteSettings;
use super::yaml::or_default;
use crate::call::memory;
use crate::discovery::Offer;
use crate::history::History;
use crate::net::{Networks, ServerTlsSettings};
use crate::notify::ChannelSettings;
use crate::store::redis::RedisSettings;
use crate::telemetry::{LogSettings, TraceSettings};
use crate::units::{Address, Period, Size};
use crate::upstream::UpstreamSettings;

pub const MESSAGE_BYTES_DEFAULT: usize = 8 << 20;
const MESSAGE_BYTES_MAX: u64 = 128 << 20;
const TIMEOUT_MAX: Period = Period(3_600_000);

/// The settings of Backorder, a proxy for Apache Dubbo.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Where A calls: dubbo://, Triple and HTTP on one port.
    #[serde(default = "default_listen")]
    pub listen: Address,
    #[schemars(with = "Option<ServerTlsSettings>")]
    pub tls: Option<Spanned<ServerTlsSettings>>,
    /// The networks that may connect to `listen`. Left out: all.
    pub allow: Option<Networks>,
    #[serde(default, deserialize_with = "or_default")]
    pub drain: DrainSettings,
    #[serde(default, deserialize_with = "or_default")]
    pub admin: AdminSettings,
    #[serde(default = "default_store", deserialize_with = "store_or_default")]
    #[schemars(with = "StoreSettings")]
    pub store: Spanned<StoreSettings>,
    /// The largest call or reply that is taken. 8MiB unless set, as in Dubbo.
    #[schemars(with = "Option<Size>")]
    pub max_message: Option<Spanned<Size>>,
    /// How much the calls and replies under way may hold in memory, all together. 1GiB unless set.
    #[schemars(with = "Option<Size>")]
    pub max_buffered: Option<Spanned<Size>>,
    /// The systems that get the calls, by name. A call that no route takes goes to the one whose
    /// `registry.service` covers it, or to the only one.
    #[schemars(with = "BTreeMap<String, UpstreamSettings>")]
    pub upstreams: BTreeMap<String, Spanned<UpstreamSettings>>,
    /// The first that matches a call takes it.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "Vec<RouteSettings>")]
    pub routes: Vec<Spanned<RouteSettings>>,
    /// The targets of alerts, by name.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "BTreeMap<String, ChannelSettings>")]
    pub notify: BTreeMap<String, Spanned<ChannelSettings>>,
    #[serde(default, deserialize_with = "or_default")]
    pub log: LogSettings,
    /// Sends a span for each tracked call and each resend to an OpenTelemetry collector.
    pub traces: Option<TraceSettings>,
}

fn store_or_default<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Spanned<StoreSettings>, D::Error> {
    Option::deserialize(from).map(|store| store.unwrap_or_else(default_store))
}

fn default_listen() -> Address {
    Address::loopback(20880)
}

fn default_store() -> Spanned<StoreSettings> {
    Spanned::new(StoreSettings::default(), Location::UNKNOWN, Location::UNKNOWN)
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct StoreSettings {
    /// The folder of the embedded store, relative to this file. `data` unless set.
    pub path: Option<PathBuf>,
    /// Keeps the ledger in Redis, where replicas can share it.
    pub redis: Option<RedisSettings>,
    #[serde(deserialize_with = "or_default")]
    pub history: HistorySettings,
}

/// How much is kept of closed batches, for all routes together.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HistorySettings {
    /// 7d unless set.
    pub keep: Option<Period>,
    /// 1GiB unless set; 256MiB on Redis.
    pub max_size: Option<Size>,
}

pub(super) fn store_folder(path: Option<&Path>) -> &Path {
    path.unwrap_or(Path::new("data"))
}

impl StoreSettings {
    pub fn folder(&self) -> &Path {
        store_folder(self.path.as_deref())
    }

    pub fn history(&self) -> History {
        let default_size = Size(if self.redis.is_some() { 256 << 20 } else { 1 << 30 });
        History {
            keep: self.history.keep.unwrap_or(Period(7 * 86_400_000)),
            bytes_max: self.history.max_size.unwrap_or(default_size).0,
        }
    }

    pub fn default_backlog(&self) -> Size {
        Size(if self.redis.is_some() { 1 << 30 } else { 8 << 30 })
    }
}

impl Settings {
    pub fn message_bytes_max(&self) -> usize {
        self.max_message.as_ref().map_or(MESSAGE_BYTES_DEFAULT, |size| size.value.0 as usize)
    }

    pub fn buffered_bytes_max(&self) -> usize {
        self.max_buffered.as_ref().map_or(memory::LIMIT_DEFAULT, |size| size.value.0 as usize)
    }

    /// What the proxy registers, once it is bound to `listen`.
    pub fn offers(&self, listen: &Address) -> Result<Vec<Offer>, &'static str> {
        self.upstreams.values().filter_map(|it| it.value.offer(listen).transpose()).collect()
    }

    fn check_source(&self, upstream: &UpstreamSettings) -> Result<(), &'static str> {
        match (upstream.addresses.is_empty(), &upstream.dns, &upstream.registry) {
            (true, None, None) => {
                Err("`addresses` is empty: list at least one, or set `dns` or `registry`")
            }
            (false, None, None) | (true, Some(_), None) => Ok(()),
            (true, None, Some(registry)) => {
                registry.check().and(upstream.offer(&self.listen).map(drop))
            }
            _ => {
                Err("an upstream takes one of `addresses`, `dns` and `registry`: remove the others")
            }
        }
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        if self.store.value.path.is_some() && self.store.value.redis.is_some() {
            let remedy = "`store` has both `path` and `redis`: keep one. \
                          `backorder migrate` moves a ledger from one to the other";
            return Err(Problem::at(&self.store, remedy));
        }
        self.admin.check_tokens()?;
        if self.upstreams.is_empty() {
            return Err(Problem(None, "`upstreams` is empty: name at least one".into()));
        }
        for upstream in self.upstreams.values() {
            self.check_source(&upstream.value).map_err(|why| Problem::at(upstream, why))?;
            if upstream.value.addresses.contains(&self.listen) {
                return Err(Problem::at(upstream, "this is the proxy's own address: give B's"));
            }
            if !(Period(1)..=TIMEOUT_MAX).contains(&upstream.value.timeout) {
                return Err(Problem::at(upstream, "`timeout` must be from 1ms to 1h"));
            }
        }
        if self.drain.delay.max(self.drain.timeout) > TIMEOUT_MAX {
            return Err(Problem(
                None,
                "`drain.delay` and `drain.timeout` must be 1h or less".into(),
            ));
        }
        if let Some(size) = &self.max_buffered
            && self.buffered_bytes_max() / 8 < self.message_bytes_max()
        {
            return Err(Problem::at(size, "`max_buffered` must be at least 8 times `max_message`"));
        }
        match &self.max_message {
            Some(size) if !(1024..=MESSAGE_BYTES_MAX).contains(&size.value.0) => {
                Err(Problem::at(size, "`max_message` must be from 1KiB to 128MiB"))
            }
            _ => Ok(()),
        }
    }
}
