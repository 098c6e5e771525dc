//! A whole Spring Boot application behind the proxy: tests/spring, in ZooKeeper.

mod calls;
mod failback;
mod shop;
mod tracking;
