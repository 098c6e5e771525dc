//! Takes messages from one queue, on a connection of their own.

use std::fmt;
use std::task::{Poll, ready};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::types::{FieldTable, ShortString};

use super::endpoint::{Endpoint, Link, answer, explain, short_name};
use crate::broker::{BrokerError, Connection, Depth, Messages, Queue, Tag};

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
        // It gives only the end of the subscription, which comes after the last message.
        let mut ending = answer(subscribing).await?.fuse();
        let messages = self.link.messages.lock().take();
        let mut messages = messages.ok_or(BrokerError("a connection subscribes once".into()))?;
        let next = stream::poll_fn(move |context| {
            if let Poll::Ready(Some(message)) = messages.poll_recv(context) {
                return Poll::Ready(Some(Ok(message)));
            }
            Poll::Ready(match ready!(ending.poll_next_unpin(context)) {
                Some(Err(error)) => Some(Err(explain(error))),
                _ => messages.try_recv().ok().map(Ok),
            })
        });
        Ok(next.boxed())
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
