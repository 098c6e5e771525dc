//! Opens the index, or makes an empty one, and brings it up to the end of the log.

use std::sync::Arc;

use redb::{CompactionMode, Database, ReadableDatabase, ReadableTable, WriteTransaction};

use super::appender::Appender;
use super::confirmed::UNREADABLE;
use super::delta::Delta;
use super::fault::{Fault, REMEDY};
use super::folder::{CONFIRMED_FILE, Folder, INDEX_FILE};
use super::housekeeper::Housekeeper;
use super::index::{FORMAT, META, USAGE, read_log_end, read_usage};
use super::run::RUNS;
use super::segment::{LogEnd, Position, Segment, Stream};
use super::update::{Streams, Update};
use super::watches::Runs;
use super::{format1, replay};
use crate::store::{FORMAT_VERSION, StoreError};

const CACHE_BYTES: usize = 4 << 20;
const DRAFT_FILE: &str = "ledger.new";

pub fn open(folder: &Arc<Folder>) -> Result<Housekeeper, StoreError> {
    if !folder.index_path().try_exists().map_err(Fault::from)? {
        create(folder)?;
    }
    let (mut database, format) = open_index(folder)?;
    if format == 1 {
        // Format 1 has only a log, so any other segment is from an upgrade that was killed.
        remove_copies(folder, &[])?;
    }
    let present = folder.segments().map_err(Fault::from)?;
    let mut transaction = database.begin_write().map_err(Fault::from)?;
    transaction.set_quick_repair(true);
    // A start that fails for want of room must not leave less for the next.
    let streams = catch_up(folder, &transaction, format)
        .inspect_err(|_| _ = remove_copies(folder, &present))?;
    commit(folder, transaction)?;
    if format == 1 {
        database.compact(CompactionMode::Balanced).map_err(Fault::from)?;
    }
    folder.disk.refill_reserve();
    Ok(Housekeeper::new(folder.clone(), database, streams)?)
}

/// Removes the segments of the states and the archive that are not among `kept`.
fn remove_copies(folder: &Folder, kept: &[Segment]) -> Result<(), Fault> {
    let mut copies = folder.segments()?;
    copies.retain(|it| it.stream != Stream::Log && kept.binary_search(it).is_err());
    Ok(copies.into_iter().try_for_each(|segment| folder.remove(segment))?)
}

fn create(folder: &Arc<Folder>) -> Result<(), Fault> {
    if !folder.segments()?.is_empty() || folder.confirmed.0.file.metadata()?.len() > 0 {
        return Err(Fault::Damaged(format!("it has held a ledger, but {INDEX_FILE} is missing")));
    }
    tracing::info!("a new ledger is begun in {}", folder.path.display());
    make_index(folder, |database| {
        let transaction = database.begin_write()?;
        let mut streams = streams_of(folder, &transaction)?;
        Update::begin(&transaction, &mut streams)?.absorb(&Delta::default(), LogEnd::default())?;
        transaction.open_table(META)?.insert(FORMAT, FORMAT_VERSION)?;
        Ok(transaction.commit()?)
    })
}

/// The file gets its name only when it is whole, so an empty one is always damage.
pub fn make_index(
    folder: &Folder,
    fill: impl FnOnce(&Database) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let draft = folder.open(DRAFT_FILE)?;
    draft.resize(0)?;
    let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(draft)?;
    fill(&database)?;
    database.close()?;
    folder.rename(DRAFT_FILE, INDEX_FILE)?;
    Ok(folder.sync()?)
}

/// Returns the format that it names too.
pub fn read_index(folder: &Folder) -> Result<(Database, Option<u64>), Fault> {
    if folder.index_path().metadata()?.len() == 0 {
        return Err(Fault::Damaged("it is empty".into()));
    }
    // redb checks no page that it reads, so damage would pass for other or fewer items.
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .create_with_backend(folder.open(INDEX_FILE)?)?;
    let format = database.begin_read()?.open_table(META)?.get(FORMAT)?.map(|row| row.value());
    Ok((database, format))
}

/// Returns its format too, which is one that this version reads.
pub fn open_index(folder: &Folder) -> Result<(Database, u64), StoreError> {
    let problem = match read_index(folder) {
        Ok((database, Some(format @ 1..=FORMAT_VERSION))) => return Ok((database, format)),
        Ok((_, Some(format))) => {
            format!("has format {format}, and this version reads {FORMAT_VERSION}: upgrade")
        }
        Ok((_, None)) => format!("is not a Backorder ledger. {REMEDY}"),
        Err(error) => format!("cannot be opened, and may be damaged: {error}. {REMEDY}"),
    };
    Err(StoreError::Unusable(format!("{} {problem}", folder.index_path().display())))
}

/// Each stream goes on in a new segment, so that no torn frame is ever written over.
pub fn streams_of(folder: &Arc<Folder>, transaction: &WriteTransaction) -> Result<Streams, Fault> {
    let present = folder.segments()?;
    let appender = |stream| Appender::new(folder.clone(), next_segment(&present, stream));
    let watch_runs = Runs::read(&transaction.open_table(RUNS)?)?;
    Ok(Streams { states: appender(Stream::States), archive: appender(Stream::Archive), watch_runs })
}

pub fn next_segment(present: &[Segment], stream: Stream) -> Segment {
    let last = present.iter().rfind(|segment| segment.stream == stream);
    last.copied().unwrap_or(Segment { stream, number: 0 }).next()
}

/// It is one transaction, so a start that is killed leaves the index as it was.
fn catch_up(
    folder: &Arc<Folder>,
    transaction: &WriteTransaction,
    format: u64,
) -> Result<Streams, Fault> {
    let mut streams = streams_of(folder, transaction)?;
    if format == 1 {
        format1::upgrade(folder, transaction, &mut streams)?;
    }
    let start = read_log_end(&transaction.open_table(META)?)?;
    if format != 1 && start.has_begun() {
        check_log_end(folder, start)?;
    }
    let mut update = Update::begin(transaction, &mut streams)?;
    for usage in read_usage(&update.usage)? {
        folder.check_segment(Position { segment: usage.segment, offset: usage.len })?;
    }
    let end = replay::replay(folder, &mut update, start)?;
    // The empty segment of an earlier start is taken again, so failed starts leave only one.
    let next = next_segment(&folder.written_segments()?, Stream::Log).max(end.position.segment);
    let end = LogEnd { position: next.start(), ..end };
    update.absorb(&Delta::default(), end)?;
    drop(update);
    mark_log_end(folder, end)?;
    Ok(streams)
}

/// Call it before an index that ends at `end` is committed. Then no crash leaves that index without
/// `confirmed` or without the segment, and the lack of either is damage.
pub fn mark_log_end(folder: &Folder, end: LogEnd) -> Result<(), Fault> {
    folder.confirmed.note(end)?;
    folder.confirmed.0.sync()?;
    folder.open(&end.position.segment.file_name())?;
    Ok(folder.sync()?)
}

fn check_log_end(folder: &Folder, end: LogEnd) -> Result<(), Fault> {
    folder.check_segment(end.position)?;
    let path = folder.path.join(CONFIRMED_FILE);
    let unreadable = || Fault::Damaged(format!("{} {UNREADABLE}", path.display()));
    folder.confirmed.end()?.map(drop).ok_or_else(unreadable)
}

/// Then removes the segments that the index does not know.
fn commit(folder: &Folder, transaction: WriteTransaction) -> Result<(), Fault> {
    let known = read_usage(&transaction.open_table(USAGE)?)?;
    let tail = read_log_end(&transaction.open_table(META)?)?.position.segment;
    transaction.commit()?;
    for segment in folder.segments()?.into_iter().filter(|segment| *segment != tail) {
        if known.binary_search_by_key(&segment, |usage| usage.segment).is_err() {
            folder.remove(segment)?;
        }
    }
    Ok(())
}
