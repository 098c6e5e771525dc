//! Has `learn` draft every shape, and compares the draft with the case's own mapping.
//!
//! The table is printed by `cargo test --test shapes drafts -- --nocapture`.

use backorder::item::Verdict;
use backorder::learn::{Sample, draft};
use backorder::mapping::{Path, ReplySettings, RequestSettings};
use backorder_codec::{Reply, dubbo};
use serde::Deserialize;

use crate::cases::{self, Case};

/// With the least that each must have right in `items`, `key` and `rows` at once.
const KINDS: [(&str, usize); 4] =
    [("named-lists", 10), ("keyed-status", 3), ("by-position", 10), ("whole-batch", 1)];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Mark {
    Right,
    Partly,
    Wrong,
}

#[derive(Deserialize)]
struct Drafted {
    #[serde(default)]
    request: RequestSettings,
    reply: ReplySettings,
    on_throw: Option<ReplySettings>,
}

/// Each `from`, with how it names an item.
fn joins(reply: &ReplySettings, on_throw: Option<&ReplySettings>) -> Vec<String> {
    let rows = [reply].into_iter().chain(on_throw).flat_map(|it| &it.rows);
    let mut joins: Vec<_> = rows
        .map(|it| {
            format!("{} {:?} {:?} {}", it.from, it.key.0, it.index, it.index_base.unwrap_or(0))
        })
        .collect();
    joins.sort();
    joins
}

/// The marks for `items`, `key` and `rows`.
fn grade(case: &Case) -> anyhow::Result<[Mark; 3]> {
    let usual = Reply::Dubbo(dubbo::Reply::from_json(&case.usually)?);
    // Where a case is named for a Java method, the drafter is told that name.
    let first_word = case.name.split([',', ' ']).next().unwrap_or_default();
    let method = if first_word.starts_with(char::is_lowercase) { first_word } else { "run" };
    let call = cases::call_to(method, &case.args);
    let samples = [usual, case.answer()].map(|reply| Sample { call: call.clone(), reply });
    let draft = draft(&samples, None).map_err(anyhow::Error::msg)?;
    let yaml = draft.lines.join("\n");
    for line in draft.lines.iter().filter(|line| line.contains("SUCCESS")) {
        assert!(line.contains("# GUESS"), "{}: {line}", case.name);
    }
    let Drafted { request, reply, on_throw } = serde_saphyr::from_str(&yaml)?;
    let mapping = draft.mapping(None).map_err(anyhow::Error::msg)?;
    let successes = |sample: &Sample| {
        let judged =
            mapping.read(&sample.call).and_then(|items| items.judge(&sample.reply)).ok()?;
        let each = judged.items.iter().map(|it| it.verdict == Verdict::Success);
        // The verdict of a call that is one item stands for each of its elements.
        Some(each.cycle().take(case.verdicts.len()).collect::<Vec<_>>())
    };
    let usual = successes(&samples[0]);
    let failed = successes(&samples[1]);
    let meant: Vec<_> = case.verdicts.iter().map(|it| *it == Verdict::Success).collect();
    let is_false = |(drafted, meant): (&bool, &bool)| *drafted && !meant;
    assert!(
        !failed.iter().flatten().zip(&meant).any(is_false),
        "{}: a false SUCCESS\n{yaml}",
        case.name
    );

    if !draft.is_batch() {
        println!("{}: one item\n{yaml}\n", case.name);
        return Ok([Mark::Wrong; 3]);
    }

    let mark = |right, partly| {
        [Mark::Wrong, Mark::Partly, Mark::Right][if right { 2 } else { usize::from(partly) }]
    };
    let cut =
        |it: &RequestSettings| (it.items.clone(), it.parallel.0.clone(), it.separator.clone());
    let items = mark(cut(&request) == cut(&case.request), request.items == case.request.items);
    let (key, own_key): (&[Path], &[Path]) = (&request.key, &case.request.key);
    let reads_both = usual.is_some() && failed.is_some();
    let key = mark(
        key == own_key && request.ignore_case == case.request.ignore_case,
        reads_both && items != Mark::Wrong,
    );
    let same_joins = joins(&reply, on_throw.as_ref()) == joins(&case.reply, case.on_throw.as_ref());
    let same_verdicts = failed == Some(meant) && usual.is_some_and(|it| !it.contains(&false));
    let marks = [items, key, mark(same_joins && same_verdicts, same_joins || same_verdicts)];
    if marks != [Mark::Right; 3] {
        println!("{}: {marks:?}\n{yaml}\n", case.name);
    }
    Ok(marks)
}

#[test]
fn most_shapes_are_drafted_right_and_none_with_a_false_success() {
    let mut table = Vec::new();
    let mut falls_short = false;
    for (kind, least) in KINDS {
        let grade =
            |case: &Case| grade(case).unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let marks: Vec<_> = cases::load(kind).iter().map(grade).collect();
        let count = |of: &dyn Fn(&[Mark; 3]) -> Option<Mark>| {
            [Mark::Right, Mark::Partly, Mark::Wrong]
                .map(|mark| marks.iter().filter(|it| of(it) == Some(mark)).count())
        };
        let [items, key, rows] = [0, 1, 2].map(|part| count(&|it| Some(it[part])));
        let all = count(&|it| it.iter().copied().max());
        table.push(format!(
            "{kind}: items {items:?}, key {key:?}, rows {rows:?}, all three {all:?}"
        ));
        falls_short |= all[0] < least;
    }
    println!("[right, partly right, wrong]\n{}", table.join("\n"));
    assert!(!falls_short, "fewer are right than {KINDS:?}");
}
