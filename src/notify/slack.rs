//! Slack's incoming webhook.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::error::{LOOK_IT_UP, SLOW_DOWN};
use super::http::{Answer, Endpoint};
use super::inert::Markup;
use super::mention::{Mentions, Who};
use super::values::SecretUrl;
use super::{Alert, InvalidChannel, SendError, Transport, text};

const TEXT_BYTES_MAX: usize = 4000;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackSettings {
    /// The incoming webhook.
    url: SecretUrl,
    /// Member ids (`U…`), user group ids (`S…`), `here` or `all`.
    #[serde(default)]
    mention: Mentions,
}

pub(super) struct Slack {
    endpoint: Endpoint,
    mention: Mentions,
}

impl Slack {
    pub fn new(settings: &SlackSettings) -> Result<Self, InvalidChannel> {
        let endpoint = Endpoint::new(settings.url.expose())?;
        Ok(Self { endpoint, mention: settings.mention.clone() })
    }
}

fn tag(who: Who) -> String {
    match who {
        Who::All | Who::User("channel") => "\n<!channel>".into(),
        Who::User("here") => "\n<!here>".into(),
        Who::User(group) if group.starts_with('S') => format!("\n<!subteam^{group}>"),
        Who::User(id) | Who::Mobile(id) => format!("\n<@{id}>"),
    }
}

/// Slack's codes are words such as `no_service`.
fn is_code(body: &str) -> bool {
    body.len() <= 64 && body.contains('_') && body.chars().all(|c| matches!(c, 'a'..='z' | '_'))
}

fn remedy_for(code: &str) -> &'static str {
    match code {
        "rate_limited" => SLOW_DOWN,
        "no_service" | "no_team" | "invalid_token" => "the webhook is wrong or was removed",
        "channel_is_archived" | "channel_not_found" => "make a webhook for another channel",
        _ => LOOK_IT_UP,
    }
}

#[async_trait]
impl Transport for Slack {
    async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let tags: String = self.mention.of(alert).map(tag).collect();
        let text = text::render(alert, Markup::Entities, TEXT_BYTES_MAX.saturating_sub(tags.len()));
        let request = self.endpoint.post().json(&json!({
            "text": text + &tags,
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
        }));
        let answer = Answer::to(request).await?;
        match String::from_utf8_lossy(&answer.body).trim() {
            "ok" if answer.status.is_success() => Ok(()),
            code if is_code(code) => {
                Err(SendError::Refused { code: code.into(), remedy: remedy_for(code) })
            }
            _ => Err(answer.unexpected()),
        }
    }

    async fn reach(&self) -> Result<(), SendError> {
        self.endpoint.reach().await
    }

    /// The limit is one a second.
    fn spacing(&self) -> Duration {
        Duration::from_secs(2)
    }
}
