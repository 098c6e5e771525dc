//! Builds one collection of rows anew, in the order of the original call.

use std::collections::HashMap;

use backorder_codec::{Child, Kind, NodeId, Tree};

use super::draft::Draft;
use super::{Outcome, Part};
use crate::mapping::elements::{Element, Elements};
use crate::mapping::items::Items;
use crate::mapping::join::{Join, NamedItem};
use crate::mapping::packed::is_collection;
use crate::mapping::path::{Path, Root, Step};
use crate::mapping::settings::{ReplySettings, RowSettings};
use crate::mapping::unreadable::Unreadable;
use crate::mapping::view::{End, View};

/// The rows of one `from`, in all the replies.
pub struct Rows<'a> {
    pub settings: &'a RowSettings,
    call: &'a Items<'a>,
    parts: &'a [Part<'a>],
    /// One for each part.
    found: Vec<Elements>,
    /// The rows that still hold, in the order of their items.
    kept: Vec<Row>,
    /// For each part, how many rows were about failures and about successes.
    tallies: Vec<Tally>,
    /// By level, then part, then element.
    group_ids: Vec<Vec<Vec<GroupId>>>,
    /// The lists that run beside the rows, each with its node in every part.
    beside: Vec<(&'a [Step], Vec<Option<NodeId>>)>,
}

#[derive(Clone, Copy)]
struct Row {
    /// The item's position in the original call.
    position: usize,
    part: usize,
    /// The index among the rows of that part.
    index: usize,
    is_success: bool,
}

#[derive(Default)]
struct Tally {
    failures: usize,
    successes: usize,
}

/// What makes the groups of two replies one.
#[derive(PartialEq, Eq, Hash)]
enum GroupId {
    Name(String),
    Content(u128),
    /// A group that only wraps its row.
    Own(usize, usize),
}

impl<'a> Rows<'a> {
    pub fn find(
        call: &'a Items<'a>,
        draft: &Draft,
        all: &'a ReplySettings,
        settings: &'a RowSettings,
        parts: &'a [Part<'a>],
        outcome: &Outcome,
    ) -> Result<Self, Unreadable> {
        let view = View::new(draft.tree, &draft.packed, &call.mapping.names);
        let mut rows = Self {
            settings,
            call,
            parts,
            found: Vec::new(),
            kept: Vec::new(),
            tallies: Vec::new(),
            group_ids: Vec::new(),
            beside: Vec::new(),
        };
        for (part, Part { nth, answer, value }) in parts.iter().enumerate() {
            let mut reader = answer.items().reader().with_reply(view, *value);
            let mut join = Join::new(answer.items(), all);
            let found = join.find(&reader, settings)?;
            let named = join.name(&mut reader, settings, &found)?;
            let mut tally = Tally::default();
            for (index, named) in named.into_iter().enumerate() {
                let (NamedItem::At(sent) | NamedItem::SameKey(sent)) = named else {
                    return Err(Unreadable::at(&settings.from, "a row names no item for certain"));
                };
                let position = answer.exchange.positions[sent] as usize;
                let is_success = answer.decisions.items[sent].is_success();
                if is_success {
                    tally.successes += 1;
                } else {
                    tally.failures += 1;
                }
                if outcome.answers[position] == *nth {
                    rows.kept.push(Row { position, part, index, is_success });
                }
            }
            rows.found.push(found);
            rows.tallies.push(tally);
        }
        rows.kept.sort_by_key(|row| row.position);
        for level in 1..settings.from.wildcards() {
            rows.group_ids.push(rows.identify_groups(draft.tree, level - 1)?);
        }
        let sharing = all.rows.iter().filter(|other| other.from == settings.from);
        for path in sharing.flat_map(RowSettings::paths) {
            let Some(steps) = list_beside(path) else { continue };
            if rows.beside.iter().all(|(seen, _)| *seen != steps) {
                let list = |part: &Part| match view
                    .follow(part.value, path, 0..steps.len(), 0)
                    .ok()?
                    .end
                {
                    End::Node(list) => Some(list),
                    _ => None,
                };
                rows.beside.push((steps, parts.iter().map(list).collect()));
            }
        }
        Ok(rows)
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn count_in(&self, part: usize, of_successes: bool) -> usize {
        let tally = &self.tallies[part];
        if of_successes { tally.successes } else { tally.failures }
    }

    pub fn count_kept(&self, of_successes: bool) -> usize {
        self.kept.iter().filter(|row| row.is_success == of_successes).count()
    }

    pub fn write_to(&self, draft: &mut Draft) -> Result<(), Unreadable> {
        let donor = self.kept.first().map(|row| self.parts[row.part].value);
        draft.value = self.fill(draft, draft.value, donor, 0, &self.kept)?;
        for (steps, lists) in &self.beside {
            draft.value = draft.update(draft.value, donor, steps, &mut |draft, old| {
                let like = self.kept.iter().find_map(|row| lists[row.part]).or(old);
                let Some(like) = like else { return Ok(None) };
                let list = draft.tree.push_empty_like(like)?;
                for row in &self.kept {
                    let own = lists[row.part].and_then(|it| draft.tree.elements(it).get(row.index));
                    let element = own.copied().unwrap_or_else(|| draft.tree.push_null());
                    draft.tree.append(list, None, element)?;
                }
                Ok(Some(list))
            })?;
        }
        Ok(())
    }

    /// The steps from the elements of one `*` to the collection of the next.
    fn steps_to(&self, level: usize) -> &'a [Step] {
        self.settings.from.steps.split(|step| *step == Step::Each).nth(level).unwrap_or_default()
    }

    /// The row, or the group around it, at the `*` of this level.
    fn element(&self, row: Row, level: usize) -> (usize, Element) {
        let levels = &self.found[row.part].levels;
        let inner = levels[level + 1..].iter().rev();
        let index = inner.fold(row.index, |index, inner| inner.elements[index].parent);
        (index, levels[level].elements[index])
    }

    /// Gives `holder` a new collection, since the old one may be a constant that others share.
    fn fill(
        &self,
        draft: &mut Draft,
        holder: NodeId,
        donor: Option<NodeId>,
        level: usize,
        rows: &[Row],
    ) -> Result<NodeId, Unreadable> {
        draft.update(holder, donor, self.steps_to(level), &mut |draft, old| {
            let like = rows.first().map(|&row| self.element(row, level).1.child.slot.parent);
            let full = old.filter(|&old| is_collection(draft.tree, old) && draft.tree.len(old) > 0);
            let Some(like) = like.or(full) else { return Ok(None) };
            let collection = draft.tree.push_empty_like(like)?;
            if level + 1 == self.settings.from.wildcards() {
                for &row in rows {
                    let Child { key, node, .. } = self.renumbered(draft, row, level)?;
                    draft.tree.append(collection, key, node)?;
                }
            } else {
                for (Child { key, node, .. }, rows) in self.groups(draft, level, like, rows)? {
                    let group = self.fill(draft, node, None, level + 1, &rows)?;
                    draft.tree.append(collection, key, group)?;
                }
            }
            Ok(Some(collection))
        })
    }

    /// For each part, what tells apart the elements of one `*` before the last.
    fn identify_groups(&self, tree: &Tree, level: usize) -> Result<Vec<Vec<GroupId>>, Unreadable> {
        let wraps = self.steps_to(level + 1).is_empty();
        let mut hasher = tree.hasher();
        let inner = self.found.iter().flat_map(|found| &found.levels[level + 1].collections);
        inner.for_each(|collection| hasher.leave_out(collection.node));
        let of_part = |(part, found): (usize, &Elements)| {
            let id = |(index, Element { child, .. }): (usize, &Element)| {
                Ok(match child.key.map(|key| (key, tree.text(key))) {
                    Some((_, Some(name))) => GroupId::Name(name.into()),
                    Some((key, None)) => GroupId::Content(hasher.hash(key)?),
                    None if wraps => GroupId::Own(part, index),
                    None => GroupId::Content(hasher.hash(child.node)?),
                })
            };
            found.levels[level].elements.iter().enumerate().map(id).collect()
        };
        self.found.iter().enumerate().map(of_part).collect()
    }

    /// The groups to write in a collection of the kind of `like`, each with its rows.
    fn groups(
        &self,
        draft: &Draft,
        level: usize,
        like: NodeId,
        rows: &[Row],
    ) -> Result<Vec<(Child, Vec<Row>)>, Unreadable> {
        if draft.tree.kind(like) == Kind::List && self.is_group_index(level) {
            return self.groups_in_place(rows);
        }
        let mut groups = Vec::<(Child, Vec<Row>)>::new();
        let mut indexes = HashMap::new();
        for &row in rows {
            let (index, Element { child, .. }) = self.element(row, level);
            let id = &self.group_ids[level][row.part][index];
            let nth = *indexes.entry(id).or_insert_with(|| {
                groups.push((child, Vec::new()));
                groups.len() - 1
            });
            groups[nth].1.push(row);
        }
        Ok(groups)
    }

    /// Whether a place in the outer list says which group of the call its rows are about.
    fn is_group_index(&self, level: usize) -> bool {
        let group = self.settings.group_of(&self.call.mapping.request);
        level == 0
            && self.settings.from.wildcards() == 2
            && self.settings.key.iter().chain(group).any(|path| path.root == Root::Group)
    }

    /// A resend has fewer groups, so the places come from a reply to the whole call.
    fn groups_in_place(&self, rows: &[Row]) -> Result<Vec<(Child, Vec<Row>)>, Unreadable> {
        let misplaced = || Unreadable::at(&self.settings.from, "no reply has all the groups");
        let whole = self.parts.iter().position(|part| part.answer.items().len() == self.call.len());
        let all = &self.found[whole.ok_or_else(misplaced)?].levels[0].elements;
        let mut groups: Vec<_> = all.iter().map(|group| (group.child, Vec::new())).collect();
        for &row in rows {
            let index =
                self.call.element_at(row.position).group().ok_or_else(misplaced)?.slot.index;
            let (group, rows) = groups.get_mut(index).ok_or_else(misplaced)?;
            *group = self.element(row, 0).1.child;
            rows.push(row);
        }
        Ok(groups)
    }

    /// The row, with the index that its item has in the original call.
    fn renumbered(&self, draft: &mut Draft, row: Row, level: usize) -> Result<Child, Unreadable> {
        let mut child = self.element(row, level).1.child;
        let sent = self.call.element_at(row.position);
        let group = self.settings.group_of(&self.call.mapping.request);
        let index = match sent.child().filter(|_| group.is_some()) {
            Some(item) => item.slot.index,
            None => row.position,
        };
        let index = index + self.settings.index_base.unwrap_or(0) as usize;
        let unnamed_group = sent.group().filter(|it| it.key.is_none()).map(|it| it.slot.index);
        let numbers = [self.settings.index.as_ref().zip(Some(index)), group.zip(unnamed_group)];
        for (path, number) in numbers.into_iter().flatten() {
            match (path.root, child.key) {
                (Root::Row, _) => child.node = draft.set_number(child.node, &path.steps, number)?,
                (Root::Key, Some(key)) => {
                    child.key = Some(draft.set_number(key, &path.steps, number)?);
                }
                _ => {}
            }
        }
        Ok(child)
    }
}

/// For a path such as `reply.causes.$position.code`, the steps to the list.
pub fn list_beside(path: &Path) -> Option<&[Step]> {
    let at = path.steps.iter().position(|step| *step == Step::Position)?;
    matches!(path.root, Root::Reply | Root::Thrown).then(|| &path.steps[..at])
}
