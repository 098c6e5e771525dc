//! All that stands around the proxy.

pub mod consumer;
mod listeners;
mod memory;
pub mod operator;
mod process;
mod provider;
mod replicas;
mod settings;
mod store;

pub use memory::Memory;
pub use replicas::{Replicas, Serving};

const ROUTE: &str = "orders";
