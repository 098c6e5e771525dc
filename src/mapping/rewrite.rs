//! What `rewrite` may put in a field of a resent call.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Error, MapAccess};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::path::Path;
use crate::units::forms::{self, Forms, Word, setting_in_forms};
use crate::units::{Count, Millis, word};

#[derive(Clone, Debug)]
pub enum Rewrite {
    Count,
    Sum(Path),
    Now(TimeUnit),
    NewId(NewId),
    /// Removes a map entry, such as an attachment.
    Drop,
    Set(String),
}

word! {
    pub enum TimeUnit { Millis = "millis", Seconds = "seconds" }
}

impl TimeUnit {
    pub(super) fn of(self, now: Millis) -> u64 {
        match self {
            Self::Millis => now,
            Self::Seconds => now / 1000,
        }
    }
}

word! {
    pub enum Alphabet { Alnum = "alnum", Hex = "hex", Digits = "digits" }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewId {
    /// The characters of the id: `alnum` unless set. Choose `digits` for a field that is a number.
    pub alphabet: Option<Alphabet>,
    /// The longest id that B takes. Unless set 32, or 18 for `digits`, which fits a `long`.
    pub max_length: Option<Count>,
}

impl NewId {
    /// Shorter ids would repeat, and B would take a resend for an old call.
    const LENGTH_MIN: u32 = 8;

    fn length(self) -> u32 {
        match (self.max_length, self.alphabet) {
            (Some(Count(length)), _) => length.min(32),
            (None, Some(Alphabet::Digits)) => 18,
            (None, _) => 32,
        }
    }

    /// `nth` tells apart the ids of one call.
    pub(super) fn make(self, seed: u128, nth: usize) -> String {
        let letters: &[u8] = match self.alphabet.unwrap_or(Alphabet::Alnum) {
            Alphabet::Alnum => b"0123456789abcdefghijklmnopqrstuvwxyz",
            Alphabet::Hex => b"0123456789abcdef",
            Alphabet::Digits => b"0123456789",
        };
        let letter = |at: u32| {
            // No leading zero, which a number would lose.
            let letters = if at == 0 { &letters[1..] } else { letters };
            let draw = xxh3_64_with_seed(&seed.to_le_bytes(), (nth as u64) << 8 | u64::from(at));
            char::from(letters[(draw % letters.len() as u64) as usize])
        };
        (0..self.length()).map(letter).collect()
    }
}

/// Exactly one of these.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NamedRewrite {
    /// The exact sum of this value over the items sent, such as `item.amount`.
    sum: Option<Path>,
    /// The time of the resend, counted from the Unix epoch.
    now: Option<TimeUnit>,
    /// A fresh id. It is safe only if B also deduplicates each item.
    new_id: Option<NewId>,
    /// A fixed value.
    set: Option<String>,
}

impl Forms for Rewrite {
    const EXPECTED: &'static str = "one of `count`, `now`, `new_id`, `drop`, `{sum: PATH}`, \
        `{now: seconds}`, `{new_id: {alphabet, max_length}}` and `{set: VALUE}`";

    fn from_word(word: Word) -> Result<Self, String> {
        let text = if let Word::Text(text) = word { text } else { "" };
        match text.to_ascii_lowercase().as_str() {
            "count" => Ok(Self::Count),
            "now" => Ok(Self::Now(TimeUnit::Millis)),
            "new_id" => Ok(Self::NewId(NewId::default())),
            "drop" => Ok(Self::Drop),
            _ => Err(format!("this is not a rewrite: write {}", Self::EXPECTED)),
        }
    }

    fn from_map<'de, A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        let NamedRewrite { sum, now, new_id, set } = forms::fields(map)?;
        match (sum, now, new_id, set) {
            (Some(path), None, None, None) => Ok(Self::Sum(path)),
            (None, Some(unit), None, None) => Ok(Self::Now(unit)),
            (None, None, Some(id), None) if id.length() < NewId::LENGTH_MIN => {
                let least = NewId::LENGTH_MIN;
                Err(Error::custom(format!(
                    "ids this short repeat: make `max_length` {least} or more"
                )))
            }
            (None, None, Some(id), None) => Ok(Self::NewId(id)),
            (None, None, None, Some(value)) => Ok(Self::Set(value)),
            _ => Err(Error::custom(format!("write just {}", Self::EXPECTED))),
        }
    }
}
setting_in_forms!(Rewrite, |generator| {"anyOf": [
    {"enum": ["count", "now", "new_id", "drop"]},
    generator.subschema_for::<NamedRewrite>(),
]});

/// Part of the stored fingerprint, so it must not change. A `set` value may be a secret that is
/// rotated while items are open, and is left out.
impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count => f.write_str("count"),
            Self::Sum(path) => write!(f, "sum {path}"),
            Self::Now(TimeUnit::Millis) => f.write_str("now"),
            Self::Now(TimeUnit::Seconds) => f.write_str("now in seconds"),
            Self::NewId(id) => write!(f, "new id like {}", id.make(0, 0)),
            Self::Drop => f.write_str("drop"),
            Self::Set(_) => f.write_str("set"),
        }
    }
}

/// Fields, and what each becomes.
#[derive(Clone, Debug, Default)]
pub struct Rewrites(pub Vec<(Path, Rewrite)>);

impl Forms for Rewrites {
    const EXPECTED: &'static str = "a map of path to rewrite, like `{args.0.total: count}`";

    fn from_map<'de, A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        let mut entries: Vec<(Path, Rewrite)> = entries.collect::<Result<_, _>>()?;
        entries.sort_by_cached_key(|(path, _)| path.to_string());
        Ok(Self(entries))
    }
}
setting_in_forms!(Rewrites, |generator| {
    "type": "object",
    "additionalProperties": generator.subschema_for::<Rewrite>(),
});
