//! Guesses what a row means for its item.

use std::collections::BTreeMap;

use super::join::{By, Join};
use super::names::{Name, sounds_good};
use super::table::{Column, Table};
use super::value::{Scalar, Value};
use super::yaml;
use crate::mapping::{MASK, Root};

pub enum Meaning {
    /// The rows are those that failed. True if a resend may help.
    Failures(bool),
    Successes,
    /// A row is a success if this condition holds.
    Status(String),
    /// The rows are the successes or the failures.
    Unknown,
}

/// The meaning, and the grounds for it. `replies` are the samples in which the rows could have been.
pub fn meaning(join: &Join, items: &Table, replies: &[usize]) -> (Meaning, &'static str) {
    let (rows, name) = (join.rows, Name::of(&join.rows.place.path));
    let is_in_order = matches!(join.by, By::Order);
    if name.is_failure() && !is_in_order {
        return (Meaning::Failures(name.is_passing()), "the name suggests failures");
    }
    if let Some(condition) = by_flag(join).or_else(|| by_code(join)).or_else(|| by_presence(join)) {
        return (Meaning::Status(condition), "this looks like what a success has");
    }
    if name.is_success() {
        return (Meaning::Successes, "the name suggests successes");
    }
    let batches =
        replies.iter().map(|&at| (rows.counts[at], items.counts[at])).filter(|it| it.1 > 0);
    let full = batches.clone().filter(|(rows, items)| rows == items).count();
    let empty = batches.filter(|(rows, _)| *rows == 0).count();
    let has_reasons = reason(join).is_some_and(|it| it.presence().all(|is_there| is_there));
    if !is_in_order && rows.place.path.root == Root::Thrown {
        (Meaning::Failures(false), "an exception lists them")
    } else if !is_in_order && (empty > full || full == 0 && has_reasons) {
        (Meaning::Failures(false), "it is mostly empty or gives reasons, as failures would")
    } else if name.is_failure() || full <= empty {
        (Meaning::Unknown, "these may be the successes or the failures; see `unmentioned` too")
    } else if let Some(condition) = by_habit(join) {
        (Meaning::Status(condition), "only the most common value")
    } else {
        (Meaning::Successes, "it mostly has every item, and nothing in a row looks like a status")
    }
}

/// The columns that do not name the item.
fn others<'a>(join: &Join<'a>) -> impl Iterator<Item = &'a Column<'a>> + Clone {
    let is_used = |column: &Column| match &join.by {
        By::Key(key) => key.iter().any(|part| part.path == column.path),
        By::Index { column: index, .. } => index.path == column.path,
        By::Order => false,
    };
    join.rows.fields().filter(move |column| !is_used(column))
}

pub fn reason<'a>(join: &Join<'a>) -> Option<&'a Column<'a>> {
    let is_text =
        |it: &&Column| it.values.iter().any(|it| it.scalar().is_some_and(|it| !it.is_bare));
    let texts = others(join).filter(is_text);
    (texts.clone().find(|it| it.name.is_reason()))
        .or_else(|| others(join).find(|it| it.name.is_failure() && !it.is_boolean()))
        .or_else(|| texts.clone().find(|it| it.name.is_status()))
        .or_else(|| texts.clone().find(|it| it.is_whole() && !matches!(join.by, By::Order)))
}

fn test(column: &Column, test: &str) -> String {
    format!("{{{}: {test}}}", yaml::path(&column.path))
}

fn by_flag(join: &Join) -> Option<String> {
    let flags = others(join).filter(|it| it.is_boolean());
    let good =
        flags.clone().find(|it| it.name.is_success() || it.name.is_status() || it.is_whole());
    // `senderFault` and `retryable` say what kind of failure it is.
    let is_bad = |it: &&Column| {
        ["failed", "error", "haserror"].iter().any(|name| {
            it.path.steps.last().is_some_and(|step| step.to_string().eq_ignore_ascii_case(name))
        })
    };
    (good.map(|it| test(it, "true")))
        .or_else(|| flags.clone().find(is_bad).map(|it| test(it, "false")))
}

fn statuses<'a>(join: &Join<'a>) -> impl Iterator<Item = &'a Column<'a>> {
    others(join).filter(|it| it.is_scalar() && (it.name.is_status() || it.is_whole()))
}

fn by_code(join: &Join) -> Option<String> {
    statuses(join).find_map(|column| {
        let scalars = column.values.iter().filter_map(|it| it.scalar());
        // Bare numbers are as often the rows that were changed, where 0 is the failure.
        let good =
            scalars.filter(|it| sounds_good(&it.text) && !(column.is_whole() && it.text == "0"));
        let good = literals(good);
        let is_zero_left_out = column.name.is_status()
            && column.values.iter().any(|it| matches!(it, Value::Null))
            && column.values.iter().any(|it| it.scalar().is_some_and(|it| it.is_bare))
            && !column.name.is_failure();
        match good.is_empty() {
            true => is_zero_left_out.then(|| test(column, "0")),
            false => Some(test(column, &yaml::one_or_list(good))),
        }
    })
}

/// Something that only successes have is better evidence than an error that they lack.
fn by_presence(join: &Join) -> Option<String> {
    let is_sometimes = |it: &&Column| it.presence().any(|it| it) && it.presence().any(|it| !it);
    let is_error = |it: &&Column| it.name.is_failure() || it.name.is_reason();
    let error = others(join).filter(is_error).find(|it| it.presence().any(|is_there| !is_there));
    let mut receipts = others(join).filter(is_sometimes).filter(|it| !is_error(it));
    let receipt = match error {
        Some(error) => receipts.find(|it| it.presence().zip(error.presence()).all(|(a, b)| a != b)),
        None => receipts.find(|it| it.is_like_an_id() || it.is_whole()),
    };
    (receipt.map(|it| test(it, "{present: true}"))).or(error.map(|it| test(it, "{present: false}")))
}

fn by_habit(join: &Join) -> Option<String> {
    statuses(join).find_map(|column| {
        let (usual, times) = most_common(column.values.iter().filter_map(|it| it.scalar()))?;
        // Values that never repeat are ids that B has made.
        Some(test(column, if times > 1 || !column.is_whole() { &usual } else { "{present: true}" }))
    })
}

/// The different values, as YAML. A stand-in would match no real reply.
pub fn literals<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> Vec<String> {
    tally(scalars).into_keys().collect()
}

pub fn most_common<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> Option<(String, usize)> {
    tally(scalars).into_iter().max_by_key(|(_, times)| *times)
}

fn tally<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> BTreeMap<String, usize> {
    const LITERAL_LEN_MAX: usize = 64;
    let mut tally = BTreeMap::new();
    for scalar in scalars.filter(|it| it.text.len() <= LITERAL_LEN_MAX && !it.text.contains(MASK)) {
        *tally.entry(yaml::literal(scalar)).or_default() += 1;
    }
    tally
}
