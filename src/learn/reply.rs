//! Drafts a route's `reply` or `on_throw`. Every line that leads to SUCCESS is marked as a guess.

use super::join::{By, Join, Joined};
use super::names::{Name, sounds_good};
use super::outline::{Found, Outline, Place};
use super::table::Table;
use super::value::Value;
use super::verdict::{self, Meaning, literals};
use super::yaml::{self, Lines};
use crate::mapping::{Path, Root, Step};

/// A status with more values than this is something else.
const CODES_MAX: usize = 6;

/// The returned values of a method's samples, or the thrown ones.
pub struct Side<'a> {
    root: Root,
    /// The value itself comes first.
    places: Vec<&'a Place<'a>>,
    /// The collections that name no item.
    unjoined: Vec<&'a Table<'a>>,
    joins: Vec<&'a Join<'a>>,
    joined: &'a Joined<'a>,
    samples: Vec<usize>,
}

impl<'a> Side<'a> {
    pub fn new(root: Root, outline: &'a Outline, reply: &'a [Table], joined: &'a Joined) -> Self {
        let places: Vec<_> = outline.reply.iter().filter(|it| it.path.root == root).collect();
        let joins: Vec<_> =
            joined.joins.iter().filter(|it| it.rows.place.path.root == root).collect();
        let is_apart = |table: &&Table| {
            let place = table.place;
            place.path.root == root
                && place.wildcards() == 1
                && joins.iter().all(|join| join.rows.place.within(place).is_none())
        };
        let unjoined = reply.iter().filter(is_apart).collect();
        let samples = places.iter().take(1).flat_map(|it| &it.found).map(|it| it.sample).collect();
        Self { root, places, unjoined, joins, joined, samples }
    }

    pub fn write(&self, lines: &mut Lines) {
        match self.root {
            Root::Thrown if self.joins.is_empty() => return,
            Root::Thrown => lines.add("on_throw:"),
            _ => lines.add("reply:"),
        }
        let meaning = |join: &&Join| verdict::meaning(join, self.joined.items, &self.samples);
        let meanings: Vec<_> = self.joins.iter().map(meaning).collect();
        let lists_successes = self.unjoined.iter().any(|it| Name::of(&it.place.path).is_success());
        let only_failures = meanings.iter().all(|it| matches!(it.0, Meaning::Failures(_)));
        let read_if = self.read_if(only_failures && !lists_successes);
        let succeeds = only_failures && !lists_successes && read_if.is_some();
        if let Some(read_if) = &read_if {
            lines.guess(format!("  read_if: {read_if}"), "what a reply has when B did the work");
            if read_if != "always" {
                lines.add(format!(
                    "  else: {}",
                    if self.root == Root::Thrown { "ERROR" } else { "BLOCKED" }
                ));
            }
        }
        if let Some(reason) = self.fields().find(|it| Name::of(&it.path).is_reason()) {
            lines.add(format!("  reason: {}", yaml::path(&reason.path)));
        }
        if let Some(separator) = self.joins.iter().find_map(|it| it.rows.place.separator) {
            lines.add(format!("  separator: {}", yaml::quoted(&separator.to_string())));
        }
        if !self.joins.is_empty() {
            lines.add("  rows:");
            for (join, (meaning, why)) in self.joins.iter().zip(&meanings) {
                self.write_rows(lines, join, meaning, why);
            }
            self.unjoined.iter().filter(|_| !succeeds).for_each(|it| self.write_unseen(lines, it));
        }
        match (succeeds, self.joins.is_empty()) {
            (true, true) => lines
                .guess("  unmentioned: SUCCESS", "no reply names an item, so all share one fate"),
            (true, false) => lines.guess(
                "  unmentioned: SUCCESS",
                "B seems to list only failures; if it can forget an item, write BLOCKED",
            ),
            (false, true) => lines.guess(
                "  unmentioned: BLOCKED",
                "no reply looked like a success: say what one has in `read_if`",
            ),
            (false, false) => lines.add("  unmentioned: BLOCKED"),
        }
    }

    fn write_rows(&self, lines: &mut Lines, join: &Join, meaning: &Meaning, why: &str) {
        let place = join.rows.place;
        lines.add(format!("    - from: {}", yaml::path(&place.path)));
        if self.is_sometimes_absent(place) {
            lines.guess(
                "      optional: true",
                "some replies leave it out, which then means no rows",
            );
        }
        match &join.by {
            By::Key(key) => {
                let key = yaml::one_or_list(key.iter().map(|it| yaml::path(&it.path)));
                lines.add(format!("      key: {key}"));
            }
            By::Index { column, base } => {
                let line = format!("      index: {}", yaml::path(&column.path));
                lines.guess(line, "these numbers fit the places of the items");
                let doubt = base.is_none().then_some("the samples fit 1 as well");
                lines.add_or_guess(format!("      index_base: {}", base.unwrap_or(0)), doubt);
            }
            By::Order => lines
                .guess("      index: $position", "one row for each item; their order is assumed"),
        }
        if let Some(reason) =
            verdict::reason(join).filter(|_| !matches!(meaning, Meaning::Successes))
        {
            lines.add(format!("      reason: {}", yaml::path(&reason.path)));
        }
        match meaning {
            Meaning::Successes => lines.guess("      verdict: SUCCESS", why),
            Meaning::Failures(true) => lines.guess("      verdict: BLOCKED", why),
            Meaning::Failures(false) | Meaning::Unknown => lines.guess("      verdict: ERROR", why),
            Meaning::Status(condition) => {
                lines.add("      verdict:");
                lines.guess(format!("        - {{if: {condition}, then: SUCCESS}}"), why);
                lines.add("        - ERROR");
            }
        }
    }

    /// A collection of failures that no sample had anything in.
    fn write_unseen(&self, lines: &mut Lines, rows: &Table) {
        let (place, name) = (rows.place, Name::of(&rows.place.path));
        if rows.len() == 0 && name.is_failure() && self.joined.key.len() == 1 {
            lines.guess(format!("    - from: {}", yaml::path(&place.path)), "it was always empty");
            if self.is_sometimes_absent(place) {
                lines.add("      optional: true");
            }
            let key = if place.in_map { "$key" } else { "row" };
            lines
                .guess(format!("      key: {key}"), "if this is wrong, such a reply is unreadable");
            if place.in_map {
                lines.add("      reason: row");
            }
            lines.add("      verdict: ERROR");
        }
    }

    fn is_sometimes_absent(&self, rows: &Place) -> bool {
        let holder = holder_of(&rows.path);
        let holder = self.places.iter().find(|it| it.path == holder);
        let there =
            holder.iter().flat_map(|it| it.values()).filter(|it| !matches!(it, Value::Null));
        there.count() < self.samples.len() && holder.is_some_and(|it| !it.path.steps.is_empty())
    }

    /// The places with one value in a reply, apart from those that hold rows.
    fn fields(&self) -> impl Iterator<Item = &'a Place<'a>> {
        let holds_rows =
            |place: &Place| self.joins.iter().any(|it| it.rows.place.within(place).is_some());
        let fields = self.places.iter().copied();
        fields.filter(move |it| it.wildcards() == 0 && it.separator.is_none() && !holds_rows(it))
    }

    fn has_rows(&self, sample: usize) -> bool {
        self.joins.iter().any(|join| join.rows.counts[sample] > 0)
    }

    /// Where silence is to mean success, whatever might report a failure must be empty too.
    fn read_if(&self, silence_succeeds: bool) -> Option<String> {
        let whole = self.places.first()?;
        if self.root == Root::Thrown {
            let with_rows = whole.found.iter().filter(|it| self.has_rows(it.sample));
            let class = with_rows.filter_map(|it| it.value.class()).next()?;
            return Some(format!("{{thrown.$class: {}}}", yaml::text(class)));
        }
        let mut tests = Vec::new();
        for place in self.fields() {
            match self.status_test(place) {
                Some(Some(test)) => tests.push((place.path.clone(), test)),
                // It has a status, and no sample shows the good one.
                Some(None) if self.joins.is_empty() => return None,
                _ if silence_succeeds => {
                    tests
                        .extend(self.silence_test(place).map(|it| (place.path.clone(), it.into())));
                }
                _ => {}
            }
        }
        let is_suspect = |it: &&&Table| it.len() == 0 || Name::of(&it.place.path).is_failure();
        for table in self.unjoined.iter().filter(is_suspect).filter(|_| silence_succeeds) {
            let holder = holder_of(&table.place.path);
            if tests.iter().all(|(path, _)| *path != holder) {
                tests.push((holder, "{present: false}".into()));
            }
        }
        let is_void = whole.values().all(|it| matches!(it, Value::Null));
        if tests.is_empty() {
            return (silence_succeeds && (is_void || !self.joins.is_empty()))
                .then(|| "always".into());
        }
        let tests: Vec<_> =
            tests.iter().map(|it| format!("{}: {}", yaml::path(&it.0), it.1)).collect();
        Some(format!("{{{}}}", tests.join(", ")))
    }

    /// None if this is no status. A reply that has rows must pass, even if its status says "failed".
    fn status_test(&self, place: &Place) -> Option<Option<String>> {
        let name = Name::of(&place.path);
        let scalars = || place.found.iter().filter_map(|it| Some((it.sample, it.value.scalar()?)));
        let is_flag = scalars().all(|(_, it)| it.is_bare && it.text.parse::<bool>().is_ok());
        let is_status =
            name.is_status() || place.path.steps.is_empty() || is_flag && name.is_success();
        if scalars().next().is_none() || !is_status || self.counts_the_items(place) {
            return None;
        }
        // A bare 0 is as likely the number of rows written.
        let is_good =
            |text: &str| text == "true" || sounds_good(text) && !(name.is_empty() && text == "0");
        let passing = scalars().filter(|(sample, it)| is_good(&it.text) || self.has_rows(*sample));
        let mut passing = literals(passing.map(|it| it.1));
        // fastjson2 leaves out a code of 0, so only the bad ones are seen.
        let is_code = !is_flag && place.path.steps.len() == 1 && scalars().all(|it| it.1.is_bare);
        let is_zero_left_out =
            is_code && passing.is_empty() && place.found.len() < self.samples.len();
        let has_rows_without = |&at: &usize| self.has_rows(at) && scalars().all(|it| it.0 != at);
        if is_zero_left_out || self.samples.iter().any(has_rows_without) {
            passing.push("null".into());
        }
        let says_nothing = is_flag && passing.len() > 1 || passing.len() > CODES_MAX;
        (!says_nothing).then(|| (!passing.is_empty()).then(|| yaml::one_or_list(passing)))
    }

    fn counts_the_items(&self, place: &Place) -> bool {
        let sent = |it: &Found| self.joined.items.counts[it.sample];
        let agrees = |it: &&Found| it.value.text().is_some_and(|text| text.parse() == Ok(sent(it)));
        let agreeing = place.found.iter().filter(agrees);
        let name = Name::of(&place.path);
        agreeing.clone().any(|it| sent(it) > 1 || name.is_count() || name.is_empty())
            && 2 * agreeing.count() >= place.found.len()
            && !name.is_failure()
    }

    /// What a field must be for a reply that names no item to mean success.
    fn silence_test(&self, place: &Place) -> Option<&'static str> {
        let name = Name::of(&place.path);
        let ever = |text: &str| place.values().any(|it| it.text() == Some(text));
        let is_empty_with = |sample: usize| {
            place.found.iter().all(|it| it.sample != sample || !it.value.is_present())
        };
        let (with_rows, without): (Vec<usize>, Vec<usize>) =
            self.samples.iter().partition(|&&it| self.has_rows(it));
        let is_whole = self.joins.is_empty();
        if name.is_failure() && is_whole && (ever("0") || ever("false")) {
            Some(if ever("0") { "0" } else { "false" })
        } else if name.is_failure() {
            let is_empty = with_rows.iter().all(|&it| is_empty_with(it))
                && (!is_whole || without.iter().any(|&it| is_empty_with(it)));
            is_empty.then_some("{present: false}")
        } else if is_whole && self.counts_the_items(place) {
            Some("$sent")
        } else {
            let is_receipt = name.is_id()
                && place.values().any(Value::is_present)
                && with_rows.iter().all(|&it| !is_empty_with(it));
            is_receipt.then_some("{present: true}")
        }
    }
}

/// The collection or string that holds the elements at `path`.
fn holder_of(path: &Path) -> Path {
    let steps = path.steps.iter().take_while(|it| matches!(it, Step::Name { .. }));
    Path { root: path.root, steps: steps.cloned().collect() }
}
