//! Retries, resolves or discards items.

use futures_util::future::try_join_all;

use super::acting::Acting;
use super::selection::{Selected, Selection, Selector};
use super::{Action, ActionReport, OperationError};
use crate::item::{ItemHash, Patch, Position};
use crate::ledger::{Act, Cause, Event};
use crate::store::{LoadedBatch, SaveOptions};

/// Live calls wait behind a write, and with a large backlog each item costs the store a page.
const ITEMS_A_WRITE: usize = 1024;

pub(super) fn applies_to(acting: &Acting<'_>, loaded: &LoadedBatch, position: Position) -> bool {
    let filter = &acting.request.filter;
    let item = &loaded.batch.items()[position as usize];
    match (acting.request.action, item.cause()) {
        (Action::Retry, Some(Cause::Overtaken | Cause::Rejected)) => {
            filter.cause.is_some() || filter.names_one_item()
        }
        // Nothing says whether newer content has come for a key that is not known.
        (Action::Retry, Some(Cause::Unreadable)) if lacks_key(acting, loaded, position) => {
            filter.batch.is_some()
        }
        _ => item.awaits_action(),
    }
}

fn lacks_key(acting: &Acting<'_>, loaded: &LoadedBatch, position: Position) -> bool {
    let has_keys = acting.route.settings.mapping.is_keyed();
    has_keys && loaded.hashes.get(position).is_none_or(|hash| hash.is_keyless())
}

pub(super) async fn change(
    acting: &Acting<'_>,
    page: Selected,
    selection: &Selection<'_>,
    report: &mut ActionReport,
) -> Result<(), OperationError> {
    for (loaded, positions) in &page {
        try_patches(acting, loaded, positions).await?;
        report.matched += positions.len() as u64;
    }
    if acting.request.dry_run {
        return Ok(());
    }
    let act = match acting.request.action {
        Action::Resolve => Act::Resolve,
        Action::Discard => Act::Discard,
        _ => Act::Retry { last_batch: selection.last_batch },
    };
    let selector = &selection.selector;
    let mut page = page.into_iter();
    while page.len() > 0 {
        let mut changes = Vec::new();
        let mut items = 0;
        while items < ITEMS_A_WRITE
            && let Some((loaded, chosen)) = page.next()
        {
            items += chosen.len();
            let apply =
                move |loaded: &mut LoadedBatch| apply(acting, act, loaded, &chosen, selector);
            changes.push(acting.route.ledger.update(loaded, apply));
        }
        report.changed += try_join_all(changes).await?.into_iter().flatten().sum::<u64>();
        acting.tell_progress(report);
    }
    Ok(())
}

/// Selects again, since after a conflict the batch is not the one that was selected.
fn apply(
    acting: &Acting<'_>,
    act: Act,
    loaded: &mut LoadedBatch,
    chosen: &[Position],
    selector: &Selector,
) -> Option<(SaveOptions, u64)> {
    let mut positions = selector.positions(loaded);
    positions.retain(|at| chosen.binary_search(at).is_ok() && applies_to(acting, loaded, *at));
    if positions.is_empty() {
        return None;
    }
    let changed = positions.len() as u64;
    let patches = patches(acting, &positions);
    acting.route.apply(&mut loaded.batch, Event::Acted { act, chosen: &positions, patches });
    Some((acting.with_event(positions), changed))
}

fn patches(acting: &Acting<'_>, positions: &[Position]) -> Vec<Patch> {
    let patches = positions.iter().flat_map(|&position| {
        let set = acting.request.set.clone().into_iter();
        set.map(move |(path, value)| Patch { position, path, value })
    });
    patches.collect()
}

/// Makes the mended call once, so that a wrong path or value is refused now and not later.
async fn try_patches(
    acting: &Acting<'_>,
    loaded: &LoadedBatch,
    keep: &[Position],
) -> Result<(), OperationError> {
    let route = acting.route;
    let batch = &loaded.batch;
    if acting.request.set.is_empty() {
        return Ok(());
    }
    let Some(call) = route.ledger.call(loaded.number).await? else { return Ok(()) };
    let identities = |patches: &[Patch]| {
        let made = route.cut(batch, &call, keep, patches)?;
        let items = route.read_without_contents(&made)?;
        // The hash of a single call's content changes with any mend, and names no record of B's.
        let has_own_keys = !items.has_content_key();
        let identity =
            |hash: &ItemHash| (has_own_keys && !hash.is_keyless()).then_some(hash.identity);
        Ok::<Vec<_>, String>(items.hashes().iter().map(identity).collect())
    };
    let why = match identities(&[batch.patches(), &patches(acting, keep)].concat()) {
        Ok(mended) if identities(&[]).is_ok_and(|own| own == mended) => return Ok(()),
        // The ledger would watch the old key, and so could overwrite what is under the new one.
        Ok(_) => {
            "that would change an item's key or scope: discard it, and have A send it anew".into()
        }
        Err(why) => why,
    };
    Err(OperationError::Invalid(format!("batch {} cannot be mended so: {why}", loaded.number)))
}
