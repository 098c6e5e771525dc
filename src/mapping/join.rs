//! Walks the rows of a reply and finds the item that each is about. It gives no verdicts.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::elements::{Collection, Element, Elements, Gap};
use super::items::Items;
use super::keys::{self, KeyWriter, PlainKeys};
use super::path::{GROUP, Path};
use super::reader::{Place, Reader, whole_number};
use super::settings::{ReplySettings, RowSettings};
use super::unreadable::Unreadable;
use super::view::{End, View};

/// The item that a row names.
#[derive(Clone, Copy)]
pub enum Named {
    At(usize),
    /// Any of the items that share the key of the one at this position, which is their first.
    Twins(usize),
}

pub struct Join<'a> {
    items: &'a Items<'a>,
    settings: &'a ReplySettings,
    by_key: HashMap<&'a str, Named, RandomState>,
    /// Each item that has the key of an earlier one, and the first with that key.
    pub repeats: Vec<(usize, usize)>,
}

impl<'a> Join<'a> {
    pub fn new(items: &'a Items<'a>, settings: &'a ReplySettings) -> Self {
        Self { items, settings, by_key: HashMap::default(), repeats: Vec::new() }
    }

    /// The rows of one `from`, and the item that each names.
    pub fn rows(
        &mut self,
        reader: &mut Reader<'a>,
        rows: &'a RowSettings,
    ) -> Result<(Elements, Vec<Named>), Unreadable> {
        let (view, mut left_out) = (reader.view, false);
        let found = Elements::find(view, reader.reply(), &rows.from, |gap| {
            left_out = true;
            self.allow(view, rows, gap)
        })?;
        let count = found.all().len();
        if rows.is_in_order() && count != reader.sent && !(count == 0 && left_out && rows.optional)
        {
            let problem = format!("it has {count} rows in order for {} items", reader.sent);
            return Err(Unreadable::at(&rows.from, problem));
        }
        let named = match &rows.index {
            _ if count == 0 => Vec::new(),
            Some(index) => self.by_index(reader, rows, index, &found)?,
            None => self.by_key(reader, rows, &found)?,
        };
        Ok((found, named))
    }

    /// Whether absent rows may be read as no rows. Where that means success, it takes more.
    fn allow(&self, view: View, rows: &RowSettings, gap: Gap) -> Result<(), Unreadable> {
        const OPTIONAL: &str = "; if the reply leaves these rows out, add `optional: true`";
        const UNPROVEN: &str = ", which is no evidence of success under `read_if: always`; \
                                test the reply in `read_if`, or add `optional: true`";
        let Gap { reached, is_collection } = gap;
        let succeeds = self.settings.unmentioned.may_succeed();
        let unproven = succeeds && self.settings.read_if.as_ref().is_none_or(|it| it.is_always());
        let remedy = match reached.end {
            End::Null if reached.steps == 0 && unproven && !is_collection => {
                ", which is no evidence of success"
            }
            End::Null if reached.steps == 0 => return Ok(()),
            _ if rows.optional => return Ok(()),
            End::Missing | End::Beyond | End::Class(_) => OPTIONAL,
            End::Unset | End::Zero(_) if is_collection => return Ok(()),
            _ if unproven => UNPROVEN,
            End::Omitted if succeeds && view.holds_unnamed_values(reached.holder) => OPTIONAL,
            _ => return Ok(()),
        };
        Err(view.nothing_at(&rows.from, reached, remedy))
    }

    fn by_key(
        &mut self,
        reader: &mut Reader<'a>,
        rows: &'a RowSettings,
        found: &Elements,
    ) -> Result<Vec<Named>, Unreadable> {
        if self.by_key.is_empty() {
            self.index_keys();
        }
        let ignore_case = self.items.mapping.request.ignore_case;
        let mut plain = PlainKeys::new(reader.view.tree, &rows.key, ignore_case);
        let mut writer = KeyWriter::new(&rows.key);
        let mut named = Vec::with_capacity(found.all().len());
        for (position, row) in found.all().iter().enumerate() {
            let key = match plain.of(row) {
                Some(key) => key,
                None => {
                    writer.key(reader, Place { elements: found, position })?;
                    keys::normalize(&mut writer.text, ignore_case);
                    &writer.text
                }
            };
            let item = self.named_by(key, named.last().copied());
            named.push(item.ok_or_else(|| not_sent(rows, position))?);
        }
        Ok(named)
    }

    /// Rows mostly come in the order sent, and trying the next item costs less than a look-up.
    #[inline]
    fn named_by(&self, key: &str, previous: Option<Named>) -> Option<Named> {
        match previous {
            Some(Named::At(at))
                if self.repeats.is_empty() && self.items.keys.get(at + 1) == Some(key) =>
            {
                Some(Named::At(at + 1))
            }
            _ => self.by_key.get(key).copied(),
        }
    }

    fn index_keys(&mut self) {
        self.by_key.reserve(self.items.len());
        for (position, key) in self.items.keys.iter().enumerate() {
            let named = self.by_key.entry(key).or_insert(Named::At(position));
            let (Named::At(first) | Named::Twins(first)) = *named;
            if first != position {
                *named = Named::Twins(first);
                self.repeats.push((position, first));
            }
        }
    }

    fn by_index(
        &self,
        reader: &mut Reader<'a>,
        rows: &RowSettings,
        index: &Path,
        found: &Elements,
    ) -> Result<Vec<Named>, Unreadable> {
        let group = rows.group_of(&self.items.mapping.request);
        let in_group = group.is_some();
        check_order(
            &self.items.items,
            self.items.reader().view,
            in_group,
            &self.items.mapping.request.items,
        )?;
        if rows.is_in_order() {
            check_order(found, reader.view, in_group, &rows.from)?;
        }
        let groups = if in_group { self.groups()? } else { HashMap::new() };
        let (mut text, mut met_omitted) = (String::new(), Vec::new());
        let name = |(position, row): (usize, &Element)| {
            let place = Some(Place { elements: found, position });
            let range = match group {
                Some(group) => {
                    text.clear();
                    reader.write(reader.value(group, place)?, &mut text)?;
                    groups.get(&text).cloned().unwrap_or_default()
                }
                None => 0..reader.sent,
            };
            let value = reader.value(index, place)?;
            // One index may be a zero that was left off the wire. Several are a wrong name.
            if value.is_omitted(index) {
                met_omitted.resize(reader.sent + 1, false);
                if std::mem::replace(&mut met_omitted[range.start], true) {
                    return Err(value.refuse(index, "an index"));
                }
            }
            let number = match in_group && rows.is_in_order() {
                true => row.child.slot.index,
                false => whole_number(value, index)?,
            };
            let offset = number.checked_sub(rows.index_base.unwrap_or(0) as usize);
            let offset = offset.filter(|&offset| offset < range.len());
            offset
                .map(|offset| Named::At(range.start + offset))
                .ok_or_else(|| not_sent(rows, position))
        };
        found.all().iter().enumerate().map(name).collect()
    }

    /// The positions of each group's items, by the text of the group's key.
    fn groups(&self) -> Result<HashMap<String, Range<usize>>, Unreadable> {
        let mut reader = self.items.reader();
        let lists = self.items.items.levels.last().into_iter().flat_map(|it| &it.collections);
        let groups = lists.map(|list| {
            let (value, mut key) =
                (reader.value(GROUP, Some(self.items.place(list.range.start)))?, String::new());
            match reader.write(value, &mut key)? {
                true => Ok((key, list.range.clone())),
                false => Err(value.refuse(GROUP, "a name")),
            }
        });
        groups.collect()
    }
}

fn check_order(
    elements: &Elements,
    view: View,
    in_group: bool,
    path: &Path,
) -> Result<(), Unreadable> {
    let is_named = |nth: usize, list: &Collection| {
        in_group && nth + 1 < elements.levels.len() && view.tree.entries(list.node).len() > 0
    };
    let mut levels = elements.levels.iter().enumerate();
    if levels.all(|(nth, it)| {
        it.collections.iter().all(|it| is_named(nth, it) || it.is_ordered(view.tree))
    }) {
        return Ok(());
    }
    Err(Unreadable::at(path, "a set or a map has no order that both sides share: join by `key`"))
}

#[cold]
fn not_sent(rows: &RowSettings, position: usize) -> Unreadable {
    Unreadable::at(&rows.from, format_args!("row {position} names an item that was not sent"))
}
