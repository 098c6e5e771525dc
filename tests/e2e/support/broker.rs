//! A real RabbitMQ on loopback, and its queues.

#![allow(dead_code, reason = "the tests of the queues are still being written")]

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lapin::message::Delivery;
use lapin::options::{
    BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
    QueueDeleteOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::OnceCell;

use super::rabbitmq_server::{Ports, Server};
use super::redis_server::free_port;
use super::{Certificates, eventually, peer};

/// What RabbitMQ 4 gives a quorum queue by default. Earlier releases have to be told.
pub const DELIVERY_LIMIT: i32 = 20;
const PERSISTENT: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Classic,
    Quorum,
}

pub struct Broker {
    pub port: u16,
    pub tls_port: u16,
    /// The TLS listener's. It takes a client with a certificate from this authority, or with none.
    pub certificates: Certificates,
    server: Arc<Mutex<Server>>,
}

impl Broker {
    /// For the tests that need only queues of their own. It ends with the tests' process.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Broker> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await
    }

    /// One that the test may stop. A start takes several seconds of CPU.
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// `config` is lines of a rabbitmq.conf.
    pub async fn start_with(config: &str) -> Self {
        let port = free_port();
        let tls_port = free_port();
        let ports = Ports { amqp: port, distribution: free_port(), epmd: free_port() };
        let certificates = Certificates::new();
        let at = certificates.0.path().display();
        let config = format!(
            "listeners.ssl.1 = 127.0.0.1:{tls_port}\n\
             ssl_options.cacertfile = {at}/ca.pem\n\
             ssl_options.certfile = {at}/own.pem\n\
             ssl_options.keyfile = {at}/own.key\n\
             ssl_options.verify = verify_peer\n\
             ssl_options.fail_if_no_peer_cert = false\n\
             {config}"
        );
        let server = blocking(move || Server::start(&peer::folder("rabbitmq"), ports, &config));
        Self { port, tls_port, certificates, server: Arc::new(Mutex::new(server.await)) }
    }

    /// The user and the password are RabbitMQ's default, `guest`.
    pub fn url(&self) -> String {
        url(self.port)
    }

    pub fn tls_url(&self) -> String {
        format!("amqps://127.0.0.1:{}/%2f", self.tls_port)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.certificates.0.path().join("ca.pem")
    }

    /// Shuts down in good order.
    pub async fn stop(&self) {
        self.with_server(Server::stop).await;
    }

    pub fn kill(&self) {
        self.server.lock().kill();
    }

    /// Kills it if it runs. It comes back with the same ports, queues and messages.
    pub async fn restart(&self) {
        self.with_server(Server::restart).await;
    }

    /// `STOP` freezes it, and `CONT` thaws it.
    pub fn signal(&self, signal: Signal) {
        self.server.lock().signal(signal).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.server.lock().pid().unwrap()
    }

    pub fn log(&self) -> String {
        self.server.lock().log()
    }

    /// Runs `rabbitmqctl`, which takes about a second.
    pub async fn control(&self, args: &[&str]) -> String {
        let args: Vec<String> = args.iter().map(|&arg| arg.to_owned()).collect();
        self.with_server(move |server| {
            server.control(&args.iter().map(String::as_str).collect::<Vec<_>>())
        })
        .await
    }

    /// The messages that wait, and those that a consumer has yet to acknowledge. As slow as `control`.
    pub async fn held(&self, queue: &Queue) -> u64 {
        let rows = self.control(&["list_queues", "name", "messages"]).await;
        let count = rows.lines().find_map(|row| row.strip_prefix(&format!("{}\t", queue.name)));
        count.and_then(|count| count.parse().ok()).unwrap_or_else(|| panic!("no count in {rows}"))
    }

    /// Declares a durable queue with a new name.
    pub async fn queue(&self, kind: Kind) -> Queue {
        self.queue_with(kind, &[]).await
    }

    /// `arguments` are such as `x-single-active-consumer`.
    pub async fn queue_with(&self, kind: Kind, arguments: &[(&str, AMQPValue)]) -> Queue {
        static DECLARED: AtomicU64 = AtomicU64::new(0);
        let name = format!("queue-{}", DECLARED.fetch_add(1, Relaxed));
        let mut table = FieldTable::default();
        if kind == Kind::Quorum {
            table.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
            table.insert("x-delivery-limit".into(), DELIVERY_LIMIT.into());
        }
        for (name, value) in arguments {
            table.insert((*name).into(), value.clone());
        }
        let queue = Queue { name, port: self.port, arguments: table };
        queue.declare().await;
        queue
    }

    async fn with_server<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Server) -> io::Result<T> + Send + 'static,
    ) -> T {
        let server = self.server.clone();
        blocking(move || work(&mut server.lock())).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap().unwrap_or_else(|error| panic!("{error}"))
}

fn url(port: u16) -> String {
    format!("amqp://127.0.0.1:{port}/%2f")
}

/// Each method makes its own connection, so that a queue outlasts a restart of its broker.
pub struct Queue {
    pub name: String,
    pub port: u16,
    arguments: FieldTable,
}

impl Queue {
    /// The broker's.
    pub fn url(&self) -> String {
        url(self.port)
    }

    /// The same queue, reached through another port.
    pub fn through(&self, port: u16) -> Self {
        Self { name: self.name.clone(), port, arguments: self.arguments.clone() }
    }

    /// For whatever the other methods do not do.
    pub async fn with_channel<T>(&self, work: impl AsyncFnOnce(&Channel) -> lapin::Result<T>) -> T {
        let properties = ConnectionProperties::default();
        let connection = Connection::connect(&self.url(), properties).await.unwrap();
        let result = work(&connection.create_channel().await.unwrap()).await.unwrap();
        connection.close(200, "done".into()).await.unwrap();
        result
    }

    /// Needed only after `delete`.
    pub async fn declare(&self) {
        self.declare_with(QueueDeclareOptions::durable()).await;
    }

    pub async fn delete(&self) {
        let name = self.name.as_str().into();
        let options = QueueDeleteOptions::default();
        self.with_channel(async |channel| channel.queue_delete(name, options).await).await;
    }

    /// As `application/json`.
    pub async fn publish(&self, bodies: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let json = BasicProperties::default().with_content_type("application/json".into());
        self.publish_with(json, bodies).await;
    }

    /// The messages are persistent. Returns once the broker has confirmed them all.
    pub async fn publish_with(
        &self,
        properties: BasicProperties,
        bodies: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        let properties = properties.with_delivery_mode(PERSISTENT);
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        self.with_channel(async |channel| {
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            let mut confirms = Vec::new();
            for body in bodies {
                let key = self.name.as_str().into();
                let properties = properties.clone();
                let sent =
                    channel.basic_publish("".into(), key, options, body.as_ref(), properties);
                confirms.push(sent.await?);
            }
            for confirm in confirms {
                assert_eq!(confirm.await?, lapin::Confirmation::Ack(None));
            }
            Ok(())
        })
        .await;
    }

    /// The messages that wait. Those that a consumer holds are only in [`Broker::held`].
    pub async fn ready(&self) -> u32 {
        self.look().await.message_count()
    }

    pub async fn consumers(&self) -> u32 {
        self.look().await.consumer_count()
    }

    pub async fn expect_ready(&self, count: u32) {
        eventually("messages in the queue", async || self.ready().await, |&it| it == count).await;
    }

    pub async fn expect_consumers(&self, count: u32) {
        eventually("consumers", async || self.consumers().await, |&it| it == count).await;
    }

    /// Takes every message that waits.
    pub async fn fetch(&self) -> Vec<Delivery> {
        let options = BasicGetOptions { no_ack: true };
        self.with_channel(async |channel| {
            let mut messages = Vec::new();
            while let Some(message) = channel.basic_get(self.name.as_str().into(), options).await? {
                messages.push(message.delivery);
            }
            Ok(messages)
        })
        .await
    }

    async fn look(&self) -> lapin::Queue {
        self.declare_with(QueueDeclareOptions { passive: true, ..Default::default() }).await
    }

    async fn declare_with(&self, options: QueueDeclareOptions) -> lapin::Queue {
        let name = self.name.as_str().into();
        let arguments = self.arguments.clone();
        self.with_channel(async |it| it.queue_declare(name, options, arguments).await).await
    }
}
