//! Writes JSON arguments as the maps, lists and scalars of a generic call.

use std::collections::BTreeSet;

use super::form::{Declared, Form, Java, Scalar};
use super::jackson::{self, Parts};
use super::place::{Forms, Place, Wanted, after, after_key, step};
use super::{BadCall, probe};
use crate::hessian::Stream;
use crate::limits::NUMBER_LEN_MAX;
use crate::tree::{Kind, Node, NodeId, Str, Tree};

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

/// A string, a number or a list whose form B may refuse, as it is sent.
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
    declared: Option<Declared>,
}

/// What a request asks, so that B's method cannot run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    /// The type of the elements of the collection in this place.
    Elements(Place),
    /// Whether B has built the arguments up to this value, which is not the last of them.
    BuiltUpTo(NodeId),
    /// Whether B has cast the arguments up to this one. It has failed on one that is no boolean.
    CastUpTo(NodeId),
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
    pub question: Option<Question>,
}

impl<'a> Arguments<'a> {
    /// Writes their list, and shows each [`Sent`] to `look`.
    pub fn write(&self, stream: &mut Stream, look: impl FnMut(Sent<'a>)) -> Result<(), BadCall> {
        let mut writer = Writer {
            arguments: self,
            stream,
            look,
            asked: BTreeSet::new(),
            guesses: 0,
            keys: Vec::new(),
        };
        writer.stream.start_list(self.values.len());
        let mut write_instead: Option<fn(&mut Stream)> = None;
        for (index, &value) in self.values.iter().enumerate() {
            if let Some(write) = write_instead {
                write(writer.stream);
                continue;
            }
            let position = Position {
                place: after(self.root, &index.to_le_bytes()),
                holder: Holder::Arguments,
                declared: self.types.get(index).map(|name| Declared::of_class(name)),
            };
            writer.value(value, position)?;
            if self.question == Some(Question::CastUpTo(value)) {
                // B builds any parameter from a boolean, and fails only as it casts.
                write_instead = Some(|stream| stream.bool(true));
            } else if self.has_stop_after(value, position) {
                // No probe can follow the last argument.
                if index + 1 == self.values.len() {
                    return Err(BadCall::LastDate);
                }
                write_instead = Some(probe::write_stop);
            }
        }
        Ok(())
    }

    /// Shows each [`Sent`] to `look`, in the order sent.
    pub fn visit(&self, look: impl FnMut(Sent<'a>)) {
        // The same values have been written before.
        _ = self.write(&mut Stream::default(), look);
    }

    fn has_stop_after(&self, id: NodeId, position: Position) -> bool {
        self.question == Some(Question::BuiltUpTo(id)) || self.doubted(id, position).is_some()
    }

    /// The stand-in for a text of which B must first say whether it wants a date there.
    fn doubted(&self, id: NodeId, position: Position) -> Option<Java<'a>> {
        if matches!(position.declared, Some(Declared::Kept | Declared::Exact(_))) {
            return None;
        }
        let scalar = Scalar::Text(self.tree.string(id)?);
        let stand_in = scalar.doubted()?;
        let is_known = self.form_at(position.place).and_then(|it| scalar.in_form(it)).is_some();
        (!is_known).then_some(stand_in)
    }

    /// Whether the way to send this value depends on the type that B declares for it.
    fn depends_on_type(&self, id: NodeId) -> bool {
        match self.tree.string(id) {
            Some(text) => Scalar::Text(text).has_other_forms(),
            None => matches!(self.tree.node(id), Node::Bool(_) | Node::Numeral(_)),
        }
    }

    /// Whether the object may be a `Map` of `byte[]`, in which B would keep the texts.
    fn has_only_base64(&self, object: NodeId) -> bool {
        let tree = self.tree;
        let values = tree.entries(object).map(|(_, value)| value);
        let mut values = values.filter(|&value| tree.kind(value) != Kind::Null).peekable();
        values.peek().is_some()
            && values.all(|value| tree.string(value).is_some_and(jackson::may_be_bytes))
    }

    fn wanted_at(&self, place: Place) -> Option<Wanted> {
        self.forms.iter().find_map(|forms| forms.0.get(&place)).copied()
    }

    fn form_at(&self, place: Place) -> Option<Form> {
        let Wanted::Scalar(form) = self.wanted_at(place)? else { return None };
        Some(form)
    }

    fn elements_at(&self, place: Place) -> Option<Declared> {
        let Wanted::Collection(declared) = self.wanted_at(place)? else { return None };
        Some(declared)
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
    /// One list or object answers for all in its place.
    asked: BTreeSet<Place>,
    /// How many values so far have a form that suits a bean, and perhaps no `Map`.
    guesses: usize,
    /// The hash and the node of each key so far, of the objects that are open.
    keys: Vec<(Place, NodeId)>,
}

impl<'a, F: FnMut(Sent<'a>)> Writer<'a, '_, F> {
    fn value(&mut self, id: NodeId, position: Position<'a>) -> Result<(), BadCall> {
        let tree = self.arguments.tree;
        if position.declared.is_none() && self.arguments.depends_on_type(id) {
            self.guesses += 1;
        }
        match *tree.node(id) {
            Node::Bool(value) if matches!(position.declared, None | Some(Declared::Kept)) => {
                self.stream.bool(value);
            }
            // A collection would keep a boolean, whatever its type.
            Node::Bool(value) => {
                let text = if value { "true" } else { "false" };
                self.scalar(id, Scalar::Text(text.into()), position)?;
            }
            Node::Text(encoding, span) => {
                self.scalar(id, Scalar::Text(Str { encoding, bytes: tree.bytes(span) }), position)?;
            }
            Node::Numeral(span) => {
                let place = after(position.place, step::NUMBER);
                let number = Scalar::Number(checked_number(tree.name(span))?);
                self.scalar(id, number, Position { place, ..position })?;
            }
            Node::Container(_) if tree.kind(id) == Kind::List => self.list(id, position)?,
            Node::Container(_) => self.object(id, position.place)?,
            _ => self.stream.null(),
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        node: NodeId,
        scalar: Scalar<'a>,
        position: Position<'a>,
    ) -> Result<(), BadCall> {
        let Position { place, holder, declared } = position;
        let java = match declared {
            Some(Declared::Kept) => scalar.plain(true),
            Some(Declared::Exact(form)) => {
                scalar.in_form(form).ok_or_else(|| scalar.unfit(form))?
            }
            _ if self.arguments.question == Some(Question::Elements(place)) => {
                probe::write_asking_list(self.stream);
                return Ok(());
            }
            Some(Declared::Parsed) | None => {
                let learned = self.arguments.form_at(place).and_then(|form| scalar.in_form(form));
                let special = learned.or_else(|| self.arguments.doubted(node, position));
                let java = special.unwrap_or_else(|| scalar.plain(false));
                java.write(self.stream);
                (self.look)(Sent { node, place, holder, scalar, java });
                return Ok(());
            }
        };
        // No complaint can change this form.
        java.write(self.stream);
        Ok(())
    }

    /// Writes a list, or the date or the time that B wants in its place.
    fn list(&mut self, node: NodeId, position: Position<'a>) -> Result<(), BadCall> {
        let arguments = self.arguments;
        let scalar = Scalar::Parts(Parts { tree: arguments.tree, list: node });
        if matches!(position.declared, Some(Declared::Exact(form)) if Form::LOCALS.contains(&form))
        {
            return self.scalar(node, scalar, position);
        }
        let place = after(position.place, step::LIST);
        if arguments.question == Some(Question::Elements(place)) {
            probe::write_asking_list(self.stream);
            return Ok(());
        }
        let (time, declared) = match arguments.wanted_at(place) {
            // B refuses a list here, so one that is no time needs no question.
            Some(Wanted::Scalar(form)) => (scalar.in_form(form), Some(Declared::Kept)),
            Some(Wanted::Collection(declared)) => (None, Some(declared)),
            None => (None, None),
        };
        match &time {
            Some(time) => time.write(self.stream),
            None => self.elements(node, place, declared)?,
        }
        let java = time.unwrap_or(Java::List);
        (self.look)(Sent { node, place, holder: position.holder, scalar, java });
        Ok(())
    }

    fn elements(
        &mut self,
        list: NodeId,
        place: Place,
        declared: Option<Declared>,
    ) -> Result<(), BadCall> {
        let arguments = self.arguments;
        let elements = arguments.tree.elements(list);
        let may_be_time = |&list: &NodeId| Parts { tree: arguments.tree, list }.may_be_time();
        // Any text may stand for bytes.
        let depends_on_type = |id: &NodeId| match arguments.tree.kind(*id) {
            Kind::Map | Kind::Null => false,
            Kind::List => may_be_time(id),
            _ => true,
        };
        let position =
            Position { place: after(place, step::ANY_CHILD), holder: Holder::Collection, declared };
        let is_asked =
            declared.is_none() && elements.iter().any(depends_on_type) && self.asked.insert(place);
        let has_stop = |&element: &NodeId| arguments.has_stop_after(element, position);
        let stop_after = elements.iter().copied().find(has_stop);
        let probes = usize::from(is_asked) + usize::from(stop_after.is_some());
        self.stream.start_list(elements.len() + probes);
        if is_asked {
            self.guesses += 1;
            // In a `List<List<T>>`, Dubbo 3.2 fails on a bare probe before it reads the label.
            if elements.iter().any(|id| arguments.tree.kind(*id) == Kind::List) {
                self.stream.start_list(1);
            }
            probe::write_collection(place, self.stream);
        }
        for &element in elements {
            self.value(element, position)?;
            if stop_after == Some(element) {
                self.guesses += 1;
                probe::write_stop(self.stream);
            }
        }
        Ok(())
    }

    fn object(&mut self, id: NodeId, outer: Place) -> Result<(), BadCall> {
        let arguments = self.arguments;
        let mut place = after(outer, step::OBJECT);
        if let Some(class) = arguments.class_of(id)? {
            place = after(after(place, step::CLASS), class.as_bytes());
        }
        if arguments.question == Some(Question::Elements(place)) {
            probe::write_asking_map(self.stream);
            return Ok(());
        }
        let declared = arguments.elements_at(place);
        let map_values = declared.map(|_| after(place, step::ANY_CHILD));
        self.stream.start_ordered_map();
        let start = self.stream.out.len();
        let guesses_before = self.guesses;
        let keys_before = self.keys.len();
        let mut is_stopped = false;
        for (key_node, value) in arguments.tree.entries(id) {
            let key = arguments.tree.string(key_node).unwrap_or("".into());
            let field = after_key(place, key);
            self.keys.push((field, key_node));
            let position = match map_values {
                Some(place) => Position { place, holder: Holder::Collection, declared },
                // A bean has no such field, and the key is the probe's. A `Map` gets it once known.
                None if key.bytes.is_empty() => {
                    self.guesses += 1;
                    continue;
                }
                None => Position { place: field, holder: Holder::Object(key), declared },
            };
            self.stream.text(key);
            self.value(value, position)?;
            if !is_stopped && arguments.has_stop_after(value, position) {
                is_stopped = true;
                self.guesses += 1;
                // A bean reads no entry that it has no field for, but fails on the empty key.
                match map_values {
                    Some(_) => self.stream.null(),
                    None => self.stream.text(""),
                }
                probe::write_stop(self.stream);
            }
        }
        self.stream.end_map();
        if declared.is_none() && self.guesses == guesses_before && arguments.has_only_base64(id) {
            self.guesses += 1;
        }
        if declared.is_none() && self.guesses > guesses_before && self.asked.insert(place) {
            self.ask_whether_map(place, start);
        }
        self.close_keys(keys_before)
    }

    /// B would put a repeated key's last value in the first one's position, past any probe between.
    fn close_keys(&mut self, first: usize) -> Result<(), BadCall> {
        let keys = &mut self.keys[first..];
        keys.sort_unstable_by_key(|(hash, _)| *hash);
        if let Some(pair) = keys.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let key = self.arguments.tree.as_str(pair[0].1).unwrap_or_default();
            return Err(BadCall::DuplicateKey(key.into()));
        }
        self.keys.truncate(first);
        Ok(())
    }

    /// The entry comes first, so that an outer `Map` is found before any of its values.
    fn ask_whether_map(&mut self, place: Place, start: usize) {
        let end = self.stream.out.len();
        self.stream.null();
        probe::write_collection(place, self.stream);
        let entry_len = self.stream.out.len() - end;
        self.stream.out[start..].rotate_right(entry_len);
    }
}

fn checked_number(digits: &str) -> Result<&str, BadCall> {
    let exponent = digits.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
    let exponent_digits = exponent.trim_start_matches(['+', '-']).len();
    let is_bounded = digits.len() <= NUMBER_LEN_MAX && exponent_digits <= EXPONENT_DIGITS_MAX;
    if is_bounded { Ok(digits) } else { Err(BadCall::Number) }
}
