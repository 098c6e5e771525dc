//! Charges a batch for what its store spends on it.

use bytes::Bytes;

use super::{Part, Stamp, Store, StoreError};
use crate::ledger::{Batch, Charge, Footprint, ItemHashes};

/// Something that a store keeps. A part's length is that after [`Store::compress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priced {
    Part(Part, usize),
    Note { key_len: usize, len: usize },
    Entry,
    Watch,
}

/// The prices of one route in one store.
#[derive(Clone, Copy)]
pub struct Pricing<'a> {
    pub store: &'a dyn Store,
    pub route: &'a str,
}

impl Pricing<'_> {
    fn price(self, what: Priced) -> u64 {
        self.store.price(self.route, what)
    }

    pub fn note(self, key: &str, value: &[u8]) -> u64 {
        self.price(Priced::Note { key_len: key.len(), len: value.len() })
    }

    /// Compresses the parts, and adds their prices to `charge`. They are to be written under
    /// [`Writes::is_compressed`](super::Writes::is_compressed).
    pub fn charge_parts(self, charge: &mut Charge, parts: &mut [(Part, Bytes)]) {
        for (part, value) in parts {
            self.store.compress(*part, value);
            let price = || self.price(Priced::Part(*part, value.len()));
            match part {
                Part::Call | Part::Journal(_) => charge.call_and_journal += price(),
                Part::Keys => charge.keys = price(),
                // Each new state prices these.
                Part::State | Part::Hashes => {}
            }
        }
    }

    /// The batch's state, charged for all that the batch now takes.
    pub fn state(
        self,
        stamp: Stamp,
        batch: &mut Batch,
        hashes: &ItemHashes,
    ) -> Result<(Bytes, Footprint), StoreError> {
        let price = |state_len, footprint: &Footprint| {
            self.price(Priced::Part(Part::State, state_len))
                + self.price(Priced::Part(Part::Hashes, hashes.0.len()))
                + self.price(Priced::Entry) * footprint.entries.len() as u64
                + self.price(Priced::Watch) * footprint.watches.len() as u64
        };
        let mut state = Vec::with_capacity(512);
        state.extend(stamp);
        let (state, footprint) = batch.encode_charged(state, hashes, price)?;
        Ok((state.into(), footprint))
    }
}
