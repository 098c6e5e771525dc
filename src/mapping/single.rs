//! A call that is one item: what `item` is, and its key.

use backorder_codec::{Child, DecodedRequest, Kind};

use super::item_hash::mix;
use super::items::{Contents, Items};
use super::keys::{KeyLookup, KeyWriter, PlainKeys};
use super::path::{Path, Root};
use super::reader::Value;
use super::unreadable::Unreadable;
use super::view::End;

/// A call with no arguments has a null in its place, which is no part of the call.
pub fn first_argument(call: &mut DecodedRequest) -> Result<Child, Unreadable> {
    let tree = &mut call.tree;
    let mut holder = call.args;
    if tree.len(holder) == 0 {
        let null = tree.push_null();
        holder = tree.push_list(&[null])?;
    }
    tree.children(holder).next().ok_or_else(|| Unreadable::new("the arguments are no list"))
}

impl<'m> Items<'m> {
    /// Gives the call its key and its hashes. With no `key`, or a null one as in an insert, the hash
    /// of the content is the key.
    pub(super) fn identify_call(&mut self, contents: Contents) -> Result<(), Unreadable> {
        let own_key = self.own_key()?;
        let wants_content = own_key.is_none() || contents == Contents::Always;
        let content = wants_content.then(|| self.hash_of_call()).transpose()?;
        let mut key = own_key.unwrap_or_else(|| format!("#{:032x}", content.unwrap_or_default()));
        self.keys.push_normalized(&mut key, &mut self.cased_keys, self.mapping.request.ignore_case);
        self.hashes = self.identities()?;
        for (hash, content) in self.hashes.iter_mut().zip(content) {
            hash.content = mix([content, hash.identity]);
        }
        Ok(())
    }

    /// Whether the key is one that A knows nothing of.
    pub fn has_content_key(&self) -> bool {
        self.mapping.is_single() && matches!(self.own_key(), Ok(None))
    }

    /// The parts of the key of this call's method.
    pub(super) fn key_parts(&self) -> &'m [Path] {
        let settings = &self.mapping.request;
        settings.key_for.of_call(&self.request).unwrap_or(&settings.key)
    }

    /// Whether `key_for` says where this method has its key, and so that it has another shape.
    pub fn has_key_of_method(&self) -> bool {
        let parts = self.mapping.request.key_for.of_call(&self.request);
        parts.is_some_and(|parts| !parts.is_empty())
    }

    fn own_key(&self) -> Result<Option<String>, Unreadable> {
        let settings = &self.mapping.request;
        let parts = self.key_parts();
        let Some(item) = self.items.all().first().filter(|_| !parts.is_empty()) else {
            return Ok(None);
        };
        if let Some(key) = PlainKeys::new(&self.call.tree, parts, settings.ignore_case).of(item) {
            return Ok(Some(key.to_owned()));
        }
        let mut reader = self.reader();
        let mut writer = KeyWriter::new(parts, settings.enums.of(parts));
        if writer.key(&mut reader, self.element_at(0))? == KeyLookup::Key {
            // A primitive id is 0 in an insert, and fastjson2 leaves it off the wire like a null.
            let is_number = |path| {
                let value = reader.value(path, Some(self.element_at(0))).ok().and_then(Value::node);
                value.is_some_and(|(tree, node)| tree.kind(node) == Kind::Number)
            };
            let is_zero = writer.text == "0" && parts.iter().all(is_number);
            return Ok((!is_zero).then_some(writer.text));
        }
        // A call that has no such argument is of another overload.
        for path in parts.iter().filter(|path| path.root == Root::Args) {
            let value = reader.value(path, None).ok();
            if let Some(Value::In(view, reached)) = value
                && reached.end == End::Beyond
                && reached.steps == 1
            {
                return Err(view.nothing_at(path, reached, ""));
            }
        }
        Ok(None)
    }
}
