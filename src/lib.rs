//! Backorder: a proxy for Apache Dubbo that remembers the items a provider forgot.
//!
//! `docs/architecture.md` says what each module is for, and which it may import.

pub mod admin;
pub mod call;
pub mod cli;
pub mod config;
pub mod delivery;
pub mod discovery;
pub mod framed;
pub mod http2;
pub mod item;
pub mod learn;
pub mod ledger;
pub mod mapping;
pub mod metrics;
pub mod net;
pub mod notify;
pub mod proxy;
pub mod store;
pub mod telemetry;
pub mod units;
pub mod upstream;
