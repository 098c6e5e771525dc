use std::fmt::Write;

use super::reference::Paths;
use super::scalar::{self, write_int, write_string, write_time};
use super::{ARRAY, END, OBJECT, REFERENCE, SHORT_ARRAY, SYMBOL, TYPED, ZONED};
use crate::cursor::{check_size, put_sized};
use crate::error::{Error, Result};
use crate::limits::deeper;
use crate::tree::{ClassId, Container, Layout, Node, NodeId, Span, Tree};

/// Writes each value as a document, after its length.
pub(crate) fn write(
    tree: &Tree,
    values: &[NodeId],
    out: &mut Vec<u8>,
    size_max: usize,
) -> Result<()> {
    values.iter().try_for_each(|&value| {
        put_sized(out, |out| {
            let numbers = vec![0; tree.node_count()];
            let mut writer = Writer {
                tree,
                out,
                size_max,
                numbers,
                types: Vec::new(),
                symbols: 0,
                places: Vec::new(),
                paths: Paths::new(tree, value),
                references: 0,
            };
            writer.value(value, None, Step::Unnamed, 0)
        })
    })
}

/// How a path goes from a container to one of its children.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Index(usize),
    Key(NodeId),
    Unnamed,
}

const REORDERED: Error = Error::Unsupported(
    "a JSONB reference into a set or a queue, which Java may put in another order",
);

/// Where a container was first written.
struct Place {
    parent: Option<usize>,
    step: Step,
    /// It is wholly written, and holds no reference.
    is_plain: bool,
    /// It is, or is inside, a collection whose order Java may not keep.
    is_reordered: bool,
}

struct Writer<'a> {
    tree: &'a Tree,
    out: &'a mut Vec<u8>,
    size_max: usize,
    /// For each node, one more than its number in `places` or among the symbols; 0 until it is written.
    numbers: Vec<u32>,
    /// The same for each class.
    types: Vec<u32>,
    symbols: u32,
    places: Vec<Place>,
    /// Only a path that means one value is written: two keys may read alike.
    paths: Paths<'a>,
    references: usize,
}

impl Writer<'_> {
    fn value(&mut self, id: NodeId, parent: Option<usize>, step: Step, depth: usize) -> Result<()> {
        match *self.tree.node(id) {
            Node::Container(container) if self.refer(id, container, parent, step)? => {}
            Node::Container(container) => {
                let (place, references) = (self.places.len(), self.references);
                let is_reordered = self.is_reordered(parent) || is_reordering(self.tree, id);
                self.places.push(Place { parent, step, is_plain: false, is_reordered });
                self.numbers[id.index()] = place as u32 + 1;
                self.container(container, place, depth)?;
                self.places[place].is_plain = references == self.references;
            }
            Node::Symbol(name) => {
                self.numbers[id.index()] = self.symbol(SYMBOL, name, self.numbers[id.index()])
            }
            node => scalar::write(self.tree, node, self.out)?,
        }
        check_size(self.out, self.size_max)
    }

    fn container(
        &mut self,
        Container { layout, class, slots, shared }: Container,
        place: usize,
        depth: usize,
    ) -> Result<()> {
        if let Some(name) = self.tree.class(class).map(|class| class.name) {
            self.types.resize(self.types.len().max(class.index() + 1), 0);
            self.types[class.index()] = self.symbol(TYPED, name, self.types[class.index()]);
        }
        let children = self.tree.slots(Container { layout, class, slots, shared });
        match (layout, children) {
            (Layout::List, _) => {
                self.out.push(SHORT_ARRAY + children.len().min(16) as u8);
                if self.out.last() == Some(&ARRAY) {
                    write_int(children.len() as i64, self.out);
                }
                for (index, &child) in children.iter().enumerate() {
                    self.value(child, Some(place), Step::Index(index), deeper(depth)?)?;
                }
            }
            (Layout::Map | Layout::Record, _) => {
                self.out.push(OBJECT);
                for &[key, value] in children.as_chunks().0 {
                    match (layout, *self.tree.node(key)) {
                        // Were it to come first after a cut, the map would be read as a bean.
                        (Layout::Map, Node::Symbol(name)) => {
                            write_string(self.tree.name(name).into(), self.out)
                        }
                        _ => self.value(key, Some(place), Step::Unnamed, deeper(depth)?)?,
                    }
                    self.value(value, Some(place), Step::Key(key), deeper(depth)?)?;
                }
                self.out.push(END);
            }
            (Layout::Boxed, &[inner]) => {
                scalar::write(self.tree, *self.tree.node(inner), self.out)?
            }
            (Layout::Zoned, &[time, zone]) if let Node::Time(time) = *self.tree.node(time) => {
                self.out.push(ZONED);
                write_time(time, self.out);
                scalar::write(self.tree, *self.tree.node(zone), self.out)?;
            }
            _ => return Err(Error::Expected("a value that JSONB can hold")),
        }
        Ok(())
    }

    fn is_reordered(&self, place: Option<usize>) -> bool {
        place.is_some_and(|place| self.places[place].is_reordered)
    }

    /// Writes a name, defining it if `number` is 0, and returns its number.
    fn symbol(&mut self, tag: u8, name: Span, mut number: u32) -> u32 {
        self.out.push(tag);
        if number == 0 {
            write_string(self.tree.name(name).into(), self.out);
            self.symbols += 1;
            number = self.symbols;
        }
        write_int((number - 1).into(), self.out);
        number
    }

    /// Writes a reference to a container that has been written, unless a second copy is safer.
    ///
    /// Java follows an index in the collection that it has built, so in a sorted set it may come to
    /// another item's data. A copy is preferred while there is room, where it will be read as the same
    /// class, and no path leads into such a collection.
    fn refer(
        &mut self,
        id: NodeId,
        container: Container,
        parent: Option<usize>,
        step: Step,
    ) -> Result<bool> {
        let Some(place) = (self.numbers[id.index()] as usize).checked_sub(1) else {
            return Ok(false);
        };
        let first = &self.places[place];
        let same_class = first.step == step || { container.class } != ClassId::NONE;
        let is_lost = self.is_reordered(first.parent);
        if first.is_plain && same_class && (is_lost || self.out.len() < self.size_max / 4) {
            return Ok(false);
        }
        let mut path = String::new();
        if parent == Some(place) {
            path.push_str("..");
        } else if is_lost {
            return Err(REORDERED);
        } else if self.write_path(place, &mut path).and_then(|()| self.paths.follow(&path))
            != Some(id)
        {
            // A cycle with no path to it goes on until it is too deep.
            return Ok(false);
        }
        self.references += 1;
        self.out.push(REFERENCE);
        write_string(path.as_str().into(), self.out);
        Ok(true)
    }

    fn write_path(&self, place: usize, path: &mut String) -> Option<()> {
        let Place { parent, step, .. } = self.places[place];
        let Some(parent) = parent else { return write!(path, "$").ok() };
        self.write_path(parent, path)?;
        match step {
            Step::Index(index) => write!(path, "[{index}]").ok(),
            Step::Key(key) => {
                let is_named =
                    self.tree.string(key).is_some() || matches!(self.tree.node(key), Node::Int(..));
                // Java cannot follow its own escapes, and leaves the field null.
                let is_word = |name: &str| {
                    !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_')
                };
                let name = self.tree.key_as_name(key).filter(|name| is_named && is_word(name))?;
                write!(path, ".{name}").ok()
            }
            Step::Unnamed => None,
        }
    }
}

fn is_reordering(tree: &Tree, id: NodeId) -> bool {
    tree.elements(id).len() > 1
        && tree.class_name(id).is_some_and(|class| {
            let is_array = class.starts_with('[');
            !is_array
                && class != "LinkedHashSet"
                && (class.contains("Set") || class.ends_with("Queue"))
        })
}
