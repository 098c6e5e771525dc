//! Reads values from their segments, neighbours in one read.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use super::delta::{Blob, Note};
use super::fault::Fault;
use super::folder::{CUT_SHORT, Folder};
use super::segment::{Pointer, Segment};

/// Reading this much in vain costs about as much as one more read.
const GAP_MAX: u64 = 16 << 10;
const READ_LEN_MAX: u64 = 256 << 10;

/// A value, or else what is damaged.
pub type Value = Result<Bytes, String>;

/// One answer for each pointer.
pub fn read(folder: &Folder, pointers: &[Pointer]) -> Result<Vec<Value>, Fault> {
    let mut values = vec![Ok(Bytes::new()); pointers.len()];
    let mut wanted: Vec<_> = pointers.iter().copied().zip(&mut values).collect();
    wanted.sort_unstable_by_key(|(pointer, _)| pointer.position);
    let mut buffer = Vec::new();
    for mut rest in wanted.chunk_by_mut(|a, b| a.0.position.segment == b.0.position.segment) {
        let segment = rest[0].0.position.segment;
        let file = open(folder, segment)?;
        while let Some(near) = rest.split_off_mut(..neighbours(rest)).filter(|it| !it.is_empty()) {
            let offset = near[0].0.position.offset;
            let end = near.iter().map(|(pointer, _)| pointer.end()).fold(0, Ord::max);
            let len = (end - u64::from(offset)) as usize;
            if buffer.len() < len {
                buffer = vec![0; len];
            }
            let read = file.as_ref().map(|file| read_up_to(file, &mut buffer[..len], offset));
            let bytes = &buffer[..read.transpose()?.unwrap_or(0)];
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
        u64::from(next.position.offset) <= last.end() + GAP_MAX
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
fn read_up_to(file: &File, buffer: &mut [u8], offset: u32) -> io::Result<usize> {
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
    Ok(blobs.iter().filter_map(|blob| blob.held.clone().map(Ok).or_else(|| read.next())).collect())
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
