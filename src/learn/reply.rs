//! Drafts a route's `reply` or `on_throw`.
//!
//! Only what the samples made plain is closed or resent, and whatever else a later reply has is ERROR.
//! Every line that leads to SUCCESS is marked as a guess.

use super::condition::{Expected, Test, all_of};
use super::envelope::{Envelope, Field, PROTOBUF_VOID, Status, list_of};
use super::join::{Join, JoinBy, Joined};
use super::names::Name;
use super::outline::{Outline, OutlineNode};
use super::table::Table;
use super::value::Value;
use super::verdict::{self, Meaning};
use super::yaml::{self, Lines};
use crate::mapping::{Path, Root, Step};

/// The returned values of a method's samples, or the thrown ones.
pub struct ReplyDrafter<'a> {
    root: Root,
    envelope: Envelope<'a>,
    /// The collections that name no item.
    unjoined: Vec<&'a Table<'a>>,
    joined: &'a Joined<'a>,
}

/// What becomes of an item that no row names, in a reply that is understood.
#[derive(Clone, Copy, PartialEq)]
enum Unmentioned {
    /// B lists only failures, or nothing.
    Succeeded,
    /// B lists its successes.
    Forgotten,
    Unknown,
}

impl<'a> ReplyDrafter<'a> {
    pub fn new(root: Root, outline: &'a Outline, reply: &'a [Table], joined: &'a Joined) -> Self {
        let joins: Vec<_> =
            joined.joins.iter().filter(|it| it.rows.node.path.root == root).collect();
        let is_apart = |table: &&Table| {
            let node = table.node;
            node.path.root == root
                && node.wildcards() == 1
                && joins.iter().all(|join| join.rows.node.within(node).is_none())
        };
        let unjoined = reply.iter().filter(is_apart).collect();
        let envelope = Envelope::new(root, outline, joins, &joined.items.counts);
        Self { root, envelope, unjoined, joined }
    }

    pub fn write(&self, lines: &mut Lines) {
        let Envelope { joins, samples, .. } = &self.envelope;
        let items = self.joined.items;
        let meanings: Vec<_> =
            joins.iter().map(|join| verdict::meaning(join, items, samples)).collect();
        if self.root == Root::Thrown {
            return self.write_on_throw(lines, &meanings);
        }
        let statuses = self.envelope.statuses(&self.flawless(&meanings));
        let mut unmentioned = self.unmentioned(&meanings);
        let mut fields = self.envelope.fields(&statuses, unmentioned == Unmentioned::Succeeded);
        if !self.is_understood(&statuses, &fields) {
            unmentioned = Unmentioned::Unknown;
        }
        if statuses.is_empty() && self.envelope.may_hide_fields {
            let unseen = self.envelope.unseen_statuses(unmentioned == Unmentioned::Succeeded);
            let guard = |test| Field { test, only_without_rows: false, is_evidence: false };
            fields.extend(unseen.into_iter().map(guard));
        }
        if unmentioned == Unmentioned::Succeeded && self.envelope.may_hide_fields {
            fields.extend(self.beside_optional_rows(&fields));
        }
        let has_rows = |path: &Path| {
            let mut unseen =
                self.unjoined.iter().filter(|it| self.is_drafted_unseen(it, unmentioned));
            unseen.any(|it| list_of(&it.node.path) == *path)
        };
        fields.retain(|field| !has_rows(&field.test.path));
        let mut read_if: Vec<_> = statuses.iter().filter_map(Status::read_if).collect();
        // A null reply passes no other test, and is unreadable under `always`.
        if unmentioned == Unmentioned::Succeeded || !read_if.is_empty() {
            fields.retain(|it| {
                !(it.test.path.steps.is_empty() && it.test.expected == Expected::Present)
            });
        }
        if unmentioned == Unmentioned::Succeeded {
            let always = fields.extract_if(.., |it| !it.only_without_rows || joins.is_empty());
            read_if.extend(always.map(|field| field.test));
        }

        lines.add("reply:");
        if !read_if.is_empty() {
            let condition = all_of(read_if.iter().map(|it| self.envelope.exact(it, None).met()));
            lines.guess(format!("  read_if: {condition}"), "what a reply has when B did the work");
            lines.note("  else: ERROR", "any other reply waits for a person");
        } else if unmentioned == Unmentioned::Succeeded {
            lines.guess("  read_if: always", "nothing in a reply looks like a status");
        }
        self.write_all_rows(lines, &meanings, unmentioned);
        self.write_unmentioned(lines, unmentioned, &statuses, &fields);
    }

    /// With no `else`, another exception is judged as on a route with no `on_throw`.
    fn write_on_throw(&self, lines: &mut Lines, meanings: &[(Meaning, &str)]) {
        if meanings.is_empty() {
            return;
        }
        lines.add("on_throw:");
        let whole = self.envelope.nodes.iter().take(1).flat_map(|it| &it.found);
        let with_rows = whole.filter(|it| self.envelope.has_rows(it.sample));
        if let Some(class) = with_rows.filter_map(|it| it.value.class()).next() {
            let line = format!("  read_if: {{thrown.$class: {}}}", yaml::text(class));
            lines.guess(line, "the exception that names items");
        }
        self.write_all_rows(lines, meanings, Unmentioned::Unknown);
        lines.guess(
            "  unmentioned: ERROR",
            "if B keeps the other items when it throws, write SUCCESS",
        );
    }

    fn unmentioned(&self, meanings: &[(Meaning, &str)]) -> Unmentioned {
        let lists_successes = |(join, (meaning, _)): (&&Join, &(Meaning, &str))| {
            matches!(meaning, Meaning::Successes(_)) && !matches!(join.by, JoinBy::Order)
        };
        let may_list_successes =
            self.unjoined.iter().any(|it| Name::of(&it.node.path).is_success());
        if meanings.iter().all(|it| matches!(it.0, Meaning::Failures(_))) && !may_list_successes {
            Unmentioned::Succeeded
        } else if self.envelope.joins.iter().zip(meanings).any(lists_successes) {
            Unmentioned::Forgotten
        } else {
            Unmentioned::Unknown
        }
    }

    /// The samples whose rows show no item as failed or forgotten.
    fn flawless(&self, meanings: &[(Meaning, &str)]) -> Vec<usize> {
        let Envelope { joins, samples, .. } = &self.envelope;
        let items = self.joined.items;
        let is_of_successes = |meaning: &Meaning| matches!(meaning, Meaning::Successes(_));
        let count = |sample: usize, of_successes: bool| -> usize {
            let lists = joins.iter().zip(meanings);
            let lists = lists.filter(|(_, (meaning, _))| is_of_successes(meaning) == of_successes);
            lists.map(|(join, _)| join.rows.counts[sample]).sum()
        };
        let lists_successes = meanings.iter().any(|it| is_of_successes(&it.0));
        let is_flawless = |&at: &usize| {
            count(at, false) == 0 && (!lists_successes || count(at, true) >= items.counts[at])
        };
        samples.iter().copied().filter(is_flawless).collect()
    }

    /// The collections and objects that every reply has beside rows that some leave out. Unless the
    /// mapping names them, each is taken for those rows under a new name.
    fn beside_optional_rows(&self, named: &[Field]) -> Vec<Field> {
        let Envelope { joins, samples, .. } = &self.envelope;
        let optional =
            joins.iter().map(|it| it.rows.node).filter(|it| self.is_sometimes_absent(it));
        let optional: Vec<_> = optional.map(|rows| holder_of(&rows.path)).collect();
        let is_beside = |node: &&OutlineNode| {
            let Some((_, holder)) = node.path.steps.split_last() else { return false };
            optional.iter().any(|rows| rows.steps.starts_with(holder))
        };
        let is_always_filled = |node: &&OutlineNode| {
            node.values().filter(|it| it.scalar().is_none() && it.is_present()).count()
                == samples.len()
        };
        let is_named = |it: &&OutlineNode| {
            named.iter().any(|field| field.test.path.steps.starts_with(&it.path.steps))
        };
        let nodes = self.envelope.single_values().filter(is_beside).filter(is_always_filled);
        let tests = nodes.filter(|it| !is_named(it)).map(|it| Expected::Present.at(&it.path));
        tests.map(|test| Field { test, only_without_rows: false, is_evidence: false }).collect()
    }

    /// Whether any sample shows what a reply has when B did the work.
    fn is_understood(&self, statuses: &[Status], fields: &[Field]) -> bool {
        let whole = self.envelope.nodes.iter().take(1).flat_map(|it| it.values());
        let is_void = whole.into_iter().any(|it| it.class() == Some(PROTOBUF_VOID));
        let has_evidence = !self.envelope.joins.is_empty()
            || !statuses.is_empty()
            || is_void
            || fields.iter().any(|it| it.is_evidence);
        has_evidence && statuses.iter().all(|it| !it.understood.is_empty())
    }

    fn write_unmentioned(
        &self,
        lines: &mut Lines,
        unmentioned: Unmentioned,
        statuses: &[Status],
        fields: &[Field],
    ) {
        let (verdict, why) = match (unmentioned, self.envelope.joins.is_empty()) {
            (Unmentioned::Succeeded, true) => {
                ("SUCCESS", "no reply names an item, so all share one fate")
            }
            (Unmentioned::Succeeded, false) => (
                "SUCCESS",
                "B seems to list only failures; if it can forget an item, write BLOCKED",
            ),
            (Unmentioned::Forgotten, _) => ("BLOCKED", "B lists its successes, so it forgot these"),
            (Unmentioned::Unknown, true) => {
                let why = "no reply looked like a success: say what one has in `read_if`";
                return lines.guess("  unmentioned: ERROR", why);
            }
            (Unmentioned::Unknown, false) => {
                let why = "the samples do not show what became of an item with no row";
                return lines.guess("  unmentioned: ERROR", why);
            }
        };
        let exceptions = self.not_understood(unmentioned, statuses, fields);
        if exceptions.is_empty() {
            return lines.guess(format!("  unmentioned: {verdict}"), why);
        }
        lines.note("  unmentioned:", "ERROR in a reply that is unlike the samples");
        for condition in exceptions {
            lines.add(format!("    - {{if: {condition}, then: ERROR}}"));
        }
        lines.guess(format!("    - {verdict}"), why);
    }

    /// The conditions under which a reply passes `read_if`, yet says nothing of an item with no row.
    fn not_understood(
        &self,
        unmentioned: Unmentioned,
        statuses: &[Status],
        fields: &[Field],
    ) -> Vec<String> {
        let mut lists: Vec<_> =
            self.envelope.joins.iter().map(|it| list_of(&it.rows.node.path)).collect();
        lists.dedup();
        let no_rows = || lists.iter().map(|list| Expected::Absent.at(list).met());
        let when_broken = |test: &Test, only_without_rows: bool| {
            let entries = self.envelope.exact(test, None).broken().into_iter();
            let no_rows = || no_rows().filter(|_| only_without_rows);
            entries.map(|entry| all_of([entry].into_iter().chain(no_rows()))).collect::<Vec<_>>()
        };
        let mut conditions = Vec::new();
        for status in statuses {
            let one_of = |values: &[String]| Expected::OneOf(values.into()).at(&status.path);
            if status.understood != status.readable || status.read_if().is_none() {
                conditions.extend(when_broken(&one_of(&status.understood), false));
            }
            if status.good.is_empty() {
                conditions.push(all_of(no_rows()));
            } else if status.good != status.understood {
                conditions.extend(when_broken(&one_of(&status.good), true));
            }
        }
        for field in fields {
            conditions.extend(when_broken(&field.test, field.only_without_rows));
        }
        // A reply that names nobody may be a refusal in a field that no sample had, or a bare null.
        let is_bare = lists.iter().any(|list| list.steps.is_empty());
        let is_vouched_for = !statuses.is_empty() || !(self.envelope.may_hide_fields || is_bare);
        if unmentioned == Unmentioned::Forgotten && !is_vouched_for {
            conditions.push(all_of(no_rows()));
        }
        conditions
    }

    fn write_all_rows(
        &self,
        lines: &mut Lines,
        meanings: &[(Meaning, &str)],
        unmentioned: Unmentioned,
    ) {
        let joins = &self.envelope.joins;
        let mut fields = self.envelope.single_values();
        if let Some(reason) = fields.find(|it| Name::of(&it.path).is_reason()) {
            lines.add(format!("  reason: {}", yaml::path(&reason.path)));
        }
        if let Some(separator) = joins.iter().find_map(|it| it.rows.node.separator) {
            lines.add(format!("  separator: {}", yaml::quoted(&separator.to_string())));
        }
        if joins.is_empty() {
            return;
        }
        lines.add("  rows:");
        for (join, (meaning, why)) in joins.iter().zip(meanings) {
            self.write_rows(lines, join, meaning, why);
        }
        for rows in self.unjoined.iter().filter(|it| self.is_drafted_unseen(it, unmentioned)) {
            self.write_unseen(lines, rows);
        }
    }

    /// A collection of failures that no sample had anything in gets its rows too.
    fn is_drafted_unseen(&self, rows: &Table, unmentioned: Unmentioned) -> bool {
        unmentioned != Unmentioned::Succeeded
            && rows.len() == 0
            && Name::of(&rows.node.path).is_failure()
            && self.joined.key.len() == 1
    }

    fn write_rows(&self, lines: &mut Lines, join: &Join, meaning: &Meaning, why: &str) {
        let node = join.rows.node;
        lines.add(format!("    - from: {}", yaml::path(&node.path)));
        if self.is_sometimes_absent(node) {
            lines.guess(
                "      optional: true",
                "some replies leave it out, which then means no rows",
            );
        }
        match &join.by {
            JoinBy::Key(key) => {
                let key = yaml::one_or_list(key.iter().map(|it| yaml::path(&it.path)));
                lines.add(format!("      key: {key}"));
            }
            JoinBy::Index { column, base } => {
                let line = format!("      index: {}", yaml::path(&column.path));
                lines.guess(line, "these numbers fit the places of the items");
                let doubt = base.is_none().then_some("the samples fit 1 as well");
                lines.add_or_guess(format!("      index_base: {}", base.unwrap_or(0)), doubt);
            }
            JoinBy::Order => lines
                .guess("      index: $position", "one row for each item; their order is assumed"),
        }
        let never_fails = matches!(meaning, Meaning::Successes(tests) if tests.is_empty());
        if let Some(reason) = verdict::reason(join).filter(|_| !never_fails) {
            lines.add(format!("      reason: {}", yaml::path(&reason.path)));
        }
        match meaning {
            Meaning::Successes(_) if never_fails => lines.guess("      verdict: SUCCESS", why),
            Meaning::Failures(true) => lines.guess("      verdict: BLOCKED", why),
            Meaning::Failures(false) | Meaning::Unknown => lines.guess("      verdict: ERROR", why),
            Meaning::Successes(tests) => {
                let condition =
                    all_of(tests.iter().map(|it| self.envelope.exact(it, Some(node)).met()));
                lines.add("      verdict:");
                lines.guess(format!("        - {{if: {condition}, then: SUCCESS}}"), why);
                lines.add("        - ERROR");
            }
        }
    }

    fn write_unseen(&self, lines: &mut Lines, rows: &Table) {
        let node = rows.node;
        lines.guess(format!("    - from: {}", yaml::path(&node.path)), "it was always empty");
        if self.is_sometimes_absent(node) {
            lines.add("      optional: true");
        }
        let key = if node.in_map { "$key" } else { "row" };
        lines.guess(format!("      key: {key}"), "if this is wrong, such a reply is unreadable");
        if node.in_map {
            lines.add("      reason: row");
        }
        lines.add("      verdict: ERROR");
    }

    fn is_sometimes_absent(&self, rows: &OutlineNode) -> bool {
        let holder = holder_of(&rows.path);
        let holder = self.envelope.nodes.iter().find(|it| it.path == holder);
        let there =
            holder.iter().flat_map(|it| it.values()).filter(|it| !matches!(it, Value::Null));
        there.count() < self.envelope.samples.len()
            && holder.is_some_and(|it| !it.path.steps.is_empty())
    }
}

/// The collection or string that holds the elements at `path`.
fn holder_of(path: &Path) -> Path {
    let steps = path.steps.iter().take_while(|it| matches!(it, Step::Name { .. }));
    Path { root: path.root, steps: steps.cloned().collect() }
}
