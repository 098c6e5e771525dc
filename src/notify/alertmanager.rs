//! Prometheus Alertmanager, where an alert is a state that is repeated until it is resolved.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Answer, Endpoint};
use super::inert::Markup;
use super::values::{List, SecretUrl};
use super::{Alert, ConditionKind, InvalidChannel, SendError, Transport, What, text};
use crate::units::{Secret, from_scalar};

const REPEAT_EVERY: Duration = Duration::from_secs(60);
/// Outlasts several lost repeats, and a restart.
const LAPSES_AFTER: Duration = Duration::from_secs(300);
/// Under the bound on the whole send, so a silent member cannot undo another's success.
const MEMBER_TIME_MAX: Duration = Duration::from_secs(8);
const TEXT_BYTES_MAX: usize = 2048;
const OWN_LABELS: [&str; 3] = ["alertname", "route", "upstream"];

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertmanagerSettings {
    /// Alertmanager's address, or that of each member of its cluster. May hold `user:password@`.
    url: List<SecretUrl>,
    /// A bearer token.
    token: Option<Secret>,
    /// Added to every alert.
    #[serde(default)]
    labels: BTreeMap<String, LabelValue>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
struct LabelValue(#[serde(deserialize_with = "from_scalar")] String);

pub(super) struct Alertmanager {
    members: Vec<Endpoint>,
    settings: AlertmanagerSettings,
}

impl Alertmanager {
    pub fn new(settings: &AlertmanagerSettings) -> Result<Self, InvalidChannel> {
        if let Some(name) = settings.labels.keys().find(|name| !is_free_label(name)) {
            return Err(InvalidChannel(format!(
                "`{name}` cannot be a label: use letters, digits and _, and none of {}",
                OWN_LABELS.join(", ")
            )));
        }
        let member = |url: &SecretUrl| Ok(Endpoint::new(url.expose())?.at("/api/v2/alerts"));
        let members = settings.url.0.iter().map(member).collect::<Result<_, _>>()?;
        Ok(Self { members, settings: settings.clone() })
    }

    /// Labels are the alert's identity, so they hold nothing that changes while it fires.
    fn labels(&self, alert: &Alert) -> Value {
        let (name, severity, subject) = match &alert.what {
            What::Items(_) => ("BackorderItemsStuck", "warning", Some("route")),
            What::Condition { kind, .. } => match kind {
                ConditionKind::BreakerOpen => ("BackorderBreakerOpen", "warning", Some("upstream")),
                ConditionKind::BacklogHalfFull => {
                    ("BackorderBacklogHalfFull", "warning", Some("route"))
                }
                ConditionKind::StoreFailing => ("BackorderStoreFailing", "critical", None),
                ConditionKind::LedgerLost => ("BackorderLedgerLost", "critical", None),
                ConditionKind::QueueStopped => ("BackorderQueueStopped", "warning", Some("route")),
            },
            What::Test => ("BackorderTest", "info", None),
        };
        let mut labels = json!({"alertname": name, "severity": severity});
        if let Some(subject) = subject {
            labels[subject] = json!(alert.subject);
        }
        for (name, LabelValue(value)) in &self.settings.labels {
            labels[name] = json!(value);
        }
        labels
    }

    fn body(&self, alert: &Alert, now: Timestamp) -> Value {
        let mut entry = json!({
            "labels": self.labels(alert),
            "annotations": {
                "summary": text::title(alert, Markup::Tags),
                "description": text::render(alert, Markup::Tags, TEXT_BYTES_MAX),
            },
            // Alertmanager keeps the earliest start of an alert that is still firing.
            "startsAt": now,
            "endsAt": if alert.what.is_firing() { now + LAPSES_AFTER } else { now },
        });
        // A malformed link would get the whole alert refused.
        if let Some(link) = text::link(alert).and_then(|link| reqwest::Url::parse(link).ok()) {
            entry["generatorURL"] = link.as_str().into();
        }
        json!([entry])
    }

    async fn post(&self, member: &Endpoint, body: &Value) -> Result<(), SendError> {
        let mut request = member.post().json(body).timeout(MEMBER_TIME_MAX);
        if let Some(token) = &self.settings.token {
            request = request.bearer_auth(token.expose());
        }
        let answer = Answer::to(request).await?;
        // Alertmanager's success has no body. An answer with one is something else, such as a login
        // page.
        let is_stored = answer.status.is_success() && answer.body.trim_ascii().is_empty();
        if is_stored { Ok(()) } else { Err(answer.unexpected()) }
    }
}

fn is_free_label(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !OWN_LABELS.contains(&name)
}

#[async_trait]
impl Transport for Alertmanager {
    /// Members do not pass alerts to each other, so all are told, and any one is enough.
    async fn send(&self, alert: &Alert) -> Result<(), SendError> {
        let body = self.body(alert, Timestamp::now());
        let sent = join_all(self.members.iter().map(|member| self.post(member, &body))).await;
        sent.into_iter().reduce(Result::or).unwrap_or(Err(SendError::Unreadable))
    }

    async fn reach(&self) -> Result<(), SendError> {
        join_all(self.members.iter().map(Endpoint::reach)).await.into_iter().collect()
    }

    /// Alertmanager has no rate limit, and every firing alert must get its turn before it lapses.
    fn spacing(&self) -> Duration {
        Duration::from_millis(100)
    }

    fn repeat_every(&self) -> Option<Duration> {
        Some(REPEAT_EVERY)
    }
}
