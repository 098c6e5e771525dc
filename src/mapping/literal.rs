//! The values that a condition compares with.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::BigDecimal;

use crate::units::forms::{Forms, Word, setting_in_forms};

/// Bounds the work on a number such as `1e999999999`.
const DIGITS_MAX: usize = 400;

pub fn decimal(text: &str) -> Option<BigDecimal> {
    let number: BigDecimal = Some(text).filter(|text| text.len() <= DIGITS_MAX)?.parse().ok()?;
    (number.fractional_digit_count().unsigned_abs() <= DIGITS_MAX as u64).then_some(number)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Sent,
}

impl Literal {
    /// YAML reads a bare `Y` as true and `0000` as 0, so those match the text they were written for.
    pub(super) fn equals(&self, text: &str, sent: usize) -> bool {
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match self {
            Self::Null => false,
            Self::Bool(true) => is_any(["true", "y", "yes", "on"]),
            Self::Bool(false) => is_any(["false", "n", "no", "off"]),
            Self::Text(wanted) => wanted == text,
            Self::Number(wanted) if wanted == text => true,
            Self::Number(_) | Self::Sent => self.order_of(text, sent) == Some(Ordering::Equal),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::Null || self.equals("", 1)
    }

    /// Whether a field with this value may be left off the wire.
    pub(super) fn is_zero(&self, sent: usize) -> bool {
        self.is_empty() || self.equals("0", sent) || self.equals("false", sent)
    }

    /// How the number in `text` compares with this one.
    pub(super) fn order_of(&self, text: &str, sent: usize) -> Option<Ordering> {
        let whole = text.parse::<i128>();
        match self {
            Self::Number(own) | Self::Text(own) => match (whole, own.parse()) {
                (Ok(whole), Ok(own)) => Some(whole.cmp(&own)),
                _ => Some(decimal(text)?.cmp(&decimal(own)?)),
            },
            Self::Sent => Some(decimal(text)?.cmp(&BigDecimal::from(sent as u64))),
            Self::Null | Self::Bool(_) => None,
        }
    }

    pub(super) fn is_primitive(&self) -> bool {
        self.is_number() || matches!(self, Self::Bool(_))
    }

    pub(super) fn is_word(&self) -> bool {
        matches!(self, Self::Text(text) if text.starts_with(char::is_alphabetic))
    }

    pub(super) fn is_number(&self) -> bool {
        self.order_of("0", 0).is_some()
    }
}

impl Forms for Literal {
    const EXPECTED: &'static str = "a single value";

    fn from_word(word: Word) -> Result<Self, String> {
        Ok(match word {
            Word::Null => Self::Null,
            Word::Bool(value) => Self::Bool(value),
            Word::Number(number) => Self::Number(number.into()),
            Word::Text(text) if text.eq_ignore_ascii_case("$sent") => Self::Sent,
            Word::Text(text) => Self::Text(text.into()),
        })
    }
}
setting_in_forms!(Literal, |_| {"type": ["string", "number", "boolean", "null"]});

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => f.write_str(number),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Sent => f.write_str("$sent"),
        }
    }
}

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Literals(pub Vec<Literal>);

impl Forms for Literals {
    const EXPECTED: &'static str = "a value or a list of values";

    fn from_word(word: Word) -> Result<Self, String> {
        Ok(Self(vec![Literal::from_word(word)?]))
    }

    fn from_list<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let values: Vec<Literal> = serde::Deserialize::deserialize(list)?;
        if values.is_empty() {
            return Err(serde::de::Error::custom(
                "no value is in an empty list: to test for emptiness, write `{present: false}`",
            ));
        }
        Ok(Self(values))
    }
}
setting_in_forms!(Literals, |generator| {"anyOf": [
    generator.subschema_for::<Literal>(),
    generator.subschema_for::<Vec<Literal>>(),
]});

impl fmt::Display for Literals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let values: Vec<String> = self.0.iter().map(Literal::to_string).collect();
        match &values[..] {
            [only] => f.write_str(only),
            _ => write!(f, "[{}]", values.join(", ")),
        }
    }
}
