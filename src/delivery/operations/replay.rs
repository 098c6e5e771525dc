//! Sends closed items again as a new batch, for when B said yes and lost them.

use super::acting::Acting;
use super::selection::Selected;
use super::{ActionReport, Filter, OperationError};
use crate::delivery::book::Loaded;
use crate::delivery::comparing::see_all_from;
use crate::item::Position;
use crate::ledger::{Batch, BatchNumber, Item, LaterItems, Mode, OnNewer, Origin, Prints, Status};

/// Only a filter that names a replay's batch replays it in turn, so repeating a command is safe.
pub(super) fn applies_to(filter: &Filter, loaded: &Loaded, item: &Item) -> bool {
    let wanted = filter.status.unwrap_or(Status::Success);
    (item.status() == wanted && !item.is_open() && !item.was_replayed())
        && (loaded.batch.origin().replay_of.is_none() || filter.batch.is_some())
}

impl Acting<'_> {
    pub(super) async fn replay(
        &self,
        page: Selected,
        report: &mut ActionReport,
    ) -> Result<(), OperationError> {
        let rules = self.route.rules();
        let (mut later, mut first) = (LaterItems::default(), BatchNumber::MAX);
        if rules.on_newer != OnNewer::KeepBoth {
            for (loaded, _) in page.iter().filter(|(loaded, _)| loaded.batch.origin().keyed) {
                loaded.prints.iter().for_each(|print| later.ask(print));
                first = first.min(place(loaded, 0).0);
            }
        }
        let last_batch = see_all_from(&self.route.book, first, &mut later).await?;
        for (loaded, mut positions) in page {
            let is_stale = |position: Position| {
                let print = loaded.prints.get(position);
                print.is_some_and(|print| later.overtakes(place(&loaded, position), print))
            };
            let selected = positions.len() as u64;
            let mut all = 0..loaded.batch.items().len() as Position;
            let whole_is_stale = rules.mode == Mode::Whole && all.any(is_stale);
            positions.retain(|position| !whole_is_stale && !is_stale(*position));
            report.matched += positions.len() as u64;
            report.skipped += selected - positions.len() as u64;
            if !positions.is_empty() && !self.request.dry_run {
                report.changed += self.record(loaded, positions, last_batch).await?;
            }
        }
        Ok(())
    }

    async fn record(
        &self,
        original: Loaded,
        chosen: Vec<Position>,
        last_batch: BatchNumber,
    ) -> Result<u64, OperationError> {
        let (route, old) = (self.route, &original.batch);
        let Some(call) = route.book.call(original.number).await? else { return Ok(0) };
        let whole = route.rules().mode == Mode::Whole;
        let keep = if whole { old.positions(|_| true) } else { chosen.clone() };
        let items = route.items_of(old, &call);
        let call = items.and_then(|items| route.cut(items, old, &keep, old.patches()));
        let call = call.map_err(|why| {
            OperationError::Invalid(format!("batch {} cannot be replayed: {why}", original.number))
        })?;
        let prints: Vec<_> = keep.iter().filter_map(|at| original.prints.get(*at)).collect();
        let (stored, prints) = (call.to_stored(), Prints::pack(&prints, true));
        let origin = Origin { replay_of: Some(place(&original, 0).0), ..route.origin() };
        let bytes = (stored.len() + prints.0.len()) as u64;
        let mut batch = Batch::replay(origin, keep.len(), bytes, last_batch);
        batch.apply_rules(route.now(), route.rules());
        // Recorded first: a crash in between lets a repeat replay twice, which B tolerates.
        route.book.record(batch, stored, prints, route.settings.backlog_bytes_max).await?;
        let mark = |original: &mut Loaded| {
            original.batch.mark_replayed(&chosen);
            Some((self.with_event(chosen.clone()), ()))
        };
        route.book.update(original, mark).await?;
        Ok(chosen.len() as u64)
    }
}

/// A replay's content is as old as the call of A's that it comes from.
fn place(loaded: &Loaded, position: Position) -> (BatchNumber, Position) {
    loaded.batch.origin().replay_of.map_or((loaded.number, position), |of| (of, Position::MAX))
}
