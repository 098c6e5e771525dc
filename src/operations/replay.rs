//! Sends closed items again as a new batch, for when B said yes and lost them.

use std::collections::HashSet;

use backorder_codec::Request;
use futures_util::future::join_all;

use super::acting::Acting;
use super::selection::Selected;
use super::{ActionReport, Cursor, OperationError};
use crate::call::{Order, Ticket};
use crate::item::Position;
use crate::ledger::{
    Batch, BatchNumber, Event, Item, ItemHashes, LaterItems, Mode, OnNewer, Origin, Status,
};
use crate::route::{contents, search_texts};
use crate::store::{LoadedBatch, ReadAhead, unless_damaged};

/// Each step reads the hashes of all later batches, so the steps are large.
pub(super) const ITEMS_A_STEP: usize = 200_000;

/// Replays are recorded together, to share the store's syncs, up to so many or so many bytes.
const GROUP_LEN_MAX: usize = 128;
const GROUP_BYTES_MAX: usize = 8 << 20;

/// A call that is ready to be recorded.
struct Replay {
    original: LoadedBatch,
    chosen: Vec<Position>,
    /// What the call holds: the chosen items, or under `mode: whole` all.
    kept: Vec<Position>,
    call: Request,
}

/// The items that could overwrite something newer, as of `last_batch`.
#[derive(Default)]
pub(super) struct Stale {
    pub items: HashSet<Cursor>,
    pub last_batch: BatchNumber,
    /// Whether stale items are skipped. Under `keep_both` they are replayed all the same.
    pub are_barred: bool,
}

/// Only a filter that names a replay's batch replays it in turn, so repeating a command is safe.
pub(super) fn applies_to(acting: &Acting<'_>, loaded: &LoadedBatch, item: &Item) -> bool {
    let filter = &acting.request.filter;
    let origin = loaded.batch.origin();
    let wanted = filter.status.unwrap_or(Status::Success);
    (item.status() == wanted && !item.is_open() && !item.was_replayed())
        && (origin.replay_of.is_none() || filter.batch.is_some())
        && origin.read_by == Some(acting.route.request_fingerprint)
}

pub(super) async fn stale_in(
    acting: &Acting<'_>,
    page: &Selected,
) -> Result<Stale, OperationError> {
    let rules = acting.route.rules();
    let mut later = LaterItems::default();
    let mut first = BatchNumber::MAX;
    let is_guarded = |it: &&LoadedBatch| it.batch.origin().keyed;
    let guarded = || page.iter().map(|(loaded, _)| loaded).filter(is_guarded);
    for loaded in guarded() {
        let (after, _) = content_id(loaded, 0);
        loaded.hashes.iter().for_each(|hash| later.ask(hash, after));
        first = first.min(after);
    }
    let last_batch = contents::see_all_from(acting.route, first, &mut later).await?;
    let mut items = HashSet::new();
    for loaded in guarded() {
        let is_whole = rules.mode == Mode::Whole;
        let is_overtaken = |hashes: &ItemHashes, position: Position| {
            // A whole call keeps the order within its batch.
            let id = content_id(loaded, if is_whole { Position::MAX } else { position });
            hashes.get(position).is_some_and(|hash| later.overtakes(id, hash))
        };
        let all = 0..loaded.batch.items().len() as Position;
        if !all.clone().any(|position| is_overtaken(&loaded.hashes, position)) {
            continue;
        }
        let mut call = ReadAhead::new(&acting.route.ledger, vec![loaded.number]);
        let hashes =
            contents::work_out(acting.route, &mut call, loaded.number, &loaded.hashes).await?;
        let is_stale = |position: &Position| is_overtaken(&hashes, *position);
        let all_are_stale = is_whole && all.clone().any(|position| is_stale(&position));
        let stale = all.filter(|position| all_are_stale || is_stale(position));
        items.extend(stale.map(|position| Cursor { batch: loaded.number, position }));
    }
    Ok(Stale { items, last_batch, are_barred: rules.on_newer != OnNewer::KeepBoth })
}

pub(super) async fn replay(
    acting: &Acting<'_>,
    page: Selected,
    stale: &Stale,
    report: &mut ActionReport,
) -> Result<(), OperationError> {
    report.matched += page.iter().map(|(_, chosen)| chosen.len() as u64).sum::<u64>();
    let mut page = page.into_iter();
    while page.len() > 0 && !acting.request.dry_run {
        let order = Order::default();
        let mut group = Vec::new();
        let mut bytes = 0;
        while group.len() < GROUP_LEN_MAX
            && bytes < GROUP_BYTES_MAX
            && let Some((original, chosen)) = page.next()
        {
            let Some(replay) = prepare(acting, original, chosen).await? else { continue };
            bytes += replay.call.size();
            group.push(record(acting, replay, stale, order.to_record(acting.route.name())));
        }
        // Each replay runs to its end even if another fails, so that what was recorded is marked.
        for changed in join_all(group).await {
            report.changed += changed?;
        }
        acting.tell_progress(report);
    }
    Ok(())
}

/// None if the batch has left the history meanwhile, or its call is damaged.
async fn prepare(
    acting: &Acting<'_>,
    original: LoadedBatch,
    chosen: Vec<Position>,
) -> Result<Option<Replay>, OperationError> {
    let route = acting.route;
    let old = &original.batch;
    let call = unless_damaged(route.ledger.call(original.number).await)?;
    let Some(call) = call.flatten() else { return Ok(None) };
    let whole = route.rules().mode == Mode::Whole;
    let kept = if whole { old.positions(|_| true) } else { chosen.clone() };
    let call = route.cut(old, &call, &kept, old.patches()).map_err(|why| {
        OperationError::Invalid(format!("batch {} cannot be replayed: {why}", original.number))
    })?;
    Ok(Some(Replay { original, chosen, kept, call }))
}

async fn record(
    acting: &Acting<'_>,
    replay: Replay,
    stale: &Stale,
    ticket: Ticket,
) -> Result<u64, OperationError> {
    let route = acting.route;
    let Replay { original, chosen, kept, call } = replay;
    let hashes: Vec<_> = kept.iter().filter_map(|at| original.hashes.get(*at)).collect();
    let hashes = ItemHashes::pack(&hashes, true);
    let stored = call.to_stored();
    let origin = Origin { replay_of: Some(content_id(&original, 0).0), ..route.origin() };
    let texts = search_texts::of_call(route, &call);
    let bytes = (stored.len() + hashes.0.len()) as u64;
    let is_stale = |&position| stale.items.contains(&Cursor { batch: original.number, position });
    let mut batch = Batch::replay(origin, kept.iter().map(is_stale), bytes, stale.last_batch);
    route.apply(&mut batch, Event::Tick);
    // Recorded first: a crash in between lets a repeat replay twice, which B tolerates.
    let backlog_bytes_max = route.settings.backlog_bytes_max;
    ticket.wait().await;
    route.ledger.record(batch, stored, hashes, texts, backlog_bytes_max, ticket).await?;
    let mark = |original: &mut LoadedBatch| {
        route.apply(&mut original.batch, Event::Replayed(&chosen));
        Some((acting.with_event(chosen.clone()), ()))
    };
    route.ledger.update(original, mark).await?;
    Ok(chosen.len() as u64)
}

/// A replay's content is as old as the call of A's that it comes from.
fn content_id(loaded: &LoadedBatch, position: Position) -> (BatchNumber, Position) {
    loaded.batch.origin().replay_of.map_or((loaded.number, position), |of| (of, Position::MAX))
}
