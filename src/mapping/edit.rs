//! Sets fields of a call that is about to be resent: an operator's patches, and `rewrite`.

use backorder_codec::{Kind, NodeId, Slot};
use bigdecimal::{BigDecimal, ToPrimitive};

use super::cut::Cut;
use super::items::{Items, root_of};
use super::literal::decimal;
use super::packed::{self, is_collection};
use super::path::{Path, Root, Step};
use super::reader::Value;
use super::rewrite::Rewrite;
use super::unreadable::Unreadable;
use super::view::{End, Reached};
use crate::item::{Patch, Position};

/// A time with as many digits as any to come, to try a field's type with.
const SAMPLE_NOW: u64 = 2_000_000_000_000;

/// One change to one field.
#[derive(Clone, Copy)]
struct Edit {
    /// `None` removes the field.
    value: Option<NodeId>,
    position: usize,
    /// Objects on the way are copied if shared, so that no other item sees the change.
    is_private: bool,
}

impl<'m> Items<'m> {
    /// How many fields a `rewrite` path stands for in a call of so many items.
    pub(super) fn times_rewritten(&self, path: &Path, items: usize) -> usize {
        if path.root == Root::Item { items } else { items.min(1) }
    }

    /// Finds out now, and not at the first resend, whether every field takes its new value.
    pub(super) fn check_rewrites(&mut self) -> Result<(), Unreadable> {
        if self.mapping.request.rewrite.0.is_empty() {
            return Ok(());
        }
        let all: Vec<Position> = (0..self.len() as Position).collect();
        let cut =
            Cut { keep: &all, patches: &[], timeout_ms: 0, now: SAMPLE_NOW, id_seed: Some(0) };
        self.rewrites(&cut).map(drop)
    }

    pub(super) fn rewrite(&mut self, cut: &Cut) -> Result<(), Unreadable> {
        self.rewrites(cut)?.into_iter().try_for_each(|(path, edit)| self.apply(path, edit))
    }

    fn rewrites(&mut self, cut: &Cut) -> Result<Vec<(&'m Path, Edit)>, Unreadable> {
        let mut edits = Vec::new();
        for (path, rewrite) in &self.mapping.request.rewrite.0 {
            let text = match rewrite {
                Rewrite::NewId(_) if cut.id_seed.is_none() => continue,
                Rewrite::Count => cut.keep.len().to_string(),
                Rewrite::Sum(term) => self.sum(term, cut.keep)?.to_plain_string(),
                Rewrite::Now(unit) => unit.of(cut.now).to_string(),
                Rewrite::Set(value) => value.clone(),
                Rewrite::NewId(_) | Rewrite::Drop => String::new(),
            };
            for &position in &cut.keep[..self.times_rewritten(path, cut.keep.len())] {
                let position = position as usize;
                let is_private = path.root == Root::Item;
                let id = match (rewrite, cut.id_seed) {
                    (Rewrite::NewId(id), Some(seed)) => {
                        Some(id.make(seed, if is_private { position + 1 } else { 0 }))
                    }
                    _ => None,
                };
                if let Some(value) =
                    self.rewritten(path, position, rewrite, id.as_ref().unwrap_or(&text))?
                {
                    edits.push((path, Edit { value, position, is_private }));
                }
            }
        }
        Ok(edits)
    }

    /// The [`Edit::value`] for one field, unless the field is to stay as it is.
    fn rewritten(
        &mut self,
        path: &Path,
        position: usize,
        rewrite: &Rewrite,
        text: &str,
    ) -> Result<Option<Option<NodeId>>, Unreadable> {
        let reached = self.reach(path, position)?;
        let is_last = reached.steps == path.steps.len();
        let value = match (reached.end, rewrite) {
            (End::Node(_) | End::Null, Rewrite::Drop) if is_last => {
                return match self.call.tree.kind(reached.holder) {
                    Kind::Map => Ok(Some(None)),
                    _ => Err(Unreadable::at(path, "only an entry of a map can be dropped")),
                };
            }
            (_, Rewrite::Drop) => return Ok(None),
            (End::Node(like) | End::Zero(like), _) if is_last => self.like(path, like, text)?,
            (End::Missing, Rewrite::Set(_)) if is_last => self.call.tree.push_text(text)?,
            // Amounts that came to zero in all need not do so in part.
            (End::Omitted, Rewrite::Sum(_)) if is_last => {
                let whole = decimal(text).filter(BigDecimal::is_integer).and_then(|it| it.to_i64());
                let whole = whole
                    .ok_or_else(|| Unreadable::at(path, "it was omitted, and so shows no type"))?;
                self.call.tree.push_int(whole)
            }
            (End::Missing, _) if path.root == Root::Attachments => return Ok(None),
            (End::Missing | End::Beyond, _) => {
                return Err(self.reader().view.nothing_at(path, reached, ""));
            }
            _ => return Ok(None),
        };
        Ok(Some(Some(value)))
    }

    fn sum(&self, term: &Path, keep: &[Position]) -> Result<BigDecimal, Unreadable> {
        let mut reader = self.reader();
        let mut text = String::new();
        let mut sum = BigDecimal::default();
        for &position in keep {
            let value = reader.value(term, Some(self.element_at(position as usize)))?;
            text.clear();
            let is_empty = matches!(value, Value::In(_, it) if matches!(it.end, End::Null | End::Unset | End::Omitted));
            if !is_empty {
                reader.write(value, &mut text)?;
                sum += decimal(&text).ok_or_else(|| value.refuse(term, "a number"))?;
            }
        }
        Ok(sum)
    }

    pub(super) fn patch(&mut self, patch: &Patch) -> Result<(), Unreadable> {
        let path: Path = patch.path.parse().map_err(Unreadable::new)?;
        if !matches!(path.root, Root::Item | Root::Args) || path.wildcards() > 0 {
            return Err(Unreadable::at(path, "a patch names one field, from `item` or `args`"));
        }
        if self.call.tree.len(self.call.args) == 0 {
            return Err(Unreadable::at(path, "the call has no arguments"));
        }
        let position = patch.position as usize;
        self.unpack_for(&path, position);
        let reached = self.reach(&path, position)?;
        let is_last = reached.steps == path.steps.len();
        // Where this item shows no type, another may.
        let like = |position| match self.reach(&path, position).ok()?.end {
            End::Node(like) | End::Zero(like) => Some(like),
            _ => None,
        };
        let value = match like(position).or_else(|| (0..self.len()).find_map(like)) {
            Some(like) if is_last => self.like(&path, like, &patch.value)?,
            None if is_last && reached.end == End::Null => {
                self.call.tree.push_text(&patch.value)?
            }
            _ => return Err(self.reader().view.nothing_at(&path, reached, "")),
        };
        self.apply(
            &path,
            Edit { value: Some(value), position, is_private: path.root == Root::Item },
        )?;
        // A string that was packed anew must be unpacked anew for the sums.
        for (_, rewrite) in &self.mapping.request.rewrite.0 {
            if let Rewrite::Sum(term) = rewrite {
                self.unpack_for(term, position);
            }
        }
        Ok(())
    }

    fn unpack_for(&mut self, path: &Path, position: usize) {
        if path.unpacks() {
            let (root, _) = self.start(path, position);
            self.packed.unpack(&mut self.call.tree, root, &path.steps);
        }
    }

    fn like(&mut self, path: &Path, like: NodeId, text: &str) -> Result<NodeId, Unreadable> {
        self.call.tree.scalar_like(like, text).map_err(|error| Unreadable::at(path, error))
    }

    fn start(&self, path: &Path, position: usize) -> (NodeId, Option<Slot>) {
        match self.element_at(position).child().filter(|_| path.root == Root::Item) {
            Some(item) => (item.node, Some(item.slot)),
            None => (root_of(&self.call, path), None),
        }
    }

    fn reach(&self, path: &Path, position: usize) -> Result<Reached, Unreadable> {
        self.reader().view.follow(self.start(path, position).0, path, 0..path.steps.len(), position)
    }

    fn apply(&mut self, path: &Path, edit: Edit) -> Result<(), Unreadable> {
        let (node, slot) = self.start(path, edit.position);
        self.edit_under(node, slot, &path.steps, edit)
            .map_err(|error| Unreadable::at(path, error))?;
        // The item may be another node now.
        if let Some(item) =
            self.items.levels.last_mut().and_then(|it| it.elements.get_mut(edit.position))
        {
            item.child = self.call.tree.child(item.child.slot).unwrap_or(item.child);
        }
        Ok(())
    }

    fn edit_under(
        &mut self,
        node: NodeId,
        slot: Option<Slot>,
        steps: &[Step],
        edit: Edit,
    ) -> Result<(), Unreadable> {
        let no_field = || Unreadable::new("it is not a field that can be set");
        let tree = &mut self.call.tree;
        let Some((step, rest)) = steps.split_first() else {
            return Ok(tree.set(slot.ok_or_else(no_field)?, edit.value.ok_or_else(no_field)?)?);
        };
        if let Step::Unpack(packing) = *step {
            if is_collection(tree, node) {
                return self.edit_under(node, slot, rest, edit);
            }
            let slot = slot.ok_or_else(no_field)?;
            let value = self.packed.take(tree, node, packing).ok_or_else(no_field)?;
            self.edit_under(value, None, rest, edit)?;
            let string = self.packed.pack(&mut self.call.tree, value, packing)?;
            return Ok(self.call.tree.set(slot, string)?);
        }
        let node = match slot {
            Some(slot) if edit.is_private => tree.unshare(slot)?,
            _ => node,
        };
        match (step, edit.value) {
            (Step::Name { name, .. }, value)
                if rest.is_empty() && tree.kind(node) != Kind::List =>
            {
                match value {
                    Some(value) => Ok(tree.set_field(node, name, value)?),
                    None => Ok(tree.remove_field(node, name).map(drop)?),
                }
            }
            _ => {
                let child = packed::child(tree, node, step, edit.position).ok_or_else(no_field)?;
                self.edit_under(child.node, Some(child.slot), rest, edit)
            }
        }
    }
}
