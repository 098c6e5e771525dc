//! The values that were masked, and how they are taken out of any text that repeats them.

use std::borrow::Cow;
use std::collections::HashSet;

use backorder_codec::{Kind, NodeId, Tree};
use serde_json::Value;

use super::secret_names::may_hold_secret_field;
use super::unreadable::looks_like_field;
use crate::item::REASON_LEN_MAX;

pub const MASK: &str = "***";
const CLASS: &str = "$class";

/// A shorter value counts only as a word of its own, or a masked `1` would be cut out of every
/// text.
const EMBEDDED_LEN_MIN: usize = 6;
/// A reason this long may have been cut in the middle of a value.
const CUT_LEN_MIN: usize = REASON_LEN_MAX - 10;
/// A shorter number is masked only in its own field, or a masked `1` would take every index with it.
const DIGITS_SOUGHT_MIN: usize = 4;

/// The scalars at and below `nodes`. A map's keys are among them, unless they look like field names.
pub fn scalars_within(tree: &Tree, mut nodes: Vec<NodeId>) -> HashSet<NodeId> {
    let is_name = |key: NodeId| tree.text(key).is_some_and(|text| looks_like_field(&text));
    let mut seen = HashSet::new();
    let mut scalars = HashSet::new();
    while let Some(node) = nodes.pop() {
        if !seen.insert(node) || matches!(tree.kind(node), Kind::Null | Kind::Bool) {
            continue;
        }
        if tree.text(node).is_some() {
            scalars.insert(node);
            continue;
        }
        nodes.extend(tree.children(node).map(|child| child.node));
        nodes.extend(tree.entries(node).map(|(key, _)| key).filter(|&key| !is_name(key)));
    }
    scalars
}

/// Each way in which one of these scalars may be quoted.
pub fn quotations(tree: &Tree, scalars: &HashSet<NodeId>) -> Vec<String> {
    let mut texts = Vec::new();
    for text in scalars.iter().filter_map(|&node| tree.text(node)) {
        // Of `Bearer abc`, B may quote only the end.
        texts.extend(text.rsplit_once(' ').map(|(_, end)| end.to_owned()));
        // A reason that is made from an object holds its values as JSON.
        let quoted = Value::from(&*text).to_string();
        if quoted.len() > text.len() + 2 {
            texts.push(quoted[1..quoted.len() - 1].into());
        }
        texts.push(text.into_owned());
    }
    texts
}

/// Whether another field with this text is a copy of the secret, and not equal by chance.
pub fn is_distinctive(text: &str) -> bool {
    text.parse::<bool>().is_err() && (!is_digits(text) || text.len() >= DIGITS_SOUGHT_MIN)
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-')
}

/// Sorted texts that must not be quoted. None if they could not be found: then nothing may be.
#[derive(Clone)]
pub struct Secrets(Option<Vec<String>>);

impl Secrets {
    pub fn of(mut texts: Vec<String>) -> Self {
        texts.sort_unstable();
        texts.dedup();
        Self(Some(texts))
    }

    /// For a message whose secrets could not be found.
    pub fn unknown() -> Self {
        Self(None)
    }

    pub fn add(&mut self, more: Self) {
        self.0 = self.0.take().zip(more.0).map(|(mut texts, more)| {
            texts.extend(more);
            texts.sort();
            texts.dedup();
            texts
        });
    }

    /// The secrets that are sought in other fields and in keys, and not only in B's words.
    pub fn distinctive(&self) -> Self {
        let keep = |texts: &Vec<String>| {
            texts.iter().filter(|text| is_distinctive(text)).cloned().collect()
        };
        Self(self.0.as_ref().map(keep))
    }

    /// Hides the secrets in every string, number and map key of `value`.
    pub fn hide_in_json(&self, value: &mut Value) {
        if self.0.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        match value {
            Value::String(text) => *text = self.hide_in(text).into_owned(),
            Value::Number(number) => {
                if let Cow::Owned(_) = self.hide_in(&number.to_string()) {
                    *value = MASK.into();
                }
            }
            Value::Array(elements) => elements.iter_mut().for_each(|it| self.hide_in_json(it)),
            Value::Object(entries) => self.hide_in_entries(entries),
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn hide_in_entries(&self, entries: &mut serde_json::Map<String, Value>) {
        let is_bean = entries.contains_key(CLASS);
        for (nth, (name, mut value)) in std::mem::take(entries).into_iter().enumerate() {
            if name != CLASS {
                self.hide_in_json(&mut value);
            }
            let shown = self.hide_in(&name);
            if is_bean || shown == name {
                entries.insert(name, value);
            } else {
                // The number keeps two masked keys apart.
                entries.insert(format!("{shown} (key {nth})"), value);
            }
        }
    }

    pub fn hide_in<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(secrets) = &self.0 else { return MASK.into() };
        let mut shown = String::new();
        let mut hidden_until = 0;
        for (at, _) in text.char_indices().filter(|_| !secrets.is_empty()) {
            let Some(end) = end_of_secret(secrets, text, at) else { continue };
            if at >= hidden_until {
                shown.extend([&text[hidden_until..at], MASK]);
            }
            hidden_until = hidden_until.max(end);
        }
        if shown.is_empty() { text.into() } else { (shown + &text[hidden_until..]).into() }
    }
}

/// The secrets of one call.
pub struct CallSecrets {
    pub all: Secrets,
    pub distinctive: Secrets,
}

impl CallSecrets {
    pub fn of(all: Secrets) -> Self {
        Self { distinctive: all.distinctive(), all }
    }

    /// Whether a key or a `find_by` value shows one. A short number counts only in a text that may
    /// hold its field.
    pub fn are_in(&self, text: &str) -> bool {
        let secrets = if may_hold_secret_field(text) { &self.all } else { &self.distinctive };
        secrets.hide_in(text) != text
    }
}

/// Where the longest secret that starts at `start` ends.
fn end_of_secret(mut secrets: &[String], text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let joins = |at: usize| {
        let pair = at.checked_sub(1).and_then(|before| bytes.get(before..=at));
        pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
    };
    let mut longest = None;
    for (depth, byte) in bytes[start..].iter().enumerate() {
        secrets = &secrets[secrets.partition_point(|it| it.as_bytes().get(depth) < Some(byte))..];
        secrets = &secrets[..secrets.partition_point(|it| it.as_bytes().get(depth) == Some(byte))];
        let Some(shortest) = secrets.first() else { return longest };
        let len = depth + 1;
        let end = start + depth + 1;
        if shortest.len() == len && (len >= EMBEDDED_LEN_MIN || !(joins(start) || joins(end))) {
            longest = Some(end);
        }
    }
    if text.len() >= CUT_LEN_MIN { Some(text.len()) } else { longest }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hide(secrets: &[&str], text: &str) -> String {
        let mut secrets: Vec<_> = secrets.iter().map(|it| it.to_string()).collect();
        secrets.sort();
        Secrets(Some(secrets)).hide_in(text).into_owned()
    }

    #[test]
    fn a_quoted_value_is_hidden_wherever_it_stands() {
        assert_eq!(hide(&["622202", "6222021234"], "cardNo6222021234, 622202"), "cardNo***, ***");
        assert_eq!(hide(&["张三", ""], "用户张三不存在"), "用户***不存在");
        assert_eq!(hide(&["abcdef", "defghi"], "<abcdefghi>"), "<***>");
    }

    #[test]
    fn a_short_value_counts_only_as_a_word() {
        assert_eq!(hide(&["12"], "E12: pin 12, not 123"), "E12: pin ***, not 123");
    }

    #[test]
    fn a_value_is_hidden_where_the_reason_was_cut_through_it() {
        let filler = ".".repeat(495);
        assert_eq!(hide(&["6222021234"], &format!("{filler}62220")), format!("{filler}***"));
        assert_eq!(hide(&["6222021234"], "code 62"), "code 62");
    }
}
