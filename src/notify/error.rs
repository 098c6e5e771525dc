//! Why a channel cannot be made, or an alert did not go.
//!
//! A service's own words may quote the URL or a credential, so errors carry only its code.

/// The settings name something that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidChannel(pub(super) String);

/// The alert is not known to have arrived. Every kind is worth another try.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    #[error("cannot reach the service: {0}")]
    Unreachable(String),
    #[error("no answer in {} s", super::SEND_TIME_MAX.as_secs())]
    TimedOut,
    #[error("refused with {code}: {remedy}")]
    Refused { code: String, remedy: &'static str },
    #[error("the answer is not one that this service gives: check the channel's type and address")]
    Unreadable,
    #[error("cannot write the message: {0}")]
    Unwritable(String),
}

pub(super) const SLOW_DOWN: &str = "too many messages for now";
pub(super) const LOOK_IT_UP: &str = "look this code up in the service's documentation";

/// The last error in a chain, which says the most.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
