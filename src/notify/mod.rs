//! Alert channels.
