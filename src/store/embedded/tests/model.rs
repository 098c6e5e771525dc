//! What a store must hold, in plain maps, and a seeded source of writes to it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use fastrand::Rng;
use futures_util::future::join_all;

use crate::item::ItemHash;
use crate::ledger::{BatchNumber, Counter, Counters, Index, ItemHashes, Watch};
use crate::store::embedded::writer::Write;
use crate::store::{Change, Commit, Entry, NoteChange, Part, Record, Store, Writes, stamp_of};

pub const ROUTE: &str = "orders";
pub const PARTS: [Part; 5] = [Part::State, Part::Keys, Part::Hashes, Part::Call, Part::Journal(0)];
const INDEXES: [Index; 3] = [Index::Due, Index::History, Index::Hit];
const HASHES: u128 = 400;

/// All that can be read from a store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// By batch, and by place in [`PARTS`].
    pub parts: BTreeMap<(BatchNumber, usize), Bytes>,
    entries: BTreeSet<(Index, Entry)>,
    notes: BTreeMap<String, Bytes>,
    counters: Counters,
}

impl Contents {
    pub async fn of(store: &dyn Store) -> Self {
        let mut contents =
            Self { counters: store.counters(ROUTE).await.unwrap(), ..Self::default() };
        let batches: Vec<_> = (1..=contents.counters.last_batch() + 1).collect();
        for (nth, part) in PARTS.into_iter().enumerate() {
            let values = store.read(ROUTE, part, &batches).await.unwrap();
            let found = batches.iter().zip(values).filter_map(|(at, it)| Some(((*at, nth), it?)));
            contents.parts.extend(found);
        }
        for index in INDEXES {
            let mut from = Entry::default();
            while let page = store.scan(ROUTE, index, from, 37).await.unwrap()
                && let Some(last) = page.last()
            {
                from = last.next();
                contents.entries.extend(page.iter().map(|entry| (index, *entry)));
            }
        }
        contents.notes = store.notes(ROUTE, "", "~", 1000).await.unwrap().into_iter().collect();
        contents
    }

    /// How many writes it has had.
    pub fn writes(&self) -> usize {
        self.counters[Counter::Received] as usize
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub contents: Contents,
    /// Only hits show whether the store has these.
    watches: BTreeSet<(u128, BatchNumber)>,
}

fn value(rng: &mut Rng, len_max: usize) -> Bytes {
    let mut value = vec![0; rng.usize(8..len_max)];
    rng.fill(&mut value);
    value.into()
}

/// Few hashes, in few shards, so that watches meet and their runs grow.
fn hash(nth: u128) -> u128 {
    (nth.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) & !31) | (nth % 2)
}

impl Model {
    /// Makes up a write that must succeed, and applies it to the model.
    fn next_write(&mut self, rng: &mut Rng) -> Write {
        let mut deltas = Counters::default();
        deltas[Counter::Received] = 1;
        deltas[Counter::KeyWatches] = 1;
        self.contents.counters += deltas;
        let live: Vec<_> =
            self.contents.parts.keys().filter(|it| it.1 == 0).map(|it| it.0).collect();
        if live.len() < 5 || (live.len() < 40 && rng.u8(..5) < 2) {
            return self.record(rng, deltas);
        }
        // Old batches mostly go first, but for a few that stay for good.
        let may_go = rng.bool();
        let batch = live[if may_go { rng.usize(3..5) } else { rng.usize(..live.len()) }];
        let expect = stamp_of(&self.contents.parts[&(batch, 0)]);
        let hits =
            self.contents.entries.iter().filter(|it| it.0 == Index::Hit && it.1.rank == batch);
        let hits_seen: Vec<_> = hits.map(|(_, hit)| hit.batch).collect();
        self.contents.entries.retain(|(index, hit)| *index != Index::Hit || hit.rank != batch);
        let writes = self.change(rng, batch, may_go);
        self.apply(batch, &writes);
        let hits_max = Some(hits_seen.len());
        let changes = vec![Change { batch, expect, hits_max, hits_seen, writes }];
        Write::Commit(Commit { changes, notes: self.notes(rng), deltas })
    }

    fn record(&mut self, rng: &mut Rng, deltas: Counters) -> Write {
        self.contents.counters[Counter::LastBatch] += 1;
        let batch = self.contents.counters.last_batch();
        let item = |_| ItemHash { identity: hash(rng.u128(..HASHES)), content: 0 };
        let hashes: Vec<_> = (0..20).map(item).collect();
        let is_hit = |watch: &(u128, u64)| hashes.iter().any(|it| it.identity == watch.0);
        let hits = self.watches.extract_if(.., is_hit);
        self.contents.entries.extend(hits.map(|(_, it)| (Index::Hit, Entry::at(it, batch))));
        let put = PARTS[..4].iter().map(|part| (*part, value(rng, 3000))).collect();
        let writes = Writes { put, enter: vec![(Index::History, 0)], deltas, ..Writes::default() };
        self.apply(batch, &writes);
        let hashes = ItemHashes::pack(&hashes, false);
        Write::Record(Record { writes, hashes, backlog_bytes_max: 1, ticket: None })
    }

    fn change(&self, rng: &mut Rng, batch: BatchNumber, is_removed: bool) -> Writes {
        let own =
            self.contents.entries.iter().filter(|it| it.0 != Index::Hit && it.1.batch == batch);
        let mut leave: Vec<_> = own.map(|(index, entry)| (*index, entry.rank)).collect();
        let own = self.watches.iter().filter(|(_, watcher)| *watcher == batch);
        let mut unwatch: Vec<_> = own.map(|(hash, _)| Watch(*hash)).collect();
        // A watch that was hit is ended again by its batch.
        unwatch.push(Watch(hash(rng.u128(..HASHES))));
        if is_removed {
            return Writes { delete: PARTS.to_vec(), leave, unwatch, ..Writes::default() };
        }
        leave.retain(|_| rng.bool());
        unwatch.retain(|_| rng.bool());
        let watch: BTreeSet<_> = (0..rng.u8(..60)).map(|_| hash(rng.u128(..HASHES))).collect();
        Writes {
            put: vec![(Part::State, value(rng, 300)), (Part::Journal(0), value(rng, 2000))],
            enter: vec![(Index::Due, rng.u64(..4))],
            leave,
            watch: watch.into_iter().map(Watch).collect(),
            unwatch,
            keeps_newest_watcher: rng.u8(..4) == 0,
            ..Writes::default()
        }
    }

    fn notes(&mut self, rng: &mut Rng) -> Vec<NoteChange> {
        if rng.u8(..4) > 0 {
            return Vec::new();
        }
        let key = format!("note/{}", rng.u8(..8));
        let new = (rng.u8(..4) > 0).then(|| value(rng, 8000));
        let old = match &new {
            Some(new) => self.contents.notes.insert(key.clone(), new.clone()),
            None => self.contents.notes.remove(&key),
        };
        vec![NoteChange::swap(key, old, new)]
    }

    fn apply(&mut self, batch: BatchNumber, writes: &Writes) {
        let Contents { parts, entries, .. } = &mut self.contents;
        let key = |part: &Part| (batch, PARTS.iter().position(|it| it == part).unwrap());
        writes.delete.iter().for_each(|part| _ = parts.remove(&key(part)));
        parts.extend(writes.put.iter().map(|(part, value)| (key(part), value.clone())));
        let entry = |&(index, rank): &(Index, u64)| (index, Entry::at(rank, batch));
        writes.leave.iter().for_each(|left| _ = entries.remove(&entry(left)));
        entries.extend(writes.enter.iter().map(entry));
        writes.unwatch.iter().for_each(|Watch(hash)| _ = self.watches.remove(&(*hash, batch)));
        for &Watch(hash) in &writes.watch {
            self.watches.insert((hash, batch));
            let newest = *self.watches.range(..=(hash, u64::MAX)).next_back().unwrap();
            let older = self.watches.extract_if((hash, 0)..newest, |_| writes.keeps_newest_watcher);
            entries.extend(older.map(|(_, older)| (Index::Hit, Entry::at(older, newest.1))));
        }
    }

    /// Gives the store a few writes at once. Returns the model after each.
    pub async fn write_group(&mut self, store: &dyn Store, rng: &mut Rng) -> Vec<Self> {
        let len = rng.usize(1..8);
        let next = |_| (self.next_write(rng), self.clone());
        let (writes, models): (Vec<_>, Vec<_>) = (0..len).map(next).unzip();
        let send = async |write| match write {
            Write::Record(record) => store.record(ROUTE, record).await.map(drop),
            Write::Commit(commit) => store.commit(ROUTE, commit).await,
        };
        join_all(writes.into_iter().map(send)).await.into_iter().for_each(Result::unwrap);
        models
    }
}
