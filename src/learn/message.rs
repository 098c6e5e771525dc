//! What a message in words says, and which messages the successes of a method have.
//!
//! Some providers answer every call with a good code, and tell of a failure only in the message.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::bare_value;
use super::condition::{CODES_MAX, Expected, literals};
use super::names::{Name, sounds_good, sounds_partial};
use super::value::{Scalar, Value};
use crate::mapping::MASK;

/// Drafts hold this pattern too, so it is kept short.
pub const FAILURE_WORDS: &str = "(?i)fail|error|exception|unsucc|invalid|illegal|unable|denied|\
    reject|refus|declin|insufficient|missing|expired|time.?out|timed.out|busy|duplicate|already|\
    out.of|n't|(^|[^a-z])((can)?not([^a-z]|$)|no[ _][a-z])|失败|错|异常|超时|拒绝|过期|重复|非法|繁忙|已存在|[不未没无]";
/// These have a word for failure, and say that there was none.
const NO_FAILURE: &str = r"(?i)\b(no|without|0)[ _]?(error|fail)\w*|(error|fail)\w*[:= ]+0\b|(失败|错误)[:： ]*0+([^0-9]|$)|(无|没有)(错误|异常)";
/// An id, a count or an amount. A count of 0 is none of these, since it may mean that nothing was done.
const NUMBER: &str = "[[:word:].-]*[1-9][[:word:].-]*";
const ANY_TEXT: &str = ".+";
/// Only this much of a message is compared.
const CHARS_MAX: usize = 200;
/// A shorter value of the call may be in a message by chance.
const QUOTE_CHARS_MIN: usize = 2;

static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let masked_or_number = format!("{}[0-9a-f]*|{NUMBER}", regex::escape(MASK));
    [FAILURE_WORDS, NO_FAILURE, &masked_or_number, "(^|[^[:word:].-])0($|[^[:word:].])"]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Failure,
    Neutral,
    /// It has a word such as `created`, which a failure may have too.
    Hopeful,
    Success,
}

impl Tone {
    pub fn of(text: &str) -> Self {
        let [failure, no_failure, _, zero] = &*PATTERNS;
        let rest = no_failure.replace_all(text, " ");
        let words = Name::of_text(&rest);
        if failure.is_match(&rest) || sounds_partial(text) {
            Self::Failure
        } else if sounds_good(text) {
            Self::Success
        } else if zero.is_match(&rest) {
            Self::Neutral
        } else if rest.contains("成功") || words.words().iter().any(|it| it.starts_with("succ")) {
            Self::Success
        } else if words.is_success() || rest != text {
            Self::Hopeful
        } else {
            Self::Neutral
        }
    }
}

/// Whether [`FAILURE_WORDS`] would refuse this text.
pub fn has_failure_words(text: &str) -> bool {
    PATTERNS[0].is_match(text)
}

/// A pattern for the messages that differ from this one only in their numbers and secrets.
pub fn wording(text: &str) -> String {
    let end = text.char_indices().nth(CHARS_MAX).map_or(text.len(), |(at, _)| at);
    let (text, cut) = text.split_at(end);
    let mut pattern = String::new();
    let mut from = 0;
    for found in PATTERNS[2].find_iter(text) {
        pattern += &regex::escape(&text[from..found.start()]);
        pattern += if found.as_str().starts_with(MASK) { ANY_TEXT } else { NUMBER };
        from = found.end();
    }
    pattern + &regex::escape(&text[from..]) + if cut.is_empty() { "" } else { ANY_TEXT }
}

/// Whether a pattern of [`wording`] has room for words that no sample had.
pub fn is_loose(pattern: &str) -> bool {
    pattern.contains(ANY_TEXT)
}

/// `text` with each value of the call masked, as `Alice` is in `saved Alice`. `sent` is in lower case.
fn without_quotes(text: &str, sent: &HashSet<String>) -> String {
    let is_quote = |part: &str| {
        part.chars().count() >= QUOTE_CHARS_MIN
            && Tone::of(part) == Tone::Neutral
            && !part.contains(char::is_numeric)
    };
    let quotes = sent.iter().filter(|it| it.len() < text.len() && is_quote(it));
    let mut text = text.to_owned();
    for quote in quotes.sorted_by_key(|it| (std::cmp::Reverse(it.len()), *it)) {
        let lower = text.to_ascii_lowercase();
        let is_letter = |it: char| it.is_ascii_alphanumeric();
        let mut places = lower.match_indices(quote.as_str()).map(|(at, _)| at..at + quote.len());
        let place = places.find(|it| {
            !lower[..it.start].ends_with(is_letter) && !lower[it.end..].starts_with(is_letter)
        });
        if let Some(place) = place {
            text.replace_range(place, MASK);
        }
    }
    text
}

/// What the message of a success is, from those of replies that passed every other test. None if
/// the messages do not tell. `sent` has the texts of each reply's call, or is empty.
pub fn success(values: &[&Value], sent: &[HashSet<String>]) -> Option<Expected> {
    let is_ever_absent = values.iter().any(|it| !it.is_present());
    let texts = values.iter().enumerate().filter(|(_, value)| value.is_present());
    let texts = texts.filter_map(|(nth, value)| Some((nth, value.scalar()?)));
    let mut texts: Vec<_> = texts.filter(|it| Tone::of(&it.1.text) != Tone::Failure).collect();
    if texts.iter().any(|it| Tone::of(&it.1.text) == Tone::Success) {
        texts.retain(|it| Tone::of(&it.1.text) == Tone::Success);
    } else if is_ever_absent || texts.is_empty() {
        return is_ever_absent.then_some(Expected::Absent);
    }
    let scalars: Vec<&Scalar> = texts.iter().map(|it| it.1).collect();
    let mut wordings: Vec<_> = scalars.iter().map(|it| wording(&it.text)).unique().collect();
    if wordings == [NUMBER] {
        let constant = Some(literals(scalars.iter().copied())).filter(|it| it.len() == 1);
        return bare_value::of_ids(&scalars).or(constant.map(Expected::OneOf));
    }
    if wordings.len() > 1 && !sent.is_empty() {
        let unquoted =
            texts.iter().map(|(nth, it)| wording(&without_quotes(&it.text, &sent[*nth])));
        let unquoted: Vec<_> = unquoted.unique().collect();
        if unquoted.len() < wordings.len() && !unquoted.iter().any(|it| has_failure_words(it)) {
            wordings = unquoted;
        }
    }
    // The samples hold as many of a rare message as of the usual one, so there can be no vote.
    let is_any_neutral = scalars.iter().any(|it| Tone::of(&it.text) == Tone::Neutral);
    if wordings.len() > if is_any_neutral { 1 } else { CODES_MAX } {
        return None;
    }
    let mut exact = literals(scalars.iter().copied());
    let varies = wordings.iter().any(|it| it.contains(NUMBER) || is_loose(it));
    if varies || exact.len() != wordings.len() {
        return Some(Expected::Wording(format!("^({})$", wordings.iter().sorted().join("|"))));
    }
    if is_ever_absent {
        exact.extend(["null", "\"\""].map(String::from));
    }
    Some(Expected::OneOf(exact))
}

pub fn fits(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_has_the_tone_of_its_words() {
        for (tone, texts) in [
            (Tone::Failure, "failed: out of stock|USER_NOT_FOUND|not saved|Unsuccessful|库存不足"),
            (Tone::Failure, "2 saved, 10 failed|成功2条,失败1条|未成功|部分成功|no seats left"),
            (Tone::Neutral, "paid|notified|updated 0 rows|已支付"),
            (Tone::Hopeful, "order 17 created|3 saved, 0 failed|no error"),
            (Tone::Success, "ok|Saved successfully|操作成功|成功3条,失败0条"),
        ] {
            texts.split('|').for_each(|text| assert_eq!(Tone::of(text), tone, "{text}"));
        }
    }
}
