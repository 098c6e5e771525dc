//! Takes messages from one queue, on a connection of their own.

use std::fmt;

use async_trait::async_trait;
use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, LongString, ShortString};

use super::endpoint::{Endpoint, Link, answer, explain, short_name};
use super::frames::BATCH_FORMAT_HEADER;
use crate::broker::{BrokerError, Connection, Depth, Message, Messages, Queue, Tag};

const CONSUMER_TAG: &str = "backorder";

pub struct RabbitQueue {
    endpoint: Endpoint,
    name: ShortString,
}

struct Consuming {
    link: Link,
    queue: ShortString,
}

impl RabbitQueue {
    pub fn new(endpoint: Endpoint, name: &str) -> Result<Self, String> {
        if name.is_empty() {
            return Err("`queue` is empty: name the queue to consume".into());
        }
        Ok(Self { endpoint, name: short_name("queue", name)? })
    }
}

impl fmt::Display for RabbitQueue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.endpoint)
    }
}

#[async_trait]
impl Queue for RabbitQueue {
    async fn connect(&self) -> Result<Box<dyn Connection>, BrokerError> {
        let link = self.endpoint.connect(&format!("backorder: {}", self.name)).await?;
        Ok(Box::new(Consuming { link, queue: self.name.clone() }))
    }
}

#[async_trait]
impl Connection for Consuming {
    async fn depth(&self) -> Result<Depth, BrokerError> {
        let found = look_at(&self.link, self.queue.clone()).await?;
        Ok(Depth { ready: found.message_count().into(), consumers: found.consumer_count().into() })
    }

    async fn subscribe(&self, prefetch: u16) -> Result<Messages, BrokerError> {
        let channel = &self.link.channel;
        answer(channel.basic_qos(prefetch, Default::default())).await?;
        let queue = self.queue.clone();
        let tag = CONSUMER_TAG.into();
        let subscribing = channel.basic_consume(queue, tag, Default::default(), Default::default());
        let deliveries = answer(subscribing).await?;
        Ok(deliveries.map(|delivery| delivery.map(message_of).map_err(explain)).boxed())
    }

    async fn unsubscribe(&self) -> Result<(), BrokerError> {
        answer(self.link.channel.basic_cancel(CONSUMER_TAG.into(), Default::default())).await
    }

    async fn acknowledge(&self, tag: Tag) -> Result<(), BrokerError> {
        answer(self.link.channel.basic_ack(tag, BasicAckOptions { multiple: true })).await
    }

    fn is_open(&self) -> bool {
        self.link.channel.status().connected()
    }

    async fn close(&self) {
        self.link.close().await;
    }
}

pub(super) async fn look_at(link: &Link, queue: ShortString) -> Result<lapin::Queue, BrokerError> {
    let options = QueueDeclareOptions { passive: true, ..Default::default() };
    answer(link.channel.queue_declare(queue, options, FieldTable::default())).await
}

fn message_of(delivery: Delivery) -> Message {
    let properties = &delivery.properties;
    let headers = properties.headers().as_ref();
    let batch_format = headers.and_then(|headers| headers.inner().get(BATCH_FORMAT_HEADER));
    let batch_format = batch_format.and_then(AMQPValue::as_long_string);
    Message {
        tag: delivery.delivery_tag,
        is_redelivered: delivery.redelivered,
        content_type: properties.content_type().as_ref().map(|it| it.as_str().into()),
        content_encoding: properties.content_encoding().as_ref().map(|it| it.as_str().into()),
        batch_format: batch_format.map(LongString::to_string),
        body: delivery.data.into(),
    }
}
