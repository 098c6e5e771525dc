//! What one target has yet to hear.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Target;
use super::conditions::Condition;
use super::digests::{self, Queued};
use crate::delivery::sending::Mailbag;
use crate::delivery::{Delivery, Route};
use crate::ledger::Counter;
use crate::notify::{Alert, Digest, What};
use crate::store::StoreError;

pub struct Alerts {
    target: Target,
    topics: Vec<Topic>,
    /// Topics take turns, so that one which the channel refuses holds up no other.
    turn: usize,
}

struct Topic {
    source: Source,
    heard: Heard,
}

/// By topic.
pub type Memory = HashMap<String, Heard>;

#[derive(Default)]
pub struct Heard {
    /// When the target last heard that this is firing, unless it has since heard that it is over.
    told_at: Option<Instant>,
    /// The last digest that arrived, in case its confirmation could not be written.
    arrived: Option<Queued>,
}

enum Source {
    Condition(Condition),
    Items(Arc<Route>),
}

impl Source {
    /// The same after a reload.
    fn name(&self) -> String {
        match self {
            Self::Condition(Condition::Store(_)) => "store".into(),
            Self::Condition(Condition::Loss(_)) => "loss".into(),
            Self::Condition(Condition::Breaker(upstream)) => format!("breaker/{}", upstream.name),
            Self::Condition(Condition::Backlog(route)) => format!("backlog/{}", route.name()),
            Self::Items(route) => format!("items/{}", route.name()),
        }
    }
}

pub struct Letter {
    topic: usize,
    alert: Alert,
    queued: Option<Queued>,
}

impl Alerts {
    pub fn new(target: Target, delivery: &Delivery) -> Self {
        let routes = || delivery.routes.iter().filter(|r| r.settings.notify.contains(&target.name));
        let upstreams = delivery.upstreams.iter();
        let upstreams = upstreams.filter(|one| routes().any(|r| Arc::ptr_eq(&r.upstream, one)));
        let conditions = [Condition::Store, Condition::Loss]
            .map(|of| of(delivery.storage.clone()))
            .into_iter()
            .chain(upstreams.cloned().map(Condition::Breaker))
            .chain(routes().cloned().map(Condition::Backlog));
        let sources = conditions.map(Source::Condition).chain(routes().cloned().map(Source::Items));
        let topics = sources.map(|source| Topic { source, heard: Heard::default() }).collect();
        Self { target, topics, turn: 0 }
    }

    async fn letter(&self, at: usize, delivery: &Delivery) -> Result<Option<Letter>, StoreError> {
        let (topic, every) = (&self.topics[at], self.target.channel.repeat_every());
        let lapsing =
            topic.heard.told_at.zip(every).is_some_and(|(at, every)| at.elapsed() >= every);
        let is_news = |what: &What| lapsing || what.is_firing() != topic.heard.told_at.is_some();
        let letter = |subject: &str, what, queued| {
            let of_route =
                matches!(topic.source, Source::Items(_) | Source::Condition(Condition::Backlog(_)));
            let console = self.target.link(of_route.then_some(subject));
            Letter {
                topic: at,
                alert: Alert { subject: subject.to_owned(), what, console },
                queued,
            }
        };
        let route = match &topic.source {
            Source::Condition(condition) => {
                let (subject, what) = condition.read();
                // The replica that told of trouble also tells of its end.
                let speaks = delivery.replicas.led_last() || !what.is_firing();
                return Ok((speaks && is_news(&what)).then(|| letter(subject, what, None)));
            }
            Source::Items(route) => route,
        };
        if !delivery.replicas.is_leader() || delivery.storage.failure().is_some() {
            return Ok(None);
        }
        match digests::leaving(&route.book, &self.target.name).await? {
            Some(queued) if topic.heard.arrived.as_ref() == Some(&queued) => {
                digests::confirm(&route.book, &self.target.name, &queued).await.map(|()| None)
            }
            Some(queued) => {
                Ok(Some(letter(route.name(), What::Items(queued.digest.clone()), Some(queued))))
            }
            None if every.is_some() => {
                let what = What::Items(standing_digest(route, topic.heard.arrived.as_ref()).await?);
                Ok(is_news(&what).then(|| letter(route.name(), what, None)))
            }
            None => Ok(None),
        }
    }
}

/// For a channel where an alert is a state: how many items need a person now.
async fn standing_digest(route: &Route, last: Option<&Queued>) -> Result<Digest, StoreError> {
    let totals = route.book.counters().await?;
    let (alerted, errors) = (totals[Counter::Alerted].max(0), totals[Counter::Error].max(0));
    let named = last.filter(|_| alerted > 0).map(|last| last.digest.items.clone());
    let (blocked, errors) = ((alerted - errors).max(0) as u64, errors as u64);
    Ok(Digest { blocked, errors, items: named.unwrap_or_default() })
}

impl Mailbag for Alerts {
    type Letter = Letter;
    type Memory = Memory;

    fn swap_memory(&mut self, with: &mut Memory) {
        let mut theirs = std::mem::take(with);
        for Topic { source, heard } in &mut self.topics {
            let name = source.name();
            let own = std::mem::replace(heard, theirs.remove(&name).unwrap_or_default());
            with.insert(name, own);
        }
    }

    fn recipient(&self) -> &str {
        &self.target.name
    }

    fn spacing(&self) -> Duration {
        self.target.channel.spacing()
    }

    async fn next(&mut self, delivery: &Delivery) -> Result<Option<Letter>, StoreError> {
        for _ in 0..self.topics.len() {
            self.turn = (self.turn + 1) % self.topics.len();
            if let Some(letter) = self.letter(self.turn, delivery).await? {
                return Ok(Some(letter));
            }
        }
        Ok(None)
    }

    async fn send(&self, letter: &Letter) -> Result<(), String> {
        self.target.channel.send(&letter.alert).await.map_err(|error| error.to_string())
    }

    async fn confirm(&mut self, letter: Letter) -> Result<(), StoreError> {
        let topic = &mut self.topics[letter.topic];
        topic.heard.told_at = letter.alert.what.is_firing().then(Instant::now);
        let (Source::Items(route), Some(queued)) = (&topic.source, letter.queued) else {
            return Ok(());
        };
        digests::confirm(&route.book, &self.target.name, topic.heard.arrived.insert(queued)).await
    }
}
