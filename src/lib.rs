//! Backorder: a proxy for Apache Dubbo that remembers the items a provider forgot.
//!
//! Each group of modules imports only from the groups above it.

pub mod item;
pub mod units;

pub mod ledger;
pub mod mapping;

pub mod notify;
pub mod store;
