//! Walks the rows of a reply and finds the item that each is about. It gives no verdicts.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use foldhash::fast::RandomState;

use super::absent_rows::AbsentRows;
use super::elements::{Collection, Element, Elements};
use super::items::Items;
use super::keys::{self, KeyLookup, KeyWriter, Keys, PlainKeys};
use super::path::{GROUP, Path};
use super::reader::{ElementRef, Reader, whole_number};
use super::settings::{ReplySettings, RowSettings};
use super::unreadable::Unreadable;
use super::view::View;

/// The item that a row names.
#[derive(Clone, Copy)]
pub enum NamedItem {
    At(usize),
    /// Any of the items that share the key of the one at this position, which is their first.
    SameKey(usize),
    /// One that has no key, or one of [`Join::misspelt`].
    Unknown,
}

pub struct Join<'a> {
    items: &'a Items<'a>,
    settings: &'a ReplySettings,
    /// Made only if a key repeats, or a row is out of the order sent.
    by_key: HashMap<&'a str, NamedItem, RandomState>,
    /// Each item that has the key of an earlier one, and the first with that key.
    pub repeats: Vec<(usize, usize)>,
    /// The items whose key a row has in another spelling, each with the reason to report.
    pub misspelt: BTreeMap<usize, Unreadable>,
    /// Made when the first row names no key that was sent. Items leave it once they are misspelt.
    by_loose_key: Option<HashMap<String, Vec<usize>>>,
}

/// The items that a row with no key can still be about. Each takes one row of a collection.
struct Unclaimed {
    zero: bool,
    keyless: usize,
}

impl Unclaimed {
    fn of(keys: &Keys) -> Self {
        Self { zero: true, keyless: keys.absent.len() }
    }
}

impl<'a> Join<'a> {
    pub fn new(items: &'a Items<'a>, settings: &'a ReplySettings) -> Self {
        Self {
            items,
            settings,
            by_key: HashMap::default(),
            repeats: Vec::new(),
            misspelt: BTreeMap::new(),
            by_loose_key: None,
        }
    }

    /// The rows of one `from`.
    pub fn find(&self, reader: &Reader<'a>, rows: &RowSettings) -> Result<Elements, Unreadable> {
        let view = View { is_lenient: rows.optional, ..reader.view };
        let absent_rows =
            AbsentRows { view, items: self.items, reply: reader.reply(), all: self.settings, rows };
        let mut left_out = false;
        let found = Elements::find(view, reader.reply(), &rows.from, |gap| {
            left_out = true;
            absent_rows.allow(gap)
        })?;
        let count = found.all().len();
        if rows.is_in_order() && count != reader.sent && !(count == 0 && left_out && rows.optional)
        {
            let problem = format!("it has {count} rows in order for {} items", reader.sent);
            return Err(Unreadable::at(&rows.from, problem));
        }
        if let Some(boxed_fields) = view.boxed_fields {
            for path in rows.paths() {
                boxed_fields.learn_from_rows(view, reader.reply(), path, &found);
            }
        }
        Ok(found)
    }

    /// The item that each of the rows names.
    pub fn name(
        &mut self,
        reader: &mut Reader<'a>,
        rows: &'a RowSettings,
        found: &Elements,
    ) -> Result<Vec<NamedItem>, Unreadable> {
        match &rows.index {
            _ if found.all().is_empty() => Ok(Vec::new()),
            Some(index) => self.by_index(reader, rows, index, found),
            None => self.by_key(reader, rows, found),
        }
    }

    fn by_key(
        &mut self,
        reader: &mut Reader<'a>,
        rows: &'a RowSettings,
        found: &Elements,
    ) -> Result<Vec<NamedItem>, Unreadable> {
        if self.items.has_repeats {
            self.index_keys();
        }
        let request = &self.items.mapping.request;
        let mut plain = PlainKeys::new(reader.view.tree, &rows.key, request.ignore_case);
        let mut writer = KeyWriter::new(&rows.key, request.enums.of(&request.key));
        let mut named = Vec::with_capacity(found.all().len());
        let mut unclaimed = Unclaimed::of(&self.items.keys);
        for (position, row) in found.all().iter().enumerate() {
            let element = ElementRef { elements: found, position };
            let key = match plain.of(row) {
                Some(key) => key,
                None => match writer.key(reader, element)? {
                    KeyLookup::Key => {
                        keys::normalize(&mut writer.text, request.ignore_case);
                        &writer.text
                    }
                    lacking => {
                        let zero = (lacking == KeyLookup::Omitted).then_some(&*writer.text);
                        let item = self.named_by_no_key(zero, &mut unclaimed);
                        named.push(item.ok_or_else(|| writer.why_none(reader, element))?);
                        continue;
                    }
                },
            };
            let item = self.named_by(key, named.last().copied());
            let item = item.or_else(|| self.named_by_unsent_key(key, rows, &mut unclaimed));
            named.push(item.ok_or_else(|| self.key_not_sent(key, rows, position))?);
        }
        Ok(named)
    }

    /// For a row whose key is null, or was left off the wire and so may be `zero`.
    #[cold]
    fn named_by_no_key(
        &mut self,
        zero: Option<&str>,
        unclaimed: &mut Unclaimed,
    ) -> Option<NamedItem> {
        self.index_keys();
        let keys = &self.items.keys;
        let zero_item = match zero {
            Some(zero) if keys.absent.is_empty() => self.by_key.get(zero).copied(),
            _ => keys.omitted.map(NamedItem::At),
        };
        // One row may be a zero that was left off the wire. Several are nulls, or a wrong name.
        if zero_item.is_some() && unclaimed.zero {
            unclaimed.zero = false;
            return zero_item;
        }
        unclaimed.keyless = unclaimed.keyless.checked_sub(1)?;
        self.by_key.get("").copied()
    }

    /// For a row whose key was not sent, where the items that it can be about are known.
    #[cold]
    fn named_by_unsent_key(
        &mut self,
        key: &str,
        rows: &RowSettings,
        unclaimed: &mut Unclaimed,
    ) -> Option<NamedItem> {
        const MISSPELT: &str = "a row has this item's key with other spaces, zeros or letter case; \
                                for letter case, add `ignore_case: true`";
        let key = keys::loose_form(key);
        let by_loose_key = self.by_loose_key.get_or_insert_with(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, key) in self.items.keys.iter().enumerate() {
                index.entry(keys::loose_form(key)).or_default().push(position);
            }
            index
        });
        if let Some(positions) = by_loose_key.get_mut(&key) {
            let why = Unreadable::at(&rows.from, MISSPELT);
            self.misspelt.extend(positions.drain(..).map(|position| (position, why.clone())));
            return Some(NamedItem::Unknown);
        }
        // B may have made a key up. But a failure that is passed over must not leave a success.
        let stands_for_null = ["null", "0", "-1"].contains(&&*key);
        if !stands_for_null && self.settings.rules_without_row().may_succeed() {
            return None;
        }
        unclaimed.keyless = unclaimed.keyless.checked_sub(1)?;
        Some(NamedItem::Unknown)
    }

    #[cold]
    fn key_not_sent(&self, key: &str, rows: &RowSettings, position: usize) -> Unreadable {
        let why = not_sent(rows, position);
        let request = &self.items.mapping.request;
        let sent = self.items.keys.iter().find(|key| !key.is_empty()).unwrap_or_default();
        let is_ordinal = |part: &str| part.parse::<u16>().is_ok();
        let is_name = |part: &str| part.starts_with(char::is_alphabetic);
        let mut parts = request.key.iter().zip(sent.split('|').zip(key.split('|')));
        let mixed = parts.find(|(_, (sent, named))| {
            (is_ordinal(sent) && is_name(named)) || (is_name(sent) && is_ordinal(named))
        });
        match mixed.filter(|_| self.items.request.serialization() == "fastjson2") {
            Some((path, _)) => Unreadable::new(format_args!(
                "{why}. fastjson2 sends an enum field as its ordinal: if the key is an enum, add its \
                 constants in order to `request`, as in `enums: {{{path}: [FIRST, SECOND]}}`"
            )),
            None => why,
        }
    }

    /// Rows mostly come in the order sent, and trying the next few items costs less than a look-up.
    #[inline]
    fn named_by(&mut self, key: &str, previous: Option<NamedItem>) -> Option<NamedItem> {
        const TRIED_MAX: usize = 3;
        let next = match previous {
            Some(NamedItem::At(at)) => at + 1,
            _ => 0,
        };
        if !self.items.has_repeats
            && let Some(at) =
                (next..next + TRIED_MAX).find(|at| self.items.keys.get(*at) == Some(key))
        {
            return Some(NamedItem::At(at));
        }
        self.index_keys();
        self.by_key.get(key).copied()
    }

    fn index_keys(&mut self) {
        if !self.by_key.is_empty() {
            return;
        }
        self.by_key.reserve(self.items.len());
        for (position, key) in self.items.keys.iter().enumerate() {
            let named = self.by_key.entry(key).or_insert(NamedItem::At(position));
            if let NamedItem::At(first) | NamedItem::SameKey(first) = *named
                && first != position
            {
                *named = NamedItem::SameKey(first);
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
    ) -> Result<Vec<NamedItem>, Unreadable> {
        let group = rows.group_of(&self.items.mapping.request);
        let in_group = group.is_some();
        check_order(
            &self.items.items,
            self.items.reader().view,
            in_group,
            self.items.mapping.request.item_path(),
        )?;
        if rows.is_in_order() {
            check_order(found, reader.view, in_group, &rows.from)?;
        }
        let groups = if in_group { self.groups()? } else { HashMap::new() };
        let mut text = String::new();
        let mut met_omitted = Vec::new();
        let name = |(position, row): (usize, &Element)| {
            let element = Some(ElementRef { elements: found, position });
            let range = match group {
                Some(group) => {
                    text.clear();
                    reader.write(reader.value(group, element)?, &mut text)?;
                    groups.get(&text).cloned().unwrap_or_default()
                }
                None => 0..reader.sent,
            };
            let value = reader.value(index, element)?;
            // One index may be a zero that was left off the wire. Several are a wrong name.
            if value.is_omitted(index) {
                met_omitted.resize(reader.sent + 1, false);
                if met_omitted[range.start] {
                    return Err(value.refuse(index, "an index"));
                }
                met_omitted[range.start] = true;
            }
            let number = match in_group && rows.is_in_order() {
                true => row.child.slot.index,
                false => whole_number(value, index)?,
            };
            let offset = number.checked_sub(rows.index_base.unwrap_or(0) as usize);
            let offset = offset.filter(|&offset| offset < range.len());
            offset
                .map(|offset| NamedItem::At(range.start + offset))
                .ok_or_else(|| not_sent(rows, position))
        };
        found.all().iter().enumerate().map(name).collect()
    }

    /// The positions of each group's items, by the text of the group's key.
    fn groups(&self) -> Result<HashMap<String, Range<usize>>, Unreadable> {
        let mut reader = self.items.reader();
        let lists = self.items.items.levels.last().into_iter().flat_map(|it| &it.collections);
        let groups = lists.map(|list| {
            let value = reader.value(GROUP, Some(self.items.element_at(list.range.start)))?;
            let mut key = String::new();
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
