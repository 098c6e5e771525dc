//! Finds part of a key or of a `find_by` value, in any letter case.
//!
//! A masked text is found only whole, as a masked key is. Else a search could spell it out.

use memchr::memmem::Finder;

use crate::item::{PathTag, Position, SearchText, TextTable};
use crate::mapping::Path;
use crate::route::{MaskedBatch, Route, masked, search_texts};
use crate::store::{LoadedBatch, Part, StoreError, unless_damaged};

/// Which stored texts the route's present settings know, and which of those they mask.
pub struct Visibility<'a> {
    masks_keys: bool,
    paths: Vec<(PathTag, &'a Path, bool)>,
}

impl<'a> Visibility<'a> {
    pub fn of(route: &'a Route) -> Self {
        let mapping = &route.settings.mapping;
        let paths = mapping
            .find_by()
            .map(|(path, tag)| (tag, path, mapping.is_masked(path, &route.settings.masks)));
        Self { masks_keys: masked::masks_keys(route), paths: paths.collect() }
    }

    /// The text's `find_by` path, unless it is the key, and whether it is masked. None if its path
    /// has left the settings, since nothing then says whether it may be shown.
    pub fn of_text(&self, text: &SearchText) -> Option<(Option<&'a Path>, bool)> {
        let Some(tag) = text.path else { return Some((None, text.is_masked || self.masks_keys)) };
        let &(_, path, is_masked) = self.paths.iter().find(|(known, ..)| *known == tag)?;
        Some((Some(path), is_masked || text.is_masked))
    }

    fn are_all_among(&self, tags: &[PathTag]) -> bool {
        self.paths.iter().all(|(tag, ..)| tags.contains(tag))
    }
}

pub struct TextSearch<'a> {
    route: &'a Route,
    visibility: Visibility<'a>,
    /// Of the text in lower case.
    finder: Finder<'static>,
    /// The text has a letter outside ASCII that has another case.
    needs_unicode: bool,
}

impl<'a> TextSearch<'a> {
    pub fn new(route: &'a Route, text: &str) -> Self {
        let has_case = |letter: char| letter.is_lowercase() || letter.is_uppercase();
        let needs_unicode = text.chars().any(|letter| !letter.is_ascii() && has_case(letter));
        let mut lower = Vec::new();
        lower_case(text.as_bytes(), needs_unicode, &mut lower);
        let finder = Finder::new(&lower).into_owned();
        Self { route, visibility: Visibility::of(route), finder, needs_unicode }
    }

    /// False only if no text of `table` has it. `lower` is room to work in.
    pub fn may_be_in(&self, table: &TextTable, lower: &mut Vec<u8>) -> bool {
        lower_case(table.joined(), self.needs_unicode, lower);
        self.finder.find(lower).is_some()
    }

    /// As [`may_be_in`](Self::may_be_in), for a batch that still has its call. `table` is room to
    /// work in.
    pub fn may_be_in_stored(&self, stored: &[u8], table: &mut TextTable) -> bool {
        table.clear();
        let is_whole =
            table.add(stored).is_some_and(|it| self.visibility.are_all_among(table.paths(it)));
        !is_whole || self.may_be_in(table, &mut Vec::new())
    }

    /// `holds_secret` has the last word on a text that the search is only a part of.
    pub fn is_in(
        &self,
        text: &SearchText,
        lower: &mut Vec<u8>,
        holds_secret: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        lower_case(text.bytes, self.needs_unicode, lower);
        self.finder.find(lower).is_some()
            && self.visibility.of_text(text).is_some_and(|(_, is_masked)| {
                lower.len() == self.finder.needle().len()
                    || !(is_masked || holds_secret(text.bytes))
            })
    }

    /// Keeps those of `positions` whose items have the text.
    pub async fn keep_found(
        &self,
        loaded: &LoadedBatch,
        positions: &mut Vec<Position>,
    ) -> Result<(), StoreError> {
        let route = self.route;
        let mut table = TextTable::default();
        let stored = unless_damaged(route.ledger.part(loaded.number, Part::Keys).await)?.flatten();
        let stored = stored.and_then(|stored| table.add(&stored));
        let texts = match stored.filter(|it| self.visibility.are_all_among(table.paths(*it))) {
            Some(texts) => texts,
            None => {
                let read = search_texts::from_call(route, loaded.number, loaded.batch.origin());
                table.add(&read.await?).or(stored).unwrap_or_default()
            }
        };
        let mut lower = Vec::new();
        let mut keep = |positions: &mut Vec<Position>, masked: Option<&MaskedBatch>| {
            let holds_secret = |text: &[u8]| {
                masked.is_some_and(|masked| masked.holds_secret(&String::from_utf8_lossy(text)))
            };
            positions.retain(|position| {
                let mut texts = table.of(texts, *position as usize);
                texts.any(|text| self.is_in(&text, &mut lower, holds_secret))
            });
        };
        keep(positions, None);
        // Only the call shows the secrets that today's settings know of, and it is dear to read.
        if !positions.is_empty() {
            keep(positions, Some(&MaskedBatch::load(route, loaded).await?));
        }
        Ok(())
    }
}

fn lower_case(text: &[u8], needs_unicode: bool, lower: &mut Vec<u8>) {
    lower.clear();
    if !needs_unicode || text.is_ascii() {
        return lower.extend(text.iter().map(u8::to_ascii_lowercase));
    }
    for piece in text.utf8_chunks() {
        for letter in piece.valid().chars().flat_map(char::to_lowercase) {
            // Sigma alone has two small forms.
            let letter = if letter == 'ς' { 'σ' } else { letter };
            lower.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        lower.extend_from_slice(piece.invalid());
    }
}
