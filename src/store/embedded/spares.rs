//! The log's next segment, made ready before the writer needs it.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::folder::Folder;
use super::segment::Segment;
use super::tail::Tail;

const UNUSED_FOR_MAX: Duration = Duration::from_secs(2);
const SPARES_MAX: usize = 8;

pub struct Spares {
    next: Mutex<Next>,
    /// Segments that have died, and when. Writing over one is far cheaper than growing a new file.
    dead: Mutex<Vec<(Segment, Instant)>>,
}

struct Next {
    segment: Segment,
    ready: Option<Tail>,
}

impl Spares {
    pub fn new(next: Segment) -> Self {
        Self { next: Mutex::new(Next { segment: next, ready: None }), dead: Mutex::default() }
    }

    fn make(&self, folder: &Folder, segment: Segment) -> io::Result<Tail> {
        let spare = self.dead.lock().pop();
        if let Some((spare, _)) = spare {
            folder.rename(&spare.file_name(), &segment.file_name())?;
        }
        folder.create_segment(segment)
    }

    /// Makes the segment after `tail` ready, unless it is or has been.
    pub fn prepare(&self, folder: &Folder, tail: Segment) -> io::Result<()> {
        let mut next = self.next.lock();
        if next.segment == tail.next() && next.ready.is_none() {
            next.ready = Some(self.make(folder, next.segment)?);
        }
        Ok(())
    }

    pub fn has_any(&self) -> bool {
        !self.dead.lock().is_empty()
    }

    pub fn take_next(&self, folder: &Folder) -> io::Result<Tail> {
        let mut next = self.next.lock();
        let tail = next.ready.take().map_or_else(|| self.make(folder, next.segment), Ok)?;
        next.segment = next.segment.next();
        Ok(tail)
    }

    pub fn add(&self, dead: Segment) {
        self.dead.lock().push((dead, Instant::now()));
    }

    /// Removes the spares that the log has had no use for, or all if the disk needs the room.
    pub fn remove_unused(&self, folder: &Folder, needs_room: bool) -> io::Result<()> {
        let mut dead = self.dead.lock();
        let unused = dead.partition_point(|(_, at)| needs_room || at.elapsed() >= UNUSED_FOR_MAX);
        let surplus = dead.len().saturating_sub(SPARES_MAX);
        let unused: Vec<_> = dead.drain(..unused.max(surplus)).collect();
        drop(dead);
        unused.into_iter().try_for_each(|(segment, _)| folder.remove(segment))
    }
}
