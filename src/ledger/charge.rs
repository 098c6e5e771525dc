//! What a batch costs its store, which is what `max_backlog` and `history.max_size` count.

use serde::{Deserialize, Serialize};

use super::{Batch, Damaged, Footprint, ItemHashes};

/// The most that the total adds to a state.
const TOTAL_LEN_MAX: usize = 10;

/// The state carries the charge, so that the footprint follows from the state alone whatever the prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    /// The prices of the parts that are not at hand when the state is written.
    pub call_and_journal: u64,
    pub keys: u64,
    /// Stored last, since it depends on the length of the rest.
    #[serde(skip)]
    pub(super) total: u64,
}

impl Batch {
    pub fn charge_mut(&mut self) -> &mut Charge {
        &mut self.charge
    }

    /// Works the total out anew, and appends the batch to `prefix`. `price` is given the state's length
    /// and the footprint, and prices all that [`Charge`] does not hold.
    pub fn encode_charged(
        &mut self,
        prefix: Vec<u8>,
        hashes: &ItemHashes,
        price: impl FnOnce(usize, &Footprint) -> u64,
    ) -> Result<(Vec<u8>, Footprint), Damaged> {
        let state = self.encode_all_but_the_total(prefix)?;
        let mut footprint = self.footprint(hashes);
        let rest = price(state.len() + TOTAL_LEN_MAX, &footprint);
        self.charge.total = self.charge.call_and_journal + self.charge.keys + rest;
        footprint.counters[self.bytes_counter()] = self.charge.total as i64;
        Ok((postcard::to_extend(&self.charge.total, state)?, footprint))
    }
}
