//! Upgrades a store of format 1, whose index has one row for each part, entry and watch.
//!
//! Its log segments stay as they are, and the new index points into them.
//!
//! ```text
//! frame = position u64, length u32, checksum u64, writes, zeros up to a multiple of 4 KiB
//! write = kind u8, key length u32, value length u32, key, value
//! row   = kind u8, then the value, or its position u64, length u32 and checksum u64
//! ```

use std::fs;

use bytes::{Buf, BufMut, Bytes};
use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::delta::{Blob, Delta, Note, RouteId};
use super::fault::Fault;
use super::folder::Folder;
use super::frame::BLOCK_LEN;
use super::index::{FORMAT, META};
use super::page::PartKey;
use super::segment::{LogEnd, Pointer, Position, Segment, Stream};
use super::update::{Streams, Update};
use super::watcher::Watcher;
use crate::ledger::Index;
use crate::store::{Entry, FORMAT_VERSION, Part, stamp_of};

pub const VALUES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("values");
/// How much of each segment has been applied, and how much of that is live.
pub const SEGMENTS: TableDefinition<u32, (u32, u32)> = TableDefinition::new("segments");
const HEADER_LEN: usize = 20;
const DELETE: u8 = 0;
const INLINE: u8 = 1;
const BLOB: u8 = 2;
/// So many rows are converted at a time.
const ROWS_MAX: usize = 65_536;

/// A key, and the row that a write leaves under it.
pub type Write<'a> = (&'a [u8], Option<Vec<u8>>);

pub fn upgrade(
    folder: &Folder,
    transaction: &WriteTransaction,
    streams: &mut Streams,
) -> Result<(), Fault> {
    tracing::info!("upgrading the ledger in {} to format {FORMAT_VERSION}", folder.path.display());
    let mut update = Update::begin(transaction, streams)?;
    let ends = segment_ends(&transaction.open_table(SEGMENTS)?)?;
    ends.iter().try_for_each(|end| update.note_end(*end))?;
    let applied = ends.last().copied().unwrap_or_default();
    let mut values = transaction.open_table(VALUES)?;
    let last = replay(folder, &mut update, &mut values, applied)?;
    let end = LogEnd { position: last.next().start(), sequence: 0 };
    let mut delta = Delta::default();
    for (nth, row) in values.iter()?.enumerate() {
        let (key, row) = row?;
        convert(key.value(), row.value(), &mut delta, Some(update.streams))?;
        if nth % ROWS_MAX == ROWS_MAX - 1 {
            update.absorb(&std::mem::take(&mut delta), end)?;
        }
    }
    update.absorb(&delta, end)?;
    drop((update, values));
    transaction.delete_table(VALUES)?;
    transaction.delete_table(SEGMENTS)?;
    transaction.open_table(META)?.insert(FORMAT, FORMAT_VERSION)?;
    Ok(())
}

/// How far the index has applied each segment.
pub fn segment_ends(table: &impl ReadableTable<u32, (u32, u32)>) -> Result<Vec<Position>, Fault> {
    let mut ends = Vec::new();
    for row in table.iter()? {
        let (number, sizes) = row?;
        let segment = Segment { stream: Stream::Log, number: number.value() };
        ends.push(Position { segment, offset: sizes.value().0 });
    }
    Ok(ends)
}

/// Applies the frames after `applied` to the old table. Returns the last segment.
fn replay(
    folder: &Folder,
    update: &mut Update,
    values: &mut Table<&[u8], &[u8]>,
    applied: Position,
) -> Result<Segment, Fault> {
    let confirmed = confirmed_ends(folder)?;
    for end in confirmed.iter().filter(|end| end.segment >= applied.segment) {
        folder.check_segment(*end)?;
    }
    // An upgrade that was killed leaves an empty segment, after what may be a torn frame.
    let present = folder.written_segments()?.into_iter().rfind(|it| it.stream == Stream::Log);
    let Some(last) = present.filter(|last| *last >= applied.segment) else {
        return Ok(applied.segment);
    };
    for number in applied.segment.number.max(1)..=last.number {
        let segment = Segment { number, ..last };
        let bytes = fs::read(folder.path_of(segment));
        let bytes = bytes.map_err(|error| folder.damaged(segment, &error.to_string()))?;
        folder.open(&segment.file_name())?.sync()?;
        let mut at = segment.start().max(applied);
        while let Some((writes, end)) = parse_frame(&bytes, at) {
            for (key, row) in writes {
                match row {
                    Some(row) => values.insert(key, &row[..])?,
                    None => values.remove(key)?,
                };
            }
            at = end;
        }
        update.note_end(at)?;
        // Only the very last frame can be torn. It was never confirmed, and is dropped.
        let rest = bytes.len().saturating_sub(at.offset as usize);
        let mut blocks = (0..rest).step_by(BLOCK_LEN);
        let has_more = blocks.any(|skip| parse_frame(&bytes, at.plus(skip)).is_some());
        let was_confirmed = confirmed.iter().any(|end| end.segment == segment && *end > at);
        if has_more || was_confirmed || (segment < last && rest > 0) {
            return Err(folder.damaged(segment, "has a frame that fails its checksum"));
        }
    }
    Ok(last)
}

/// Each slot of the file has a position, and its complement as a check.
pub fn confirmed_ends(folder: &Folder) -> Result<Vec<Position>, Fault> {
    let slots = fs::read(folder.path.join(&folder.confirmed.0.name))?;
    let slots = slots.as_chunks().0.iter().copied().map(u128::from_be_bytes);
    let whole = slots.filter(|slot| !((slot >> 64) as u64) == *slot as u64);
    Ok(whole.map(|slot| Position::unpack(Stream::Log, (slot >> 64) as u64)).collect())
}

/// The writes of the frame at `position`, and where it ends. None unless it is whole.
pub fn parse_frame(segment: &[u8], position: Position) -> Option<(Vec<Write<'_>>, Position)> {
    let mut bytes = segment.get(position.offset as usize..)?;
    bytes.try_get_u64().ok().filter(|named| *named == position.packed())?;
    let len = bytes.try_get_u32().ok()? as usize;
    let checksum = bytes.try_get_u64().ok()?;
    let padded = (HEADER_LEN + len).next_multiple_of(BLOCK_LEN);
    let mut rest = bytes.get(..padded - HEADER_LEN)?.get(..len)?;
    if xxh3_64_with_seed(rest, position.packed()) != checksum {
        return None;
    }
    let mut writes = Vec::new();
    while let Ok(kind) = rest.try_get_u8() {
        let key_len = rest.try_get_u32().ok()?;
        let value_len = rest.try_get_u32().ok()?;
        let key = rest.split_off(..key_len as usize)?;
        let value_at = position.plus(HEADER_LEN + len - rest.len());
        let value = rest.split_off(..value_len as usize)?;
        let mut row = vec![kind];
        if kind == BLOB {
            row.put_u64(value_at.packed());
            row.put_u32(value_len);
            row.put_u64(xxh3_64(value));
        } else {
            row.put_slice(value);
        }
        writes.push((key, (kind != DELETE).then_some(row)));
    }
    Some((writes, position.plus(padded)))
}

/// Adds one row to `delta`. A part that the row itself holds is copied to `streams`, or else held.
pub fn convert(
    mut key: &[u8],
    mut row: &[u8],
    delta: &mut Delta,
    streams: Option<&mut Streams>,
) -> Result<(), Fault> {
    let kind = row.try_get_u8()?;
    let numbers = || row.as_chunks().0.iter().copied().map(u64::from_be_bytes);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match key.try_get_u8()? {
        b'c' => _ = delta.totals.insert(text(key), numbers().map(u64::cast_signed).collect()),
        b'e' => {
            let route = RouteId(key.try_get_u64()?);
            let index = Index::ALL.get(usize::from(key.try_get_u8()?)).ok_or_else(unknown_row)?;
            delta.set_entry(route, *index, Entry::at(key.try_get_u64()?, key.try_get_u64()?), true);
        }
        b'n' => {
            let route = RouteId(key.try_get_u64()?);
            delta.notes.insert((route, text(key)), Some(Note::Small(Bytes::copy_from_slice(row))));
        }
        b'p' => {
            let batch = (RouteId(key.try_get_u64()?), key.try_get_u64()?);
            let part = PartKey::of(match key.try_get_u32()? {
                0 => Part::State,
                1 => Part::Hashes,
                2 => Part::Call,
                nth => Part::Journal(nth - 3),
            });
            let stamp = stamp_of(row);
            let held = (kind == INLINE && streams.is_none()).then(|| Bytes::copy_from_slice(row));
            let pointer = match (kind, streams) {
                (INLINE, None) => Pointer::to(row, Position::default()),
                (INLINE, Some(streams)) => {
                    streams.for_part(part).add_part(batch, part, Some(row))?
                }
                _ => Pointer {
                    position: Position::unpack(Stream::Log, row.try_get_u64()?),
                    len: row.try_get_u32()?,
                    checksum: row.try_get_u64()? as u32,
                },
            };
            delta.parts(batch.0, batch.1).set(part, Some(Blob { pointer, held }), stamp);
        }
        b'w' => {
            let hash = key.try_get_u128()?;
            numbers().for_each(|batch| delta.set_watcher(hash, Watcher::began(batch)));
        }
        _ => return Err(unknown_row()),
    }
    Ok(())
}

/// Adds the removal of a part, a note or an entry to `delta`.
pub fn convert_removal(key: &[u8], delta: &mut Delta) -> Result<(), Fault> {
    let mut named = Delta::default();
    convert(key, &[INLINE], &mut named, None)?;
    let parts = named.batches.values_mut().flat_map(|parts| &mut parts.changed);
    parts.for_each(|(_, blob)| *blob = None);
    named.notes.values_mut().for_each(|note| *note = None);
    named.entries.values_mut().for_each(|bits| std::mem::swap(&mut bits.entered, &mut bits.left));
    named.totals.clear();
    delta.merge(&mut named);
    Ok(())
}

fn unknown_row() -> Fault {
    Fault::Damaged("ledger.redb has a row of no known kind".into())
}

impl From<bytes::TryGetError> for Fault {
    fn from(_: bytes::TryGetError) -> Self {
        unknown_row()
    }
}
