//! The tables in redb, and how they stood at one moment.

use std::sync::Arc;

use redb::{
    Database, ReadOnlyTable, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition,
};

use super::delta::EntryKey;
use super::fault::Fault;
use super::run::{BLOCKS, BlockKey};
use super::segment::{LogEnd, Position, Segment, Stream};
use super::watches::Runs;

/// The format, and the [`LogEnd`] that the index has reached.
pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
pub const FORMAT: &str = "format";
pub const LOG_POSITION: &str = "log_position";
pub const LOG_SEQUENCE: &str = "log_sequence";
/// By route and page. See [`page`](super::page).
pub const PAGES: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("pages");
/// One bit for each batch of the page.
pub const ENTRIES: TableDefinition<EntryKey, u64> = TableDefinition::new("entries");
/// By route and key: a [`Note`](super::delta::Note), in postcard.
pub const NOTES: TableDefinition<(u64, &str), &[u8]> = TableDefinition::new("notes");
pub const TOTALS: TableDefinition<&str, Vec<i64>> = TableDefinition::new("totals");
/// For each segment, its length and how much of that is still pointed to.
pub const USAGE: TableDefinition<u64, (u32, u32)> = TableDefinition::new("usage");
/// A segment, and a route and page that have pointed into it.
pub const OWNERS: TableDefinition<(u64, u64, u64), ()> = TableDefinition::new("owners");
/// In place of a page in [`OWNERS`].
pub const NOTES_PAGE: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub segment: Segment,
    pub len: u32,
    pub live: u32,
}

impl Usage {
    pub fn waste(&self) -> u64 {
        self.len.saturating_sub(self.live).into()
    }
}

/// Each segment that the index knows, in order.
pub fn read_usage(table: &impl ReadableTable<u64, (u32, u32)>) -> Result<Vec<Usage>, Fault> {
    let mut all = Vec::new();
    for row in table.iter()? {
        let (segment, sizes) = row?;
        let (len, live) = sizes.value();
        all.extend(Segment::unpack(segment.value()).map(|segment| Usage { segment, len, live }));
    }
    Ok(all)
}

pub fn read_log_end(meta: &impl ReadableTable<&'static str, u64>) -> Result<LogEnd, Fault> {
    let number = |key| {
        let missing = || Fault::Damaged("ledger.redb does not say where its log ends".into());
        meta.get(key)?.map(|row| row.value()).ok_or_else(missing)
    };
    let position = Position::unpack(Stream::Log, number(LOG_POSITION)?);
    Ok(LogEnd { position, sequence: number(LOG_SEQUENCE)? })
}

/// While a copy lives, no segment goes that was in use when it was made.
pub type Pin = Arc<()>;

pub struct Snapshot {
    pub transaction: ReadTransaction,
    pub log_end: LogEnd,
    pub pages: ReadOnlyTable<(u64, u64), &'static [u8]>,
    pub entries: ReadOnlyTable<EntryKey, u64>,
    pub notes: ReadOnlyTable<(u64, &'static str), &'static [u8]>,
    pub totals: ReadOnlyTable<&'static str, Vec<i64>>,
    pub watch_blocks: ReadOnlyTable<BlockKey, &'static [u8]>,
    pub watch_runs: Runs,
    pub pin: Pin,
}

impl Snapshot {
    pub fn of(database: &Database, watch_runs: Runs, pin: Pin) -> Result<Arc<Self>, Fault> {
        let transaction = database.begin_read()?;
        Ok(Arc::new(Self {
            log_end: read_log_end(&transaction.open_table(META)?)?,
            pages: transaction.open_table(PAGES)?,
            entries: transaction.open_table(ENTRIES)?,
            notes: transaction.open_table(NOTES)?,
            totals: transaction.open_table(TOTALS)?,
            watch_blocks: transaction.open_table(BLOCKS)?,
            transaction,
            watch_runs,
            pin,
        }))
    }

    pub fn usage(&self) -> Result<Vec<Usage>, Fault> {
        read_usage(&self.transaction.open_table(USAGE)?)
    }
}
