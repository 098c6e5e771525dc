//! RabbitMQ on the load's core, and the producer.

use anyhow::{Result, ensure};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties};

use crate::listener::free_address;
use crate::options::Options;
use crate::payload::keys::Template;
use crate::rabbitmq_server::{Ports, Server};

const PERSISTENT: u8 = 2;

pub struct Broker {
    channel: Channel,
    _connection: Connection,
    server: Server,
}

fn url(port: u16) -> String {
    format!("amqp://127.0.0.1:{port}/%2f")
}

impl Broker {
    pub async fn start(options: &Options) -> Result<Self> {
        let ports = Ports {
            amqp: free_address().await?.port(),
            distribution: free_address().await?.port(),
            epmd: free_address().await?.port(),
        };
        let server = Server::start(&options.dir.canonicalize()?, ports, "")?;
        let connection =
            Connection::connect(&url(ports.amqp), ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(Self { channel, _connection: connection, server })
    }

    pub fn port(&self) -> u16 {
        self.server.ports.amqp
    }

    pub fn url(&self) -> String {
        url(self.port())
    }

    /// A durable classic queue. Returns how many consumers it has.
    pub async fn declare(&self, queue: &str) -> Result<u32> {
        let options = QueueDeclareOptions::durable();
        let queue = self.channel.queue_declare(queue.into(), options, FieldTable::default());
        Ok(queue.await?.consumer_count())
    }

    /// Sends the messages of `batch` once for each number, as Spring's Jackson converter would.
    pub async fn publish(
        &self,
        queue: &str,
        batch: &mut [Template],
        numbers: std::ops::Range<u64>,
    ) -> Result<()> {
        let mut headers = FieldTable::default();
        headers.insert("__TypeId__".into(), AMQPValue::LongString("com.shop.Order".into()));
        let properties = BasicProperties::default()
            .with_content_type("application/json".into())
            .with_content_encoding("UTF-8".into())
            .with_headers(headers)
            .with_priority(0)
            .with_delivery_mode(PERSISTENT);
        let options = BasicPublishOptions::default();
        let mut confirms = Vec::new();
        for number in numbers {
            for message in &mut *batch {
                let body = message.stamp(number);
                let properties = properties.clone();
                let sent =
                    self.channel.basic_publish("".into(), queue.into(), options, body, properties);
                confirms.push(sent.await?);
            }
        }
        for confirm in confirms {
            ensure!(confirm.await?.is_ack(), "RabbitMQ refused a message");
        }
        Ok(())
    }
}
