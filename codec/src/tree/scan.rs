//! Searches of the whole arena, which are far quicker than a walk from a root.
//!
//! They also find what nothing holds any more.

use super::{Child, Container, Layout, Node, NodeId, Slot, Span, Tree};

/// The names of a map's first entries are remembered, since its neighbours mostly repeat them.
const NAMES_REMEMBERED: usize = 64;

impl Tree {
    /// The fields and map entries whose names `test` takes, but for those that only wrap a scalar.
    pub fn fields_named(&self, mut test: impl FnMut(&str) -> bool) -> Vec<Child> {
        let mut of_class = |class| {
            let names = self.fields_of(class).iter().enumerate();
            names.filter(|(_, name)| test(self.name(name.span))).map(|(index, _)| index).collect()
        };
        let taken: Vec<Vec<usize>> = self.class_ids().map(&mut of_class).collect();
        let mut refused = [Span::EMPTY; NAMES_REMEMBERED];
        let mut found = Vec::new();
        for (parent, node) in (0..).map(NodeId).zip(&self.nodes) {
            let Node::Container(container) = *node else { continue };
            let slot = |index| Slot { parent, index };
            match container.layout {
                Layout::List | Layout::Boxed | Layout::Zoned => {}
                Layout::Instance => {
                    let taken = taken.get(container.class.index()).map_or(&[][..], Vec::as_slice);
                    if !taken.is_empty() && self.unwrapped(parent) == parent {
                        found.extend(taken.iter().filter_map(|index| self.child(slot(*index))));
                    }
                }
                Layout::Map | Layout::Headers | Layout::Record => {
                    let taken = self.keys_taken(container, &mut refused, &mut test);
                    found.extend(taken.filter_map(|index| self.child(slot(index))));
                }
                Layout::StandIn => {
                    let is_taken =
                        |it: &Child| self.field_name(it.slot).is_some_and(|it| test(&it));
                    found.extend(self.children(parent).filter(is_taken));
                }
            }
        }
        found
    }

    fn keys_taken(
        &self,
        map: Container,
        refused: &mut [Span],
        mut test: impl FnMut(&str) -> bool,
    ) -> impl Iterator<Item = usize> {
        let keys = self.slots(map).iter().step_by(2).enumerate();
        keys.filter_map(move |(index, &key)| {
            let span = span_of_string(self.node(key));
            if span.is_some() && span.as_ref() == refused.get(index) {
                return None;
            }
            if test(&self.key_as_name(key)?) {
                return Some(index);
            }
            if let Some((last, span)) = refused.get_mut(index).zip(span) {
                *last = span;
            }
            None
        })
    }

    /// The strings that may hold one of these ASCII characters.
    pub fn strings_with(&self, [one, two, three]: [u8; 3]) -> Vec<NodeId> {
        let find = |bytes: &[u8]| memchr::memchr3(one, two, three, bytes);
        // Most strings come in the order of the message, so one search clears many.
        let mut clear = 0..0;
        let mut found = Vec::new();
        for (id, node) in (0..).map(NodeId).zip(&self.nodes) {
            let Some(span) = span_of_string(node) else { continue };
            let range = span.range();
            if range.start >= clear.end && range.end <= self.source.len() {
                let rest = &self.source[range.start..];
                clear = range.start..range.start + find(rest).unwrap_or(rest.len());
            }
            let is_clear = clear.start <= range.start && range.end <= clear.end;
            if !is_clear && find(self.bytes(span)).is_some() {
                found.push(id);
            }
        }
        found
    }
}

#[inline]
fn span_of_string(node: &Node) -> Option<Span> {
    match *node {
        Node::Text(_, span) | Node::Symbol(span) => Some(span),
        _ => None,
    }
}
