//! Gives the index the frames that it lacks after a crash, and tells a torn write from damage.

use std::fs;

use super::delta::Delta;
use super::fault::Fault;
use super::folder::{CUT_SHORT, Folder};
use super::frame;
use super::segment::{LogEnd, Segment, Stream};
use super::update::Update;

/// Returns where the log ends.
pub fn replay(folder: &Folder, update: &mut Update, start: LogEnd) -> Result<LogEnd, Fault> {
    let confirmed = folder.confirmed.end()?.unwrap_or_default();
    let mut end = start;
    let mut merged = Delta::default();
    let mut merged_bytes = 0;
    // A frame with a damaged value was torn if it is the last. Then nobody was told of it.
    let mut in_doubt = None;
    let mut segments = folder.segments()?;
    segments.retain(|it| it.stream == Stream::Log && *it >= start.position.segment);
    for segment in segments {
        let bytes = fs::read(folder.path_of(segment))?;
        // The last frame may have been written by a process that died before its fsync.
        folder.open(&segment.file_name())?.sync()?;
        let mut at = segment.start().max(start.position);
        while let Some(mut frame) = frame::parse(&bytes, at) {
            if let Some((mut delta, doubted_end)) = in_doubt.take() {
                merged.merge(&mut delta);
                end = doubted_end;
                update.note_end(end.position)?;
            }
            if frame.sequence != end.sequence + 1 {
                return Err(gap(folder, end, segment));
            }
            at = frame.end;
            let frame_end = LogEnd { position: at, sequence: frame.sequence };
            if !frame.delta.hold_values(&bytes) && frame.sequence > confirmed.sequence {
                in_doubt = Some((frame.delta, frame_end));
                continue;
            }
            merged_bytes += frame.delta.bytes();
            merged.merge(&mut frame.delta);
            end = frame_end;
            if merged_bytes >= folder.options.delta_bytes {
                update.absorb(&std::mem::take(&mut merged), end)?;
                merged_bytes = 0;
            }
        }
        if frame::find(&bytes, at).is_some() {
            return Err(gap(folder, end, segment));
        }
        update.note_end(end.position)?;
    }
    if confirmed.sequence > end.sequence {
        return Err(gap(folder, end, confirmed.position.segment));
    }
    update.absorb(&merged, end)?;
    Ok(end)
}

/// Frames are missing between `end` and one in `later`.
fn gap(folder: &Folder, end: LogEnd, later: Segment) -> Fault {
    let first = end.position.segment;
    let how = format!("has a frame that fails its checksum, or {CUT_SHORT}");
    if first == later {
        return folder.damaged(later, &how);
    }
    folder.damaged(first, &format!("or a segment after it, up to {}, {how}", later.file_name()))
}
