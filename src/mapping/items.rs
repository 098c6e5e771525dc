//! The items of one call.

use std::collections::HashMap;

use backorder_codec::{DecodedRequest, NodeId, Request};

use super::Mapping;
use super::elements::{AbsentCollection, Elements};
use super::identity::has_repeats;
use super::keys::Keys;
use super::packed::Packed;
use super::path::{Path, Root};
use super::reader::{ElementRef, Reader};
use super::single::first_argument;
use super::unreadable::Unreadable;
use super::view::{End, View};
use crate::item::{ItemHash, Position};

/// A call whose items were found and can be cut.
pub struct Items<'m> {
    pub(super) mapping: &'m Mapping,
    pub(super) request: Request,
    pub(super) call: DecodedRequest,
    pub(super) packed: Packed<'m>,
    pub(super) items: Elements,
    pub(super) parallel: Vec<Elements>,
    pub(super) keys: Keys,
    /// The keys as A wrote them, under `ignore_case`.
    pub(super) cased_keys: Keys,
    pub(super) hashes: Vec<ItemHash>,
    /// Whether two of the items may have the same key.
    pub(super) has_repeats: bool,
}

/// Which calls get the hashes of their items' contents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Always,
    /// Those in which a key is missing, or comes twice.
    WhereKeysFail,
}

impl<'m> Items<'m> {
    /// Some or all of the items may turn out to have no key.
    pub(super) fn read(
        mapping: &'m Mapping,
        request: &Request,
        contents: Contents,
    ) -> Result<Self, Unreadable> {
        let mut items = Self::find(mapping, request)?;
        if mapping.is_single() {
            items.identify_call(contents)?;
        } else if mapping.is_keyed() {
            (items.keys, items.cased_keys) = items.read_keys()?;
            items.hashes = items.identities()?;
            items.has_repeats = has_repeats(&items.hashes);
            if contents == Contents::Always || items.has_repeats || !items.keys.absent.is_empty() {
                items.hashes = items.hashes_with_contents()?;
            }
        }
        Ok(items)
    }

    /// Finds the items without their keys and hashes, which a cut does not need.
    pub(super) fn find(mapping: &'m Mapping, request: &Request) -> Result<Self, Unreadable> {
        let settings = &mapping.request;
        let mut call = mapping.decode(request)?;
        let mut packed = Packed::new(mapping.separator());
        for path in &mapping.opened {
            let root = root_of(&call, path);
            packed
                .open(&mut call.tree, root, &path.steps)
                .map_err(|it| Unreadable::at(path, it))?;
        }
        for path in mapping.unpacked_from(&[Root::Args, Root::Attachments]) {
            let root = root_of(&call, path);
            packed.unpack(&mut call.tree, root, &path.steps);
        }
        let (items, parallel) = match &settings.items {
            Some(items) => {
                let view = View::new(&call.tree, &packed, &mapping.names);
                let find =
                    |path| Elements::find(view, call.args, path, |gap| allow(view, path, gap));
                (find(items)?, settings.parallel.iter().map(find).collect::<Result<_, _>>()?)
            }
            None => (Elements::only(first_argument(&mut call)?), Vec::new()),
        };
        let mut items = Self {
            mapping,
            request: request.clone(),
            call,
            packed,
            items,
            parallel,
            keys: Keys::default(),
            cased_keys: Keys::default(),
            hashes: Vec::new(),
            has_repeats: false,
        };
        items.check_lists()?;
        items.check_rewrites()?;
        Ok(items)
    }

    /// Frees all that judging a reply does not need. Afterwards the items can only be judged. The
    /// next call's tree then reuses this one's memory while it is still in the processor's cache.
    pub fn release_call(&mut self) {
        if !self.mapping.judging_reads_call {
            self.call.tree.forget_values();
        }
    }

    /// About how many bytes the items hold.
    pub fn size(&self) -> usize {
        const ITEM_BYTES: usize = 96;
        let elements = self.len() * (1 + self.parallel.len());
        self.call.tree.size() + elements * ITEM_BYTES + self.keys.size() + self.cased_keys.size()
    }

    pub fn len(&self) -> usize {
        self.items.all().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The hashes of each item, or none if the mapping has no `key`.
    pub fn hashes(&self) -> &[ItemHash] {
        &self.hashes
    }

    /// Whether two of the items may have the same key, in any scope.
    pub fn has_repeats(&self) -> bool {
        self.has_repeats
    }

    /// How long A waits: the smaller of its timeout and what is left of an inherited deadline.
    pub fn timeout_ms(&self) -> Option<u64> {
        self.call.timeout_ms()
    }

    pub fn key(&self, position: Position) -> Option<String> {
        self.keys_as_sent().get(position as usize).filter(|key| !key.is_empty()).map(String::from)
    }

    pub(super) fn keys_as_sent(&self) -> &Keys {
        if self.mapping.request.ignore_case { &self.cased_keys } else { &self.keys }
    }

    /// The canonical text at a path from `item`, `args`, `attachments`, `$key` or `$group`, or `None`
    /// if there is none. It reaches only into packed strings that the mapping itself unpacks.
    pub fn text_at(&self, position: Position, path: &Path) -> Result<Option<String>, Unreadable> {
        path.check_as_value_of_call().map_err(|why| Unreadable::at(path, why))?;
        let mut reader = self.reader();
        let mut text = String::new();
        let value = reader.value(path, Some(self.checked_element_at(position)?))?;
        Ok(reader.write(value, &mut text)?.then_some(text))
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        let view = View::new(&self.call.tree, &self.packed, &self.mapping.names);
        Reader::new(view, self.call.args, self.call.attachments, self.len())
    }

    pub(super) fn element_at(&self, position: usize) -> ElementRef<'_> {
        ElementRef { elements: &self.items, position }
    }

    pub(super) fn checked_element_at(
        &self,
        position: Position,
    ) -> Result<ElementRef<'_>, Unreadable> {
        let element = Some(self.element_at(position as usize))
            .filter(|element| element.position < self.len());
        element.ok_or_else(|| Unreadable::new(format_args!("the call has no item at {position}")))
    }

    /// Parallel lists must match the items, and each collection must have one right way to be cut.
    fn check_lists(&self) -> Result<(), Unreadable> {
        let settings = &self.mapping.request;
        if self.parallel.is_empty() && self.items.levels.len() == 1 {
            return Ok(());
        }
        let shape = |it: &Elements| -> Vec<_> {
            it.collections().map(|it| (it.parent, it.range.clone())).collect()
        };
        for (path, beside) in settings.parallel.iter().zip(&self.parallel) {
            if shape(beside) != shape(&self.items) {
                let own = beside.all().len();
                let items = self.len();
                let problem = format!("its {own} elements do not line up with the {items} items");
                return Err(Unreadable::at(path, problem));
            }
        }
        let mut places = HashMap::new();
        for elements in self.parallel.iter().chain([&self.items]) {
            for (nth, collection) in elements.collections().enumerate() {
                if *places.entry(collection.node).or_insert(nth) != nth {
                    let problem = "two groups are one shared object, which cannot be cut two ways";
                    return Err(Unreadable::at(settings.item_path(), problem));
                }
            }
        }
        Ok(())
    }
}

impl Path {
    /// Whether [`Items::text_at`] takes this path.
    pub fn check_as_value_of_call(&self) -> Result<(), &'static str> {
        let of_reply = matches!(self.root, Root::Reply | Root::Thrown | Root::Row);
        let fits = !of_reply && self.wildcards() == 0;
        if !fits {
            return Err("it must lead to one value of the call, like `item.account`");
        }
        Ok(())
    }
}

/// Where a path from `args` or `attachments` starts.
pub fn root_of(call: &DecodedRequest, path: &Path) -> NodeId {
    if path.root == Root::Attachments { call.attachments } else { call.args }
}

/// A null list has no items. A wrong name must not pass for one, or the call would go untracked.
fn allow(
    view: View,
    path: &Path,
    AbsentCollection { reached, .. }: AbsentCollection,
) -> Result<(), Unreadable> {
    match reached.end {
        End::Null | End::Unset | End::Zero(_) => Ok(()),
        End::Omitted if !view.holds_unnamed_values(reached.holder) => Ok(()),
        _ => Err(view.nothing_at(path, reached, "")),
    }
}
