//! Where in a method's arguments a value is, and what B has shown that it wants there.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::form::{Declared, Form};
use crate::tree::{Encoding, Str};

/// The hash of a method and of a path into its arguments. All elements of a list share a place, and
/// so do all values of a `Map`.
pub(super) type Place = u64;

/// The steps of a [`Place`] that are no keys. No UTF-8 has these bytes.
pub(super) mod step {
    pub const ANY_CHILD: &[u8] = &[0xff];
    pub const OBJECT: &[u8] = &[0xfe];
    pub const NUMBER: &[u8] = &[0xfd];
    pub const LIST: &[u8] = &[0xfc];
    pub const CLASS: &[u8] = &[0xfb];
}

pub(super) fn after(place: Place, step: &[u8]) -> Place {
    xxh3_64_with_seed(step, place)
}

/// A key gives one place, with or without escapes.
pub(super) fn after_key(place: Place, key: Str) -> Place {
    if matches!(key.encoding, Encoding::Ascii | Encoding::Utf8) {
        return after(place, key.bytes);
    }
    let mut utf8 = Vec::new();
    key.write_wtf8(&mut utf8);
    after(place, &utf8)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Scalar(Form),
    /// A list, or a `Map` and not a bean, and the type of its elements.
    Collection(Declared),
}

/// What has been learned from B's refusals.
#[derive(Debug, Clone, Default)]
pub struct Forms(pub(super) BTreeMap<Place, Wanted>);

impl Forms {
    const PLACES_MAX: usize = 4096;

    /// These forms, and `newer` over them. When they are too many, the older ones are forgotten.
    pub fn with(&self, newer: &Self) -> Self {
        let has_room = self.0.len() + newer.0.len() <= Self::PLACES_MAX;
        let mut all = if has_room { self.clone() } else { Self::default() };
        all.0.extend(&newer.0);
        all
    }
}
