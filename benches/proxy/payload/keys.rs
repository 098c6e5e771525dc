//! Keys of one width, so that they can be patched into a message and found without parsing it.

use std::sync::LazyLock;

use memchr::memmem::Finder;

/// `ORD-`, the call's number in 11 digits, and the item's position in 5.
pub type Key = [u8; 20];

pub const ITEMS_MAX: usize = 100_000;
const CALL: std::ops::Range<usize> = 4..15;
const BLANK: Key = *b"ORD-0000000000000000";

static MARKER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&BLANK[..CALL.start]));

fn write_digits(digits: &mut [u8], mut number: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

pub fn key(call: u64, position: usize) -> Key {
    let mut key = BLANK;
    write_digits(&mut key[CALL], call);
    write_digits(&mut key[CALL.end..], position as u64);
    key
}

/// From 0 to 99, evenly spread over the items of a call and over the calls.
pub fn percentile(key: &Key) -> u32 {
    let two_digits = |end: usize| u32::from(key[end - 2] & 15) * 10 + u32::from(key[end - 1] & 15);
    (two_digits(CALL.end) + two_digits(key.len())) % 100
}

/// Replaces `keys` with those in `message`.
pub fn find(message: &[u8], keys: &mut Vec<Key>) {
    keys.clear();
    keys.extend(MARKER.find_iter(message).filter_map(|at| message[at..].first_chunk().copied()));
}

/// A message whose keys are renumbered for each call.
pub struct Template {
    bytes: Vec<u8>,
    keys_at: Vec<usize>,
}

impl Template {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { keys_at: MARKER.find_iter(&bytes).collect(), bytes }
    }

    pub fn stamp(&mut self, call: u64) -> &[u8] {
        let stamp = key(call, 0);
        for at in &self.keys_at {
            self.bytes[at + CALL.start..at + CALL.end].copy_from_slice(&stamp[CALL]);
        }
        &self.bytes
    }
}

/// Renumbers `keys` for `call`.
pub fn stamp(keys: &mut [Key], call: u64) {
    let stamp = key(call, 0);
    keys.iter_mut().for_each(|key| key[CALL].copy_from_slice(&stamp[CALL]));
}
