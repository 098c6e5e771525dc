//! What kind of thing an object of a call is, and which of its fields names it.

use super::method_words::{Words, is_among, is_same_noun};
use super::names::Name;
use super::outline::OutlineNode;
use super::value::Value;

/// Words in the name of a class that do not say what it stands for.
const FILLERS: Words = "dto vo do po bo entity model info request req param params command cmd \
    form data bean input save update create add edit modify";
const OF_A_SERVICE: Words = "service facade api rpc dubbo remote provider manager write";
/// Such a thing has no meaning apart from the one that holds it.
const PARTS: Words = "line item entry detail step leg waypoint segment part option tag role \
    permission attribute attr column field rule posting split";
const ID_ENDS: Words = "id no code number sn uuid";
/// A class or an id with such a noun stands for the call, and not for a thing.
const OF_A_CALL: Words = "batch bulk request req trace";

/// What an object stands for, such as `[user, address]` for a `com.acme.UserAddressDTO`.
#[derive(Clone, Debug, PartialEq)]
pub struct Thing(Vec<String>);

impl Thing {
    /// By its class. JSON has none, and then `fallback` is the noun.
    pub fn at(node: &OutlineNode, fallback: Option<&str>) -> Self {
        let Some(class) = node.values().find_map(Value::class) else {
            return Self(fallback.into_iter().map(String::from).collect());
        };
        Self::of_class(class, "")
    }

    /// By the words of a method's name. `remove` has none, and then its service has the noun.
    pub fn named<'a>(words: impl Iterator<Item = &'a str>, service: &str) -> Self {
        let words: Vec<_> = words.filter(|it| !is_among(it, FILLERS)).map(String::from).collect();
        if words.is_empty() { Self::of_service(service) } else { Self(words) }
    }

    pub fn of_service(service: &str) -> Self {
        Self::of_class(service, OF_A_SERVICE)
    }

    fn of_class(class: &str, fillers: Words) -> Self {
        let mut words =
            Name::of_text(class.rsplit(['.', '$']).next().unwrap_or(class)).words().to_vec();
        words.retain(|word| !is_among(word, FILLERS) && !is_among(word, fillers));
        Self(words)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(a, b)| is_same_noun(a, b))
    }

    /// Whether the two may be one thing, as an `Address` and a `UserAddress` may.
    pub fn is_like(&self, other: &Self) -> bool {
        other.0.last().is_some_and(|noun| self.is(noun))
    }

    pub fn is(&self, noun: &str) -> bool {
        self.0.last().is_some_and(|own| is_same_noun(own, noun))
    }

    pub fn is_a_part(&self) -> bool {
        self.0.last().is_some_and(|noun| is_part(noun))
    }

    pub fn stands_for_a_call(&self) -> bool {
        self.0.iter().any(|word| is_among(word, OF_A_CALL))
    }

    /// Whether the two ids name the sides of a link, as in a `UserCourse` with `userId` and `courseId`.
    pub fn links(&self, id: &Name, other: &Name) -> bool {
        let owners = &self.0[..self.0.len().saturating_sub(1)];
        let names_an_owner = |word: &String| owners.iter().any(|it| is_same_noun(it, word));
        (2..=self.0.len()).contains(&id.words().len())
            && other.is_id()
            && !other.is_same(id)
            && other.words().iter().any(names_an_owner)
    }

    /// Whether a field of this name is the thing's own id, and not that of its owner.
    pub fn is_named_by(&self, field: &Name) -> bool {
        let Some((end, stem)) = field.words().split_last() else { return false };
        if !is_among(end, ID_ENDS) {
            return stem.is_empty() && field.is_id() && self.is(end);
        }
        if !field.is_id() {
            return false;
        }
        let mut pairs = stem.iter().rev().zip(self.0.iter().rev());
        match stem.len() {
            0 => end == "id",
            words => words <= self.0.len() && pairs.all(|(a, b)| is_same_noun(a, b)),
        }
    }
}

pub fn is_part(noun: &str) -> bool {
    PARTS.split_ascii_whitespace().any(|part| is_same_noun(part, noun))
}
