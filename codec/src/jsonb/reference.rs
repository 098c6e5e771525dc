//! References, which are paths from the root of the document such as `$.items[2].address`.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::{Error, Result};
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

/// The entries of the maps that paths have passed through. `NodeId::NONE` where two keys read alike.
type Indexes = HashMap<NodeId, HashMap<String, NodeId>>;

pub(super) fn resolve(references: &[Reference], root: NodeId, tree: &mut Tree) -> Result<()> {
    let mut indexes = Indexes::new();
    // The last path, and where it led.
    let mut last = ("", None);
    for reference in references {
        if reference.path != "#-1" && reference.path != last.0 {
            last = (&reference.path, follow(&reference.path, root, tree, &mut indexes));
        }
        // `#-1` repeats the path and not its target, so after `..` it is the holder again.
        let target = if last.0 == ".." { reference.holder } else { last.1.ok_or(UNRESOLVED)? };
        let holder = tree.container(reference.holder).ok_or(UNRESOLVED)?;
        tree.fill(holder.slots.range().start + reference.position, target);
        tree.mark_shared(target);
        name_class(tree, reference.holder, target)?;
    }
    Ok(())
}

fn follow(path: &str, root: NodeId, tree: &Tree, indexes: &mut Indexes) -> Option<NodeId> {
    let (mut node, mut rest) = (root, path.strip_prefix('$')?);
    let mut name = String::new();
    while !rest.is_empty() {
        if let Some(index) = rest.strip_prefix('[') {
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
        node = *indexes.entry(node).or_insert_with(|| index_of(tree, node)).get(&name)?;
    }
    (node != NodeId::NONE).then_some(node)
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
        if let Some(key) = tree.text(key).filter(|key| key.len() <= crate::limits::NUMBER_LEN_MAX) {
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
