//! The dubbo:// protocol.

mod body;
mod frame;

pub use body::{Reply, Request};
pub use frame::*;

pub const HESSIAN2: u8 = 2;

pub mod status {
    pub const OK: u8 = 20;
    pub const SERVER_TIMEOUT: u8 = 31;
    pub const BAD_REQUEST: u8 = 40;
    pub const SERVICE_ERROR: u8 = 70;
    pub const SERVER_ERROR: u8 = 80;
}
