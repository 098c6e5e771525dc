//! The one rule for which names suggest a secret, and the search for fields that have such a name.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use backorder_codec::{Child, Error, Kind, NodeId, Tree};
use xxhash_rust::xxh3::xxh3_64;

use super::secret_scan::may_have_secret_field;
use super::secrets::{quotations, scalars_within};

/// Words that suggest a secret anywhere in a name.
const SECRET_WORDS: &[&str] = &[
    "token",
    "secret",
    "passw",
    "passphrase",
    "passcode",
    "pwd",
    "cvv",
    "authoriz",
    "authoris",
    "cookie",
    "credential",
    "signature",
    "jwt",
    "apikey",
    "accesskey",
    "privatekey",
    "sessionkey",
];
/// Words that business data has too: a `ticketNo` may be a seat at a concert.
const AMBIGUOUS_WORDS: &[&str] = &["session", "ticket"];
const AMBIGUOUS_NAMES: &[&str] = &["ak", "sk", "sign"];
/// A key of one of these kinds opens nothing, and is often a copy of the item's id.
const PLAIN_KEYS: &[&str] = &[
    "idempotency",
    "idempotent",
    "shard",
    "sharding",
    "routing",
    "partition",
    "primary",
    "unique",
    "biz",
    "business",
];
/// `tokenType` and `authStatus` describe a secret, and hold none.
const DESCRIBING_ENDS: &[&str] = &["type", "status", "time", "price", "amount"];
/// The most digits that a secret's name has, as in `aes256Key2`.
const NAME_DIGITS_MAX: usize = 4;
/// JSON within a string within JSON is opened this many times.
const NESTING_MAX: usize = 8;
/// In `{name: "password", value: "…"}`, these fields name the one that is called `value`.
const NAMING_FIELDS: [&str; 2] = ["name", "key"];
const WRITTEN_NAME_LEN_MAX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Secrecy {
    Plain,
    /// A secret, unless the mapping finds or names its items by it.
    Ambiguous,
    Secret,
}

impl Secrecy {
    pub(super) fn of(name: &str) -> Self {
        // `TICKET-17` and `AUTH20270102` are ids that a map is keyed by.
        let digits = name.bytes().filter(u8::is_ascii_digit).count();
        if digits > NAME_DIGITS_MAX {
            return Self::Plain;
        }
        let letters = name.chars().filter(|it| it.is_alphanumeric());
        let name: String = letters.flat_map(char::to_lowercase).collect();
        let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if DESCRIBING_ENDS.iter().any(|end| name.ends_with(end)) {
            return Self::Plain;
        }
        if has_any(SECRET_WORDS) || name.contains("auth") && !name.contains("author") {
            return Self::Secret;
        }
        let kind_of_key = name.strip_suffix("key");
        let is_key = kind_of_key.is_some_and(|it| !PLAIN_KEYS.iter().any(|end| it.ends_with(end)));
        let has_word = has_any(AMBIGUOUS_WORDS) && digits == 0;
        if is_key || has_word || AMBIGUOUS_NAMES.contains(&name.as_str()) {
            return Self::Ambiguous;
        }
        Self::Plain
    }
}

pub fn is_secret_name(name: &str) -> bool {
    // Every call repeats the same few names. These are the hashes of some that are plain.
    static PLAIN: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
    let hash = xxh3_64(name.as_bytes());
    let known = &PLAIN[hash as usize % PLAIN.len()];
    if known.load(Ordering::Relaxed) == hash {
        return false;
    }
    let is_plain = Secrecy::of(name) == Secrecy::Plain;
    if is_plain {
        known.store(hash, Ordering::Relaxed);
    }
    !is_plain
}

/// The fields with a secret name in a message, at any depth and in strings that hold JSON too.
#[derive(Default)]
pub struct SecretFields {
    /// Fields that hold a null or a Boolean are left out.
    pub fields: Vec<Child>,
    /// The values of the secret parameters in URLs, which are parts of a string and no fields.
    pub parameters: Vec<String>,
    /// An outer string comes before those within it.
    strings: Vec<JsonString>,
}

struct JsonString {
    child: Child,
    json: NodeId,
    outer: Option<usize>,
    holds_secret: bool,
}

impl SecretFields {
    pub fn find(tree: &mut Tree, roots: &[NodeId], is_secret: impl Fn(&str) -> bool) -> Self {
        let mut found = Self::default();
        if !may_have_secret_field(tree) {
            return found;
        }
        let mut seen = foldhash::HashSet::default();
        let mut holders: Vec<_> = roots.iter().map(|&root| (root, None)).collect();
        while let Some((holder, string)) = holders.pop() {
            if !seen.insert(holder) {
                continue;
            }
            for child in tree.children(holder).collect::<Vec<_>>() {
                holders.extend(child.key.filter(|&key| tree.len(key) > 0).map(|key| (key, string)));
                if matches!(tree.kind(child.node), Kind::Null | Kind::Bool) {
                    continue;
                }
                let name = tree.field_name(child.slot).unwrap_or_default();
                let is_in_pair = name == "value" && names_a_secret(tree, holder, &is_secret);
                if is_in_pair || is_secret(&name) {
                    found.add(child, string);
                } else if tree.len(child.node) > 0 {
                    holders.push((child.node, string));
                } else if let Some(json) = json_in(tree, child.node) {
                    holders.extend(found.open(child, json, string));
                } else if let Some(text) = tree.as_str(child.node)
                    && seen.insert(child.node)
                {
                    let secret = parameters_in(&text).filter(|(name, _)| is_secret(name));
                    found.parameters.extend(secret.map(|(_, value)| value.to_owned()));
                }
            }
        }
        found
    }

    fn add(&mut self, field: Child, mut string: Option<usize>) {
        self.fields.push(field);
        while let Some(around) = string.and_then(|nth| self.strings.get_mut(nth)) {
            around.holds_secret = true;
            string = around.outer;
        }
    }

    /// Returns what is to be searched next. A string that lies too deep counts as a secret.
    fn open(
        &mut self,
        string: Child,
        json: NodeId,
        outer: Option<usize>,
    ) -> Option<(NodeId, Option<usize>)> {
        let around = std::iter::successors(outer, |&nth| self.strings.get(nth)?.outer);
        if around.count() >= NESTING_MAX {
            self.add(string, outer);
            return None;
        }
        self.strings.push(JsonString { child: string, json, outer, holds_secret: false });
        Some((json, Some(self.strings.len() - 1)))
    }

    /// Each way in which their values may be quoted.
    pub(super) fn texts(&self, tree: &Tree) -> Vec<String> {
        let nodes = self.fields.iter().map(|field| field.node).collect();
        [quotations(tree, &scalars_within(tree, nodes)), self.parameters.clone()].concat()
    }

    /// The parsed JSON of the strings that hold any of the fields.
    pub fn parsed_strings(&self) -> impl Iterator<Item = NodeId> {
        self.strings.iter().filter(|it| it.holds_secret).map(|it| it.json)
    }

    /// Writes those strings anew, with the edits that were made to their JSON. A string among
    /// `masked_whole` is left for the caller to replace.
    pub fn rewrite_strings(
        &self,
        tree: &mut Tree,
        masked_whole: &HashSet<NodeId>,
    ) -> Result<(), Error> {
        let is_edited =
            |it: &&JsonString| it.holds_secret && !masked_whole.contains(&it.child.node);
        for string in self.strings.iter().rev().filter(is_edited) {
            let text = tree.write_json(string.json)?;
            let text = tree.push_text(&text)?;
            tree.set(string.child.slot, text)?;
        }
        Ok(())
    }
}

/// Whether `text` looks like JSON, or has a secret parameter.
pub(super) fn may_hold_secret_field(text: &str) -> bool {
    looks_like_json(text) || has_secret_parameter(text)
}

pub(super) fn has_secret_parameter(text: &str) -> bool {
    text.contains('=') && parameters_in(text).any(|(name, _)| is_secret_name(name))
}

pub(super) fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{'])
}

/// Whether `pair` gives its `value` a secret name.
pub(super) fn names_a_secret(tree: &Tree, pair: NodeId, is_secret: impl Fn(&str) -> bool) -> bool {
    let mut names = NAMING_FIELDS.iter().filter_map(|it| tree.as_str(tree.field(pair, it).node()?));
    names.any(|name| is_written_name(&name) && is_secret(&name))
}

/// The names and values in a query, such as `?user=7&access_token=abc`.
fn parameters_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_end = |letter: char| letter.is_whitespace() || "\"'<>".contains(letter);
    text.split(['?', '&', ';', '#']).filter_map(move |parameter| {
        let (name, rest) = parameter.split_once('=')?;
        let value = rest.split(is_end).next()?;
        (is_written_name(name) && !value.is_empty()).then_some((name, value))
    })
}

/// `X-Api-Key` is a name, and `Concert ticket` is not.
fn is_written_name(text: &str) -> bool {
    text.len() <= WRITTEN_NAME_LEN_MAX
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// The JSON array or object in a string.
pub fn json_in(tree: &mut Tree, node: NodeId) -> Option<NodeId> {
    if looks_like_json(&tree.as_str(node)?) { tree.parse_json(node).ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_in_any_spelling() {
        for (secrecy, names) in [
            (
                Secrecy::Secret,
                "password payPwd X-Api-Key access_token token2 Authorization authCode",
            ),
            (Secrecy::Ambiguous, "ticketNo sessionId cardKey key sign"),
            (Secrecy::Plain, "author tokenType authStatus Idempotency-Key TICKET-17 AUTH20270102"),
        ] {
            for name in names.split(' ') {
                assert_eq!(Secrecy::of(name), secrecy, "{name}");
            }
        }
    }
}
