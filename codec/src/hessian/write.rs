use std::collections::HashMap;

use super::string::{BINARY, write_string};
use super::{END, NULL};
use crate::cursor::{CompactForms, check_size, put_tagged};
use crate::error::{Error, Result};
use crate::limits::deeper;
use crate::tree::{ClassId, Container, Layout, Node, NodeId, Span, Str, Tree, Width};

const INT: CompactForms = CompactForms { zeros: [0x90, 0xc8, 0xd4], shortest: -16..=47 };
const LONG: CompactForms = CompactForms { zeros: [0xe0, 0xf8, 0x3c], shortest: -8..=15 };
const FOREIGN: Error = Error::Expected("a value that Hessian2 can hold");

/// Writes the values of one stream, numbering its references, classes and type names afresh.
pub(crate) struct Writer<'a> {
    tree: &'a Tree,
    out: &'a mut Vec<u8>,
    size_max: usize,
    /// For each node, one more than its reference number; 0 until it is written.
    references: Vec<u32>,
    written: u32,
    classes: Table,
    types: Table,
}

/// Numbers classes by name and fields, since a tree may hold the same one twice.
#[derive(Default)]
struct Table {
    by_id: Vec<Option<usize>>,
    by_value: HashMap<(u128, u128), usize>,
}

impl Table {
    /// The number of a class, and whether this is its first use.
    #[inline]
    fn number(&mut self, tree: &Tree, id: ClassId) -> Result<(usize, bool)> {
        if let Some(&Some(number)) = self.by_id.get(id.index()) {
            return Ok((number, false));
        }
        let (class, next) = (tree.class(id).ok_or(FOREIGN)?, self.by_value.len());
        let number = *self.by_value.entry((class.name_digest, class.fields_digest)).or_insert(next);
        self.by_id.resize(self.by_id.len().max(id.index() + 1), None);
        self.by_id[id.index()] = Some(number);
        Ok((number, number == next))
    }
}

impl<'a> Writer<'a> {
    pub fn new(tree: &'a Tree, out: &'a mut Vec<u8>, size_max: usize) -> Self {
        let references = vec![0; tree.node_count()];
        Self {
            tree,
            out,
            size_max,
            references,
            written: 0,
            classes: Table::default(),
            types: Table::default(),
        }
    }

    pub fn write(&mut self, id: NodeId) -> Result<()> {
        self.value(id, 0)
    }

    fn value(&mut self, id: NodeId, depth: usize) -> Result<()> {
        match *self.tree.node(id) {
            Node::Container(container) => self.container(id, container, depth)?,
            node => self.scalar(node)?,
        }
        check_size(self.out, self.size_max)
    }

    #[inline]
    fn scalar(&mut self, node: Node) -> Result<()> {
        match node {
            Node::Null => self.out.push(NULL),
            Node::Bool(value) => self.out.push(if value { b'T' } else { b'F' }),
            Node::Int(Width::Int, value) => self.int(value),
            Node::Int(Width::Long, value) => self.long(value),
            Node::Double(value) => self.double(value),
            Node::Date(millis) => match i32::try_from(millis / 60_000) {
                Ok(minutes) if millis % 60_000 == 0 => {
                    put_tagged(self.out, 0x4b, &minutes.to_be_bytes())
                }
                _ => put_tagged(self.out, 0x4a, &millis.to_be_bytes()),
            },
            Node::Text(encoding, span) => {
                write_string(Str { encoding, bytes: self.tree.bytes(span) }, self.out)
            }
            Node::Binary(span) => BINARY.write(self.tree.bytes(span), self.out),
            _ => return Err(FOREIGN),
        }
        Ok(())
    }

    fn container(&mut self, id: NodeId, container: Container, depth: usize) -> Result<()> {
        if let Some(number) = self.references[id.index()].checked_sub(1) {
            self.out.push(0x51);
            self.int(number.into());
            return Ok(());
        }
        self.written += 1;
        self.references[id.index()] = self.written;
        self.start(container)?;
        let depth = deeper(depth)?;
        for &child in self.tree.slots(container) {
            self.value(child, depth)?;
        }
        if container.layout == Layout::Map {
            self.out.push(END);
        }
        Ok(())
    }

    fn start(&mut self, Container { layout, class, slots, .. }: Container) -> Result<()> {
        // Lists are always counted: hessian-lite cannot read an open-ended one into a collection.
        let (typed, len) = (class != ClassId::NONE, slots.len());
        self.out.push(match (layout, typed, len) {
            (Layout::List, true, ..8) => 0x70 + len as u8,
            (Layout::List, false, ..8) => 0x78 + len as u8,
            (Layout::List, true, _) => b'V',
            (Layout::List, false, _) => b'X',
            (Layout::Map, true, _) => b'M',
            (Layout::Map, false, _) => b'H',
            (Layout::Instance, ..) => return self.start_instance(class),
            _ => return Err(FOREIGN),
        });
        if let Some(name) = self.tree.class(class).map(|class| class.name) {
            match self.types.number(self.tree, class)? {
                (_, true) => self.name(name),
                (number, false) => self.int(number as i64),
            }
        }
        if layout == Layout::List && len >= 8 {
            self.int(len as i64);
        }
        Ok(())
    }

    fn start_instance(&mut self, class: ClassId) -> Result<()> {
        let (number, is_new) = self.classes.number(self.tree, class)?;
        if is_new {
            let fields = self.tree.fields_of(class);
            self.out.push(b'C');
            self.name(self.tree.class(class).ok_or(FOREIGN)?.name);
            self.int(fields.len() as i64);
            fields.iter().for_each(|field| self.name(field.span));
        }
        if number < 16 {
            self.out.push(0x60 + number as u8);
        } else {
            self.out.push(b'O');
            self.int(number as i64);
        }
        Ok(())
    }

    fn name(&mut self, span: Span) {
        write_string(self.tree.name(span).into(), self.out);
    }

    fn int(&mut self, value: i64) {
        if !INT.write(value, self.out) {
            put_tagged(self.out, b'I', &(value as i32).to_be_bytes());
        }
    }

    fn long(&mut self, value: i64) {
        if !LONG.write(value, self.out) {
            match i32::try_from(value) {
                Ok(value) => put_tagged(self.out, 0x59, &value.to_be_bytes()),
                Err(_) => put_tagged(self.out, b'L', &value.to_be_bytes()),
            }
        }
    }

    fn double(&mut self, value: f64) {
        let is = |other: f64| other.to_bits() == value.to_bits();
        let (whole, thousandths) = (value as i16, (value * 1000.0).round() as i32);
        match whole {
            0 | 1 if is(whole.into()) => self.out.push(0x5b + whole as u8),
            -128..128 if is(whole.into()) => self.out.extend([0x5d, whole as u8]),
            _ if is(whole.into()) => put_tagged(self.out, 0x5e, &whole.to_be_bytes()),
            _ if is(0.001 * f64::from(thousandths)) => {
                put_tagged(self.out, 0x5f, &thousandths.to_be_bytes())
            }
            _ => put_tagged(self.out, b'D', &value.to_be_bytes()),
        }
    }
}
