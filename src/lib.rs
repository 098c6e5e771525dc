//! Backorder: a proxy for Apache Dubbo that remembers the items a provider forgot.
//!
//! Each group of modules imports only from the groups above it.

pub mod call;
pub mod framed;
pub mod http2;
pub mod item;
pub mod metrics;
pub mod net;
pub mod units;

pub mod ledger;
pub mod mapping;

pub mod discovery;
pub mod learn;

pub mod notify;
pub mod store;
pub mod upstream;

pub mod telemetry;

pub mod delivery;

pub mod admin;
pub mod proxy;

pub mod cli;
pub mod config;
