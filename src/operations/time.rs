//! Times as an operator sees them.

use crate::units::Millis;

pub fn timestamp(at: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(at as i64).unwrap_or_default()
}
