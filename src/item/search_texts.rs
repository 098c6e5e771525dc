//! The texts by which a search finds the items of one batch: each item's key, and then its
//! `find_by` values. A batch keeps them as one of its parts, and its receipts keep the same bytes.
//!
//! ```text
//! texts  = has names << 5 | count of find_by paths << 1 | ignore_case, a PathTag for each path,
//!          [the service, the method], text*
//! name   = length, UTF-8
//! text   = bytes shared with the same text of the item before << 1 | is masked,
//!          length of the rest << 3 | form of the hex tail, the rest, [the packed tail]
//! ```

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{ItemHash, hex_tail, varint};

pub const FIND_BY_PATHS_MAX: usize = 8;
/// A longer `find_by` value is cut. No key is longer.
pub const SEARCH_TEXT_LEN_MAX: usize = 256;
/// A batch's texts end with the item that brings them to this size in a [`TextTable`]. Stored, they
/// can be a hundred times smaller.
const DECODED_BYTES_MAX: usize = 64 << 20;

/// Set where the route has several methods, so that a receipt can say which was called.
const HAS_NAMES: u8 = 1 << 5;

/// Ends each text in a table. It is no part of UTF-8, so no match spans two texts.
const END: u8 = 0xff;

/// Says which `find_by` path a stored value came from, since the paths can change.
pub type PathTag = [u8; 4];

pub fn path_tag(path: &str) -> PathTag {
    (xxh3_64(path.as_bytes()) as u32).to_le_bytes()
}

pub fn cut_search_text(text: &mut String) {
    text.truncate(text.floor_char_boundary(SEARCH_TEXT_LEN_MAX));
}

pub struct SearchTextsWriter {
    bytes: Vec<u8>,
    decoded_bytes: usize,
}

impl SearchTextsWriter {
    pub fn new(tags: &[PathTag], ignore_case: bool, items: usize) -> Self {
        const USUAL_TEXT_BYTES: usize = 20;
        let mut bytes = Vec::with_capacity(64 + items * (1 + tags.len()) * USUAL_TEXT_BYTES);
        bytes.push((tags.len() as u8) << 1 | u8::from(ignore_case));
        bytes.extend(tags.as_flattened());
        Self { bytes, decoded_bytes: 0 }
    }

    /// Adds the service and the method of the batch's call. It must come before the first text.
    pub fn push_names(&mut self, names: [&str; 2]) {
        self.bytes[0] |= HAS_NAMES;
        for name in names {
            varint::put(&mut self.bytes, name.len() as u64);
            self.bytes.extend_from_slice(name.as_bytes());
        }
    }

    /// No further item may be added then.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.decoded_bytes >= DECODED_BYTES_MAX
    }

    /// `before` is the same text of the item before, and empty for the first item.
    #[inline]
    pub fn push(&mut self, text: &str, before: &str, is_masked: bool) {
        self.decoded_bytes += text.len() + size_of_val(&END) + size_of::<Span>();
        let tail = hex_tail::split(text.as_bytes());
        let (head, form) = tail.map_or((text.as_bytes(), 0), |(head, form, _)| (head, form));
        let shared = shared_len(head, before.as_bytes());
        let rest = &head[shared..];
        varint::put(&mut self.bytes, (shared as u64) << 1 | u64::from(is_masked));
        varint::put(&mut self.bytes, (rest.len() as u64) << hex_tail::FORM_BITS | u64::from(form));
        self.bytes.extend_from_slice(rest);
        if let Some((.., packed)) = tail {
            self.bytes.extend_from_slice(&packed);
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

#[inline]
fn shared_len(one: &[u8], other: &[u8]) -> usize {
    let mut len = 0;
    for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        let differing = u64::from_le_bytes(*one) ^ u64::from_le_bytes(*other);
        if differing != 0 {
            return len + differing.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + one[len..].iter().zip(&other[len..]).take_while(|(one, other)| one == other).count()
}

/// The texts of any number of batches, decoded end to end, so that one pass searches them all.
#[derive(Default)]
pub struct TextTable {
    bytes: Vec<u8>,
    spans: Vec<Span>,
    tags: Vec<PathTag>,
    /// Services and methods, as they are stored.
    names: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    len: u16,
    is_masked: bool,
}

impl Span {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.len)
    }
}

/// Where one batch's texts are in a [`TextTable`]. By default it has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchTexts {
    first_span: u32,
    first_tag: u32,
    names_at: Option<u32>,
    items: u32,
    paths: u8,
    ignore_case: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SearchText<'a> {
    /// None for the key.
    pub path: Option<PathTag>,
    pub bytes: &'a [u8],
    /// The text held a masked value when it was recorded.
    pub is_masked: bool,
}

impl TextTable {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
        self.tags.clear();
        self.names.clear();
    }

    /// None unless `stored` is what a [`SearchTextsWriter`] made.
    #[inline]
    pub fn add(&mut self, mut stored: &[u8]) -> Option<BatchTexts> {
        let head = *stored.split_off_first()?;
        let paths = (head & !HAS_NAMES) >> 1;
        let first_span = self.spans.len();
        let first_tag = self.tags.len().try_into().ok()?;
        self.tags
            .extend(stored.split_off(..usize::from(paths) * size_of::<PathTag>())?.as_chunks().0);
        let names_at =
            if head & HAS_NAMES == 0 { None } else { Some(self.add_names(&mut stored)?) };
        let width = 1 + usize::from(paths);
        let mut items = 0;
        let full_at = self.size() + DECODED_BYTES_MAX;
        while !stored.is_empty() {
            if self.size() >= full_at {
                return None;
            }
            for _ in 0..width {
                let before =
                    if items == 0 { 0..0 } else { self.spans[self.spans.len() - width].range() };
                self.add_text(&mut stored, before)?;
            }
            items += 1;
        }
        let first_span = first_span.try_into().ok()?;
        Some(BatchTexts {
            first_span,
            first_tag,
            names_at,
            items,
            paths,
            ignore_case: head & 1 == 1,
        })
    }

    fn add_names(&mut self, stored: &mut &[u8]) -> Option<u32> {
        let all = *stored;
        take_name(stored)?;
        take_name(stored)?;
        let at = self.names.len().try_into().ok()?;
        self.names.extend_from_slice(&all[..all.len() - stored.len()]);
        Some(at)
    }

    /// The service and the method of the batch's call, if it has them.
    pub fn names(&self, batch: BatchTexts) -> Option<(&str, &str)> {
        let mut stored = self.names.get(batch.names_at? as usize..)?;
        let mut name = || str::from_utf8(take_name(&mut stored)?).ok();
        name().zip(name())
    }

    #[inline]
    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.spans[..])
    }

    #[inline]
    fn add_text(&mut self, stored: &mut &[u8], before: Range<usize>) -> Option<()> {
        let start = self.bytes.len();
        let first = varint::take(stored)?;
        let second = varint::take(stored)?;
        let shared = usize::try_from(first >> 1).ok().filter(|shared| *shared <= before.len())?;
        let rest = stored.split_off(..usize::try_from(second >> hex_tail::FORM_BITS).ok()?)?;
        if shared > 0 {
            self.bytes.extend_from_within(before.start..before.start + shared);
        }
        if !rest.is_empty() {
            self.bytes.extend_from_slice(rest);
        }
        let form = second as u8 & ((1 << hex_tail::FORM_BITS) - 1);
        if form != 0 {
            let packed = stored.split_off(..hex_tail::PACKED_LEN)?.first_chunk()?;
            hex_tail::append(&mut self.bytes, form, packed);
        }
        let len = Some(self.bytes.len() - start).filter(|len| *len <= SEARCH_TEXT_LEN_MAX)? as u16;
        self.bytes.push(END);
        self.spans.push(Span { start: start.try_into().ok()?, len, is_masked: first & 1 == 1 });
        Some(())
    }

    /// Every text, each followed by a byte that no text holds.
    pub fn joined(&self) -> &[u8] {
        &self.bytes
    }

    pub fn paths(&self, batch: BatchTexts) -> &[PathTag] {
        &self.tags[batch.first_tag as usize..][..batch.paths.into()]
    }

    #[inline]
    fn spans_of(&self, batch: BatchTexts, position: usize) -> &[Span] {
        if position >= batch.items as usize {
            return &[];
        }
        let width = 1 + usize::from(batch.paths);
        &self.spans[batch.first_span as usize + position * width..][..width]
    }

    /// An item's key and `find_by` values, as far as it has them.
    pub fn of(&self, batch: BatchTexts, position: usize) -> impl Iterator<Item = SearchText<'_>> {
        let paths = std::iter::once(None).chain(self.paths(batch).iter().copied().map(Some));
        let spans = self.spans_of(batch, position).iter().zip(paths);
        spans.filter(|(span, _)| span.len > 0).map(|(span, path)| SearchText {
            path,
            bytes: &self.bytes[span.range()],
            is_masked: span.is_masked,
        })
    }

    /// As [`ItemHash::key_hash`]. None if the item has no key.
    #[inline]
    pub fn key_hash(&self, batch: BatchTexts, position: usize) -> Option<u64> {
        let key = self.spans_of(batch, position).first().filter(|span| span.len > 0)?;
        let key = &self.bytes[key.range()];
        Some(if batch.ignore_case { lower_case_hash(key) } else { xxh3_64(key) })
    }
}

fn take_name<'a>(stored: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(varint::take(stored)?).ok()?;
    stored.split_off(..len)
}

fn lower_case_hash(key: &[u8]) -> u64 {
    if !key.is_ascii() {
        return ItemHash::key_hash_of(&String::from_utf8_lossy(key).to_lowercase());
    }
    let mut lower = [0; SEARCH_TEXT_LEN_MAX];
    let lower = &mut lower[..key.len()];
    lower.copy_from_slice(key);
    lower.make_ascii_lowercase();
    xxh3_64(lower)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_written_and_decoded_only_up_to_the_limit() {
        let text = "x".repeat(SEARCH_TEXT_LEN_MAX);
        let mut writer = SearchTextsWriter::new(&[], false, 0);
        writer.push(&text, "", false);
        while !writer.is_full() {
            writer.push(&text, &text, false);
        }
        assert!(TextTable::default().add(&writer.bytes).is_some());
        writer.push(&text, &text, false);
        assert!(TextTable::default().add(&writer.bytes).is_none());
    }
}
