//! A test that holds only because its field is not on the wire, and so may have a wrong name.
//!
//! fastjson2 leaves out an `int` of 0 and a `boolean` of false, and sends no list of a class's
//! fields. So `status: 0` holds for a bean that has no `status`, as `{present: false}` does in any
//! map. Only the field that was meant can reveal the wrong name, and it is there just when it
//! reports a failure.

use backorder_codec::{Kind, NodeId, Tree};

use super::path::{Path, Step};
use super::unreadable::Unreadable;
use super::view::{FIELDS_MAX, View};

/// Words that go before `code`, `status` or `state` in the name of an outcome, and in no other
/// name.
const OUTCOMES: &[&str] = &[
    "", "api", "biz", "err", "error", "fail", "http", "res", "resp", "response", "result", "ret",
    "return", "rsp", "rtn", "status", "sub",
];
const NUMBERS: &[&str] = &["errno", "errorno", "ret", "rc"];
const FLAGS: &[&str] = &["error", "errors", "haserror", "haserrors", "iserror", "fail", "failed"];
const FAILURES: &[&str] = &["err", "fail", "fault", "exception"];
const COUNTS: &[&str] = &["count", "cnt", "num", "total", "size"];
const NAME_LEN_MAX: usize = 48;

/// What a test took an absent field for.
#[derive(Clone, Copy)]
pub enum AssumedValue {
    Zero,
    Nothing,
}

/// A field that seems to report a failure, beside one that is absent.
pub struct WrongNameHint {
    path: String,
    candidate: String,
}

impl WrongNameHint {
    pub fn of(view: View, path: &Path, holder: NodeId, taken: AssumedValue) -> Option<Self> {
        let tree = view.tree;
        let Step::Name { name: tested, .. } = path.steps.last()? else { return None };
        let own = &mut [0; NAME_LEN_MAX];
        let other = &mut [0; NAME_LEN_MAX];
        let tested = plain(tested, own);
        let candidate = tree.children(holder).take(FIELDS_MAX).find_map(|child| {
            let name = tree.field_name(child.slot)?;
            let other = plain(&name, other);
            let kind = tree.kind(child.node);
            let may_be_meant = match taken {
                AssumedValue::Zero => may_be_the_zero(tested, other, kind),
                AssumedValue::Nothing => may_be_the_failure(tested, other, kind),
            };
            (may_be_meant && !view.names.contains(&*name) && is_bad(tree, child.node))
                .then_some(name)
        })?;
        Some(Self { path: path.to_string(), candidate: candidate.into() })
    }
}

/// The name in lower case, without underscores. This function runs for every row, so it allocates
/// nothing.
fn plain<'b>(name: &str, buffer: &'b mut [u8; NAME_LEN_MAX]) -> &'b str {
    let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
    let mut len = 0;
    for (to, letter) in buffer.iter_mut().zip(letters) {
        *to = letter.to_ascii_lowercase();
        len += 1;
    }
    str::from_utf8(&buffer[..len]).unwrap_or_default()
}

fn may_be_the_zero(tested: &str, other: &str, kind: Kind) -> bool {
    let is_outcome = |end| other.strip_suffix(end).is_some_and(|start| OUTCOMES.contains(&start));
    match kind {
        Kind::Bool => FLAGS.contains(&other) || is_typo(tested, other),
        Kind::Number => {
            ["code", "status", "state"].into_iter().any(is_outcome)
                || NUMBERS.contains(&other)
                || [tested, other].into_iter().all(|name| is_failure(name) && is_count(name))
                || is_typo(tested, other)
        }
        // As text, a status may say anything.
        _ => is_outcome("code"),
    }
}

fn may_be_the_failure(tested: &str, other: &str, kind: Kind) -> bool {
    // A count of failed items is no failure of the call.
    let is_tally = kind == Kind::Number && !other.ends_with("code");
    (is_failure(tested) && is_failure(other) && !is_tally) || is_typo(tested, other)
}

fn is_failure(name: &str) -> bool {
    let name = ["has", "is"].iter().find_map(|verb| name.strip_prefix(verb)).unwrap_or(name);
    FAILURES.iter().any(|stem| name.starts_with(stem))
}

fn is_count(name: &str) -> bool {
    COUNTS.iter().any(|word| name.ends_with(word))
}

/// Whether two long names differ by up to two letters. A typo of one letter is caught wherever a
/// field is absent.
fn is_typo(one: &str, other: &str) -> bool {
    one.len().min(other.len()) >= 6
        && one.len().abs_diff(other.len()) <= 2
        && one[..1] == other[..1]
        && !one.ends_with(|last: char| last.is_ascii_digit())
        && strsim::osa_distance(one, other) <= 2
}

fn is_bad(tree: &Tree, node: NodeId) -> bool {
    tree.text(node).map_or(tree.len(node) > 0, |text| !is_good(&text))
}

/// Whether a code or a status is one of the usual ones for success.
pub fn is_good(text: &str) -> bool {
    let is = |word: &&str| word.eq_ignore_ascii_case(text);
    text.bytes().all(|digit| digit == b'0')
        || ["200", "false", "ok", "success", "成功"].iter().any(is)
}

impl From<WrongNameHint> for Unreadable {
    fn from(WrongNameHint { path, candidate }: WrongNameHint) -> Self {
        Self::at(
            path,
            format_args!(
                "it is not on the wire, so it is empty or no field at all; did you mean `{candidate}`? \
                 If both are real, name `{candidate}` anywhere in the mapping, as `reason` for one"
            ),
        )
    }
}
