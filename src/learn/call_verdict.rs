//! Drafts the `reply` of a call that is one item: what a success has. All else is ERROR.

use std::collections::HashSet;

use super::bare_value;
use super::batch::{is_counted, is_echo};
use super::condition::{
    Expected, Test, all_of, good_values, is_like_a_new_id, is_named_status, literals,
};
use super::envelope::{Envelope, PROTOBUF_VOID, is_message};
use super::join::{Join, Joined};
use super::message::{self, Tone};
use super::method_words::MethodWords;
use super::names::{Name, sounds_bad, sounds_partial};
use super::outline::{Outline, OutlineNode};
use super::table::Table;
use super::value::{Scalar, Value};
use super::verdict::{self, Meaning};
use super::yaml::{self, Lines};
use super::zero_or_one::OutcomeHint;
use crate::mapping::{Path, Root, Step, is_per_call_id};

/// Fields that lie deeper belong to the data, and do not say how the call went.
const DEPTH_MAX: usize = 3;
/// A rule with a longer condition is written so that a line can be broken within it.
const SHORT_CONDITION_LEN: usize = 60;

/// Why no rule for SUCCESS can be drafted.
type Unknown = &'static str;

pub const NO_SUCCESS: Unknown = "No reply looked like a success";
const UNCLEAR_MESSAGE: Unknown = "The messages do not show which replies are successes";
const HAS_ROWS: Unknown = "The call must not be cut, but its reply lists or counts the parts that succeeded, which no rule can test";

/// What one value of a reply has in a success.
enum Sign {
    /// A reply with this is a success, unless a guard says otherwise.
    Evidence(Expected),
    /// A reply without this is none.
    Guard(Expected),
}

/// `parts` are the collections of the call. Returns why every reply is ERROR, if it is.
pub fn write(
    lines: &mut Lines,
    outline: &Outline,
    parts: &[Joined],
    method: &MethodWords,
) -> Option<Unknown> {
    let envelope = Envelope::new(Root::Reply, outline, Vec::new(), &[]);
    let mut drafter =
        CallDrafter { envelope: &envelope, outline, method, successes: envelope.samples.clone() };
    let tests = check_rows(parts, outline, &envelope).and_then(|()| drafter.tests());
    write_rule(lines, tests.as_deref().ok());
    if let Some(reason) = envelope.single_values().find(|it| Name::of(&it.path).is_reason()) {
        lines.add(format!("  reason: {}", yaml::path(&reason.path)));
    }
    tests.err()
}

/// For a method of which no reply was seen.
pub fn write_unanswered(lines: &mut Lines, is_one_way: bool) -> Option<Unknown> {
    write_rule(lines, is_one_way.then_some(&[returns_nothing()]));
    (!is_one_way).then_some(NO_SUCCESS)
}

fn write_rule(lines: &mut Lines, tests: Option<&[Test]>) {
    lines.add("reply:");
    let Some(tests) = tests else {
        return lines.guess("  verdict: ERROR", "no rule for a success could be drafted");
    };
    let condition = all_of(tests.iter().map(Test::met));
    let exceptions: Vec<_> = tests.iter().filter_map(Test::exception).collect();
    let why = "what the replies had that looked like a success";
    if exceptions.is_empty() && condition.len() <= SHORT_CONDITION_LEN {
        return lines.guess(format!("  verdict: [{{if: {condition}, then: SUCCESS}}, ERROR]"), why);
    }
    lines.add("  verdict:");
    for exception in exceptions {
        lines.add(format!("    - if: {{{exception}}}"));
        lines.add("      then: ERROR");
    }
    lines.add(format!("    - if: {condition}"));
    lines.guess("      then: SUCCESS", why);
    lines.add("    - ERROR");
}

/// On the wire a void method returns null, and so may one that returns a message when it fails.
fn returns_nothing() -> Test {
    Expected::value("null").at(&Path { root: Root::Reply, steps: Vec::new() })
}

/// A rule can ask that a list of failures be empty, but not that each part be among the successes.
fn check_rows(parts: &[Joined], outline: &Outline, envelope: &Envelope) -> Result<(), Unknown> {
    let counts_failures = envelope.single_values().any(|it| {
        Name::of(&it.path).is_failure()
            && it.values().any(|it| is_collection(it) || it.text() == Some("0"))
    });
    if !counts_failures && parts.iter().any(|it| is_counted(it.items, outline)) {
        return Err(HAS_ROWS);
    }
    let can_be_tested = |join: &Join, items: &Table| {
        let name = Name::of(&join.rows.node.path);
        match verdict::meaning(join, items, &envelope.samples).0 {
            _ if join.rows.node.path.root == Root::Thrown => true,
            Meaning::Failures(_) => true,
            _ => is_echo(join, items) && !name.is_empty() && !name.is_payload(),
        }
    };
    let all_can = parts.iter().all(|it| it.joins.iter().all(|join| can_be_tested(join, it.items)));
    if all_can { Ok(()) } else { Err(HAS_ROWS) }
}

fn is_collection(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Fields { is_map: true, .. })
}

struct CallDrafter<'a> {
    envelope: &'a Envelope<'a>,
    outline: &'a Outline<'a>,
    method: &'a MethodWords,
    /// The samples that pass the tests so far.
    successes: Vec<usize>,
}

impl<'a> CallDrafter<'a> {
    fn tests(&mut self) -> Result<Vec<Test>, Unknown> {
        let whole = *self.envelope.nodes.first().ok_or(NO_SUCCESS)?;
        if whole.values().all(|it| matches!(it, Value::Null)) {
            return Ok(vec![returns_nothing()]);
        }
        if whole.values().all(|it| it.class() == Some(PROTOBUF_VOID)) {
            return Ok(vec![Expected::value(PROTOBUF_VOID).at(&class_of(&whole.path))]);
        }
        let statuses = self.envelope.statuses(&[]);
        let nodes = self.envelope.single_values().filter(|it| is_of_the_outcome(it));
        let mut nodes: Vec<_> = nodes.collect();
        let good_status = |node: &OutlineNode| {
            let status = statuses.iter().find(|it| it.path == node.path && !it.good.is_empty());
            status.filter(|_| !node.path.steps.is_empty())
        };
        // The plainest signs come first, so that the others are read from successes only.
        nodes.sort_by_key(|it| {
            let name = Name::of(&it.path);
            (
                good_status(it).is_none(),
                !name.is_failure(),
                !name.is_success(),
                !self.is_message_beside_status(it),
                name.is_status() || name.is_reason(),
            )
        });
        let mut tests = Vec::<Test>::new();
        let mut has_evidence = false;
        for node in nodes {
            let is_within_absent = |test: &Test| {
                test.expected == Expected::Absent && node.path.steps.starts_with(&test.path.steps)
            };
            let sign = match good_status(node) {
                _ if tests.iter().any(is_within_absent) => None,
                Some(status) => Some(Sign::Evidence(Expected::OneOf(status.good.clone()))),
                None => self.sign(node, has_evidence)?,
            };
            has_evidence |= matches!(sign, Some(Sign::Evidence(_)));
            if let Some(Sign::Evidence(expected) | Sign::Guard(expected)) = sign {
                self.successes.retain(|&sample| expected.holds_for(value_in(node, sample)));
                tests.push(self.envelope.exact(&expected.at(&node.path), None));
            }
        }
        if statuses.is_empty() && self.envelope.may_hide_fields {
            tests.extend(self.envelope.unseen_statuses(true));
        } else if self.envelope.may_hide_fields {
            tests.extend(self.envelope.unseen_messages());
        }
        if has_evidence { Ok(tests) } else { Err(NO_SUCCESS) }
    }

    /// For a value that is no status with a usual code of success.
    fn sign(&self, node: &'a OutlineNode, has_evidence: bool) -> Result<Option<Sign>, Unknown> {
        let name = Name::of(&node.path);
        let values: Vec<_> = self.successes.iter().map(|&at| value_in(node, at)).collect();
        let scalars: Vec<_> = values.iter().filter_map(|it| it.scalar()).collect();
        let is_ever_absent = values.iter().any(|it| !it.is_present());
        let is_result = name.is_result();
        let is_flag = !scalars.is_empty() && scalars.iter().all(|it| it.is_flag());
        let is_number = !scalars.is_empty() && !is_flag && scalars.iter().all(|it| it.is_bare);
        if self.was_sent(node) && !is_result {
            let is_receipt = name.is_id() && !has_evidence && self.returns_what_was_sent();
            return Ok(is_receipt.then_some(Sign::Evidence(Expected::Present)));
        }
        if name.is_failure() {
            return Ok(Some(of_failure(&values, &scalars)));
        }
        if self.is_message_beside_status(node) && !values.is_empty() {
            return self.of_message_beside_status(&values).map(Some);
        }
        if !values.iter().any(|it| it.is_present()) {
            let may_report = is_result
                || name.is_status()
                || name.is_reason() && !has_evidence
                || values.iter().copied().any(is_collection);
            let may_report = may_report && !(name.is_empty() || values.is_empty());
            return Ok(may_report.then_some(Sign::Guard(Expected::Absent)));
        }
        if scalars.is_empty() {
            return Ok(self.of_holder(node, &values, is_result));
        }
        if is_result && has_evidence && !is_flag && !is_number {
            return self.of_wrapped_text(&scalars, is_ever_absent).map(Some);
        }
        let counts_rows = is_number && (name.is_success() || name.is_row_count());
        if is_result || is_flag && (name.is_success() || name.is_status()) {
            let expected = bare_value::success(&scalars, self.method).ok_or(NO_SUCCESS)?;
            return Ok(Some(Sign::Evidence(expected)));
        }
        if counts_rows {
            return Ok(Some(Sign::Evidence(Expected::Positive)));
        }
        if is_flag || is_named_status(&name, scalars.iter().copied()) {
            return self.of_unknown_status(&scalars, has_evidence, is_ever_absent).map(Some);
        }
        if name.is_reason() && !self.has_good_status() {
            return self.of_message(&name, &values, is_ever_absent).map(Some);
        }
        let field = node.path.steps.last().map(Step::to_string).unwrap_or_default();
        let is_receipt = name.is_id() && !has_evidence && !is_per_call_id(&field);
        Ok(is_receipt.then_some(Sign::Evidence(if is_number {
            Expected::Positive
        } else {
            Expected::Present
        })))
    }

    /// The `data` of a `Result<String>` whose code is good: a status of its own, an id or a message.
    fn of_wrapped_text(&self, scalars: &[&Scalar], is_ever_absent: bool) -> Result<Sign, Unknown> {
        let is_word =
            |it: &&Scalar| it.text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
        let is_prose = |it: &&Scalar| it.text.contains(' ') || !it.text.is_ascii();
        let good = literals(good_values(scalars.iter().copied()).into_iter());
        if !good.is_empty() {
            Ok(Sign::Guard(Expected::OneOf(good)))
        } else if scalars.iter().all(is_word) {
            self.of_unknown_status(scalars, true, is_ever_absent)
        } else if scalars.iter().any(|it| is_word(it) || is_prose(it)) {
            bare_value::success(scalars, self.method).map(Sign::Guard).ok_or(NO_SUCCESS)
        } else if scalars.iter().all(|it| is_like_a_new_id(&it.text)) {
            Ok(Sign::Guard(Expected::Id))
        } else {
            Ok(Sign::Guard(Expected::Present))
        }
    }

    /// An object or a collection that is there.
    fn of_holder(&self, node: &OutlineNode, values: &[&Value], is_result: bool) -> Option<Sign> {
        let rows = self.envelope.nodes.iter().find(|it| it.within(node) == Some(&[Step::Each]));
        let is_seldom_filled = rows.is_some() && values.iter().any(|it| !it.is_present());
        // Such as `outOfStock`. An empty list may as well be the failure, so it is no evidence.
        if is_seldom_filled && !is_result && !Name::of(&node.path).is_success() {
            return Some(Sign::Guard(Expected::Absent));
        }
        (is_result && !node.path.steps.is_empty()).then_some(Sign::Guard(Expected::Present))
    }

    /// A code or a flag whose meaning only the rest of the reply can tell.
    fn of_unknown_status(
        &self,
        scalars: &[&Scalar],
        has_evidence: bool,
        is_ever_absent: bool,
    ) -> Result<Sign, Unknown> {
        let may_be_good =
            |it: &&Scalar| it.is_flag() || !sounds_bad(&it.text) && !sounds_partial(&it.text);
        let values = literals(scalars.iter().copied().filter(may_be_good));
        let says_so = self.successes.iter().any(|&at| self.envelope.hint(at) == OutcomeHint::Good);
        match values.len() {
            1 if !is_ever_absent && says_so => Ok(Sign::Evidence(Expected::OneOf(values))),
            1 if has_evidence || scalars[0].is_flag() => Ok(Sign::Guard(Expected::OneOf(values))),
            _ => Err(NO_SUCCESS),
        }
    }

    /// With no status in the reply, its message stands for one.
    fn of_message(
        &self,
        name: &Name,
        values: &[&Value],
        is_ever_absent: bool,
    ) -> Result<Sign, Unknown> {
        let is_good = |it: &&&Value| OutcomeHint::of_field(name, it) == Some(OutcomeHint::Good);
        let good = literals(values.iter().filter(is_good).filter_map(|it| it.scalar()));
        match good.is_empty() {
            false => Ok(Sign::Evidence(Expected::OneOf(good))),
            true if is_ever_absent => Ok(Sign::Guard(Expected::Absent)),
            true => Err(NO_SUCCESS),
        }
    }

    fn is_message_beside_status(&self, node: &OutlineNode) -> bool {
        is_message(node) && self.has_good_status()
    }

    fn of_message_beside_status(&self, values: &[&Value]) -> Result<Sign, Unknown> {
        let sent_in = |&sample: &usize| {
            let mut texts = HashSet::new();
            let arguments = self.outline.call.iter().filter(|it| it.path.steps.len() == 1);
            arguments.for_each(|it| value_in(it, sample).gather_texts(&mut texts));
            texts
        };
        let sent: Vec<_> = self.successes.iter().map(sent_in).collect();
        let expected = message::success(values, &sent).ok_or(UNCLEAR_MESSAGE)?;
        let mut passing = values.iter().filter(|it| it.is_present() && expected.holds_for(it));
        let is_neutral = passing.any(|it| it.text().map(Tone::of) == Some(Tone::Neutral));
        if is_neutral && self.rests_on_a_zero() {
            return Err(UNCLEAR_MESSAGE);
        }
        Ok(Sign::Guard(expected))
    }

    /// Whether nothing but a code of 0 speaks for a success. For some providers that is the failure.
    fn rests_on_a_zero(&self) -> bool {
        let speaks_for_success = |node: &OutlineNode| {
            let name = Name::of(&node.path);
            let is_filled = self.successes.iter().any(|&at| value_in(node, at).is_present());
            is_filled && (name.is_success() || name.is_failure() || name.is_payload())
        };
        let mut good = self.envelope.statuses(&[]).into_iter().flat_map(|it| it.good);
        good.all(|it| it.trim_matches('"') == "0")
            && !self.envelope.nodes.iter().any(|it| speaks_for_success(it))
    }

    fn has_good_status(&self) -> bool {
        let has_flag = self.envelope.single_values().any(|it| Name::of(&it.path).is_success());
        has_flag || self.envelope.statuses(&[]).iter().any(|it| !it.good.is_empty())
    }

    /// Whether the call has a field of this name, with the same value wherever the reply has one.
    fn was_sent(&self, node: &OutlineNode) -> bool {
        let is_repeated = |sent: &OutlineNode| {
            node.found.iter().all(|it| it.value.text() == value_in(sent, it.sample).text())
        };
        let mut fields = self.outline.call.iter().filter(|it| it.wildcards() == 0);
        fields.any(|sent| sent.path.steps.last() == node.path.steps.last() && is_repeated(sent))
    }

    /// Such as `User save(User user)`.
    fn returns_what_was_sent(&self) -> bool {
        let class = |nodes: &[&'a OutlineNode]| nodes.first()?.values().find_map(Value::class);
        let returned = class(&self.envelope.nodes);
        returned.is_some() && self.outline.call.iter().any(|sent| class(&[sent]) == returned)
    }
}

/// A field such as `error`, `failCount` or `failedIds`.
fn of_failure(values: &[&Value], scalars: &[&Scalar]) -> Sign {
    let is_ever_absent = values.iter().any(|it| !it.is_present());
    let good = good_values(scalars.iter().copied().filter(|it| !it.is_flag()));
    if scalars.iter().any(|it| it.is_flag()) {
        Sign::Evidence(Expected::value("false"))
    } else if !good.is_empty() {
        Sign::Evidence(Expected::OneOf(literals(good.into_iter())))
    } else if scalars.iter().any(|it| it.is_bare) && !is_ever_absent {
        Sign::Guard(Expected::value("0"))
    } else if values.iter().copied().any(is_collection) {
        Sign::Evidence(Expected::Absent)
    } else {
        Sign::Guard(Expected::Absent)
    }
}

fn is_of_the_outcome(node: &OutlineNode) -> bool {
    node.path.steps.len() <= DEPTH_MAX
}

fn value_in<'a>(node: &OutlineNode<'a>, sample: usize) -> &'a Value {
    node.found.iter().find(|it| it.sample == sample).map_or(&Value::Null, |it| it.value)
}

fn class_of(path: &Path) -> Path {
    Path { root: path.root, steps: path.steps.iter().cloned().chain([Step::Class]).collect() }
}
