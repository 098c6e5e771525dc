//! Runs an action over the items that its filter selects.

use std::collections::HashSet;

use super::acting::Acting;
use super::rejudge::rejudge;
use super::replay::{self, Stale};
use super::selection::{Selection, key_hash};
use super::{Action, ActionReport, Cursor, Filter, OperationError, change, receipts};
use crate::item::Position;
use crate::store::LoadedBatch;

pub(super) async fn run(acting: &Acting<'_>) -> Result<ActionReport, OperationError> {
    let request = acting.request;
    let mut report = ActionReport::default();
    let mut filter = request.filter.clone();
    match request.action {
        Action::Pause | Action::Resume if request.dry_run => return Ok(report),
        Action::Pause | Action::Resume => {
            acting.route.pause.set(request.action == Action::Pause).await?;
            return Ok(report);
        }
        Action::Rejudge => return rejudge(acting, &Filter { history: true, ..filter }).await,
        Action::Replay => filter.history = true,
        Action::Retry | Action::Resolve | Action::Discard | Action::Export => {}
    }
    let from = request.cursor.unwrap_or_default();
    let mut selection = Selection::new(acting.route, &filter, from).await?;
    let mut unmatched: HashSet<_> =
        filter.all_keys().map(|it| key_hash(acting.route, it)).collect();
    let mut room = request.limit.unwrap_or(usize::MAX);
    let is_replay = request.action == Action::Replay;
    let step = if is_replay { replay::ITEMS_A_STEP } else { 1 };
    while report.next.is_none()
        && let Some(mut page) = selection.next_holding(step).await?
    {
        let stale =
            if is_replay { replay::stale_in(acting, &page).await? } else { Stale::default() };
        page.retain_mut(|(loaded, positions)| {
            let hashes = positions.iter().filter_map(|at| loaded.hashes.get(*at));
            for hash in hashes {
                unmatched.remove(&hash.key_hash());
            }
            positions.retain(|&position| {
                let cursor = Cursor { batch: loaded.number, position };
                let applies = applies_to(acting, loaded, position)
                    && !(stale.are_barred && stale.items.contains(&cursor));
                takes(cursor, applies, &mut room, &mut report)
            });
            !positions.is_empty()
        });
        if is_replay {
            replay::replay(acting, page, &stale, &mut report).await?;
        } else {
            change::change(acting, page, &selection, &mut report).await?;
        }
    }
    let is_export = request.action == Action::Export;
    if request.cursor.is_none() && (is_replay || is_export || filter.names_keys()) {
        let found = |key_hash| _ = unmatched.remove(&key_hash);
        let receipts = receipts::count(acting.route, &selection.selector, found).await?;
        if is_export {
            report.matched += receipts;
        } else {
            report.receipts = receipts;
            report.skipped += receipts;
        }
    }
    if report.next.or(request.cursor).is_none() {
        let keys = filter.all_keys().filter(|key| unmatched.remove(&key_hash(acting.route, key)));
        report.unmatched_keys = keys.take(ActionReport::LISTED_MAX).cloned().collect();
    }
    Ok(report)
}

fn applies_to(acting: &Acting<'_>, loaded: &LoadedBatch, position: Position) -> bool {
    match acting.request.action {
        Action::Export => true,
        Action::Replay => {
            replay::applies_to(acting, loaded, &loaded.batch.items()[position as usize])
        }
        _ => change::applies_to(acting, loaded, position),
    }
}

/// Whether the action is for the item: it applies, and the limit has room.
fn takes(cursor: Cursor, applies: bool, room: &mut usize, report: &mut ActionReport) -> bool {
    if report.next.is_some() {
        return false;
    }
    if !applies {
        report.skipped += 1;
        return false;
    }
    match room.checked_sub(1) {
        Some(left) => *room = left,
        None => report.next = Some(cursor),
    }
    report.next.is_none()
}
