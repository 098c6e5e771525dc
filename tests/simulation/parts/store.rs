//! One process's way to the store, on which requests are slow, fail, or go unacknowledged.

use std::ops::Bound;
use std::sync::Arc;

use async_trait::async_trait;
use backorder::ledger::{BatchNumber, Counters, Index};
use backorder::store::{Commit, Entry, Part, Record, Store, StoreError};
use backorder::units::Millis;
use bytes::Bytes;

use super::memory::{Memory, Shelf, read_call};
use super::process::Process;
use crate::faults::{Fault, Plant};
use crate::trace::{Event, Writer};
use crate::world::{World, wait};

/// What the store's clock shows when a run begins.
const EPOCH: Millis = 1_800_000_000_000;
/// Most reads find nothing to do, so faults are spent on them more sparingly.
const READ_SHARE: f64 = 0.1;

pub struct StoreLink(pub Arc<Process>);

type Written<T> = Result<(T, Vec<Event>), StoreError>;

fn unavailable<T>() -> Result<T, StoreError> {
    Err(StoreError::Unavailable("simulated".into()))
}

fn apply<T>(world: &World, write: impl FnOnce(&mut Memory) -> Written<T>) -> Result<T, StoreError> {
    let (made, events) = write(&mut world.store.lock())?;
    events.into_iter().for_each(|event| world.note(event));
    Ok(made)
}

impl StoreLink {
    fn writer(&self) -> Writer {
        (self.0.id, self.0.world.task())
    }

    /// One way between the process and the store.
    async fn travel(&self, share: f64) {
        let world = &self.0.world;
        if world.strikes_at(Fault::SlowStore, share) {
            wait(world.stall()).await;
        } else if world.draw(..3) == 0 {
            wait(world.draw(1..=world.scenario.store_latency)).await;
        }
    }

    async fn request<T>(&self, share: f64, serve: impl FnOnce(&Arc<World>) -> T) -> T {
        self.0.step(share).await;
        self.0.world.facts().store_requests += 1;
        self.travel(share).await;
        let served = serve(&self.0.world);
        self.travel(share).await;
        self.0.step(share).await;
        served
    }

    async fn look<T: Default>(
        &self,
        route: &str,
        asked: usize,
        look: impl FnOnce(&Shelf) -> T,
    ) -> Result<T, StoreError> {
        let serve = |world: &Arc<World>| {
            if asked > world.facts().most_asked {
                world.facts().most_asked = asked;
                world.note(Event::Asked(asked));
            }
            if world.strikes(Fault::FailedRead) {
                return unavailable();
            }
            Ok(world.store.lock().routes.get(route).map(look).unwrap_or_default())
        };
        self.request(READ_SHARE, serve).await
    }

    async fn write<T: 'static>(
        &self,
        write: impl FnOnce(&mut Memory) -> Written<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let serve = |world: &Arc<World>| {
            if world.strikes(Fault::FailedWrite) {
                return unavailable();
            }
            if world.scenario.shared && world.strikes(Fault::BelatedWrite) {
                write_later(world, write);
                return unavailable();
            }
            let written = apply(world, write);
            if world.strikes(Fault::UnacknowledgedWrite) { unavailable() } else { written }
        };
        self.request(1.0, serve).await
    }
}

fn write_later<T>(
    world: &Arc<World>,
    write: impl FnOnce(&mut Memory) -> Written<T> + Send + 'static,
) {
    let (world, delay) = (world.clone(), world.stall());
    tokio::spawn(async move {
        wait(delay).await;
        _ = apply(&world, write);
    });
}

#[async_trait]
impl Store for StoreLink {
    fn now(&self) -> Millis {
        EPOCH + self.0.world.now() + self.0.skew
    }

    fn is_shared(&self) -> bool {
        self.0.world.scenario.shared
    }

    async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError> {
        let (writer, world, writes) = (self.writer(), &self.0.world, record.writes.clone());
        let write = move |memory: &mut Memory| memory.record(writer, &record);
        if world.plant == Some(Plant::ConfirmsBeforeWriting) {
            write_later(world, write);
            return Ok(world.store.lock().routes[route].totals.last_batch() + 1);
        }
        let recorded = self.write(write).await;
        if recorded.is_err() {
            world.note(Event::Hindered(read_call(writer, &writes).unwrap().call.tag));
        }
        recorded
    }

    async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError> {
        let (writer, route) = (self.writer(), route.to_owned());
        self.write(move |memory| Ok(((), memory.commit(writer, &route, &commit)?))).await
    }

    async fn read(
        &self,
        route: &str,
        part: Part,
        mut batches: &[BatchNumber],
    ) -> Result<Vec<Option<Bytes>>, StoreError> {
        let (asked, world) = (batches.len(), &self.0.world);
        if asked > 1 && world.strikes(Fault::ShortRead) {
            batches = &batches[..world.draw(1..asked as u64) as usize];
        }
        let read =
            |shelf: &Shelf| batches.iter().map(|it| shelf.part(*it, part).cloned()).collect();
        self.look(route, asked, read).await
    }

    async fn scan(
        &self,
        route: &str,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        self.look(route, limit, |shelf| shelf.scan(index, from).take(limit).collect()).await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        self.look(route, 1, |shelf| shelf.totals).await
    }

    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        let read = |shelf: &Shelf| {
            let notes =
                shelf.notes.range::<str, _>((Bound::Included(from), Bound::Excluded(until)));
            notes.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        self.look(route, limit, read).await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        let names = |world: &Arc<World>| world.store.lock().routes.keys().cloned().collect();
        Ok(self.request(READ_SHARE, names).await)
    }
}
