//! What A gets back: merged and instant answers, callbacks, and the answers to equal calls.

mod accepted;
mod callback;
mod dedupe;
mod merged;

const ACCEPTED: &str = "answer: accepted";
const WITH_KEYS: &str = "accept_with: {$class: com.acme.PushResult, done: $keys, failed: {}}";
