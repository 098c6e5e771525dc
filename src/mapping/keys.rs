//! Keys as canonical text. Items and rows get theirs the same way, so that they can be joined.

use std::fmt::Write;

use backorder_codec::{FieldFinder, Hasher, Tree};
use xxhash_rust::xxh3::xxh3_128;

use super::elements::Element;
use super::path::{Path, Root, Step};
use super::reader::{Place, Reader, Value};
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
}

impl Keys {
    pub fn with_capacity(keys: usize) -> Self {
        Self { text: String::with_capacity(keys * 24), ends: Vec::with_capacity(keys) }
    }

    #[inline]
    pub fn push(&mut self, key: &str) {
        self.text.push_str(key);
        self.ends.push(self.text.len());
    }

    pub fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..])
    }

    pub fn get(&self, position: usize) -> Option<&str> {
        let start = position.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        self.text.get(*start..*self.ends.get(position)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.text[std::mem::replace(&mut start, end)..end])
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

pub fn is_shortened(key: &str) -> bool {
    key.len() > KEY_LEN_MAX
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

    /// Where this is none, a [`KeyWriter`] has the key, or the reason why there is none.
    #[inline]
    pub fn of(&mut self, element: &Element) -> Option<&'a str> {
        let mut steps = self.steps.as_mut()?.iter_mut();
        let node = steps.try_fold(element.child.node, |node, field| field.of(node))?;
        self.tree.plain_str(node).filter(|key| (1..=KEY_LEN_MAX).contains(&key.len()))
    }
}

/// Writes the keys, or the scopes, of one collection of items or rows.
pub struct KeyWriter<'a> {
    parts: &'a [Path],
    /// For parts that are objects: one hasher for the call, and one for the elements' own message.
    hashers: [Option<Hasher<'a>>; 2],
    met_omitted: bool,
    pub text: String,
}

impl<'a> KeyWriter<'a> {
    pub fn new(parts: &'a [Path]) -> Self {
        Self { parts, hashers: [None, None], met_omitted: false, text: String::new() }
    }

    /// A part may be null, but not all of them.
    #[inline]
    pub fn key(&mut self, reader: &mut Reader<'a>, place: Place) -> Result<(), Unreadable> {
        self.text.clear();
        let (mut named, mut omitted) = (false, false);
        for (nth, path) in self.parts.iter().enumerate() {
            let value = reader.value(path, Some(place))?;
            if matches!(value, Value::In(_, it) if matches!(it.end, End::Missing | End::Beyond)) {
                return Err(value.refuse(path, "a key"));
            }
            let filled = self.part(reader, nth, path, value)?;
            omitted |= value.is_omitted(path);
            named |= filled && !value.is_omitted(path);
        }
        // One key may be a zero that was left off the wire. Several are nulls, or a wrong name.
        if named || (omitted && !std::mem::replace(&mut self.met_omitted, true)) {
            return Ok(());
        }
        let problem = format!("the key at position {} is null, blank or absent", place.position);
        let path = self.parts.first().ok_or_else(|| Unreadable::new(&problem))?;
        match reader.value(path, Some(place))? {
            Value::In(view, reached) if omitted => Err(view.nothing_at(path, reached, "")),
            _ => Err(Unreadable::at(path, problem)),
        }
    }

    /// Any part may be null or absent.
    pub fn scope(&mut self, reader: &mut Reader<'a>, place: Place) -> Result<(), Unreadable> {
        self.text.clear();
        for (nth, path) in self.parts.iter().enumerate() {
            let value = reader.value(path, Some(place))?;
            if matches!(value, Value::In(_, it) if it.end == End::Beyond) {
                return Err(value.refuse(path, "a scope"));
            }
            self.part(reader, nth, path, value)?;
        }
        Ok(())
    }

    /// Whether the part has any text.
    #[inline]
    fn part(
        &mut self,
        reader: &mut Reader<'a>,
        nth: usize,
        path: &Path,
        value: Value<'a>,
    ) -> Result<bool, Unreadable> {
        if nth > 0 {
            self.text.push('|');
        }
        let start = self.text.len();
        if reader.write(value, &mut self.text)? {
            // Escaping keeps ("a|b", "c") apart from ("a", "b|c").
            if self.parts.len() > 1 && self.text[start..].contains(['|', '\\']) {
                let escaped = self.text[start..].replace('\\', "\\\\").replace('|', "\\|");
                self.text.replace_range(start.., &escaped);
            }
        } else if let Some((tree, node)) = value.node() {
            let in_call = matches!(path.root, Root::Args | Root::Attachments);
            let hasher = self.hashers[usize::from(in_call)].get_or_insert_with(|| {
                let mut hasher = tree.hasher();
                hasher.leave_out_classes();
                hasher
            });
            _ = write!(self.text, "#{:032x}", hasher.hash(node)?);
        } else if value.is_omitted(path) {
            self.text.push('0');
        }
        Ok(self.text.len() > start)
    }
}
