//! One route's ledger in the store: batches in, changes out.

mod cache;
mod content_demand;
mod damage;
pub mod lanes;
mod loaded;
mod read_ahead;
mod reads;
mod timers;
mod wakeups;
mod writes;

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

pub use self::cache::BatchCache;
use self::content_demand::ContentDemand;
pub use self::content_demand::ContentDemands;
pub use self::damage::{AllDamageReports, DamageReports, read_past_damage, unless_damaged};
pub use self::loaded::{LoadedBatch, SaveOptions, encoded_batch, stamp_of};
pub use self::read_ahead::{JournalsAhead, ReadAhead};
pub use self::reads::StoredOutline;
pub use self::timers::Queue;
use self::wakeups::Wakeups;
use super::{Entry, Pricing, Storage};
use crate::ledger::BatchNumber;

pub struct RouteLedger {
    pub name: String,
    pub storage: Arc<Storage>,
    pub wakeups: Wakeups,
    pub damage: Arc<DamageReports>,
    content_demand: Arc<ContentDemand>,
    name_hash: u64,
}

impl RouteLedger {
    pub fn new(name: &str, storage: Arc<Storage>) -> Self {
        let name_hash = xxh3_64(name.as_bytes());
        let damage = storage.damage.of(name_hash);
        let content_demand = storage.content_demands.of(name_hash);
        let wakeups = Wakeups::default();
        Self { name: name.to_owned(), storage, wakeups, damage, content_demand, name_hash }
    }

    pub fn pricing(&self) -> Pricing<'_> {
        Pricing { store: &**self.storage, route: &self.name }
    }
}

pub fn batches_of(entries: &[Entry]) -> Vec<BatchNumber> {
    entries.iter().map(|entry| entry.batch).collect()
}
