//! What makes two items of different calls equal in content. The hashes are stored.

use std::collections::HashSet;

use backorder_codec::{Child, Hasher, NodeId, Request, Slot};
use xxhash_rust::xxh3::xxh3_128;

use super::Mapping;
use super::elements::Elements;
use super::items::{Items, root_of};
use super::packed::slots_at;
use super::per_call::is_per_try;
use super::reader::Value;
use super::unreadable::Unreadable;
use crate::item::ItemHash;

#[inline]
pub fn mix<const N: usize>(hashes: [u128; N]) -> u128 {
    xxh3_128(hashes.map(u128::to_le_bytes).as_flattened())
}

impl Items<'_> {
    /// A hash that is equal for calls that can be given the same reply. Unlike a [`ItemHash`] it
    /// covers the fields that are rewritten, the token and a signature: a call that B would refuse
    /// must not pass for another.
    pub fn call_hash(&self) -> Result<u128, Unreadable> {
        let mut hasher = self.call.tree.hasher();
        let is_left_out =
            |name: &str| is_per_try(name, false) && !name.eq_ignore_ascii_case("token");
        let left_out = self.attachment_slots(is_left_out).chain(self.ignored_slots());
        left_out.for_each(|slot| hasher.leave_out_slot(slot));
        let args = hasher.hash(self.call.args)?;
        let attachments = hasher.hash(self.call.attachments)?;
        let hash = mix([self.call.envelope_hash()?, args, attachments]);
        let Mapping { reply, on_throw, .. } = self.mapping;
        if on_throw.iter().chain([reply]).flat_map(|it| &it.rows).all(|rows| rows.index.is_none()) {
            return Ok(hash);
        }
        // The hash of a map does not depend on its order, but a reply that counts positions does.
        let mut keys =
            self.items.levels.iter().flat_map(|it| &it.elements).filter_map(|it| it.child.key);
        keys.try_fold(hash, |hash, key| Ok(mix([hash, hasher.hash(key)?])))
    }

    fn attachment_slots(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Slot> {
        let tree = &self.call.tree;
        let slots = tree.children(self.call.attachments).map(|child| child.slot);
        slots.filter(move |slot| tree.field_name(*slot).is_some_and(|name| is_wanted(&name)))
    }

    fn ignored_slots(&self) -> impl Iterator<Item = Slot> {
        let paths = self.mapping.ignored.iter();
        paths.flat_map(|path| slots_at(&self.call.tree, root_of(&self.call, path), &path.steps))
    }

    pub(super) fn hashes_with_contents(&self) -> Result<Vec<ItemHash>, Unreadable> {
        let mut hashes = self.hashes.clone();
        let mut hasher = self.content_hasher(&self.slots_outside_content()?);
        let rest = self.hash_around_items(&mut hasher)?;
        hashes.iter_mut().for_each(|hash| hash.content = rest);
        for elements in std::iter::once(&self.items).chain(&self.parallel) {
            let groups = group_hashes(&mut hasher, elements)?;
            for (hash, element) in hashes.iter_mut().zip(elements.all()) {
                let group = groups.get(element.parent).copied().unwrap_or_default();
                let own = entry_hash(&mut hasher, element.child)?;
                hash.content = mix([hash.content, hash.identity, group, own]);
            }
        }
        // An item with no key is a version of no other, but A's own retry of it is still known.
        for (position, _) in &self.keys.absent {
            let hash = &mut hashes[*position];
            hash.identity = ItemHash::identity_of("", hash.content as u64);
        }
        Ok(hashes)
    }

    /// The content of a call that is one item.
    pub(super) fn hash_of_call(&self) -> Result<u128, Unreadable> {
        self.hash_around_items(&mut self.content_hasher(&self.slots_outside_content()?))
    }

    fn hash_around_items(&self, hasher: &mut Hasher) -> Result<u128, Unreadable> {
        let values = mix([hasher.hash(self.call.args)?, hasher.hash(self.call.attachments)?]);
        if !self.mapping.tells_methods_apart() {
            return Ok(values);
        }
        Ok(mix([values, xxh3_128(self.signature()?.as_bytes()), self.query_hash()]))
    }

    /// Triple takes arguments from the query too.
    fn query_hash(&self) -> u128 {
        let Request::Http(call) = &self.request else { return 0 };
        call.path.split_once('?').map_or(0, |(_, query)| xxh3_128(query.as_bytes()))
    }

    /// The collections that hold the items, and those that run beside them.
    pub(super) fn lists(&self) -> impl Iterator<Item = NodeId> {
        let lists = self.parallel.iter().chain([&self.items]).flat_map(Elements::collections);
        lists.map(|list| list.node)
    }

    /// A hasher that leaves out the other items and the slots in `left_out`.
    pub(super) fn content_hasher(&self, left_out: &[Slot]) -> Hasher<'_> {
        let mut hasher = self.call.tree.hasher();
        self.lists().for_each(|list| hasher.leave_out(list));
        left_out.iter().for_each(|slot| hasher.leave_out_slot(*slot));
        hasher
    }

    /// The per-try attachments, and the fields that are ignored or rewritten.
    pub(super) fn slots_outside_content(&self) -> Result<Vec<Slot>, Unreadable> {
        let is_signed = self.call.tree.field(self.call.attachments, "ak").node().is_some();
        let per_try = self.attachment_slots(|name| is_per_try(name, is_signed));
        let mut slots: Vec<_> = per_try.chain(self.ignored_slots()).collect();
        let reader = self.reader();
        for (path, _) in &self.mapping.request.rewrite.0 {
            for position in 0..self.times_rewritten(path, self.len()) {
                if let Value::In(_, reached) =
                    reader.value(path, Some(self.element_at(position)))?
                    && let Some(slot) = reached.slot.filter(|_| reached.steps == path.steps.len())
                {
                    slots.push(slot);
                }
            }
        }
        Ok(slots)
    }
}

/// For each innermost group, what it and the groups around it hold besides their items.
fn group_hashes(hasher: &mut Hasher, elements: &Elements) -> Result<Vec<u128>, Unreadable> {
    let mut hashes = Vec::new();
    for [level, inner] in elements.levels.array_windows() {
        let inner_lists: HashSet<_> = inner.collections.iter().map(|list| list.node).collect();
        let next = level.elements.iter().map(|group| {
            let outer = hashes.get(group.parent).copied().unwrap_or_default();
            let key = group.child.key.map(|key| hasher.hash(key)).transpose()?;
            // Asked for directly, a list of items would be hashed although it is left out.
            let is_list = inner_lists.contains(&group.child.node);
            let own = if is_list { 0 } else { hasher.hash(group.child.node)? };
            Ok(mix([outer, key.unwrap_or_default(), own]))
        });
        hashes = next.collect::<Result<_, Unreadable>>()?;
    }
    Ok(hashes)
}

#[inline]
fn entry_hash(hasher: &mut Hasher, child: Child) -> Result<u128, Unreadable> {
    let value = hasher.hash(child.node)?;
    Ok(match child.key {
        Some(key) => mix([hasher.hash(key)?, value]),
        None => value,
    })
}
