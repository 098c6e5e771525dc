//! Publishes persistent messages, and waits for the broker's word on each.

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Confirmation, ExchangeKind};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::consuming::look_at;
use super::endpoint::{Endpoint, Link, answer, short_name};
use crate::broker::{BrokerError, Publisher};
use crate::net::ClientTlsSettings;
use crate::units::Secret;

const CONNECTION_NAME: &str = "backorder: outcomes";
const PERSISTENT: u8 = 2;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublishSettings {
    /// Such as `amqp://user:password@host:5672/%2f`, or `amqps://` for TLS.
    url: Secret,
    /// Left out or empty: the default exchange, on which `routing_key` names a queue.
    #[serde(default)]
    exchange: String,
    #[serde(default)]
    routing_key: String,
    /// With `amqps://`. Left out: the system's authorities are trusted.
    tls: Option<ClientTlsSettings>,
}

/// Its connection is apart from any consumer's, since a broker that is short of memory or disk
/// stops reading from connections that publish.
pub struct RabbitPublisher {
    endpoint: Endpoint,
    exchange: ShortString,
    routing_key: ShortString,
    link: Mutex<Option<Link>>,
}

impl RabbitPublisher {
    /// Connects to nothing. Relative paths start at `folder`.
    pub fn new(settings: &PublishSettings, folder: &Path) -> Result<Self, String> {
        if settings.exchange.is_empty() && settings.routing_key.is_empty() {
            return Err("add an `exchange`, or a `routing_key` that names a queue".into());
        }
        Ok(Self {
            endpoint: Endpoint::new(&settings.url, settings.tls.as_ref(), folder)?,
            exchange: short_name("exchange", &settings.exchange)?,
            routing_key: short_name("routing_key", &settings.routing_key)?,
            link: Mutex::default(),
        })
    }

    async fn connect(&self) -> Result<Link, BrokerError> {
        let link = self.endpoint.connect(CONNECTION_NAME).await?;
        answer(link.channel.confirm_select(Default::default())).await?;
        Ok(link)
    }

    async fn publish_on(&self, link: &Link, json: &[u8]) -> Result<(), BrokerError> {
        if link.connection.status().blocked() {
            let why = "the broker is short of memory or disk, and takes no messages";
            return Err(BrokerError(why.into()));
        }
        // Without `mandatory`, a message that no queue takes is confirmed like any other.
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let properties = BasicProperties::default()
            .with_content_type("application/json".into())
            .with_content_encoding("UTF-8".into())
            .with_delivery_mode(PERSISTENT);
        let exchange = self.exchange.clone();
        let key = self.routing_key.clone();
        let publishing = link.channel.basic_publish(exchange, key, options, json, properties);
        let why = match answer(async { publishing.await?.await }).await? {
            Confirmation::Ack(None) => return Ok(()),
            Confirmation::Ack(Some(_)) => {
                "the broker returned the message, since no queue takes it"
            }
            Confirmation::Nack(_) | Confirmation::NotRequested => {
                "the broker refused the message, as it does when a queue is full"
            }
        };
        Err(BrokerError(why.into()))
    }
}

impl fmt::Display for RabbitPublisher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exchange.as_str() {
            "" => write!(f, "queue {} at {}", self.routing_key, self.endpoint),
            exchange => write!(f, "exchange {exchange} at {}", self.endpoint),
        }
    }
}

#[async_trait]
impl Publisher for RabbitPublisher {
    async fn publish(&self, json: &[u8]) -> Result<(), BrokerError> {
        let mut kept = self.link.lock().await;
        let link = match kept.take().filter(|link| link.channel.status().connected()) {
            Some(link) => link,
            None => self.connect().await?,
        };
        let published = self.publish_on(&link, json).await;
        // After a failure, a late return could be taken for that of the next message. A blocked
        // connection cannot be closed, so it is kept, and not joined by more.
        if published.is_ok() || link.connection.status().blocked() {
            *kept = Some(link);
        }
        published
    }

    async fn reach(&self) -> Result<(), BrokerError> {
        let link = self.connect().await?;
        let found = if self.exchange.as_str().is_empty() {
            look_at(&link, self.routing_key.clone()).await.map(drop)
        } else {
            let name = self.exchange.clone();
            let options = ExchangeDeclareOptions { passive: true, ..Default::default() };
            let kind = ExchangeKind::Direct;
            answer(link.channel.exchange_declare(name, kind, options, Default::default())).await
        };
        link.close().await;
        found
    }
}
