//! The trace so far, arranged for looking up. It judges nothing.
//!
//! Batches, alerts and callbacks are those of one route. Tries, sends and actions are those of all.

use std::collections::{BTreeMap, BTreeSet};

use backorder::ledger::{BatchNumber, Cause, Lease, Mode, Status};
use backorder::operations::{Action, ActionRequest};
use backorder::store::Part;
use backorder::units::Millis;

use crate::faults::Fault;
use crate::orders::{Call, Key, Order, RouteId};
use crate::parts::history_bytes;
use crate::scenario::{Policy, Scenario};
use crate::trace::{
    Answer, Connection, Deadline, Deed, Entry, Event, Heard, ItemId, Message, ProcessId,
    ProviderId, State, Write, Writer,
};

pub struct Past<'a> {
    pub scenario: &'a Scenario,
    pub route: RouteId,
    pub now: Millis,
    pub stalled_until: Millis,
    /// When each fault last struck.
    pub struck_at: BTreeMap<Fault, Millis>,
    /// When a process last started or died.
    pub replicas_changed_at: Millis,
    /// By process.
    pub policies: Vec<Policy>,
    pub dead: BTreeSet<ProcessId>,
    /// By tag.
    pub tries: Vec<Try<'a>>,
    /// Those that were removed too.
    pub batches: BTreeMap<BatchNumber, Batch<'a>>,
    /// Where each key stands in A's recorded calls, in ledger order.
    pub places: BTreeMap<Key, Vec<ItemId>>,
    /// The size of each batch in the history, of any route.
    pub history: BTreeMap<(RouteId, BatchNumber), u64>,
    /// The most that the route's own history has held, its receipts included.
    pub history_peak: u64,
    /// The run is over, but for letting the whole history expire.
    pub is_ending: bool,
    /// When an item last closed.
    pub closed_at: Millis,
    /// When each process queued a call for each provider.
    pub queued_at: BTreeMap<(ProcessId, ProviderId), Vec<Millis>>,
    pub sends: Vec<Send<'a>>,
    pub actions: Vec<&'a ActionRequest>,
    /// The open items that no alert has told of, and since when they are open.
    pub untold: BTreeMap<ItemId, Millis>,
    /// When each alert about items arrived.
    pub digests_at: Vec<Millis>,
    pub alerted: BTreeSet<(ItemId, Status)>,
    /// An alert counted items that it did not name.
    pub alerted_unnamed: bool,
    pub called_back: BTreeSet<(ItemId, Status)>,
}

pub struct Try<'a> {
    pub at: Millis,
    pub message: &'a Message,
    pub connection: Connection,
    pub batch: Option<BatchNumber>,
    recorded_by: Option<Writer>,
    /// Where it was forwarded, if it did not wait in the ledger.
    pub forwarded_to: Option<ProviderId>,
    pub hindered: bool,
    pub answer: Option<&'a Result<Answer, String>>,
}

pub struct Batch<'a> {
    pub call: &'a Call,
    /// The last one, if it has been removed.
    pub state: &'a State,
    pub recorded_at: Millis,
    pub removed_at: Option<Millis>,
    pub bytes: u64,
    pub damaged: Vec<Part>,
    /// When it was recorded, or its last lease ended.
    pub idle_since: Millis,
    pub marks: Vec<Marks>,
    pub leases: Vec<Held>,
}

/// What has happened to an item, beside its status.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// When it last turned SUCCESS.
    pub succeeded_at: Option<Millis>,
    /// That was by the write of a send's result.
    pub succeeded_by_send: bool,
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
    pub ended_at: Option<Millis>,
    pub heard: Option<&'a Heard>,
}

impl<'a> Past<'a> {
    pub fn new(scenario: &'a Scenario, route: RouteId) -> Self {
        Self {
            scenario,
            route,
            now: 0,
            stalled_until: 0,
            struck_at: BTreeMap::new(),
            replicas_changed_at: 0,
            policies: Vec::new(),
            dead: BTreeSet::new(),
            tries: Vec::new(),
            batches: BTreeMap::new(),
            places: BTreeMap::new(),
            history: BTreeMap::new(),
            history_peak: 0,
            is_ending: false,
            closed_at: 0,
            queued_at: BTreeMap::new(),
            sends: Vec::new(),
            actions: Vec::new(),
            untold: BTreeMap::new(),
            digests_at: Vec::new(),
            alerted: BTreeSet::new(),
            alerted_unnamed: false,
            called_back: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, Entry { route, event, .. }: &'a Entry) {
        let is_own = *route == Some(self.route);
        match event {
            Event::Stalled(until) => self.stalled_until = self.stalled_until.max(*until),
            Event::Injected(fault) => _ = self.struck_at.insert(*fault, self.now),
            Event::GaveUp(process) | Event::Refused(process) => {
                let its = self.tries.iter_mut().filter(|it| it.message.process == *process);
                its.for_each(|tried| tried.hindered |= tried.answer.is_none());
            }
            Event::Started(policy) => {
                self.policies.push(*policy);
                self.replicas_changed_at = self.now;
            }
            Event::Died(process) => {
                self.dead.insert(*process);
                self.replicas_changed_at = self.now;
            }
            Event::Called(message, connection) => self.tries.push(Try {
                at: self.now,
                message,
                connection: *connection,
                batch: None,
                recorded_by: None,
                forwarded_to: None,
                hindered: false,
                answer: None,
            }),
            Event::Answered(tag, answer) => self.tries[*tag].answer = Some(answer),
            Event::Hindered(tag) => self.tries[*tag].hindered = true,
            Event::Wrote(write) => {
                self.add_write_of_any(route.unwrap(), write);
                if is_own {
                    self.add_write(write);
                }
            }
            Event::Damaged(batch, part) if is_own => {
                self.batches.get_mut(batch).unwrap().damaged.push(*part);
            }
            Event::Queued(tag, by, provider) => {
                self.queued_at.entry((by.0, *provider)).or_default().push(self.now);
                if self.tries[*tag].is_forwarded_by(*by) {
                    self.tries[*tag].forwarded_to = Some(*provider);
                }
            }
            Event::Sent(message, deadline) => {
                if let Some((batch, nth)) = self.lease_for(message) {
                    self.batches.get_mut(&batch).unwrap().leases[nth].send = Some(self.sends.len());
                }
                self.sends.push(Send { deadline: *deadline, ended_at: None, heard: None });
            }
            Event::Heard(id, heard) => {
                self.sends[*id].ended_at = Some(self.now);
                self.sends[*id].heard = heard.as_ref();
            }
            Event::Totals(totals) if is_own => {
                self.history_peak = self.history_peak.max(history_bytes(totals));
            }
            Event::Idled(_) => self.is_ending = true,
            Event::Acted(request) => self.actions.push(request),
            Event::Alerted(named, counts_more) if is_own => {
                self.untold
                    .retain(|place, _| !counts_more && named.iter().all(|it| it.0 != *place));
                self.digests_at.push(self.now);
                self.alerted.extend(named);
                self.alerted_unnamed |= counts_more;
            }
            Event::CalledBack(told) if is_own => self.called_back.extend(told),
            _ => {}
        }
    }

    fn add_write_of_any(&mut self, route: RouteId, write: &Write) {
        let Some(state) = &write.state else {
            self.history.remove(&(route, write.batch));
            return;
        };
        if let Some(message) = write.recorded.as_ref().filter(|_| state.replay_of.is_none()) {
            let tried = &mut self.tries[message.call.tag];
            tried.batch = Some(write.batch);
            tried.recorded_by = Some((write.process, write.task));
        }
        let is_open = state.items.iter().any(|item| item.status.is_open());
        self.history.insert((route, write.batch), if is_open { 0 } else { write.bytes });
    }

    fn add_write(&mut self, write: &'a Write) {
        if let Some((Message { call, .. }, state)) =
            write.recorded.as_ref().zip(write.state.as_ref())
        {
            if state.replay_of.is_none() {
                for (position, key) in call.orders.iter().filter_map(|it| it.key).enumerate() {
                    self.places.entry(key).or_default().push((write.batch, position));
                }
            }
            let batch = Batch {
                call,
                state,
                recorded_at: self.now,
                removed_at: None,
                bytes: 0,
                damaged: Vec::new(),
                idle_since: self.now,
                marks: vec![Marks::default(); call.orders.len()],
                leases: Vec::new(),
            };
            self.batches.insert(write.batch, batch);
            self.untold.extend((0..call.orders.len()).map(|at| ((write.batch, at), self.now)));
        }
        self.add_marks(write);
        self.add_openings_and_closings(write);
        let is_whole = self.policies[write.process].mode == Mode::Whole;
        let Some(batch) = self.batches.get_mut(&write.batch) else { return };
        batch.removed_at = write.state.is_none().then_some(self.now);
        batch.bytes = write.bytes;
        if batch.state.lease.is_some() {
            batch.idle_since = self.now;
        }
        batch.state = write.state.as_ref().unwrap_or(batch.state);
        if let Some(lease) = batch.state.lease
            && batch.leases.last().is_none_or(|held| held.lease != lease)
        {
            let is_sending = |at: &usize| batch.state.items[*at].status == Status::Sending;
            let all = 0..batch.state.items.len();
            let on_wire = all.clone().filter(|at| is_whole || is_sending(at));
            let due_on_wire = on_wire.map(|at| (at, batch.order_as_mended(at))).collect();
            let sending = all.filter(is_sending).collect();
            batch.leases.push(Held {
                process: write.process,
                task: write.task,
                lease,
                sending,
                due_on_wire,
                send: None,
            });
        }
    }

    fn add_openings_and_closings(&mut self, write: &Write) {
        for turn in self.turns(write) {
            match (turn.from.status.is_open(), turn.to.status.is_open()) {
                (false, true) => _ = self.untold.insert(turn.place, self.now),
                (true, false) => {
                    if turn.to.status == Status::Success {
                        let marks =
                            &mut self.batches.get_mut(&write.batch).unwrap().marks[turn.place.1];
                        marks.succeeded_at = Some(self.now);
                        marks.succeeded_by_send = write.deed == Some(Deed::SendEnded);
                    }
                    self.untold.remove(&turn.place);
                    self.closed_at = self.now;
                }
                // Whoever acts on an item knows of it, and its wait begins anew.
                (true, true) if self.action_on(write, &turn).is_some() => {
                    self.untold.entry(turn.place).and_modify(|since| *since = self.now);
                }
                _ => {}
            }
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

impl Try<'_> {
    /// Whether a send by that task is A's call on its way through, and not one from the ledger.
    pub fn is_forwarded_by(&self, sender: Writer) -> bool {
        self.recorded_by == Some(sender) && self.forwarded_to.is_none()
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
