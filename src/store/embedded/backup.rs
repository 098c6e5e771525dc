//! A copy of the running store, as a stream of pieces, and the folder that is made from it.
//!
//! ```text
//! stream = the format, the rows of each table, the bytes of each segment, the end
//! piece  = length u32, checksum u64, a `Piece` in postcard
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use redb::{Key, ReadableTable, TableDefinition, TableHandle, Value, WriteTransaction};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use twox_hash::XxHash3_64;

use super::fault::Fault;
use super::folder::{CUT_SHORT, Folder};
use super::index::{
    ENTRIES, META, NOTES, OWNERS, PAGES, Snapshot, TOTALS, USAGE, Usage, read_log_end,
};
use super::layers::Shared;
use super::run::{BLOCKS, RUNS};
use super::segment::Position;
use super::unfinished::BACKUP_MARK;
use super::{Embedded, Options, opening, unavailable};
use crate::store::{BackupStream, FORMAT_VERSION, StoreError};

const PIECE_LEN: usize = 1 << 20;
/// The longest row is far shorter.
const PIECE_LEN_MAX: usize = 64 << 20;
const HEADER_LEN: usize = 12;
/// No segment is freed during a backup, so a reader that stalls or crawls is cut off.
const STALL_MAX: Duration = Duration::from_secs(30);
const TIME_MAX: Duration = Duration::from_secs(3600);
const INDEX_WAIT_MAX: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

type Rows = Vec<(Bytes, Bytes)>;

#[derive(Serialize, Deserialize)]
enum Piece {
    Format(u64),
    Rows { table: String, rows: Rows },
    Segment { at: Position, bytes: Bytes },
    End,
}

/// A table of the index, whatever its types.
trait AnyTable {
    fn is_named(&self, name: &str) -> bool;
    fn send(&self, index: &Snapshot, to: &Sender) -> Result<(), Fault>;
    fn insert(&self, transaction: &WriteTransaction, rows: &Rows) -> Result<(), Fault>;
}

const TABLES: [&dyn AnyTable; 9] =
    [&META, &PAGES, &ENTRIES, &NOTES, &TOTALS, &USAGE, &OWNERS, &BLOCKS, &RUNS];

fn table_named(name: &str) -> io::Result<&'static dyn AnyTable> {
    let table = TABLES.into_iter().find(|table| table.is_named(name));
    table.ok_or_else(|| io::Error::other(format!("this version cannot copy the table `{name}`")))
}

impl<K: Key + 'static, V: Value + 'static> AnyTable for TableDefinition<'static, K, V> {
    fn is_named(&self, name: &str) -> bool {
        self.name() == name
    }

    fn send(&self, index: &Snapshot, to: &Sender) -> Result<(), Fault> {
        let send = |rows| to.send(&Piece::Rows { table: self.name().into(), rows });
        let mut rows = Rows::new();
        let mut len = 0;
        for row in index.transaction.open_table(*self)?.iter()? {
            let (key, value) = row?;
            let key = Bytes::copy_from_slice(K::as_bytes(&key.value()).as_ref());
            let value = Bytes::copy_from_slice(V::as_bytes(&value.value()).as_ref());
            len += key.len() + value.len();
            rows.push((key, value));
            if len >= PIECE_LEN {
                send(std::mem::take(&mut rows))?;
                len = 0;
            }
        }
        send(rows)
    }

    fn insert(&self, transaction: &WriteTransaction, rows: &Rows) -> Result<(), Fault> {
        let mut table = transaction.open_table(*self)?;
        for (key, value) in rows {
            table.insert(K::from_bytes(key), V::from_bytes(value))?;
        }
        Ok(())
    }
}

struct Sender {
    pieces: mpsc::Sender<Vec<u8>>,
    deadline: Instant,
}

impl Sender {
    fn send(&self, piece: &Piece) -> Result<(), Fault> {
        let mut bytes = postcard::to_extend(piece, vec![0; HEADER_LEN])?;
        let (mut header, body) = bytes.split_at_mut(HEADER_LEN);
        header.put_u32(body.len() as u32);
        header.put_u64(XxHash3_64::oneshot(body));
        let deadline = self.deadline.min(Instant::now() + STALL_MAX);
        match Handle::current().block_on(timeout_at(deadline, self.pieces.send(bytes))) {
            Ok(Ok(())) if Instant::now() < self.deadline => Ok(()),
            Ok(Err(_)) => Err(io::Error::other("its reader has gone").into()),
            _ => Err(io::Error::other("its reader is too slow").into()),
        }
    }
}

impl Embedded {
    /// The copy has every write that has returned by now. No write waits for it.
    pub(super) async fn begin_backup(&self) -> Result<BackupStream, StoreError> {
        let busy = |_| StoreError::Unusable("other backups are under way: try again later".into());
        let permit = self.backups.clone().try_acquire_owned().map_err(busy)?;
        let (sequence, older) = {
            let layers = self.layers.read();
            let layers = layers.as_ref().map_err(StoreError::clone)?;
            (layers.sequence, Arc::downgrade(&layers.older))
        };
        let caught_up = async {
            loop {
                let index = older.upgrade().ok_or(Fault::Closed)?.load().index.clone();
                if index.log_end.sequence >= sequence {
                    return Ok::<_, Fault>(index);
                }
                drop(index);
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let index = tokio::time::timeout(INDEX_WAIT_MAX, caught_up).await;
        let index = index.map_err(|_| unavailable("its index is behind its log"))??;

        let (pieces, stream) = mpsc::channel(2);
        let to = Sender { pieces, deadline: Instant::now() + TIME_MAX };
        let folder = self.folder.clone();
        let layers = self.layers.clone();
        tokio::task::spawn_blocking(move || {
            let sent = send_all(&folder, index, &to)
                .and_then(|()| check_not_reopened(&layers, &older))
                .and_then(|()| {
                    drop(permit);
                    to.send(&Piece::End)
                });
            if let Err(fault) = sent {
                tracing::warn!("a backup was given up: {fault}");
            }
        });
        Ok(stream)
    }
}

/// A store that is opened anew after a fault knows nothing of earlier pins.
fn check_not_reopened<T>(layers: &Shared, older: &Weak<T>) -> Result<(), Fault> {
    match &*layers.read() {
        Ok(layers) if std::ptr::addr_eq(Arc::as_ptr(&layers.older), older.as_ptr()) => Ok(()),
        _ => Err(Fault::Closed),
    }
}

fn send_all(folder: &Folder, index: Arc<Snapshot>, to: &Sender) -> Result<(), Fault> {
    to.send(&Piece::Format(FORMAT_VERSION))?;
    for table in index.transaction.list_tables()? {
        table_named(table.name())?.send(&index, to)?;
    }
    let segments = index.usage()?;
    let _pin = index.pin.clone();
    // The index reuses no page while an old snapshot of it lives.
    drop(index);
    for Usage { segment, len, .. } in segments {
        let cut_short = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::UnexpectedEof => folder.damaged(segment, CUT_SHORT),
            _ => error.into(),
        };
        let mut file = File::open(folder.path_of(segment)).map_err(cut_short)?;
        for offset in (0..len).step_by(PIECE_LEN) {
            let mut bytes = vec![0; PIECE_LEN.min((len - offset) as usize)];
            file.read_exact(&mut bytes).map_err(cut_short)?;
            to.send(&Piece::Segment { at: Position { segment, offset }, bytes: bytes.into() })?;
        }
    }
    Ok(())
}

fn read_piece(stream: &mut impl Read) -> Result<Piece, Fault> {
    let garbled = || io::Error::other("what arrived is not a backup, or was changed on the way");
    let mut read = |bytes: &mut [u8]| {
        stream.read_exact(bytes).map_err(|error| {
            io::Error::other(format!("it broke off, and the proxy's log may say why: {error}"))
        })
    };
    let mut header = [0; HEADER_LEN];
    read(&mut header)?;
    let mut header = &header[..];
    let len = header.get_u32() as usize;
    if len > PIECE_LEN_MAX {
        return Err(garbled().into());
    }
    let mut body = vec![0; len];
    read(&mut body)?;
    if header.get_u64() != XxHash3_64::oneshot(&body) {
        return Err(garbled().into());
    }
    Ok(postcard::from_bytes(&body)?)
}

/// The folder of a backup, which no proxy opens until it is [finished](Self::finish).
pub struct BackupFolder(Arc<Folder>);

impl BackupFolder {
    /// Fails unless `path` is an empty folder or does not exist.
    pub fn check_empty(path: &Path) -> io::Result<()> {
        match fs::read_dir(path).map(|mut files| files.next()) {
            Ok(Some(_)) => Err(io::Error::other("it is not empty: name a new folder")),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Blocks until the stream has ended.
    pub fn receive(path: &Path, mut stream: impl Read) -> Result<Self, StoreError> {
        let failed = |fault: Fault| StoreError::Unusable(fault.to_string());
        Self::check_empty(path).map_err(|error| failed(error.into()))?;
        let backup = Self(Arc::new(Folder::take(path, Options::default())?));
        backup.fill(&mut stream).map_err(failed)?;
        Ok(backup)
    }

    fn fill(&self, stream: &mut impl Read) -> Result<(), Fault> {
        let folder = &self.0;
        folder.open(BACKUP_MARK)?;
        folder.sync()?;
        if !matches!(read_piece(stream)?, Piece::Format(FORMAT_VERSION)) {
            let why = "the proxy has another format: use the command of its own version";
            return Err(io::Error::other(why).into());
        }
        opening::make_index(folder, |database| {
            let transaction = database.begin_write()?;
            loop {
                match read_piece(stream)? {
                    Piece::Rows { table, rows } => {
                        table_named(&table)?.insert(&transaction, &rows)?
                    }
                    Piece::Segment { at, bytes } => {
                        folder.open(&at.segment.file_name())?.write_at(&bytes, at.offset.into())?
                    }
                    Piece::Format(_) => {}
                    Piece::End => break,
                }
            }
            for segment in folder.segments()? {
                folder.open(&segment.file_name())?.sync()?;
            }
            opening::mark_log_end(folder, read_log_end(&transaction.open_table(META)?)?)?;
            Ok(transaction.commit()?)
        })
    }

    /// Opens the copy as a proxy would. Blocks.
    pub fn open(&self) -> Result<Embedded, StoreError> {
        Embedded::start(self.0.clone())
    }

    /// Returns the size of the files. Close the store first.
    pub fn finish(self) -> io::Result<u64> {
        let folder = self.0;
        folder.disk.give_up_reserve()?;
        fs::remove_file(folder.path.join(BACKUP_MARK))?;
        folder.sync()?;
        fs::read_dir(&folder.path)?.map(|file| Ok(file?.metadata()?.len())).sum()
    }
}
