//! What a path with wildcards finds: the items of a call, or the rows of a reply.

use std::ops::Range;

use backorder_codec::{Child, Kind, NodeId, Tree};

use super::packed::is_collection;
use super::path::{Path, Step};
use super::unreadable::{Unreadable, describe};
use super::view::{End, Reached, View};
use crate::item::ITEMS_MAX;

#[derive(Clone, Copy)]
pub struct Element {
    pub child: Child,
    /// Which element of the level before holds this one.
    pub parent: usize,
}

/// A list or map that a `*` went through, and that is not empty.
pub struct Collection {
    pub node: NodeId,
    pub parent: usize,
    /// Where its elements are in their level.
    pub range: Range<usize>,
}

impl Collection {
    /// Whether the other side sees the elements in the order of the wire.
    pub fn is_ordered(&self, tree: &Tree) -> bool {
        let class = tree.class_name(self.node).unwrap_or_default();
        let class = class.rsplit(['.', '$']).next().unwrap_or_default();
        let is_list = tree.kind(self.node) == Kind::List;
        self.range.len() == 1
            || (is_list && !class.ends_with("Set") && !class.ends_with("SetView"))
            // The short names are those of fastjson2.
            || matches!(class, "LinkedHashSet" | "TreeSet" | "LinkedHashMap" | "TreeMap" | "LM" | "TM")
    }
}

/// Everything that one `*` stands for.
#[derive(Default)]
pub struct Level {
    pub collections: Vec<Collection>,
    pub elements: Vec<Element>,
}

/// One level for each `*`, the outermost first.
pub struct Elements {
    pub levels: Vec<Level>,
}

/// A collection that is not there.
pub struct AbsentCollection {
    pub reached: Reached,
    /// The absent value is the collection itself, not something on the way to it.
    pub is_collection: bool,
}

impl Elements {
    /// The one element of a call that is one item. No collection holds it, so nothing is ever cut.
    pub fn only(child: Child) -> Self {
        let elements = vec![Element { child, parent: 0 }];
        Self { levels: vec![Level { collections: Vec::new(), elements }] }
    }

    /// A gap that `allow` lets pass has no elements.
    pub fn find(
        view: View,
        root: NodeId,
        path: &Path,
        mut allow: impl FnMut(AbsentCollection) -> Result<(), Unreadable>,
    ) -> Result<Self, Unreadable> {
        let mut levels = Vec::<Level>::new();
        let mut start = 0;
        for (each, _) in path.steps.iter().enumerate().filter(|(_, step)| **step == Step::Each) {
            let mut level = Level::default();
            let outer = levels.last().map(|outer| &outer.elements);
            for parent in 0..outer.map_or(1, Vec::len) {
                let from = outer.map_or(root, |outer| outer[parent].child.node);
                let reached = view.follow(from, path, start..each, 0)?;
                match reached.end {
                    End::Node(node) => level.add(view.tree, node, parent).map_err(|problem| {
                        Unreadable::at(path, format_args!("`{}` {problem}", path.prefix(each)))
                    })?,
                    _ => {
                        let rest = &path.steps[reached.steps..each];
                        let is_collection = rest.iter().all(|it| matches!(it, Step::Unpack(_)));
                        allow(AbsentCollection { reached, is_collection })?;
                    }
                }
            }
            levels.push(level);
            start = each + 1;
        }
        Ok(Self { levels })
    }

    /// The elements of the last `*`.
    #[inline]
    pub fn all(&self) -> &[Element] {
        self.levels.last().map_or(&[], |level| &level.elements)
    }

    /// The elements of the last `*` but one.
    pub fn groups(&self) -> &[Element] {
        self.levels.iter().rev().nth(1).map_or(&[], |level| &level.elements)
    }

    pub fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.levels.iter().flat_map(|level| &level.collections)
    }
}

impl Level {
    fn add(&mut self, tree: &Tree, node: NodeId, parent: usize) -> Result<(), String> {
        if !is_collection(tree, node) {
            return Err(format!("is not a list or a map but {}", describe(tree, node)));
        }
        let range = self.elements.len()..self.elements.len() + tree.len(node);
        if range.end > ITEMS_MAX {
            return Err(format!("has more than {ITEMS_MAX} elements"));
        }
        if !range.is_empty() {
            self.elements.reserve(range.len());
            self.elements.extend(tree.children(node).map(|child| Element { child, parent }));
            self.collections.push(Collection { node, parent, range });
        }
        Ok(())
    }
}
