//! Tells people.
//!
//! Items that want an alert are gathered into a digest, which waits in the store for each target
//! until that target confirms it. Conditions are read afresh from the running proxy.

mod alerts;
mod conditions;
mod digests;
mod gathering;

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::JoinSet;

use super::{Delivery, chore, sending};
use crate::notify::Channel;

/// By the target's name.
#[derive(Default)]
pub struct Desks(parking_lot::Mutex<HashMap<String, sending::Desk<alerts::Memory>>>);

pub struct Target {
    pub name: String,
    pub channel: Channel,
    /// The link to the console that its alerts carry.
    pub console: Option<String>,
}

impl Target {
    /// The console's page for a route, or else its overview.
    fn link(&self, route: Option<&str>) -> Option<String> {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let home = self.console.as_ref()?.split('#').next()?.trim_end_matches('/');
        let page = route.map(|route| format!("#/{}", utf8_percent_encode(route, ESCAPED)));
        Some(format!("{home}/{}", page.unwrap_or_default()))
    }
}

pub fn start(delivery: &Arc<Delivery>, targets: Vec<Target>, tasks: &mut JoinSet<()>) {
    for route in &delivery.routes {
        tasks.spawn(chore::repeat(delivery.clone(), gathering::Gathering(route.clone())));
    }
    for target in targets {
        let desk = delivery.alert_desks.0.lock().entry(target.name.clone()).or_default().clone();
        let alerts = alerts::Alerts::new(target, delivery);
        tasks.spawn(sending::keep_sending(delivery.clone(), alerts, desk));
    }
}
