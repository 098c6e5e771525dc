//! Keys as canonical text. Items and rows get theirs the same way, so that they can be joined.

use std::fmt::Write;

use backorder_codec::{FieldFinder, Hasher, Kind, Tree};
use xxhash_rust::xxh3::xxh3_128;

use super::elements::Element;
use super::literal::decimal;
use super::path::{Path, Root, Step};
use super::reader::{ElementRef, Reader, Value};
use super::unreadable::Unreadable;
use super::view::End;

const KEY_LEN_MAX: usize = 256;
/// Leaves room for `#` and a hash.
const KEY_HEAD_LEN: usize = KEY_LEN_MAX - 33;

/// The keys of all items, end to end.
#[derive(Default)]
pub struct Keys {
    text: String,
    ends: Vec<usize>,
    /// The items that have no key, ascending, and why. Their text is empty.
    pub absent: Vec<(usize, Unreadable)>,
    /// The one item whose key was left off the wire and is taken for 0. It may be a null.
    pub omitted: Option<usize>,
}

impl Keys {
    pub fn with_capacity(keys: usize) -> Self {
        let text = String::with_capacity(keys * 24);
        Self { text, ends: Vec::with_capacity(keys), ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, key: &str) {
        self.text.push_str(key);
        self.ends.push(self.text.len());
    }

    /// Adds `key` in its normal form. Under `ignore_case`, `cased` gets it as A wrote it.
    #[inline]
    pub fn push_normalized(&mut self, key: &mut String, cased: &mut Self, ignore_case: bool) {
        if ignore_case {
            // The hash in a shortened key must be the one that a search finds.
            normalize(key, is_shortened(key));
            cased.push(key);
        }
        normalize(key, ignore_case);
        self.push(key);
    }

    pub fn size(&self) -> usize {
        const REASON_BYTES: usize = 256;
        self.text.len() + size_of_val(&self.ends[..]) + self.absent.len() * REASON_BYTES
    }

    pub fn get(&self, position: usize) -> Option<&str> {
        let start = position.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        self.text.get(*start..*self.ends.get(position)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let key = &self.text[start..end];
            start = end;
            key
        })
    }
}

/// Turns a key into the form that is compared, hashed and searched for.
#[inline]
pub fn normalize(key: &mut String, ignore_case: bool) {
    if ignore_case && key.is_ascii() {
        key.make_ascii_lowercase();
    } else if ignore_case {
        *key = key.to_lowercase();
    }
    if key.len() > KEY_LEN_MAX {
        let hash = xxh3_128(key.as_bytes());
        key.truncate(key.floor_char_boundary(KEY_HEAD_LEN));
        _ = write!(key, "#{hash:032x}");
    }
}

/// What is left of a key that B has trimmed, put in another letter case or read as a number.
pub fn loose_form(key: &str) -> String {
    let key = key.trim();
    decimal(key).map_or_else(|| key.to_lowercase(), |number| number.normalized().to_string())
}

pub fn is_shortened(key: &str) -> bool {
    key.len() > KEY_LEN_MAX
}

#[inline]
fn is_blank(key: &str) -> bool {
    key.chars().all(char::is_whitespace)
}

/// Finds the usual kind of key, which is its own normal form: a string in the item or the row.
pub struct PlainKeys<'a> {
    tree: &'a Tree,
    /// None if the key is of another kind.
    steps: Option<Vec<FieldFinder<'a>>>,
}

impl<'a> PlainKeys<'a> {
    pub fn new(tree: &'a Tree, parts: &'a [Path], ignore_case: bool) -> Self {
        let finder = |step: &'a Step| match step {
            Step::Name { name, .. } => Some(tree.field_finder(name)),
            _ => None,
        };
        let steps = match parts {
            [path] if !ignore_case && matches!(path.root, Root::Item | Root::Row) => {
                path.steps.iter().map(finder).collect()
            }
            _ => None,
        };
        Self { tree, steps }
    }

    /// The key of `element`. On None, a [`KeyWriter`] finds the key or the reason why there is
    /// none.
    #[inline]
    pub fn of(&mut self, element: &Element) -> Option<&'a str> {
        let mut steps = self.steps.as_mut()?.iter_mut();
        let node = steps.try_fold(element.child.node, |node, field| field.of(node))?;
        self.tree.plain_str(node).filter(|key| key.len() <= KEY_LEN_MAX && !is_blank(key))
    }
}

/// What a [`KeyWriter`] found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyLookup {
    Key,
    /// The key was left off the wire, and so is a zero or a null. The text is that of a zero.
    Omitted,
    /// The key is null or blank, or a map lacks it.
    Nothing,
}

/// Writes the keys, or the scopes, of one collection of items or rows.
pub struct KeyWriter<'a> {
    parts: &'a [Path],
    /// For each part the constants of its enum. Empty if no part is one.
    enums: Vec<&'a [String]>,
    /// Hashes the parts that are objects in the call.
    call_hasher: Option<Hasher<'a>>,
    /// Hashes the parts that are objects in the elements' own message.
    own_hasher: Option<Hasher<'a>>,
    pub text: String,
}

impl<'a> KeyWriter<'a> {
    pub fn new(parts: &'a [Path], enums: Vec<&'a [String]>) -> Self {
        Self { parts, enums, call_hasher: None, own_hasher: None, text: String::new() }
    }

    /// A part may be null, but not all of them.
    #[inline]
    pub fn key(
        &mut self,
        reader: &mut Reader<'a>,
        element: ElementRef,
    ) -> Result<KeyLookup, Unreadable> {
        self.text.clear();
        let mut found = KeyLookup::Nothing;
        for (nth, path) in self.parts.iter().enumerate() {
            let value = reader.value(path, Some(element))?;
            if is_missing(value) {
                return Ok(KeyLookup::Nothing);
            }
            self.start_part(nth);
            match (self.part(reader, nth, path, value)?, value.is_omitted(path)) {
                (true, false) => found = KeyLookup::Key,
                (true, true) if found == KeyLookup::Nothing => found = KeyLookup::Omitted,
                _ => {}
            }
        }
        Ok(found)
    }

    /// Why [`key`](Self::key) found no key there.
    #[cold]
    pub fn why_none(&self, reader: &Reader<'a>, element: ElementRef) -> Unreadable {
        const PROBLEM: &str = "the key is null, blank or absent";
        for path in self.parts {
            match reader.value(path, Some(element)) {
                Ok(value) if is_missing(value) || value.is_omitted(path) => {
                    return value.refuse(path, "a key");
                }
                Ok(_) => {}
                Err(why) => return why,
            }
        }
        self.parts
            .first()
            .map_or_else(|| Unreadable::new(PROBLEM), |it| Unreadable::at(it, PROBLEM))
    }

    /// Whether a part of the key there is a string, which has no zero to be left off the wire.
    pub fn has_string(&self, reader: &Reader<'a>, element: ElementRef) -> bool {
        let values = self.parts.iter().filter_map(|path| reader.value(path, Some(element)).ok());
        values.filter_map(Value::node).any(|(tree, node)| tree.kind(node) == Kind::Text)
    }

    /// Appends one part of a scope, which may be null or absent. One that does not fit fails, and
    /// leaves the text ready for the next part.
    pub fn scope_part(
        &mut self,
        reader: &mut Reader<'a>,
        nth: usize,
        element: ElementRef,
    ) -> Result<(), Unreadable> {
        self.start_part(nth);
        let path = &self.parts[nth];
        let value = reader.value(path, Some(element))?;
        if matches!(value, Value::In(_, it) if it.end == End::Beyond) {
            return Err(value.refuse(path, "a scope"));
        }
        let Err(why) = self.part(reader, nth, path, value) else { return Ok(()) };
        // Two ordinals that `enums` does not list are still two scopes.
        reader.write(value, &mut self.text)?;
        Err(why)
    }

    #[inline]
    fn start_part(&mut self, nth: usize) {
        if nth > 0 {
            self.text.push('|');
        }
    }

    /// Whether the part has any text but white space.
    #[inline]
    fn part(
        &mut self,
        reader: &mut Reader<'a>,
        nth: usize,
        path: &Path,
        value: Value<'a>,
    ) -> Result<bool, Unreadable> {
        let start = self.text.len();
        let constants = self.enums.get(nth).copied().unwrap_or_default();
        if let Some(name) = constant_of(value, constants, path)? {
            self.text.push_str(name);
        } else if reader.write(value, &mut self.text)? {
            // Escaping keeps ("a|b", "c") apart from ("a", "b|c").
            if self.parts.len() > 1 && self.text[start..].contains(['|', '\\']) {
                let escaped = self.text[start..].replace('\\', "\\\\").replace('|', "\\|");
                self.text.replace_range(start.., &escaped);
            }
        } else if let Some((tree, node)) = value.node() {
            let in_call = matches!(path.root, Root::Args | Root::Attachments);
            let hasher = if in_call { &mut self.call_hasher } else { &mut self.own_hasher };
            let hasher = hasher.get_or_insert_with(|| {
                let mut hasher = tree.hasher();
                hasher.leave_out_classes();
                hasher
            });
            _ = write!(self.text, "#{:032x}", hasher.hash(node)?);
        } else if value.is_omitted(path) && constants.is_empty() {
            self.text.push('0');
        }
        Ok(!is_blank(&self.text[start..]))
    }
}

fn is_missing(value: Value) -> bool {
    matches!(value, Value::In(_, it) if matches!(it.end, End::Missing | End::Beyond))
}

/// The name that an ordinal stands for.
#[inline]
fn constant_of<'a>(
    value: Value,
    constants: &'a [String],
    path: &Path,
) -> Result<Option<&'a str>, Unreadable> {
    let number = value
        .node()
        .filter(|(tree, node)| !constants.is_empty() && tree.kind(*node) == Kind::Number);
    let Some((tree, node)) = number else { return Ok(None) };
    let ordinal = tree.as_i64(node).and_then(|ordinal| usize::try_from(ordinal).ok());
    let unlisted =
        || Unreadable::at(path, "`request.enums` lists too few constants for its ordinal");
    Ok(Some(ordinal.and_then(|ordinal| constants.get(ordinal)).ok_or_else(unlisted)?))
}
