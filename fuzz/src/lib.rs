//! What the fuzz targets in `bin/` share.

pub mod round_trip;
pub mod seeds;
mod unrolled;
