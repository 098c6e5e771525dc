//! Verdict rules: a verdict, or a list of `{if, then}` that ends with one.

use schemars::JsonSchema;
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Deserializer};

use super::condition::Condition;
use super::path::Path;
use crate::item::Verdict;
use crate::units::forms::{self, Forms, Word, setting_in_forms};

const NAMES: [(&str, Verdict); 5] = [
    ("SUCCESS", Verdict::Success),
    ("RESEND_NOW", Verdict::ResendNow),
    ("BLOCKED", Verdict::Blocked),
    ("ERROR", Verdict::Error),
    ("REJECTED", Verdict::Rejected),
];

/// The verdict as the settings spell it.
pub fn verdict_name(verdict: Verdict) -> &'static str {
    let verdict = if verdict == Verdict::Unreadable { Verdict::Error } else { verdict };
    NAMES.iter().find(|(_, named)| *named == verdict).map_or("", |(name, _)| name)
}

impl Forms for Verdict {
    const EXPECTED: &'static str = "SUCCESS, RESEND_NOW, BLOCKED, ERROR or REJECTED";

    fn from_word(word: Word) -> Result<Self, String> {
        let Word::Text(text) = word else {
            return Err(format!("a verdict is missing here: write {}", Self::EXPECTED));
        };
        let named = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        named
            .map(|(_, verdict)| *verdict)
            .ok_or_else(|| format!("`{text}` is not a verdict: write {}", Self::EXPECTED))
    }
}
setting_in_forms!(Verdict, |_| {"enum": NAMES.map(|(name, _)| name)});

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// When the rule applies.
    #[serde(rename = "if")]
    pub condition: Condition,
    /// The verdict that it gives.
    pub then: Verdict,
}

/// The first rule that applies gives the verdict.
#[derive(Clone, Debug)]
pub struct Rules {
    pub rules: Vec<Rule>,
    pub otherwise: Verdict,
}

impl Rules {
    pub(super) fn may_succeed(&self) -> bool {
        self.otherwise == Verdict::Success
            || self.rules.iter().any(|rule| rule.then == Verdict::Success)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.rules.iter().flat_map(|rule| rule.condition.paths())
    }
}

enum Line {
    Rule(Rule),
    Bare(Verdict),
}

impl Forms for Line {
    const EXPECTED: &'static str = "`{if: …, then: …}` or a verdict";

    fn from_word(word: Word) -> Result<Self, String> {
        Verdict::from_word(word).map(Self::Bare)
    }

    fn from_map<'de, A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        forms::fields(map).map(Self::Rule)
    }
}
setting_in_forms!(Line, |generator| {"anyOf": [
    generator.subschema_for::<Rule>(),
    generator.subschema_for::<Verdict>(),
]});

impl Forms for Rules {
    const EXPECTED: &'static str = "a verdict, or a list of `{if, then}` that ends with a verdict";

    fn from_word(word: Word) -> Result<Self, String> {
        Ok(Self { rules: Vec::new(), otherwise: Verdict::from_word(word)? })
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        let mut lines = Vec::<Line>::deserialize(list)?;
        let Some(Line::Bare(otherwise)) = lines.pop() else {
            return Err(Error::custom(
                "end this list with a bare verdict, such as ERROR, for when no rule applies",
            ));
        };
        let rules = lines.into_iter().map(|line| match line {
            Line::Rule(rule) => Ok(rule),
            Line::Bare(_) => Err(Error::custom(
                "a bare verdict hides the rules after it: keep one, at the end of the list",
            )),
        });
        Ok(Self { rules: rules.collect::<Result<_, _>>()?, otherwise })
    }
}
setting_in_forms!(Rules, |generator| {"anyOf": [
    generator.subschema_for::<Verdict>(),
    generator.subschema_for::<Vec<Line>>(),
]});
