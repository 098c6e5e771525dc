//! The reply that tells A a call has been recorded, before B has seen it.

use backorder_codec::{NodeId, Reply, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::items::Items;
use super::unreadable::Unreadable;
use crate::item::ItemHash;

const KEYS: &str = "$keys";
const COUNT: &str = "$count";
const CLASS: &str = "$class";

/// What the method returns: any value, or null for `void`. A map with `$class` is a Java object.
/// `$keys` stands for the list of the items' keys, and `$count` for the number of items.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
pub struct AcceptValue(Value);

impl AcceptValue {
    pub fn needs_keys(&self) -> bool {
        any(&self.0, &|value| value == KEYS)
    }
}

impl<'de> Deserialize<'de> for AcceptValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let is_typo = |text: &str| {
            let word = text.strip_prefix('$').unwrap_or_default();
            ![KEYS, COUNT].contains(&text)
                && !word.is_empty()
                && word.bytes().all(|letter| letter.is_ascii_alphabetic())
        };
        if any(&value, &|value| value.as_str().is_some_and(is_typo)) {
            return Err(de::Error::custom(
                "the only words that start with `$` here are `$keys` and `$count`: write one of them",
            ));
        }
        let is_name = |class: &Value| class.as_str().is_some_and(|name| !name.trim().is_empty());
        if any(&value, &|value| value.get(CLASS).is_some_and(|class| !is_name(class))) {
            return Err(de::Error::custom(
                "`$class` takes the full name of a Java class, like com.acme.Result",
            ));
        }
        Ok(Self(value))
    }
}

fn any(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    match value {
        _ if test(value) => true,
        Value::Array(elements) => elements.iter().any(|element| any(element, test)),
        Value::Object(entries) => entries.values().any(|value| any(value, test)),
        _ => false,
    }
}

impl Items<'_> {
    /// A reply that returns `value`, in the protocol and serialization of this call.
    pub fn accept(&self, value: &AcceptValue) -> Result<Reply, Unreadable> {
        let mut call = self.call.clone();
        let mut known = vec![(COUNT, call.tree.push_int(self.len() as i64))];
        if value.needs_keys() {
            let keys = self.key_nodes(&mut call.tree)?;
            known.push((KEYS, call.tree.push_list(&keys)?));
        }
        Ok(call.into_reply(&value.0, &known, self.mapping.proto.as_ref())?)
    }

    /// Each key as A sent it, in `tree`, which is a copy of the call's. A composite key is its text.
    fn key_nodes(&self, tree: &mut Tree) -> Result<Vec<NodeId>, Unreadable> {
        let reader = self.reader();
        let node = |position: usize| {
            if self.hashes.get(position).is_some_and(ItemHash::is_keyless) {
                return Ok(tree.push_null());
            }
            if let ([path], false) = (self.key_parts(), self.has_content_key()) {
                let value = reader.value(path, Some(self.element_at(position)))?;
                match value.node() {
                    Some((_, node)) => return Ok(node),
                    None if value.is_omitted(path) => return Ok(self.zero_key(tree, position)),
                    None => {}
                }
            }
            let no_key = || Unreadable::at(KEYS, "the items have no key: add `request.key`");
            Ok(tree.push_text(&self.key(position as u32).ok_or_else(no_key)?)?)
        };
        (0..self.len()).map(node).collect()
    }

    /// The one key that was left off the wire takes its type from a neighbour.
    fn zero_key(&self, tree: &mut Tree, position: usize) -> NodeId {
        let reader = self.reader();
        let neighbour = if position == 0 { 1 } else { 0 };
        let other = self.checked_element_at(neighbour).ok();
        let path = self.mapping.request.key.first();
        let like = path.and_then(|path| reader.value(path, other).ok()?.node());
        let typed = like.and_then(|(_, like)| tree.scalar_like(like, "0").ok());
        typed.unwrap_or_else(|| tree.push_int(0))
    }
}
