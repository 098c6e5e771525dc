//! The conditions of a draft: what a value had wherever a reply was understood.

use std::collections::BTreeMap;

use super::message::{self, FAILURE_WORDS};
use super::names::{Name, sounds_good};
use super::value::{Scalar, Value};
use super::yaml;
use crate::mapping::{MASK, Path};

/// A status with more values than this is something else.
pub const CODES_MAX: usize = 6;
const LITERAL_LEN_MAX: usize = 64;
/// The longest code, such as `40301`, that is not taken for an id.
const CODE_LEN_MAX: usize = 5;
const ID_PATTERN: &str = "^([1-9]|[[:alnum:]][[:graph:]]*[0-9])[[:graph:]]*$";

#[derive(Clone, PartialEq)]
pub enum Expected {
    Absent,
    Present,
    /// An id that B made, and not a 0, a -1 or a message in its place.
    Id,
    /// A count of rows, or a number that B made.
    Positive,
    /// A regular expression.
    Matches(String),
    /// A regular expression for a message whose numbers or names vary.
    Wording(String),
    /// The values are YAML.
    OneOf(Vec<String>),
    /// As `OneOf`, for a field that is written even when it is 0 or false, so that its absence is a
    /// null.
    Written(Vec<String>),
}

#[derive(Clone)]
pub struct Test {
    pub path: Path,
    pub expected: Expected,
}

impl Expected {
    pub fn value(yaml: &str) -> Self {
        Self::OneOf(vec![yaml.into()])
    }

    /// Whether a sample's value passes. The pattern of an id is taken to fit whatever is there.
    pub fn holds_for(&self, value: &Value) -> bool {
        match (self, value.scalar()) {
            (Self::Absent, _) => !value.is_present(),
            (Self::Present | Self::Id | Self::Matches(_), _) => value.is_present(),
            (Self::Wording(pattern), text) => {
                text.is_some_and(|it| message::fits(pattern, &it.text))
            }
            (Self::Positive, _) => {
                value.text().and_then(|it| it.parse().ok()).is_some_and(|it: f64| it >= 1.0)
            }
            (Self::OneOf(values) | Self::Written(values), Some(scalar)) => {
                values.contains(&yaml::literal(scalar))
            }
            (Self::OneOf(values) | Self::Written(values), None) => {
                values.iter().any(|it| it == "null")
            }
        }
    }

    pub fn at(self, path: &Path) -> Test {
        Test { path: path.clone(), expected: self }
    }
}

impl Test {
    /// The test as an entry of a condition.
    pub fn met(&self) -> String {
        let test = match &self.expected {
            Expected::Absent => "{present: false}".into(),
            Expected::Present => "{present: true}".into(),
            Expected::Id => matching(ID_PATTERN),
            Expected::Positive => "{min: 1}".into(),
            Expected::Matches(pattern) | Expected::Wording(pattern) => matching(pattern),
            Expected::OneOf(values) => yaml::one_or_list(values.clone()),
            Expected::Written(values) => {
                format!("{{is: {}, present: true}}", yaml::one_or_list(values.clone()))
            }
        };
        format!("{}: {test}", yaml::path(&self.path))
    }

    /// The entries of which one holds when this test does not. A pattern has no exact opposite.
    pub fn broken(&self) -> Vec<String> {
        let absent = || "{present: false}".to_owned();
        let other_than =
            |values: &[String]| format!("{{not: {}}}", yaml::one_or_list(values.to_vec()));
        let tests = match &self.expected {
            Expected::Absent => vec!["{present: true}".into()],
            Expected::Wording(pattern) if !message::has_failure_words(pattern) => {
                vec![absent(), matching(FAILURE_WORDS)]
            }
            Expected::Present | Expected::Id | Expected::Matches(_) | Expected::Wording(_) => {
                vec![absent()]
            }
            Expected::Positive => vec!["{max: 0}".into(), absent()],
            Expected::OneOf(values) => vec![other_than(values)],
            Expected::Written(values) => vec![other_than(values), absent()],
        };
        tests.iter().map(|test| format!("{}: {test}", yaml::path(&self.path))).collect()
    }

    /// The entry that must rule a reply out before this test, where its pattern has room for any words.
    pub fn exception(&self) -> Option<String> {
        let is_loose = matches!(&self.expected, Expected::Wording(it) if message::is_loose(it));
        is_loose.then(|| format!("{}: {}", yaml::path(&self.path), matching(FAILURE_WORDS)))
    }
}

fn matching(pattern: &str) -> String {
    format!("{{matches: {}}}", yaml::quoted(pattern))
}

pub fn all_of(entries: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", entries.into_iter().collect::<Vec<_>>().join(", "))
}

/// Whether [`Expected::Id`] fits this text.
pub fn is_like_a_new_id(text: &str) -> bool {
    message::fits(ID_PATTERN, text)
}

/// The different values, as YAML.
pub fn literals<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> Vec<String> {
    tally(scalars).into_keys().collect()
}

pub fn most_common<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> Option<(String, usize)> {
    tally(scalars).into_iter().max_by_key(|(_, times)| *times)
}

/// Leaves out a masked value, whose stand-in would match no real reply.
fn tally<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> BTreeMap<String, usize> {
    let mut tally = BTreeMap::new();
    for scalar in scalars.filter(|it| it.text.len() <= LITERAL_LEN_MAX && !it.text.contains(MASK)) {
        *tally.entry(yaml::literal(scalar)).or_default() += 1;
    }
    tally
}

/// The values that sound like success. Where 200 is among them, 0 means something else.
pub fn good_values<'a>(scalars: impl Iterator<Item = &'a Scalar> + Clone) -> Vec<&'a Scalar> {
    let has_200 = scalars.clone().any(|it| it.text == "200");
    let is_zero = |scalar: &Scalar| scalar.text.parse() == Ok(0);
    scalars.filter(|it| sounds_good(&it.text) && !(has_200 && is_zero(it))).collect()
}

/// Whether a field of this name, with these values, may say how things went.
pub fn is_named_status<'a>(name: &Name, mut scalars: impl Iterator<Item = &'a Scalar>) -> bool {
    name.is_status() && (!name.is_code_of_a_thing() || scalars.any(|it| sounds_good(&it.text)))
}

/// Whether these are ids that B made, such as the values of a `batchCode`, and not statuses.
pub fn are_generated<'a>(scalars: impl Iterator<Item = &'a Scalar> + Clone) -> bool {
    let is_like_an_id = |it: &Scalar| {
        it.text.len() > CODE_LEN_MAX
            && it.text.contains(|letter: char| letter.is_ascii_digit())
            && !it.text.contains(' ')
            && !sounds_good(&it.text)
    };
    let count = scalars.clone().count();
    count > 1 && literals(scalars.clone()).len() == count && scalars.into_iter().all(is_like_an_id)
}
