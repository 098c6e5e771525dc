//! Writes JSON arguments as the maps, lists and scalars of a generic call.
//!
//! Three kinds of entry ask B a question. Each holds a *probe*: a value that B always fails to convert,
//! with an error that repeats its label. So a call in which B reads a probe never runs.
//!
//! - An object whose values depend on the answer starts with a probe under a null key. A bean skips
//!   that entry, and a `Map` fails on it.
//! - Once it is known for a `Map`, it starts with a text that is no number and then that probe. B
//!   gets as far as the probe only if it keeps texts.
//! - A probe right after a value tells whether B had failed by then. Its key is empty, on which a
//!   bean fails too. One follows each text that B would misread if it wants a date there.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::BadCall;
use super::form::{Form, Forms, Java, MapValues, Place, Scalar};
use crate::hessian::Stream;
use crate::limits::NUMBER_LEN_MAX;
use crate::tree::{Kind, Node, NodeId, Str, Tree};

/// The label of the probe that a `Map` fails on. Its place follows, in hexadecimal.
pub(super) const MAP_LABEL: &str = "Backorder asks whether this is a Map, and will call again: ";
const STOP_LABEL: &str = "Backorder asks which value was refused, and will call again";
const VALUES_LABEL: &str = "Backorder asks what this Map holds, and will call again";
const CLASS: &str = "class";
/// B may work a number out to its last digit.
const EXPONENT_DIGITS_MAX: usize = 3;

/// What a route allows, and knows of its method.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// The only values that a `class` key may have.
    pub classes: Vec<String>,
    pub array: ArrayBody,
}

/// What a body that is an array holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ArrayBody {
    #[default]
    Arguments,
    /// The method's one list, unless that is inside it.
    OneList,
    /// Either, as [`Request::decode`](crate::Request::decode) tells them apart.
    ByShape,
}

/// What holds a value.
#[derive(Clone, Copy)]
pub(super) enum Holder<'a> {
    Arguments,
    /// An object that may be a bean, and the key.
    Object(Str<'a>),
    Collection,
}

/// A string or a number, as it is sent.
pub(super) struct Sent<'a> {
    pub node: NodeId,
    pub place: Place,
    pub holder: Holder<'a>,
    pub scalar: Scalar<'a>,
    pub java: Java<'a>,
}

#[derive(Clone, Copy)]
struct Position<'a> {
    place: Place,
    holder: Holder<'a>,
    /// B may have declared `Object` here.
    is_untyped: bool,
}

/// The steps of a [`Place`] that are no keys. No UTF-8 has these bytes.
mod step {
    pub const ANY_CHILD: &[u8] = &[0xff];
    pub const OBJECT: &[u8] = &[0xfe];
    pub const NUMBER: &[u8] = &[0xfd];
}

fn after(place: Place, step: &[u8]) -> Place {
    xxh3_64_with_seed(step, place)
}

pub(super) struct Arguments<'a> {
    pub tree: &'a Tree,
    pub values: &'a [NodeId],
    pub types: &'a [String],
    pub rules: &'a Rules,
    /// The place of the method.
    pub root: Place,
    /// The first that has a place counts.
    pub forms: [&'a Forms; 2],
    /// A probe follows this value, which is not the last argument.
    pub stop_after: Option<NodeId>,
}

impl<'a> Arguments<'a> {
    /// Writes their list, and shows each string and number to `look`.
    pub fn write(&self, stream: &mut Stream, look: impl FnMut(Sent<'a>)) -> Result<(), BadCall> {
        let mut writer =
            Writer { arguments: self, stream, look, asked: BTreeSet::new(), guesses: 0 };
        writer.stream.start_list(self.values.len());
        let mut is_stopped = false;
        for (index, &value) in self.values.iter().enumerate() {
            if is_stopped {
                write_probe(STOP_LABEL, writer.stream);
                continue;
            }
            let position = Position {
                place: after(self.root, &index.to_le_bytes()),
                holder: Holder::Arguments,
                is_untyped: self.types.get(index).is_some_and(|it| it == "java.lang.Object"),
            };
            writer.value(value, position)?;
            is_stopped = self.has_probe_after(value, position);
        }
        Ok(())
    }

    fn has_probe_after(&self, id: NodeId, position: Position) -> bool {
        self.stop_after == Some(id) || self.doubted(id, position).is_some()
    }

    /// The stand-in for a text of which B must first say whether it wants a date there.
    fn doubted(&self, id: NodeId, position: Position) -> Option<Java<'a>> {
        let scalar = Scalar::Text(self.tree.string(id)?);
        let stand_in = scalar.doubted()?;
        let is_known = self.form_at(position.place).and_then(|it| scalar.in_form(it)).is_some();
        // No probe can follow the last argument.
        let is_last = self.values.last() == Some(&id);
        (!is_known && !position.is_untyped && !is_last).then_some(stand_in)
    }

    fn form_at(&self, place: Place) -> Option<Form> {
        self.forms.iter().find_map(|forms| forms.0.get(&place)).copied()
    }

    /// The class that an object names. B would load it, and call its setters.
    fn class_of(&self, object: NodeId) -> Result<Option<&'a str>, BadCall> {
        let tree = self.tree;
        let mut class = None;
        for (key, value) in tree.entries(object) {
            if tree.string(key).is_some_and(is_class_key) && tree.kind(value) != Kind::Null {
                let name = tree.as_str(value).ok_or(BadCall::Class)?;
                let listed = self.rules.classes.iter().find(|listed| **listed == name);
                class = Some(listed.ok_or(BadCall::Class)?.as_str());
            }
        }
        Ok(class)
    }
}

fn is_class_key(key: Str) -> bool {
    // A key that had an escape is in UTF-16.
    let is_short = key.bytes.len() <= 2 * CLASS.len();
    key.bytes == CLASS.as_bytes() || is_short && key.units().eq(CLASS.encode_utf16())
}

/// The reader of JSON has bounded the depth.
struct Writer<'a, 'w, F> {
    arguments: &'w Arguments<'a>,
    stream: &'w mut Stream,
    look: F,
    /// One object answers for all in its place.
    asked: BTreeSet<Place>,
    /// How many values so far have a form that suits a bean, and perhaps no `Map`.
    guesses: usize,
}

impl<'a, F: FnMut(Sent<'a>)> Writer<'a, '_, F> {
    fn value(&mut self, id: NodeId, position: Position<'a>) -> Result<(), BadCall> {
        let tree = self.arguments.tree;
        match *tree.node(id) {
            Node::Bool(value) => self.stream.bool(value),
            Node::Text(encoding, span) => {
                self.scalar(id, Scalar::Text(Str { encoding, bytes: tree.bytes(span) }), position);
            }
            Node::Numeral(span) => {
                let place = after(position.place, step::NUMBER);
                let number = Scalar::Number(checked_number(tree.name(span))?);
                self.scalar(id, number, Position { place, ..position });
            }
            Node::Container(_) if tree.kind(id) == Kind::List => self.list(id, position)?,
            Node::Container(_) => self.object(id, position)?,
            _ => self.stream.null(),
        }
        Ok(())
    }

    fn scalar(&mut self, node: NodeId, scalar: Scalar<'a>, position: Position<'a>) {
        let Position { place, holder, is_untyped } = position;
        let learned = self.arguments.form_at(place).and_then(|form| scalar.in_form(form));
        let special = learned.or_else(|| self.arguments.doubted(node, position));
        let is_special = special.is_some();
        let java = special.unwrap_or_else(|| scalar.plain(is_untyped));
        if is_special || matches!(scalar, Scalar::Number(_)) && !is_untyped {
            self.guesses += 1;
        }
        java.write(self.stream);
        (self.look)(Sent { node, place, holder, scalar, java });
    }

    fn list(&mut self, id: NodeId, position: Position<'a>) -> Result<(), BadCall> {
        let elements = self.arguments.tree.elements(id);
        let place = after(position.place, step::ANY_CHILD);
        let position = Position { place, holder: Holder::Collection, ..position };
        let has_probe = |&element: &NodeId| self.arguments.has_probe_after(element, position);
        let stop_after = elements.iter().copied().find(has_probe);
        self.stream.start_list(elements.len() + usize::from(stop_after.is_some()));
        for &element in elements {
            self.value(element, position)?;
            if stop_after == Some(element) {
                write_probe(STOP_LABEL, self.stream);
            }
        }
        Ok(())
    }

    fn object(&mut self, id: NodeId, position: Position<'a>) -> Result<(), BadCall> {
        let arguments = self.arguments;
        let mut place = after(position.place, step::OBJECT);
        if let Some(class) = arguments.class_of(id)? {
            place = after(place, class.as_bytes());
        }
        let values = match arguments.form_at(place) {
            Some(Form::Map(values)) => Some(values),
            _ => None,
        };
        let is_map = values.is_some();
        let is_untyped = values == Some(MapValues::Kept);
        self.stream.start_ordered_map();
        if values == Some(MapValues::Unknown) {
            self.ask_about_values(place);
        }
        let start = self.stream.out.len();
        let guesses_before = self.guesses;
        let mut has_probe = false;
        for (key, value) in arguments.tree.entries(id) {
            let key = arguments.tree.string(key).unwrap_or("".into());
            // This entry would replace the probe.
            if has_probe && key.bytes.is_empty() {
                continue;
            }
            let (step, holder) = match is_map {
                true => (step::ANY_CHILD, Holder::Collection),
                false => (key.bytes, Holder::Object(key)),
            };
            self.stream.text(key);
            let position = Position { place: after(place, step), holder, is_untyped };
            self.value(value, position)?;
            if !has_probe && arguments.has_probe_after(value, position) {
                has_probe = true;
                self.stream.text("");
                write_probe(STOP_LABEL, self.stream);
            }
        }
        self.stream.end_map();
        if !is_map && self.guesses > guesses_before && self.asked.insert(place) {
            self.ask_whether_map(place, start);
        }
        Ok(())
    }

    /// The entry comes first, so that an outer `Map` is found before any of its values.
    fn ask_whether_map(&mut self, place: Place, start: usize) {
        let end = self.stream.out.len();
        self.stream.null();
        write_map_probe(place, self.stream);
        let entry_len = self.stream.out.len() - end;
        self.stream.out[start..].rotate_right(entry_len);
    }

    fn ask_about_values(&mut self, place: Place) {
        self.stream.null();
        self.stream.text(VALUES_LABEL);
        self.stream.bool(false);
        write_map_probe(place, self.stream);
    }
}

fn write_map_probe(place: Place, stream: &mut Stream) {
    let mut label = [0; MAP_LABEL.len() + 2 * size_of::<Place>()];
    let (words, digits) = label.split_at_mut(MAP_LABEL.len());
    words.copy_from_slice(MAP_LABEL.as_bytes());
    _ = hex::encode_to_slice(place.to_be_bytes(), digits);
    write_probe(str::from_utf8(&label).unwrap_or_default(), stream);
}

/// A `Date` whose time is no number. Every release allows that class, whatever type is declared.
fn write_probe(label: &str, stream: &mut Stream) {
    stream.start_map();
    for text in [CLASS, "java.util.Date", "time", label] {
        stream.text(text);
    }
    stream.end_map();
}

fn checked_number(digits: &str) -> Result<&str, BadCall> {
    let exponent = digits.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
    let exponent_digits = exponent.trim_start_matches(['+', '-']).len();
    let is_bounded = digits.len() <= NUMBER_LEN_MAX && exponent_digits <= EXPONENT_DIGITS_MAX;
    if is_bounded { Ok(digits) } else { Err(BadCall::Number) }
}
