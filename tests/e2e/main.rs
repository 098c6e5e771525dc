//! The `backorder` binary between real parts. See docs/testing.md.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

mod answers;
mod application;
mod bad_input;
mod broker;
mod connections;
mod console;
mod crash;
mod crossing;
mod dashboards;
mod differential;
mod discovery;
mod drafted_shapes;
mod dubbo_go;
mod exceptions;
mod failures;
mod faults;
mod health;
mod incidents;
mod java_pair;
mod json_to_dubbo;
mod learn;
mod ledger;
mod limits;
mod odd_values;
mod operating;
mod ordering;
mod overdue;
mod production;
mod queue;
mod relay;
mod repeats;
mod resending;
mod scheduling;
mod schema;
mod shared_ledger;
mod single;
mod supervision;
mod support;
mod telemetry;
mod traps;
mod triple;
mod worked_example;
