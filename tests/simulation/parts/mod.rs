//! All that stands around the proxy.

pub mod consumer;
mod damage;
mod listeners;
mod memory;
pub mod operator;
mod process;
mod provider;
mod replicas;
mod settings;
mod store;
pub mod workload;

pub use memory::{Memory, history_bytes};
pub use process::SKEW_MAX;
pub use replicas::{Replicas, Serving};
