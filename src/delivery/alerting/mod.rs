//! Tells people.
//!
//! Items that want an alert are gathered into a digest, which waits in the store for each target
//! until that target confirms it. Conditions are read afresh from the running proxy.

mod alerts;
mod conditions;
mod digests;
mod gathering;

use std::sync::Arc;

use tokio::task::JoinSet;

use super::{Delivery, chore, sending};
use crate::notify::Channel;

pub struct Target {
    pub name: String,
    pub channel: Channel,
    /// The link to the console that its alerts carry.
    pub console: Option<String>,
}

pub fn start(delivery: &Arc<Delivery>, targets: Vec<Target>, tasks: &mut JoinSet<()>) {
    for route in &delivery.routes {
        tasks.spawn(chore::repeat(delivery.clone(), gathering::Gathering(route.clone())));
    }
    for target in targets {
        let alerts = alerts::Alerts::new(target, delivery);
        tasks.spawn(sending::keep_sending(delivery.clone(), alerts));
    }
}
