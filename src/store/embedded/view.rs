//! Every key as it stood at one moment: the recent writes, laid over the index.

use std::sync::Arc;

use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable};

use super::fault::Fault;
use super::index::VALUES;
use super::keys::Key;
use super::recent::{Recent, ValueRef};

#[derive(Clone)]
pub struct View {
    pub recent: Recent,
    indexed: Arc<ReadOnlyTable<&'static [u8], &'static [u8]>>,
}

impl View {
    pub fn of(index: &Database) -> Result<Self, Fault> {
        let indexed = Arc::new(index.begin_read()?.open_table(VALUES)?);
        Ok(Self { recent: Recent::new(), indexed })
    }

    pub fn get<T>(&self, key: &Key, read: impl FnOnce(ValueRef) -> T) -> Result<Option<T>, Fault> {
        if let Some(value) = self.recent.get(key) {
            return Ok(value.as_ref().map(|value| read(value.into())));
        }
        let row = self.indexed.get(&**key)?;
        row.map(|row| ValueRef::parse(row.value()).map(read)).transpose()
    }

    pub fn inline<T>(&self, key: &Key, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>, Fault> {
        self.get(key, |value| read(value.inline()))
    }

    /// Maps up to `limit` inline values with `from <= key < until`, in order.
    pub fn between<T>(
        &self,
        from: &Key,
        until: &Key,
        limit: usize,
        mut each: impl FnMut(&[u8], &[u8]) -> T,
    ) -> Result<Vec<T>, Fault> {
        let mut found = Vec::new();
        if from >= until {
            return Ok(found);
        }
        let mut recent = self.recent.range::<_, Key>(from..until).peekable();
        let mut rows = self.indexed.range(&**from..&**until)?;
        let mut row = rows.next().transpose()?;
        while found.len() < limit {
            let indexed = row.as_ref().map(|(key, value)| (key.value(), value.value()));
            let newer = recent.next_if(|(key, _)| indexed.is_none_or(|(next, _)| ***key <= *next));
            let (key, value) = match (newer, indexed) {
                (Some((key, value)), _) => (&**key, value.as_ref().map(ValueRef::from)),
                (None, Some((key, value))) => (key, Some(ValueRef::parse(value)?)),
                (None, None) => break,
            };
            found.extend(value.map(|value| each(key, value.inline())));
            if indexed.is_some_and(|(next, _)| next == key) {
                row = rows.next().transpose()?;
            }
        }
        Ok(found)
    }
}
