//! Writes each item's key and `find_by` values in the form in which a search reads them.

use backorder_codec::{NodeId, Tree};

use super::elements::Elements;
use super::items::root_of;
use super::packed::{self, is_collection};
use super::path::{Path, Root, Step};
use super::reader::Reader;
use super::secrets::Secrets;
use super::{Items, Mapping};
use crate::item::{PathTag, Position, SEARCH_TEXT_LEN_MAX, SearchTextsWriter};

/// A text is taken to hold a masked value if ruling that out would need more nodes than this.
const MASKED_NODES_MAX: usize = 256;

impl Mapping {
    pub fn has_search_texts(&self) -> bool {
        self.is_keyed() || !self.find_by_tags.is_empty()
    }

    /// The paths of `request.find_by`, each with the tag of its stored values.
    pub fn find_by(&self) -> impl Iterator<Item = (&Path, PathTag)> {
        self.request.find_by.iter().zip(self.find_by_tags.iter().copied())
    }
}

impl Items<'_> {
    /// Empty if the mapping has neither `key` nor `find_by`. It reads the call, and so must come
    /// before [`release_call`](Self::release_call).
    pub fn search_texts(&self, masks: &[Path]) -> Vec<u8> {
        let Mapping { request, find_by_tags, .. } = self.mapping;
        if !self.mapping.has_search_texts() {
            return Vec::new();
        }
        let mut writer = SearchTextsWriter::new(find_by_tags, request.ignore_case, self.len());
        let mut copies = Copies::new(self, masks);
        let mut reader = self.reader();
        let mut keys = self.keys_as_sent().iter();
        let mut key_before = "";
        let mut values_before = vec![String::new(); find_by_tags.len()];
        let mut value = String::new();
        for position in 0..self.len() {
            let key = keys.next().unwrap_or_default();
            writer.push(key, key_before, copies.is_in(key, position));
            key_before = key;
            for (path, before) in request.find_by.iter().zip(&mut values_before) {
                self.write_value(&mut reader, path, position, &mut value);
                writer.push(&value, before, copies.is_in(&value, position));
                std::mem::swap(&mut value, before);
            }
        }
        writer.finish()
    }

    /// The `find_by` values that an item has.
    pub fn find_by_values(&self, position: Position) -> impl Iterator<Item = (&Path, String)> {
        let mut reader = self.reader();
        self.mapping.request.find_by.iter().filter_map(move |path| {
            let mut value = String::new();
            self.write_value(&mut reader, path, position as usize, &mut value);
            (!value.is_empty()).then_some((path, value))
        })
    }

    /// A path that does not fit an item leaves `text` empty: it must never cost the call.
    fn write_value(&self, reader: &mut Reader, path: &Path, position: usize, text: &mut String) {
        text.clear();
        if !reader.is_exhausted()
            && let Ok(value) = reader.value(path, Some(self.element_at(position)))
        {
            _ = reader.write(value, text);
        }
        text.truncate(text.floor_char_boundary(SEARCH_TEXT_LEN_MAX));
    }
}

/// Finds out whether a text repeats a value that the route's `mask` names. A receipt has no call
/// by which to tell.
struct Copies<'a> {
    tree: &'a Tree,
    masks: Vec<(Start<'a>, Vec<Step>)>,
    nodes_left: usize,
    masked_text: String,
}

/// Where the steps of a mask begin.
enum Start<'a> {
    Call(NodeId),
    /// At the item's own place in a list.
    Element(&'a Elements),
}

impl<'a> Copies<'a> {
    fn new(items: &'a Items, masks: &[Path]) -> Self {
        let request = &items.mapping.request;
        let start_of = |mask: Path| {
            let beside = request.parallel.iter().zip(&items.parallel);
            for (list, elements) in beside.chain([(&request.items, &items.items)]) {
                if mask.root == Root::Args
                    && let Some(steps) = mask.steps.strip_prefix(&list.steps[..])
                {
                    return (Start::Element(elements), steps.to_vec());
                }
            }
            (Start::Call(root_of(&items.call, &mask)), mask.steps)
        };
        let masks = masks.iter().filter(|mask| !mask.is_of_reply());
        let masks = masks.map(|mask| start_of(mask.under(&request.items))).collect();
        Self { tree: &items.call.tree, masks, nodes_left: 0, masked_text: String::new() }
    }

    #[inline]
    fn is_in(&mut self, text: &str, position: usize) -> bool {
        if self.masks.is_empty() || text.is_empty() {
            return false;
        }
        self.nodes_left = MASKED_NODES_MAX;
        let masks = std::mem::take(&mut self.masks);
        let is_in = masks.iter().any(|(start, steps)| {
            let node = match start {
                Start::Call(root) => Some(*root),
                Start::Element(list) => list.all().get(position).map(|it| it.child.node),
            };
            node.is_some_and(|node| self.is_below(node, steps, text))
        });
        self.masks = masks;
        is_in
    }

    /// Whether `text` repeats a value that `steps` lead to from `node`.
    fn is_below(&mut self, node: NodeId, steps: &[Step], text: &str) -> bool {
        let Some(nodes_left) = self.nodes_left.checked_sub(1) else { return true };
        self.nodes_left = nodes_left;
        let tree = self.tree;
        match steps {
            [Step::Unpack(_), rest @ ..] if is_collection(tree, node) => {
                self.is_below(node, rest, text)
            }
            // Unpacking would cost more than the whole call, so any part of the string counts.
            [Step::Unpack(_), ..] => tree.text(node).is_some_and(|packed| packed.contains(text)),
            [Step::Each | Step::Position, rest @ ..] => {
                tree.children(node).any(|child| self.is_below(child.node, rest, text))
            }
            [step, rest @ ..] => packed::child(tree, node, step, 0)
                .is_some_and(|child| self.is_below(child.node, rest, text)),
            [] => {
                self.masked_text.clear();
                if !tree.write_text(node, &mut self.masked_text) {
                    return self.is_below(node, &[Step::Each], text);
                }
                let secrets = || Secrets::of(vec![self.masked_text.clone()]).distinctive();
                !self.masked_text.is_empty()
                    && text.contains(&self.masked_text)
                    && secrets().hide_in(text) != text
            }
        }
    }
}
