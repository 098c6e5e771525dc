//! Writes each item's key and `find_by` values in the form in which a search reads them.

use std::cell::LazyCell;

use super::path::Path;
use super::reader::Reader;
use super::secret_scan::PossibleSecrets;
use super::secrets::CallSecrets;
use super::{Items, Mapping};
use crate::item::{PathTag, Position, SearchTextsWriter, cut_search_text};

impl Mapping {
    pub fn has_search_texts(&self) -> bool {
        self.is_keyed() || !self.find_by_tags.is_empty() || self.has_several_methods()
    }

    /// The paths of `request.find_by`, each with the tag of its stored values.
    pub fn find_by(&self) -> impl Iterator<Item = (&Path, PathTag)> {
        self.request.find_by.iter().zip(self.find_by_tags.iter().copied())
    }
}

impl Items<'_> {
    /// Empty unless the mapping [has any](Mapping::has_search_texts). It reads the call, and so must come
    /// before [`release_call`](Self::release_call).
    pub fn search_texts(&self, masks: &[Path]) -> Vec<u8> {
        let Mapping { request, find_by_tags, .. } = self.mapping;
        if !self.mapping.has_search_texts() {
            return Vec::new();
        }
        let mut writer = SearchTextsWriter::new(find_by_tags, request.ignore_case, self.len());
        if self.mapping.has_several_methods()
            && let Ok(target) = self.request.target()
        {
            writer.push_names([&target.service, &target.method]);
        }
        // A receipt has no call and outlives the settings, so what to hide is decided now.
        let has_masks = !masks.is_empty();
        let masks_keys =
            if has_masks { self.mapping.masks_keys(masks) } else { self.mapping.has_secret_key };
        let secrets = LazyCell::new(|| CallSecrets::of(self.secrets(None, masks)));
        let possible = if has_masks { PossibleSecrets::Any } else { self.possible_secrets() };
        let shows_secret = |text: &str| possible.may_be_in(text) && secrets.are_in(text);
        let mut reader = self.reader();
        let mut keys = self.keys_as_sent().iter();
        let mut key_before = "";
        let mut values_before = vec![String::new(); find_by_tags.len()];
        let mut value = String::new();
        for position in 0..self.len() {
            if writer.is_full() {
                break;
            }
            let key = keys.next().unwrap_or_default();
            writer.push(key, key_before, masks_keys || shows_secret(key));
            key_before = key;
            for (path, before) in request.find_by.iter().zip(&mut values_before) {
                self.write_value(&mut reader, path, position, &mut value);
                let is_masked = shows_secret(&value);
                cut_search_text(&mut value);
                writer.push(&value, before, is_masked);
                std::mem::swap(&mut value, before);
            }
        }
        writer.finish()
    }

    /// The `find_by` values that an item has. They are not cut, since that could split a secret.
    pub fn find_by_values(&self, position: Position) -> impl Iterator<Item = (&Path, String)> {
        let mut reader = self.reader();
        self.mapping.request.find_by.iter().filter_map(move |path| {
            let mut value = String::new();
            self.write_value(&mut reader, path, position as usize, &mut value);
            (!value.is_empty()).then_some((path, value))
        })
    }

    /// A path that does not fit an item leaves `text` empty: it must never cost the call.
    fn write_value(&self, reader: &mut Reader, path: &Path, position: usize, text: &mut String) {
        text.clear();
        if !reader.is_exhausted()
            && let Ok(value) = reader.value(path, Some(self.element_at(position)))
        {
            _ = reader.write(value, text);
        }
    }
}
