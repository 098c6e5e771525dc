//! The way in from a queue. Messages are gathered into JSON calls, which are recorded and delivered
//! as accepted calls are. A message is acknowledged once its call is durable.

// Pure.
mod decode;
mod gathering;
mod repeats;
mod unacknowledged;

mod claim;
mod consumer;
mod earlier_sends;
mod planning;
mod settings;
mod stop;
mod subscription;
mod superseding;

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::task::JoinSet;

pub use self::settings::FromSettings;
use self::subscription::Context;
use crate::background::{Background, PerName};
use crate::delivery::Delivery;
use crate::supervisor::supervise;

/// After a reload, a route's new consumer waits here until the old one has recorded what it held.
#[derive(Default)]
pub struct ConsumerTurns(PerName<Mutex<()>>);

/// Starts the route's consumer, if it has a queue. That runs until a reload or the stop.
pub fn start(
    background: &Arc<Background>,
    delivery: &Arc<Delivery>,
    turns: &ConsumerTurns,
    tasks: &mut JoinSet<()>,
) {
    if delivery.route.settings.source.is_none() {
        return;
    }
    let name = format!("consumer of route {}", delivery.route.name());
    let turn = turns.0.get(delivery.route.name());
    let background = background.clone();
    let delivery = delivery.clone();
    tasks.spawn(supervise(name, async move {
        let _turn = turn.lock().await;
        if let Some(source) = &delivery.route.settings.source {
            consumer::consume(Context { background: &background, delivery: &delivery, source })
                .await;
        }
    }));
}
