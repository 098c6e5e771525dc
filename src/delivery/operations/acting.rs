//! Runs an action over the items that its filter selects.

use futures_util::future::try_join_all;

use super::selection::{Selected, Selection, Selector};
use super::{Action, ActionReport, ActionRequest, Cursor, Filter, OperationError};
use crate::delivery::Route;
use crate::delivery::book::{Loaded, With};
use crate::item::{Patch, Position};
use crate::ledger::{Act, Cause, Event};

pub(super) struct Acting<'a> {
    pub route: &'a Route,
    pub request: &'a ActionRequest,
    pub who: &'a str,
}

impl Acting<'_> {
    pub async fn run(&self) -> Result<ActionReport, OperationError> {
        let (request, mut report) = (self.request, ActionReport::default());
        let mut filter = request.filter.clone();
        match request.action {
            Action::Pause | Action::Resume if request.dry_run => return Ok(report),
            Action::Pause | Action::Resume => {
                self.route.set_paused(request.action == Action::Pause).await?;
                return Ok(report);
            }
            Action::Rejudge => return self.rejudge(&Filter { history: true, ..filter }).await,
            Action::Replay => filter.history = true,
            Action::Retry | Action::Resolve | Action::Discard => {}
        }
        let from = request.cursor.unwrap_or_default();
        let mut selection = Selection::new(self.route, &filter, from).await?;
        let mut room = request.limit.unwrap_or(usize::MAX);
        while report.next.is_none()
            && let Some(mut page) = selection.next().await?
        {
            page.retain_mut(|(loaded, positions)| {
                positions.retain(|position| self.takes(loaded, *position, &mut room, &mut report));
                !positions.is_empty()
            });
            if request.action == Action::Replay {
                self.replay(page, &mut report).await?;
            } else {
                self.change(page, &selection, &mut report).await?;
            }
        }
        Ok(report)
    }

    /// Whether the action applies to the item, and the limit has room for it.
    fn takes(
        &self,
        loaded: &Loaded,
        position: Position,
        room: &mut usize,
        report: &mut ActionReport,
    ) -> bool {
        if report.next.is_some() {
            return false;
        }
        if !self.applies_to(loaded, position) {
            report.skipped += 1;
            return false;
        }
        match room.checked_sub(1) {
            Some(left) => *room = left,
            None => report.next = Some(Cursor { batch: loaded.number, position }),
        }
        report.next.is_none()
    }

    fn applies_to(&self, loaded: &Loaded, position: Position) -> bool {
        let (filter, item) = (&self.request.filter, &loaded.batch.items()[position as usize]);
        match (self.request.action, item.cause()) {
            (Action::Replay, _) => super::replay::applies_to(filter, loaded, item),
            (Action::Retry, Some(Cause::Overtaken | Cause::Rejected)) => {
                filter.cause.is_some() || filter.names_one_item()
            }
            _ => item.awaits_action(),
        }
    }

    /// What each changed item's timeline gets.
    pub fn with_event(&self, concerning: Vec<Position>) -> With {
        let (action, note) = (self.request.action.to_string(), self.request.note.clone());
        With { concerning, ..With::event(Event::Acted { action, who: self.who.to_owned(), note }) }
    }

    async fn change(
        &self,
        page: Selected,
        selection: &Selection<'_>,
        report: &mut ActionReport,
    ) -> Result<(), OperationError> {
        for (loaded, positions) in &page {
            self.try_patches(loaded, positions).await?;
            report.matched += positions.len() as u64;
        }
        if self.request.dry_run {
            return Ok(());
        }
        let act = match self.request.action {
            Action::Resolve => Act::Resolve,
            Action::Discard => Act::Discard,
            _ => Act::Retry { last_batch: selection.last_batch },
        };
        let changes = page.into_iter().map(|(loaded, chosen)| {
            let selector = &selection.selector;
            self.route.book.update(loaded, move |loaded| self.apply(act, loaded, &chosen, selector))
        });
        report.changed += try_join_all(changes).await?.into_iter().flatten().sum::<u64>();
        Ok(())
    }

    /// Selects again, since after a conflict the batch is not the one that was selected.
    fn apply(
        &self,
        act: Act,
        loaded: &mut Loaded,
        chosen: &[Position],
        selector: &Selector,
    ) -> Option<(With, u64)> {
        let mut positions = selector.positions(loaded);
        positions.retain(|at| chosen.binary_search(at).is_ok() && self.applies_to(loaded, *at));
        let changed = Some(positions.len() as u64).filter(|changed| *changed > 0)?;
        loaded.batch.add_patches(self.patches(&positions));
        loaded.batch.act(act, &positions, self.route.now(), self.route.rules());
        Some((self.with_event(positions), changed))
    }

    fn patches(&self, positions: &[Position]) -> Vec<Patch> {
        let patches = positions.iter().flat_map(|&position| {
            let set = self.request.set.clone().into_iter();
            set.map(move |(path, value)| Patch { position, path, value })
        });
        patches.collect()
    }

    /// Makes the mended call once, so that a wrong path or value is refused now and not later.
    async fn try_patches(&self, loaded: &Loaded, keep: &[Position]) -> Result<(), OperationError> {
        let (route, batch) = (self.route, &loaded.batch);
        if self.request.set.is_empty() {
            return Ok(());
        }
        let Some(call) = route.book.call(loaded.number).await? else { return Ok(()) };
        let patches = [batch.patches(), &self.patches(keep)].concat();
        let made = route.items_of(batch, &call).and_then(|it| route.cut(it, batch, keep, &patches));
        let refusal = |why| format!("batch {} cannot be mended so: {why}", loaded.number);
        made.map(drop).map_err(|why| OperationError::Invalid(refusal(why)))
    }
}
