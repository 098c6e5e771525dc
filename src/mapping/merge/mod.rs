//! Makes one reply of the replies to a call and its resends.
//!
//! One reply is the base. The others are copied into its tree, each collection of rows is built anew
//! from the rows that still hold, and the counts are set. The result is then judged like any reply.

mod check;
mod draft;
mod rest;
mod rows;

use backorder_codec::{NodeId, Reply, Request};

use self::draft::Draft;
use self::rows::Rows;
use super::items::Items;
use super::judge::{Decision, Decisions, ways_to_count};
use super::settings::ReplySettings;
use super::unreadable::Unreadable;
use crate::item::Position;

/// One send, and what B answered.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    /// The items' positions in the original call, ascending.
    pub positions: &'a [Position],
    /// The call as it was sent.
    pub request: &'a Request,
    /// What B returned or threw.
    pub reply: &'a Reply,
}

/// An exchange whose reply judged its items one by one.
struct Answer<'a> {
    exchange: Exchange<'a>,
    whole_call: &'a Items<'a>,
    /// None if the whole call was sent.
    cut_call: Option<Items<'a>>,
    decisions: Decisions,
}

impl<'a> Answer<'a> {
    /// The items as they were sent.
    fn items(&self) -> &Items<'a> {
        self.cut_call.as_ref().unwrap_or(self.whole_call)
    }
}

/// For each item of the original call, the decision that holds and which answer gave it.
struct Outcome {
    decisions: Vec<Decision>,
    answers: Vec<usize>,
}

/// An answer whose value is in the tree of the base.
struct Part<'a> {
    nth: usize,
    answer: &'a Answer<'a>,
    value: NodeId,
}

impl Items<'_> {
    /// One reply in B's own shape with the latest verdict on each item of this call, where a success
    /// is final. `exchanges` are in order of time. Those that are unreadable or failed as a whole add
    /// nothing. Fails unless the result, judged against this call, has exactly those verdicts.
    pub fn merge(&self, exchanges: &[Exchange]) -> Result<Reply, Unreadable> {
        let answers: Vec<_> = exchanges.iter().filter_map(|it| self.answer(*it)).collect();
        let outcome = Outcome::of(&answers, self.len())?;
        let says_all = |answer: &&Answer| outcome.agrees_with(&answer.decisions.items);
        let merged = match answers.iter().rfind(says_all) {
            Some(answer) => answer.exchange.reply.clone(),
            None => self.combine(&answers, &outcome)?,
        };
        match self.decide_with(&merged, merged.class_for(&self.request), None) {
            Ok(decisions) if outcome.agrees_with(&decisions.items) => Ok(merged),
            Ok(_) => Err(Unreadable::new("no one reply of this shape gives all these verdicts")),
            Err(why) => Err(Unreadable::new(format_args!("the merged reply is unreadable: {why}"))),
        }
    }

    fn answer<'a>(&'a self, exchange: Exchange<'a>) -> Option<Answer<'a>> {
        let is_cut = *exchange.request != self.request;
        let cut_call = is_cut
            .then(|| self.mapping.read_without_contents(exchange.request))
            .transpose()
            .ok()?;
        let items = cut_call.as_ref().unwrap_or(self);
        let decisions = items.decide(exchange.reply).ok()?;
        let fits = exchange.positions.len() == items.len()
            && exchange.positions.is_sorted_by(|before, after| before < after)
            && exchange.positions.last().is_none_or(|&last| (last as usize) < self.len());
        // The failure of a single call is its item's own.
        let is_usable = fits && (!decisions.failed_whole || self.mapping.is_single());
        is_usable.then_some(Answer { exchange, whole_call: self, cut_call, decisions })
    }

    fn combine(&self, answers: &[Answer], outcome: &Outcome) -> Result<Reply, Unreadable> {
        let mapping = self.mapping;
        let nth_base = outcome.base();
        let nothing = || Unreadable::new("there is no reply to merge");
        let decode = |it: &Answer| it.exchange.reply.decode(&self.request, mapping.proto.as_ref());
        let mut base = decode(answers.get(nth_base).ok_or_else(nothing)?)?;
        let settings = mapping.settings_for(base.threw).ok_or_else(nothing)?;
        // Rows cannot move between an exception and a returned value.
        let mut parts = Vec::new();
        for (nth, answer) in answers.iter().enumerate() {
            if nth == nth_base {
                parts.push(Part { nth, answer, value: base.value });
            } else if answer.decisions.threw == base.threw {
                let other = decode(answer)?;
                let copies = base.tree.import(&other.tree, &[other.value])?;
                parts.extend(copies.into_iter().map(|value| Part { nth, answer, value }));
            }
        }
        let values: Vec<_> = parts.iter().map(|part| part.value).collect();
        let packed = mapping.unpack_replies(&mut base.tree, &values, base.threw);
        let mut draft = Draft { tree: &mut base.tree, packed, value: base.value };

        let mut all_rows: Vec<Rows> = Vec::new();
        for rows in &settings.rows {
            if all_rows.iter().all(|seen| seen.settings.from != rows.from) {
                all_rows.push(Rows::find(self, &draft, settings, rows, &parts, outcome)?);
            }
        }
        let counts = counts(&mut draft, settings, &parts, &all_rows, outcome);
        rest::settle(&mut draft, settings, &parts, outcome)?;
        // Placing rows may bring along the object that held them, with other rows that must then go.
        all_rows.sort_by_key(Rows::is_empty);
        all_rows.iter().try_for_each(|rows| rows.write_to(&mut draft))?;
        for (path, count) in counts {
            draft.value = draft.set_number(draft.value, &path.steps, count)?;
        }
        base.value = draft.value;
        Ok(base.encode()?)
    }
}

/// The merged value of each of `counts`, counted in a way that fits all that B has answered.
fn counts<'s>(
    draft: &mut Draft,
    settings: &'s ReplySettings,
    parts: &[Part],
    all_rows: &[Rows],
    outcome: &Outcome,
) -> Vec<(&'s super::Path, usize)> {
    let both = [(&settings.counts.success, true), (&settings.counts.not_success, false)];
    let both = both.into_iter().filter_map(|(path, kind)| Some((path.as_ref()?, kind)));
    let count = |(path, of_successes): (&'s super::Path, bool)| {
        let mut fits = [true; 3];
        for (at, part) in parts.iter().enumerate() {
            let rows = all_rows.iter().map(|rows| rows.count_in(at, of_successes)).sum();
            let ways = ways_to_count(&part.answer.decisions.items, of_successes, rows);
            let said = draft.find(part.value, &path.steps).and_then(|it| draft.tree.as_i64(it));
            for (fits, way) in fits.iter_mut().zip(ways) {
                *fits &= said.unwrap_or(0) == way as i64;
            }
        }
        let rows = all_rows.iter().map(|rows| rows.count_kept(of_successes)).sum();
        let ways = ways_to_count(&outcome.decisions, of_successes, rows);
        (path, ways[fits.iter().position(|&fits| fits).unwrap_or(0)])
    };
    both.map(count).collect()
}

impl Outcome {
    fn of(answers: &[Answer], len: usize) -> Result<Self, Unreadable> {
        let mut latest: Vec<Option<(&Decision, usize)>> = vec![None; len];
        for (nth, answer) in answers.iter().enumerate() {
            for (&at, decision) in answer.exchange.positions.iter().zip(&answer.decisions.items) {
                let latest = &mut latest[at as usize];
                if !latest.is_some_and(|(earlier, _)| earlier.is_success()) {
                    *latest = Some((decision, nth));
                }
            }
        }
        let latest = latest.into_iter().map(|it| it.map(|(decision, nth)| (decision.clone(), nth)));
        let (decisions, answers) = latest
            .collect::<Option<_>>()
            .ok_or_else(|| Unreadable::new("some item has no verdict of its own in any reply"))?;
        Ok(Self { decisions, answers })
    }

    fn agrees_with(&self, decisions: &[Decision]) -> bool {
        let verdict = |it: &Decision| it.judgement.verdict;
        self.decisions.iter().map(verdict).eq(decisions.iter().map(verdict))
    }

    /// The answer whose code, flags and message suit the result: the last one with a failure that
    /// still stands, or else the last one with a success.
    fn base(&self) -> usize {
        let ranked = self.decisions.iter().zip(&self.answers);
        ranked.map(|(it, &nth)| (!it.is_success(), nth)).max().map_or(0, |(_, nth)| nth)
    }
}
