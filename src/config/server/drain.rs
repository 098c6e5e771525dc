//! Stops without dropping a call.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Server;
use crate::units::Period;

/// After `timeout`: for answering the calls that were given up, and releasing their leases.
const RELEASE_TIME_MAX: Duration = Duration::from_secs(3);
/// For consumers to hear from the registry that the proxy has left.
const REGISTRY_NOTICE: Duration = Duration::from_secs(1);

/// What happens on SIGTERM.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DrainSettings {
    /// How long the proxy serves on after it has turned unready, for a load balancer to notice.
    pub delay: Period,
    /// How long calls in flight are waited for after that. 20s unless set.
    pub timeout: Period,
    /// Whether dubbo:// consumers get the read-only event. Turn it off where all replicas are behind
    /// one address. Left out: they do, except under socket activation.
    pub read_only: Option<bool>,
}

impl Default for DrainSettings {
    fn default() -> Self {
        // Within the 30 s that Kubernetes gives a pod.
        Self { delay: Period(0), timeout: Period(20_000), read_only: None }
    }
}

impl Server {
    /// Ends within `delay`, `timeout` and [`RELEASE_TIME_MAX`] together, and 3 s more if registered.
    pub async fn stop(mut self) {
        let DrainSettings { delay, timeout: patience, read_only } = self.settings.drain;
        self.admin.turn_unready();
        let notice =
            if self.registrations.leave().await { REGISTRY_NOTICE } else { Duration::ZERO };
        sleep(delay.duration().max(notice)).await;
        let deadline = Instant::now() + patience.duration();
        // Java calls an address no more once it is read-only, and so would not find the next process
        // behind the same port until its reconnect timer fires.
        self.proxy.begin_drain(read_only.unwrap_or(!self.port_stays_open));
        if timeout_at(deadline, self.finish()).await.is_err() {
            tracing::warn!("`drain.timeout` is over: giving up on the calls in flight");
            self.delivery.give_up_sends();
            let (stopping, closing) = (self.delivery.stop(&mut self.chores), self.proxy.drained());
            _ = timeout(RELEASE_TIME_MAX, async { tokio::join!(stopping, closing) }).await;
        }
        self.chores.shutdown().await;
        self.listeners.shutdown().await;
    }

    /// The chores go on while consumers wait, since a merged answer needs its resends.
    async fn finish(&mut self) {
        self.proxy.drained().await;
        self.delivery.stop(&mut self.chores).await;
    }
}
