//! Conditions such as `{reply.code: 0, reply.data: {present: true}}`.

use std::cmp::Ordering;
use std::fmt;

use regex::Regex;
use schemars::JsonSchema;
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Deserializer};

use super::literal::{Literal, Literals};
use super::path::Path;
use crate::units::forms::{self, Forms, Word, setting_in_forms};

/// What a path led to, as far as a test cares.
#[derive(Clone, Copy)]
pub enum TestInput<'a> {
    Text(&'a str),
    Collection {
        is_empty: bool,
    },
    /// A field that exists and is null.
    Null,
    /// Left off the wire, as some serializations do with null, zero and false.
    Omitted,
    /// A key that the map does not have, or an index past the end.
    Missing,
    /// There is nothing to look into: the reply or the row itself is null.
    Nothing,
}

/// The answer of a test. That of a condition is the least of its tests' answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestResult {
    No,
    /// There is no value to test.
    Unknown,
    /// A `not` that holds only for want of a value. That is no evidence of success.
    ByDefault,
    Yes,
}

impl From<bool> for TestResult {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Debug)]
pub enum Test {
    Is(Literals),
    Not(Literals),
    Present(bool),
    Min(Literal),
    Max(Literal),
    Matches(Regex),
}

impl Test {
    /// Whether the test asks explicitly about absence.
    pub(super) fn names_absence(&self) -> bool {
        match self {
            Self::Is(values) | Self::Not(values) => values.0.iter().any(Literal::is_empty),
            _ => matches!(self, Self::Present(_)),
        }
    }

    /// Whether the test compares with a number or a Boolean.
    pub(super) fn is_on_primitive(&self) -> bool {
        match self {
            Self::Is(values) | Self::Not(values) => values.0.iter().any(Literal::is_primitive),
            _ => matches!(self, Self::Min(_) | Self::Max(_)),
        }
    }

    /// Whether the test has only words, so that no number could match it.
    pub(super) fn is_on_words(&self) -> bool {
        match self {
            Self::Is(values) | Self::Not(values) => values.0.iter().all(Literal::is_word),
            Self::Matches(pattern) => {
                let text = pattern.as_str();
                text.contains(char::is_alphabetic)
                    && !text.contains(|it: char| it.is_ascii_digit() || it == '\\')
            }
            _ => false,
        }
    }

    pub(super) fn on(&self, seen: TestInput, sent: usize) -> TestResult {
        let is_any = |values: &Literals| {
            values.0.iter().any(|value| match seen {
                TestInput::Text(text) => value.equals(text, sent),
                TestInput::Omitted => value.is_zero(sent),
                TestInput::Null | TestInput::Collection { is_empty: true } => value.is_empty(),
                TestInput::Missing => *value == Literal::Null,
                TestInput::Collection { is_empty: false } | TestInput::Nothing => false,
            })
        };
        let is_not = |bound: &Literal, beyond: Ordering| {
            let order = match seen {
                TestInput::Text(text) => bound.order_of(text, sent),
                TestInput::Omitted => bound.order_of("0", sent),
                _ => None,
            };
            order.map_or(TestResult::Unknown, |order| (order != beyond).into())
        };
        let are_empty = |values: &Literals| values.0.iter().all(Literal::is_empty);
        // An omitted number or Boolean is a zero, but an omitted string or enum is a null.
        let are_primitive = |values: &Literals| values.0.iter().all(Literal::is_primitive);
        match (self, seen) {
            (Self::Not(values), _) if is_any(values) => TestResult::No,
            (Self::Not(_), TestInput::Text(_)) => TestResult::Yes,
            (Self::Not(values), TestInput::Collection { .. }) if are_empty(values) => {
                TestResult::Yes
            }
            (Self::Not(values), TestInput::Omitted) if are_primitive(values) => TestResult::Yes,
            (Self::Not(_), _) => TestResult::ByDefault,
            (_, TestInput::Nothing) => TestResult::Unknown,
            (Self::Present(wanted), TestInput::Text(text)) => (text.is_empty() != *wanted).into(),
            (Self::Present(wanted), TestInput::Collection { is_empty }) => {
                (is_empty != *wanted).into()
            }
            (Self::Present(wanted), _) => (!wanted).into(),
            (Self::Is(values), _) if is_any(values) => TestResult::Yes,
            (Self::Min(bound), _) => is_not(bound, Ordering::Less),
            (Self::Max(bound), _) => is_not(bound, Ordering::Greater),
            (Self::Is(values), TestInput::Omitted) if are_primitive(values) => TestResult::No,
            (Self::Is(values), TestInput::Collection { .. }) if are_empty(values) => TestResult::No,
            (Self::Matches(pattern), TestInput::Text(text)) => pattern.is_match(text).into(),
            (Self::Is(_), TestInput::Text(_)) => TestResult::No,
            (Self::Is(_) | Self::Matches(_), _) => TestResult::Unknown,
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Is(values) => values.fmt(f),
            Self::Not(values) => write!(f, "{{not: {values}}}"),
            Self::Present(wanted) => write!(f, "{{present: {wanted}}}"),
            Self::Min(bound) => write!(f, "{{min: {bound}}}"),
            Self::Max(bound) => write!(f, "{{max: {bound}}}"),
            Self::Matches(pattern) => write!(f, "{{matches: {:?}}}", pattern.as_str()),
        }
    }
}

/// Tests of one value. All that are given must hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NamedTests {
    /// Whether the value is there and is not null or empty.
    present: Option<bool>,
    /// A value, or a list of values, that it must be one of.
    #[serde(default, deserialize_with = "null_is_a_value")]
    is: Option<Literals>,
    /// A value, or a list of values, that it must not be.
    #[serde(default, deserialize_with = "null_is_a_value")]
    not: Option<Literals>,
    /// The least number that it may be.
    min: Option<Literal>,
    /// The greatest number that it may be.
    max: Option<Literal>,
    /// A regular expression that is found somewhere in its text.
    matches: Option<String>,
}

fn null_is_a_value<'de, D: Deserializer<'de>>(values: D) -> Result<Option<Literals>, D::Error> {
    Literals::deserialize(values).map(Some)
}

struct Tests(Vec<Test>);

impl Forms for Tests {
    const EXPECTED: &'static str = "a value, a list of values, or a map with `present`, `is`, `not`, `min`, `max` or `matches`";

    fn from_word(word: Word) -> Result<Self, String> {
        Ok(Self(vec![Test::Is(Literals::from_word(word)?)]))
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        Ok(Self(vec![Test::Is(Literals::from_list(list)?)]))
    }

    fn from_map<'de, A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        let NamedTests { present, is, not, min, max, matches } = forms::fields(map)?;
        if let Some(bound) = min.iter().chain(&max).find(|bound| !bound.is_number()) {
            return Err(Error::custom(format!("{bound} is no bound: write a number or `$sent`")));
        }
        let pattern = matches.map(|pattern| Regex::new(&pattern)).transpose();
        let pattern = pattern.map_err(|error| {
            Error::custom(format!("`matches` takes a regular expression: {error}"))
        })?;
        let tests = [
            present.map(Test::Present),
            is.map(Test::Is),
            not.map(Test::Not),
            min.map(Test::Min),
            max.map(Test::Max),
            pattern.map(Test::Matches),
        ];
        if tests.iter().all(Option::is_none) {
            return Err(Error::custom(format!("this test is empty: write {}", Self::EXPECTED)));
        }
        Ok(Self(tests.into_iter().flatten().collect()))
    }
}
setting_in_forms!(Tests, |generator| {"anyOf": [
    generator.subschema_for::<Literals>(),
    generator.subschema_for::<NamedTests>(),
]});

/// Paths and their tests, all of which must hold. The word `always` has none.
#[derive(Clone, Debug)]
pub struct Condition(pub Vec<(Path, Test)>);

impl Condition {
    pub(super) fn is_always(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path)
    }
}

impl Forms for Condition {
    const EXPECTED: &'static str = "a map of path to test, like `{reply.code: 0}`, or `always`";

    fn from_word(word: Word) -> Result<Self, String> {
        match word {
            Word::Text(text) if text.eq_ignore_ascii_case("always") => Ok(Self(Vec::new())),
            _ => Err(format!("this is not a condition: write {}", Self::EXPECTED)),
        }
    }

    fn from_map<'de, A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let mut all = Vec::new();
        while let Some((path, Tests(tests))) = map.next_entry::<Path, Tests>()? {
            all.extend(tests.into_iter().map(|test| (path.clone(), test)));
        }
        if all.is_empty() {
            return Err(Error::custom(format!(
                "this condition is empty: write {}",
                Self::EXPECTED
            )));
        }
        Ok(Self(all))
    }
}
setting_in_forms!(Condition, |generator| {"anyOf": [
    {"const": "always"},
    {"type": "object", "additionalProperties": generator.subschema_for::<Tests>()},
]});

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tests: Vec<_> = self.0.iter().map(|(path, test)| format!("{path}: {test}")).collect();
        if tests.is_empty() { f.write_str("always") } else { write!(f, "{{{}}}", tests.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(test: &str, seen: TestInput) -> TestResult {
        let Tests(tests) = serde_saphyr::from_str(test).unwrap();
        tests.iter().map(|test| test.on(seen, 3)).min().unwrap()
    }

    #[test]
    fn values_compare_as_they_were_meant() {
        for (test, text, holds) in [
            ("7", "7", true),
            ("'7'", "7", true),
            ("7", "7.00", true),
            ("0000", "0000", true),
            ("'0000'", "0", false),
            ("N", "N", true),
            ("true", "false", false),
            ("OK", "ok", false),
            ("9007199254740993", "9007199254740992", false),
            ("[1, $sent]", "3", true),
            ("{min: 200, max: '299'}", "299", true),
            ("{min: 200, max: 299}", "300", false),
            ("{not: [1, 2]}", "2", false),
            ("{is: [0, 2], present: true}", "0", true),
            ("{is: [0, 2], present: true}", "1", false),
            ("{matches: 超时|锁}", "等待锁失败", true),
            ("{present: true}", "", false),
            ("{present: true}", "0", true),
        ] {
            assert_eq!(answer(test, TestInput::Text(text)), holds.into(), "{test} on {text}");
        }
    }

    #[test]
    fn an_absent_value_proves_little() {
        use TestResult::*;
        let absences =
            [TestInput::Null, TestInput::Omitted, TestInput::Missing, TestInput::Nothing];
        for (test, answers) in [
            ("0", [Unknown, Yes, Unknown, Unknown]),
            ("false", [Unknown, Yes, Unknown, Unknown]),
            ("true", [Unknown, No, Unknown, Unknown]),
            ("FAILED", [Unknown; 4]),
            ("{not: FAILED}", [ByDefault; 4]),
            ("{not: 500}", [ByDefault, Yes, ByDefault, ByDefault]),
            ("[null]", [Yes, Yes, Yes, Unknown]),
            ("{not: 0}", [ByDefault, No, ByDefault, ByDefault]),
            ("{not: null}", [No, No, No, ByDefault]),
            ("{is: 0, present: true}", [No, No, No, Unknown]),
            ("{max: 0}", [Unknown, Yes, Unknown, Unknown]),
            ("{present: false}", [Yes, Yes, Yes, Unknown]),
        ] {
            assert_eq!(absences.map(|seen| answer(test, seen)), answers, "{test}");
        }
    }
}
