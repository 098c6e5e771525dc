//! Makes the call that a resend sends.

use std::cmp::Reverse;
use std::collections::HashSet;

use backorder_codec::{Error, NodeId, Request, Tree};

use super::elements::Elements;
use super::items::{Items, root_of};
use super::packed::packings;
use super::unreadable::Unreadable;
use crate::item::{Patch, Position};
use crate::units::Millis;

#[derive(Clone, Copy, Debug)]
pub struct Cut<'a> {
    /// The items to send, ascending.
    pub keep: &'a [Position],
    /// Applied in order. Those of items that are not kept are passed over.
    pub patches: &'a [Patch],
    pub timeout_ms: u64,
    pub now: Millis,
    /// `None` keeps A's own id. The same seed gives the same id.
    pub id_seed: Option<u128>,
}

impl Items<'_> {
    pub fn cut(mut self, cut: &Cut) -> Result<Request, Unreadable> {
        let mut kept = vec![false; self.len()];
        for &position in cut.keep {
            kept[self.checked_element_at(position)?.position] = true;
        }
        if !cut.keep.is_sorted_by(|before, after| before < after) {
            return Err(Unreadable::new("the items to keep are not in ascending order"));
        }
        let is_kept = |patch: &&Patch| kept.get(patch.position as usize) == Some(&true);
        let patches: Vec<&Patch> = cut.patches.iter().filter(is_kept).collect();
        patches.iter().try_for_each(|patch| self.patch(patch))?;
        self.rewrite(cut)?;
        let is_whole = cut.keep.len() == kept.len();
        if !is_whole {
            let mut done = HashSet::new();
            for elements in self.parallel.iter().chain([&self.items]) {
                retain(&mut self.call.tree, elements, &kept, &mut done)?;
            }
        }
        let settings = &self.mapping.request;
        let in_string = |(path, _): &(super::Path, _)| path.under(settings.item_path()).unpacks();
        if is_whole && patches.is_empty() && !settings.rewrite.0.iter().any(in_string) {
            self.packed.restore(&mut self.call.tree)?;
        } else {
            self.pack()?;
        }
        self.call.set_timeout(cut.timeout_ms);
        self.call.encode().map_err(|error| match error {
            Error::Refused(refusal) if !is_whole => Unreadable::new(format_args!(
                "the call cannot be cut: {refusal}. Use `resend.mode: whole` and retry, \
                 or have A give each item a copy of its own"
            )),
            error => error.into(),
        })
    }

    /// Inner strings first, since they are packed into the outer ones.
    fn pack(&mut self) -> Result<(), Unreadable> {
        let opened = self.mapping.opened.iter();
        let mut strings: Vec<_> =
            opened.flat_map(|path| packings(&path.steps).map(move |it| (path, it))).collect();
        strings.sort_by_key(|(_, (_, steps))| Reverse(steps.len()));
        strings.into_iter().try_for_each(|(path, (packing, steps))| {
            let root = root_of(&self.call, path);
            self.packed
                .close(&mut self.call.tree, root, steps, packing)
                .map_err(|it| Unreadable::at(path, it))
        })
    }
}

/// Removes the elements that are not kept, and then the groups left empty. Parallel lists may share
/// their groups, so `done` has the collections that are cut already.
fn retain(
    tree: &mut Tree,
    elements: &Elements,
    kept: &[bool],
    done: &mut HashSet<NodeId>,
) -> Result<(), Unreadable> {
    let mut kept = kept.to_vec();
    for level in elements.levels.iter().rev() {
        let mut groups_kept = vec![false; level.collections.last().map_or(0, |it| it.parent + 1)];
        for collection in &level.collections {
            let is_kept = |position: usize| kept.get(position) == Some(&true);
            groups_kept[collection.parent] = collection.range.clone().any(is_kept);
            if done.insert(collection.node) {
                tree.retain(collection.node, |index| is_kept(collection.range.start + index))?;
            }
        }
        kept = groups_kept;
    }
    Ok(())
}
