//! Applies the present mapping to stored calls and replies.

use std::sync::Arc;

use backorder_codec::{Reply, Request};
use bytes::Bytes;

use super::acting::Acting;
use super::selection::Selection;
use super::{Action, ActionReport, Cursor, Difference, Filter, OperationError};
use crate::delivery::Route;
use crate::delivery::attempt::judge;
use crate::delivery::book::{Loaded, With};
use crate::item::{Judgement, Position, Verdict};
use crate::ledger::{Batch, Event, Item, JournalEntry, Prints};
use crate::store::StoreError;

const DIFFERENCES_MAX: usize = 100;
const UNREAD_BATCHES_MAX: usize = 1_000_000;

type Judged = Result<Judgement, Arc<str>>;

impl Acting<'_> {
    pub(super) async fn rejudge(&self, filter: &Filter) -> Result<ActionReport, OperationError> {
        let (route, mut report) = (self.route, ActionReport::default());
        let present = Some(route.settings.mapping.request_fingerprint());
        // New keys must be stored before the batches ahead of them reopen, or old could overwrite
        // new. So batches read by other settings go first, and from the newest back.
        let mut unread = Vec::new();
        let mut selection = Selection::new(route, filter, Cursor::default()).await?;
        while let Some(page) = selection.next().await? {
            let page = page.iter().filter(|(loaded, _)| loaded.batch.origin().read_by != present);
            unread.extend(page.map(|(loaded, _)| loaded.number));
            if unread.len() > UNREAD_BATCHES_MAX {
                let why = "more than a million batches need reading again: narrow the filter";
                return Err(OperationError::Invalid(why.into()));
            }
        }
        for &number in unread.iter().rev() {
            let Some(loaded) = route.book.load(number).await? else { continue };
            let positions = selection.selector.positions(&loaded);
            self.rejudge_batch(loaded, positions, &mut report).await?;
        }
        let mut selection = Selection::new(route, filter, Cursor::default()).await?;
        while let Some(page) = selection.next().await? {
            for (loaded, positions) in page {
                if unread.binary_search(&loaded.number).is_err() {
                    self.rejudge_batch(loaded, positions, &mut report).await?;
                }
            }
        }
        Ok(report)
    }

    async fn rejudge_batch(
        &self,
        mut loaded: Loaded,
        mut positions: Vec<Position>,
        report: &mut ActionReport,
    ) -> Result<(), StoreError> {
        let (route, before) = (self.route, loaded.batch.clone());
        let call = route.book.call(loaded.number).await?.filter(|_| before.lease().is_none());
        let Some(call) = call.filter(|call| read_again(route, &mut loaded, call)) else {
            report.skipped += positions.len() as u64;
            return Ok(());
        };
        let was_one = before.origin().read_by.is_none();
        if was_one {
            positions = loaded.batch.positions(|_| true);
        }
        let journal = route.book.journal(&loaded).await?;
        let mut verdicts = verdicts(route, &loaded.batch, &call, &journal);
        for &position in &positions {
            if let Some(judged) = verdicts[position as usize].take() {
                loaded.batch.rejudge(position, judged);
            }
        }
        let state = |item: &Item| (item.status(), item.cause());
        let old = |position| &before.items()[if was_one { 0 } else { position as usize }];
        let new = |position| &loaded.batch.items()[position as usize];
        positions.retain(|position| state(old(*position)) != state(new(*position)));

        let shown = &positions[..positions.len().min(DIFFERENCES_MAX - report.differences.len())];
        let keys = route.keys_of(&loaded, shown).await?;
        report.differences.extend(shown.iter().zip(keys).map(|(&position, key)| {
            let ((from, from_cause), (to, to_cause)) = (state(old(position)), state(new(position)));
            let (batch, reason) = (loaded.number, new(position).reason().map(str::to_owned));
            Difference { batch, position, key, from, from_cause, to, to_cause, reason }
        }));
        let differing = positions.len() as u64;
        report.matched += differing;
        if self.request.dry_run || !loaded.is_changed() {
            return Ok(());
        }
        loaded.batch.apply_rules(route.now(), route.rules());
        let new_prints = loaded.batch.origin() != before.origin();
        let with = With { new_prints, ..self.with_event(positions) };
        match route.book.save(&mut loaded, with).await {
            Ok(()) => report.changed += differing,
            Err(StoreError::Conflict) => report.skipped += differing,
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Brings the batch to the present `request` settings. False if its past cannot be carried over.
fn read_again(route: &Route, loaded: &mut Loaded, call: &Request) -> bool {
    let (mapping, batch) = (&route.settings.mapping, &mut loaded.batch);
    if batch.origin().read_by == Some(mapping.request_fingerprint()) {
        return true;
    }
    let Ok(items) = mapping.read(call) else { return false };
    let fits = match batch.origin().read_by {
        None => batch.closed_at().is_none(),
        Some(_) => items.len() == batch.items().len(),
    };
    if fits {
        batch.reread(mapping.request_fingerprint(), mapping.is_keyed(), items.len());
        loaded.prints = Prints::pack(&items.prints(), loaded.prints.is_replay());
    }
    fits
}

/// The last word on each item, or none where an operator has had it.
fn verdicts(
    route: &Route,
    batch: &Batch,
    call: &Request,
    journal: &[JournalEntry],
) -> Vec<Option<Judged>> {
    let mut verdicts: Vec<Option<Judged>> = vec![None; batch.items().len()];
    for (at, entry) in (0..).zip(journal) {
        let as_one = at < batch.split_at();
        if let Event::Sent { reply, on_the_wire, patches } = &entry.event {
            let sent = if as_one {
                batch.positions(|_| true)
            } else {
                on_the_wire.iter().cloned().flatten().collect()
            };
            let judged = judge_again(route, batch, call, &sent, *patches as usize, reply.as_ref());
            for (position, judged) in sent.into_iter().zip(judged) {
                match verdicts.get_mut(position as usize) {
                    None | Some(Some(Ok(Judgement { verdict: Verdict::Success, .. }))) => {}
                    Some(verdict) => *verdict = Some(judged),
                }
            }
        } else if !as_one && is_operators_word(&entry.event) {
            for position in entry.touched.iter().flat_map(|run| run.positions()) {
                verdicts.get_mut(position as usize).map(Option::take);
            }
        }
    }
    verdicts
}

fn is_operators_word(event: &Event) -> bool {
    let Event::Acted { action, .. } = event else { return false };
    matches!(action.parse(), Ok(Action::Retry | Action::Resolve | Action::Discard))
}

fn judge_again(
    route: &Route,
    batch: &Batch,
    call: &Request,
    sent: &[Position],
    patches: usize,
    reply: Option<&Bytes>,
) -> Vec<Judged> {
    let Some(reply) = reply else {
        return vec![Ok(Judgement { verdict: Verdict::Blocked, reason: None }); sent.len()];
    };
    let judge_reply = || {
        let reply = Reply::from_stored(reply.clone()).map_err(|error| error.to_string())?;
        let patches = batch.patches().get(..patches).unwrap_or_default();
        let mut items = route.items_of(batch, call);
        if sent.len() != batch.items().len() || !patches.is_empty() {
            let cut = route.cut(items?, batch, sent, patches)?;
            items = route.settings.mapping.read(&cut).map_err(|why| why.to_string());
        }
        judge(items, &reply, sent.len())
    };
    match judge_reply() {
        Ok(judged) => judged.items.into_iter().map(Ok).collect(),
        Err(why) => vec![Err(why.into()); sent.len()],
    }
}
