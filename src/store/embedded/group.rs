//! Turns the records and commits of one group into one frame and its delta.

use bytes::Bytes;

use super::blobs;
use super::delta::{Blob, Delta, Note, RouteId};
use super::fault::Fault;
use super::folder::Folder;
use super::frame::Frame;
use super::held::Held;
use super::page::PartKey;
use super::view::{LastPage, View};
use super::watcher::Watcher;
use crate::ledger::{BatchNumber, Counter, Counters, Index, Watch};
use crate::store::{
    Change, Commit, Entry, Expect, NoteChange, Part, Record, StoreError, Writes, stamp_of,
};

/// A longer note is kept out of the index.
const SMALL_NOTE_LEN_MAX: usize = 3072;
const HELD_CALL_LEN_MAX: usize = 1024;

/// The outer error spoils the group. The inner one is a refusal that wrote nothing.
pub type Applied = Result<Result<BatchNumber, StoreError>, Fault>;

pub struct Group<'a> {
    folder: &'a Folder,
    durable: View<'a>,
    pub frame: &'a mut Frame,
    held: &'a mut Held,
    delta: &'a mut Delta,
    routes: Vec<Totals>,
}

struct Totals {
    name: String,
    id: RouteId,
    counters: Counters,
    is_changed: bool,
}

impl<'a> Group<'a> {
    pub fn new(
        folder: &'a Folder,
        durable: View<'a>,
        frame: &'a mut Frame,
        held: &'a mut Held,
        delta: &'a mut Delta,
    ) -> Self {
        Self { folder, durable, frame, held, delta, routes: Vec::new() }
    }

    pub fn finish(self) {
        let changed = self.routes.into_iter().filter(|totals| totals.is_changed);
        self.delta.totals.extend(changed.map(|totals| (totals.name, totals.counters.0.to_vec())));
    }

    fn view(&self) -> View<'_> {
        View { pending: Some(self.delta), ..self.durable }
    }

    /// Where the route is in `routes`.
    fn find_route(&mut self, name: &str) -> Result<usize, Fault> {
        let id = RouteId::of(name);
        if let Some(at) = self.routes.iter().position(|totals| totals.id == id) {
            return Ok(at);
        }
        let counters = self.durable.counters(name)?;
        self.routes.push(Totals { name: name.to_owned(), id, counters, is_changed: false });
        Ok(self.routes.len() - 1)
    }

    fn add(&mut self, at: usize, deltas: Counters) {
        self.routes[at].counters += deltas;
        self.routes[at].is_changed = true;
    }

    pub fn record(&mut self, name: &str, record: Record) -> Applied {
        let at = self.find_route(name)?;
        let Totals { id: route, counters, .. } = self.routes[at];
        if counters[Counter::BacklogBytes].unsigned_abs() >= record.backlog_bytes_max {
            return Ok(Err(StoreError::BacklogFull));
        }
        let batch = counters.last_batch() + 1;
        let has_content_watches = counters[Counter::ContentWatches] > 0;
        if has_content_watches || counters[Counter::KeyWatches] > 0 {
            self.mark_hits(route, batch, record.hashes.iter().map(|hash| hash.identity))?;
        }
        if has_content_watches && !record.hashes.lacks_contents() {
            self.mark_hits(route, batch, record.hashes.iter().map(|hash| hash.content))?;
        }
        let mut deltas = record.writes.deltas;
        deltas[Counter::LastBatch] = 1;
        self.add(at, deltas);
        self.write(route, batch, record.writes)?;
        Ok(Ok(batch))
    }

    fn mark_hits(
        &mut self,
        route: RouteId,
        batch: BatchNumber,
        hashes: impl Iterator<Item = u128>,
    ) -> Result<(), Fault> {
        for hash in self.view().maybe_watched(hashes.map(|hash| route.scope(hash))) {
            for watcher in self.view().watchers(hash)? {
                self.hit(route, hash, Entry::at(watcher, batch));
            }
        }
        Ok(())
    }

    /// The rank of `hit` is the watcher, whose watch it ends.
    fn hit(&mut self, route: RouteId, hash: u128, hit: Entry) {
        self.delta.set_watcher(hash, Watcher::ended(hit.rank));
        self.delta.set_entry(route, Index::Hit, hit, true);
    }

    pub fn commit(&mut self, name: &str, commit: Commit) -> Applied {
        let at = self.find_route(name)?;
        let route = self.routes[at].id;
        if !self.is_as_expected(route, &commit)? {
            return Ok(Err(StoreError::Conflict));
        }
        let mut deltas = commit.deltas;
        for mut change in commit.changes {
            self.drop_ended_watches(route, &mut change)?;
            for later in change.hits_seen {
                self.delta.set_entry(route, Index::Hit, Entry::at(change.batch, later), false);
            }
            deltas += change.writes.deltas;
            self.write(route, change.batch, change.writes)?;
        }
        for NoteChange { key, value, .. } in commit.notes {
            let note = value.map(|value| match value.len() {
                ..=SMALL_NOTE_LEN_MAX => Note::Small(value),
                _ => Note::Large(Blob { pointer: self.frame.add(&value), held: Some(value) }),
            });
            self.delta.notes.insert((route, key), note);
        }
        self.add(at, deltas);
        Ok(Ok(0))
    }

    /// A hit has ended some of its batch's watches already. A second end would find nothing to cancel
    /// in any merge, and a hot key would pile them up.
    fn drop_ended_watches(&self, route: RouteId, change: &mut Change) -> Result<(), Fault> {
        let batch = change.batch;
        let unwatch = &mut change.writes.unwatch;
        let view = self.view();
        if unwatch.is_empty()
            || view.scan(route, Index::Hit, Entry::at(batch, 0), batch, 1)?.is_empty()
        {
            return Ok(());
        }
        for watch in std::mem::take(unwatch) {
            if view.watchers(route.scope(watch.0))?.binary_search(&batch).is_ok() {
                unwatch.push(watch);
            }
        }
        Ok(())
    }

    fn is_as_expected(&self, route: RouteId, commit: &Commit) -> Result<bool, Fault> {
        let view = self.view();
        let mut last_page = LastPage::default();
        for change in &commit.changes {
            let batch = change.batch;
            if view.stamp((route, batch), &mut last_page)? != change.expect {
                return Ok(false);
            }
            if let Some(hits_max) = change.hits_max
                && view.scan(route, Index::Hit, Entry::at(batch, 0), batch, hits_max + 1)?.len()
                    > hits_max
            {
                return Ok(false);
            }
        }
        for note in &commit.notes {
            if let Expect::Exactly(expected) = &note.expect
                && self.note(route, &note.key)? != *expected
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note(&self, route: RouteId, key: &str) -> Result<Option<Bytes>, Fault> {
        let found = self.view().notes(route, [key, &format!("{key}\0")], 1, usize::MAX)?;
        Ok(blobs::values_of_notes(self.folder, found)?.pop().map(|(_, value)| value))
    }

    fn write(&mut self, route: RouteId, batch: BatchNumber, writes: Writes) -> Result<(), Fault> {
        if !writes.delete.is_empty() || !writes.put.is_empty() {
            let parts = self.delta.parts(route, batch);
            // One more, for the journal entry that follows a record.
            parts.changed.reserve(writes.delete.len() + writes.put.len() + 1);
            for part in writes.delete {
                parts.set(PartKey::of(part), None, None);
            }
            for (part, value) in writes.put {
                let is_held = is_read_soon(part, value.len(), &writes.enter);
                let pointer = self.frame.add(&value);
                let stamp = stamp_of(&value);
                let held = is_held.then(|| self.held.keep(value));
                parts.set(PartKey::of(part), Some(Blob { pointer, held }), stamp);
            }
        }
        for (entries, is_present) in [(writes.leave, false), (writes.enter, true)] {
            for (index, rank) in entries {
                self.delta.set_entry(route, index, Entry::at(rank, batch), is_present);
            }
        }
        for Watch(hash) in writes.unwatch {
            self.delta.set_watcher(route.scope(hash), Watcher::ended(batch));
        }
        let watched = writes.watch.iter().map(|Watch(hash)| route.scope(*hash));
        self.durable.older.index.watch_runs.prefetch(watched);
        for Watch(hash) in writes.watch {
            self.watch(route, batch, route.scope(hash), writes.keeps_newest_watcher)?;
        }
        Ok(())
    }

    fn watch(
        &mut self,
        route: RouteId,
        batch: BatchNumber,
        hash: u128,
        keeps_newest: bool,
    ) -> Result<(), Fault> {
        let mut others = self.view().watchers(hash)?;
        match others.binary_search(&batch) {
            Ok(at) => _ = others.remove(at),
            Err(_) => self.delta.set_watcher(hash, Watcher::began(batch)),
        }
        if keeps_newest {
            let newest = others.last().map_or(batch, |last| batch.max(*last));
            for older in others.into_iter().chain([batch]).filter(|watcher| *watcher < newest) {
                self.hit(route, hash, Entry::at(older, newest));
            }
        }
        Ok(())
    }
}

/// Whether a copy of the part is kept in memory for a moment. `entered` is what its batch enters.
fn is_read_soon(part: Part, len: usize, entered: &[(Index, u64)]) -> bool {
    match part {
        Part::State | Part::Keys | Part::Hashes => true,
        // A long one would push all else out.
        Part::Call => len <= HELD_CALL_LEN_MAX,
        // Nobody asks for the reply that has closed its batch at once.
        Part::Journal(nth) => nth > 0 || !entered.contains(&(Index::History, 0)),
    }
}
