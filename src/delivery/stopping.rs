//! Ends this replica's work, so that no other has to wait for a lease or a term to run out.

use futures_util::future::join_all;
use tokio::task::JoinSet;

use super::Delivery;

impl Delivery {
    /// Ends the chores, gives up the lead, and returns once every send has its result written.
    /// It may be dropped and called again.
    pub async fn stop(&self, chores: &mut JoinSet<()>) {
        self.retired.cancel();
        let resigning = async {
            // An alert that has arrived but is not yet confirmed would be sent again by the next leader.
            while chores.join_next().await.is_some() {}
            if let Err(error) = self.replicas.resign().await {
                tracing::warn!(%error, "cannot give up the lead, which will run out by itself");
            }
        };
        tokio::join!(resigning, join_all(self.routes.iter().map(|route| route.finish_sends())));
    }

    /// Waits no longer for B. The sends under way end as unknown, which releases their leases.
    pub fn give_up_sends(&self) {
        self.routes.iter().for_each(|route| route.given_up.cancel());
    }
}
