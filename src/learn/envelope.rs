//! What a reply has beside its rows, and which of that a later reply must have to be understood.

use super::condition::{
    CODES_MAX, Expected, Test, are_generated, good_values, is_named_status, literals, most_common,
};
use super::join::Join;
use super::message;
use super::names::{Name, sounds_bad, sounds_partial};
use super::outline::{Occurrence, Outline, OutlineNode};
use super::value::{Scalar, Value};
use super::zero_or_one::{OutcomeHint, SuccessCode};
use crate::mapping::{Packing, Path, Root, Step};

pub const PROTOBUF_VOID: &str = "google.protobuf.Empty";

/// The returned values of a method's samples, or the thrown ones.
pub struct Envelope<'a> {
    /// The value itself comes first.
    pub nodes: Vec<&'a OutlineNode<'a>>,
    pub joins: Vec<&'a Join<'a>>,
    pub samples: Vec<usize>,
    /// A later reply may have fields that no sample showed, since zeros and nulls are left out.
    pub may_hide_fields: bool,
    root: Root,
    /// How many items each sample sent. Empty if the call is the item.
    sent: &'a [usize],
    /// See [`Outline::omits_zeros`].
    omits_zeros: bool,
}

/// A code or a flag on the whole call. Each list of values holds the one before it.
pub struct Status {
    pub path: Path,
    /// All went well.
    pub good: Vec<String>,
    /// B did the work, and its rows tell the rest.
    pub understood: Vec<String>,
    /// B's rows can be read, whatever became of the other items.
    pub readable: Vec<String>,
    /// The samples in which the status has none of these values.
    refused: Vec<usize>,
}

/// What a field that is no status must be.
pub struct Field {
    pub test: Test,
    /// The test applies only to a reply that names no item.
    pub only_without_rows: bool,
    /// The field is evidence of success. Other fields only rule it out.
    pub is_evidence: bool,
}

impl<'a> Envelope<'a> {
    pub fn new(root: Root, outline: &'a Outline, joins: Vec<&'a Join>, sent: &'a [usize]) -> Self {
        let nodes: Vec<_> = outline.reply.iter().filter(|it| it.path.root == root).collect();
        let whole = nodes.iter().take(1).flat_map(|it| &it.found);
        let samples = whole.clone().map(|it| it.sample).collect();
        let omits_zeros = outline.omits_zeros;
        let is_open = |found: &Occurrence| match found.value {
            Value::Fields { is_map, .. } => *is_map || omits_zeros,
            _ => false,
        };
        let is_collection = nodes.get(1).is_some_and(|it| it.is_elements());
        let may_hide_fields = !is_collection && whole.clone().any(is_open);
        Self { nodes, joins, samples, may_hide_fields, root, sent, omits_zeros }
    }

    /// A route reads an absent field as 0 until it has seen one written. The samples may already have.
    pub fn exact(&self, test: &Test, rows: Option<&OutlineNode>) -> Test {
        let Expected::OneOf(values) = &test.expected else { return test.clone() };
        let to_row = rows.map_or(&[][..], |rows| &rows.path.steps);
        let steps = [to_row, &test.path.steps].concat();
        let node = self.nodes.iter().find(|it| it.path.steps == steps);
        let is_zero = |text: &str| matches!(text, "0" | "false");
        let is_boxed = self.omits_zeros
            && !test.path.steps.is_empty()
            && node.is_some_and(|it| it.values().filter_map(Value::text).any(is_zero));
        let wants_zero = values.iter().any(|it| is_zero(it.trim_matches('"')));
        if is_boxed && wants_zero && !values.iter().any(|it| it == "null") {
            return Expected::Written(values.clone()).at(&test.path);
        }
        test.clone()
    }

    /// The usual names of a status, which a reply that went well may have left out.
    pub fn unseen_statuses(&self, silence_succeeds: bool) -> Vec<Test> {
        let good = || Expected::OneOf(["null", "0", "200"].map(String::from).into());
        let mut names = vec![("code", good())];
        if silence_succeeds {
            names.extend([("status", good()), ("error", Expected::Absent)]);
        }
        self.unseen(names)
    }

    /// The usual names of a message, which a reply with a good status may have left out.
    pub fn unseen_messages(&self) -> Vec<Test> {
        let has_one = self.single_values().any(|it| it.path.steps.len() == 1 && is_message(it));
        let names = if has_one { &[][..] } else { &["error", "message", "msg"] };
        self.unseen(names.iter().map(|name| (*name, Expected::Absent)).collect())
    }

    fn unseen(&self, names: Vec<(&str, Expected)>) -> Vec<Test> {
        let tests = names.into_iter().map(|(name, expected)| {
            expected.at(&Path { root: self.root, steps: vec![Step::name(name)] })
        });
        tests.filter(|test| self.nodes.iter().all(|it| it.path != test.path)).collect()
    }

    /// The nodes with one value in a reply, apart from those that hold rows.
    pub fn single_values(&self) -> impl Iterator<Item = &'a OutlineNode<'a>> {
        let nodes = self.nodes.iter().copied();
        nodes.filter(|it| it.wildcards() == 0 && it.separator.is_none() && !self.holds_rows(it))
    }

    fn holds_rows(&self, node: &OutlineNode) -> bool {
        self.joins.iter().any(|it| it.rows.node.within(node).is_some())
    }

    pub fn has_rows(&self, sample: usize) -> bool {
        self.joins.iter().any(|join| join.rows.counts[sample] > 0)
    }

    /// `flawless` are the samples whose rows show no item as failed or forgotten.
    pub fn statuses(&self, flawless: &[usize]) -> Vec<Status> {
        self.single_values().filter_map(|node| self.status(node, flawless)).collect()
    }

    fn status(&self, node: &OutlineNode, flawless: &[usize]) -> Option<Status> {
        let name = Name::of(&node.path);
        let found = || node.found.iter().filter_map(|it| Some((it.sample, it.value.scalar()?)));
        let scalars = || found().map(|(_, scalar)| scalar);
        let is_flag = scalars().all(Scalar::is_flag);
        let is_named = is_named_status(&name, scalars()) && !(is_flag && name.is_failure());
        let is_status = is_named || node.path.steps.is_empty() || is_flag && name.is_success();
        if !is_status
            || !node.values().any(|it| it.scalar().is_some() && it.is_present())
            || self.counts_the_items(node)
            || name.is_id() && are_generated(scalars())
        {
            return None;
        }
        let with_rows = || found().filter(|it| self.has_rows(it.0)).map(|(_, scalar)| scalar);
        let scalar_in = |sample: usize| found().find(|it| it.0 == sample).map(|it| it.1);
        let value_in = |sample: usize| {
            literals(scalar_in(sample).into_iter()).pop().unwrap_or_else(|| "null".into())
        };
        // fastjson2 leaves out a code of 0, so only the others are seen.
        let is_code = !is_flag && !node.path.steps.is_empty() && scalars().all(|it| it.is_bare);
        let is_zero_left_out = is_code && self.is_ever_omitted(node);
        let has_rows_without =
            self.samples.iter().any(|&at| self.has_rows(at) && scalar_in(at).is_none());
        let seen = self.samples.iter().map(|&at| (scalar_in(at), self.hint(at)));
        let seen = seen.filter(|it| it.0.is_some() || is_zero_left_out || has_rows_without);
        let success_code = if is_flag { SuccessCode::Zero } else { SuccessCode::of(&name, seen) };
        let trusts_absence = success_code == SuccessCode::Zero;

        let mut good = good_for_a_call(scalars(), &name);
        success_code.correct(&mut good, scalars());
        let mut good = literals(good.into_iter());
        if good.is_empty() && trusts_absence && (is_zero_left_out || has_rows_without && !is_flag) {
            good.push("null".into());
        }
        // The one code under which B reports on items, such as 1 or 10000, means success only if
        // it, and no other code, also came when all seemed well. Otherwise it means a partial
        // failure.
        if good.is_empty() && literals(with_rows()).len() == 1 {
            let is_neutral = |it: &Scalar| !sounds_bad(&it.text) && !sounds_partial(&it.text);
            let seems_well = |&at: &usize| {
                self.hint(at) != OutcomeHint::Bad
                    && scalar_in(at).map_or(is_zero_left_out, is_neutral)
            };
            let mut when_well: Vec<_> =
                flawless.iter().copied().filter(seems_well).map(value_in).collect();
            when_well.dedup();
            if when_well == literals(with_rows()) {
                good = when_well;
            }
        }
        let partial = found().filter(|(sample, it)| {
            self.has_rows(*sample) && (it.text == "false" || self.says_partial(*sample))
        });
        let mut partial = literals(partial.map(|(_, scalar)| scalar));
        if has_rows_without && trusts_absence {
            partial.push("null".into());
        }
        let understood = union(&good, partial);
        let mut beside_rows = literals(with_rows());
        if has_rows_without {
            beside_rows.push("null".into());
        }
        let readable = union(&understood, beside_rows);
        let mut refused = self.samples.clone();
        refused.retain(|&sample| !readable.contains(&value_in(sample)));
        Some(Status { path: node.path.clone(), good, understood, readable, refused })
    }

    pub fn hint(&self, sample: usize) -> OutcomeHint {
        OutcomeHint::of(self.single_values().map(|node| {
            let found = node.found.iter().find(|it| it.sample == sample)?;
            OutcomeHint::of_field(&Name::of(&node.path), found.value)
        }))
    }

    fn says_partial(&self, sample: usize) -> bool {
        let statuses = self.single_values().filter(|it| Name::of(&it.path).is_status());
        let mut found = statuses.flat_map(|it| &it.found).filter(|it| it.sample == sample);
        found.any(|it| it.value.text().is_some_and(sounds_partial))
    }

    /// Whether an object that could have had this field came without it.
    fn is_ever_omitted(&self, node: &OutlineNode) -> bool {
        let is_holder = |it: &&&OutlineNode| node.within(it).is_some_and(|steps| steps.len() == 1);
        let holders = self.nodes.iter().filter(is_holder).flat_map(|it| it.values());
        node.found.len() < holders.filter(|it| matches!(it, Value::Fields { .. })).count()
    }

    fn counts_the_items(&self, node: &OutlineNode) -> bool {
        if self.sent.is_empty() {
            return false;
        }
        let sent = |it: &Occurrence| self.sent[it.sample];
        let agrees =
            |it: &&Occurrence| it.value.text().is_some_and(|text| text.parse() == Ok(sent(it)));
        let agreeing = node.found.iter().filter(agrees);
        let name = Name::of(&node.path);
        agreeing.clone().any(|it| sent(it) > 1 || name.is_count() || name.is_empty())
            && 2 * agreeing.count() >= node.found.len()
            && !name.is_failure()
    }

    /// `silence_succeeds` if an item that no row names is to be closed.
    pub fn fields(&self, statuses: &[Status], silence_succeeds: bool) -> Vec<Field> {
        let mut samples = self.samples.clone();
        samples.retain(|sample| statuses.iter().all(|it| !it.refused.contains(sample)));
        let mut fields = self.holders_of_rows(&samples);
        for node in self.single_values() {
            let is_settled = |field: &Field| {
                field.test.expected == Expected::Absent
                    && node.path.steps.starts_with(&field.test.path.steps)
            };
            if statuses.iter().any(|it| it.path == node.path) || fields.iter().any(is_settled) {
                continue;
            }
            let seen = FieldValues::of(node, &samples, self);
            let field = seen.of_failure().or_else(|| seen.of_flag());
            let field = field.or_else(|| self.of_success(&seen).filter(|_| silence_succeeds));
            let is_guard = silence_succeeds && !statuses.is_empty() && is_message(node);
            let field = field.or_else(|| is_guard.then(|| seen.of_message()));
            fields.extend(field.or_else(|| seen.of_text().filter(|_| statuses.is_empty())));
        }
        fields
    }

    /// A null in place of the object that holds the rows is not a report of no rows.
    fn holders_of_rows(&self, samples: &[usize]) -> Vec<Field> {
        let is_list = |node: &OutlineNode| {
            self.joins.iter().any(|it| list_of(&it.rows.node.path) == node.path)
        };
        let holders = self.nodes.iter().filter(|it| it.wildcards() == 0 && self.holds_rows(it));
        let holders = holders.filter(|it| !is_list(it) && it.separator.is_none());
        let seen = holders.map(|node| FieldValues::of(node, samples, self));
        let seen = seen.filter(|it| !it.is_ever_absent());
        seen.map(|it| it.field(Expected::Present)).collect()
    }

    /// Beside a good code, a number that is never above that of the items may count those that passed.
    fn of_number(&self, seen: &FieldValues) -> Option<Field> {
        let numbers = seen.node.found.iter().filter_map(|it| {
            let number: usize = it.value.scalar().filter(|it| it.is_bare)?.text.parse().ok()?;
            Some(self.sent.get(it.sample).is_some_and(|&sent| number <= sent))
        });
        let may_count = numbers.reduce(|a, b| a && b).filter(|_| !seen.name.is_empty())?;
        Some(seen.field(if may_count { Expected::value("$sent") } else { Expected::Positive }))
    }

    /// A count of all the items, or a receipt.
    fn of_success(&self, seen: &FieldValues) -> Option<Field> {
        if self.counts_the_items(seen.node) {
            return Some(Field {
                is_evidence: true,
                ..seen.without_rows(Expected::value("$sent"))
            });
        }
        let may_be_number =
            self.joins.is_empty() && (seen.name.is_result() || seen.name.is_success());
        if let Some(number) = self.of_number(seen).filter(|_| may_be_number) {
            return Some(number);
        }
        let is_receipt = seen.name.is_id() && seen.with_rows.iter().all(|it| it.is_present());
        is_receipt.then(|| Field { is_evidence: true, ..seen.field(Expected::Present) })
    }
}

/// The values of one field in the replies that pass their statuses.
struct FieldValues<'a> {
    node: &'a OutlineNode<'a>,
    name: Name,
    with_rows: Vec<&'a Value>,
    without_rows: Vec<&'a Value>,
}

impl<'a> FieldValues<'a> {
    fn of(node: &'a OutlineNode<'a>, samples: &[usize], envelope: &Envelope) -> Self {
        let values = |has_rows: bool| {
            let samples = samples.iter().filter(|&&it| envelope.has_rows(it) == has_rows);
            let found = samples.map(|&sample| node.found.iter().find(|it| it.sample == sample));
            found.map(|it| it.map_or(&Value::Null, |found| found.value)).collect()
        };
        let name = Name::of(&node.path);
        Self { node, name, with_rows: values(true), without_rows: values(false) }
    }

    fn values(&self) -> impl Iterator<Item = &'a Value> + Clone {
        self.with_rows.iter().chain(&self.without_rows).copied()
    }

    fn scalars(&self) -> impl Iterator<Item = &'a Scalar> + Clone {
        self.values().filter_map(Value::scalar)
    }

    fn is_ever_absent(&self) -> bool {
        self.values().any(|it| !it.is_present())
    }

    fn field(&self, expected: Expected) -> Field {
        Field { test: expected.at(&self.node.path), only_without_rows: false, is_evidence: false }
    }

    fn without_rows(&self, expected: Expected) -> Field {
        Field { only_without_rows: true, ..self.field(expected) }
    }

    /// Whatever was always empty may be where B reports a failure.
    fn of_failure(&self) -> Option<Field> {
        let is_failure = self.name.is_failure();
        if !self.values().any(Value::is_present) {
            let is_list = self.values().any(|it| !matches!(it, Value::Null | Value::Scalar(_)));
            let is_evidence = is_failure || is_list || self.node.path.steps.is_empty();
            return Some(Field { is_evidence, ..self.field(Expected::Absent) });
        }
        if !is_failure {
            return None;
        }
        let zero = self.scalars().find(|it| matches!(it.text.as_str(), "0" | "false"));
        let is_text = self.scalars().any(|it| !it.is_bare);
        let expected = match zero {
            Some(zero) => Expected::value(&zero.text),
            // Such as `errorMessage: ok`.
            None if is_text && !self.is_ever_absent() && !self.without_rows.is_empty() => {
                return None;
            }
            None if self.scalars().any(Scalar::is_flag) => Expected::value("false"),
            None if self.scalars().any(|it| it.is_bare) && !self.is_ever_absent() => {
                Expected::value("0")
            }
            None => Expected::Absent,
        };
        let is_filled =
            |value: &&Value| value.is_present() && !matches!(value.text(), Some("0" | "false"));
        let only_without_rows = self.with_rows.iter().any(is_filled);
        Some(Field { only_without_rows, is_evidence: true, ..self.field(expected) })
    }

    /// The `data` of a `Result<Boolean>`, or a flag that never changed.
    fn of_flag(&self) -> Option<Field> {
        if self.scalars().next().is_none() || !self.scalars().all(Scalar::is_flag) {
            return None;
        }
        if self.name.is_payload() {
            return Some(self.without_rows(Expected::value("true")));
        }
        let values = literals(self.scalars());
        (values.len() == 1 && !self.is_ever_absent()).then(|| self.field(Expected::OneOf(values)))
    }

    /// A message beside a good status.
    fn of_message(&self) -> Field {
        let values =
            if self.without_rows.is_empty() { &self.with_rows } else { &self.without_rows };
        self.without_rows(message::success(values, &[]).unwrap_or(Expected::Absent))
    }

    /// With no status in the reply, a message or a code of an unknown name may stand for one.
    fn of_text(&self) -> Option<Field> {
        let silent = self.without_rows.iter().filter_map(|it| it.scalar());
        if self.name.is_reason() || self.name.is_failure() {
            let good = literals(good_values(silent.clone()).into_iter());
            let usual = most_common(silent.filter(|it| !sounds_bad(&it.text)));
            let expected = match usual {
                _ if self.is_ever_absent() => Expected::Absent,
                _ if !good.is_empty() => Expected::OneOf(good),
                Some((usual, _)) => Expected::value(&usual),
                None => Expected::Absent,
            };
            return Some(self.without_rows(expected));
        }
        let values = literals(self.scalars());
        let is_constant = values.len() == 1
            && !self.is_ever_absent()
            && (self.scalars().count() > 1 || !good_values(self.scalars()).is_empty());
        let is_measure = self.name.is_count() || self.name.is_time() || self.name.is_success();
        let may_vary = is_measure || self.name.is_origin() || self.name.is_id();
        (is_constant && !may_vary).then(|| self.field(Expected::OneOf(values)))
    }
}

impl Status {
    /// What `read_if` asks of the status, unless it has too many values to list.
    pub fn read_if(&self) -> Option<Test> {
        let is_listed = (1..=CODES_MAX).contains(&self.readable.len());
        is_listed.then(|| Expected::OneOf(self.readable.clone()).at(&self.path))
    }
}

/// Whether the field of a reply says in words how the call went.
pub fn is_message(node: &OutlineNode) -> bool {
    let name = Name::of(&node.path);
    let is_text =
        |it: &Value| matches!(it, Value::Null) || it.scalar().is_some_and(|it| !it.is_bare);
    (name.is_message() || name.is_reason() && node.path.steps.len() == 1)
        && node.values().all(is_text)
}

/// Beside 0 or 200, a code such as 201 is as often a refusal.
fn good_for_a_call<'a>(
    scalars: impl Iterator<Item = &'a Scalar> + Clone,
    name: &Name,
) -> Vec<&'a Scalar> {
    let mut good = good_values(scalars);
    // A bare 0 is as likely the number of rows written.
    good.retain(|it| !(name.is_empty() && it.text == "0"));
    let number = |scalar: &Scalar| scalar.text.parse::<u32>().ok();
    let least = good.iter().filter_map(|it| number(it)).min();
    good.retain(|it| number(it).is_none() || number(it) == least);
    good
}

fn union(first: &[String], mut second: Vec<String>) -> Vec<String> {
    second.retain(|value| !first.contains(value));
    [first.to_vec(), second].concat()
}

/// The outermost collection on the way to the rows at `path`.
pub fn list_of(path: &Path) -> Path {
    let is_before = |step: &&Step| !matches!(step, Step::Each | Step::Unpack(Packing::Split));
    Path { root: path.root, steps: path.steps.iter().take_while(is_before).cloned().collect() }
}
