//! All that can happen to a batch, and the one way in for it.

use std::sync::Arc;

use super::{
    Act, Batch, BatchNumber, Findings, HashesCondition, Item, ItemHashes, Lane, Lease, Rules,
    SendResult, Status,
};
use crate::item::{Judgement, Patch, Position};
use crate::units::Millis;

pub enum Event<'a> {
    /// A new batch goes to B as A sent it.
    Forwarded(Lease),
    /// Later batches must leave the history before the first send has ended.
    FirstSendIsSlow,
    /// A new batch is left to the worker. It has one lane for each item, or none.
    Accepted {
        lanes: Vec<Lane>,
    },
    /// `chosen` is some or all of [`Batch::next_to_send`].
    ResendBegan {
        chosen: &'a [Position],
        lease: Lease,
    },
    /// The resend under way has found its service down, and costs no attempt.
    ResendIsProbe,
    /// `jitter` is a random number from 0 to 1. A late result came after A had given up.
    SendEnded {
        result: &'a SendResult,
        jitter: f64,
        is_late: bool,
        provider: Option<&'a Arc<str>>,
    },
    /// A batch that waits is not to be sent before `until`.
    Postponed {
        until: Millis,
    },
    /// The batch must not have changed since [`LaterItems`](super::LaterItems) was asked for it.
    Compared(&'a Findings<'a>),
    /// Comes before each resend, since the settings may have changed since the last event.
    CameDue {
        number: BatchNumber,
        hashes: &'a ItemHashes,
    },
    /// No item of an ordered batch can go. One that is first in its lanes can at `retry_at`.
    TurnMissed {
        retry_at: Option<Millis>,
    },
    /// Something ahead of one of the batch's items may have closed.
    TurnCame,
    /// No wait may end after `latest`: the clock was set back, or the backoff lowered.
    WaitsCut {
        latest: Millis,
    },
    Acted {
        act: Act,
        chosen: &'a [Position],
        patches: Vec<Patch>,
    },
    /// Other `request` settings find `len` items in the same call.
    Reread {
        read_by: u64,
        keyed: bool,
        len: usize,
    },
    /// What a corrected mapping finds in the stored replies.
    Rejudged(Vec<(Position, Judgement)>),
    Replayed(&'a [Position]),
    /// The open items that no alert has named since `latest`, or longer, are to go into a digest.
    Aged {
        latest: Millis,
    },
    /// The items that wanted an alert in `told` went into a digest at `at`.
    AlertsQueued {
        told: &'a [Item],
        at: Millis,
    },
    /// A channel has confirmed every digest made up to `through`.
    AlertsConfirmed {
        through: Millis,
    },
    /// A has got one merged answer with these verdicts.
    Answered(&'a [Judgement]),
    /// A has confirmed a callback with these statuses.
    CalledBack(&'a [(Position, Status)]),
    /// A queue has delivered these items again, and they are recorded anew.
    Redelivered(&'a [Position]),
    IgnoreChanged,
    /// A stored part of the batch cannot be read.
    Damaged {
        why: Arc<str>,
        hashes_condition: HashesCondition,
    },
    /// Only time has passed, or the rules have changed.
    Tick,
}

impl Batch {
    /// Takes in `event`, and then brings the phase, the watches and the alerts up to date.
    pub fn handle(&mut self, event: Event, now: Millis, rules: &Rules) {
        self.date_format_1();
        match event {
            Event::Forwarded(lease) => self.begin_first_send(lease, rules),
            Event::FirstSendIsSlow => self.apply_same_key_rules(rules),
            Event::Accepted { lanes } => self.await_first_send(lanes, rules),
            Event::ResendBegan { chosen, lease } => self.begin_resend(chosen, lease, rules),
            Event::SendEnded { result, jitter, is_late, provider } => {
                if provider.is_some() && result.may_have_reached_b() {
                    self.provider = provider.cloned();
                }
                self.finish_send(result, is_late, now, jitter, rules);
            }
            Event::ResendIsProbe => self.phase.make_probe(),
            Event::Postponed { until } => self.phase.postpone(until),
            Event::Compared(findings) => self.compare(findings, rules),
            Event::CameDue { number, hashes } => self.compare_with_itself(number, hashes, rules),
            Event::TurnMissed { retry_at } => self.wait_for_turn(retry_at),
            Event::TurnCame => self.wake(now),
            Event::WaitsCut { latest } => self.end_waits_past(latest, now),
            Event::Acted { act, chosen, patches } => {
                self.add_patches(patches);
                self.act(act, chosen, now, rules);
            }
            Event::Reread { read_by, keyed, len } => self.reread(read_by, keyed, len),
            Event::Rejudged(verdicts) => {
                for (position, judged) in verdicts {
                    self.rejudge(position, judged, now);
                }
            }
            Event::Replayed(chosen) => self.mark_replayed(chosen),
            Event::Aged { latest } => self.want_alerts_by_age(latest),
            Event::AlertsQueued { told, at } => self.queue_alerts(told, at),
            Event::AlertsConfirmed { through } => self.confirm_alerts(through),
            Event::Answered(verdicts) => self.answered_as(verdicts),
            Event::CalledBack(told) => self.told_a(told),
            Event::Redelivered(repeated) => self.mark_redelivered(repeated),
            Event::IgnoreChanged => self.compare_content_again(),
            Event::Damaged { why, hashes_condition } => self.mark_damaged(&why, hashes_condition),
            Event::Tick => {}
        }
        self.apply_rules(now, rules);
    }
}
