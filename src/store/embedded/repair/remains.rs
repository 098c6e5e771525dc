//! What a damaged store still has, route by route.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use redb::{Database, Durability, ReadOnlyTable, ReadableDatabase, ReadableTable};

use super::catalog::{
    BATCHES, Catalog, Content, FOUND_ENTRIES, FOUND_NOTES, Found, FoundParts, Source,
};
use super::scan::{Findings, Scan, is_damage};
use crate::ledger::{BatchNumber, Counters, Index};
use crate::store::embedded::delta::{EntryKey, RouteId, entry_key};
use crate::store::embedded::fault::Fault;
use crate::store::embedded::folder::Folder;
use crate::store::embedded::page::{PAGE_LEN, PartKey};
use crate::store::embedded::segment::Pointer;
use crate::store::embedded::view::{bits_in, counters_of};
use crate::store::{Entry, NO_ROUTE, Part, StoreError};

const CATALOG_CACHE_BYTES: usize = 64 << 20;

pub struct Remains<'a> {
    pub findings: Findings,
    folder: &'a Folder,
    batches: ReadOnlyTable<(u64, u64), &'static [u8]>,
    notes: ReadOnlyTable<(u64, &'static str), &'static [u8]>,
    entries: ReadOnlyTable<EntryKey, u64>,
    totals: BTreeMap<String, (Source, Vec<i64>)>,
    routes: BTreeSet<u64>,
    _catalog: Database,
}

pub struct RouteRemains<'a> {
    pub name: String,
    id: RouteId,
    remains: &'a Remains<'a>,
}

pub struct FoundBatch {
    pub number: BatchNumber,
    /// None stands for a value that cannot be read, or a state that may not be the last. There are
    /// no parts if the batch has left the history.
    pub parts: Vec<(Part, Option<Bytes>)>,
}

impl<'a> Remains<'a> {
    pub(super) fn find(folder: &'a Folder, scratch: &Folder) -> Result<Self, StoreError> {
        let begin = || -> Result<_, Fault> {
            let file = scratch.open("catalog")?;
            let database = Database::builder()
                .set_cache_size(CATALOG_CACHE_BYTES)
                .create_with_backend(file)?;
            let mut transaction = database.begin_write()?;
            transaction.set_durability(Durability::None)?;
            Ok((database, transaction))
        };
        let (database, transaction) = begin()?;
        let mut catalog = Catalog::new(&transaction)?;
        let findings = Scan::run(folder, scratch, &mut catalog)?;
        let totals = std::mem::take(&mut catalog.totals);
        let routes = std::mem::take(&mut catalog.routes);
        drop(catalog);
        let finish = || -> Result<_, Fault> {
            transaction.commit()?;
            let found = database.begin_read()?;
            let mut remains = Self {
                findings,
                folder,
                batches: found.open_table(BATCHES)?,
                notes: found.open_table(FOUND_NOTES)?,
                entries: found.open_table(FOUND_ENTRIES)?,
                totals,
                routes,
                _catalog: database,
            };
            remains.check_values()?;
            Ok(remains)
        };
        Ok(finish()?)
    }

    /// Names each file in which the store would meet a damaged value.
    fn check_values(&mut self) -> Result<(), Fault> {
        let mut damaged = BTreeSet::new();
        let mut check = |found: &Found| -> Result<(), Fault> {
            if let Content::Copies(copies) = &found.content
                && let Some(pointer) = copies.first()
                && self.read(*pointer)?.is_none()
            {
                damaged.insert(pointer.position.segment);
            }
            Ok(())
        };
        for row in self.batches.iter()? {
            postcard::from_bytes::<FoundParts>(row?.1.value())?
                .values()
                .try_for_each(&mut check)?;
        }
        for row in self.notes.iter()? {
            check(&postcard::from_bytes(row?.1.value())?)?;
        }
        for segment in damaged {
            self.findings.note(self.folder.path_of(segment), "has values that cannot be read");
        }
        Ok(())
    }

    fn read(&self, pointer: Pointer) -> Result<Option<Bytes>, Fault> {
        let offset = pointer.position.offset;
        let mut bytes = vec![0; pointer.len as usize];
        let file = File::open(self.folder.path_of(pointer.position.segment));
        match file.and_then(|file| file.read_exact_at(&mut bytes, offset.into())) {
            Err(error) if is_damage(&error) => return Ok(None),
            read => read?,
        }
        Ok(pointer.value_in(&bytes, offset).is_some().then(|| bytes.into()))
    }

    /// None if no copy can be read.
    fn value(&self, content: Content) -> Result<Option<Bytes>, Fault> {
        match content {
            Content::Removed => Ok(None),
            Content::Inline(value) => Ok(Some(value)),
            Content::Copies(copies) => {
                copies.into_iter().find_map(|copy| self.read(copy).transpose()).transpose()
            }
        }
    }

    /// Whether no freed part of the log can have changed what `source` says. States are freed oldest
    /// first, so the newest in their own segments needs no such proof.
    fn is_last_word(&self, source: Source) -> bool {
        source.logged_at.is_none_or(|at| at >= self.findings.unbroken_from)
    }

    /// The files keep a route's name only with its totals, so `configured` names the rest.
    pub fn routes<'n>(
        &'n self,
        configured: impl Iterator<Item = &'n str>,
    ) -> Vec<RouteRemains<'n>> {
        let stored = self.totals.keys().map(String::as_str);
        let names: BTreeMap<_, _> =
            configured.chain(stored).chain([NO_ROUTE]).map(|it| (RouteId::of(it).0, it)).collect();
        let mut ids = self.routes.clone();
        ids.extend(self.totals.keys().map(|name| RouteId::of(name).0));
        let route = |id| {
            let name =
                names.get(&id).map_or_else(|| format!("unknown-{id:016x}"), |it| (*it).into());
            RouteRemains { name, id: RouteId(id), remains: self }
        };
        ids.into_iter().map(route).collect()
    }
}

impl RouteRemains<'_> {
    /// The newest that were found, and whether they are known to be the last.
    pub fn totals(&self) -> (Counters, bool) {
        let found = self.remains.totals.get(&self.name);
        found
            .map(|(source, it)| (counters_of(it), self.remains.is_last_word(*source)))
            .unwrap_or_default()
    }

    /// Any later batch that has left no trace was lost, not trimmed. None if the index is lost.
    pub fn last_indexed_batch(&self) -> Option<BatchNumber> {
        let findings = &self.remains.findings;
        findings.has_index.then(|| findings.indexed.get(&self.name).copied().unwrap_or(0))
    }

    pub fn batch_from(&self, first: BatchNumber) -> Result<Option<FoundBatch>, StoreError> {
        let remains = self.remains;
        let find = || -> Result<_, Fault> {
            let mut rows = remains.batches.range((self.id.0, first)..=(self.id.0, u64::MAX))?;
            let Some((key, row)) = rows.next().transpose()? else { return Ok(None) };
            let mut parts = Vec::new();
            for (part, Found { source, content }) in
                postcard::from_bytes::<FoundParts>(row.value())?
            {
                if !matches!(content, Content::Removed) {
                    let is_known = part != PartKey::STATE || remains.is_last_word(source);
                    let value = remains.value(content)?.filter(|_| is_known);
                    parts.extend(part.part().map(|part| (part, value)));
                }
            }
            Ok(Some(FoundBatch { number: key.value().1, parts }))
        };
        Ok(find()?)
    }

    /// The first note from `first` on. Its value is none if it cannot be read.
    pub fn note_from(&self, first: &str) -> Result<Option<(String, Option<Bytes>)>, StoreError> {
        let remains = self.remains;
        let find = || -> Result<_, Fault> {
            for row in remains.notes.range((self.id.0, first)..(self.id.0, "\u{10ffff}"))? {
                let (key, found) = row?;
                let Found { source, content } = postcard::from_bytes(found.value())?;
                // An old mark of a migration would keep the store from being served.
                let is_stale = self.name == NO_ROUTE && !remains.is_last_word(source);
                if !is_stale && !matches!(content, Content::Removed) {
                    return Ok(Some((key.value().1.to_owned(), remains.value(content)?)));
                }
            }
            Ok(None)
        };
        Ok(find()?)
    }

    /// Up to `limit` rows' worth of hits from `from` on. Without the index there are none.
    pub fn hits(&self, from: Entry, limit: usize) -> Result<Vec<Entry>, StoreError> {
        if !self.remains.findings.has_index {
            return Ok(Vec::new());
        }
        let key = |entry| entry_key(self.id, Index::Hit, entry);
        let find = || -> Result<_, Fault> {
            let mut hits = Vec::new();
            for row in self.remains.entries.range(key(from)..=key(Entry::at(u64::MAX, u64::MAX)))? {
                let (key, bits) = row?;
                let (_, _, rank, page) = key.value();
                let hit = |bit| Entry::at(rank, page * PAGE_LEN + u64::from(bit));
                hits.extend(bits_in(bits.value()).map(hit).filter(|hit| *hit >= from));
                if hits.len() >= limit {
                    break;
                }
            }
            Ok(hits)
        };
        Ok(find()?)
    }

    /// Whether A may have yet to hear of the batch.
    pub fn may_owe_callback(&self, batch: BatchNumber) -> Result<bool, StoreError> {
        let key = entry_key(self.id, Index::Callback, Entry::at(0, batch));
        let bits = self.remains.entries.get(key).map_err(Fault::from)?.map_or(0, |it| it.value());
        Ok(!self.remains.findings.has_index || bits >> (batch % PAGE_LEN) & 1 == 1)
    }
}
