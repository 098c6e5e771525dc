//! The `backorder` binary between real parts. See docs/testing.md.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

mod connections;
mod failures;
mod java_pair;
mod relay;
mod support;
mod traps;
mod worked_example;
