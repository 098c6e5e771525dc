//! The `from` of a route.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::net::ClientTlsSettings;
use crate::units::{Count, Period, Secret};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromSettings {
    /// The broker, such as `amqp://user:password@host:5672/%2f`, or `amqps://` for TLS.
    pub rabbitmq: Secret,
    /// It must exist: the proxy declares nothing.
    pub queue: String,
    /// With `amqps://`. Left out: the system's authorities are trusted.
    pub tls: Option<ClientTlsSettings>,
    /// With `request.items`: how messages are gathered into one call.
    pub batch: Option<BatchSettings>,
    /// The most calls that B has for the first time at once. 8 unless set.
    pub concurrency: Option<Count>,
    /// The most messages that are held and not yet recorded. Three batches unless set, or 32.
    pub prefetch: Option<Count>,
    /// Shows and exports the messages that cannot be parsed whole, with any secret in them.
    #[serde(default)]
    pub show_unreadable: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct BatchSettings {
    /// The most messages in a call. 100 unless set.
    pub max: Count,
    /// How long a message waits for others. 20ms unless set.
    pub wait: Period,
}

impl Default for BatchSettings {
    fn default() -> Self {
        Self { max: Count(100), wait: Period(20) }
    }
}
