//! Finds B's providers by DNS name or in a registry, and registers the proxy there.

mod catalog;
mod choice;
mod entry;
mod finder;
mod inherited;
mod instance;
mod listing;
mod metadata;
mod nacos;
mod offer;
mod offered;
mod polling;
mod publisher;
mod registration;
mod registry;
mod search;
mod settings;
#[cfg(test)]
mod tests;
mod zookeeper;

pub use catalog::Catalog;
pub use choice::{Tag, busyness};
pub use entry::{DEFAULT_VERSION, Entry, OutOfService, Protocol, plain_version};
pub use finder::{Finder, Source};
pub use listing::Listing;
pub use metadata::CallProvider;
pub use offer::Offer;
pub use registration::{Memory, Registrant, Registrations};
pub use settings::{RegistrySettings, is_built_in_service};

/// The libraries whose own log lines hold passwords and tokens.
pub const SECRET_LOGGING_CRATES: [&str; 2] = ["nacos_sdk", "zookeeper_client"];
