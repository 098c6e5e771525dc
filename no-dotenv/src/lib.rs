//! What `nacos-sdk` calls of `dotenvy`, doing nothing.
//!
//! With the real crate, the client copies any `.env` file in or above the working folder into the
//! process's environment, and has no switch against it. A stranger's file could then fill in the
//! YAML's variables at a reload, or send alerts through its `HTTPS_PROXY`.

use std::convert::Infallible;
use std::path::Path;

pub fn dotenv() -> Result<(), Infallible> {
    Ok(())
}

pub fn from_path(_: &Path) -> Result<(), Infallible> {
    Ok(())
}

/// None, so that the YAML alone configures the client.
pub fn vars() -> impl Iterator<Item = (String, String)> {
    std::iter::empty()
}
