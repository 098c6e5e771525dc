//! The services or the methods that a setting names.

use std::cmp::max_by_key;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatchPattern;

use super::forms::{Forms, Word, setting_in_forms};

const WILDCARD: char = '*';

/// One name or a list of them. In each, `*` stands for any text, dots included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    names: Vec<Name>,
    is_list: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Name {
    text: String,
    /// No wildcard stands for a single letter, so that one is a letter that no name has.
    matcher: WildMatchPattern<WILDCARD, '\0'>,
}

impl Names {
    /// What the name of a service may hold besides letters and digits.
    pub const SERVICE_SIGNS: &str = "._$-/";
    pub const METHOD_SIGNS: &str = "_$-";

    pub fn matches(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.matcher.matches(name))
    }

    /// A Triple provider also runs `push` for a call to `Push`, which is how Go and gRPC spell it.
    pub fn matches_but_for_first_letter(&self, name: &str) -> bool {
        let Some((first, rest)) = name.split_at_checked(1) else { return self.matches(name) };
        let spellings = [first.to_ascii_lowercase(), first.to_ascii_uppercase()];
        spellings.into_iter().any(|first| self.matches(&(first + rest)))
    }

    /// The names and the patterns that match `name`.
    pub fn matching(&self, name: &str) -> impl Iterator<Item = &str> {
        self.names.iter().filter(move |own| own.matcher.matches(name)).map(|own| own.text.as_str())
    }

    /// Whether every name that `other` matches, this matches too.
    pub fn covers(&self, other: &Self) -> bool {
        // Only a `*` matches a `*`, so a pattern can be tried as if it were a name.
        other.iter().all(|text| self.matches(text))
    }

    /// The names and the patterns, as they were written.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|name| name.text.as_str())
    }

    /// The names that have no `*`.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|text| !text.contains(WILDCARD))
    }

    pub fn has_pattern(&self) -> bool {
        self.iter().any(|text| text.contains(WILDCARD))
    }

    /// Whether it was written as a list, even of one.
    pub fn is_list(&self) -> bool {
        self.is_list
    }

    /// For each two entries of this and `other` that overlap, a name that both match. A `*` in it
    /// stands for text that no other name has there.
    pub fn shared_with(&self, other: &Self) -> Vec<String> {
        let pairs = self.names.iter().cartesian_product(&other.names);
        pairs.filter_map(|(own, other)| own.shared_with(other)).collect()
    }

    /// The name, if this matches no other.
    pub fn only(&self) -> Option<&str> {
        self.literals().next().filter(|_| self.names.len() == 1)
    }

    /// Fails on a letter that is neither alphanumeric nor among `signs`. No call could match then,
    /// and nothing would show it.
    pub fn check(&self, setting: &str, signs: &str) -> Result<(), String> {
        if self.names.is_empty() || self.iter().any(str::is_empty) {
            return Err(format!("`{setting}` is empty, so no call would match: fill it in"));
        }
        let mut parts = self.iter().flat_map(|text| text.split(WILDCARD));
        parts.try_for_each(|part| Self::check_letters(setting, part, signs))
    }

    /// Like [`check`](Self::check), for a setting that takes no list and no pattern.
    pub fn check_letters(setting: &str, name: &str, signs: &str) -> Result<(), String> {
        let is_full_width = |letter| ('\u{ff00}'..='\u{ffef}').contains(&letter);
        let fits = |it: char| (it.is_alphanumeric() && !is_full_width(it)) || signs.contains(it);
        let Some(odd) = name.chars().find(|letter| !fits(*letter)) else { return Ok(()) };
        let remedy = match odd {
            ',' if matches!(setting, "service" | "method") => "write a list like [a, b]",
            _ => "write only the name",
        };
        let code = u32::from(odd);
        Err(format!("`{setting}` has {odd:?} (U+{code:04X}), so no call would match: {remedy}"))
    }
}

impl Name {
    fn shared_with(&self, other: &Self) -> Option<String> {
        let shared = match (self.parts(), other.parts()) {
            (None, _) => self.text.clone(),
            (_, None) => other.text.clone(),
            (Some([start, middle, end]), Some([other_start, other_middle, other_end])) => {
                let start = max_by_key(start, other_start, |it| it.len());
                let end = max_by_key(end, other_end, |it| it.len());
                format!("{start}*{middle}*{other_middle}*{end}")
            }
        };
        (self.matcher.matches(&shared) && other.matcher.matches(&shared)).then_some(shared)
    }

    /// What comes before the first `*`, between it and the last, and after that.
    fn parts(&self) -> Option<[&str; 3]> {
        let (start, rest) = self.text.split_once(WILDCARD)?;
        let (middle, end) = rest.rsplit_once(WILDCARD).unwrap_or(("", rest));
        Some([start, middle, end])
    }
}

impl<T: AsRef<str>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut names: Vec<Name> = Vec::new();
        for text in texts {
            let text = text.as_ref();
            if names.iter().all(|name| name.text != text) {
                names.push(Name { text: text.to_owned(), matcher: WildMatchPattern::new(text) });
            }
        }
        Self { names, is_list: false }
    }
}

impl FromStr for Names {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::from_iter([text]))
    }
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.iter().collect::<Vec<_>>().join(", "))
    }
}

impl Forms for Names {
    const EXPECTED: &'static str = "a name, a pattern like `save*`, or a list of them";

    fn from_word(word: Word) -> Result<Self, String> {
        match word {
            Word::Text(text) | Word::Number(text) => Ok(Self::from_iter([text])),
            // YAML reads a method called `on` or `y` so.
            Word::Bool(_) => Err("write this name in quotes".into()),
            Word::Null => Err(format!("write {} here", Self::EXPECTED)),
        }
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let texts = Vec::<String>::deserialize(list)?;
        if texts.is_empty() {
            return Err(D::Error::custom("the list is empty, so no call would match: fill it in"));
        }
        Ok(Self { is_list: true, ..Self::from_iter(texts) })
    }
}
setting_in_forms!(Names, |_| {"anyOf": [
    {"type": "string"},
    {"type": "array", "items": {"type": "string"}, "minItems": 1},
]});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        let names = Names::from_iter(["save", "update*", "com.*.Order*Service"]);
        for name in ["save", "update", "updateAll", "com.acme.api.OrderQueryService"] {
            assert!(names.matches(name), "{name}");
        }
        for name in ["saveAll", "Save", "reupdate", "com.acme.OrderServices", ""] {
            assert!(!names.matches(name), "{name}");
        }
    }

    #[test]
    fn two_patterns_share_a_name_whenever_one_matches_both() {
        let texts = |letters: &'static str, len_max| {
            let of_len =
                move |len| vec![letters.chars(); len].into_iter().multi_cartesian_product();
            (1..=len_max).flat_map(of_len).map(String::from_iter).collect::<Vec<_>>()
        };
        let names = texts("ab", 6);
        let patterns = texts("ab*", 3).into_iter().map(|text| Names::from_iter([text]));
        for (one, other) in patterns.clone().cartesian_product(patterns) {
            let overlap = names.iter().any(|name| one.matches(name) && other.matches(name));
            assert_eq!(!one.shared_with(&other).is_empty(), overlap, "{one} and {other}");
        }
    }

    #[test]
    fn a_pattern_covers_the_narrower_ones() {
        let names = |texts: &[&str]| Names::from_iter(texts);
        assert!(names(&["save*"]).covers(&names(&["save", "saveAll*", "save*Order"])));
        assert!(names(&["*"]).covers(&names(&["*Service"])));
        assert!(!names(&["save"]).covers(&names(&["save*"])));
        assert!(!names(&["saveAll*"]).covers(&names(&["save*"])));
        assert!(!names(&["save*"]).covers(&names(&["save", "update"])));
    }
}
