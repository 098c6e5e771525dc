//! RabbitMQ, over AMQP 0-9-1. Nothing is declared: queues and exchanges are their owners' to make.

mod consuming;
mod deliveries;
mod endpoint;
mod publishing;
mod transport;

pub use self::consuming::RabbitQueue;
pub use self::endpoint::Endpoint;
pub use self::publishing::{PublishSettings, RabbitPublisher};
