//! Stops without dropping a call.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Server;
use crate::config::DrainSettings;

/// After `timeout`: for answering the calls that were given up, and releasing their leases.
const RELEASE_TIME_MAX: Duration = Duration::from_secs(3);
/// For consumers to hear from the registry that the proxy has left.
pub(super) const REGISTRY_NOTICE: Duration = Duration::from_secs(1);

impl Server {
    /// Ends within `delay`, `timeout` and [`RELEASE_TIME_MAX`] together, and 3 s more if registered.
    pub async fn stop(mut self) {
        let DrainSettings { delay, timeout: wait_max, read_only } = self.settings.drain;
        self.admin.turn_unready();
        let notice =
            if self.registrations.leave().await { REGISTRY_NOTICE } else { Duration::ZERO };
        sleep(delay.duration().max(notice)).await;
        let deadline = Instant::now() + wait_max.duration();
        // Java calls an address no more once it is read-only, and so would not find the next process
        // behind the same port until its reconnect timer fires.
        self.proxy.begin_drain(read_only.unwrap_or(!self.port_stays_open));
        if timeout_at(deadline, self.finish()).await.is_err() {
            tracing::warn!("`drain.timeout` is over: giving up on the calls in flight");
            self.generation.give_up_sends();
            let stopping = self.generation.stop(&mut self.tasks);
            let closing = self.proxy.drained();
            _ = timeout(RELEASE_TIME_MAX, async { tokio::join!(stopping, closing) }).await;
        }
        self.tasks.shutdown().await;
        self.listeners.shutdown().await;
        self.proxy.traffic.finish().await;
        // An idle connection to the admin port may hold the store until the process ends.
        self.generation.close_store().await;
        if let Some(traces) = self.traces {
            traces.finish().await;
        }
    }

    /// The tasks go on while consumers wait, since a merged answer needs its resends.
    async fn finish(&mut self) {
        self.proxy.drained().await;
        self.generation.stop(&mut self.tasks).await;
    }
}
