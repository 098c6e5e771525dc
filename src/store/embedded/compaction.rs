//! Keeps the files within what the ledger's totals say, by emptying the segments that are mostly waste.
//!
//! Most segments die by themselves as the history moves on. The rest are kept alive by a few open
//! batches or a quiet route, or are mostly padding.

use std::collections::BTreeSet;

use redb::ReadableTable;

use super::blobs;
use super::delta::{Note, RouteId};
use super::fault::Fault;
use super::folder::Folder;
use super::index::{NOTES_PAGE, Usage};
use super::page::{self, PAGE_LEN, Record};
use super::segment::{Segment, Stream};
use super::update::{Update, owners_of};

/// The waste that is always allowed, as a part of the live bytes. It bounds the cost of copying.
const WASTE_MIN_DIVISOR: u64 = 8;
/// A segment with a smaller share of waste is not worth copying.
const SHARE_MIN: f64 = 1.0 / 16.0;
const SHARE_MIN_ON_A_FULL_DISK: f64 = 0.5;

/// The sealed segments that nothing points into.
///
/// States go oldest first. So wherever an old state of a batch is left, each later one that was
/// copied here is too, which a repair relies on.
pub fn dead(sealed: &[Usage]) -> impl Iterator<Item = Segment> {
    let first_needed = sealed.iter().find(|it| it.segment.stream == Stream::States && it.live > 0);
    let waits = move |segment: Segment| {
        segment.stream == Stream::States && first_needed.is_some_and(|it| it.segment < segment)
    };
    sealed.iter().filter(move |it| it.live == 0 && !waits(it.segment)).map(|it| it.segment)
}

/// The segment to empty next, if the files are too large. `budget` is what the totals allow for the
/// segments, and `slack` is none on a full disk.
pub fn choose(
    all: &[Usage],
    sealed: &[Usage],
    unreadable: &BTreeSet<Segment>,
    budget: u64,
    slack: Option<u64>,
) -> Option<Usage> {
    let live: u64 = all.iter().map(|it| u64::from(it.live)).sum();
    let dying: Vec<_> = dead(sealed).collect();
    let stays = |it: &&Usage| dying.binary_search(&it.segment).is_err();
    let waste: u64 = all.iter().filter(stays).map(Usage::waste).sum();
    let allowed = budget.saturating_sub(live).max(live / WASTE_MIN_DIVISOR);
    if slack.is_some_and(|slack| waste <= allowed + slack) {
        return None;
    }
    let (states, others): (Vec<Usage>, Vec<Usage>) =
        sealed.iter().filter(stays).partition(|it| it.segment.stream == Stream::States);
    let oldest_states = states.first().map(|oldest| (*oldest, share_of_waste(&states)));
    let others = others.into_iter().map(|it| (it, share_of_waste(&[it])));
    let readable = others.chain(oldest_states).filter(|it| !unreadable.contains(&it.0.segment));
    let (chosen, share) = readable.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (share >= if slack.is_some() { SHARE_MIN } else { SHARE_MIN_ON_A_FULL_DISK }).then_some(chosen)
}

fn share_of_waste(segments: &[Usage]) -> f64 {
    let len: u64 = segments.iter().map(|it| u64::from(it.len)).sum();
    segments.iter().map(Usage::waste).sum::<u64>() as f64 / len.max(1) as f64
}

/// Copies what is live in the segment to the end of the states or the archive. What is damaged
/// stays so in its new place. Returns false if the disk would not give all of it.
pub fn empty(folder: &Folder, update: &mut Update, segment: Segment) -> Result<bool, Fault> {
    let mut owners = Vec::new();
    for row in update.owners.range(owners_of(segment))? {
        let (_, route, page) = row?.0.value();
        owners.push((RouteId(route), page));
    }
    let mut is_empty = true;
    for (route, page) in owners {
        let moved = match page {
            NOTES_PAGE => move_notes(folder, update, segment, route),
            _ => move_parts(folder, update, segment, (route, page)),
        };
        match moved {
            Err(Fault::Unreadable(why)) if is_empty => {
                tracing::error!("{}", folder.describe(segment, &format!("cannot be read: {why}")));
                is_empty = false;
            }
            Err(Fault::Unreadable(_)) => {}
            moved => moved?,
        }
    }
    update.count().map(|()| is_empty)
}

fn move_parts(
    folder: &Folder,
    update: &mut Update,
    segment: Segment,
    (route, page): (RouteId, u64),
) -> Result<(), Fault> {
    let Some(row) = update.pages.get((route.0, page))? else { return Ok(()) };
    let (places, pointers): (Vec<_>, Vec<_>) = page::records(row.value())
        .filter_map(|record| Some((record.place(), record.pointer()?)))
        .filter(|(_, pointer)| pointer.position.segment == segment)
        .unzip();
    drop(row);
    let mut changes = Vec::with_capacity(places.len());
    for (place, value) in
        places.into_iter().zip(blobs::read(folder, &pointers).map_err(Fault::Unreadable)?)
    {
        let (nth, part) = place;
        let batch = (route, page * PAGE_LEN + u64::from(nth));
        let pointer = update.streams.for_part(part).add_part(batch, part, value.as_deref().ok())?;
        changes.push((place, Some(Record::of_pointer(place, pointer))));
    }
    if changes.is_empty() { Ok(()) } else { update.change_page((route.0, page), &changes) }
}

fn move_notes(
    folder: &Folder,
    update: &mut Update,
    segment: Segment,
    route: RouteId,
) -> Result<(), Fault> {
    let mut found = Vec::new();
    for row in update.notes.range((route.0, "")..)? {
        let (key, note) = row?;
        let (owner, key) = key.value();
        if owner != route.0 {
            break;
        }
        if let Note::Large(blob) = postcard::from_bytes(note.value())?
            && blob.pointer.position.segment == segment
        {
            found.push((key.to_owned(), blob.pointer));
        }
    }
    for (key, pointer) in found {
        let value = blobs::read(folder, &[pointer]).map_err(Fault::Unreadable)?.pop();
        let value = value.and_then(Result::ok);
        let note = update.streams.archive.add_note((route, key.clone()), value.as_deref())?;
        update.set_note(route, &key, Some(note))?;
    }
    Ok(())
}
