//! A real Spring AMQP producer, in one JVM for all tests.

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Value, json};

use super::broker::Queue;
use super::{Jvm, peer};

/// What the application hands to `convertAndSend`, and which converter it has set.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Form {
    /// Any value as maps and lists, by the Jackson converter.
    Json,
    /// A `com.acme.shop.api.User` (`userId`, `name`, `mobile`), by the Jackson converter.
    Bean,
    /// A `String`, by the default converter. A value that is not a string goes as its JSON.
    Text,
    /// A `User` by the default converter, which is Java's serialization.
    Java,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Compression {
    Gzip,
    Zip,
    Deflate,
}

/// `Producer::of(Form::Json).batched(10).compressed(Compression::Gzip).send(&queue, &values)`
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Producer {
    form: Form,
    batch: Option<usize>,
    compression: Option<Compression>,
}

impl Producer {
    pub const fn of(form: Form) -> Self {
        Self { form, batch: None, compression: None }
    }

    /// By `BatchingRabbitTemplate`, with up to `size` values in a message.
    pub const fn batched(self, size: usize) -> Self {
        Self { batch: Some(size), ..self }
    }

    pub const fn compressed(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }

    /// Returns once the broker has confirmed them all.
    pub async fn send(self, queue: &Queue, values: &[Value]) {
        static JVM: LazyLock<Jvm> =
            LazyLock::new(|| Jvm::start_spring("queue.Producer", &peer::folder("java"), &[]));
        let mut command = json!(self);
        command["port"] = queue.port.into();
        command["queue"] = queue.name.as_str().into();
        command["values"] = values.into();
        JVM.ask("send", command).await;
    }
}
