//! Where A hears the outcomes.

use std::path::Path;
use std::time::Duration;

use backorder_codec::convert::Invoke;
use backorder_codec::{ReplyClass, Request, dubbo};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::broker::Publisher;
use crate::broker::rabbitmq::{PublishSettings, RabbitPublisher};
use crate::notify::{SEND_TIME_MAX, Webhook, WebhookSettings};
use crate::units::Address;
use crate::upstream::{Upstream, UpstreamSettings};

const REPLY_BYTES_MAX: usize = 1 << 20;

/// Tells A the outcome of each item that was unsettled in the answer it got.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallbackSettings {
    /// Signed JSON to a URL.
    Webhook(WebhookSettings),
    /// A generic call over dubbo://, to a method whose one parameter is a `java.util.List`.
    Dubbo(MethodSettings),
    /// A persistent JSON message to an exchange or a queue.
    Rabbitmq(PublishSettings),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MethodSettings {
    /// A's providers of that service.
    addresses: Vec<Address>,
    service: String,
    method: String,
    group: Option<String>,
    version: Option<String>,
}

pub enum Recipient {
    Webhook(Webhook),
    Dubbo(Box<Upstream>, MethodSettings),
    Queue(Box<dyn Publisher>),
}

impl Recipient {
    /// Connects to nothing. Relative paths start at `folder`.
    pub fn new(settings: &CallbackSettings, folder: &Path) -> Result<Self, String> {
        match settings {
            CallbackSettings::Webhook(webhook) => match Webhook::new(webhook) {
                Ok(webhook) if webhook.signs() => Ok(Self::Webhook(webhook)),
                Ok(_) => Err("add a `secret`, so that A can tell who calls it back".into()),
                Err(why) => Err(why.to_string()),
            },
            CallbackSettings::Dubbo(method) => {
                let first = method.addresses.first().ok_or("`addresses` is empty: list A's")?;
                let addresses = method.addresses.clone();
                let settings =
                    UpstreamSettings { addresses, ..UpstreamSettings::at(first.clone()) };
                let a = Upstream::new("callback", &settings, REPLY_BYTES_MAX);
                Ok(Self::Dubbo(Box::new(a), method.clone()))
            }
            CallbackSettings::Rabbitmq(settings) => {
                Ok(Self::Queue(Box::new(RabbitPublisher::new(settings, folder)?)))
            }
        }
    }

    /// Tries once. `Ok` means a 2xx status, that A's method returned, or that a queue has the message.
    pub async fn tell(&self, route: &str, outcomes: Vec<Value>) -> Result<(), String> {
        let body = |items| json!({"type": "outcomes", "route": route, "items": items});
        match self {
            Self::Queue(publisher) => {
                let body = body(outcomes).to_string();
                publisher.publish(body.as_bytes()).await.map_err(|error| error.to_string())
            }
            Self::Webhook(webhook) => {
                let body = body(outcomes);
                let posted = tokio::time::timeout(SEND_TIME_MAX, webhook.post(&body)).await;
                posted.map_err(|_| "no answer in time")?.map_err(|error| error.to_string())
            }
            Self::Dubbo(a, method) => {
                let call =
                    method.call(outcomes, SEND_TIME_MAX).map_err(|error| error.to_string())?;
                let call = Request::Dubbo(call);
                let answer = a.send(&call, Instant::now() + SEND_TIME_MAX).await;
                match answer.map_err(|failure| failure.to_string())?.class_for(&call) {
                    ReplyClass::Returned => Ok(()),
                    ReplyClass::Threw => Err("A's method threw an exception".into()),
                    ReplyClass::Failed(error) => Err(format!("{:.300}", error.text)),
                }
            }
        }
    }
}

impl MethodSettings {
    fn call(
        &self,
        outcomes: Vec<Value>,
        timeout: Duration,
    ) -> Result<dubbo::Request, backorder_codec::Error> {
        let invoke = Invoke {
            service: &self.service,
            version: self.version.as_deref(),
            group: self.group.as_deref(),
            method: &self.method,
            types: Some(&["java.util.List".into()]),
            timeout_ms: timeout.as_millis() as u64,
            attachments: &[],
        };
        invoke.with_values(vec![outcomes.into()])
    }
}
