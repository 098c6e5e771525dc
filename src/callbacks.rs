//! Tells A what became of the items that its answer left unsettled.
//!
//! What is owed is part of each batch's state, and keeps the batch out of the history until A has
//! confirmed it. So a callback survives any crash, and may come twice.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::background::Chore;
use crate::background::Notifier;
use crate::background::{Background, Owner, PerName, chore, notifier};
use crate::item::Position;
use crate::ledger::{Batch, BatchNumber, Event, Index, Item, Status};
use crate::route::{MaskedBatch, Recipient, Route};
use crate::store::StoreError;
use crate::store::{LoadedBatch, SaveOptions};

const OUTCOMES_MAX: usize = 500;
const ARGS_BYTES_MAX: usize = 4096;
const CLEANUP_INTERVAL: Duration = Duration::from_secs(10);

/// The callback state that outlives a reload.
#[derive(Default)]
pub struct CallbackStates(PerName<tokio::sync::Mutex<notifier::LoopState<()>>>);

pub fn start(
    background: &Arc<Background>,
    route: &Arc<Route>,
    states: &CallbackStates,
    tasks: &mut JoinSet<()>,
) {
    let name = format!("callbacks of route {}", route.name());
    match Callbacks::of(route) {
        Some(callbacks) => {
            notifier::spawn(background, name, callbacks, states.0.get(route.name()), tasks)
        }
        None => chore::spawn(background, name, Owner::Leader, Cleanup(route.clone()), tasks),
    }
}

struct Callbacks {
    route: Arc<Route>,
    recipient: Arc<Recipient>,
    name: String,
}

#[derive(Default)]
struct Callback {
    outcomes: Vec<Value>,
    told: Vec<(LoadedBatch, Vec<(Position, Status)>)>,
}

impl Callbacks {
    fn of(route: &Arc<Route>) -> Option<Self> {
        let recipient = route.settings.callback.clone()?;
        let name = route.name();
        Some(Self { route: route.clone(), recipient, name: format!("callback of {name}") })
    }

    async fn add(&self, loaded: LoadedBatch, callback: &mut Callback) -> Result<(), StoreError> {
        let mut positions = loaded.batch.positions(Item::has_news_for_a);
        positions.truncate(OUTCOMES_MAX - callback.outcomes.len());
        let masked = MaskedBatch::load(&self.route, &loaded).await?;
        let (service, method) = masked.names().unzip();
        let mut told = Vec::new();
        for position in positions {
            let item = &loaded.batch.items()[position as usize];
            told.push((position, item.status()));
            callback.outcomes.push(json!({
                "route": self.route.name(), "batch": loaded.number, "position": position,
                "key": masked.key_for_a(position), "service": service, "method": method,
                "status": item.status(), "cause": item.cause(), "reason": masked.reason(item.reason()),
            }));
        }
        // A cannot know its call by a hash. As text, the arguments name no class for A to load.
        if masked.has_content_key()
            && let Some(outcome) = callback.outcomes.last_mut().filter(|_| !told.is_empty())
        {
            let args = masked.into_contents(&[0]).pop().and_then(|content| content.args);
            let args = args.map(|args| args.to_string()).filter(|it| it.len() <= ARGS_BYTES_MAX);
            outcome["args"] = json!(args);
        }
        callback.told.push((loaded, told));
        Ok(())
    }
}

impl Notifier for Callbacks {
    type Message = Callback;
    type State = ();

    fn recipient(&self) -> &str {
        &self.name
    }

    fn spacing(&self) -> Duration {
        Duration::ZERO
    }

    async fn next(
        &mut self,
        (): &mut (),
        background: &Background,
    ) -> Result<Option<Callback>, StoreError> {
        if !background.replicas.is_leader() || background.storage.failure().is_some() {
            return Ok(None);
        }
        let ledger = &self.route.ledger;
        let mut callback = Callback::default();
        let numbers = ledger.batches_in(&[Index::Callback], 0, OUTCOMES_MAX).await?;
        for loaded in ledger.load_some(&mut &numbers[..]).await? {
            // A held call may yet be answered with these very outcomes.
            let is_held = loaded.batch.origin().held_until > self.route.now();
            if !is_held && callback.outcomes.len() < OUTCOMES_MAX {
                self.add(loaded, &mut callback).await?;
            }
        }
        Ok((!callback.outcomes.is_empty()).then_some(callback))
    }

    async fn send(&self, callback: &Callback) -> Result<(), String> {
        self.recipient.tell(self.route.name(), callback.outcomes.clone()).await
    }

    async fn confirm(&self, (): &mut (), callback: Callback) -> Result<(), StoreError> {
        let route = &*self.route;
        let confirms = callback.told.into_iter().map(|(loaded, told)| {
            route.ledger.update(loaded, move |loaded| {
                route.apply(&mut loaded.batch, Event::CalledBack(&told));
                Some((SaveOptions::default(), ()))
            })
        });
        try_join_all(confirms).await.map(drop)
    }
}

/// Lets the batches close that waited for a callback which the settings no longer have.
struct Cleanup(Arc<Route>);

impl Chore for Cleanup {
    /// The step repeats, since calls that began before a reload can still leave batches waiting.
    async fn step(&mut self, _: &Background) -> Result<Duration, StoreError> {
        drop_unwanted(&self.0).await.map(|()| CLEANUP_INTERVAL)
    }
}

async fn drop_unwanted(route: &Route) -> Result<(), StoreError> {
    let mut first: Option<BatchNumber> = (!route.rules().calls_back).then_some(0);
    while let Some(from) = first {
        let numbers = route.ledger.batches_in(&[Index::Callback], from, OUTCOMES_MAX).await?;
        let forget = |batch: &mut Batch| {
            route.apply(batch, Event::Tick);
            None
        };
        route.ledger.update_each(&numbers, forget).await?;
        first = numbers.last().map(|last| last + 1);
    }
    Ok(())
}
