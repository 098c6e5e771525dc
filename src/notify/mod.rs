//! Alert channels. Each makes one bounded try; retries, spacing and the outbox are the caller's.

mod alert;
mod by_type;
mod daily_cap;
mod error;
mod http;
mod inert;
mod mention;
mod phone;
mod sign;
mod text;
mod values;

mod alertmanager;
mod aliyun_sms;
mod dingtalk;
mod email;
mod feishu;
mod slack;
mod twilio;
mod webhook;
mod wecom;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::alert::{Alert, AlertItem, ConditionKind, Digest, Wait, What};
pub use self::daily_cap::DailyCap;
pub use self::error::{InvalidChannel, SendError};
pub use self::inert::{escape_invisible, is_invisible};
pub use self::values::SecretUrl;
pub use self::webhook::{Webhook, WebhookSettings};

/// The longest that [`Channel::send`] takes.
pub const SEND_TIME_MAX: Duration = Duration::from_secs(10);

/// Each SMS costs money and counts against a daily quota.
const SMS_SPACING: Duration = Duration::from_secs(300);

/// Where alerts go.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "snake_case")]
#[schemars(tag = "type", !remote)]
pub enum ChannelSettings {
    /// JSON to any URL.
    Webhook(webhook::WebhookSettings),
    /// Email over SMTP.
    Email(email::EmailSettings),
    /// SMS through Alibaba Cloud.
    AliyunSms(aliyun_sms::AliyunSmsSettings),
    /// SMS through Twilio.
    Twilio(twilio::TwilioSettings),
    /// A DingTalk custom robot.
    Dingtalk(dingtalk::DingtalkSettings),
    /// A WeCom group robot.
    Wecom(wecom::WecomSettings),
    /// A Feishu or Lark custom bot.
    Feishu(feishu::FeishuSettings),
    /// A Slack incoming webhook.
    Slack(slack::SlackSettings),
    /// Prometheus Alertmanager.
    Alertmanager(alertmanager::AlertmanagerSettings),
}

impl ChannelSettings {
    /// Takes relative file names to start at `directory`.
    pub fn resolve_paths(&mut self, directory: &Path) {
        if let Self::Email(email) = self {
            email.resolve_paths(directory);
        }
    }
}

/// What each kind of channel does. See the methods of [`Channel`].
#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, alert: &Alert) -> Result<(), SendError>;

    async fn reach(&self) -> Result<(), SendError>;

    fn spacing(&self) -> Duration;

    fn daily_cap(&self) -> Option<DailyCap> {
        None
    }

    fn repeat_every(&self) -> Option<Duration> {
        None
    }
}

/// One target of alerts. Cheap to clone.
#[derive(Clone)]
pub struct Channel(Arc<dyn Transport>);

impl Channel {
    /// Connects to nothing, so it also serves to check the settings.
    pub fn new(settings: &ChannelSettings) -> Result<Self, InvalidChannel> {
        Ok(Self(match settings {
            ChannelSettings::Webhook(it) => Arc::new(webhook::Webhook::new(it)?),
            ChannelSettings::Email(it) => Arc::new(email::Email::new(it)?),
            ChannelSettings::AliyunSms(it) => Arc::new(aliyun_sms::AliyunSms::new(it)?),
            ChannelSettings::Twilio(it) => Arc::new(twilio::Twilio::new(it)?),
            ChannelSettings::Dingtalk(it) => Arc::new(dingtalk::Dingtalk::new(it)?),
            ChannelSettings::Wecom(it) => Arc::new(wecom::Wecom::new(it)?),
            ChannelSettings::Feishu(it) => Arc::new(feishu::Feishu::new(it)?),
            ChannelSettings::Slack(it) => Arc::new(slack::Slack::new(it)?),
            ChannelSettings::Alertmanager(it) => Arc::new(alertmanager::Alertmanager::new(it)?),
        }))
    }

    pub fn over(transport: Arc<dyn Transport>) -> Self {
        Self(transport)
    }

    /// Tries once. `Ok` means that the service gave its own success signal.
    pub async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let sent = tokio::time::timeout(SEND_TIME_MAX, self.0.send(alert)).await;
        sent.unwrap_or(Err(SendError::TimedOut))
    }

    /// Whether the service's server answers. It sends no alert.
    pub async fn reach(&self) -> Result<(), SendError> {
        let reached = tokio::time::timeout(SEND_TIME_MAX, self.0.reach()).await;
        reached.unwrap_or(Err(SendError::TimedOut))
    }

    /// The least time from an alert that arrived to the next. It can be minutes, so a failed try
    /// should not wait for it.
    pub fn spacing(&self) -> Duration {
        self.0.spacing()
    }

    /// Set where the service takes only so many messages a day.
    pub fn daily_cap(&self) -> Option<DailyCap> {
        self.0.daily_cap()
    }

    /// Set where an alert is a state, which lapses unless it is sent again this often.
    pub fn repeat_every(&self) -> Option<Duration> {
        self.0.repeat_every()
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
}
