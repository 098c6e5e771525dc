//! The trace so far, arranged for looking up. It judges nothing.

use std::collections::{BTreeMap, BTreeSet};

use backorder::delivery::operations::{Action, ActionRequest};
use backorder::ledger::{BatchNumber, Cause, Lease, Mode, Status};
use backorder::units::Millis;

use crate::orders::{Call, Key, Order};
use crate::scenario::{Policy, Scenario};
use crate::trace::{Answer, Deadline, Event, Heard, Message, Place, ProcessId, State, Write};

pub struct Past<'a> {
    pub scenario: &'a Scenario,
    pub now: Millis,
    pub stalled_until: Millis,
    /// By process.
    pub policies: Vec<Policy>,
    pub dead: BTreeSet<ProcessId>,
    /// By tag.
    pub tries: Vec<Try<'a>>,
    /// Those that were removed too.
    pub batches: BTreeMap<BatchNumber, Batch<'a>>,
    /// Where each key stands in A's recorded calls, in ledger order.
    pub places: BTreeMap<Key, Vec<Place>>,
    pub sends: Vec<Send<'a>>,
    pub actions: Vec<&'a ActionRequest>,
    pub alerted: BTreeSet<(Place, Status)>,
    /// An alert counted items that it did not name.
    pub alerted_unnamed: bool,
    pub called_back: BTreeSet<(Place, Status)>,
}

pub struct Try<'a> {
    pub at: Millis,
    pub message: &'a Message,
    pub batch: Option<BatchNumber>,
    pub hindered: bool,
    pub answer: Option<&'a Result<Answer, String>>,
}

pub struct Batch<'a> {
    pub call: &'a Call,
    /// The last one, if it has been removed.
    pub state: &'a State,
    pub removed: bool,
    pub bytes: u64,
    pub marks: Vec<Marks>,
    pub leases: Vec<Held>,
}

/// What operators have done to an item.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub mended: bool,
    pub reopened: bool,
    /// How many leases its batch had had at the last retry or rejudge.
    pub released_after: Option<usize>,
    /// It was retried by name when overtaken, while this was the last batch.
    pub overrides: BatchNumber,
}

pub struct Held {
    pub process: ProcessId,
    pub task: usize,
    pub lease: Lease,
    /// The positions that it was taken for.
    pub sending: Vec<usize>,
    /// What a send under it must hold, with their positions.
    pub due_on_wire: Vec<(usize, Order)>,
    pub send: Option<usize>,
}

pub struct Send<'a> {
    pub deadline: Deadline,
    pub ended: bool,
    pub heard: Option<&'a Heard>,
}

impl<'a> Past<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let (now, stalled_until, dead, tries, batches, places, sends, actions) = Default::default();
        let (policies, alerted, alerted_unnamed, called_back) = Default::default();
        Self {
            scenario,
            now,
            stalled_until,
            policies,
            dead,
            tries,
            batches,
            places,
            sends,
            actions,
            alerted,
            alerted_unnamed,
            called_back,
        }
    }

    pub fn add(&mut self, event: &'a Event) {
        match event {
            Event::Stalled(until) => self.stalled_until = self.stalled_until.max(*until),
            Event::GaveUp(process) => {
                let its = self.tries.iter_mut().filter(|it| it.message.process == *process);
                its.for_each(|tried| tried.hindered |= tried.answer.is_none());
            }
            Event::Started(policy) => self.policies.push(*policy),
            Event::Died(process) => _ = self.dead.insert(*process),
            Event::Called(message) => {
                let at = self.now;
                self.tries.push(Try { at, message, batch: None, hindered: false, answer: None });
            }
            Event::Answered(tag, answer) => self.tries[*tag].answer = Some(answer),
            Event::Hindered(tag) => self.tries[*tag].hindered = true,
            Event::Wrote(write) => self.add_write(write),
            Event::Sent(message, deadline) => {
                if let Some((batch, nth)) = self.lease_for(message) {
                    self.batches.get_mut(&batch).unwrap().leases[nth].send = Some(self.sends.len());
                }
                self.sends.push(Send { deadline: *deadline, ended: false, heard: None });
            }
            Event::Heard(id, heard) => {
                (self.sends[*id].ended, self.sends[*id].heard) = (true, heard.as_ref());
            }
            Event::Acted(request) => self.actions.push(request),
            Event::Alerted(named, counts_more) => {
                self.alerted.extend(named);
                self.alerted_unnamed |= counts_more;
            }
            Event::CalledBack(told) => self.called_back.extend(told),
            _ => {}
        }
    }

    fn add_write(&mut self, write: &'a Write) {
        if let Some((Message { call, .. }, state)) =
            write.recorded.as_ref().zip(write.state.as_ref())
        {
            if state.replay_of.is_none() {
                self.tries[call.tag].batch = Some(write.batch);
                for (position, key) in call.orders.iter().filter_map(|it| it.key).enumerate() {
                    self.places.entry(key).or_default().push((write.batch, position));
                }
            }
            let (marks, leases) = (vec![Marks::default(); call.orders.len()], Vec::new());
            let batch = Batch { call, state, removed: false, bytes: 0, marks, leases };
            self.batches.insert(write.batch, batch);
        }
        self.add_marks(write);
        let is_whole = self.policies[write.process].mode == Mode::Whole;
        let Some(batch) = self.batches.get_mut(&write.batch) else { return };
        (batch.removed, batch.bytes) = (write.state.is_none(), write.bytes);
        batch.state = write.state.as_ref().unwrap_or(batch.state);
        if let Some(lease) = batch.state.lease
            && batch.leases.last().is_none_or(|held| held.lease != lease)
        {
            let is_sending = |at: &usize| batch.state.items[*at].status == Status::Sending;
            let all = 0..batch.state.items.len();
            let on_wire = all.clone().filter(|at| is_whole || is_sending(at));
            let due_on_wire = on_wire.map(|at| (at, batch.order_as_mended(at))).collect();
            let (process, sending) = (write.process, all.filter(is_sending).collect());
            batch.leases.push(Held {
                process,
                task: write.task,
                lease,
                sending,
                due_on_wire,
                send: None,
            });
        }
    }

    fn add_marks(&mut self, write: &Write) {
        let last_batch = self.batches.keys().next_back().copied().unwrap_or(0);
        for turn in self.turns(write) {
            let Some(request) = self.action_on(write, &turn) else { continue };
            let batch = self.batches.get_mut(&write.batch).unwrap();
            let marks = &mut batch.marks[turn.place.1];
            marks.mended |= !request.set.is_empty();
            marks.reopened |= !turn.from.status.is_open() && turn.to.status.is_open();
            if matches!(request.action, Action::Retry | Action::Rejudge) {
                marks.released_after = Some(batch.leases.len());
            }
            let by_name = request.filter.cause.is_some() || request.filter.position.is_some();
            if request.action == Action::Retry
                && by_name
                && turn.from.cause == Some(Cause::Overtaken)
            {
                marks.overrides = last_batch;
                if self.policies[write.process].mode == Mode::Whole {
                    batch.marks.iter_mut().for_each(|marks| marks.overrides = last_batch);
                }
            }
        }
    }
}

impl Batch<'_> {
    pub fn order_as_mended(&self, position: usize) -> Order {
        let order = self.call.orders[position];
        Order { mended: order.mended || self.marks[position].mended, ..order }
    }

    pub fn is_open(&self) -> bool {
        self.state.items.iter().any(|item| item.status.is_open())
    }
}
