//! Logs and traces. Both belong to the whole process, and are set up once, before it serves.

mod export;
mod logs;
mod spans;

pub use export::{Exporter, TraceSettings};
pub use logs::{Level, LogFormat, LogSettings};
pub use spans::{Attempt, Timer};
