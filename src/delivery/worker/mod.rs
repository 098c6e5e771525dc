//! A route's worker: all that happens to a batch between its first send and its last.
//!
//! [`comparing`] clears a blocked batch for resending. When its timer fires, the [`dispatcher`] has its
//! items [chosen](choosing), waits for the rate, and starts a task that [resends](resend) them.

mod choosing;
mod comparing;
mod crossings;
mod dispatcher;
mod pacing;
mod probing;
mod recovery;
mod rehashing;
mod resend;
mod salvaging;
mod sweeping;
mod turns;
mod versions;

use std::sync::Arc;

use tokio::task::JoinSet;

use self::comparing::Comparing;
use self::dispatcher::Dispatcher;
use self::probing::Probing;
use self::recovery::Recovery;
use self::rehashing::Rehashing;
use self::sweeping::Sweeping;
use self::turns::Turns;
use super::state::Delivery;
use crate::background::{Background, Chore, Owner, chore};
use crate::route::{Answering, Route, boxed_fields};
use crate::store::{Queue, StoreError};
use crate::supervisor::supervise;

/// Makes a route fit to serve, at a start or when a reload adds it.
pub async fn prepare(route: &Arc<Route>) -> Result<(), StoreError> {
    Recovery::new(route.clone(), Arc::default()).block_lost_sends().await?;
    route.pause.read().await?;
    boxed_fields::load(&route.ledger, route.settings.mapping.boxed_fields()).await
}

/// The tasks run until a reload or the stop, and only while this replica works on the route.
pub fn start(background: &Arc<Background>, delivery: &Arc<Delivery>, tasks: &mut JoinSet<()>) {
    let route = &delivery.route;
    let mut worker = Worker { background, route, tasks };
    worker.spawn("comparing", Comparing(route.clone()));
    worker.spawn("resends", Dispatcher::new(delivery.clone(), Queue::Resends));
    worker.spawn("first deliveries", Dispatcher::new(delivery.clone(), Queue::FirstDeliveries));
    worker.spawn("probing", Probing::new(delivery.clone()));
    worker.spawn("sweeping", Sweeping::new(route.clone()));
    worker.spawn("ordering", Turns(route.clone()));
    worker.spawn("recovery", Recovery::new(route.clone(), delivery.unserved.clone()));
    worker.spawn("rehashing", Rehashing::new(route.clone()));
    let name = format!("salvaging of route {}", route.name());
    tasks.spawn(supervise(name, salvaging::run(background.clone(), route.clone())));
    if !matches!(route.settings.answering, Answering::Provider) {
        let name = format!("pause watcher of route {}", route.name());
        tasks.spawn(supervise(name, follow_pause(background.clone(), route.clone())));
    }
}

struct Worker<'a> {
    background: &'a Arc<Background>,
    route: &'a Route,
    tasks: &'a mut JoinSet<()>,
}

impl Worker<'_> {
    fn spawn(&mut self, name: &str, chore: impl Chore + 'static) {
        let name = format!("{name} of route {}", self.route.name());
        let owner = Owner::WorkerOf(self.route.name().to_owned());
        chore::spawn(self.background, name, owner, chore, self.tasks);
    }
}

/// Where intake obeys the pause, every replica must know of it.
async fn follow_pause(background: Arc<Background>, route: Arc<Route>) {
    let following = async {
        loop {
            _ = route.pause.read().await;
            tokio::time::sleep(background.poll_interval()).await;
        }
    };
    background.retired.run_until_cancelled(following).await;
}
