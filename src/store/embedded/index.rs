//! The redb side: every key with its value or a pointer into the log, and each segment's use.

use std::collections::BTreeMap;

use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};

use super::fault::Fault;
use super::log::{Kind, Place, Pointer, Write};

pub const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// A value is its [`Kind`], then its bytes or a [`Pointer`].
pub const VALUES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("values");
/// How much of each segment has been applied, and how much of that is still pointed to.
pub const SEGMENTS: TableDefinition<u32, (u32, u32)> = TableDefinition::new("segments");

pub enum Value<'a> {
    Inline(&'a [u8]),
    Blob(Pointer),
}

impl<'a> Value<'a> {
    pub fn parse(stored: &'a [u8]) -> Result<Self, Fault> {
        let value = match stored.split_first() {
            Some((&kind, rest)) if kind == Kind::Inline as u8 => Some(Self::Inline(rest)),
            Some((&kind, rest)) if kind == Kind::Blob as u8 => Pointer::parse(rest).map(Self::Blob),
            _ => None,
        };
        value.ok_or_else(|| Fault::Damaged("ledger.redb has a value of no known kind".into()))
    }

    /// For keys whose values are never blobs.
    pub fn inline(stored: &'a [u8]) -> &'a [u8] {
        stored.get(1..).unwrap_or_default()
    }
}

pub trait Values: ReadableTable<&'static [u8], &'static [u8]> {
    /// Maps up to `limit` inline values with `from <= key < until`.
    fn between<T>(
        &self,
        from: &[u8],
        until: &[u8],
        limit: usize,
        mut each: impl FnMut(&[u8], &[u8]) -> T,
    ) -> Result<Vec<T>, Fault> {
        let rows = self.range(from..until)?.take(limit);
        rows.map(|row| Ok(row.map(|(key, it)| each(key.value(), Value::inline(it.value())))?))
            .collect()
    }

    fn inline<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>, Fault> {
        Ok(self.get(key)?.map(|row| read(Value::inline(row.value()))))
    }
}

impl<T: ReadableTable<&'static [u8], &'static [u8]>> Values for T {}

pub struct Tables<'t> {
    pub values: Table<'t, &'static [u8], &'static [u8]>,
    segments: Table<'t, u32, (u32, u32)>,
    live_deltas: BTreeMap<u32, i64>,
    scratch: Vec<u8>,
}

impl<'t> Tables<'t> {
    pub fn open(transaction: &'t WriteTransaction) -> Result<Self, Fault> {
        let (values, segments) =
            (transaction.open_table(VALUES)?, transaction.open_table(SEGMENTS)?);
        Ok(Self { values, segments, live_deltas: BTreeMap::new(), scratch: Vec::new() })
    }

    /// The one way in which a value changes, whether new or read back from the log.
    pub fn apply(&mut self, write: &Write) -> Result<(), Fault> {
        self.scratch.clear();
        self.scratch.push(write.kind as u8);
        let old = match write.kind {
            Kind::Delete => self.values.remove(write.key)?,
            Kind::Inline => {
                self.scratch.extend_from_slice(write.value);
                self.values.insert(write.key, &self.scratch[..])?
            }
            Kind::Blob => {
                *self.live_deltas.entry(write.place.segment).or_default() +=
                    write.value.len() as i64;
                Pointer::to(write).put(&mut self.scratch);
                self.values.insert(write.key, &self.scratch[..])?
            }
        };
        if let Some(old) = old
            && let Value::Blob(dead) = Value::parse(old.value())?
        {
            *self.live_deltas.entry(dead.place.segment).or_default() -= i64::from(dead.len);
        }
        Ok(())
    }

    pub fn pointer(&self, key: &[u8]) -> Result<Option<Pointer>, Fault> {
        let Some(row) = self.values.get(key)? else { return Ok(None) };
        Ok(match Value::parse(row.value())? {
            Value::Blob(pointer) => Some(pointer),
            Value::Inline(_) => None,
        })
    }

    /// Notes that the log has been applied up to `end`.
    pub fn applied_through(&mut self, end: Place) -> Result<(), Fault> {
        self.live_deltas.entry(end.segment).or_default();
        for (segment, delta) in std::mem::take(&mut self.live_deltas) {
            let (len, live) =
                self.segments.get(segment)?.map(|row| row.value()).unwrap_or_default();
            let len = if segment == end.segment { end.offset } else { len };
            self.segments.insert(segment, (len, (i64::from(live) + delta) as u32))?;
        }
        Ok(())
    }

    /// Each segment with its length and its live bytes, in order.
    pub fn segments(&self) -> Result<Vec<(u32, u32, u32)>, Fault> {
        let rows = self.segments.iter()?;
        rows.map(|row| Ok(row.map(|(it, used)| (it.value(), used.value().0, used.value().1))?))
            .collect()
    }

    pub fn forget_segment(&mut self, segment: u32) -> Result<(), Fault> {
        Ok(self.segments.remove(segment).map(drop)?)
    }
}
