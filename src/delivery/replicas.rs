//! Who else uses the ledger, and which replica does the chores.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{Delivery, Storage, route_changes};
use crate::store::{Commit, NO_ROUTE, NoteChange, StoreError};
use crate::units::Millis;
use crate::upstream::Upstream;

const RENEW_INTERVAL: Duration = Duration::from_millis(750);
const TERM: Millis = 3000;
const REPLICAS_MAX: usize = 1024;
const LEADER: &str = "replica/leader";

/// Each note under `replica/` holds the time until which it stands, and its writer's id.
pub struct Replicas {
    storage: Arc<Storage>,
    id: u64,
    /// 0 once another replica is known to lead.
    leads_until: AtomicU64,
    renew_at: Mutex<Instant>,
}

fn read_claim(note: &[u8]) -> (Millis, u64) {
    let claim = note.try_into().map_or(0, u128::from_be_bytes);
    ((claim >> 64) as u64, claim as u64)
}

impl Replicas {
    pub fn new(storage: Arc<Storage>) -> Self {
        let renew_at = Mutex::new(Instant::now() + RENEW_INTERVAL);
        Self { storage, id: fastrand::u64(..), leads_until: AtomicU64::new(0), renew_at }
    }

    pub fn is_leader(&self) -> bool {
        !self.storage.is_shared() || self.storage.now() < self.leads_until.load(Relaxed)
    }

    /// Stays true while the store is away, so that one replica is left to say so.
    pub fn led_last(&self) -> bool {
        !self.storage.is_shared() || self.leads_until.load(Relaxed) > 0
    }

    pub async fn renew(&self, upstreams: &[Arc<Upstream>]) -> Result<(), StoreError> {
        let now = self.storage.now();
        let notes = self.storage.notes(NO_ROUTE, "replica/", "replica0", REPLICAS_MAX).await?;
        if !self.storage.is_shared() {
            // Written only to learn whether a failing store has come back.
            return self.storage.commit(NO_ROUTE, NoteChange::set(LEADER, None).into()).await;
        }
        let claim = u128::from(now + TERM) << 64 | u128::from(self.id);
        let claim = Some(Bytes::copy_from_slice(&claim.to_be_bytes()));
        let own_key = self.own_key();
        let mut changes = vec![NoteChange::set(&own_key, claim.clone())];
        // A claim for far longer than a term was made before the clock was set back.
        let latest = self.storage.now() + 2 * TERM;
        let stands = |until: Millis| now < until && until <= latest;
        let (mut live, mut leader) = (1, None);
        for (key, note) in notes.into_iter().filter(|(key, _)| *key != own_key) {
            match key.as_str() {
                LEADER => leader = Some(note),
                _ if stands(read_claim(&note).0) => live += 1,
                _ => changes.push(NoteChange::set(key, None)),
            }
        }
        let throttles = upstreams.iter().filter_map(|upstream| upstream.throttle.as_ref());
        throttles.for_each(|throttle| throttle.share_among(live));

        let (until, holder) = read_claim(leader.as_deref().unwrap_or_default());
        let leads = holder == self.id || !stands(until);
        changes.extend(leads.then(|| NoteChange::swap(LEADER, leader, claim)));
        match self.storage.commit(NO_ROUTE, Commit { notes: changes, ..Commit::default() }).await {
            Ok(()) if leads => self.leads_until.store(now + TERM, Relaxed),
            Ok(()) | Err(StoreError::Conflict) => self.leads_until.store(0, Relaxed),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn own_key(&self) -> String {
        format!("replica/{:016x}", self.id)
    }

    /// Lets another replica lead at once, and take this one's part of the rates.
    pub async fn resign(&self) -> Result<(), StoreError> {
        if !self.storage.is_shared() {
            return Ok(());
        }
        self.leads_until.store(0, Relaxed);
        let leader = self.storage.note(NO_ROUTE, LEADER).await?;
        let mut notes = vec![NoteChange::set(self.own_key(), None)];
        if read_claim(leader.as_deref().unwrap_or_default()).1 == self.id {
            notes.push(NoteChange::swap(LEADER, leader, None));
        }
        self.storage.commit(NO_ROUTE, Commit { notes, ..Commit::default() }).await
    }
}

pub async fn keep_renewing(delivery: Arc<Delivery>) {
    let storage = &delivery.storage;
    let replicas = &delivery.replicas;
    // The time is kept across reloads, so that many in a row cannot put a renewal off.
    let mut renew_at = replicas.renew_at.lock().await;
    while delivery.retired.run_until_cancelled(sleep_until(*renew_at)).await.is_some() {
        *renew_at = Instant::now() + RENEW_INTERVAL;
        if (storage.is_shared() || storage.failure().is_some())
            && let Err(error) = replicas.renew(&delivery.upstreams).await
        {
            storage.note_failure(&error);
            continue;
        }
        // A renewal gets through to a full store, and an idle replica must know as well.
        _ = storage.health().inspect_err(|error| storage.note_failure(error));
        // After the renewal, which has settled who leads on a new ledger and so who tells of it.
        if storage.notice_loss()
            && let Err(error) = route_changes::check_and_note(storage, &delivery.routes).await
        {
            storage.note_failure(&error);
        }
    }
}
