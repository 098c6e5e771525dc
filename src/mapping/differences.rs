//! Where the content of an item differs from that of a later one, as paths that `ignore` would take.

use std::collections::{BTreeMap, HashSet};

use backorder_codec::{Child, Hasher, Kind, NodeId, Slot, Tree};

use super::elements::Elements;
use super::items::Items;
use super::path::{Path, Root, Step};
use super::unreadable::{Unreadable, looks_like_field};
use crate::item::Position;

const PATHS_MAX: usize = 5;
const DEPTH_MAX: usize = 12;
/// A larger collection is named as a whole.
const CHILDREN_MAX: usize = 256;
/// Bounds the work on one pair of items.
const VISITS_MAX: usize = 64;

/// Compares the items of two calls that one mapping has read.
pub struct Comparison<'a, 'old> {
    older: &'a mut ComparedCall<'old>,
    newer: ComparedCall<'a>,
    /// Where the calls differ outside their items.
    around_items: Vec<Path>,
}

/// One call, made ready for comparing. That takes time in proportion to its items.
pub struct ComparedCall<'a> {
    items: &'a Items<'a>,
    hasher: Hasher<'a>,
    lists: HashSet<NodeId>,
    slots_left_out: HashSet<Slot>,
}

#[derive(Default)]
struct Walk {
    found: Vec<Path>,
    visits: usize,
}

impl<'a, 'old> Comparison<'a, 'old> {
    pub fn new(side: &'a mut ComparedCall<'old>, newer: &'a Items<'a>) -> Result<Self, Unreadable> {
        let older = side.items;
        let mut comparison =
            Self { older: side, newer: ComparedCall::of(newer)?, around_items: Vec::new() };
        let mut walk = Walk::default();
        let args = [older.call.args, newer.call.args];
        comparison.visit(args, bare(Root::Args), &mut walk)?;
        let attachments = [older.call.attachments, newer.call.attachments];
        comparison.visit(attachments, bare(Root::Attachments), &mut walk)?;
        comparison.around_items = walk.found;
        Ok(comparison)
    }

    /// The first few paths that differ, which are none if the two are equal in content.
    pub fn differences(
        &mut self,
        older: Position,
        newer: Position,
    ) -> Result<Vec<Path>, Unreadable> {
        let old_call = self.older.items;
        let new_call = self.newer.items;
        let old_hash = old_call.hashes.get(older as usize);
        let new_hash = new_call.hashes.get(newer as usize);
        let hashes = old_hash.zip(new_hash).filter(|(old, new)| old.identity == new.identity);
        let (old_hash, new_hash) =
            hashes.ok_or_else(|| Unreadable::new("the two items no longer share a key"))?;
        if old_hash.content == new_hash.content {
            return Ok(Vec::new());
        }

        let settings = &old_call.mapping.request;
        let positions = [older as usize, newer as usize];
        let mut walk = Walk::default();
        if let Some(items) = &settings.items {
            let lists = [&old_call.items, &new_call.items];
            self.visit_element(lists, positions, items, bare(Root::Item), &mut walk)?;
        }
        let beside = old_call.parallel.iter().zip(&new_call.parallel);
        for (path, (old, new)) in settings.parallel.iter().zip(beside) {
            self.visit_element([old, new], positions, path, path.clone(), &mut walk)?;
        }
        self.around_items.iter().for_each(|path| walk.add(path.clone()));
        if walk.found.is_empty() {
            // What is left is the key of an entry or of a group.
            walk.add(settings.item_path().clone());
        }
        Ok(walk.found)
    }

    /// Visits an element of `list`, under the name `own`, and then the groups around it.
    fn visit_element(
        &mut self,
        [older, newer]: [&Elements; 2],
        mut places: [usize; 2],
        list: &Path,
        own: Path,
        walk: &mut Walk,
    ) -> Result<(), Unreadable> {
        let wildcards = list.steps.iter().enumerate().filter(|(_, step)| **step == Step::Each);
        let groups = wildcards.rev().skip(1).map(|(at, _)| list.prefix(at + 1));
        let levels = older.levels.iter().zip(&newer.levels).rev();
        for ((old, new), path) in levels.zip(std::iter::once(own).chain(groups)) {
            let Some(old) = old.elements.get(places[0]) else { break };
            let Some(new) = new.elements.get(places[1]) else { break };
            self.visit([old.child.node, new.child.node], path, walk)?;
            places = [old.parent, new.parent];
        }
        Ok(())
    }

    fn visit(
        &mut self,
        [old, new]: [NodeId; 2],
        path: Path,
        walk: &mut Walk,
    ) -> Result<(), Unreadable> {
        if self.older.lists.contains(&old) || self.is_equal(old, new)? {
            return Ok(());
        }
        walk.visits += 1;
        let has_room = walk.visits < VISITS_MAX && path.steps.len() < DEPTH_MAX;
        let is_attachments = path == bare(Root::Attachments);
        let pairs = has_room.then(|| self.pair_children(old, new, is_attachments)).flatten();
        let mut is_explained = false;
        for (step, old, new) in pairs.unwrap_or_default() {
            let mut inner = path.clone();
            inner.steps.push(step);
            match old.zip(new) {
                Some((old, new))
                    if self.older.lists.contains(&old) || self.is_equal(old, new)? =>
                {
                    continue;
                }
                Some((old, new)) => self.visit([old, new], inner, walk)?,
                None => walk.add(inner),
            }
            is_explained = true;
        }
        if !is_explained {
            walk.add(path);
        }
        Ok(())
    }

    fn is_equal(&mut self, old: NodeId, new: NodeId) -> Result<bool, Unreadable> {
        Ok(self.older.hasher.hash(old)? == self.newer.hasher.hash(new)?)
    }

    /// None if the two cannot be compared part by part.
    fn pair_children(&self, old: NodeId, new: NodeId, are_names: bool) -> Option<Vec<Pair>> {
        let old_children = self.older.children(old)?;
        let new_children = self.newer.children(new)?;
        let old_tree = self.older.tree();
        let new_tree = self.newer.tree();
        let kind = Some(old_tree.kind(old)).filter(|kind| *kind == new_tree.kind(new))?;
        if kind == Kind::List {
            let is_arguments = old == self.older.items.call.args;
            let pair = |(old, new): (Child, Child)| {
                let index = Step::name(&old.slot.index.to_string());
                (if is_arguments { index } else { Step::Each }, Some(old.node), Some(new.node))
            };
            let is_as_long = old_children.len() == new_children.len();
            return is_as_long
                .then(|| old_children.into_iter().zip(new_children).map(pair).collect());
        }
        let mut by_name = BTreeMap::<_, [Option<NodeId>; 2]>::new();
        for child in old_children {
            by_name.entry(old_tree.field_name(child.slot)?).or_default()[0] = Some(child.node);
        }
        for child in new_children {
            by_name.entry(new_tree.field_name(child.slot)?).or_default()[1] = Some(child.node);
        }
        let pairs = by_name.into_iter().map(|(name, [old, new])| {
            let is_shown = are_names || kind == Kind::Object || looks_like_field(&name);
            (if is_shown { Step::name(&name) } else { Step::Each }, old, new)
        });
        Some(pairs.collect())
    }
}

/// A step, and what it leads to in the older and in the newer call.
type Pair = (Step, Option<NodeId>, Option<NodeId>);

impl<'a> ComparedCall<'a> {
    pub fn of(items: &'a Items<'a>) -> Result<Self, Unreadable> {
        let slots = items.slots_outside_content()?;
        Ok(Self {
            items,
            hasher: items.content_hasher(&slots),
            lists: items.lists().collect(),
            slots_left_out: slots.into_iter().collect(),
        })
    }

    fn tree(&self) -> &'a Tree {
        &self.items.call.tree
    }

    /// The children that count as content. None for a scalar, such as a `BigDecimal`, or a large
    /// collection.
    fn children(&self, node: NodeId) -> Option<Vec<Child>> {
        let tree = self.tree();
        let is_container = matches!(tree.kind(node), Kind::List | Kind::Map | Kind::Object);
        if !is_container || tree.len(node) > CHILDREN_MAX || tree.text(node).is_some() {
            return None;
        }
        Some(tree.children(node).filter(|it| !self.slots_left_out.contains(&it.slot)).collect())
    }
}

impl Walk {
    fn add(&mut self, path: Path) {
        if self.found.len() < PATHS_MAX && !self.found.contains(&path) {
            self.found.push(path);
        }
    }
}

fn bare(root: Root) -> Path {
    Path { root, steps: Vec::new() }
}
