//! Whether a status of 0 means success. Some providers answer 1 for that, and 0 for a failure.

use super::message::Tone;
use super::names::{Name, sounds_bad, sounds_good, sounds_partial};
use super::value::{Scalar, Value};

/// What the messages and flags beside a status say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutcomeHint {
    Bad,
    /// Words that could mean anything.
    Unclear,
    Silent,
    Good,
}

impl OutcomeHint {
    /// The worst among the fields of one reply or row.
    pub fn of(hints: impl Iterator<Item = Option<Self>>) -> Self {
        hints.flatten().min().unwrap_or(Self::Silent)
    }

    pub fn of_field(name: &Name, value: &Value) -> Option<Self> {
        let scalar = value.scalar().filter(|_| value.is_present())?;
        let text = scalar.text.as_str();
        if scalar.is_flag() && name.is_success() {
            return Some(if text == "true" { Self::Good } else { Self::Bad });
        }
        if scalar.is_bare || !(name.is_reason() || name.is_failure()) {
            return None;
        }
        let says_success = text.ends_with("成功") && !text.contains(['不', '未', '没']);
        // `3 saved, 0 failed` only sounds bad.
        let says_failure =
            sounds_bad(text) && matches!(Tone::of(text), Tone::Failure | Tone::Neutral);
        Some(if sounds_good(text) || says_success && !sounds_partial(text) {
            Self::Good
        } else if says_failure || name.is_failure() {
            Self::Bad
        } else {
            Self::Unclear
        })
    }

    fn outweighs(self, other: Self) -> bool {
        self > other && (self == Self::Good || self == Self::Silent && other == Self::Bad)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SuccessCode {
    /// Nothing speaks against the usual meaning.
    Zero,
    One,
    Unknown,
}

impl SuccessCode {
    /// `seen` has each value of the status, or none where it may be a 0 that was left off the wire.
    pub fn of<'a>(
        name: &Name,
        seen: impl Iterator<Item = (Option<&'a Scalar>, OutcomeHint)>,
    ) -> Self {
        let seen: Vec<_> = seen.map(|(code, hint)| (code.map(|it| &*it.text), hint)).collect();
        let best = |code| seen.iter().filter(|it| it.0 == code).map(|it| it.1).max();
        let zero = best(Some("0")).or_else(|| best(None));
        match (zero, best(Some("1"))) {
            _ if name.is_failure() || name.is_empty() => Self::Zero,
            _ if name.is_success_flag() => Self::One,
            (Some(zero), Some(one)) if zero.outweighs(one) => Self::Zero,
            (Some(zero), Some(one)) if one.outweighs(zero) => Self::One,
            (Some(_), Some(_)) | (Some(OutcomeHint::Bad), None) => Self::Unknown,
            _ => Self::Zero,
        }
    }

    /// Corrects the values among `all` that sound `good`.
    pub fn correct<'a>(self, good: &mut Vec<&'a Scalar>, all: impl Iterator<Item = &'a Scalar>) {
        if self != Self::Zero {
            good.retain(|it| it.text != "0");
        }
        if self == Self::One && good.is_empty() {
            good.extend(all.filter(|it| it.text == "1"));
        }
    }
}
