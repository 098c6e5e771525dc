//! The keys that this replica's resends have with B, so that a live call can wait for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::item::ItemHash;
use crate::ledger::ItemHashes;

/// Each item has a copy, and a token's own clone takes a lock.
type Ended = Arc<CancellationToken>;

#[derive(Default)]
pub(super) struct ResentKeys {
    /// Spares live calls the lock while nothing is resent.
    has_any: AtomicBool,
    by_identity: Mutex<HashMap<u128, ResentItem, RandomState>>,
}

struct ResentItem {
    content: u128,
    lease_token: u128,
    ended: Ended,
}

/// The keys of one resend, which has ended when this is dropped.
pub(super) struct Registration<'a> {
    keys: &'a ResentKeys,
    hashes: Vec<ItemHash>,
    lease_token: u128,
    ended: Ended,
}

impl ResentKeys {
    /// Call this before the lease is taken. A call that is recorded earlier makes the lease fail,
    /// and one that is recorded later finds the keys here.
    pub fn register(&self, lease_token: u128, hashes: Vec<ItemHash>) -> Registration<'_> {
        let ended = Ended::default();
        let mut all = self.by_identity.lock();
        for &ItemHash { identity, content } in &hashes {
            all.entry(identity).or_insert_with(|| ResentItem {
                content,
                lease_token,
                ended: ended.clone(),
            });
        }
        self.has_any.store(!all.is_empty(), SeqCst);
        Registration { keys: self, hashes, lease_token, ended }
    }

    /// The ends of the resends that may hold other content under any key of `hashes`.
    pub fn resends_of(&self, hashes: &ItemHashes) -> Vec<Ended> {
        if !self.has_any.load(SeqCst) {
            return Vec::new();
        }
        let all = self.by_identity.lock();
        let differing = |hash: ItemHash| {
            all.get(&hash.identity).filter(|it| !hash.has_same_content(it.content))
        };
        let mut found: Vec<_> = hashes.iter().filter_map(differing).collect();
        found.dedup_by_key(|resent| resent.lease_token);
        found.into_iter().map(|resent| resent.ended.clone()).collect()
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut all = self.keys.by_identity.lock();
        for ItemHash { identity, .. } in &self.hashes {
            if all.get(identity).is_some_and(|resent| resent.lease_token == self.lease_token) {
                all.remove(identity);
            }
        }
        self.keys.has_any.store(!all.is_empty(), SeqCst);
        drop(all);
        self.ended.cancel();
    }
}
