//! Finds which collection of a call the reply speaks of, and how it names each element.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::names::Name;
use super::table::{Column, Table};
use crate::mapping::{Root, Step};

/// Bounds the work on a call with many lists.
const COLLECTIONS_MAX: usize = 16;

pub enum JoinBy<'a> {
    /// One column for each part of the items' key.
    Key(Vec<&'a Column<'a>>),
    /// `base` is None if the samples fit both 0 and 1.
    Index {
        column: &'a Column<'a>,
        base: Option<usize>,
    },
    Order,
}

pub struct Join<'a> {
    pub rows: &'a Table<'a>,
    pub by: JoinBy<'a>,
}

/// The items, and all that the replies say of them.
pub struct Joined<'a> {
    pub items: &'a Table<'a>,
    /// Empty if no row names its item by key.
    pub key: Vec<&'a Column<'a>>,
    pub ignore_case: bool,
    pub joins: Vec<Join<'a>>,
}

type Match<'a> = (&'a Column<'a>, &'a Column<'a>);

impl<'a> Joined<'a> {
    /// One for each collection of the calls, the likeliest batch first.
    pub fn all(call: &'a [Table<'a>], reply: &'a [Table<'a>]) -> Vec<Self> {
        let filled = |tables: &'a [Table<'a>]| {
            tables.iter().filter(|table| table.len() > 0).take(COLLECTIONS_MAX)
        };
        let rows: Vec<_> = filled(reply).collect();
        let all = filled(call).map(|items| Self::of(items, &rows));
        // Text with a comma in it is no batch unless the reply bears that out.
        let all = all.filter(|it| it.items.node.separator.is_none() || !it.joins.is_empty());
        let mut all: Vec<_> = all.collect();
        all.sort_by_cached_key(|it| {
            let node = it.items.node;
            let holds_groups = call.iter().any(|inner| is_directly_in(inner, it.items));
            let steps = node.path.steps.windows(2);
            let nesting = steps.filter(|it| it[0] == Step::Each && it[1] != Step::Each).count();
            let has_objects = node.values().any(|it| !it.entries().is_empty());
            let is_packed = node.path.steps.iter().any(|it| matches!(it, Step::Unpack(_)));
            let size = (has_objects && !is_packed, it.items.len());
            (Reverse(it.evidence()), holds_groups, nesting, Reverse(size))
        });
        all
    }

    /// Equal lengths may be chance, so rows in order count for half.
    fn evidence(&self) -> usize {
        let weight = |join: &Join| if matches!(join.by, JoinBy::Order) { 1 } else { 2 };
        self.joins.iter().map(|join| weight(join) * join.rows.len()).sum()
    }

    fn of(items: &'a Table<'a>, reply: &[&'a Table<'a>]) -> Self {
        let mut joined = Self { items, key: Vec::new(), ignore_case: false, joins: Vec::new() };
        let mut by_size = reply.to_vec();
        by_size.sort_by_key(|rows| Reverse(rows.len()));
        let tries =
            [false, true].into_iter().flat_map(|it| by_size.iter().map(move |rows| (it, rows)));
        for (ignore_case, rows) in tries {
            if let Some(key) = choose_key(items, &matches(items, rows, ignore_case)) {
                joined.key = key;
                joined.ignore_case = ignore_case;
                break;
            }
        }
        for &rows in reply {
            let is_part_of_a_row =
                joined.joins.iter().any(|it| rows.node.within(it.rows.node).is_some());
            let wraps_rows = || {
                let mut inner = reply.iter().filter(|it| is_directly_in(it, rows));
                inner.any(|it| it.node.in_map && it.counts == rows.counts)
            };
            let in_order = || (is_in_order(items, rows) && !wraps_rows()).then_some(JoinBy::Order);
            if !is_part_of_a_row
                && let Some(by) =
                    joined.by_key(rows).or_else(|| by_index(items, rows)).or_else(in_order)
            {
                joined.joins.push(Join { rows, by });
            }
        }
        // Beside rows that name their items, a text with as many commas is chance.
        if joined.joins.iter().any(|it| !matches!(it.by, JoinBy::Order)) {
            joined
                .joins
                .retain(|it| !matches!(it.by, JoinBy::Order) || it.rows.node.separator.is_none());
        }
        joined.joins.sort_by_key(|join| Reverse(join.rows.len()));
        joined
    }

    /// Whether replies repeat another id of the item, which the key might need too.
    pub fn leaves_out_an_id(&self) -> bool {
        let all = self.joins.iter().flat_map(|it| matches(self.items, it.rows, self.ignore_case));
        let mut ids = all.map(|it| it.0).filter(|it| it.name.is_id());
        ids.any(|id| self.key.iter().all(|part| part.path != id.path))
    }

    fn by_key(&self, rows: &'a Table<'a>) -> Option<JoinBy<'a>> {
        let matches = matches(self.items, rows, self.ignore_case);
        let parts = self.key.iter().map(|part| {
            let matching = matches.iter().filter(|it| it.0.path == part.path).map(|it| it.1);
            matching.min_by_key(|it| (!it.name.is_same(&part.name), !it.is_like_an_id()))
        });
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        let sent = self.items.distinct(&self.key, self.ignore_case);
        let fits = !parts.is_empty() && rows.distinct(&parts, self.ignore_case).is_subset(&sent);
        fits.then_some(JoinBy::Key(parts))
    }
}

fn is_directly_in(inner: &Table, outer: &Table) -> bool {
    inner.node.within(outer.node) == Some(&[Step::Each])
}

/// The pairs of columns in which every value of the rows is one of the items' in the same sample.
fn matches<'a>(items: &'a Table<'a>, rows: &'a Table<'a>, ignore_case: bool) -> Vec<Match<'a>> {
    let with_values = |table: &'a Table<'a>| {
        let columns = table.columns.iter().filter(|it| it.keys.is_some());
        columns.map(move |column| (column, table.distinct(&[column], ignore_case)))
    };
    let named: Vec<_> = with_values(rows).collect();
    let mut matches = Vec::new();
    for (of_items, sent) in with_values(items) {
        let fitting = named.iter().filter(|(of_rows, values)| {
            (of_items.path.root == Root::Group) == (of_rows.path.root == Root::Group)
                && values.is_subset(&sent)
                && !may_be_chance(items, of_items, of_rows)
        });
        matches.extend(fitting.map(|(of_rows, _)| (of_items, *of_rows)));
    }
    matches
}

/// Small numbers are everywhere: a quantity of 1, a status of 1, an index of 1.
fn may_be_chance(items: &Table, of_items: &Column, of_rows: &Column) -> bool {
    let most = items.counts.iter().copied().max().unwrap_or_default().max(9);
    let are_small = of_rows.numbers().is_some_and(|it| it.iter().all(|&number| number <= most));
    let are_ids = of_items.is_like_an_id()
        && of_rows.is_like_an_id()
        && (!of_rows.name.is_status() || of_items.name.is_same(&of_rows.name));
    are_small && !are_ids
}

/// Prefers one id, then several, then the whole item, then any field that tells items apart.
fn choose_key<'a>(items: &'a Table<'a>, matches: &[Match<'a>]) -> Option<Vec<&'a Column<'a>>> {
    let mut columns: Vec<_> = matches.iter().map(|it| it.0).collect();
    columns.dedup_by_key(|column| column.path.clone());
    let (group, columns): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|it| it.path.root == Root::Group);
    let (ids, mut others): (Vec<_>, Vec<_>) =
        columns.into_iter().partition(|it| it.is_like_an_id());
    others.sort_by_key(|column| !column.is_whole());
    let singly =
        |columns: &[&'a Column<'a>]| columns.iter().map(|&it| vec![it]).collect::<Vec<_>>();
    let choices = [singly(&ids), vec![ids.clone()], singly(&others)].concat();
    let choices = choices.into_iter().filter(|it| !it.is_empty());
    let mut choices = choices.map(|parts| [&group[..], &parts].concat());
    // A batch may hold one item twice, but a field that most items share is no key.
    let is_nearly_unique = |key: &Vec<_>| 4 * items.distinct(key, false).len() >= 3 * items.len();
    choices.clone().find(|key| items.is_unique(key)).or_else(|| choices.find(is_nearly_unique))
}

fn by_index<'a>(items: &Table, rows: &'a Table<'a>) -> Option<JoinBy<'a>> {
    if items.node.wildcards() > 2 && rows.node.wildcards() > 1 {
        return None;
    }
    let is_grouped = items.node.wildcards() == 2 && rows.node.wildcards() > 1;
    let mut sizes = HashMap::<_, usize>::new();
    for item in &items.node.found {
        *sizes.entry((item.sample, item.group.filter(|_| is_grouped))).or_default() += 1;
    }
    let size_at = |nth: usize| {
        let row = rows.node.found[nth];
        sizes.get(&(row.sample, row.group.filter(|_| is_grouped))).copied().unwrap_or_default()
    };
    rows.columns.iter().find_map(|column| {
        // A bare list with a number for every item holds their statuses or their counts.
        let is_bare = column.is_whole()
            && (Name::of(&rows.node.path).is_index() || !is_in_order(items, rows));
        let is_named = column.name.is_index() || column.path.root == Root::Key;
        let numbers =
            column.numbers().filter(|_| is_named || is_bare && rows.is_unique(&[column]))?;
        let fits = |base: usize| {
            let mut numbers = numbers.iter().enumerate();
            numbers.all(|(nth, number)| (base..base + size_at(nth)).contains(number))
        };
        let base = match (fits(0), fits(1)) {
            (false, false) => return None,
            (true, true) => None,
            (true, false) => Some(0),
            (false, true) => Some(1),
        };
        Some(JoinBy::Index { column, base })
    })
}

/// Wherever there are rows, there is one for each item.
fn is_in_order(items: &Table, rows: &Table) -> bool {
    let mut counts = rows.counts.iter().zip(&items.counts);
    // One error for a batch of one says nothing of order.
    let may_be_failures = Name::of(&rows.node.path).is_failure() && rows.counts.contains(&0);
    let is_ordered = |table: &Table| !table.node.in_map || table.node.wildcards() > 1;
    counts.all(|(rows, items)| *rows == 0 || rows == items)
        && !may_be_failures
        && is_ordered(items)
        && is_ordered(rows)
}
