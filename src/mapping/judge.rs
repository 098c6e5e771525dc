//! Gives each item its verdict.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use backorder_codec::{Reply, ReplyClass};

use super::boxed_fields::BoxedFields;
use super::condition::{Condition, TestResult};
use super::decide::{Decider, shorten};
use super::items::Items;
use super::join::{Join, NamedItem};
use super::path::Path;
use super::plain_failure;
use super::reader::{ElementRef, whole_number};
use super::rules::Rules;
use super::settings::ReplySettings;
use super::thrown::{FIELDS_LOST, Thrown};
use super::unreadable::Unreadable;
use super::view::View;
use crate::item::{Judgement, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judged {
    pub items: Vec<Judgement>,
    /// The call failed as one, and one of its items may be why: by `else`, or by an exception in
    /// which no row named an item and that is no passing failure.
    pub failed_whole: bool,
}

/// The setting that gave a verdict.
#[derive(Clone, Copy)]
pub enum Source {
    Exception,
    /// The table of passing failures.
    Transient,
    /// No row can be joined to the item.
    Unjoined,
    Else {
        rule: usize,
    },
    Row {
        rows: usize,
        rule: usize,
    },
    Unmentioned {
        rule: usize,
    },
    Verdict {
        rule: usize,
    },
}

#[derive(Clone)]
pub struct Decision {
    pub judgement: Judgement,
    pub source: Source,
}

pub struct Decisions {
    pub items: Vec<Decision>,
    pub failed_whole: bool,
    pub threw: bool,
}

impl Items<'_> {
    /// Judges a reply to exactly this request.
    pub fn judge(&self, reply: &Reply) -> Result<Judged, Unreadable> {
        self.judge_as(reply, reply.class_for(&self.request))
    }

    /// As [`Self::judge`], for a caller that already has the reply's class.
    pub fn judge_as(&self, reply: &Reply, class: ReplyClass) -> Result<Judged, Unreadable> {
        let Decisions { items, failed_whole, .. } =
            self.decide_with(reply, class, Some(&self.mapping.boxed_fields))?;
        let is_transient = items.first().is_some_and(|it| matches!(it.source, Source::Transient));
        let failed_whole = failed_whole && !is_transient;
        Ok(Judged { items: items.into_iter().map(|it| it.judgement).collect(), failed_whole })
    }

    pub(super) fn decide(&self, reply: &Reply) -> Result<Decisions, Unreadable> {
        self.decide_with(reply, reply.class_for(&self.request), Some(&self.mapping.boxed_fields))
    }

    /// A reply of the proxy's own making goes without `boxed_fields`: its zeros say nothing of B's.
    pub(super) fn decide_with(
        &self,
        reply: &Reply,
        class: ReplyClass,
        boxed_fields: Option<&BoxedFields>,
    ) -> Result<Decisions, Unreadable> {
        let mapping = self.mapping;
        let mut reply = reply.decode_as(class, &self.request, mapping.proto.as_ref())?;
        let settings = mapping.settings_for_call(reply.threw, &self.request);
        let thrown = reply.threw.then(|| Thrown::read(&mut reply.tree, reply.value)).transpose()?;
        let mut packed = mapping.unpack_replies(&mut reply.tree, &[reply.value], reply.threw);
        if let Some(message) = thrown.as_ref().and_then(Thrown::message) {
            for steps in mapping.unpacked.iter().filter_map(Path::after_message) {
                packed.unpack(&mut reply.tree, message, steps);
            }
        }
        let view = View {
            boxed_fields,
            thrown: thrown.as_ref(),
            ..View::new(&reply.tree, &packed, &mapping.names)
        };
        let decider = Decider::new(self.reader().with_reply(view, reply.value));
        let mut judge = Judge { items: self, decider, threw: reply.threw };
        let Some(settings) = settings else { return Ok(judge.unnamed_exception()) };
        if let Some(read_if) = &settings.read_if {
            let holds = judge.decider.holds(read_if, None)?;
            if holds != TestResult::Yes {
                return judge.otherwise(settings, read_if, holds);
            }
            if settings.rules_without_row().may_succeed() {
                judge.decider.check_zeros()?;
            }
        }
        match &settings.verdict {
            Some(rules) => judge.one_verdict(settings, rules),
            None => judge.rows(settings),
        }
    }
}

struct Judge<'a> {
    items: &'a Items<'a>,
    decider: Decider<'a>,
    threw: bool,
}

/// What the rows said.
#[derive(Default)]
struct Mentions {
    by_position: Vec<Option<Decision>>,
    /// What the rows said of items that share a key, by the position of the first.
    same_key: HashMap<usize, SameKeyRows>,
    successes: usize,
    others: usize,
}

/// What the rows said of one key that several items have.
struct SameKeyRows {
    least_final: Decision,
    rows: usize,
    successes: usize,
}

impl<'a> Judge<'a> {
    fn for_all(&self, decision: Decision) -> Decisions {
        let failed_whole = decision.judgement.verdict != Verdict::Success;
        Decisions { items: vec![decision; self.items.len()], failed_whole, threw: self.threw }
    }

    fn unnamed_exception(&self) -> Decisions {
        let View { tree, thrown, .. } = self.decider.reader.view;
        let (verdict, source) = match thrown.is_some_and(|thrown| thrown.is_transient(tree)) {
            true => (Verdict::Blocked, Source::Transient),
            false => (Verdict::Error, Source::Exception),
        };
        self.for_all(Decision {
            judgement: Judgement { verdict, reason: self.exception() },
            source,
        })
    }

    /// The class and message of the exception, if the reply is one.
    fn exception(&self) -> Option<Arc<str>> {
        let View { tree, thrown, .. } = self.decider.reader.view;
        Some(shorten(&thrown?.describe(tree)))
    }

    /// The verdict on the reply as a whole, and the number of its rule.
    fn whole(
        &mut self,
        rules: &Rules,
        reason: Option<&Path>,
    ) -> Result<(Judgement, usize), Unreadable> {
        let (verdict, rule) = self.decider.rule(rules, None)?;
        let reason = self.decider.reason(verdict, reason, None)?;
        let reason = reason.or_else(|| self.exception().filter(|_| verdict != Verdict::Success));
        Ok((Judgement { verdict, reason }, rule))
    }

    fn otherwise(
        &mut self,
        settings: &ReplySettings,
        read_if: &Condition,
        holds: TestResult,
    ) -> Result<Decisions, Unreadable> {
        let failed = format!("the reply does not pass `read_if: {read_if}`");
        let rules = match &settings.otherwise {
            Some(rules) => rules,
            None if self.threw => return Ok(self.unnamed_exception()),
            None => return Err(Unreadable::new(format_args!("{failed}, and there is no `else`"))),
        };
        if rules.rules.is_empty() && rules.may_succeed() {
            self.decider.check_zeros()?;
        }
        let (mut judgement, rule) = self.whole(rules, settings.reason.as_ref())?;
        if judgement.verdict != Verdict::Success {
            judgement.reason.get_or_insert_with(|| shorten(&failed));
        } else if rules.rules.is_empty() && holds != TestResult::No {
            return Err(self.decider.cannot_tell(read_if, None));
        }
        Ok(self.for_all(Decision { judgement, source: Source::Else { rule } }))
    }

    fn one_verdict(
        &mut self,
        settings: &ReplySettings,
        rules: &Rules,
    ) -> Result<Decisions, Unreadable> {
        let (mut judgement, rule) = self.whole(rules, settings.reason.as_ref())?;
        let is_last_line = rule == rules.rules.len();
        // A list must end with some verdict, which must not turn a deadlock into an ERROR.
        if self.threw && is_last_line && judgement.verdict == Verdict::Error {
            return Ok(self.unnamed_exception());
        }
        let reader = &self.decider.reader;
        if judgement.verdict != Verdict::Success {
            judgement.reason.get_or_insert_with(|| plain_failure::describe_reply(reader, rules));
        } else if rules.rules.is_empty() && settings.read_if.is_none() {
            plain_failure::check_none(reader.view.tree, reader.reply())?;
        }
        Ok(self.for_all(Decision { judgement, source: Source::Verdict { rule } }))
    }

    fn rows(&mut self, settings: &'a ReplySettings) -> Result<Decisions, Unreadable> {
        let mut join = Join::new(self.items, settings);
        let mut mentions = self.mentions(settings, &mut join)?;
        let unmentioned = match mentions.by_position.iter().any(Option::is_none) {
            true => Some(self.whole(settings.rules_without_row(), settings.reason.as_ref())?),
            false => None,
        };
        let unmentioned = unmentioned
            .map(|(judgement, rule)| Decision { judgement, source: Source::Unmentioned { rule } });
        self.share_among_same_key(&mut mentions, &join.repeats, unmentioned.as_ref())?;
        let Mentions { by_position, successes, others, .. } = mentions;
        let mut items: Vec<Decision> =
            by_position.into_iter().filter_map(|it| it.or_else(|| unmentioned.clone())).collect();
        let unjoined = self.set_unjoined_apart(settings, &join, &mut items);
        self.check_counts(settings, &items, successes, others, unjoined)?;
        let failed = unmentioned.is_some_and(|it| it.judgement.verdict != Verdict::Success);
        Ok(Decisions {
            items,
            failed_whole: self.threw && failed && successes + others == 0,
            threw: self.threw,
        })
    }

    /// Marks as unreadable the items that no row can be joined to, and returns their number. Where
    /// rows name items by key, those are the items with no key, and the items whose key a row
    /// spells otherwise.
    fn set_unjoined_apart(
        &self,
        settings: &ReplySettings,
        join: &Join,
        decisions: &mut [Decision],
    ) -> usize {
        let unjoined = |why: &Unreadable| {
            let reason = Some(shorten(&why.to_string()));
            let judgement = Judgement { verdict: Verdict::Unreadable, reason };
            Decision { judgement, source: Source::Unjoined }
        };
        let mut count = join.misspelt.len();
        for (position, why) in &join.misspelt {
            decisions[*position] = unjoined(why);
        }
        if settings.rows.iter().any(|rows| rows.index.is_none()) {
            for (position, why) in &self.items.keys.absent {
                if matches!(decisions[*position].source, Source::Unmentioned { .. }) {
                    decisions[*position] = unjoined(why);
                    count += 1;
                }
            }
        }
        count
    }

    fn mentions(
        &mut self,
        settings: &'a ReplySettings,
        join: &mut Join<'a>,
    ) -> Result<Mentions, Unreadable> {
        let mut mentions =
            Mentions { by_position: vec![None; self.items.len()], ..Mentions::default() };
        // All rows are found before any is judged, since each may show that a field is boxed.
        let found = settings.rows.iter().map(|rows| join.find(&self.decider.reader, rows));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        for (nth, (rows, found)) in settings.rows.iter().zip(&found).enumerate() {
            let named = join.name(&mut self.decider.reader, rows, found)?;
            let is_fixed = rows.verdict.rules.is_empty() && rows.reason.is_none();
            for (position, named) in named.into_iter().enumerate() {
                let mut verdict = rows.verdict.otherwise;
                let mut rule = 0;
                let mut reason = None;
                if !is_fixed {
                    let element = Some(ElementRef { elements: found, position });
                    (verdict, rule) = self.decider.rule(&rows.verdict, element)?;
                    reason = self.decider.reason(verdict, rows.reason.as_ref(), element)?;
                }
                let source = Source::Row { rows: nth, rule };
                if !mentions
                    .add(named, Decision { judgement: Judgement { verdict, reason }, source })
                {
                    let problem =
                        format!("row {position} gives an item a second, different verdict");
                    return Err(Unreadable::at(&rows.from, problem));
                }
            }
        }
        Ok(mentions)
    }

    /// The reply cannot tell items with one key apart, so all get the least final of their verdicts.
    /// If they differ, each takes a row of its own, since two rows may be for two that are equal.
    fn share_among_same_key(
        &self,
        mentions: &mut Mentions,
        repeats: &[(usize, usize)],
        unmentioned: Option<&Decision>,
    ) -> Result<(), Unreadable> {
        let firsts = mentions.same_key.keys().map(|&first| (first, first));
        let members: Vec<_> = firsts.chain(repeats.iter().copied()).collect();
        let mut contents: Vec<_> =
            members.iter().map(|&(at, first)| (first, self.items.hashes[at].content)).collect();
        contents.sort_unstable();
        for same_key in contents.chunk_by(|a, b| a.0 == b.0) {
            let Some(shared) = mentions.same_key.get_mut(&same_key[0].0) else { continue };
            if (same_key.len()..shared.rows).contains(&shared.successes) {
                return Err(Unreadable::new("the rows give an item a second, different verdict"));
            }
            let differ = same_key.first() != same_key.last();
            if let Some(unmentioned) =
                unmentioned.filter(|_| differ && shared.rows < same_key.len())
            {
                shared.least_final.lower_to(unmentioned);
            }
        }
        for (position, first) in members {
            if let Some(SameKeyRows { least_final: shared, .. }) = mentions.same_key.get(&first) {
                mentions.by_position[position]
                    .get_or_insert_with(|| shared.clone())
                    .lower_to(shared);
            }
        }
        Ok(())
    }

    fn check_counts(
        &self,
        settings: &ReplySettings,
        items: &[Decision],
        success_rows: usize,
        other_rows: usize,
        unjoined: usize,
    ) -> Result<(), Unreadable> {
        for (path, of_successes, rows) in [
            (&settings.counts.success, true, success_rows),
            (&settings.counts.not_success, false, other_rows),
        ] {
            let Some(path) = path else { continue };
            let ways @ [all, ..] = ways_to_count(items, of_successes, rows);
            let value = self.decider.reader.value(path, None)?;
            // With no success to vouch for, an absent count does no harm.
            if value.node().is_none() && !items.iter().any(Decision::is_success) {
                continue;
            }
            if value.is_lost_in_wrapper(path) {
                return Err(Unreadable::at(path, FIELDS_LOST));
            }
            let count = whole_number(value, path)?;
            let agreeing = with_unjoined(ways, of_successes, unjoined);
            if !agreeing.iter().any(|counts| counts.contains(&count)) {
                return Err(Unreadable::at(
                    path,
                    format_args!("the reply counts {count}, but the verdicts come to {all}"),
                ));
            }
        }
        Ok(())
    }
}

/// B may count rows or items, and may or may not count the items that it does not mention.
pub fn ways_to_count(items: &[Decision], of_successes: bool, rows: usize) -> [usize; 3] {
    let counted = items.iter().filter(|it| it.is_success() == of_successes);
    let mentioned = counted.clone().filter(|it| matches!(it.source, Source::Row { .. })).count();
    let all = counted.count();
    if of_successes { [all, all, rows + all - mentioned] } else { [all, mentioned, rows] }
}

/// What each of the [`ways_to_count`] may come to, since B may have taken or failed an item that no
/// row could be joined to. The verdicts have it as failed, so B can only count more successes.
fn with_unjoined(
    [all, mentioned, rows]: [usize; 3],
    of_successes: bool,
    unjoined: usize,
) -> [RangeInclusive<usize>; 3] {
    if of_successes {
        return [all, mentioned, rows].map(|way| way..=way + unjoined);
    }
    [all.saturating_sub(unjoined)..=all, mentioned..=mentioned + unjoined, rows..=rows]
}

impl Mentions {
    /// False if the item already has another verdict.
    #[inline]
    fn add(&mut self, named: NamedItem, decision: Decision) -> bool {
        let verdict = decision.judgement.verdict;
        if verdict == Verdict::Success {
            self.successes += 1;
        } else {
            self.others += 1;
        }
        match named {
            NamedItem::Unknown => true,
            NamedItem::At(position) => {
                self.by_position[position].get_or_insert(decision).judgement.verdict == verdict
            }
            NamedItem::SameKey(first) => {
                let new = || SameKeyRows { least_final: decision.clone(), rows: 0, successes: 0 };
                let shared = self.same_key.entry(first).or_insert_with(new);
                shared.least_final.lower_to(&decision);
                shared.rows += 1;
                if decision.is_success() {
                    shared.successes += 1;
                }
                true
            }
        }
    }
}

impl Decision {
    pub fn is_success(&self) -> bool {
        self.judgement.verdict == Verdict::Success
    }

    fn lower_to(&mut self, other: &Self) {
        if other.judgement.verdict < self.judgement.verdict {
            self.clone_from(other);
        }
    }
}
