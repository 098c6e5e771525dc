//! What the proxy needs of a message broker, and RabbitMQ behind it.

pub mod rabbitmq;

use std::fmt::Display;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;

/// The libraries whose own log lines hold messages, and would repeat each failure many times.
pub const SECRET_LOGGING_CRATES: [&str; 2] = ["lapin", "amq_protocol"];

/// Says what went wrong for a person, with no password. Trying again later may help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BrokerError(pub String);

/// A message's place among those of one [`Connection`].
pub type Tag = u64;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub tag: Tag,
    /// A consumer has had it before, and may or may not have recorded it.
    pub is_redelivered: bool,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    /// How Spring has packed several messages into this one.
    pub batch_format: Option<String>,
    pub body: Bytes,
}

/// Ends when either side cancels the subscription, after the last message that was on its way.
pub type Messages = BoxStream<'static, Result<Message, BrokerError>>;

#[derive(Clone, Copy, Debug)]
pub struct Depth {
    /// The messages that no consumer has.
    pub ready: u64,
    pub consumers: u64,
}

/// A queue to consume. It displays as the queue and its broker, with no password.
#[async_trait]
pub trait Queue: Display + Send + Sync {
    async fn connect(&self) -> Result<Box<dyn Connection>, BrokerError>;
}

/// When it closes or is dropped, what has not been acknowledged goes back to the queue.
#[async_trait]
pub trait Connection: Send + Sync {
    /// Fails if the queue does not exist.
    async fn depth(&self) -> Result<Depth, BrokerError>;

    /// The broker sends no more while `prefetch` messages are unacknowledged.
    async fn subscribe(&self, prefetch: u16) -> Result<Messages, BrokerError>;

    /// The messages that have come stay with this connection.
    async fn unsubscribe(&self) -> Result<(), BrokerError>;

    /// Acknowledges every message up to `tag`.
    async fn acknowledge(&self, tag: Tag) -> Result<(), BrokerError>;

    fn is_open(&self) -> bool;

    async fn close(&self);
}

/// Somewhere to publish to. It displays as that place and its broker, with no password.
#[async_trait]
pub trait Publisher: Display + Send + Sync {
    /// Tries once. `Ok` means that a queue has the message, and has it durably if it is durable.
    async fn publish(&self, json: &[u8]) -> Result<(), BrokerError>;

    /// Publishes nothing.
    async fn reach(&self) -> Result<(), BrokerError>;
}
