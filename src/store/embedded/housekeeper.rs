//! The thread that does all but the commits: updates and syncs the index, and frees segments.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use redb::{Database, Durability, ReadableTable};

use super::compaction;
use super::delta::Delta;
use super::fault::Fault;
use super::folder::Folder;
use super::index::{Pin, Snapshot, Usage};
use super::layers::Older;
use super::segment::{LogEnd, Position, Segment, Stream};
use super::spares::Spares;
use super::update::{Streams, Update};
use super::view::counters_of;
use crate::ledger::Counter;

/// The watches are at rest while no more than this many change between two checkpoints.
const WATCHES_CHANGED_AT_REST_MAX: usize = 2048;

/// A delta that the writer has done with.
pub struct Frozen {
    pub delta: Arc<Delta>,
    /// The ends of the log segments that were sealed meanwhile.
    pub sealed: Vec<Position>,
    pub end: LogEnd,
    pub wants_checkpoint: bool,
}

pub struct Housekeeper {
    folder: Arc<Folder>,
    pub older: Arc<ArcSwap<Older>>,
    pub spares: Arc<Spares>,
    streams: Streams,
    pin: Pin,
    /// The segments that died at each checkpoint, and the readers that may still need them.
    dying: VecDeque<(Weak<()>, Vec<Segment>)>,
    /// Segments that could not be emptied. They are tried again after the next start.
    unreadable: BTreeSet<Segment>,
    is_synced: bool,
    database: Database,
}

impl Housekeeper {
    /// The index must be synced, and end where a log segment is to begin.
    pub fn new(folder: Arc<Folder>, database: Database, streams: Streams) -> Result<Self, Fault> {
        let pin = Pin::default();
        let index = Snapshot::of(&database, streams.watch_runs.clone(), pin.clone())?;
        let spares = Arc::new(Spares::new(index.log_end.position.segment));
        let older = Older { frozen: Vec::new(), index, absorbed: Arc::default() };
        let older = Arc::new(ArcSwap::from_pointee(older));
        let dying = VecDeque::new();
        let unreadable = BTreeSet::new();
        Ok(Self {
            folder,
            older,
            spares,
            streams,
            pin,
            dying,
            unreadable,
            is_synced: true,
            database,
        })
    }

    /// Ends when the writer does. While deltas wait, each checkpoint is followed by at most one
    /// emptied segment or one merge of watches.
    pub fn run(&mut self, deltas: &Receiver<Frozen>) -> Result<(), Fault> {
        let mut may_compact = false;
        let mut watches_changed = 0;
        let mut is_at_rest = false;
        loop {
            let next = match deltas.try_recv() {
                Err(TryRecvError::Empty) if may_compact => None,
                Err(_) => match deltas.recv() {
                    Ok(frozen) => Some(frozen),
                    Err(_) => return Ok(()),
                },
                Ok(frozen) => Some(frozen),
            };
            if let Some(frozen) = next {
                self.absorb(&frozen)?;
                watches_changed += frozen.delta.watches.len();
                if frozen.wants_checkpoint {
                    is_at_rest =
                        std::mem::take(&mut watches_changed) <= WATCHES_CHANGED_AT_REST_MAX;
                    self.checkpoint()?;
                    may_compact = true;
                }
                self.free_segments(frozen.end.position)?;
                if !frozen.wants_checkpoint {
                    continue;
                }
            }
            may_compact = may_compact && (self.compact()? || is_at_rest && self.merge_watches()?);
        }
    }

    fn index(&self) -> Arc<Snapshot> {
        self.older.load().index.clone()
    }

    /// Returns the index after `change`.
    fn update(
        &mut self,
        durability: Durability,
        change: impl FnOnce(&mut Update) -> Result<(), Fault>,
    ) -> Result<Arc<Snapshot>, Fault> {
        self.is_synced = matches!(durability, Durability::Immediate);
        let mut transaction = self.database.begin_write()?;
        transaction.set_quick_repair(self.is_synced);
        transaction.set_durability(durability)?;
        change(&mut Update::begin(&transaction, &mut self.streams)?)?;
        transaction.commit()?;
        Snapshot::of(&self.database, self.streams.watch_runs.clone(), self.pin.clone())
    }

    fn publish(&self, index: &Arc<Snapshot>) {
        self.older.rcu(|older| Older { index: index.clone(), ..Older::clone(older) });
    }

    fn absorb(&mut self, frozen: &Frozen) -> Result<(), Fault> {
        let mut index = self.index();
        if frozen.end != index.log_end {
            index = self.update(Durability::None, |update| {
                frozen.sealed.iter().try_for_each(|end| update.note_end(*end))?;
                update.absorb(&frozen.delta, frozen.end)
            })?;
        }
        self.older.rcu(|older| Older {
            frozen: older.frozen.iter().skip(1).cloned().collect(),
            index: index.clone(),
            absorbed: frozen.delta.clone(),
        });
        Ok(())
    }

    /// Those of `all` that are no longer written.
    fn sealed(&self, all: &[Usage]) -> Vec<Usage> {
        let log = self.index().log_end.position;
        let tails = [log, self.streams.states.end, self.streams.archive.end];
        let is_sealed = |it: &Usage| tails.iter().all(|tail| tail.segment != it.segment);
        all.iter().copied().filter(is_sealed).collect()
    }

    /// Syncs the index, and gives up the segments that nothing needs any more.
    fn checkpoint(&mut self) -> Result<(), Fault> {
        self.check_files()?;
        self.folder.disk.refill_reserve();
        for appender in [&mut self.streams.states, &mut self.streams.archive] {
            if self.folder.ends_early(appender.end) {
                appender.end_segment();
            }
        }
        let dead: Vec<_> = compaction::dead(&self.sealed(&self.index().usage()?)).collect();
        if self.is_synced && dead.is_empty() {
            return Ok(());
        }
        let readers = Arc::downgrade(&std::mem::take(&mut self.pin));
        let index = self.update(Durability::Immediate, |update| {
            dead.iter().try_for_each(|segment| update.forget(*segment))
        })?;
        self.publish(&index);
        self.dying.push_back((readers, dead));
        Ok(())
    }

    /// An open file takes writes even after it has been removed or cut short, and they are lost.
    fn check_files(&self) -> Result<(), Fault> {
        self.folder.check_segment(self.index().log_end.position)?;
        let copies = [self.streams.states.end, self.streams.archive.end];
        copies
            .iter()
            .filter(|end| end.offset > 0)
            .try_for_each(|it| self.folder.check_segment(*it))?;
        let index = self.folder.index_path();
        if !index.try_exists()? {
            return Err(Fault::Damaged(format!("{} is missing", index.display())));
        }
        Ok(())
    }

    fn free_segments(&mut self, log_end: Position) -> Result<(), Fault> {
        let Self { folder, spares, .. } = self;
        while let Some((_, dead)) =
            self.dying.pop_front_if(|(readers, _)| readers.strong_count() == 0)
        {
            for segment in dead {
                // One that a huge frame has stretched would keep that size for as long as it is reused.
                let len_max = u64::from(folder.options.segment_bytes) / 4 * 5;
                let fits = folder.path_of(segment).metadata().is_ok_and(|it| it.len() <= len_max);
                match segment.stream {
                    Stream::Log if fits => spares.add(segment),
                    _ => folder.remove(segment)?,
                }
            }
        }
        spares.remove_unused(folder, folder.is_nearly_full())?;
        if spares.has_any() || log_end.offset >= folder.options.segment_bytes / 2 {
            spares.prepare(folder, log_end.segment)?;
        }
        Ok(())
    }

    /// Empties one segment if the files are too large, and returns whether it has.
    fn compact(&mut self) -> Result<bool, Fault> {
        let index = self.index();
        let all = index.usage()?;
        let folder = self.folder.clone();
        let slack = (!folder.is_nearly_full()).then_some(folder.options.slack_bytes);
        let budget = counted_bytes(&index)?.saturating_sub(self.index_bytes());
        let chosen = compaction::choose(&all, &self.sealed(&all), &self.unreadable, budget, slack);
        let Some(chosen) = chosen.filter(|it| folder.disk.can_spare(it.live.into())) else {
            return Ok(false);
        };
        drop(index);
        let mut is_empty = false;
        let index = self.update(Durability::None, |update| {
            is_empty = compaction::empty(&folder, update, chosen.segment)?;
            Ok(())
        })?;
        if !is_empty {
            self.unreadable.insert(chosen.segment);
        }
        self.publish(&index);
        // Until a checkpoint, the values take their room twice.
        drop(index);
        self.checkpoint()?;
        self.free_segments(self.index().log_end.position)?;
        Ok(true)
    }

    /// Merges the runs of one shard if that is due, and returns whether it has.
    fn merge_watches(&mut self) -> Result<bool, Fault> {
        let merge = self.streams.watch_runs.due_at_rest();
        let Some(merge) = merge.filter(|_| !self.folder.is_nearly_full()) else { return Ok(false) };
        let index = self.update(Durability::None, |update| update.merge_watches(merge))?;
        self.publish(&index);
        // Until a checkpoint, the rows take their room twice.
        drop(index);
        self.checkpoint().map(|()| true)
    }

    fn index_bytes(&self) -> u64 {
        use std::os::unix::fs::MetadataExt;
        self.folder.index_path().metadata().map_or(0, |file| file.blocks() * 512)
    }
}

/// What the routes' totals say that the store spends.
fn counted_bytes(index: &Snapshot) -> Result<u64, Fault> {
    let mut bytes = 0;
    for row in index.totals.iter()? {
        let totals = counters_of(&row?.1.value());
        let kinds = [Counter::BacklogBytes, Counter::HistoryBytes, Counter::ReceiptBytes];
        bytes += kinds.iter().map(|kind| totals[*kind].unsigned_abs()).sum::<u64>();
    }
    Ok(bytes)
}
