//! Reads the states of format 1. Each is written in the present format when it next changes.
//!
//! A state must come out with the footprint that it had, since a write stores only the difference.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;

use super::encoding::Run;
use super::item::{Alerting, Crossing, Newer, Owed, RestingStatus, Watching};
use super::poison::Search;
use super::{Batch, BatchNumber, Charge, Item, Lane, Lease, Origin, Phase, Status};
use crate::item::Patch;
use crate::units::Millis;

#[derive(Deserialize)]
struct OldBatch {
    key_marks: Bytes,
    origin: OldOrigin,
    closed_at: Option<Millis>,
    stored_bytes: u64,
    journal_len: u32,
    split_at: u32,
    lease: Option<Lease>,
    due: Option<Millis>,
    manual: bool,
    search: Search,
    id_seed: Option<u128>,
    unanswered: Option<u64>,
    patches: Vec<Patch>,
    alert_queued_at: Millis,
    lanes: Vec<Lane>,
    asleep: bool,
}

#[derive(Deserialize)]
struct OldOrigin {
    received_at: Millis,
    read_by: Option<u64>,
    keyed: bool,
    replay_of: Option<BatchNumber>,
    accepted: bool,
    held_until: Millis,
    awaited_until: Option<Millis>,
    call_hash: Option<u128>,
}

#[derive(Deserialize)]
struct OldItem {
    resting_status: RestingStatus,
    sending: bool,
    count: u32,
    reason: Option<Arc<str>>,
    cleared: bool,
    alerting: Alerting,
    hurried: bool,
    released: bool,
    suspect: bool,
    replayed: bool,
    watching: Watching,
    uncompared: bool,
    later_than: Option<BatchNumber>,
    newer: Newer,
    not_before: Millis,
    owed: Owed,
}

pub(super) fn decode(bytes: &[u8]) -> postcard::Result<(Batch, Vec<Run>)> {
    let (old, runs): (OldBatch, Vec<(usize, OldItem)>) = postcard::from_bytes(bytes)?;
    let mut runs: Vec<Run> = runs.into_iter().map(|(len, item)| (len, old.item(item))).collect();
    // In format 1 any uncompared item kept its batch out of the `due` index.
    if runs.iter().any(|(_, item)| item.uncompared) {
        for (_, item) in &mut runs {
            if item.status() == Status::Blocked && !item.uncompared {
                item.uncompared = true;
                item.compared_through = BatchNumber::MAX;
            }
        }
    }
    let all_succeeded = runs.iter().all(|(_, item)| item.status() == Status::Success);
    let batch = Batch {
        phase: old.phase(),
        succeeded_at_once: old.journal_len == 1 && all_succeeded,
        quiet_since: None,
        provider: None,
        charge: Charge { call_and_journal: old.stored_bytes, keys: 0, total: old.stored_bytes },
        items: Vec::new(),
        key_marks: old.key_marks,
        origin: old.origin.into(),
        stored_bytes: old.stored_bytes,
        journal_len: old.journal_len,
        split_at: old.split_at,
        manual: old.manual,
        search: old.search,
        id_seed: old.id_seed,
        unanswered: old.unanswered,
        patches: old.patches,
        alert_queued_at: old.alert_queued_at,
        lanes: old.lanes,
    };
    Ok((batch, runs))
}

impl OldBatch {
    fn phase(&self) -> Phase {
        match (self.lease, self.due) {
            (Some(lease), None) => Phase::FirstSend { lease },
            (Some(lease), Some(due)) => Phase::Resending { lease, due },
            (None, Some(_)) if self.asleep => Phase::WaitingTurn,
            (None, Some(due)) => Phase::Waiting { due },
            (None, None) => self.closed_at.map_or(Phase::Parked, |at| Phase::Closed { at }),
        }
    }

    /// Format 1 kept neither an item's attempts nor when it closed, so both are estimates.
    fn item(&self, old: OldItem) -> Item {
        let attempts = match old.resting_status {
            RestingStatus::Blocked => old.count,
            _ => self.journal_len.min(1),
        };
        // A closed item's count goes on rising with each later send of its batch.
        let closed_with_the_batch = self.closed_at.filter(|_| old.count <= 1);
        let closed_at = closed_with_the_batch.unwrap_or(self.origin.received_at);
        Item {
            attempts,
            closed_at: if old.resting_status.status().is_open() { 0 } else { closed_at },
            compared_through: 0,
            crossing: Crossing::RuledOut,
            resting_status: old.resting_status,
            sending: old.sending,
            count: old.count,
            reason: old.reason,
            cleared: old.cleared,
            alerting: old.alerting,
            hurried: old.hurried,
            released: old.released,
            suspect: old.suspect,
            replayed: old.replayed,
            watching: old.watching,
            uncompared: old.uncompared,
            later_than: old.later_than,
            newer: old.newer,
            not_before: old.not_before,
            owed: old.owed,
        }
    }
}

impl From<OldOrigin> for Origin {
    fn from(old: OldOrigin) -> Self {
        Self {
            caller: None,
            received_at: old.received_at,
            read_by: old.read_by,
            keyed: old.keyed,
            replay_of: old.replay_of,
            accepted: old.accepted,
            held_until: old.held_until,
            awaited_until: old.awaited_until,
            call_hash: old.call_hash,
        }
    }
}
