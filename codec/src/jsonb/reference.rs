//! References, which are paths from the root of the document such as `$.items[2].address`.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::limits::DEPTH_MAX;
use crate::tree::{ClassId, Container, Kind, Layout, NodeId, Tree};

const UNRESOLVED: Error =
    Error::Malformed("a JSONB reference that leads nowhere, or to more than one value");
const UNTYPED: Error =
    Error::Unsupported("a list element that refers to a bean whose class is not named");

/// Beans with more fields are not compared.
const COMPARED_FIELDS_MAX: usize = 256;

pub(super) struct Reference<'a> {
    pub holder: NodeId,
    /// Among the holder's slots.
    pub position: usize,
    pub path: Cow<'a, str>,
}

pub(super) fn resolve(references: &[Reference], root: NodeId, tree: &mut Tree) -> Result<()> {
    // A path goes by where values were written, so all are followed before any slot is filled.
    let mut paths = Paths::new(tree, root);
    let mut targets = Vec::with_capacity(references.len());
    // The last path, and where it led.
    let mut last = ("", None);
    for reference in references {
        if reference.path != "#-1" && reference.path != last.0 {
            last = (&reference.path, paths.follow(&reference.path));
        }
        // `#-1` repeats the path and not its target, so after `..` it is the holder again.
        targets.push(if last.0 == ".." { reference.holder } else { last.1.ok_or(UNRESOLVED)? });
    }
    for (reference, target) in references.iter().zip(targets) {
        let holder = tree.container(reference.holder).ok_or(UNRESOLVED)?;
        tree.fill(holder.slots.range().start + reference.position, target);
        tree.mark_shared(target);
        name_class(tree, reference.holder, target)?;
    }
    Ok(())
}

pub(super) struct Paths<'a> {
    tree: &'a Tree,
    root: NodeId,
    /// The entries of the maps that paths have passed through. `NodeId::NONE` where two keys read alike.
    indexes: HashMap<NodeId, HashMap<String, NodeId>>,
    depths: HashMap<NodeId, usize>,
}

impl<'a> Paths<'a> {
    pub fn new(tree: &'a Tree, root: NodeId) -> Self {
        Self { tree, root, indexes: HashMap::new(), depths: HashMap::new() }
    }

    /// None if the path leads nowhere, or may mean more than one value.
    pub fn follow(&mut self, path: &str) -> Option<NodeId> {
        let (tree, mut node, mut rest) = (self.tree, self.root, path.strip_prefix('$')?);
        let mut name = String::new();
        while !rest.is_empty() {
            if let Some(index) = rest.strip_prefix('[') {
                let in_a_row = rest.bytes().take_while(|&it| it != b'.').filter(|&it| it == b'[');
                if self.may_go_unnumbered(node) && self.depth(node, 0) > in_a_row.count() {
                    return None;
                }
                let (index, after) = index.split_once(']')?;
                (node, rest) = (*tree.elements(node).get(index.parse::<usize>().ok()?)?, after);
                continue;
            }
            let mut characters = rest.strip_prefix('.')?.chars();
            name.clear();
            while !characters.as_str().starts_with(['.', '['])
                && let Some(character) = characters.next()
            {
                name.push(if character == '\\' { characters.next()? } else { character });
            }
            rest = characters.as_str();
            node = *self.indexes.entry(node).or_insert_with(|| index_of(tree, node)).get(&name)?;
        }
        (node != NodeId::NONE).then_some(node)
    }

    /// An index counts elements as they were written. But a `HashSet`, a queue or the like gets no
    /// step in a path, so an index that seems to be its own may be that of a list in any of its
    /// elements. In a field declared as `Set`, a `HashSet` has no type name and looks like a list.
    fn may_go_unnumbered(&self, list: NodeId) -> bool {
        let is_numbered = match self.tree.class_name(list) {
            Some(class) => {
                class.starts_with('[')
                    || class.ends_with("List")
                    || matches!(class, "A" | "LA" | "JA" | "LinkedHashSet" | "TreeSet")
            }
            None => list == self.root,
        };
        !is_numbered && self.tree.len(list) > 1
    }

    /// How many indexes in a row a path can have from here. An entry whose key is an object has one.
    fn depth(&mut self, node: NodeId, above: usize) -> usize {
        let tree = self.tree;
        if !matches!(tree.kind(node), Kind::List | Kind::Map) {
            return 0;
        }
        if let Some(&depth) = self.depths.get(&node) {
            return depth;
        }
        if above > DEPTH_MAX {
            return DEPTH_MAX;
        }
        // What a cycle finds when it comes back here.
        self.depths.insert(node, DEPTH_MAX);
        let numbered = tree.children(node).filter(|child| {
            child.key.is_none_or(|key| tree.string(key).is_none() && tree.as_i64(key).is_none())
        });
        // No path leads to a scalar.
        let inner = numbered.filter(|child| tree.container(child.node).is_some());
        let depth = inner.map(|child| 1 + self.depth(child.node, above + 1)).max().unwrap_or(0);
        self.depths.insert(node, depth);
        depth
    }
}

fn index_of(tree: &Tree, id: NodeId) -> HashMap<String, NodeId> {
    let mut index = HashMap::new();
    let pairs = tree
        .container(id)
        .filter(|container| container.layout.stride() == 2)
        .map_or(&[][..], |pairs| tree.slots(pairs));
    // A path leads to where a container was written, so nothing else need be found.
    for &[key, value] in
        pairs.as_chunks().0.iter().filter(|[_, value]| tree.container(*value).is_some())
    {
        if let Some(key) = tree.key_as_name(key) {
            index
                .entry(key.into_owned())
                .and_modify(|twice| *twice = NodeId::NONE)
                .or_insert(value);
        }
    }
    index
}

/// A bean first written in a field of its own type has no class name. In a list that names the class
/// of its elements it needs one, once a cut has removed that field: it takes the first element's, if
/// the two differ only in zeros left out.
fn name_class(tree: &mut Tree, list: NodeId, target: NodeId) -> Result<()> {
    let record = |id| tree.container(id).filter(|container| container.layout == Layout::Record);
    let (Some(bean), Some(first)) =
        (record(target), tree.elements(list).first().and_then(|&first| record(first)))
    else {
        return Ok(());
    };
    if { bean.class } != ClassId::NONE || { first.class } == ClassId::NONE {
        return Ok(());
    }
    let fields = |bean: Container| tree.slots(bean).as_chunks::<2>().0;
    let covers = |one, other| {
        fields(one).len() <= COMPARED_FIELDS_MAX
            && fields(one).iter().all(|&[name, value]| {
                matches!(tree.kind(value), Kind::Number | Kind::Bool)
                    || fields(other).iter().take(COMPARED_FIELDS_MAX).any(|field| field[0] == name)
            })
    };
    if !covers(bean, first) || !covers(first, bean) {
        return Err(UNTYPED);
    }
    tree.container_mut(target).ok_or(UNRESOLVED)?.class = first.class;
    Ok(())
}
