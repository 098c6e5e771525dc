//! Makes writes durable with one fsync of the log. The index follows, and is synced at checkpoints.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::sync::Arc;

use redb::{Database, Durability};

use super::fault::Fault;
use super::folder::Folder;
use super::index::Tables;
use super::log::{Frame, Kind, Place, parse_frame};
use super::replay::replay;

const SEGMENT_BYTES: u32 = 32 << 20;
/// The log may be twice its live bytes, and this much more, before blobs are moved to free it.
const SLACK_BYTES: u64 = 64 << 20;
/// Segments die in bursts, so a busy log keeps some dead ones past a checkpoint.
const SPARES_KEPT: usize = 4;

pub struct Engine {
    folder: Arc<Folder>,
    pub index: Arc<Database>,
    segment: File,
    end: Place,
    frame: Frame,
    /// Logged since the last checkpoint: what a start after a crash must read again.
    pub unsynced_bytes: usize,
    /// Segments that were emptied but are still there: a part of each is damaged.
    stuck: HashSet<u32>,
    /// Dead segments. Writing over one is far cheaper than growing a new file.
    spares: Vec<u32>,
}

/// The writes of one frame.
pub struct Writing<'a, 't> {
    pub tables: &'a mut Tables<'t>,
    frame: &'a mut Frame,
}

impl Writing<'_, '_> {
    pub fn write(&mut self, kind: Kind, key: &[u8], value: &[u8]) -> Result<(), Fault> {
        self.tables.apply(&self.frame.add(kind, key, value))
    }

    pub fn bytes(&self) -> usize {
        self.frame.writes_len()
    }
}

impl Engine {
    /// Brings the index up to the end of the log, and begins a new segment, so that a torn frame is
    /// never written over.
    pub fn open(folder: Arc<Folder>, index: Database) -> Result<Self, Fault> {
        let mut transaction = index.begin_write()?;
        transaction.set_quick_repair(true);
        let mut tables = Tables::open(&transaction)?;
        let end = Place { segment: replay(&folder, &mut tables)? + 1, offset: 0 };
        tables.applied_through(end)?;
        drop(tables);
        transaction.commit()?;
        let segment = folder.create_segment(end.segment)?;
        folder.disk.refill_reserve();
        let (index, frame, stuck) = (Arc::new(index), Frame::default(), HashSet::new());
        Ok(Self {
            folder,
            index,
            segment,
            end,
            frame,
            unsynced_bytes: 0,
            stuck,
            spares: Vec::new(),
        })
    }

    /// Readers see the writes only once they are durable. After an error, open the engine anew.
    pub fn transact<T>(
        &mut self,
        write: impl FnOnce(&mut Writing) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.end.offset >= SEGMENT_BYTES {
            self.begin_segment()?;
        }
        let mut transaction = self.index.begin_write()?;
        transaction.set_durability(Durability::None)?;
        let mut tables = Tables::open(&transaction)?;
        self.frame.begin(self.end);
        let made = write(&mut Writing { tables: &mut tables, frame: &mut self.frame })?;
        if self.frame.writes_len() == 0 {
            return Ok(made);
        }
        let (frame, offset) = (self.frame.seal(), self.end.offset.into());
        let Folder { disk, confirmed, .. } = &*self.folder;
        let logged =
            disk.write(&self.segment, frame, offset).and_then(|()| self.segment.sync_data());
        logged.inspect_err(|_| _ = self.segment.set_len(offset))?;
        self.end = self.end.plus(frame.len());
        disk.making_room(|| confirmed.note(self.end))?;
        self.unsynced_bytes += frame.len();
        tables.applied_through(self.end)?;
        drop(tables);
        transaction.commit()?;
        Ok(made)
    }

    fn begin_segment(&mut self) -> io::Result<()> {
        self.segment.set_len(self.end.offset.into())?;
        self.segment.sync_data()?;
        self.end = Place { segment: self.end.segment + 1, offset: 0 };
        if let Some(spare) = self.spares.pop() {
            fs::rename(
                self.folder.segment_file(spare),
                self.folder.segment_file(self.end.segment),
            )?;
        }
        self.segment = self.folder.create_segment(self.end.segment)?;
        Ok(())
    }

    pub fn needs_checkpoint(&self) -> bool {
        self.unsynced_bytes > 0 || !self.spares.is_empty() || self.folder.is_nearly_full()
    }

    /// Syncs the index, and gives up the segments that nothing needs any more. Before the next
    /// write, wait for the readers that began before this.
    pub fn checkpoint(&mut self) -> Result<(), Fault> {
        self.folder.check_files(self.end)?;
        let busy = self.unsynced_bytes >= SEGMENT_BYTES as usize && !self.folder.is_nearly_full();
        let kept = if busy { self.spares.len().min(SPARES_KEPT) } else { 0 };
        for unused in self.spares.drain(kept..) {
            fs::remove_file(self.folder.segment_file(unused))?;
        }
        self.folder.disk.refill_reserve();
        let tight = self.folder.is_nearly_full();
        if tight && self.end.offset >= SEGMENT_BYTES / 32 {
            self.begin_segment()?;
        }
        for (segment, live) in self.sparse_segments(if tight { 0 } else { SLACK_BYTES })? {
            if self.folder.disk.can_spare(live.into()) {
                self.empty(segment)?;
            }
        }
        let mut transaction = self.index.begin_write()?;
        transaction.set_quick_repair(true);
        let mut tables = Tables::open(&transaction)?;
        tables.applied_through(self.end)?;
        let mut dead = tables.segments()?;
        dead.retain(|&(segment, _, live)| live == 0 && segment < self.end.segment);
        dead.iter().try_for_each(|(segment, ..)| tables.forget_segment(*segment))?;
        drop(tables);
        transaction.commit()?;
        self.unsynced_bytes = 0;
        for (segment, ..) in dead {
            self.stuck.remove(&segment);
            // A start that died at once may have left a segment with no file.
            self.spares.extend(self.folder.segment_file(segment).exists().then_some(segment));
        }
        Ok(())
    }

    /// Most segments die by themselves as the history moves on. These are held by a few open batches.
    fn sparse_segments(&mut self, slack: u64) -> Result<Vec<(u32, u32)>, Fault> {
        let mut sealed = self.transact(|writing| writing.tables.segments())?;
        sealed.retain(|&(it, _, live)| {
            live > 0 && it < self.end.segment && !self.stuck.contains(&it)
        });
        let waste = |&(_, len, live): &(u32, u32, u32)| i64::from(len) - 2 * i64::from(live);
        let mut excess = sealed.iter().map(waste).sum::<i64>() - slack as i64;
        sealed.sort_by_key(|segment| -waste(segment));
        let chosen = sealed.iter().take(8).take_while(|segment| {
            excess -= waste(segment);
            excess + waste(segment) > 0
        });
        Ok(chosen.map(|&(segment, _, live)| (segment, live)).collect())
    }

    /// Logs the segment's live blobs again, at the end.
    fn empty(&mut self, segment: u32) -> Result<(), Fault> {
        let bytes = fs::read(self.folder.segment_file(segment))?;
        self.stuck.insert(segment);
        self.transact(|writing| {
            let mut at = Place { segment, offset: 0 };
            while let Some((writes, len)) = parse_frame(&bytes[at.offset as usize..], at) {
                for write in writes.iter().filter(|write| write.kind == Kind::Blob) {
                    if writing.tables.pointer(write.key)?.is_some_and(|it| it.place == write.place)
                    {
                        writing.write(Kind::Blob, write.key, write.value)?;
                    }
                }
                at = at.plus(len);
            }
            Ok(())
        })
    }
}
