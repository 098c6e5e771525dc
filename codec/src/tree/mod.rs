//! The one value tree: a flat arena over a message's bytes, whatever serialization they are in.
//!
//! References are resolved, so a node may have several parents and the "tree" may have cycles.
//! Strings stay where they are in the message. Nodes are never removed: an edit only changes which
//! nodes a container holds, and what nothing holds is not written.
//!
//! - Reading: [`Tree::kind`], [`Tree::class_name`], [`Tree::elements`], [`Tree::children`],
//!   [`Tree::field`], [`Tree::field_names`], [`Tree::text`], [`Tree::to_json`].
//! - Searching all nodes at once: [`Tree::fields_named`], [`Tree::strings_with`].
//! - Hashing by value: [`Tree::hasher`].
//! - Editing: [`Tree::retain`], [`Tree::set`], [`Tree::set_field`], [`Tree::unshare`],
//!   [`Tree::remove_field`], [`Tree::scalar_like`], [`Tree::import`].
//! - JSON inside a string: [`Tree::parse_json`], [`Tree::write_json`].

mod build;
mod edit;
mod hash;
mod import;
mod node;
mod notes;
mod read;
mod retype;
mod scan;
mod short_names;
mod stand_in;
mod string;
mod text;
mod view;

use bytes::Bytes;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::error::{Error, Result};
use crate::limits::{BYTES_MAX, NAME_LEN_MAX, VALUES_MAX};

pub use build::Placeholders;
pub use hash::Hasher;
pub(crate) use node::{
    Class, ClassId, Container, Dangling, Layout, Name, Node, Span, Time, TimeForm, Width,
};
pub use node::{Kind, NodeId, Slot};
pub(crate) use notes::{Declaration, Edge, ListForm, Notes, Reference, Verbatim};
pub use read::{Child, FieldFinder, Lookup};
pub(crate) use string::{Encoding, Str};
pub(crate) use text::write_uuid;

/// Which serialization a tree was read from and is written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Hessian2,
    Jsonb,
    Protobuf,
    Json,
}

/// The values of one message. See the [module](self) for a map of its methods.
#[derive(Clone)]
pub struct Tree {
    pub(crate) format: Format,
    /// Beans travel as maps with a `class` entry.
    pub(crate) generic: bool,
    /// For JSON that stands for a protobuf message, which leaves out zeros and has two spellings of a name.
    pub(crate) shape: Option<crate::protobuf::Shape>,
    pub(crate) notes: Notes,
    source: Bytes,
    /// Bytes that are not in `source` as they are needed. Spans count on from the end of `source`.
    extra: Vec<u8>,
    nodes: Vec<Node>,
    /// The children of every container, each container's side by side.
    slots: Vec<NodeId>,
    classes: Vec<Class>,
    names: Vec<Name>,
    found: read::Memo,
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tree({:?}, {} nodes)", self.format, self.nodes.len())
    }
}

impl Tree {
    pub(crate) fn new(format: Format, source: Bytes) -> Result<Self> {
        if source.len() > BYTES_MAX {
            return Err(Error::TooLarge(BYTES_MAX));
        }
        let values = (source.len() / 8).min(1 << 16) + 32;
        Ok(Self {
            format,
            generic: false,
            shape: None,
            notes: Notes::default(),
            source,
            extra: Vec::new(),
            nodes: Vec::with_capacity(values),
            slots: Vec::with_capacity(values),
            classes: Vec::with_capacity(8),
            names: Vec::with_capacity(32),
            found: read::Memo::default(),
        })
    }

    /// Frees the tree's memory. Every node reads as null from then on.
    pub fn forget_values(&mut self) {
        self.nodes = Vec::new();
        self.slots = Vec::new();
        self.extra = Vec::new();
        self.source = Bytes::new();
        self.notes = Notes::default();
    }

    /// About how many bytes the tree holds, with the message that it was read from.
    pub fn size(&self) -> usize {
        let tables = size_of_val(&self.classes[..]) + size_of_val(&self.names[..]);
        let values = size_of_val(&self.nodes[..]) + size_of_val(&self.slots[..]);
        self.source.len() + self.extra.len() + tables + values + self.notes.size()
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Every node from `first` on, in the order read.
    pub(crate) fn nodes_from(&self, first: usize) -> impl Iterator<Item = NodeId> + use<> {
        (first as u32..self.nodes.len() as u32).map(NodeId)
    }

    /// Every class, and every type name of a list or map.
    pub(crate) fn class_ids(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.len() as u32).map(ClassId)
    }

    /// Empty for a list or map that has no type name.
    pub(crate) fn name_of(&self, id: ClassId) -> &str {
        self.class(id).map_or("", |class| self.name(class.name))
    }

    #[inline]
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        self.nodes.get(id.index()).unwrap_or(&Node::Null)
    }

    #[inline]
    pub(crate) fn container(&self, id: NodeId) -> Option<Container> {
        match self.node(id) {
            Node::Container(container) => Some(*container),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn container_mut(&mut self, id: NodeId) -> Option<&mut Container> {
        match self.nodes.get_mut(id.index()) {
            Some(Node::Container(container)) => Some(container),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn slots(&self, container: Container) -> &[NodeId] {
        self.slots.get(container.slots.range()).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn bytes(&self, span: Span) -> &[u8] {
        let range = span.range();
        let bytes = match range.start.checked_sub(self.source.len()) {
            None => self.source.get(range),
            Some(start) => self.extra.get(start..start + range.len()),
        };
        bytes.unwrap_or_default()
    }

    /// A class or field name. Names are kept as UTF-8.
    pub(crate) fn name(&self, span: Span) -> &str {
        str::from_utf8(self.bytes(span)).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn class(&self, id: ClassId) -> Option<&Class> {
        self.classes.get(id.index())
    }

    #[inline]
    pub(crate) fn fields_of(&self, id: ClassId) -> &[Name] {
        self.class(id).and_then(|class| self.names.get(class.fields.range())).unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(node);
        id
    }

    /// Adds a container whose children are not known yet, so that they can refer to it.
    #[inline(always)]
    pub(crate) fn open(&mut self, layout: Layout, class: ClassId, slots: Span) -> NodeId {
        self.push(Node::Container(Container { layout, shared: false, class, slots }))
    }

    /// Gives a container its children.
    pub(crate) fn close(&mut self, id: NodeId, children: &[NodeId]) -> Result<()> {
        self.check_room(children.len())?;
        let slots = Span::new(self.slots.len(), children.len());
        self.slots.extend_from_slice(children);
        if let Some(container) = self.container_mut(id) {
            container.slots = slots;
        }
        Ok(())
    }

    pub(crate) fn push_container(
        &mut self,
        layout: Layout,
        class: ClassId,
        children: &[NodeId],
    ) -> Result<NodeId> {
        let id = self.open(layout, class, Span::EMPTY);
        self.close(id, children).map(|()| id)
    }

    /// Slots to [`fill`](Self::fill) later.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, len: usize) -> Result<Span> {
        self.check_room(len)?;
        let start = self.slots.len();
        self.slots.resize(start + len, NodeId::NONE);
        Ok(Span::new(start, len))
    }

    #[inline]
    pub(crate) fn fill(&mut self, slot: usize, child: NodeId) {
        if let Some(slot) = self.slots.get_mut(slot) {
            *slot = child;
        }
    }

    #[inline]
    pub(crate) fn fill_if_empty(&mut self, slot: usize, child: NodeId) {
        if self.slots.get(slot) == Some(&NodeId::NONE) {
            self.fill(slot, child);
        }
    }

    #[inline]
    pub(crate) fn check_room(&self, more: usize) -> Result<()> {
        if self.slots.len().saturating_add(more) <= VALUES_MAX {
            Ok(())
        } else {
            Err(Error::TooManyValues)
        }
    }

    #[inline]
    pub(crate) fn mark_shared(&mut self, id: NodeId) {
        if let Some(container) = self.container_mut(id) {
            container.shared = true;
        }
    }

    pub(crate) fn store(&mut self, bytes: &[u8]) -> Result<Span> {
        if self.extra.len() + bytes.len() > BYTES_MAX {
            return Err(Error::TooLarge(BYTES_MAX));
        }
        let span = Span::new(self.source.len() + self.extra.len(), bytes.len());
        self.extra.extend_from_slice(bytes);
        Ok(span)
    }

    /// Makes a name of a string.
    pub(crate) fn store_name(&mut self, encoding: Encoding, span: Span) -> Result<Span> {
        let name = if encoding == Encoding::Ascii {
            span
        } else {
            let name = Str { encoding, bytes: self.bytes(span) }.exact().map(String::from);
            self.store(name.ok_or(Error::Malformed("a name is not Unicode"))?.as_bytes())?
        };
        if name.len() > NAME_LEN_MAX {
            return Err(Error::Unsupported("a class or field name longer than 1024 bytes"));
        }
        Ok(name)
    }

    pub(crate) fn push_class(&mut self, name: Span, fields: &[Name]) -> Result<ClassId> {
        if self.names.len() + fields.len() + self.classes.len() > VALUES_MAX {
            return Err(Error::TooManyValues);
        }
        let fields_digest = fields
            .iter()
            .fold(0, |digest, field| xxh3_128_with_seed(self.bytes(field.span), digest as u64));
        self.classes.push(Class {
            name,
            fields: Span::new(self.names.len(), fields.len()),
            name_digest: xxh3_128(self.bytes(name)),
            fields_digest,
        });
        self.names.extend_from_slice(fields);
        Ok(ClassId(self.classes.len() as u32 - 1))
    }
}
