//! The key and the scope of each item of a call. An item that has none costs only itself.

use foldhash::{HashSet, HashSetExt};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::items::Items;
use super::keys::{KeyLookup, KeyWriter, Keys, PlainKeys};
use super::path::{Root, Step};
use super::reader::Reader;
use super::unreadable::Unreadable;
use crate::item::ItemHash;

impl Items<'_> {
    /// The keys in their normal form, and under `ignore_case` also as A wrote them.
    pub(super) fn read_keys(&self) -> Result<(Keys, Keys), Unreadable> {
        let request = &self.mapping.request;
        let mut keys = Keys::with_capacity(self.len());
        let mut cased = Keys::default();
        let mut reader = self.reader();
        let mut writer = KeyWriter::new(&request.key, request.enums.of(&request.key));
        let mut plain = PlainKeys::new(&self.call.tree, &request.key, request.ignore_case);
        let mut omits_zero = None;
        for (position, item) in self.items.all().iter().enumerate() {
            if let Some(key) = plain.of(item) {
                keys.push(key);
                continue;
            }
            let element = self.element_at(position);
            let why_none = match writer.key(&mut reader, element) {
                Ok(KeyLookup::Key) => None,
                Ok(KeyLookup::Omitted)
                    if *omits_zero.get_or_insert_with(|| self.omits_one_zero()) =>
                {
                    keys.omitted = Some(position);
                    None
                }
                Ok(_) => Some(writer.why_none(&reader, element)),
                Err(why) => Some(of_one_item(why, &reader)?),
            };
            if let Some(why) = why_none {
                keys.absent.push((position, why));
                writer.text.clear();
            }
            keys.push_normalized(&mut writer.text, &mut cased, request.ignore_case);
        }
        Ok((keys, cased))
    }

    /// One key that was left off the wire may be a zero, unless the others are strings or one of
    /// them is a written zero. Several are nulls, or a wrong name.
    #[cold]
    fn omits_one_zero(&self) -> bool {
        let request = &self.mapping.request;
        let mut reader = self.reader();
        let mut writer = KeyWriter::new(&request.key, request.enums.of(&request.key));
        let mut omitted = 0;
        for element in (0..self.len()).map(|position| self.element_at(position)) {
            match writer.key(&mut reader, element) {
                Ok(KeyLookup::Omitted) => omitted += 1,
                Ok(KeyLookup::Key) if writer.text == "0" || writer.has_string(&reader, element) => {
                    return false;
                }
                Err(_) if reader.is_exhausted() => return false,
                _ => {}
            }
        }
        omitted == 1
    }

    /// A part of `scope` that does not fit an item is null for it. Each part must fit some item.
    pub(super) fn identities(&self) -> Result<Vec<ItemHash>, Unreadable> {
        let request = &self.mapping.request;
        let is_fixed = request.scope.iter().all(|path| {
            matches!(path.root, Root::Args | Root::Attachments)
                && !path.steps.contains(&Step::Position)
        });
        let mut reader = self.reader();
        let mut writer = KeyWriter::new(&request.scope, request.enums.of(&request.scope));
        let mut hashes = Vec::with_capacity(self.len());
        let mut hash = 0;
        // A seed of 0 gives the plain hash, which is what a route of one service has stored.
        let service = match self.mapping.tells_services_apart() {
            true => xxh3_64(self.request.target()?.service.as_bytes()),
            false => 0,
        };
        let mut misfits = vec![0; request.scope.len()];
        for (position, key) in self.keys.iter().enumerate() {
            if position == 0 || !is_fixed {
                writer.text.clear();
                for (nth, misfits) in misfits.iter_mut().enumerate() {
                    if let Err(why) = writer.scope_part(&mut reader, nth, self.element_at(position))
                    {
                        let why = of_one_item(why, &reader)?;
                        *misfits += 1;
                        if is_fixed || *misfits == self.len() {
                            return Err(why);
                        }
                    }
                }
                hash = xxh3_64_with_seed(writer.text.as_bytes(), service);
            }
            hashes.push(ItemHash { identity: ItemHash::identity_of(key, hash), content: 0 });
        }
        Ok(hashes)
    }
}

/// Whether two items may have the same key, in any scope.
pub fn has_repeats(hashes: &[ItemHash]) -> bool {
    if hashes.len() < 2 {
        return false;
    }
    let mut seen = HashSet::with_capacity(hashes.len());
    !hashes.iter().all(|hash| seen.insert(hash.key_hash()))
}

/// Fails with `why` unless it is about one item alone.
fn of_one_item(why: Unreadable, reader: &Reader) -> Result<Unreadable, Unreadable> {
    if why.is_past_a_limit() || reader.is_exhausted() { Err(why) } else { Ok(why) }
}
