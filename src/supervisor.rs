//! Ends the process when a long-lived task dies.
//!
//! A proxy that has lost such a task would pass both probes while part of its work stands still. A
//! restart mends that, and the ledger is safe however the process ends. The task of one call or
//! one connection is not supervised, so its panic costs only itself.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::FutureExt;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// For a process that serves. In any other, a supervised task panics as an ordinary one does.
pub fn enable() {
    ENABLED.store(true, SeqCst);
}

/// Wraps a task that runs until it is told to stop. It may return, or be aborted.
pub async fn supervise(name: impl AsRef<str>, task: impl Future<Output = ()>) {
    if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
        died(name.as_ref(), panic);
    }
}

/// As [`supervise`], for the body of a thread.
pub fn supervise_thread<T>(name: &str, body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| died(name, panic))
}

fn died(task: &str, panic: Box<dyn Any + Send>) -> ! {
    if !ENABLED.load(SeqCst) {
        resume_unwind(panic);
    }
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let why = formatted.or(panic.downcast_ref::<&str>().copied());
    tracing::error!(task, why, "a background task has died, so the process exits");
    // There is no drain, since it could wait for the very task that died.
    std::process::exit(1);
}
