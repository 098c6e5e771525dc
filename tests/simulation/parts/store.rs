//! One process's way to the store, on which requests are slow, fail, or go unacknowledged.

use std::ops::Bound;
use std::sync::Arc;

use async_trait::async_trait;
use backorder::ledger::{BatchNumber, Counters, Index};
use backorder::store::{Commit, Entry, Part, Priced, Record, Store, StoreError};
use backorder::units::Millis;
use bytes::Bytes;

use super::damage;
use super::memory::{Memory, RouteData, read_call};
use super::process::Process;
use crate::faults::{Fault, Plant, Trouble};
use crate::orders::route_id;
use crate::trace::{Event, Write, Writer};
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

fn apply<T>(
    world: &Arc<World>,
    route: &str,
    write: impl FnOnce(&mut Memory) -> Written<T>,
) -> Result<T, StoreError> {
    let (made, events) = write(&mut world.store.lock())?;
    let Some(route) = route_id(route) else { return Ok(made) };
    for event in events {
        if let Event::Wrote(Write { recorded: Some(_), batch, .. }) = &event {
            damage::threaten(world, route, *batch);
        }
        world.note_on(route, event);
    }
    Ok(made)
}

fn damaged(world: &World, route: &str, batch: BatchNumber) -> StoreError {
    world.note(Event::Met(Trouble::Damage));
    let why = format!("batch {batch} of {route} is damaged");
    match world.plant {
        Some(Plant::TakesDamageForAFailingStore) => StoreError::Unusable(why),
        _ => StoreError::Damaged(why),
    }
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
        look: impl FnOnce(&RouteData) -> T,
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
        route: &str,
        write: impl FnOnce(&mut Memory) -> Written<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let serve = |world: &Arc<World>| {
            if world.strikes(Fault::FailedWrite) {
                return unavailable();
            }
            if world.scenario.shared && world.strikes(Fault::BelatedWrite) {
                write_later(world, route, write);
                return unavailable();
            }
            let written = apply(world, route, write);
            if world.strikes(Fault::UnacknowledgedWrite) { unavailable() } else { written }
        };
        self.request(1.0, serve).await
    }
}

fn write_later<T>(
    world: &Arc<World>,
    route: &str,
    write: impl FnOnce(&mut Memory) -> Written<T> + Send + 'static,
) {
    let world = world.clone();
    let route = route.to_owned();
    let delay = world.stall();
    tokio::spawn(async move {
        wait(delay).await;
        _ = apply(&world, &route, write);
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

    /// A state costs nothing, so that a rebuilt one leaves the totals exact even while calls go on.
    fn price(&self, _route: &str, what: Priced) -> u64 {
        match what {
            Priced::Part(Part::State, _) | Priced::Entry | Priced::Watch => 0,
            Priced::Part(_, len) | Priced::Note { len, .. } => len as u64,
        }
    }

    async fn record(&self, route: &str, record: Record) -> Result<BatchNumber, StoreError> {
        let world = &self.0.world;
        let writer = self.writer();
        let writes = record.writes.clone();
        let name = route.to_owned();
        // The record holds its ticket, so the next of its connection waits until this is applied.
        let write = move |memory: &mut Memory| memory.record(writer, &name, &record);
        if world.plant == Some(Plant::ConfirmsBeforeWriting) {
            write_later(world, route, write);
            return Ok(world.store.lock().routes[route].totals.last_batch() + 1);
        }
        let recorded = self.write(route, write).await;
        if recorded.is_err() {
            world.note(Event::Hindered(read_call(writer, &writes).unwrap().call.tag));
        }
        recorded
    }

    async fn commit(&self, route: &str, commit: Commit) -> Result<(), StoreError> {
        let writer = self.writer();
        let name = route.to_owned();
        self.write(route, move |memory| Ok(((), memory.commit(writer, &name, &commit)?))).await
    }

    async fn read(
        &self,
        route: &str,
        part: Part,
        mut batches: &[BatchNumber],
    ) -> Result<Vec<Option<Bytes>>, StoreError> {
        let world = &self.0.world;
        let asked = batches.len();
        if asked > 1 && world.strikes(Fault::ShortRead) {
            batches = &batches[..world.draw(1..asked as u64) as usize];
        }
        let read = |route_data: &RouteData| {
            let read_one = |&batch: &BatchNumber| match route_data.is_damaged(batch, part) {
                true => Err(damaged(world, route, batch)),
                false => Ok(route_data.part(batch, part).cloned()),
            };
            Vec::from_iter(batches.iter().map(read_one))
        };
        self.look(route, asked, read).await?.into_iter().collect()
    }

    async fn scan(
        &self,
        route: &str,
        index: Index,
        from: Entry,
        limit: usize,
    ) -> Result<Vec<Entry>, StoreError> {
        self.look(route, limit, |route_data| route_data.scan(index, from).take(limit).collect())
            .await
    }

    async fn counters(&self, route: &str) -> Result<Counters, StoreError> {
        self.look(route, 1, |route_data| route_data.totals).await
    }

    async fn notes(
        &self,
        route: &str,
        from: &str,
        until: &str,
        limit: usize,
    ) -> Result<Vec<(String, Bytes)>, StoreError> {
        let read = |route_data: &RouteData| {
            let notes =
                route_data.notes.range::<str, _>((Bound::Included(from), Bound::Excluded(until)));
            notes.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        self.look(route, limit, read).await
    }

    async fn routes(&self) -> Result<Vec<String>, StoreError> {
        let names = |world: &Arc<World>| world.store.lock().routes.keys().cloned().collect();
        Ok(self.request(READ_SHARE, names).await)
    }
}
