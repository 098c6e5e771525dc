//! The store's contents, kept by the contract of [`backorder::store::Store`].

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use backorder::ledger::{
    Batch, BatchNumber, Counter, Counters, Index, JournalEntry, JournalEvent, Watch,
};
use backorder::store::{Commit, Entry, Expect, Part, Record, STAMP_LEN, StoreError, Writes};
use backorder_codec::Request;
use bytes::Bytes;

use crate::faults::Plant;
use crate::orders::{Call, ROUTES};
use crate::trace::{Deed, Event, ItemState, Message, State, Wire, Write, Writer};

pub struct Memory {
    pub routes: BTreeMap<String, RouteData>,
    plant: Option<Plant>,
}

#[derive(Default)]
pub struct RouteData {
    pub batches: BTreeMap<BatchNumber, HashMap<Part, Bytes>>,
    damaged: HashSet<(BatchNumber, Part)>,
    pub entries: BTreeSet<(Index, Entry)>,
    watches: BTreeSet<(Watch, BatchNumber)>,
    pub totals: Counters,
    pub notes: BTreeMap<String, Bytes>,
}

impl Memory {
    pub fn new(routes: usize, plant: Option<Plant>) -> Self {
        let routes = ROUTES[..routes].iter().map(|name| (name.to_string(), RouteData::default()));
        Self { routes: routes.collect(), plant }
    }

    /// Returns the batch's number, and what there is to note.
    pub fn record(
        &mut self,
        writer: Writer,
        route: &str,
        record: &Record,
    ) -> Result<(BatchNumber, Vec<Event>), StoreError> {
        let plant = self.plant;
        let route_data = self.routes.get_mut(route).unwrap();
        let is_full = route_data.totals[Counter::BacklogBytes] as u64 >= record.backlog_bytes_max;
        if is_full && plant != Some(Plant::IgnoresMaxBacklog) {
            return Err(StoreError::BacklogFull);
        }
        route_data.totals[Counter::LastBatch] += 1;
        let batch = route_data.totals.last_batch();
        for hash in record.hashes.iter().filter(|_| plant != Some(Plant::WritesNoHits)) {
            let contents = route_data.totals[Counter::ContentWatches];
            let keys = route_data.totals[Counter::KeyWatches];
            let hashes = [(keys + contents, hash.identity), (contents, hash.content)];
            for (_, hash) in hashes.into_iter().filter(|(watches, _)| *watches > 0) {
                let watchers =
                    route_data.watches.extract_if((Watch(hash), 0)..(Watch(hash), batch), |_| true);
                route_data.entries.extend(watchers.map(|it| (Index::Hit, Entry::at(it.1, batch))));
            }
        }
        let wrote = route_data.write(writer, batch, &record.writes, plant);
        Ok((batch, Vec::from_iter(wrote.into_iter().chain([Event::Totals(route_data.totals)]))))
    }

    pub fn commit(
        &mut self,
        writer: Writer,
        route: &str,
        commit: &Commit,
    ) -> Result<Vec<Event>, StoreError> {
        let plant = self.plant;
        let route_data = self.routes.entry(route.into()).or_default();
        if !route_data.is_as_expected(commit) && plant != Some(Plant::IgnoresStamps) {
            return Err(StoreError::Conflict);
        }
        let mut events = Vec::new();
        for change in &commit.changes {
            for &later in &change.hits_seen {
                route_data.entries.remove(&(Index::Hit, Entry::at(change.batch, later)));
            }
            events.extend(route_data.write(writer, change.batch, &change.writes, plant));
        }
        for note in &commit.notes {
            match &note.value {
                Some(value) => route_data.notes.insert(note.key.clone(), value.clone()),
                None => route_data.notes.remove(&note.key),
            };
        }
        route_data.totals += commit.deltas;
        events.extend((!events.is_empty()).then_some(Event::Totals(route_data.totals)));
        Ok(events)
    }

    /// Those of the tracked routes.
    fn all_routes(&self) -> impl Iterator<Item = &RouteData> {
        ROUTES.iter().filter_map(|name| self.routes.get(*name))
    }

    /// Whether no chore has anything to do.
    pub fn is_at_rest(&self) -> bool {
        self.all_routes().all(RouteData::is_at_rest)
    }

    /// Whether each open item is marked as notified.
    pub fn has_told_of_all(&self) -> bool {
        let batches = self.all_routes().flat_map(|route_data| route_data.batches.values());
        let states = batches.filter_map(|parts| parts.get(&Part::State));
        let mut items = states.flat_map(|state| read_state(state).items);
        items.all(|item| item.notified || !item.status.is_open())
    }

    pub fn history_bytes(&self) -> u64 {
        self.all_routes().map(|route_data| history_bytes(&route_data.totals)).sum()
    }

    /// All that an empty ledger should not hold.
    pub fn leftovers(&self) -> Vec<String> {
        self.all_routes().flat_map(RouteData::leftovers).collect()
    }
}

impl RouteData {
    fn is_at_rest(&self) -> bool {
        use Index::*;
        let is_work = |index| matches!(index, Sending | Due | Uncompared | Hit | Alert | Callback);
        !self.entries.iter().any(|(index, _)| is_work(*index))
            && self.passing_notes().next().is_none()
    }

    fn leftovers(&self) -> Vec<String> {
        use Counter::*;
        let mut left: Vec<_> = self.batches.keys().map(|it| format!("batch {it}")).collect();
        left.extend(self.entries.iter().map(|it| format!("{it:?}")));
        left.extend(self.watches.iter().map(|it| format!("a watch of batch {}", it.1)));
        left.extend(self.passing_notes().cloned());
        left.extend(self.notes.keys().filter(|key| key.starts_with("receipts/")).cloned());
        let totals = [
            Unreadable,
            Alerted,
            BacklogBytes,
            HistoryBytes,
            ReceiptBytes,
            KeyWatches,
            ContentWatches,
        ];
        left.extend(totals.iter().filter(|it| self.totals[**it] != 0).map(|it| it.to_string()));
        left
    }

    pub fn scan(&self, index: Index, from: Entry) -> impl Iterator<Item = Entry> {
        self.entries.range((index, from)..).take_while(move |it| it.0 == index).map(|it| it.1)
    }

    pub fn part(&self, batch: BatchNumber, part: Part) -> Option<&Bytes> {
        self.batches.get(&batch)?.get(&part)
    }

    /// Returns whether the part is there to be damaged.
    pub fn damage(&mut self, batch: BatchNumber, part: Part) -> bool {
        self.part(batch, part).is_some() && self.damaged.insert((batch, part))
    }

    pub fn is_damaged(&self, batch: BatchNumber, part: Part) -> bool {
        self.damaged.contains(&(batch, part))
    }

    fn passing_notes(&self) -> impl Iterator<Item = &String> {
        let lasting = [
            "request",
            "audit/",
            "alerts/confirmed",
            "alerts/dated",
            "receipts/",
            "history-whole-since",
            "older-content-until",
        ];
        self.notes.keys().filter(move |key| !lasting.iter().any(|it| key.starts_with(it)))
    }

    fn is_as_expected(&self, commit: &Commit) -> bool {
        let hits_on = |batch| {
            self.scan(Index::Hit, Entry::at(batch, 0)).take_while(|hit| hit.rank == batch).count()
        };
        let changes_hold = commit.changes.iter().all(|change| {
            let stamp = self.part(change.batch, Part::State).and_then(|it| it.first_chunk());
            stamp == change.expect.as_ref()
                && change.hits_max.is_none_or(|most| hits_on(change.batch) <= most)
        });
        changes_hold
            && commit.notes.iter().all(|note| match &note.expect {
                Expect::Anything => true,
                Expect::Exactly(value) => self.notes.get(&note.key) == value.as_ref(),
            })
    }

    fn write(
        &mut self,
        writer: Writer,
        batch: BatchNumber,
        writes: &Writes,
        plant: Option<Plant>,
    ) -> Option<Event> {
        for part in writes.put.iter().map(|(part, _)| part).chain(&writes.delete) {
            self.damaged.remove(&(batch, *part));
        }
        let parts = self.batches.entry(batch).or_default();
        writes.delete.iter().for_each(|part| _ = parts.remove(part));
        parts.extend(writes.put.iter().cloned());
        let blocks = writes.enter.contains(&(Index::Blocked, 0));
        if plant == Some(Plant::LosesAnOpenBatch) && blocks {
            parts.clear();
        }
        let others = parts.iter().filter(|(part, _)| **part != Part::State);
        let bytes = others.map(|(_, value)| value.len() as u64).sum();
        let state = parts.get(&Part::State).map(|state| read_state(state));
        if parts.is_empty() {
            self.batches.remove(&batch);
        }

        let entry = |&(index, rank): &(Index, u64)| (index, Entry::at(rank, batch));
        writes.leave.iter().for_each(|left| _ = self.entries.remove(&entry(left)));
        let is_kept =
            |it: &(Index, _)| it.0 != Index::Due || plant != Some(Plant::ForgetsDueBatches);
        self.entries.extend(writes.enter.iter().map(entry).filter(is_kept));
        writes.unwatch.iter().for_each(|watch| _ = self.watches.remove(&(*watch, batch)));
        self.watches.extend(writes.watch.iter().map(|watch| (*watch, batch)));
        for &watch in writes.watch.iter().filter(|_| writes.keeps_newest_watcher) {
            let newest = self.watches.range(..(watch, BatchNumber::MAX)).next_back().unwrap().1;
            let older = self.watches.extract_if((watch, 0)..(watch, newest), |_| true);
            self.entries.extend(older.map(|it| (Index::Hit, Entry::at(it.1, newest))));
        }
        if !(plant == Some(Plant::SkipsTotals) && blocks) {
            self.totals += writes.deltas;
        }

        let mut journal = writes.put.iter().filter(|(part, _)| matches!(part, Part::Journal(_)));
        let deed = journal.next().map(|(_, entry)| read_deed(entry));
        let recorded = read_call(writer, writes);
        let (process, task) = writer;
        let wrote = Event::Wrote(Write { process, task, batch, recorded, state, deed, bytes });
        (!writes.put.is_empty() || !writes.delete.is_empty()).then_some(wrote)
    }
}

pub fn history_bytes(totals: &Counters) -> u64 {
    (totals[Counter::HistoryBytes] + totals[Counter::ReceiptBytes]) as u64
}

pub fn read_call((process, task): Writer, writes: &Writes) -> Option<Message> {
    let (_, stored) = writes.put.iter().find(|(part, _)| *part == Part::Call)?;
    let call = Call::decode(&Request::from_stored(stored.clone()).unwrap());
    Some(Message { process, task, call, wire: Wire(stored.clone()) })
}

fn read_state(stored: &[u8]) -> State {
    let batch = Batch::decode(&stored[STAMP_LEN..]).unwrap();
    let items = batch.items().iter().map(|item| ItemState {
        status: item.status(),
        cause: item.cause(),
        notified: item.is_notified(),
    });
    State {
        items: items.collect(),
        lease: batch.lease().copied(),
        replay_of: batch.origin().replay_of,
    }
}

fn read_deed(entry: &[u8]) -> Deed {
    match JournalEntry::decode(entry).unwrap().event {
        JournalEvent::Sent { .. } => Deed::SendEnded,
        JournalEvent::Lost => Deed::LeaseRanOut,
        JournalEvent::Compared => Deed::Compared,
        JournalEvent::Damaged => Deed::FoundDamaged,
        JournalEvent::Acted { who, .. } => Deed::Action(who.parse().unwrap()),
    }
}
