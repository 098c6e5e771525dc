//! The alerts that one target has yet to get.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::conditions::Condition;
use super::digests::{self, Queued};
use super::gathering::RouteState;
use super::outages::Told;
use super::pacing::{Decision, Limits, Pacing};
use super::target::Target;
use crate::background::Notifier;
use crate::background::{Background, PerName};
use crate::ledger::Counter;
use crate::notify::{Alert, Digest, What};
use crate::route::Route;
use crate::store::{Storage, StoreError};

/// Conditions have no `alert_age`, and are paced as a route with the default one is.
const CONDITION_AGE: Duration = Duration::from_secs(10 * 60);

pub struct Alerts {
    target: Target,
    topics: Vec<Topic>,
    /// Topics take turns, so that one which the channel refuses holds up no other.
    turn: usize,
}

/// What one target has been told.
#[derive(Default)]
pub struct TargetState {
    /// By the topic's name.
    topics: HashMap<String, TopicState>,
    pacing: Pacing,
}

#[derive(Default)]
struct TopicState {
    /// When the target last heard that the topic is firing, unless it has since heard that it is over.
    told_at: Option<Instant>,
    /// The last digest that arrived, in case its confirmation could not be written.
    arrived: Option<Queued>,
    /// A condition that had to wait for the daily cap. It is told even if it ends meanwhile.
    deferred: Option<What>,
    /// Whether `told_at` has been read from the store since this replica took the lead.
    is_loaded: bool,
}

enum Topic {
    Condition(Condition),
    Items(Arc<Route>),
}

impl Topic {
    /// The topic's name, which stays the same after a reload.
    fn name(&self) -> String {
        match self {
            Self::Condition(Condition::Store(_)) => "store".into(),
            Self::Condition(Condition::Loss(_)) => "loss".into(),
            Self::Condition(Condition::Breaker { upstream, .. }) => {
                format!("breaker/{upstream}")
            }
            Self::Condition(Condition::Backlog(route, _)) => format!("backlog/{}", route.name()),
            Self::Condition(Condition::Queue(route)) => format!("queue/{}", route.name()),
            Self::Items(route) => format!("items/{}", route.name()),
        }
    }

    fn alert_age(&self) -> Duration {
        match self {
            Self::Items(route) => Duration::from_millis(route.rules().alert_age),
            Self::Condition(_) => CONDITION_AGE,
        }
    }

    fn route(&self) -> Option<&str> {
        match self {
            Self::Items(route)
            | Self::Condition(Condition::Backlog(route, _) | Condition::Queue(route)) => {
                Some(route.name())
            }
            Self::Condition(_) => None,
        }
    }
}

pub struct PendingAlert {
    /// The index of the topic in [`Alerts::topics`].
    topic: usize,
    alert: Alert,
    queued: Option<Queued>,
}

impl Alerts {
    pub fn new(
        target: Target,
        routes: &[Arc<Route>],
        states: &PerName<RouteState>,
        storage: &Arc<Storage>,
    ) -> Self {
        let mut conditions =
            vec![Condition::Store(storage.clone()), Condition::Loss(storage.clone())];
        let mut upstreams = HashSet::new();
        let mut items = Vec::new();
        for route in routes.iter().filter(|route| route.settings.notify.contains(&target.name)) {
            let upstream = &route.upstream.name;
            if upstreams.insert(upstream) {
                let uses_it = |route: &&Arc<Route>| route.upstream.name == *upstream;
                conditions.push(Condition::Breaker {
                    upstream: upstream.clone(),
                    routes: routes.iter().filter(uses_it).cloned().collect(),
                    told: Told::new(storage.clone(), &target.name, upstream),
                });
            }
            conditions.push(Condition::Backlog(route.clone(), states.get(route.name())));
            if route.settings.source.is_some() {
                conditions.push(Condition::Queue(route.clone()));
            }
            items.push(Topic::Items(route.clone()));
        }
        let topics = conditions.into_iter().map(Topic::Condition).chain(items).collect();
        Self { target, topics, turn: 0 }
    }

    /// Whether the target must hear `what`, given what it heard last.
    fn is_news(&self, what: &What, told_at: Option<Instant>) -> bool {
        let repeat_every = self.target.channel.repeat_every();
        let is_lapsing = told_at.zip(repeat_every).is_some_and(|(at, every)| at.elapsed() >= every);
        is_lapsing || what.is_firing() != told_at.is_some()
    }

    /// None for a channel where an alert is a state: it must be kept up to date, and groups its own
    /// notifications.
    fn limits(&self, topic: &Topic) -> Option<Limits> {
        let channel = &self.target.channel;
        let limits = Limits {
            spacing: channel.spacing(),
            daily_cap: channel.daily_cap(),
            alert_age: topic.alert_age(),
        };
        channel.repeat_every().is_none().then_some(limits)
    }

    /// The topic whose turn it is.
    fn topic(&self) -> &Topic {
        &self.topics[self.turn]
    }

    fn decide(&self, pacing: &mut Pacing, what: &What) -> Decision {
        let Some(limits) = self.limits(self.topic()) else { return Decision::First };
        let topic = self.topic().name();
        let now = Instant::now();
        pacing.observe(&topic, what, limits, now);
        pacing.decide(&topic, what, limits, now)
    }

    fn pending(&self, subject: &str, what: What, decision: Decision) -> PendingAlert {
        let alert = Alert {
            subject: subject.to_owned(),
            what,
            console: self.target.link(self.topic().route()),
            follow_up: decision == Decision::FollowUp,
        };
        PendingAlert { topic: self.turn, alert, queued: None }
    }

    async fn next_of_condition(
        &self,
        condition: &Condition,
        state: &mut TopicState,
        pacing: &mut Pacing,
        background: &Background,
    ) -> Result<Option<PendingAlert>, StoreError> {
        if let Condition::Breaker { told, .. } = condition {
            if !leads_on_sound_store(background) {
                state.is_loaded = false;
                return Ok(None);
            }
            if !state.is_loaded {
                state.told_at = told.read().await?.then(Instant::now);
                state.is_loaded = true;
                // Another leader may have told what this one had to put off.
                if state.told_at.is_some() {
                    state.deferred = None;
                }
            }
        }
        let (subject, mut what) = condition.read().await?;
        if !what.is_firing()
            && let Some(deferred) = &state.deferred
        {
            what = deferred.clone();
        }
        // `decide` is called even if there is no news, since trouble that lasts keeps its incident
        // open.
        let decision = self.decide(pacing, &what);
        // The replica that told of trouble also tells of its end.
        let speaks =
            background.replicas.led_last() || !what.is_firing() || state.deferred.is_some();
        if !speaks || !self.is_news(&what, state.told_at) {
            return Ok(None);
        }
        if decision == Decision::Wait {
            state.deferred = what.is_firing().then_some(what);
            return Ok(None);
        }
        Ok(Some(self.pending(subject, what, decision)))
    }

    async fn next_of_items(
        &self,
        route: &Route,
        state: &TopicState,
        pacing: &mut Pacing,
        background: &Background,
    ) -> Result<Option<PendingAlert>, StoreError> {
        if !leads_on_sound_store(background) {
            return Ok(None);
        }
        let mut decision = Decision::Wait;
        let is_due = |queued: &Queued| {
            if state.arrived.as_ref() == Some(queued) {
                return true;
            }
            decision = self.decide(pacing, &What::Items(queued.digest.clone()));
            decision != Decision::Wait
        };
        match digests::leaving(&route.ledger, &self.target.name, is_due).await? {
            Some(queued) if state.arrived.as_ref() == Some(&queued) => {
                digests::confirm(&route.ledger, &self.target.name, &queued).await.map(|()| None)
            }
            Some(queued) => {
                let pending =
                    self.pending(route.name(), What::Items(queued.digest.clone()), decision);
                Ok(Some(PendingAlert { queued: Some(queued), ..pending }))
            }
            None if self.target.channel.repeat_every().is_some() => {
                let what = What::Items(current_digest(route, state.arrived.as_ref()).await?);
                let is_news = self.is_news(&what, state.told_at);
                Ok(is_news.then(|| self.pending(route.name(), what, Decision::FollowUp)))
            }
            None => Ok(None),
        }
    }
}

fn leads_on_sound_store(background: &Background) -> bool {
    background.replicas.is_leader() && background.storage.failure().is_none()
}

/// For a channel where an alert is a state: how many items need a person now.
async fn current_digest(route: &Route, last: Option<&Queued>) -> Result<Digest, StoreError> {
    let totals = route.ledger.counters().await?;
    let alerted = u64::try_from(totals[Counter::Alerted]).unwrap_or(0);
    let errors = u64::try_from(totals[Counter::Error]).unwrap_or(0);
    let named = last.filter(|_| alerted > 0).map(|last| last.digest.items.clone());
    Ok(Digest { blocked: alerted.saturating_sub(errors), errors, items: named.unwrap_or_default() })
}

impl Notifier for Alerts {
    type Message = PendingAlert;
    type State = TargetState;

    fn prune(&self, state: &mut TargetState) {
        let names: HashSet<_> = self.topics.iter().map(Topic::name).collect();
        state.topics.retain(|name, _| names.contains(name));
    }

    fn recipient(&self) -> &str {
        &self.target.name
    }

    fn spacing(&self) -> Duration {
        self.target.channel.spacing()
    }

    async fn next(
        &mut self,
        state: &mut TargetState,
        background: &Background,
    ) -> Result<Option<PendingAlert>, StoreError> {
        for _ in 0..self.topics.len() {
            self.turn = (self.turn + 1) % self.topics.len();
            let pacing = &mut state.pacing;
            let state = state.topics.entry(self.topic().name()).or_default();
            let pending = match self.topic() {
                Topic::Condition(condition) => {
                    self.next_of_condition(condition, state, pacing, background).await?
                }
                Topic::Items(route) => self.next_of_items(route, state, pacing, background).await?,
            };
            if pending.is_some() {
                return Ok(pending);
            }
        }
        Ok(None)
    }

    async fn send(&self, pending: &PendingAlert) -> Result<(), String> {
        self.target.channel.send(&pending.alert).await.map_err(|error| error.to_string())
    }

    async fn confirm(
        &self,
        state: &mut TargetState,
        pending: PendingAlert,
    ) -> Result<(), StoreError> {
        let topic = &self.topics[pending.topic];
        if let Some(limits) = self.limits(topic) {
            state.pacing.record(&topic.name(), &pending.alert.what, limits, Instant::now());
        }
        let state = state.topics.entry(topic.name()).or_default();
        state.deferred = None;
        state.told_at = pending.alert.what.is_firing().then(Instant::now);
        if let Topic::Condition(Condition::Breaker { told, .. }) = topic {
            return told.write(state.told_at.is_some()).await;
        }
        let (Topic::Items(route), Some(queued)) = (topic, pending.queued) else {
            return Ok(());
        };
        let arrived = state.arrived.insert(queued);
        digests::confirm(&route.ledger, &self.target.name, arrived).await
    }
}
