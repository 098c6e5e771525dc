//! Changing which nodes a container holds.
//!
//! A container is edited in place, so everything that refers to it sees the change: an item's pointer
//! back to its list leads to the cut list. To change it in one place only, [`Tree::unshare`] it first.

use super::read::Memo;
use super::{ClassId, Container, Format, Layout, Node, NodeId, Slot, Span, Tree};
use crate::error::{Error, Result};

const SLOT: Error = Error::Expected("a slot that exists");

const FIXED_TYPES: [&str; 6] = [
    // The name that fastjson2 gives `Collections.emptyMap()`.
    "EmptyMap",
    "java.util.Collections$Empty",
    "java.util.Collections$Singleton",
    "java.util.ImmutableCollections$",
    "com.google.common.collect.Singleton",
    "kotlin.collections.Empty",
];

impl Tree {
    /// Keeps the elements of a list, or the entries of a map, whose index `keep` accepts. It is asked
    /// once for each, in order.
    pub fn retain(&mut self, id: NodeId, mut keep: impl FnMut(usize) -> bool) -> Result<()> {
        let container = self.resizable(id)?;
        let (stride, start) = (container.layout.stride(), container.slots.range().start);
        let mut len = 0;
        for index in (0..container.slots.len() / stride).filter(|&index| keep(index)) {
            let from = start + index * stride;
            self.slots.copy_within(from..from + stride, start + len);
            len += stride;
        }
        self.set_slots(id, Span::new(start, len));
        Ok(())
    }

    /// Puts `node` in one slot. What was there is untouched, wherever else it is used.
    pub fn set(&mut self, slot: Slot, node: NodeId) -> Result<()> {
        let at = self
            .container(slot.parent)
            .and_then(|parent| parent.value_slot(slot.index))
            .ok_or(SLOT)?;
        self.fill(at, node);
        Ok(())
    }

    /// Sets a field of an object or an entry of a map, adding it if it was omitted or the map lacks it.
    /// Every copy of a shadowed field is set, so the receiver sees the value whichever it reads.
    pub fn set_field(&mut self, id: NodeId, name: &str, node: NodeId) -> Result<()> {
        let container = self.container(id).ok_or(Error::Expected("an object or a map"))?;
        let places: Vec<usize> = self.places_named(container, name).collect();
        if !places.is_empty() {
            return places
                .into_iter()
                .try_for_each(|index| self.set(Slot { parent: id, index }, node));
        }
        let key = match container.layout {
            Layout::Map | Layout::Headers => self.push_text(name)?,
            Layout::Record => {
                let name = self.store(name.as_bytes())?;
                self.push(Node::Symbol(name))
            }
            _ => return Err(Error::Expected("a field that the class has")),
        };
        self.extend(id, &[key, node])
    }

    /// Removes the entry of a map whose key is `name`. False if there was none.
    pub fn remove_field(&mut self, id: NodeId, name: &str) -> Result<bool> {
        let mut places: Vec<usize> = self.places_named(self.resizable(id)?, name).collect();
        let found = !places.is_empty();
        self.retain(id, |index| places.pop_if(|place| *place == index).is_none())?;
        Ok(found)
    }

    /// Makes sure that editing the container in `slot` shows nowhere else, and returns it. If it is
    /// shared, the slot gets a copy that holds the same children. Call this for each step of a path.
    pub fn unshare(&mut self, slot: Slot) -> Result<NodeId> {
        let node = self.child(slot).ok_or(SLOT)?.node;
        let Some(container) = self.container(node).filter(|container| container.shared) else {
            return Ok(node);
        };
        let children = self.slots(container).to_vec();
        children.iter().for_each(|&child| self.mark_shared(child));
        let copy = self.push_container(container.layout, container.class, &children)?;
        self.set(slot, copy).map(|()| copy)
    }

    /// A new list, held by nothing until it is [`set`](Self::set) somewhere.
    pub fn push_list(&mut self, elements: &[NodeId]) -> Result<NodeId> {
        self.push_container(Layout::List, ClassId::NONE, elements)
    }

    /// A new, empty list or map of the Java type of `like`. A type that fixes its size, such as that of
    /// `Collections.singletonList`, gives way to an ordinary one: fastjson2 would drop what does not fit.
    pub fn push_empty_like(&mut self, like: NodeId) -> Result<NodeId> {
        let Container { layout, mut class, .. } = self.resizable(like)?;
        let name = self.class(class).map_or("", |class| self.name(class.name));
        if FIXED_TYPES.iter().any(|fixed| name.starts_with(fixed)) {
            class = ClassId::NONE;
            if name.contains("Set") {
                let is_short = self.format == Format::Jsonb;
                let set = if is_short { "LinkedHashSet" } else { "java.util.LinkedHashSet" };
                let set = self.store(set.as_bytes())?;
                class = self.push_class(set, &[])?;
            }
        }
        self.push_container(layout, class, &[])
    }

    /// Adds an element to a list, or an entry with `key` to a map. Both are nodes of this tree.
    pub fn append(&mut self, id: NodeId, key: Option<NodeId>, node: NodeId) -> Result<()> {
        match (self.resizable(id)?.layout.stride(), key) {
            (1, None) => self.extend(id, &[node]),
            (2, Some(key)) => self.extend(id, &[key, node]),
            _ => Err(Error::Expected("an element for a list, or an entry for a map")),
        }
    }

    fn extend(&mut self, id: NodeId, more: &[NodeId]) -> Result<()> {
        let mut range = self.resizable(id)?.slots.range();
        let len = range.len() + more.len();
        let spare = self.slots.get(range.end..range.start + len);
        if range.is_empty()
            || !spare.is_some_and(|spare| spare.iter().all(|&slot| slot == NodeId::SPARE))
        {
            // Moving to twice the room keeps a run of appends linear.
            self.check_room(2 * len)?;
            let start = self.slots.len();
            self.slots.extend_from_within(range.clone());
            self.slots.resize(start + 2 * len, NodeId::SPARE);
            range = start..start + range.len();
        }
        self.slots[range.end..range.start + len].copy_from_slice(more);
        self.set_slots(id, Span::new(range.start, len));
        Ok(())
    }

    fn resizable(&self, id: NodeId) -> Result<Container> {
        let resizable = |container: &Container| {
            container.layout == Layout::List || container.layout.stride() == 2
        };
        self.container(id).filter(resizable).ok_or(Error::Expected("a list or a map"))
    }

    fn set_slots(&mut self, id: NodeId, slots: Span) {
        self.found = Memo::default();
        if let Some(container) = self.container_mut(id) {
            container.slots = slots;
        }
    }
}
