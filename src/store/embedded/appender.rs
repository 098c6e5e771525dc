//! Copies values into the states or the archive, in frames that say what each is.

use std::sync::Arc;

use super::delta::{Blob, Delta, Note, RouteId};
use super::fault::Fault;
use super::folder::Folder;
use super::frame::Frame;
use super::page::PartKey;
use super::segment::{Pointer, Position, Segment};
use super::tail::Tail;
use crate::ledger::BatchNumber;
use crate::store::stamp_of;

pub struct Appender {
    folder: Arc<Folder>,
    /// None until the segment at `end` is first written.
    tail: Option<Tail>,
    pub end: Position,
    frame: Frame,
    /// What the frame holds.
    delta: Delta,
    /// The last log frame that the values reflect.
    pub sequence: u64,
    /// Where each frame has ended, since they were last taken.
    ends: Vec<Position>,
}

impl Appender {
    pub fn new(folder: Arc<Folder>, first: Segment) -> Self {
        let end = first.start();
        let mut frame = Frame::default();
        frame.begin(end);
        let delta = Delta::default();
        Self { folder, tail: None, end, frame, delta, sequence: 0, ends: Vec::new() }
    }

    /// None stands for a damaged value.
    fn add(&mut self, value: Option<&[u8]>) -> Result<Pointer, Fault> {
        if self.frame.is_full() {
            self.write_frame()?;
        }
        Ok(match value {
            Some(value) => self.frame.add(value),
            None => Pointer::to_damage(self.frame.end()),
        })
    }

    pub fn add_part(
        &mut self,
        (route, batch): (RouteId, BatchNumber),
        part: PartKey,
        value: Option<&[u8]>,
    ) -> Result<Pointer, Fault> {
        let pointer = self.add(value)?;
        self.delta.parts(route, batch).set(part, Some(Blob::at(pointer)), value.and_then(stamp_of));
        Ok(pointer)
    }

    pub fn add_note(
        &mut self,
        key: (RouteId, String),
        value: Option<&[u8]>,
    ) -> Result<Note, Fault> {
        let note = Note::Large(Blob::at(self.add(value)?));
        self.delta.notes.insert(key, Some(note.clone()));
        Ok(note)
    }

    fn write_frame(&mut self) -> Result<(), Fault> {
        let tail = match &mut self.tail {
            Some(tail) => tail,
            none => none.insert(self.folder.create_segment(self.end.segment)?),
        };
        tail.append(self.frame.seal(self.sequence, &self.delta)?)?;
        self.delta = Delta::default();
        self.end = tail.end;
        self.ends.push(self.end);
        self.frame.begin(self.end);
        if self.end.offset >= self.folder.options.segment_bytes {
            self.end_segment();
        }
        Ok(())
    }

    /// Lets the present segment die. Call it only after [`finish`](Self::finish).
    pub fn end_segment(&mut self) {
        if self.tail.take().is_some() {
            self.end = self.end.segment.next().start();
            self.frame.begin(self.end);
        }
    }

    /// Makes all durable that was added, and returns the ends of the segments that have grown.
    pub fn finish(&mut self) -> Result<Vec<Position>, Fault> {
        if !self.delta.is_empty() {
            self.write_frame()?;
        }
        Ok(std::mem::take(&mut self.ends))
    }
}
