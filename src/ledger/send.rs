//! A send: taking the lease, and what the result does to each item.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::clearing::clear_runs;
use super::item::{Crossing, Owed, RestingStatus, Watching};
use super::poison::WholeFailure;
use super::{Backoff, Batch, Cause, Item, Lane, Lease, Mode, OnNewer, Phase, Rules, Status};
use crate::item::{Judgement, Position, Verdict};
use crate::units::{Millis, Period};

#[derive(Clone, Debug)]
pub enum SendResult {
    /// B cannot have seen the call.
    NotSent(Arc<str>),
    /// A timeout, a lost connection, or a framework error other than `Undecodable`.
    Unknown(Arc<str>),
    /// B cannot decode the call, and one of its items may be why.
    Undecodable(Arc<str>),
    Unreadable(Arc<str>),
    /// One judgement for each item of [`Batch::on_the_wire`].
    Judged {
        items: Vec<Judgement>,
        failed_whole: bool,
        /// B was taking the route's other calls, so it was not merely busy.
        others_pass: bool,
    },
}

/// The waits between the resends for a held call, after the first, which goes at once.
const HURRIED: Backoff = Backoff { first: Period(25), max: Period(1000) };

impl SendResult {
    pub fn may_have_reached_b(&self) -> bool {
        !matches!(self, Self::NotSent(_))
    }

    pub fn blocks_any(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::Unknown(_) | Self::Undecodable(_) => true,
            Self::Unreadable(_) => false,
            Self::Judged { items, .. } => items.iter().any(|it| it.verdict <= Verdict::Blocked),
        }
    }
}

impl Batch {
    pub(super) fn begin_first_send(&mut self, lease: Lease, rules: &Rules) {
        self.arrive(rules);
        self.items.iter_mut().for_each(|item| item.sending = true);
        self.phase = Phase::FirstSend { lease };
    }

    pub(super) fn await_first_send(&mut self, lanes: Vec<Lane>, rules: &Rules) {
        self.arrive(rules);
        self.lanes = lanes;
        self.unanswered = Some(self.hash_of_call(&self.positions(|_| true)));
    }

    fn arrive(&mut self, rules: &Rules) {
        self.manual = rules.mode == Mode::Never;
        if rules.calls_back {
            self.items.iter_mut().for_each(|item| item.owed = Owed::Outcome);
        }
    }

    /// The items that the next resend would be for.
    pub fn next_to_send(&self, rules: &Rules) -> Vec<Position> {
        if self.due().is_none() {
            return Vec::new();
        }
        self.choose(self.positions(|item| self.is_sendable(item)), rules)
    }

    pub(super) fn choose(&self, sendable: Vec<Position>, rules: &Rules) -> Vec<Position> {
        match rules.mode {
            Mode::Subset => self.search.choose(sendable, &self.items),
            Mode::Whole | Mode::Never => sendable,
        }
    }

    /// At most `limit` of `chosen`, from those that have had the fewest sends.
    pub fn part_of(&self, mut chosen: Vec<Position>, limit: usize) -> Vec<Position> {
        if chosen.len() > limit {
            let count = |position: &Position| self.items.get(*position as usize).map(Item::count);
            let fewest = chosen.iter().map(count).min().flatten();
            chosen.retain(|position| count(position) == fewest);
            chosen.truncate(limit);
        }
        chosen
    }

    pub fn awaits_first_delivery(&self) -> bool {
        self.origin.accepted
            && self.is_first_delivery(&self.positions(|item| self.is_sendable(item)))
    }

    /// Whether these items were accepted and B has not seen them, so that sending them is no resend.
    pub fn is_first_delivery(&self, chosen: &[Position]) -> bool {
        let items = chosen.iter().filter_map(|position| self.items.get(*position as usize));
        self.origin.accepted && items.into_iter().all(|item| item.count == 0 && !item.released)
    }

    pub(super) fn begin_resend(&mut self, chosen: &[Position], lease: Lease, rules: &Rules) {
        let Some(due) = self.due() else {
            debug_assert!(false, "a resend began in {:?}", self.phase);
            return;
        };
        self.phase = Phase::Resending { lease, due };
        for &position in chosen {
            if let Some(item) = self.items.get_mut(position as usize) {
                item.sending = true;
            }
        }
        // A call that B may have taken is repeated under its old id; any other needs a new one.
        let call = Some(self.hash_of_call(&self.on_the_wire(rules)));
        if self.unanswered != call {
            self.id_seed = Some(lease.token);
            self.unanswered = call;
        }
    }

    /// The items that the call under the present lease holds.
    pub fn on_the_wire(&self, rules: &Rules) -> Vec<Position> {
        self.positions(|item| item.is_on_the_wire(rules))
    }

    pub fn count_on_the_wire(&self, rules: &Rules) -> usize {
        self.items.iter().filter(|item| item.is_on_the_wire(rules)).count()
    }

    fn hash_of_call(&self, positions: &[Position]) -> u64 {
        let mut hasher = Xxh3::with_seed(self.patches.len() as u64);
        positions.iter().for_each(|position| hasher.update(&position.to_le_bytes()));
        hasher.digest()
    }

    pub(super) fn finish_send(
        &mut self,
        result: &SendResult,
        is_late: bool,
        now: Millis,
        jitter: f64,
        rules: &Rules,
    ) {
        let (lease, due_before) = match self.phase {
            Phase::FirstSend { lease } => (lease, None),
            Phase::Resending { lease, due } => (lease, Some(due)),
            _ => return,
        };
        let is_first_send = matches!(self.phase, Phase::FirstSend { .. });
        let reached_b = result.may_have_reached_b();
        let answered = matches!(result, SendResult::Judged { .. });
        let spared = rules.mode == Mode::Subset && self.advance_search(result, rules);
        self.unanswered = (!answered).then(|| self.hash_of_call(&self.on_the_wire(rules)));
        let counts = reached_b && !lease.probe && !spared;

        let sent = self.positions(|item| item.sending);
        let hurried = self.take_verdicts(result, counts, spared, rules);
        if is_first_send {
            self.succeeded_at_once = !sent.is_empty() && self.all_succeeded();
            self.note_what_a_hears(result, now);
        }
        if answered && (is_late || !is_first_send) {
            self.suspect_crossings(&sent, rules);
        }

        let held_until = if reached_b { self.origin.held_until } else { 0 };
        let due_after = |failures| now + wait_after(failures, held_until, now, jitter, rules);
        let goes_on_at_once = hurried || spared;
        let has_own_backoffs = self.is_ordered() && !goes_on_at_once;
        let mut fewest_failures_sent: Option<u32> = None;
        for &position in &sent {
            let item = &mut self.items[position as usize];
            item.not_before = 0;
            if item.resting_status == RestingStatus::Blocked {
                fewest_failures_sent =
                    Some(item.count.min(fewest_failures_sent.unwrap_or(u32::MAX)));
                if has_own_backoffs {
                    item.not_before = due_after(item.count);
                }
            }
        }
        let due = match fewest_failures_sent {
            None => now,
            Some(_) if goes_on_at_once || self.is_ordered() => now,
            Some(failures) if self.has_part_to_follow(result, &sent, failures, rules) => now,
            Some(_) => match due_before {
                Some(due) if lease.probe && !answered => due,
                _ => due_after(self.fewest_failures()),
            },
        };
        // `apply_rules` parks or closes the batch if nothing is left to send.
        self.phase = Phase::Waiting { due };
        clear_runs(&mut self.items, rules.clear);
    }

    pub(super) fn all_succeeded(&self) -> bool {
        self.items.iter().all(|item| item.status() == Status::Success)
    }

    fn fewest_failures(&self) -> u32 {
        let blocked = self.items.iter().filter(|item| item.status() == Status::Blocked);
        blocked.map(Item::count).min().unwrap_or(0)
    }

    /// Items that have not had their turn do not wait out the backoff of a part that B has read,
    /// or that of a message which B cannot decode.
    fn has_part_to_follow(
        &self,
        result: &SendResult,
        sent: &[Position],
        failures: u32,
        rules: &Rules,
    ) -> bool {
        let is_behind = |(position, item): (Position, &Item)| {
            self.is_sendable(item)
                && item.count < failures
                && sent.binary_search(&position).is_err()
        };
        let is_read = matches!(result, SendResult::Judged { failed_whole: false, .. });
        let is_bad_message = rules.gathers && matches!(result, SendResult::Undecodable(_));
        (is_read || is_bad_message) && (0..).zip(&self.items).any(is_behind)
    }

    /// A needs no callback for what B's first reply tells it.
    fn note_what_a_hears(&mut self, result: &SendResult, now: Millis) {
        let in_time = self.origin.awaited_until.is_none_or(|until| now <= until);
        // A held call is answered later, and a crash may come first.
        let is_held = self.origin.held_until > 0 && result.blocks_any();
        if in_time && !is_held && !self.origin.accepted {
            for item in self.items.iter_mut().filter(|item| item.is_settled_by_b()) {
                item.owed = Owed::Nothing;
            }
        }
    }

    /// Newer content may have reached B while this call was with it.
    fn suspect_crossings(&mut self, sent: &[Position], rules: &Rules) {
        if !self.origin.keyed || self.is_ordered() || rules.on_newer == OnNewer::KeepBoth {
            return;
        }
        for (position, item) in (0..).zip(&mut self.items) {
            let was_sent = rules.mode == Mode::Whole || sent.binary_search(&position).is_ok();
            if was_sent && item.resting_status == RestingStatus::Success {
                item.crossing = Crossing::Possible;
                // A watch has reported each later item, or will. A first send has none.
                if item.watching == Watching::Nothing || item.newer.other {
                    item.compare_with_all_later();
                }
            }
        }
    }

    /// Returns whether the items just sent are spared their failure.
    fn advance_search(&mut self, result: &SendResult, rules: &Rules) -> bool {
        let failure = match result {
            SendResult::NotSent(_) | SendResult::Unknown(_) | SendResult::Unreadable(_) => {
                return false;
            }
            SendResult::Judged { failed_whole: false, .. } => {
                let is_part = self.items.iter().any(|item| self.is_sendable(item));
                self.search.after_pass(is_part);
                return false;
            }
            SendResult::Judged { items, .. }
                if items.iter().any(|it| it.verdict > Verdict::Blocked) =>
            {
                WholeFailure::Final
            }
            SendResult::Judged { others_pass: false, .. } => WholeFailure::Busy,
            SendResult::Judged { .. } => WholeFailure::Suspect,
            SendResult::Undecodable(_) => WholeFailure::Undecodable,
        };
        self.search.after_failure(&mut self.items, failure, rules)
    }

    /// Gives each item its status and count. Returns whether any is to be resent at once.
    fn take_verdicts(
        &mut self,
        result: &SendResult,
        counts: bool,
        spared: bool,
        rules: &Rules,
    ) -> bool {
        let reached_b = result.may_have_reached_b();
        let mut hurry = false;
        let mut on_wire = 0;
        for item in &mut self.items {
            let judged_at = on_wire;
            if item.is_on_the_wire(rules) {
                on_wire += 1;
                item.attempts = item.attempts.saturating_add(u32::from(reached_b));
            }
            if !item.sending {
                // A blocked item that stayed behind has not used an attempt.
                if counts && item.resting_status != RestingStatus::Blocked {
                    item.count += 1;
                }
                continue;
            }
            item.sending = false;
            if counts {
                item.released = false;
            }
            if self.origin.read_by.is_none() {
                item.set_resting_status(RestingStatus::Error(Cause::Unreadable));
                if counts {
                    item.count += 1;
                }
                continue;
            }
            let (resting_status, asks_hurry) = read_result(item, result, judged_at);
            // Newer content overtakes the item now, and a comparison must say what differs.
            if item.newer.other && resting_status != RestingStatus::Success {
                item.compare_with_all_later();
            }
            let changed = item.set_resting_status(if spared {
                RestingStatus::Blocked
            } else {
                resting_status
            });
            if counts || changed {
                item.count += 1;
            }
            if counts
                && item.resting_status == RestingStatus::Blocked
                && item.count >= rules.max_attempts
            {
                item.set_resting_status(RestingStatus::Error(Cause::Exhausted));
                item.count = 1;
            }
            if asks_hurry && !item.hurried {
                item.hurried = true;
                hurry = true;
            }
        }
        hurry
    }
}

impl Item {
    fn is_on_the_wire(&self, rules: &Rules) -> bool {
        self.sending || rules.mode == Mode::Whole
    }
}

fn wait_after(
    failures: u32,
    held_until: Millis,
    now: Millis,
    jitter: f64,
    rules: &Rules,
) -> Millis {
    let usual = rules.backoff.after(failures, jitter);
    let quick = if failures > 1 { HURRIED.after(failures - 1, jitter) } else { 0 };
    if now + quick < held_until { quick.min(usual) } else { usual }
}

/// Sets the item's reason; returns its new resting status and whether B asked for a resend at once.
fn read_result(item: &mut Item, result: &SendResult, judged_at: usize) -> (RestingStatus, bool) {
    let (resting_status, reason, hurry) = match result {
        SendResult::NotSent(why) | SendResult::Unknown(why) | SendResult::Undecodable(why) => {
            (RestingStatus::Blocked, Some(why), false)
        }
        SendResult::Unreadable(why) => (RestingStatus::Error(Cause::Unreadable), Some(why), false),
        SendResult::Judged { items, .. } => match items.get(judged_at) {
            Some(Judgement { verdict, reason }) => {
                (resting_status_for(*verdict), reason.as_ref(), *verdict == Verdict::ResendNow)
            }
            None => (RestingStatus::Error(Cause::Unreadable), None, false),
        },
    };
    item.reason = reason.cloned();
    (resting_status, hurry)
}

pub(super) fn resting_status_for(verdict: Verdict) -> RestingStatus {
    match verdict {
        Verdict::Success => RestingStatus::Success,
        Verdict::ResendNow | Verdict::Blocked => RestingStatus::Blocked,
        Verdict::Unreadable => RestingStatus::Error(Cause::Unreadable),
        Verdict::Error => RestingStatus::Error(Cause::Failed),
        Verdict::Rejected => RestingStatus::Error(Cause::Rejected),
    }
}
