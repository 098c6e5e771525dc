//! Finds the key of a call that is one item: the id of the thing that it stores, creates or removes.

use super::evidence::Evidence;
use super::method_words::{MethodWords, is_among};
use super::names::Name;
use super::outline::{Outline, OutlineNode};
use super::roles::Role;
use super::things::Thing;
use super::value::{Scalar, Value};
use crate::mapping::{MASK, Path, Root, Step};

/// A field with such a word says by how much a thing changes, and not what it is to be.
const CHANGES: &str = "delta increment diff change";

#[derive(Clone, Debug, PartialEq)]
pub struct CallKey {
    pub path: Path,
    pub thing: Thing,
    /// The name of the id. A bare argument has none.
    pub field: Option<String>,
    is_number: bool,
}

/// What the calls of a method show of their key.
pub enum KeyFinding {
    Key(CallKey),
    /// A call may overwrite an earlier one, and this is the likeliest key. A person must decide.
    Doubtful(Path, Thing),
    /// Each call stands alone, or nothing in it is like an id.
    None,
}

impl CallKey {
    /// Whether equal values of the two keys name one thing.
    pub fn names_the_same(&self, other: &Self) -> bool {
        let fields = self.field.as_ref().zip(other.field.as_ref());
        self.thing.is_same(&other.thing)
            && fields.map_or(self.is_number == other.is_number, |(a, b)| a == b)
    }

    /// The path as it goes from the item, which is the first argument.
    pub fn within_item(&self) -> Path {
        let steps = if self.field.is_some() { self.path.steps.clone() } else { Vec::new() };
        Path { root: Root::Item, steps }
    }
}

pub fn is_a_change(field: &Name) -> bool {
    field.words().iter().any(|word| is_among(word, CHANGES))
}

pub fn find(outline: &Outline, method: &MethodWords, evidence: &Evidence) -> KeyFinding {
    let arguments: Vec<_> = outline.call.iter().filter(|it| it.path.steps.len() == 1).collect();
    let Some((&first, others)) = arguments.split_first() else { return KeyFinding::None };
    let is_field = |it: &&OutlineNode| matches!(it.within(first), Some([Step::Name { .. }]));
    let fields: Vec<_> = outline.call.iter().filter(is_field).collect();
    if method.is_additive() || fields.iter().any(|it| is_a_change(&Name::of(&it.path))) {
        return KeyFinding::None;
    }
    let is_bare = scalars(first).next().is_some();
    let (thing, id) = if is_bare {
        let thing = Thing::named(method.object(), &evidence.service);
        (thing, Some(first).filter(|_| method.removes() && method.is_by_id()))
    } else {
        let thing = Thing::at(first, method.noun());
        let id = own_id(&thing, &fields, method, outline.samples);
        (thing, id)
    };
    let path_of = |id: &OutlineNode| match is_bare {
        true => id.path.clone(),
        false => Path { root: Root::Item, steps: id.path.steps[1..].to_vec() },
    };
    // Any other argument, and any owner, may be a part of what names the thing.
    let is_whole_key = |id: &OutlineNode| {
        others.iter().all(|it| it.values().all(|it| it.scalar().is_some_and(Scalar::is_flag)))
            && evidence.watched.iter().all(|it| it.role != Role::Owner || it.path == id.path)
            && scalars(id).all(|it| !it.is_flag() && !it.text.contains(MASK))
            && !thing.is_a_part()
            && !thing.stands_for_a_call()
    };
    if let Some(id) = id.filter(|id| is_whole_key(id)) {
        let field = id.path.steps.get(1).map(Step::to_string);
        let is_number = scalars(id).all(|it| it.is_bare);
        return KeyFinding::Key(CallKey { path: path_of(id), thing, field, is_number });
    }
    let ids = fields.iter().copied().filter(|it| Name::of(&it.path).is_id());
    let likeliest = ids.min_by_key(|it| !thing.is_named_by(&Name::of(&it.path)));
    match id.or(likeliest).or(Some(first).filter(|_| is_bare)) {
        Some(likeliest) if id.is_some() || method.overwrites() => {
            KeyFinding::Doubtful(path_of(likeliest), thing)
        }
        _ => KeyFinding::None,
    }
}

/// The id of an object that the call writes whole, so that a later call is a newer version of it.
/// An insert leaves it null or 0, and a route then knows the call by its content.
fn own_id<'a>(
    thing: &Thing,
    fields: &[&'a OutlineNode<'a>],
    method: &MethodWords,
    samples: usize,
) -> Option<&'a OutlineNode<'a>> {
    let is_whole = method.stores() || method.creates_one_thing() || method.removes();
    if !is_whole || method.noun().is_some_and(|noun| !thing.is(noun)) {
        return None;
    }
    let is_own = |id: &Name| {
        thing.is_named_by(id) && !fields.iter().any(|it| thing.links(id, &Name::of(&it.path)))
    };
    let times_set = |id: &OutlineNode| scalars(id).filter(|it| it.text != "0").count();
    let is_bare_id = |id: &OutlineNode| Name::of(&id.path).words() == ["id"];
    // In an insert, a bare `id` or one such as -1 may be the same for every new thing.
    let is_placeholder = |id: &OutlineNode| {
        scalars(id).any(|it| it.text.starts_with('-'))
            || is_bare_id(id) && !method.stores() && !method.removes()
    };
    let ids = fields.iter().copied().filter(|it| is_own(&Name::of(&it.path)));
    ids.filter(|it| times_set(it) > 0 && !is_placeholder(it))
        .min_by_key(|it| (times_set(it) < samples, is_bare_id(it)))
}

fn scalars<'a>(node: &OutlineNode<'a>) -> impl Iterator<Item = &'a Scalar> {
    node.values().filter(|it| it.is_present()).filter_map(Value::scalar)
}
