//! Reads values from their segments, neighbours in one read.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use super::delta::{Blob, Note};
use super::direct::{self, aligned_start};
use super::fault::Fault;
use super::folder::{CUT_SHORT, Folder};
use super::frame::BLOCK_LEN;
use super::segment::{Pointer, Segment, Stream};

/// Reading this much in vain costs about as much as one more read.
const GAP_MAX: u64 = 16 << 10;
const READ_LEN_MAX: u64 = 512 << 10;
/// The log is written past the page cache. A read of this length is of many calls that are to be
/// resent, and passes it by too.
const DIRECT_LEN_MIN: usize = 64 << 10;

/// A value, or else what is damaged.
pub type Value = Result<Bytes, String>;

/// One answer for each pointer.
pub fn read(folder: &Folder, pointers: &[Pointer]) -> io::Result<Vec<Value>> {
    let mut values = vec![Ok(Bytes::new()); pointers.len()];
    let mut wanted: Vec<_> = pointers.iter().copied().zip(&mut values).collect();
    wanted.sort_unstable_by_key(|(pointer, _)| pointer.position);
    let mut buffer = Vec::new();
    for mut rest in wanted.chunk_by_mut(|a, b| a.0.position.segment == b.0.position.segment) {
        let segment = rest[0].0.position.segment;
        let file = open(folder, segment)?;
        while let Some(near) = rest.split_off_mut(..neighbours(rest)).filter(|it| !it.is_empty()) {
            let start = near[0].0.position.offset;
            let end = near.iter().map(|(pointer, _)| pointer.end()).fold(0, Ord::max);
            let mut len = (end - u64::from(start)) as usize;
            let is_direct =
                segment.stream == Stream::Log && near.len() > 1 && len >= DIRECT_LEN_MIN;
            let mut offset = start;
            if is_direct {
                offset -= start % BLOCK_LEN as u32;
                len = ((end - u64::from(offset)) as usize).next_multiple_of(BLOCK_LEN);
            }
            if buffer.len() < len + BLOCK_LEN {
                buffer = vec![0; len + BLOCK_LEN];
            }
            let first = aligned_start(&buffer);
            let room = &mut buffer[first..first + len];
            let read = file.as_ref().map(|file| read_up_to(file, room, offset, is_direct));
            let bytes = &room[..read.transpose()?.unwrap_or(0)];
            for (pointer, value) in near {
                let is_cut = pointer.end() > u64::from(offset) + bytes.len() as u64;
                let how = if is_cut { CUT_SHORT } else { "has a value that fails its checksum" };
                let whole = pointer.value_in(bytes, offset).map(Bytes::copy_from_slice);
                **value = whole.ok_or_else(|| folder.describe(segment, how));
            }
        }
    }
    Ok(values)
}

/// How many of `sorted` one read takes.
fn neighbours<T>(sorted: &[(Pointer, T)]) -> usize {
    let Some((first, _)) = sorted.first() else { return 0 };
    let is_near = |[(last, _), (next, _)]: &&[(Pointer, T); 2]| {
        u64::from(next.position.offset) <= last.end() + GAP_MAX + u64::from(next.len)
            && next.end() <= u64::from(first.position.offset) + READ_LEN_MAX
    };
    1 + sorted.array_windows().take_while(is_near).count()
}

/// None if the file is missing.
fn open(folder: &Folder, segment: Segment) -> io::Result<Option<File>> {
    match File::open(folder.path_of(segment)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

/// Returns how much the file had.
fn read_up_to(file: &File, buffer: &mut [u8], offset: u32, is_direct: bool) -> io::Result<usize> {
    if is_direct && direct::set(file, true).is_ok() {
        let read = file.read_exact_at(buffer, offset.into());
        direct::set(file, false)?;
        // If it has failed, the plain read says why.
        if read.is_ok() {
            return Ok(buffer.len());
        }
    }
    match file.read_exact_at(buffer, offset.into()) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            let len = file.metadata()?.len().saturating_sub(offset.into()) as usize;
            let rest = buffer.get_mut(..len).ok_or(error)?;
            file.read_exact_at(rest, offset.into()).map(|()| len)
        }
        read => read.map(|()| buffer.len()),
    }
}

/// The values of `blobs`, from memory where they are held.
pub fn values_of(folder: &Folder, blobs: Vec<&Blob>) -> Result<Vec<Value>, Fault> {
    let unheld = blobs.iter().filter(|blob| blob.held.is_none());
    let pointers: Vec<_> = unheld.map(|blob| blob.pointer).collect();
    let mut read = read(folder, &pointers)?.into_iter();
    let copy = |blob: &Blob| blob.held.as_deref().map(|value| Ok(Bytes::copy_from_slice(value)));
    Ok(blobs.into_iter().filter_map(|blob| copy(blob).or_else(|| read.next())).collect())
}

/// A damaged note comes out empty, so that it costs only its own reader.
pub fn values_of_notes(
    folder: &Folder,
    notes: Vec<(String, Note)>,
) -> Result<Vec<(String, Bytes)>, Fault> {
    let blobs = notes.iter().filter_map(|(_, note)| note.blob()).collect();
    let mut large = values_of(folder, blobs)?.into_iter();
    let value = |(key, note): (String, Note)| {
        let value = match note {
            Note::Small(value) => value,
            Note::Large(_) => large.next()?.unwrap_or_else(|why| {
                tracing::error!("the store's note {key} is damaged: {why}");
                Bytes::new()
            }),
        };
        Some((key, value))
    };
    Ok(notes.into_iter().filter_map(value).collect())
}
