//! Applies the present mapping to stored calls and replies.

use backorder_codec::{Reply, Request};
use bytes::Bytes;
use futures_util::future::join_all;

use super::acting::Acting;
use super::selection::Selection;
use super::{Action, ActionReport, Cursor, Difference, Filter, OperationError};
use crate::item::{Judgement, Position, Verdict};
use crate::ledger::{
    Batch, BatchNumber, Cause, Event, Item, ItemHashes, JournalEntry, JournalEvent, Mode, Outline,
    SendResult, Status,
};
use crate::route::judging::judge;
use crate::route::masked;
use crate::route::{MaskedBatch, Route, salvage, search_texts};
use crate::store::{JournalsAhead, LoadedBatch, ReadAhead, SaveOptions};
use crate::store::{StoreError, unless_damaged};

const UNREAD_BATCHES_MAX: usize = 1_000_000;
const OUTLINES_PAGE: usize = 512;
const BLOCKED: Judgement = Judgement { verdict: Verdict::Blocked, reason: None };

const UNREADABLE: Option<Cause> = Some(Cause::Unreadable);

pub(super) async fn rejudge(
    acting: &Acting<'_>,
    filter: &Filter,
) -> Result<ActionReport, OperationError> {
    let route = acting.route;
    let mut report = ActionReport::default();
    let mut selection = Selection::new(route, filter, Cursor::default()).await?;
    let first = selection.next().await?.and_then(|page| Some(page.first()?.0.number));
    let Some(first) = first else { return Ok(report) };
    // New keys must be stored before the batches ahead of them reopen, or old could overwrite
    // new. So all later batches that other settings read go first, from the newest back,
    // whether or not the filter takes them.
    let unread = unread_from(acting, first).await?;
    for &number in unread.iter().rev() {
        let Some(loaded) = salvage::load(route, number).await? else { continue };
        let positions = selection.selector.select(&loaded).await?;
        let mut parts = Parts::of(route, vec![number]);
        let changed = rejudge_batch(acting, &mut parts, loaded, positions, &mut report).await?;
        save_rejudged(acting, Vec::from_iter(changed), &mut report).await?;
    }
    let mut selection = Selection::new(route, filter, Cursor::default()).await?;
    while let Some(page) = selection.next().await? {
        let mut changed = Vec::new();
        let mut parts = Parts::of(route, page.iter().map(|(loaded, _)| loaded.number).collect());
        for (loaded, positions) in page {
            if unread.binary_search(&loaded.number).is_err() {
                let rejudged = rejudge_batch(acting, &mut parts, loaded, positions, &mut report);
                changed.extend(rejudged.await?);
                // Its parts were read ahead, so nothing else gives live calls their turn.
                tokio::task::yield_now().await;
            }
        }
        save_rejudged(acting, changed, &mut report).await?;
    }
    Ok(report)
}

/// Saves all the batches at once, so that they share the store's syncs.
async fn save_rejudged(
    acting: &Acting<'_>,
    changed: Vec<(LoadedBatch, SaveOptions)>,
    report: &mut ActionReport,
) -> Result<(), StoreError> {
    let save = |(mut loaded, with): (LoadedBatch, SaveOptions)| async move {
        (with.concerning.len() as u64, acting.route.ledger.save(&mut loaded, with).await)
    };
    for (differing, saved) in join_all(changed.into_iter().map(save)).await {
        match saved {
            Ok(()) => report.changed += differing,
            Err(StoreError::Conflict) => report.skipped += differing,
            Err(error) => return Err(error),
        }
    }
    acting.tell_progress(report);
    Ok(())
}

async fn unread_from(
    acting: &Acting<'_>,
    mut batch: BatchNumber,
) -> Result<Vec<BatchNumber>, OperationError> {
    let ledger = &acting.route.ledger;
    let all = Filter { history: true, ..Filter::default() };
    let last = ledger.counters().await?.last_batch();
    let mut unread = Vec::new();
    let is_unread = |outline: &Outline| {
        outline.origin().read_by != Some(acting.route.request_fingerprint)
            && outline.any_item(|_| true)
    };
    while batch <= last {
        let numbers = ledger.batches_in(all.indexes(), batch, OUTLINES_PAGE).await?;
        let Some(newest) = numbers.last() else { break };
        batch = newest + 1;
        let mut rest = &numbers[..];
        while !rest.is_empty() {
            let outlines = ledger.outlines_some(&mut rest).await?;
            unread.extend(outlines.iter().filter(|it| is_unread(&it.outline)).map(|it| it.number));
        }
        if unread.len() > UNREAD_BATCHES_MAX {
            let why = "more than a million batches need reading again: select later ones first";
            return Err(OperationError::Invalid(why.into()));
        }
    }
    Ok(unread)
}

/// The stored parts of one page of batches.
struct Parts<'a> {
    calls: ReadAhead<'a>,
    journals: JournalsAhead<'a>,
}

impl<'a> Parts<'a> {
    fn of(route: &'a Route, numbers: Vec<BatchNumber>) -> Self {
        let calls = ReadAhead::new(&route.ledger, numbers.clone());
        Self { calls, journals: JournalsAhead::new(&route.ledger, numbers) }
    }
}

/// Returns the batch if it is to be saved.
async fn rejudge_batch(
    acting: &Acting<'_>,
    parts: &mut Parts<'_>,
    mut loaded: LoadedBatch,
    mut positions: Vec<Position>,
    report: &mut ActionReport,
) -> Result<Option<(LoadedBatch, SaveOptions)>, StoreError> {
    let route = acting.route;
    let before = loaded.batch.clone();
    let call = unless_damaged(parts.calls.get(loaded.number).await)?.flatten();
    let call = call.filter(|_| before.lease().is_none());
    let Some(call) = call.filter(|call| read_again(route, &mut loaded, call)) else {
        report.skipped += positions.len() as u64;
        return Ok(None);
    };
    let was_one = before.origin().read_by.is_none();
    if was_one {
        positions = loaded.batch.positions(|_| true);
    }
    // A damaged entry may have had the last word on any item, so none is judged.
    let journal = unless_damaged(parts.journals.get(&loaded).await)?;
    if journal.is_none() {
        report.skipped += positions.len() as u64;
        if was_one {
            return Ok(None);
        }
    }
    let journal = journal.unwrap_or_default();
    let mut verdicts = verdicts(route, &loaded.batch, &call, &journal);
    let mut rejudged = Vec::new();
    for &position in &positions {
        let Some(judged) = verdicts[position as usize].take() else { continue };
        // A reply that cannot be read today may have been read rightly then.
        let was_read = !was_one && before.items()[position as usize].cause() != UNREADABLE;
        if was_read && judged.verdict == Verdict::Unreadable {
            report.skipped += 1;
        } else {
            rejudged.push((position, judged));
        }
    }
    route.apply(&mut loaded.batch, Event::Rejudged(rejudged));
    let state = |item: &Item| (item.status(), item.cause());
    let old = |position| &before.items()[if was_one { 0 } else { position as usize }];
    let new = |position| &loaded.batch.items()[position as usize];
    positions.retain(|position| state(old(*position)) != state(new(*position)));

    let room = ActionReport::LISTED_MAX - report.differences.len();
    if room > 0 && !positions.is_empty() {
        let masked = MaskedBatch::load(route, &loaded).await?;
        report.differences.extend(positions.iter().take(room).map(|&position| {
            let (from, from_cause) = state(old(position));
            let (to, to_cause) = state(new(position));
            let key = masked.key(position);
            let reason = masked.reason(new(position).reason());
            Difference {
                batch: loaded.number,
                position,
                key,
                from,
                from_cause,
                to,
                to_cause,
                reason,
            }
        }));
    }
    let new_hashes = loaded.batch.origin() != before.origin();
    if new_hashes {
        report.reread += 1;
    }
    report.matched += positions.len() as u64;
    if acting.request.dry_run || !loaded.is_changed() {
        return Ok(None);
    }
    let search_texts = new_hashes.then(|| search_texts::of_call(route, &call));
    Ok(Some((loaded, SaveOptions { new_hashes, search_texts, ..acting.with_event(positions) })))
}

/// Brings the batch to the present `request` settings. False if its past cannot be carried over.
fn read_again(route: &Route, loaded: &mut LoadedBatch, call: &Request) -> bool {
    let mapping = &route.settings.mapping;
    let batch = &mut loaded.batch;
    if batch.origin().read_by == Some(mapping.request_fingerprint()) {
        return true;
    }
    let Ok(items) = mapping.read(call) else { return false };
    let fits = match batch.origin().read_by {
        None => batch.closed_at().is_none(),
        Some(_) => items.len() == batch.items().len(),
    };
    if fits {
        let read_by = route.request_fingerprint;
        route.apply(batch, Event::Reread { read_by, keyed: mapping.is_keyed(), len: items.len() });
        loaded.hashes = ItemHashes::pack(items.hashes(), loaded.hashes.is_replay());
    }
    fits
}

/// The latest verdict on each item, or none where an operator has acted since.
fn verdicts(
    route: &Route,
    batch: &Batch,
    call: &Request,
    journal: &[JournalEntry],
) -> Vec<Option<Judgement>> {
    let mut verdicts: Vec<Option<Judgement>> = vec![None; batch.items().len()];
    for (at, entry) in (0..).zip(journal) {
        let as_one = at < batch.split_at();
        let JournalEvent::Sent { reply, on_the_wire, patches } = &entry.event else {
            if !as_one && is_operators_word(&entry.event) {
                for position in entry.touched.iter().flat_map(|run| run.positions()) {
                    if let Some(verdict) = verdicts.get_mut(position as usize) {
                        *verdict = None;
                    }
                }
            }
            continue;
        };
        let sent = match as_one {
            true => batch.positions(|_| true),
            false => on_the_wire.iter().cloned().flatten().collect(),
        };
        let result = judge_again(route, batch, call, &sent, *patches, reply.as_ref());
        // Where a call failed as a whole, the search for the culprit may have spared its items.
        let may_spare = route.rules().mode == Mode::Subset
            && sent.len() > 1
            && matches!(result, SendResult::Judged { failed_whole: true, .. });
        for (nth, position) in sent.into_iter().enumerate() {
            let judged = match entry.run_of(position).map(|run| run.status) {
                _ if as_one => judged_at(&result, nth),
                // A whole call also carries the items that it was not sent for.
                None => continue,
                Some(Status::Blocked) if may_spare => BLOCKED,
                Some(_) => judged_at(&result, nth),
            };
            match verdicts.get_mut(position as usize) {
                None | Some(Some(Judgement { verdict: Verdict::Success, .. })) => {}
                Some(verdict) => *verdict = Some(judged),
            }
        }
    }
    verdicts
}

fn judged_at(result: &SendResult, nth: usize) -> Judgement {
    match result {
        SendResult::Judged { items, .. } => items.get(nth).cloned().unwrap_or(BLOCKED),
        SendResult::Unreadable(why) => {
            Judgement { verdict: Verdict::Unreadable, reason: Some(why.clone()) }
        }
        SendResult::NotSent(_) | SendResult::Unknown(_) | SendResult::Undecodable(_) => BLOCKED,
    }
}

fn is_operators_word(event: &JournalEvent) -> bool {
    let JournalEvent::Acted { action, .. } = event else { return false };
    matches!(action.parse(), Ok(Action::Retry | Action::Resolve | Action::Discard))
}

fn judge_again(
    route: &Route,
    batch: &Batch,
    call: &Request,
    sent: &[Position],
    patches: u32,
    reply: Option<&Bytes>,
) -> SendResult {
    let reply = match reply.cloned().map(Reply::from_stored) {
        None => return SendResult::Unknown("B gave no result".into()),
        Some(Err(error)) => return SendResult::Unreadable(error.to_string().into()),
        Some(Ok(reply)) => reply,
    };
    let call = route.as_sent(batch, call, sent, patches);
    let items = call.and_then(|call| route.read_without_contents(&call));
    let mut result = judge(items.as_ref(), sent.len(), |items| items.judge(&reply));
    if let Ok(items) = items {
        masked::mask_reasons(route, &mut result, &items, Some(&reply));
    }
    result
}
