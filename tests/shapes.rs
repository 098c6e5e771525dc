//! Runs every case under tests/shapes through Hessian2: the verdicts, and the call that is resent.

#[path = "shapes/cases.rs"]
mod cases;
#[path = "shapes/drafts.rs"]
mod drafts;
#[path = "shapes/learning.rs"]
mod learning;
#[path = "shapes/merging/mod.rs"]
mod merging;
#[path = "shapes/methods.rs"]
mod methods;

use backorder::item::{Position, Verdict};
use backorder::mapping::{Cut, Mapping};
use cases::Case;

fn run(case: &Case) -> anyhow::Result<()> {
    let mapping = Mapping::new(&case.request, &case.reply, case.on_throw.as_ref(), None)?;
    let items = mapping.read(&case.call())?;
    let verdicts: Vec<_> = items.judge(&case.answer())?.items.iter().map(|it| it.verdict).collect();
    assert_eq!(verdicts, case.verdicts, "{}", case.name);
    let mut release_call = mapping.read(&case.call())?;
    release_call.release_call();
    assert_eq!(release_call.judge(&case.answer()), items.judge(&case.answer()), "{}", case.name);

    let open = (0..).zip(verdicts).filter(|(_, verdict)| *verdict != Verdict::Success);
    let mut keep: Vec<Position> =
        case.keep.clone().unwrap_or_else(|| open.map(|it| it.0).collect());
    if keep.is_empty() {
        keep.extend(0..items.len() as Position);
    }
    let hashes = items.hashes().to_vec();
    let resent =
        items.cut(&Cut { keep: &keep, patches: &[], timeout_ms: 1000, now: 0, id_seed: None })?;
    let expected = cases::call(case.resend.as_ref().unwrap_or(&case.args));
    let args = |call| mapping.call_json(call, &[]).map(|call| call["args"].to_string());
    assert_eq!(args(&resent)?, args(&expected)?, "{}", case.name);

    let kept: Vec<_> = keep.iter().filter_map(|&at| hashes.get(at as usize).copied()).collect();
    assert_eq!(mapping.read(&resent)?.hashes(), kept, "{}: an item changed", case.name);
    Ok(())
}

fn run_all(kind: &str) {
    let cases = cases::load(kind);
    assert!(!cases.is_empty());
    for case in &cases {
        run(case).unwrap_or_else(|error| panic!("{}: {error}", case.name));
    }
}

#[test]
fn named_lists() {
    run_all("named-lists");
}

#[test]
fn keyed_status() {
    run_all("keyed-status");
}

#[test]
fn by_position() {
    run_all("by-position");
}

#[test]
fn whole_batch() {
    run_all("whole-batch");
}
