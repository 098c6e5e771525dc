//! Why a consumer takes no messages.

use crate::broker::BrokerError;
use crate::route::QueueState;
use crate::store::StoreError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Stop {
    /// The next consumer, if there is one, has the new settings.
    #[error("the proxy is reloading or stopping")]
    Retired,
    #[error("another replica consumes the queue")]
    Standby,
    #[error("the queue has another consumer, which may hold earlier messages")]
    OtherConsumers,
    #[error("the route is paused")]
    Paused,
    #[error("the route's backlog has reached max_backlog")]
    BacklogFull,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Broker(#[from] BrokerError),
}

impl Stop {
    /// None if the state is the next consumer's to say.
    pub fn state(&self) -> Option<QueueState> {
        Some(match self {
            Self::Retired => return None,
            Self::Standby => QueueState::Standby,
            Self::OtherConsumers => QueueState::Waiting,
            Self::Paused => QueueState::Paused,
            Self::BacklogFull => QueueState::BacklogFull,
            Self::Store(_) => QueueState::StoreFailing,
            Self::Broker(_) => QueueState::Disconnected,
        })
    }
}
