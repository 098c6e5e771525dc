//! Fills the catalog from the index, if that is whole, and from every frame that can be found.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use redb::{ReadTransaction, ReadableDatabase, ReadableTable};
use rustix::io::Errno;

use super::catalog::{Catalog, Source};
use crate::ledger::BatchNumber;
use crate::store::embedded::confirmed::UNREADABLE;
use crate::store::embedded::delta::{Bits, Blob, Delta, RouteId};
use crate::store::embedded::fault::Fault;
use crate::store::embedded::folder::{CONFIRMED_FILE, Folder};
use crate::store::embedded::frame::{self, BLOCK_LEN, Parsed};
use crate::store::embedded::index::{
    ENTRIES, META, NOTES, PAGES, TOTALS, USAGE, read_log_end, read_usage,
};
use crate::store::embedded::page::{self, PAGE_LEN};
use crate::store::embedded::segment::{LogEnd, Position, Segment, Stream};
use crate::store::embedded::view::counters_of;
use crate::store::embedded::{format1, opening};
use crate::store::{FORMAT_VERSION, StoreError};

/// What is wrong with the files.
#[derive(Default)]
pub struct Findings {
    /// The first harm that was found in each file. A healthy store has none.
    pub problems: BTreeMap<PathBuf, String>,
    pub has_index: bool,
    /// Confirmed writes are gone that nothing else tells of, or that cannot be ruled out.
    pub has_lost_writes: bool,
    /// From here on the log has every frame, so nothing newer can hide behind what it says.
    pub(super) unbroken_from: Position,
    /// Each route's last batch, as the index has it.
    pub(super) indexed: BTreeMap<String, BatchNumber>,
}

impl Findings {
    pub(super) fn note(&mut self, file: PathBuf, how: &str) {
        let how = if file.exists() { how } else { "is missing" };
        self.problems.entry(file).or_insert_with(|| how.into());
    }
}

/// Any other error, such as a lack of permission, says nothing of the file.
pub fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof)
        || Errno::from_io_error(error) == Some(Errno::IO)
}

/// A block that the disk cannot read comes out as zeros.
fn read_what_is_left(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if is_damage(&error) => {}
        read => return read,
    }
    let file = File::open(path)?;
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    for (block, offset) in bytes.chunks_mut(BLOCK_LEN).zip((0..).step_by(BLOCK_LEN)) {
        _ = file.read_exact_at(block, offset);
    }
    Ok(bytes)
}

struct LogFrame {
    at: Position,
    /// The sequence is 0 in format 1.
    parsed: Parsed,
    may_be_torn: bool,
}

const CUT_SHORT: &str = "has been cut short";

pub struct Scan<'a, 't> {
    folder: &'a Folder,
    catalog: &'a mut Catalog<'t>,
    findings: Findings,
    /// Of the index, and then of the last frame that was taken.
    end: LogEnd,
    is_format_1: bool,
}

impl<'a, 't> Scan<'a, 't> {
    pub fn run(
        folder: &'a Folder,
        scratch: &Folder,
        catalog: &'a mut Catalog<'t>,
    ) -> Result<Findings, StoreError> {
        let findings = Findings::default();
        let mut scan =
            Self { folder, catalog, findings, end: LogEnd::default(), is_format_1: false };
        scan.index(scratch)?;
        let index_end = scan.findings.has_index.then_some(scan.end);
        scan.log(index_end)?;
        scan.copies(index_end)?;
        Ok(scan.findings)
    }

    /// Opening an index writes to it, so a copy is opened.
    fn index(&mut self, scratch: &Folder) -> Result<(), StoreError> {
        let path = self.folder.index_path();
        let copied = fs::copy(&path, scratch.index_path());
        let opened = match copied {
            Err(error) if !is_damage(&error) => return Err(Fault::from(error).into()),
            copied => copied.map_err(Fault::from).and_then(|_| opening::read_index(scratch)),
        };
        let problem = match opened {
            Ok((database, Some(format @ 1..=FORMAT_VERSION))) => {
                self.findings.has_index = true;
                self.is_format_1 = format == 1;
                return Ok(self.tables(&database.begin_read().map_err(Fault::from)?)?);
            }
            Ok((_, Some(format))) => {
                let why = format!("{} has format {format}: upgrade", path.display());
                return Err(StoreError::Unusable(why));
            }
            Ok((_, None)) => "is not a Backorder ledger".to_owned(),
            Err(_) if !path.exists() => "is missing".to_owned(),
            Err(fault) if scratch.is_nearly_full() => return Err(fault.into()),
            Err(fault) => format!("is damaged: {fault}"),
        };
        self.findings.note(path, &problem);
        Ok(())
    }

    fn tables(&mut self, index: &ReadTransaction) -> Result<(), Fault> {
        let ends = if self.is_format_1 { self.tables_1(index)? } else { self.tables_2(index)? };
        for end in ends.into_iter().filter(|end| end.offset > 0) {
            if self.folder.check_segment(end).is_err() {
                self.findings.note(self.folder.path_of(end.segment), CUT_SHORT);
            }
        }
        // Whatever followed the index's end has gone with it, and `confirmed` may lag.
        if self.end.has_begun() && self.folder.check_segment(self.end.position).is_err() {
            self.findings.note(self.folder.path_of(self.end.position.segment), CUT_SHORT);
            self.findings.has_lost_writes = true;
        }
        for (route, (_, totals)) in &self.catalog.totals {
            self.findings.indexed.insert(route.clone(), counters_of(totals).last_batch());
        }
        Ok(())
    }

    fn add_row(&mut self, fill: impl FnOnce(&mut Delta) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut delta = Delta::default();
        fill(&mut delta)?;
        self.catalog.add(&delta, Some(Source { sequence: self.end.sequence, logged_at: None }))
    }

    /// Returns where each segment ends.
    fn tables_1(&mut self, index: &ReadTransaction) -> Result<Vec<Position>, Fault> {
        for row in index.open_table(format1::VALUES)?.iter()? {
            let (key, row) = row?;
            self.add_row(|delta| format1::convert(key.value(), row.value(), delta, None))?;
        }
        let ends = format1::segment_ends(&index.open_table(format1::SEGMENTS)?)?;
        self.end.position = ends.last().copied().unwrap_or_default();
        Ok(ends)
    }

    /// Returns where each segment ends.
    fn tables_2(&mut self, index: &ReadTransaction) -> Result<Vec<Position>, Fault> {
        self.end = read_log_end(&index.open_table(META)?)?;
        let mut delta = Delta::default();
        let source = Some(Source { sequence: self.end.sequence, logged_at: None });
        let mut flush = |delta: &mut Delta| self.catalog.add(&std::mem::take(delta), source);
        for row in index.open_table(PAGES)?.iter()? {
            let (key, records) = row?;
            let (route, page) = key.value();
            for record in page::records(records.value()) {
                let (nth, part) = record.place();
                if let Some(pointer) = record.pointer() {
                    let parts = delta.parts(RouteId(route), page * PAGE_LEN + u64::from(nth));
                    parts.set(part, Some(Blob::at(pointer)), None);
                }
            }
            flush(&mut delta)?;
        }
        for row in index.open_table(NOTES)?.iter()? {
            let (key, note) = row?;
            let (route, key) = key.value();
            let note = postcard::from_bytes(note.value())?;
            delta.notes.insert((RouteId(route), key.to_owned()), Some(note));
            flush(&mut delta)?;
        }
        for row in index.open_table(ENTRIES)?.iter()? {
            let (key, bits) = row?;
            delta.entries.insert(key.value(), Bits { entered: bits.value(), left: 0 });
            flush(&mut delta)?;
        }
        for row in index.open_table(TOTALS)?.iter()? {
            let (route, totals) = row?;
            delta.totals.insert(route.value().to_owned(), totals.value());
        }
        flush(&mut delta)?;
        let usage = read_usage(&index.open_table(USAGE)?)?;
        Ok(usage.iter().map(|it| Position { segment: it.segment, offset: it.len }).collect())
    }

    fn log(&mut self, index_end: Option<LogEnd>) -> Result<(), Fault> {
        let confirmed = match self.folder.confirmed.end() {
            Err(error) if is_damage(&error) => None,
            read => read?,
        };
        let is_unconfirmed = |sequence| match confirmed {
            Some(confirmed) => sequence > confirmed.sequence,
            None => index_end.is_some(),
        };
        // A torn frame is known by what follows: nothing, or another frame with its number.
        let mut last: Option<LogFrame> = None;
        for segment in self.folder.segments()?.into_iter().filter(|it| it.stream == Stream::Log) {
            let bytes = read_what_is_left(&self.folder.path_of(segment))?;
            for (at, mut parsed) in frames(&bytes, segment) {
                if index_end.is_some_and(|end| at < end.position) {
                    self.catalog.add(&parsed.delta, None)?;
                    continue;
                }
                let sequence = parsed.sequence;
                let is_repeated =
                    |last: &LogFrame| sequence > 0 && last.parsed.sequence >= sequence;
                if let Some(frame) = last.take().filter(|last| !is_repeated(last)) {
                    self.take_frame(frame)?;
                }
                let may_be_torn =
                    sequence > 0 && is_unconfirmed(sequence) && !parsed.delta.hold_values(&bytes);
                last = Some(LogFrame { at, parsed, may_be_torn });
            }
        }
        if let Some(frame) = last.filter(|last| !last.may_be_torn) {
            self.take_frame(frame)?;
        }
        match confirmed {
            Some(end) if end.sequence > self.end.sequence => {
                self.note_lost_writes(end.position.segment);
            }
            Some(_) => {}
            None if !self.is_format_1 && index_end.is_some_and(LogEnd::has_begun) => {
                self.findings.note(self.folder.path.join(CONFIRMED_FILE), UNREADABLE);
                self.findings.has_lost_writes = true;
            }
            // A healthy store of format 1 may lack the file, so that alone is no problem.
            None => match format1::confirmed_ends(self.folder)?.into_iter().max() {
                Some(end) if end > self.end.position => self.note_lost_writes(end.segment),
                end => self.findings.has_lost_writes |= end.is_none() || index_end.is_none(),
            },
        }
        Ok(())
    }

    fn take_frame(&mut self, LogFrame { at, parsed, .. }: LogFrame) -> Result<(), Fault> {
        let last = self.end.position;
        let is_next = match parsed.sequence {
            0 => at == last || (at == last.segment.next().start() && self.ends_its_file(last)),
            sequence => sequence == self.end.sequence + 1,
        };
        match (self.findings.has_index, parsed.sequence) {
            (true, _) if !is_next => self.note_lost_writes(at.segment),
            // A gap looks the same whether its segments were freed or lost.
            (false, 1..) if !is_next => self.findings.unbroken_from = at,
            (false, 0) => self.findings.unbroken_from = parsed.end,
            _ => {}
        }
        self.end = LogEnd { position: parsed.end, sequence: parsed.sequence };
        let source = Source { sequence: parsed.sequence, logged_at: Some(at) };
        self.catalog.add(&parsed.delta, Some(source))
    }

    fn ends_its_file(&self, end: Position) -> bool {
        self.folder.check_segment(end.plus(1)).is_err()
    }

    fn note_lost_writes(&mut self, before: Segment) {
        let how = "lacks confirmed writes, or a segment before it does";
        self.findings.note(self.folder.path_of(before), how);
        self.findings.has_lost_writes = true;
    }

    fn copies(&mut self, index_end: Option<LogEnd>) -> Result<(), Fault> {
        for segment in self.folder.segments()?.into_iter().filter(|it| it.stream != Stream::Log) {
            // A store of format 1 has only what a killed upgrade has left.
            if self.is_format_1 {
                break;
            }
            let bytes = read_what_is_left(&self.folder.path_of(segment))?;
            for (_, Parsed { sequence, delta, .. }) in frames(&bytes, segment) {
                let is_new = index_end.is_none_or(|end| sequence > end.sequence);
                self.catalog.add(&delta, is_new.then_some(Source { sequence, logged_at: None }))?;
            }
        }
        Ok(())
    }
}

/// Each whole frame of either format, and where it begins.
fn frames(bytes: &[u8], segment: Segment) -> impl Iterator<Item = (Position, Parsed)> {
    let mut next = segment.start();
    std::iter::from_fn(move || {
        while (next.offset as usize) < bytes.len() {
            let at = next;
            next = at.plus(BLOCK_LEN);
            if let Some(parsed) = frame::parse(bytes, at).or_else(|| parse_format_1(bytes, at)) {
                next = parsed.end;
                return Some((at, parsed));
            }
        }
        None
    })
}

fn parse_format_1(bytes: &[u8], at: Position) -> Option<Parsed> {
    let (writes, end) = format1::parse_frame(bytes, at)?;
    let mut delta = Delta::default();
    for (key, row) in writes {
        match row {
            Some(row) => format1::convert(key, &row, &mut delta, None).ok()?,
            None => format1::convert_removal(key, &mut delta).ok()?,
        }
    }
    Some(Parsed { sequence: 0, delta, end })
}
