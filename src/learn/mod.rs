//! Drafts a mapping from calls and their replies. Pure.
//!
//! A [`Survey`] counts the calls that pass and keeps a few as [`Sample`]s, with their secrets masked.
//! [`draft`] finds the values of those calls in their replies, and writes what that suggests.

// Keeping samples and evidence.
mod evidence;
mod masker;
mod sample;
mod sample_set;
mod survey;

// Analysing them.
mod effect;
mod message;
mod method_words;
mod names;
mod outline;
mod roles;
mod table;
mod things;
mod value;

// Drafting.
mod bare_value;
mod batch;
mod call_key;
mod call_verdict;
mod condition;
mod drafting;
mod envelope;
mod file;
mod grouping;
mod join;
mod key_gaps;
mod layout;
mod reply;
mod request;
mod sameness;
mod verdict;
mod yaml;
mod zero_or_one;

pub use drafting::{Draft, Unit, draft};
pub use effect::Effect;
pub use file::{settings_file, settings_for_provider};
pub use grouping::{DraftRoute, DraftedMethod, routes};
pub use key_gaps::key_gaps;
pub use masker::Masker;
pub use sample::Sample;
pub use survey::{Method, MethodName, Survey, SurveyEvent};

#[cfg(test)]
mod tests;
