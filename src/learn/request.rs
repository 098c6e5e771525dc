//! Drafts a route's `request`.

use bigdecimal::BigDecimal;

use super::call_key::{CallKey, is_a_change};
use super::evidence::Evidence;
use super::join::Joined;
use super::method_words::MethodWords;
use super::names::Name;
use super::outline::Outline;
use super::table::{Column, Table};
use super::things::Thing;
use super::yaml::{self, Lines};
use crate::mapping::{Path, Root, Step, decimal};

/// Fewer rows than this may agree with the call by chance.
const ROWS_TO_TRUST: usize = 3;

pub fn write_single(lines: &mut Lines, key: Option<&CallKey>, evidence: &Evidence) {
    let item = Path { root: Root::Args, steps: vec![Step::name("0")] };
    let mut request = Lines::default();
    if let Some(key) = key {
        let line = format!("  key: {}", yaml::path(&key.path));
        request.guess(line, "it names the thing that is written");
    }
    let key = key.map(CallKey::within_item);
    super::sameness::write(&mut request, evidence, &item, &Vec::from_iter(&key));
    if !request.is_empty() {
        lines.add("request:");
        lines.append(request);
    }
}

/// Returns whether the items have a key.
pub fn write_batch(
    lines: &mut Lines,
    outline: &Outline,
    call: &[Table],
    joined: &Joined,
    method: &MethodWords,
    evidence: &Evidence,
) -> bool {
    let items = joined.items;
    lines.add("request:");
    let doubt = "no reply names the elements, but they are all that the call holds";
    let doubt = joined.joins.is_empty().then_some(doubt);
    lines.add_or_guess(format!("  items: {}", yaml::path(&items.node.path)), doubt);
    if let Some(separator) = items.node.separator {
        lines.add(format!("  separator: {}", yaml::quoted(&separator.to_string())));
    }
    write_parallel(lines, call, items);
    let key = write_key(lines, joined, method);
    if !key.is_empty() {
        let paths: Vec<_> = key.iter().map(|part| &part.path).collect();
        super::sameness::write(lines, evidence, &items.node.path, &paths);
    }
    write_rewrites(lines, outline, items);
    // In `addPoints(userIds, points)` an id names whom the call is for, and not what it adds.
    let is_alone = outline.call.iter().filter(|it| it.path.steps.len() == 1).count() == 1
        && items.node.path.steps.len() == 2;
    let names_the_item =
        |part: &&Column| part.is_whole() && is_alone || is_own_id(part, items, method);
    let adds = method.is_additive() && !key.iter().any(names_the_item)
        || items.fields().any(|it| is_a_change(&it.name));
    if adds && !key.is_empty() {
        lines.guess("on_newer: keep_both", "each call adds something, so none replaces another");
    }
    !key.is_empty()
}

fn is_own_id(column: &Column, items: &Table, method: &MethodWords) -> bool {
    let list = Name::of(&items.node.path);
    let noun = list.words().last().map(String::as_str).or(method.noun());
    let thing = Thing::at(items.node, noun);
    column.path.steps.len() == 1
        && thing.is_named_by(&column.name)
        && !items.fields().any(|other| thing.links(&column.name, &other.name))
}

/// Returns the parts of the key, which may be none.
fn write_key<'a>(
    lines: &mut Lines,
    joined: &Joined<'a>,
    method: &MethodWords,
) -> Vec<&'a Column<'a>> {
    let line = |key: &[&Column]| {
        format!("  key: {}", yaml::one_or_list(key.iter().map(|it| yaml::path(&it.path))))
    };
    if joined.key.is_empty() {
        let items = joined.items;
        let names_the_item =
            |it: &&Column| it.name.is_empty() && it.is_like_an_id() || is_own_id(it, items, method);
        let ids = items.columns.iter().filter(|it| it.keys.is_some()).filter(names_the_item);
        let id = ids.filter(|it| it.path.root != Root::Group).find(|it| items.is_unique(&[it]));
        let Some(id) = id else { return Vec::new() };
        lines.guess(line(&[id]), "no reply has it, but it names an item");
        return vec![id];
    }
    let rows: usize = joined.joins.iter().map(|join| join.rows.len()).sum();
    let doubt = if !joined.key.iter().all(|part| part.is_like_an_id()) {
        Some("replies repeat it, but it may not be what names an item")
    } else if joined.leaves_out_an_id() {
        Some("it was enough in the samples, but replies repeat another id too")
    } else if !joined.items.is_unique(&joined.key) {
        Some("some items of one call share it")
    } else {
        (rows < ROWS_TO_TRUST).then_some("replies had it too seldom to be sure")
    };
    lines.add_or_guess(line(&joined.key), doubt);
    if joined.ignore_case {
        lines.add("  ignore_case: true");
    }
    joined.key.clone()
}

fn write_parallel(lines: &mut Lines, call: &[Table], items: &Table) {
    let runs_beside = |other: &&Table| {
        other.node.path != items.node.path
            && other.node.wildcards() == items.node.wildcards()
            && other.node.separator.is_none_or(|it| Some(it) == items.node.separator)
            && other.counts == items.counts
            && items.counts.iter().any(|&count| count > 1)
    };
    let beside: Vec<_> = call.iter().filter(runs_beside).collect();
    if !beside.is_empty() {
        let paths = yaml::one_or_list(beside.iter().map(|it| yaml::path(&it.node.path)));
        lines.guess(
            format!("  parallel: {paths}"),
            "always as long as the items; a resend cuts both",
        );
    }
}

/// A count or a total that a cut would make untrue.
fn write_rewrites(lines: &mut Lines, outline: &Outline, items: &Table) {
    let counts: Vec<_> = items.counts.iter().map(|&count| BigDecimal::from(count as u64)).collect();
    let sums = items.fields().filter_map(|column| {
        let mut sums = vec![BigDecimal::from(0); outline.samples];
        for (found, value) in items.node.found.iter().zip(&column.values) {
            sums[found.sample] += decimal(value.text()?)?;
        }
        Some((format!("{{sum: {}}}", yaml::path(&column.path)), sums))
    });
    let totals: Vec<_> = [("count".to_owned(), counts)].into_iter().chain(sums).collect();
    let fields =
        outline.call.iter().filter(|it| it.wildcards() == 0 && !Name::of(&it.path).is_id());
    let mut is_first = true;
    for field in fields.filter(|_| items.counts.iter().any(|&count| count > 1)) {
        let values: Option<Vec<_>> = field.values().map(|it| decimal(it.text()?)).collect();
        let Some((rewrite, values)) = totals.iter().find(|it| Some(&it.1) == values.as_ref())
        else {
            continue;
        };
        if Name::of(&field.path).is_count() || values.iter().any(|it| *it != values[0]) {
            if is_first {
                is_first = false;
                lines.add("  rewrite:");
            }
            let line = format!("    {}: {rewrite}", yaml::path(&field.path));
            lines.guess(line, "it was so in every call");
        }
    }
}
