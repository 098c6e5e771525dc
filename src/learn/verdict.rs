//! Guesses what a row means for its item.

use std::collections::HashSet;

use super::condition::{
    CODES_MAX, Expected, Test, are_generated, good_values, is_named_status, literals, most_common,
};
use super::join::{Join, JoinBy};
use super::message::{self, Tone};
use super::names::{Name, sounds_bad, sounds_good};
use super::table::{Column, Table};
use super::value::{Scalar, Value};
use super::zero_or_one::{OutcomeHint, SuccessCode};
use crate::mapping::Root;

pub enum Meaning {
    /// The rows are those that failed. True if B asks for them again.
    Failures(bool),
    /// A row is a success if it passes these tests, which may be none.
    Successes(Vec<Test>),
    /// The rows are the successes or the failures.
    Unknown,
}

/// What tells a success from the other rows.
struct SuccessTest {
    test: Test,
    /// For each row, whether it passes.
    passes: Vec<bool>,
}

/// The meaning, and the grounds for it. `replies` are the samples in which the rows could have been.
pub fn meaning(join: &Join, items: &Table, replies: &[usize]) -> (Meaning, &'static str) {
    let rows = join.rows;
    let name = Name::of(&rows.node.path);
    let is_in_order = matches!(join.by, JoinBy::Order);
    if name.is_failure() && !is_in_order {
        // A row with a code or a reason of its own may one day hold a refusal.
        let is_echo = matches!(&join.by, JoinBy::Key(key) if key.iter().any(|it| it.is_whole()));
        let says_more = others(join).any(|it| it.name.is_status() || it.name.is_reason())
            || !is_echo && reason(join).is_some();
        let asks_again = name.is_unprocessed() && !says_more && !rows.node.in_map;
        return (Meaning::Failures(asks_again), "the name suggests failures");
    }
    if let Some(sign) = by_flag(join).or_else(|| by_code(join)).or_else(|| by_presence(join)) {
        return (successes(join, Some(sign)), "this looks like what a success has");
    }
    let batches =
        replies.iter().map(|&at| (rows.counts[at], items.counts[at])).filter(|it| it.1 > 0);
    let full = batches.clone().filter(|(rows, items)| rows == items).count();
    let empty = batches.filter(|(rows, _)| *rows == 0).count();
    let has_reasons = reason(join).is_some_and(|it| it.presence().all(|is_there| is_there));
    if name.is_success() {
        (successes(join, None), "the name suggests successes")
    } else if !is_in_order && rows.node.path.root == Root::Thrown {
        (Meaning::Failures(false), "an exception lists them")
    } else if !is_in_order && (empty > full || full == 0 && has_reasons) {
        (Meaning::Failures(false), "it is mostly empty or gives reasons, as failures would")
    } else if name.is_failure() || full <= empty {
        (Meaning::Unknown, "these may be the successes or the failures; see `unmentioned` too")
    } else if statuses(join).any(|it| usual_among(scalars_of(it)).is_none()) {
        (Meaning::Unknown, "no value of its status is known to mean success: add a rule")
    } else {
        (successes(join, None), "it mostly has every item, and this is what most rows have")
    }
}

/// A success passes `sign`, and in each other field that may be a status, what the successes had.
fn successes(join: &Join, sign: Option<SuccessTest>) -> Meaning {
    let passes = |nth: usize| sign.as_ref().is_none_or(|it| it.passes[nth]);
    let mut tests: Vec<_> = sign.iter().map(|it| it.test.clone()).collect();
    for column in others(join) {
        let is_settled = |test: &Test| {
            test.path == column.path
                || test.expected == Expected::Absent
                    && column.path.steps.starts_with(&test.path.steps)
        };
        if tests.iter().any(is_settled) {
            continue;
        }
        let rows: Vec<_> = (0..column.values.len()).filter(|&nth| passes(nth)).collect();
        match expected_of_a_success(join, column, &rows) {
            Some(Expected::OneOf(values)) if values.is_empty() => return Meaning::Unknown,
            expected => tests.extend(expected.map(|it| it.at(&column.path))),
        }
    }
    Meaning::Successes(tests)
}

/// `rows` are those that look like successes otherwise.
fn expected_of_a_success(join: &Join, column: &Column, rows: &[usize]) -> Option<Expected> {
    let values: Vec<_> = rows.iter().map(|&nth| column.values[nth]).collect();
    let name = &column.name;
    let scalars = values.iter().filter_map(|it| it.scalar());
    if !values.iter().any(|it| it.is_present()) {
        let may_report = name.is_failure() || name.is_reason() || name.is_status();
        return may_report.then_some(Expected::Absent);
    }
    let is_always_there = values.iter().all(|it| it.is_present());
    if column.is_boolean() {
        let values = literals(scalars);
        let is_constant = values.len() == 1 && is_always_there;
        return is_constant.then_some(Expected::OneOf(values));
    }
    if is_always_there && holds_new_ids(column) {
        return Some(if column.is_whole() { Expected::Id } else { Expected::Present });
    }
    if name.is_message() && !is_status(column) {
        // Messages that vary freely may be the items' own content.
        let is_any_bad = scalars.clone().any(|it| Tone::of(&it.text) == Tone::Failure);
        return message::success(&values, &[]).or(is_any_bad.then(|| Expected::OneOf(Vec::new())));
    }
    if !is_status(column) {
        return None;
    }
    let success_code = success_code(join, column, rows.iter().copied());
    let mut good = literals(good_in(column, scalars.clone(), success_code).into_iter());
    if success_code == SuccessCode::Zero {
        if good.is_empty() {
            good.extend(usual_among(scalars.clone()));
        }
        if !is_always_there {
            good.push("null".into());
        }
    }
    let is_content = column.is_whole() && literals(scalars).len() > CODES_MAX;
    (!is_content).then_some(Expected::OneOf(good))
}

/// The columns that do not name the item.
fn others<'a>(join: &Join<'a>) -> impl Iterator<Item = &'a Column<'a>> + Clone {
    let is_used = |column: &Column| match &join.by {
        JoinBy::Key(key) => key.iter().any(|part| part.path == column.path),
        JoinBy::Index { column: index, .. } => index.path == column.path,
        JoinBy::Order => false,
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
        .or_else(|| texts.clone().find(|it| it.is_whole() && !matches!(join.by, JoinBy::Order)))
}

fn sign(column: &Column, expected: Expected, passes: impl Fn(&Value) -> bool) -> SuccessTest {
    let passes = column.values.iter().map(|value| passes(value)).collect();
    SuccessTest { test: expected.at(&column.path), passes }
}

fn by_flag(join: &Join) -> Option<SuccessTest> {
    let flags = others(join).filter(|it| it.is_boolean());
    let is_good = |it: &&Column| {
        it.name.is_success() || it.name.is_status() && !it.name.is_failure() || it.is_whole()
    };
    // `senderFault` and `retryable` say what kind of failure it is.
    let is_bad = |it: &&Column| {
        ["failed", "error", "haserror", "errorflag"].iter().any(|name| {
            it.path.steps.last().is_some_and(|step| step.to_string().eq_ignore_ascii_case(name))
        })
    };
    let is_true = |value: &Value| value.text() == Some("true");
    if let Some(good) = flags.clone().find(is_good) {
        return Some(sign(good, Expected::value("true"), is_true));
    }
    let bad = flags.clone().find(is_bad)?;
    Some(sign(bad, Expected::value("false"), |value| !is_true(value)))
}

fn is_status(column: &Column) -> bool {
    let is_named = is_named_status(&column.name, scalars_of(column));
    column.is_scalar() && (is_named || column.is_whole()) && !holds_new_ids(column)
}

/// Values that never repeat are ids that B has made.
fn holds_new_ids(column: &Column) -> bool {
    let scalars = scalars_of(column);
    let is_serial = |it: &Scalar| it.text.parse::<u64>().is_ok_and(|number| number > 1);
    let count = scalars.clone().count();
    let are_serials = column.is_whole()
        && count > 1
        && scalars.clone().all(|it| is_serial(it) && !sounds_good(&it.text))
        && literals(scalars.clone()).len() == count;
    column.is_like_an_id() && (are_serials || are_generated(scalars))
}

fn statuses<'a>(join: &Join<'a>) -> impl Iterator<Item = &'a Column<'a>> {
    others(join).filter(|it| is_status(it))
}

fn scalars_of<'a>(column: &Column<'a>) -> impl Iterator<Item = &'a Scalar> + Clone {
    column.values.iter().filter_map(|it| it.scalar())
}

fn success_code(join: &Join, column: &Column, rows: impl Iterator<Item = usize>) -> SuccessCode {
    let beside: Vec<_> = others(join).filter(|it| it.path != column.path).collect();
    let hint = |nth: usize| {
        OutcomeHint::of(beside.iter().map(|it| OutcomeHint::of_field(&it.name, it.values[nth])))
    };
    SuccessCode::of(&column.name, rows.map(|nth| (column.values[nth].scalar(), hint(nth))))
}

fn good_in<'a>(
    column: &Column,
    scalars: impl Iterator<Item = &'a Scalar> + Clone,
    success_code: SuccessCode,
) -> Vec<&'a Scalar> {
    let mut good = good_values(scalars.clone());
    success_code.correct(&mut good, scalars);
    // Bare numbers are as often the rows that were changed, where 0 is the failure.
    good.retain(|it| !(column.is_whole() && it.text == "0"));
    good
}

fn by_code(join: &Join) -> Option<SuccessTest> {
    statuses(join).find_map(|column| {
        let success_code = success_code(join, column, 0..column.values.len());
        let good = good_in(column, scalars_of(column), success_code);
        let listed = literals(good.iter().copied());
        if !listed.is_empty() {
            let texts: HashSet<_> = good.iter().map(|it| it.text.as_str()).collect();
            let passes = |value: &Value| value.text().is_some_and(|text| texts.contains(text));
            return Some(sign(column, Expected::OneOf(listed), passes));
        }
        let is_null = |value: &Value| matches!(value, Value::Null);
        let is_zero_left_out = column.name.is_status()
            && success_code == SuccessCode::Zero
            && column.values.iter().any(|it| is_null(it))
            && scalars_of(column).any(|it| it.is_bare)
            && !column.name.is_failure();
        is_zero_left_out.then(|| sign(column, Expected::value("0"), is_null))
    })
}

/// Something that only successes have is better evidence than an error that they lack.
fn by_presence(join: &Join) -> Option<SuccessTest> {
    let is_sometimes = |it: &&Column| it.presence().any(|it| it) && it.presence().any(|it| !it);
    let is_error = |it: &&Column| it.name.is_failure() || it.name.is_reason();
    let error = others(join).filter(is_error).find(|it| it.presence().any(|is_there| !is_there));
    // A code is absent where it is 0, and may have any value where it is not.
    let is_code =
        |it: &&Column| !it.is_whole() && is_status(it) && scalars_of(it).all(|it| it.is_bare);
    let mut receipts = others(join).filter(is_sometimes).filter(|it| !is_error(it) && !is_code(it));
    let receipt = match error {
        Some(error) => receipts.find(|it| it.presence().zip(error.presence()).all(|(a, b)| a != b)),
        None => receipts.find(|it| it.is_like_an_id() || it.is_whole()),
    };
    // Where a bare row is null or prose, the prose is the error.
    let is_prose =
        |it: &Scalar| it.text.contains(' ') || !it.text.is_ascii() || sounds_bad(&it.text);
    let messages = receipt.filter(|it| it.is_whole() && scalars_of(it).any(is_prose));
    match (receipt, messages.or(error)) {
        (Some(receipt), _) if messages.is_none() => {
            Some(sign(receipt, Expected::Present, Value::is_present))
        }
        (_, error) => Some(sign(error?, Expected::Absent, |value| !value.is_present())),
    }
}

/// The value of most rows, unless it sounds like a failure.
fn usual_among<'a>(scalars: impl Iterator<Item = &'a Scalar> + Clone) -> Option<String> {
    let count = scalars.clone().count();
    let (usual, times) = most_common(scalars.filter(|it| !sounds_bad(&it.text) && it.text != "0"))?;
    (2 * times > count).then_some(usual)
}
