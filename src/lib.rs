//! Backorder: a proxy for Apache Dubbo that remembers the items a provider forgot.
//!
//! `docs/architecture.md` says what each module is for, and which it may import.

mod admin;
pub mod alerting;
mod background;
pub mod broker;
pub mod call;
mod callbacks;
pub mod cli;
pub mod config;
pub mod delivery;
mod discovery;
pub mod framed;
pub mod history;
mod http2;
pub mod item;
pub mod learn;
pub mod ledger;
pub mod mapping;
pub mod metrics;
pub mod net;
pub mod notify;
pub mod operations;
pub mod proxy;
mod queue;
pub mod route;
pub mod server;
pub mod store;
mod supervisor;
mod telemetry;
pub mod traffic;
pub mod units;
pub mod upstream;
