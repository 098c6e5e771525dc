//! Closes the items that a subscription's redelivered messages repeat.

use backorder_codec::Request;
use bytes::Bytes;

use super::repeats::{COMPARED_MAX, Fingerprint, Repeats};
use crate::item::Position;
use crate::ledger::{Batch, BatchNumber, Event, Item, JournalEvent};
use crate::route::{KeptMessage, Route, Source};
use crate::store::{LoadedBatch, NoteChange, SaveOptions, StoreError, unless_damaged};

/// How far back the earlier items are looked for.
const BATCHES_MAX: BatchNumber = 2048;
const PAGE_LEN: usize = 32;
/// The last batch whose messages the broker is known to have let go.
const SETTLED_NOTE: &str = "queue/settled";

/// No redelivery repeats an item up to `batch`, however equal they are.
pub async fn note_settled(route: &Route, batch: BatchNumber) -> Result<(), StoreError> {
    let change = NoteChange::set(SETTLED_NOTE, Some(batch.to_be_bytes().to_vec().into()));
    route.ledger.storage.commit(route.name(), change.into()).await.map(drop)
}

pub struct Superseding<'a> {
    route: &'a Route,
    source: &'a Source,
    /// The last batch before the subscription.
    last_batch: BatchNumber,
    /// Read when the first redelivered message comes, which most subscriptions never see.
    repeats: Option<Repeats>,
}

impl<'a> Superseding<'a> {
    pub fn new(route: &'a Route, source: &'a Source, last_batch: BatchNumber) -> Self {
        Self { route, source, last_batch, repeats: None }
    }

    /// `redelivered` must be durable. After an error the repeated items may stay open, and B then
    /// gets them twice.
    pub async fn follow(&mut self, redelivered: &[Fingerprint]) -> Result<(), StoreError> {
        if self.repeats.is_none() {
            // One try, since a match from the middle of the redelivered messages would be false.
            self.repeats = Some(Repeats::default());
            self.repeats = Some(self.read_earlier().await?);
        }
        let route = self.route;
        let repeated = self.repeats.get_or_insert_default().repeated_by(redelivered);
        // The newest go first, so that at no time does a lane have a gap.
        for items in repeated.chunk_by(|one, other| one.0 == other.0) {
            let Some(loaded) = route.ledger.load(items[0].0).await? else { continue };
            let positions: Vec<Position> = items.iter().map(|(_, position)| *position).collect();
            let supersede = |loaded: &mut LoadedBatch| {
                route.apply(&mut loaded.batch, Event::Redelivered(&positions));
                loaded.is_changed().then(|| (SaveOptions::event(JournalEvent::Compared), ()))
            };
            route.ledger.update(loaded, supersede).await?;
        }
        Ok(())
    }

    async fn read_earlier(&self) -> Result<Repeats, StoreError> {
        let ledger = &self.route.ledger;
        let settled = ledger.storage.note(self.route.name(), SETTLED_NOTE).await?;
        let settled = settled.and_then(|note| note.first_chunk().copied());
        let settled = settled.map_or(0, BatchNumber::from_be_bytes);
        let first = self.last_batch.saturating_sub(BATCHES_MAX).max(settled).saturating_add(1);
        let numbers: Vec<_> = (first..=self.last_batch).collect();
        let mut newest_first = Vec::new();
        let mut items = 0;
        for mut page in numbers.rchunks(PAGE_LEN) {
            let mut batches = Vec::new();
            while !page.is_empty() && items < COMPARED_MAX {
                batches.extend(ledger.load_some(&mut page).await?);
            }
            for loaded in batches.into_iter().rev() {
                if items < COMPARED_MAX && is_compared(&loaded.batch) {
                    let call = unless_damaged(ledger.call(loaded.number).await)?.flatten();
                    newest_first.extend(call.map(|call| self.fingerprints(loaded, &call)));
                    items += newest_first.last().map_or(0, |(_, messages)| messages.len());
                }
            }
        }
        let mut repeats = Repeats::default();
        for (loaded, messages) in newest_first.into_iter().rev() {
            for ((position, item), message) in (0..).zip(loaded.batch.items()).zip(messages) {
                repeats.add_earlier(message, (loaded.number, position), item.is_open());
            }
        }
        Ok(repeats)
    }

    fn fingerprints(&self, loaded: LoadedBatch, call: &Request) -> (LoadedBatch, Vec<Fingerprint>) {
        let messages: Vec<Bytes> = match KeptMessage::of_call(call) {
            Some(kept) => vec![kept.body],
            None => self.source.call.messages_in(call).unwrap_or_default(),
        };
        let fits = messages.len() == loaded.batch.items().len();
        let is_ordered = loaded.batch.is_ordered();
        let messages = messages.iter().filter(|_| fits);
        let fingerprints = messages.map(|message| Fingerprint::of(message, is_ordered)).collect();
        (loaded, fingerprints)
    }
}

fn is_compared(batch: &Batch) -> bool {
    let is_open = batch.items().iter().any(Item::is_open);
    let is_beyond_keys = batch.is_ordered() || (is_open && !batch.origin().keyed);
    is_beyond_keys && batch.origin().replay_of.is_none()
}
